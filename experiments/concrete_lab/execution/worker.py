"""Job execution in a worker process, and the messages exchanged with the driver."""

import faulthandler
import io
import os
import pickle
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from concrete_lab.data.dataset import Dataset
from concrete_lab.execution.job import Job
from concrete_lab.execution.worker_warnings import record_warnings
from concrete_lab.splits.fit_task import DatasetSubset
from concrete_lab.utils.array_types import IntArray

SINGLE_THREAD_ENVIRONMENT = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
SINGLE_THREAD_ENVIRONMENT["VECLIB_MAXIMUM_THREADS"] = "1"
MAX_CAUSE_LENGTH = 400
MAX_CACHED_DATASET_COUNT = 32
PARENT_POLL_INTERVAL_SECONDS = 0.25
_dataset_cache: dict[str, Dataset] = {}


@dataclass(frozen=True)
class JobBatch:
    calls: list[bytes]
    dataset_ids: frozenset[str]  # the datasets that the calls refer to
    new_datasets: dict[str, Dataset]  # the referenced datasets that were not yet sent to this worker


@dataclass(frozen=True)
class WorkerResponse:
    payload: bytes = b""
    cpu_seconds: float = 0.0
    failure_cause: str | None = None
    warnings: tuple[str, ...] = ()


class _CallPickler(pickle.Pickler):
    def __init__(
        self, file: io.BytesIO, get_payload: Callable[[Job], bytes], referenced_datasets: dict[str, Dataset]
    ) -> None:
        super().__init__(file, protocol=5)
        self.get_payload = get_payload
        self.referenced_datasets = referenced_datasets

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Job):
            return pickle.loads, (self.get_payload(value),)
        if isinstance(value, DatasetSubset):
            self.referenced_datasets[value.data.full_key] = value.data
            return _load_subset, (value.data.full_key, value.indices)
        return NotImplemented


def serialize_call(
    job: Job, get_payload: Callable[[Job], bytes], referenced_datasets: dict[str, Dataset]
) -> bytes:
    """Pickle `job` with dependencies replaced by their results. Add its datasets to `referenced_datasets`."""
    file = io.BytesIO()
    modules = [*job.preload_modules, *(name for entry in job.model_types for name in entry.preload_modules)]
    pickler = _CallPickler(file, get_payload, referenced_datasets)
    pickler.dump((job.function, job.arguments, modules, job.time_limit))
    return file.getvalue()


def _load_subset(dataset_id: str, indices: IntArray) -> Dataset:
    return _dataset_cache[dataset_id].take(indices)


def run_batch(batch: JobBatch, *, enforce_time_limit: bool = True) -> list[WorkerResponse] | None:
    """Return a response for each call, or None if a dataset was evicted or never reached this process."""
    if not _update_dataset_cache(batch.dataset_ids, batch.new_datasets):
        return None
    # Warnings outside a job come from imports, so they would depend on which worker ran first.
    with warnings.catch_warnings(action="ignore"):
        return [_run_call(call, enforce_time_limit) for call in batch.calls]


def _update_dataset_cache(dataset_ids: frozenset[str], new_datasets: Mapping[str, Dataset]) -> bool:
    _dataset_cache.update(new_datasets)
    for dataset_id in list(_dataset_cache)[:-MAX_CACHED_DATASET_COUNT]:
        if dataset_id not in dataset_ids:
            _dataset_cache.pop(dataset_id, None)
    return dataset_ids <= _dataset_cache.keys()


def _run_call(call: bytes, enforce_time_limit: bool) -> WorkerResponse:
    has_watchdog = False
    try:
        function, arguments, modules, time_limit = pickle.loads(call)
        for module in modules:
            import_module(module)
        if has_watchdog := bool(time_limit and enforce_time_limit):
            # The watchdog is a C thread, so it terminates the process even if the fit holds the GIL.
            faulthandler.dump_traceback_later(time_limit, exit=True, file=2)
        start_time = time.process_time()
        with record_warnings() as messages:
            result = function(*arguments)
        payload = pickle.dumps(result, protocol=5)
        return WorkerResponse(payload, time.process_time() - start_time, warnings=tuple(messages.values()))
    except Exception as error:
        return WorkerResponse(failure_cause=format_exception(error))
    finally:
        if has_watchdog:
            faulthandler.cancel_dump_traceback_later()


def format_exception(error: Exception) -> str:
    """Format `error` as one line, without the timestamp, source path and stack trace of native code."""
    text = re.sub(r"^(\[[\d:]+\] )?\S+\.(cc|cpp|h):\d+: ", "", str(error).split("Stack trace:")[0])
    text = " ".join(text.split())[:MAX_CAUSE_LENGTH]
    if isinstance(error, ValueError) and text:
        return text
    return f"{type(error).__name__}: {text}".removesuffix(": ")


def initialize_worker(parent_pid: int) -> None:
    """Discard this process's output, ignore SIGINT, and exit when the process `parent_pid` does."""
    from joblib.externals.loky import process_executor

    # loky treats memory growth of 300 MB as a leak and restarts the worker with a warning. Importing PyTorch
    # or fitting a large table exceeds that, and the new worker would have to repeat every import.
    # loky has no public setting for this, and skips the check only when psutil is not installed.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with open(os.devnull, "w") as null_file:  # noqa: PTH123
        os.dup2(null_file.fileno(), 1)
        os.dup2(null_file.fileno(), 2)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_POLL_INTERVAL_SECONDS)
    os._exit(1)
