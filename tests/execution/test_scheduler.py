from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from concrete_lab.execution.cache import DiskCache
from concrete_lab.execution.job import Job, JobFailure
from concrete_lab.execution.job_graph import JobGraph
from concrete_lab.execution.pools.factory import open_pool
from concrete_lab.execution.scheduler import JobScheduler, compute_jobs, load_group_results
from support.failing_jobs import (
    add_numbers,
    allocate_memory,
    create_marker_file,
    kill_process,
    kill_process_once,
    raise_value_error,
    sleep_indefinitely,
)


def run_job_groups(job_groups, worker_count):
    """Return the failure or the results of each group, by name."""
    cache = DiskCache()
    graph = JobGraph(list(job_groups.values()), cache)
    with closing(open_pool(worker_count)) as pool:
        JobScheduler(pool, cache).run_graph(graph)
    outcomes = [group.failure or load_group_results(group) for group in graph.groups]
    return dict(zip(job_groups, outcomes, strict=True))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Run crashing, hanging and raising jobs between successful ones, on two worker processes."""
    sum_jobs = [Job(add_numbers, (number, 1)) for number in range(30)]
    crash_job = Job(kill_process, (), label="crash")
    job_groups = {
        "first_sums": sum_jobs[:15],
        "crash": [crash_job],
        "crash_dependent": [Job(add_numbers, (crash_job, sum_jobs[0]), label="dependent")],
        "transient_crash": [Job(kill_process_once, (str(tmp_path_factory.mktemp("crash") / "marker"),))],
        "timeout": [Job(sleep_indefinitely, (), label="timeout", time_limit=0.5)],
        "exception": [Job(raise_value_error, (), label="exception")],
        "last_sums": sum_jobs[15:],
    }
    return run_job_groups(job_groups, 2)


@given(st.lists(st.lists(st.integers(0, 50), max_size=3), min_size=1, max_size=12))
def test_compute_jobs_matches_direct_evaluation(dependency_lists):
    jobs, expected = [Job(add_numbers, (1,))], [1]
    for number, dependencies in enumerate(dependency_lists):
        indices = [dependency % len(jobs) for dependency in dependencies]
        jobs.append(Job(add_numbers, (number, *(jobs[index] for index in indices))))
        expected.append(number + sum(expected[index] for index in indices))
    assert compute_jobs(jobs[::-2], 0) == expected[::-2]


def test_scheduler_isolates_failures_from_other_groups(outcomes):
    assert outcomes["first_sums"] + outcomes["last_sums"] == list(range(1, 31))


def test_scheduler_retries_transient_crash(outcomes):
    assert outcomes["transient_crash"] == [1]


def test_scheduler_propagates_repeated_crash_to_dependents(outcomes):
    assert "worker process died" in outcomes["crash"].cause
    assert outcomes["crash_dependent"] == outcomes["crash"]


def test_scheduler_enforces_time_limit(outcomes):
    assert "time limit of 0.5 s" in outcomes["timeout"].cause


def test_scheduler_reports_exception_with_job_label(outcomes):
    assert outcomes["exception"] == JobFailure("exception", "invalid value")


@pytest.mark.usefixtures("outcomes")
@pytest.mark.parametrize("function", [kill_process, raise_value_error])
def test_scheduler_does_not_cache_failure(function):
    assert DiskCache().get(Job(add_numbers, (0, 1)).key) is not None
    assert DiskCache().get(Job(function, ()).key) is None


def test_worker_output_is_discarded(empty_cache, capfd):
    timeout_job = Job(sleep_indefinitely, (), estimated_seconds=0, time_limit=0.1)
    run_job_groups({"stdout": [Job(raise_value_error, ())], "stderr": [timeout_job]}, 1)
    assert capfd.readouterr() == ("", "")


def test_scheduler_cancels_jobs_needed_only_by_failed_group(tmp_path, empty_cache):
    exclusive_job = Job(create_marker_file, (str(tmp_path), "exclusive"), estimated_seconds=1)
    shared_job = Job(create_marker_file, (str(tmp_path), "shared"), estimated_seconds=1)
    failing_job = Job(raise_value_error, (), estimated_seconds=5)
    run_job_groups({"failing": [failing_job, exclusive_job, shared_job], "succeeding": [shared_job]}, 0)
    assert [path.name for path in tmp_path.iterdir()] == ["shared"]


def test_worker_is_not_restarted_after_memory_growth():
    with closing(open_pool(1)) as pool:
        scheduler = JobScheduler(pool, DiskCache(enabled=False))
        pids = {scheduler.run_jobs([Job(allocate_memory, (megabytes,))])[0] for megabytes in (0, 320, 1)}
    assert len(pids) == 1
