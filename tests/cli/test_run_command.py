import json

import numpy as np
import pytest

from support.toy_study import (
    invoke_cli,
    make_toy_config,
    make_toy_table,
    read_result_tables,
    run_cli_subprocess,
    save_config,
)

BOOSTING_MODELS = {
    "xgb": {"type": "xgboost", "params": {"n_estimators": 20}},
    "lgbm": {"type": "lightgbm", "space": {"n_estimators": [10, 30], "num_leaves": [3, 7]}},
    "cat": {"type": "catboost", "params": {"iterations": 20}},
    "stack": {"type": "stack", "base": ["xgb", "lgbm", "cat"]},
}


def run_config(directory, config, *arguments):
    return invoke_cli("run", save_config(directory, config), "--jobs", "0", *arguments, cwd=directory)


@pytest.fixture(scope="module")
def protocol_run(tmp_path_factory):
    """Return the standard output and the record of a run with four protocols and markup in a model name."""
    directory = tmp_path_factory.mktemp("protocols")
    protocols = {
        "random": {"repeats": 3, "group": "none"},
        "aggregated": {"repeats": 3, "aggregate": True},
        "grouped": {"repeats": 3},
        "loso": {"split": "leave_one_out", "group": "source"},
    }
    config = make_toy_config(directory, protocols=protocols, models={"[red]tree\x1b[2J": "decision_tree"})
    stdout = run_config(directory, config).stdout
    return stdout, json.loads((directory / "results/toy/run.json").read_text())


def test_run_output_is_independent_of_jobs_and_cache(tmp_path, empty_cache):
    config = make_toy_config(tmp_path, models=BOOSTING_MODELS, tuning={"trials": 3, "folds": 2})
    config_path = save_config(tmp_path, config)
    # The subprocess fills the cache, so the last two cases also show that keys agree across processes.
    cases = {
        "serial": (invoke_cli, ["--jobs", "0", "--no-cache"]),
        "parallel": (run_cli_subprocess, ["--jobs", "2"]),
        "cached_results": (invoke_cli, []),
        "cached_fits": (invoke_cli, ["--set", "description=only the fits are cached"]),
    }
    processes = {
        name: run_cli("run", config_path, "--out", name, *arguments, cwd=tmp_path)
        for name, (run_cli, arguments) in cases.items()
    }
    for name, process in processes.items():
        assert process.returncode == 0, process.stderr
        assert read_result_tables(tmp_path / name) == read_result_tables(tmp_path / "serial")
        assert process.stdout == processes["serial"].stdout
    assert processes["cached_fits"].stderr.startswith("0 fits run")
    assert {path.name for path in tmp_path.iterdir()} == {*cases, "toy.csv", "toy.yaml"}


def test_run_table_fits_80_columns(protocol_run):
    stdout, _ = protocol_run
    assert max(map(len, stdout.splitlines())) <= 80


def test_run_table_escapes_model_name(protocol_run):
    stdout, _ = protocol_run
    assert "\n[red]tree" in stdout
    assert "\x1b" not in stdout


def test_run_table_shows_pooled_scores(protocol_run):
    stdout, record = protocol_run
    pooled_r2 = {row["protocol"]: row["pooled"] for row in record["summary"] if row["metric"] == "r2"}
    model_line = next(line for line in stdout.splitlines() if line.startswith("[red]tree"))
    assert f"{pooled_r2['grouped']:.3f}" in model_line
    assert model_line.rstrip().endswith(f"{pooled_r2['loso']:.3f}")


def test_run_flags_headline_and_leaky_protocols(protocol_run):
    stdout, record = protocol_run
    assert [row["protocol"] for row in record["protocols"] if row["headline"]] == ["grouped"]
    assert [row["protocol"] for row in record["protocols"] if row["leaky"]] == ["random"]
    assert "The random split" in stdout


def test_run_reports_failed_model_once_and_finishes_others(tmp_path):
    config = make_toy_config(tmp_path)
    for _ in range(2):  # the second run shows that the failure was not cached
        process = run_config(tmp_path, config, "--set", "models.tree.params.max_depth=-4", "--json")
        record = json.loads(process.stdout)
        assert process.returncode == 1
        assert process.stderr.count("max_depth") == 1
        assert "tree failed" in process.stderr
        assert "lost with it: stack" in process.stderr
        assert {row["model"] for row in record["summary"]} == {"linear"}
        assert [failure["model"] for failure in record["failures"]] == ["tree"]


def test_dry_run_prints_plan_without_writing(tmp_path, empty_cache):
    process = run_config(tmp_path, make_toy_config(tmp_path), "--dry-run")
    assert "72 distinct fits, 0 of them cached" in process.stdout
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quickstrat"], "did you mean 'quickstart'"),
        (["run", "absent.yaml"], "absent.yaml: no such file"),
        (["run", "toy.csv"], "toy.csv"),
        (["run", "toy.yaml", "toy.yaml"], "both named 'toy'"),
        (["run", "toy.yaml", "--set", "seed"], "expected KEY=VALUE"),
        (["run", "toy.yaml", "--out", "toy.csv"], "is a file, not a directory"),
        (["run", "toy.yaml", "--set", "dataset.path=."], "cannot be read"),
        (["run", "rac_fan.yaml"], "no such file"),
    ],
)
def test_run_reports_invalid_input_in_one_line(tmp_path, arguments, message):
    save_config(tmp_path, make_toy_config(tmp_path))
    process = invoke_cli(*arguments, cwd=tmp_path)
    assert (process.returncode, process.stdout, len(process.stderr.splitlines())) == (2, "", 1)
    assert message in process.stderr


def test_skip_missing_skips_config_without_data(tmp_path):
    config = make_toy_config(tmp_path)
    missing_data_config = config | {"dataset": config["dataset"] | {"path": None, "file": "private.csv"}}
    paths = [save_config(tmp_path, missing_data_config, "absent.yaml"), save_config(tmp_path, config)]
    process = invoke_cli("run", *paths, "--skip-missing", "-j", "0", cwd=tmp_path)
    assert (process.returncode, [path.name for path in (tmp_path / "results").iterdir()]) == (0, ["toy"])
    assert "Skipped absent: private.csv" in process.stderr


@pytest.mark.parametrize(
    ("table", "exit_code", "message", "stderr_line_count"),
    [
        (make_toy_table().assign(strength=30.1), 0, "R² is undefined", 1),
        (make_toy_table(20).query("age == 7").head(5), 0, "5 rows", 1),
        # The count of the invalid cells, then one line for their column.
        (make_toy_table().replace({"water": {make_toy_table().water[0]: np.inf}}), 2, "water", 2),
    ],
    ids=["constant target", "five rows", "infinity"],
)
def test_run_handles_degenerate_table(tmp_path, table, exit_code, message, stderr_line_count):
    process = run_config(tmp_path, make_toy_config(tmp_path, table))
    assert process.returncode == exit_code, process.stderr
    assert message in process.stdout + process.stderr
    assert len(process.stderr.splitlines()) == stderr_line_count


@pytest.mark.parametrize(
    ("kind", "name"),
    [("models", "xgboost"), ("datasets", "uci"), ("configs", "quickstart"), ("metrics", "a20")],
)
def test_list_describes_every_entry(tmp_path, kind, name):
    entries = json.loads(invoke_cli("list", kind, "--json", cwd=tmp_path).stdout)
    descriptions = {entry["name"]: entry["description"] for entry in entries}
    assert name in descriptions
    assert all(descriptions.values())


@pytest.mark.parametrize(
    ("arguments", "data_library"), [(["--help"], "numpy"), (["run", "toy.yaml"], "pandas")]
)
def test_help_and_cached_run_import_no_heavy_library(tmp_path, arguments, data_library):
    run_config(tmp_path, make_toy_config(tmp_path))
    process = run_cli_subprocess(*arguments, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": 1}, check=True)
    imported_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported_modules
    assert not imported_modules & {data_library, "scipy", "sklearn", "joblib", "matplotlib"}
