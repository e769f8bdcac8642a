import json
import warnings

import pytest

import concrete_lab
from concrete_lab.execution.job import Job
from concrete_lab.execution.scheduler import compute_jobs
from concrete_lab.execution.worker_warnings import WorkerWarning
from support import failing_jobs
from support.toy_study import invoke_cli, make_toy_config, save_config

pytestmark = pytest.mark.usefixtures("empty_cache")
UNCONVERGED_LASSO = {"type": "lasso", "params": {"max_iter": 1, "alpha": 0.001}}


@pytest.fixture
def config(tmp_path):
    return make_toy_config(
        tmp_path, models={"lasso": UNCONVERGED_LASSO}, protocols={"grouped": {"repeats": 3}}
    )


def collect_messages(jobs, worker_count=0):
    with warnings.catch_warnings(record=True, action="always") as caught:
        compute_jobs(jobs, worker_count)
    return [str(warning.message) for warning in caught if warning.category is WorkerWarning]


@pytest.mark.parametrize("worker_count", [0, 1])
def test_compute_jobs_merges_warnings_that_differ_in_numbers(worker_count):
    jobs = [Job(failing_jobs.raise_warning, (gap,), label="model") for gap in (1.5, 1e-07)]
    (message,) = collect_messages(jobs, worker_count)
    assert message.startswith("model: RuntimeWarning: duality gap is 1")
    assert message.endswith("(2 jobs)")


def test_compute_jobs_reports_cached_warning_of_dependency_under_current_label():
    for label in ("first", "renamed"):
        job = Job(failing_jobs.add_numbers, (Job(failing_jobs.raise_warning, (2,), label=label), 1))
        assert collect_messages([job]) == [f"{label}: RuntimeWarning: duality gap is 2"]


def test_run_records_same_warnings_cold_and_cached(config, tmp_path):
    recorded = []
    for changes in ({}, {}, {"description": "misses the results cache"}):
        with pytest.warns(WorkerWarning, match="lasso: ConvergenceWarning"):
            concrete_lab.run(config | changes, out=tmp_path / "out", jobs=0)
        recorded.append(json.loads((tmp_path / "out/run.json").read_text())["worker_warnings"])
    assert [(entry["model"], entry["job_count"]) for entry in recorded[0]] == [("lasso", 3)]
    assert recorded[0] == recorded[1] == recorded[2]


@pytest.mark.parametrize("command", ["run", "fit"])
@pytest.mark.parametrize("options", [[], ["--show-warnings"]])
def test_cli_counts_warnings_unless_shown(config, tmp_path, command, options):
    config_path = save_config(tmp_path, config)
    result = invoke_cli(command, config_path, "--jobs", "0", "--out", "out", *options, cwd=tmp_path)
    assert result.returncode == 0
    assert ("ConvergenceWarning" in result.stderr) == bool(options)
    assert ("1 distinct warning." in result.stderr) != bool(options)
