import json
import shutil

import pytest

import concrete_lab
from concrete_lab.errors import InputError
from support.toy_study import invoke_cli, make_toy_config, make_toy_table

PROTOCOLS = {
    "grouped": {"repeats": 4},
    "held_sources": {"repeats": 4, "group": "source"},
    "once": {"repeats": 1},
    "sources": {"split": "kfold", "folds": 4, "repeats": 2, "group": "source"},
}


def run_models(output_directory, models, table=None, protocols=PROTOCOLS, **overrides):
    models = {name: name for name in models}
    config = make_toy_config(output_directory.parent, table, models=models, protocols=protocols, **overrides)
    return concrete_lab.run(config, jobs=0, out=output_directory)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run_models(tmp_path_factory.mktemp("compare") / "a", ["linear", "mean"])


@pytest.fixture(scope="module", params=["seed", "data"])
def unpaired_directory(request, tmp_path_factory):
    """Directory with the results `[red]a` and `b`, which differ in their seed or their data."""
    directory = tmp_path_factory.mktemp("unpaired")
    protocols = {"grouped": PROTOCOLS["grouped"]}
    changes = {"seed": {"seed": 1}, "data": {"table": make_toy_table().eval("strength = strength + 1")}}
    run_models(directory / "[red]a", ["linear"], protocols=protocols)
    run_models(directory / "b", ["linear"], protocols=protocols, **changes[request.param])
    return directory


def test_compare_command_matches_single_run(results, tmp_path):
    run_models(tmp_path / "b", ["knn"])
    expected_rows = run_models(tmp_path / "all", ["linear", "mean", "knn"]).record["comparisons"]
    process = invoke_cli("compare", results.output_directory, "b", "--json", cwd=tmp_path)
    tables = {table["protocol"]: table for table in json.loads(process.stdout)["protocols"]}
    assert len({row["test"] for row in expected_rows}) == 3
    for expected in expected_rows:
        entries = tables[expected["protocol"]]["entries"]
        (actual,) = (entry for entry in entries if entry["model"] == expected["model"])
        for key in ("value", "difference", "low", "high", "p_holm", "wins", "test"):
            assert actual[key] == expected[key]


def test_compare_rejects_unequal_splits(unpaired_directory):
    with pytest.raises(InputError, match="a/linear and b/linear have unequal splits under 'grouped'"):
        concrete_lab.compare([unpaired_directory / "[red]a", unpaired_directory / "b"])


def test_compare_unpaired_ranks_without_testing(unpaired_directory):
    directories = [unpaired_directory / "[red]a", unpaired_directory / "b"]
    table = concrete_lab.compare(directories, paired=False, ranking=["r2", "rmse"])["protocols"][0]
    assert table["verdict"] is None
    assert [("p" in entry, "points" in entry) for entry in table["entries"]] == [(False, True)] * 2


def test_compare_command_rejects_unequal_splits(unpaired_directory):
    process = invoke_cli("compare", "[red]a", "b", cwd=unpaired_directory)
    assert (process.returncode, process.stdout) == (2, "")
    assert "--unpaired" in process.stderr


def test_compare_command_does_not_parse_markup(unpaired_directory):
    process = invoke_cli("compare", "[red]a", "b", "--unpaired", cwd=unpaired_directory)
    assert "[red]a/linear" in process.stdout


def test_compare_groups_by_splits_table_without_groups_table(results):
    """Release 0.1.0 stored no groups for repeated hold-outs by source."""
    legacy = concrete_lab.Results.load(results.output_directory)
    legacy.files = {name: content for name, content in legacy.files.items() if name != "groups.csv"}
    del legacy.record["files"]["groups.csv"]
    expected = concrete_lab.compare([results], protocols=["held_sources"])["protocols"][0]["entries"]
    actual = concrete_lab.compare([legacy], protocols=["held_sources"])["protocols"][0]["entries"]
    assert actual[1]["p"] == pytest.approx(expected[1]["p"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "r3"}, "did you mean 'r2'"),
        ({"reference": "lineal"}, "did you mean 'linear'"),
        ({"protocols": ["group"]}, "did you mean 'grouped'"),
        ({"models": ["mean"]}, "nothing to pair"),
    ],
)
def test_compare_rejects_invalid_options(results, options, message):
    with pytest.raises(InputError, match=message):
        concrete_lab.compare([results], **options)


def test_compare_rejects_duplicate_directory(results):
    with pytest.raises(InputError, match="given twice"):
        concrete_lab.compare([results.output_directory] * 2)


def test_compare_rejects_modified_predictions(results, tmp_path):
    directory = shutil.copytree(results.output_directory, tmp_path / "copy")
    path = directory / "predictions.csv"
    path.write_text("\n".join(path.read_text().splitlines()[:-1]))
    with pytest.raises(InputError, match="was changed after the run"):
        concrete_lab.compare([directory])
