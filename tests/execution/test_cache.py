import os
import shutil
import stat

import pytest

import concrete_lab
from concrete_lab.execution.cache import DiskCache
from concrete_lab.execution.job import Job
from concrete_lab.execution.scheduler import compute_jobs
from concrete_lab.utils import hashing
from concrete_lab.utils.paths import PACKAGE_DIRECTORY
from support.toy_study import invoke_cli, make_toy_config, make_toy_table, read_result_tables

pytestmark = pytest.mark.usefixtures("empty_cache")
TOTAL_FIT_COUNT = 2 * 3 * 2 * 6  # protocols × splits × bases × (5 inner folds + 1)


def run_config(config, *overrides, **options):
    return concrete_lab.run(config, overrides, jobs=0, **options)


def clear_version_caches():
    """Clear the memoized hashes and versions, as starting a new process does."""
    for function in (hashing.hash_package_source, hashing.hash_environment, hashing.get_library_version):
        function.cache_clear()


@pytest.fixture
def copied_package(tmp_path, monkeypatch):
    """Compute cache keys from an editable copy of one source file per package directory."""
    for source in {path.parent: path for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))}.values():
        destination = tmp_path / "package" / source.relative_to(PACKAGE_DIRECTORY)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, destination)
    monkeypatch.setattr(hashing, "PACKAGE_DIRECTORY", tmp_path / "package")
    clear_version_caches()
    yield tmp_path / "package"
    clear_version_caches()


def test_cache_key_ignores_names_and_order(tmp_path):
    config = make_toy_config(tmp_path)
    assert run_config(config).record["fits"] == {"run": TOTAL_FIT_COUNT, "reused": 0}
    assert run_config(config).record["fits"] == {"run": 0, "reused": TOTAL_FIT_COUNT}
    renamed_sections = {
        "protocols": {"other": {"repeats": 2}},
        "models": {"b": "decision_tree", "a": "linear"},
    }
    assert run_config(config | renamed_sections).record["fits"] == {"run": 0, "reused": 4}
    assert concrete_lab.plan(config, ["protocols.grouped.repeats=4"], jobs=0)["cached"] == TOTAL_FIT_COUNT


def test_run_many_shares_fits_between_configs(tmp_path):
    first, second = (make_toy_config(tmp_path, name=name) for name in ("first", "second"))
    results = concrete_lab.run_many([first, second], out=tmp_path / "out", jobs=0, cache=False)
    assert read_result_tables(tmp_path / "out/first") == read_result_tables(tmp_path / "out/second")
    assert results[0].files["timings.csv"] == results[1].files["timings.csv"]


@pytest.mark.parametrize("override", ["seed=1", "models.tree.params.max_depth=2", "features=physical"])
def test_cache_misses_after_config_change(tmp_path, override):
    config = make_toy_config(tmp_path)
    before, after = run_config(config), run_config(config, override)
    assert before.files["predictions.csv"] != after.files["predictions.csv"]
    assert (
        after.files["predictions.csv"] == run_config(config, override, cache=False).files["predictions.csv"]
    )


def test_cache_misses_after_data_change_with_same_size_and_mtime(tmp_path):
    config, table = make_toy_config(tmp_path), make_toy_table()
    before, status = run_config(config), (tmp_path / "toy.csv").stat()
    make_toy_config(tmp_path, table.assign(strength=table.strength.to_numpy()[::-1]))
    os.utime(tmp_path / "toy.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert run_config(config).record["fits"]["reused"] == 0
    assert run_config(config).files["scores.csv"] != before.files["scores.csv"]


def test_cache_misses_after_edit_of_any_source_file(tmp_path, copied_package):
    config = make_toy_config(tmp_path, models={"ridge": "ridge"})
    assert run_config(config).record["fits"] == {"run": 6, "reused": 0}
    for path in copied_package.rglob("*.py"):
        previous_hash = hashing.hash_package_source()
        path.write_bytes(path.read_bytes() + b"EDITED = True\n")
        clear_version_caches()
        assert hashing.hash_package_source() != previous_hash, path
    assert run_config(config).record["fits"] == {"run": 6, "reused": 0}


@pytest.mark.parametrize(
    ("distribution", "reused_count"),
    [("numpy", 0), ("scipy", 0), ("pandas", 0), ("scikit_learn", 0), ("lightgbm", 6)],
)
def test_cache_misses_after_library_upgrade(
    tmp_path, monkeypatch, copied_package, distribution, reused_count
):
    models = {"mean": "mean", "booster": {"type": "lightgbm", "params": {"n_estimators": 2}}}
    config = make_toy_config(tmp_path, models=models)
    run_config(config)
    (dist_info := tmp_path / f"site/{distribution}-99.0.dist-info").mkdir(parents=True)
    (dist_info / "METADATA").write_text(f"Name: {distribution}\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(dist_info.parent)
    clear_version_caches()
    assert run_config(config).record["fits"] == {"run": 12 - reused_count, "reused": reused_count}


def test_cache_misses_on_corrupt_or_swapped_entry(tmp_path, empty_cache):
    config = make_toy_config(tmp_path)
    run_config(config, out=tmp_path / "expected")
    entries = sorted((empty_cache / "fits").iterdir())
    contents = [entry.read_bytes() for entry in entries]
    for index, entry in enumerate(entries):
        corruptions = [contents[index][:-1], b"", b"not a pickle" * 9, contents[index - 1]]
        entry.write_bytes(corruptions[index % 4])
    assert run_config(config, out=tmp_path / "actual").record["fits"]["reused"] == 0
    assert read_result_tables(tmp_path / "actual") == read_result_tables(tmp_path / "expected")


def test_cache_evicts_least_recently_used_entries(empty_cache, monkeypatch):
    monkeypatch.setenv("CONCRETE_CACHE_MB", "0.1")
    cache, keys = DiskCache(), [f"{index:032x}" for index in range(40)]
    for index, key in enumerate(keys):
        cache.put(key, bytes(10_000))
        os.utime(cache.directory / key, (index, index))
        cache.get(keys[0])
    cache.trim()
    assert cache.get_usage().size_bytes <= 100_000
    assert [cache.get(key) is not None for key in (keys[0], keys[1], keys[-1])] == [True, False, True]


def test_cache_files_are_private(empty_cache):
    compute_jobs([Job(sum, ([1, 2],))], 0)
    assert {stat.S_IMODE(path.stat().st_mode) for path in empty_cache.rglob("*")} == {0o700, 0o600}


def test_cache_is_disabled_if_writable_by_others(tmp_path, empty_cache):
    config = make_toy_config(tmp_path, models={"linear": "linear"})
    run_config(config)
    (empty_cache / "fits").chmod(0o777)
    with pytest.warns(UserWarning, match="other users can write"):
        assert run_config(config).record["fits"]["reused"] == 0


def test_run_warns_of_unwritable_cache(tmp_path, monkeypatch):
    config = make_toy_config(tmp_path)
    monkeypatch.setenv("CONCRETE_CACHE", str(tmp_path / "toy.csv/cache"))
    with pytest.warns(UserWarning, match="could not be cached"):
        assert run_config(config).files["scores.csv"] == run_config(config, cache=False).files["scores.csv"]


def test_fit_warns_of_unwritable_cache(tmp_path, monkeypatch):
    config = make_toy_config(tmp_path)
    monkeypatch.setenv("CONCRETE_CACHE", str(tmp_path / "toy.csv/cache"))
    with pytest.warns(UserWarning, match="could not be cached"):
        concrete_lab.fit(config, "linear", jobs=0)


def test_compute_jobs_warns_of_unwritable_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CONCRETE_CACHE", str(tmp_path / "file/cache"))
    with pytest.warns(UserWarning, match="could not be cached"):
        assert compute_jobs([Job(sum, ([1, 2],))], 0) == [3]


def test_run_without_cache_writes_no_entry(tmp_path, empty_cache):
    run_config(make_toy_config(tmp_path), cache=False)
    assert not empty_cache.exists()


def test_cache_info_counts_entries(tmp_path):
    compute_jobs([Job(sum, ([number],)) for number in range(3)], 0)
    assert "3 entries" in invoke_cli("cache", "info", cwd=tmp_path).stdout


def test_cache_clear_keeps_other_files(tmp_path, empty_cache):
    compute_jobs([Job(sum, ([1, 2],))], 0)
    (empty_cache / "fits/notes.txt").write_text("user content")
    assert invoke_cli("cache", "clear", cwd=tmp_path).returncode == 0
    assert [path.name for path in (empty_cache / "fits").iterdir()] == ["notes.txt"]
