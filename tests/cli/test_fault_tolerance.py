"""Fault injection into real processes. The results must equal those of an undisturbed run."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from support import toy_study
from support.toy_study import read_result_tables

pytestmark = pytest.mark.usefixtures("empty_cache")
TIMEOUT_SECONDS = 180
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
# Sleeping keeps a run alive long enough to inject a fault, on any machine and without using CPU time.
PLUGIN_SOURCE = """
import os
import time

import numpy as np

class DelayedRegressor:
    def get_params(self):
        return {}

    def set_params(self):
        return self

    def fit(self, X, y):
        time.sleep(float(os.environ.get("FIT_DELAY_SECONDS", 0)))
        self.coefficients = np.linalg.lstsq(X, y)[0]

    def predict(self, X):
        return X @ self.coefficients
"""
MODELS = {
    "delayed": {"type": "plugin", "params": {"name": "delayed"}},
    "mean": "mean",
    "blend": {"type": "weighted_average", "base": ["delayed", "mean"], "params": {"method": "inverse_error"}},
}


@pytest.fixture(scope="module")
def config_path(tmp_path_factory):
    """Yield the path of a config whose plugin is importable in subprocesses."""
    directory, site = tmp_path_factory.mktemp("config"), tmp_path_factory.mktemp("site")
    (site / "delayed_plugin.py").write_text(PLUGIN_SOURCE)
    entry_points = "[concrete_lab.regressors]\ndelayed=delayed_plugin:DelayedRegressor"
    (create_distribution(site, "delayed", "1.0") / "entry_points.txt").write_text(entry_points)
    config = toy_study.make_toy_config(directory, models=MODELS, protocols={"grouped": {"repeats": 4}})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        yield toy_study.save_config(directory, config)


@pytest.fixture(scope="module")
def expected_tables(config_path):
    process = run_config(config_path, config_path.parent, "--no-cache", "--jobs", "0")
    assert process.returncode == 0, process.stderr
    return read_result_tables(config_path.parent / "out")


def create_distribution(site, name, version):
    (metadata_directory := site / f"{name}-{version}.dist-info").mkdir(parents=True)
    (metadata_directory / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    return metadata_directory


def run_config(config_path, cwd, *arguments, **options):
    return toy_study.run_cli_subprocess("run", config_path, "--out", "out", *arguments, cwd=cwd, **options)


@contextmanager
def start_process(command, cwd, env=None, stderr=subprocess.PIPE):
    """Start `command` in a new process group, which is killed on exit."""
    options = {"cwd": cwd, "env": os.environ | (env or {}), "stdout": subprocess.DEVNULL, "stderr": stderr}
    with subprocess.Popen(list(map(str, command)), start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def start_run(config_path, cwd, *arguments, fit_delay_seconds=0.1):
    command = [*toy_study.CLI_COMMAND, "run", config_path, "--out", "out", "--jobs", "2", *arguments]
    return start_process(command, cwd, {"FIT_DELAY_SECONDS": str(fit_delay_seconds)})


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_cache_entries(cache_directory, entry_count=3):
    wait_until(lambda: len(list(cache_directory.glob("fits/*"))) >= entry_count)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_signal_stops_run(process, signal_number):
    """Send the signal after a random delay. Check the exit status, the message and that no child survives."""
    time.sleep(random.Random(signal_number).uniform(0, 0.3))
    children = psutil.Process(process.pid).children(recursive=True)
    # A terminal sends SIGINT to the whole process group; the other signals reach only the driver.
    send_signal = os.killpg if signal_number == signal.SIGINT else os.kill
    send_signal(process.pid, signal_number)
    stderr = process.communicate(timeout=TIMEOUT_SECONDS)[1]
    wait_until(lambda: all(map(has_exited, children)))
    if signal_number == signal.SIGKILL:
        assert process.returncode == -signal_number
    else:
        assert process.returncode == 128 + signal_number
        assert [line.partition(".")[0] for line in stderr.splitlines()] == ["Stopped"], stderr


@pytest.mark.parametrize("signal_number", SIGNALS, ids=lambda number: number.name)
def test_run_leaves_no_orphan_after_signal_during_startup(config_path, tmp_path, signal_number):
    with start_run(config_path, tmp_path, fit_delay_seconds=0.3) as process:
        wait_until(psutil.Process(process.pid).children)
        assert_signal_stops_run(process, signal_number)


@pytest.mark.parametrize("signal_number", SIGNALS, ids=lambda number: number.name)
def test_run_resumes_after_signal(config_path, expected_tables, tmp_path, empty_cache, signal_number):
    with start_run(config_path, tmp_path, fit_delay_seconds=0.3) as process:
        wait_for_cache_entries(empty_cache)
        assert_signal_stops_run(process, signal_number)
    assert run_config(config_path, tmp_path, "--jobs", "0").returncode == 0
    assert json.loads((tmp_path / "out/run.json").read_text())["fits"]["reused"] > 0
    assert read_result_tables(tmp_path / "out") == expected_tables


def test_run_survives_killed_worker_and_deleted_cache(config_path, expected_tables, tmp_path, empty_cache):
    with start_run(config_path, tmp_path) as process:
        wait_for_cache_entries(empty_cache)
        max(psutil.Process(process.pid).children(), key=lambda child: child.memory_info().rss).kill()
        shutil.rmtree(empty_cache, ignore_errors=True)
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert read_result_tables(tmp_path / "out") == expected_tables


def test_concurrent_runs_share_cache_and_output_directory(config_path, expected_tables, tmp_path):
    with start_run(config_path, tmp_path) as first, start_run(config_path, tmp_path) as second:
        assert (first.wait(TIMEOUT_SECONDS), second.wait(TIMEOUT_SECONDS)) == (0, 0)
    assert read_result_tables(tmp_path / "out") == expected_tables


def test_time_limit_terminates_native_fit(config_path, expected_tables, tmp_path):
    slow_model = "models.slow={type: xgboost, params: {n_estimators: 1000000}}"
    process = run_config(config_path, tmp_path, "--set", slow_model, "--set", "time_limit=2", "--jobs", "2")
    assert process.returncode == 1
    assert process.stderr.count("slow failed: the time limit of 2 s was exceeded") == 1
    assert read_result_tables(tmp_path / "out")["scores.csv"] == expected_tables["scores.csv"]


def test_run_keeps_previous_results_on_file_size_limit(config_path, expected_tables, tmp_path):
    shutil.copytree(config_path.parent / "out", tmp_path / "out")
    process = run_config(
        *(config_path, tmp_path, "--set", "only.models=[mean]", "--jobs", "0"),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert process.returncode == 2
    assert "Cannot write" in process.stderr
    assert "Traceback" not in process.stderr
    assert read_result_tables(tmp_path / "out") == expected_tables


def start_dask(directory, *arguments, env=None):
    loopback_options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", *arguments, *loopback_options]
    return start_process(command, directory, env, subprocess.DEVNULL)


def start_dask_worker(address, directory, **env):
    """Start a worker in the new `directory`, with a cache location of its own."""
    directory.mkdir()
    env |= {"CONCRETE_CACHE": str(directory / "cache"), "FIT_DELAY_SECONDS": "0.1"}
    return start_dask(directory, "worker", address, "--nthreads", "1", "--no-nanny", env=env)


@pytest.fixture
def dask_scheduler(tmp_path):
    """Yield the address and the process of a Dask scheduler on the loopback interface."""
    info_path = tmp_path / "scheduler.json"
    with start_dask(tmp_path, "scheduler", "--port", "0", "--scheduler-file", info_path) as process:
        wait_until(lambda: info_path.exists() and info_path.read_text().endswith("}"))
        yield json.loads(info_path.read_text())["address"], process


def test_dask_pool_survives_worker_loss(config_path, expected_tables, dask_scheduler, tmp_path, empty_cache):
    from distributed import Client

    address, _ = dask_scheduler
    with (
        start_dask_worker(address, tmp_path / "a") as killed_worker,
        start_dask_worker(address, tmp_path / "b"),
    ):
        with Client(address) as client:
            client.wait_for_workers(2, timeout=TIMEOUT_SECONDS)
        with start_run(config_path, tmp_path, "--scheduler", address) as process:
            wait_for_cache_entries(empty_cache, 5)
            killed_worker.kill()
            assert process.poll() is None
            assert process.wait(TIMEOUT_SECONDS) == 0, process.stderr.read()
    assert read_result_tables(tmp_path / "out") == expected_tables
    assert not list(tmp_path.glob("[ab]/cache"))


def test_dask_pool_rejects_worker_with_other_library_version(config_path, dask_scheduler, tmp_path):
    address, _ = dask_scheduler
    create_distribution(tmp_path / "site", "lightgbm", "0.1")
    python_path = os.pathsep.join([str(tmp_path / "site"), os.environ["PYTHONPATH"]])
    with start_dask_worker(address, tmp_path / "worker", PYTHONPATH=python_path):
        process = run_config(config_path, tmp_path, "--scheduler", address)
    assert process.returncode == 2
    assert "has lightgbm 0.1" in process.stderr


def test_dask_pool_reports_lost_scheduler(config_path, dask_scheduler, tmp_path, empty_cache):
    address, scheduler_process = dask_scheduler
    with (
        start_dask_worker(address, tmp_path / "worker"),
        start_run(config_path, tmp_path, "--scheduler", address) as process,
    ):
        wait_for_cache_entries(empty_cache)
        scheduler_process.kill()
        stderr = process.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert process.returncode == 2
    assert "Lost the connection" in stderr
    assert "Traceback" not in stderr
