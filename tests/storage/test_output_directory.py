import csv
import errno
import io
import itertools
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import concrete_lab
from concrete_lab import InputError, Results
from concrete_lab.storage import output_directory
from concrete_lab.storage.csv_format import format_csv, read_csv
from support.toy_study import make_toy_config, read_result_tables


@pytest.fixture
def run_config(tmp_path):
    config = make_toy_config(tmp_path, models={"linear": "linear"})
    return lambda *overrides, out="out": concrete_lab.run(config, overrides, out=tmp_path / out, jobs=0)


def test_result_files_have_documented_columns(run_config, tmp_path):
    run_config()
    results = Results.load(tmp_path / "out")
    assert ",".join(results.summary).startswith("variant,protocol,model,metric,mean,std,pooled,splits")
    assert ",".join(results.scores).startswith("variant,protocol,model,split,r2,rmse")
    assert ",".join(results.predictions) == "variant,protocol,model,split,sample,row,measured,predicted"
    assert ",".join(results.splits) == "variant,protocol,split,sample,row,mix,source,role"


def test_results_load_restores_saved_results(run_config, tmp_path):
    expected = run_config()
    actual = Results.load(tmp_path / "out")
    assert actual.record == expected.record
    assert actual.predictions.equals(expected.predictions)


def test_run_deletes_only_unedited_stale_files(run_config, tmp_path):
    run_config().add_files({"figures/old.png": b"old", "edited.html": b"page"})
    (tmp_path / "out/notes.txt").write_text("user content")
    (tmp_path / "out/edited.html").write_text("edited content")
    with pytest.warns(UserWarning, match=r"edited\.html describes the previous run"):
        run_config("seed=1")
    assert not (tmp_path / "out/figures").exists()
    assert (tmp_path / "out/notes.txt").read_text() == "user content"
    assert (tmp_path / "out/edited.html").read_text() == "edited content"


@pytest.mark.parametrize("name", ["summary.csv", "protocols.csv", "run.json"])
@pytest.mark.parametrize("has_previous_run", [False, True])
def test_run_never_overwrites_foreign_or_edited_file(run_config, tmp_path, name, has_previous_run):
    (tmp_path / "out").mkdir()
    if has_previous_run:
        run_config()
    (tmp_path / "out" / name).write_text("user content")
    expected = read_result_tables(tmp_path / "out")
    with pytest.raises(InputError, match=f"{name} .*Move it"):
        run_config("seed=1")
    assert read_result_tables(tmp_path / "out") == expected
    assert (tmp_path / "out" / name).read_text() == "user content"


@pytest.mark.parametrize("error_number", [errno.ENOSPC, errno.EROFS])
def test_run_keeps_previous_results_on_disk_error(run_config, tmp_path, monkeypatch, error_number):
    run_config()
    expected_paths = sorted((tmp_path / "out").iterdir())
    expected_tables = read_result_tables(tmp_path / "out")
    call_indices = itertools.count()

    def sync_or_fail(descriptor):
        if next(call_indices) >= 3:
            raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(os, "fsync", sync_or_fail)
    with pytest.raises(InputError, match=os.strerror(error_number)):
        run_config("seed=1")
    assert sorted((tmp_path / "out").iterdir()) == expected_paths
    assert read_result_tables(tmp_path / "out") == expected_tables


@pytest.mark.parametrize("move_count", range(5))
def test_results_load_completes_interrupted_transaction(run_config, tmp_path, monkeypatch, move_count):
    run_config()
    run_config("seed=1", out="expected")
    call_indices = itertools.count()
    original_replace = Path.replace

    def replace_or_exit(path, target):
        if next(call_indices) >= move_count:
            raise SystemExit
        return original_replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", replace_or_exit)
        run_config("seed=1")
    assert Results.load(tmp_path / "out").record["config"]["base"]["seed"] == 1
    assert read_result_tables(tmp_path / "out") == read_result_tables(tmp_path / "expected")


def test_run_keeps_previous_results_if_every_model_fails(run_config, tmp_path):
    run_config()
    expected = read_result_tables(tmp_path / "out")
    with pytest.warns(UserWarning):
        assert run_config("models.linear.params.fit_intercept=maybe").failures
    assert read_result_tables(tmp_path / "out") == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": output_directory.FORMAT_VERSION + 1}, "newer release"),
        ({"files": {"../toy.csv": ""}}, "corrupt"),
    ],
)
def test_results_load_rejects_newer_or_corrupt_record(run_config, tmp_path, change, message):
    (tmp_path / "out/run.json").write_text(json.dumps(run_config().record | change))
    with pytest.raises(InputError, match=message):
        Results.load(tmp_path / "out")


@given(st.lists(st.text("=+-@'\",;\t\n aN1é", min_size=1, max_size=6), min_size=1, max_size=4))
def test_format_csv_escapes_formulas_reversibly(names):
    content = format_csv({"model": names, "value": [-1.5] * len(names)})
    rows = list(csv.reader(io.StringIO(content.decode(), newline="")))[1:]
    assert not any(name.lstrip().startswith(("=", "+", "-", "@")) for name, _ in rows)
    assert {value for _, value in rows} == {"-1.5"}
    assert list(read_csv(content).model) == names
