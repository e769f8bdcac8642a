"""A worker pool on a Dask cluster. Workers need this package, but no shared file system."""

import logging
import os
import platform
from concurrent.futures import Future
from functools import partial
from typing import Any

from concrete_lab.errors import InputError, require_extra
from concrete_lab.execution.pools.base import BatchFuture, WorkerPool
from concrete_lab.execution.worker import SINGLE_THREAD_ENVIRONMENT, JobBatch, WorkerResponse, run_batch
from concrete_lab.models.registry import get_model_types
from concrete_lab.utils.hashing import CORE_LIBRARIES, get_library_version, hash_package_source

CONNECT_TIMEOUT_SECONDS = 10
FIRST_WORKER_TIMEOUT_SECONDS = 120  # a batch system may be slow to start workers
SLOTS_PER_THREAD = 2  # the second batch is transferred while the first runs
Versions = dict[str, str | None]


def get_versions() -> Versions:
    names = {*CORE_LIBRARIES, "optuna", "matplotlib"}
    names |= {name for entry in get_model_types().values() for name in entry.libraries}
    versions: Versions = {
        "Python": platform.python_version().rpartition(".")[0],
        "concrete-lab code": hash_package_source(),
    }
    return versions | {name: get_library_version(name) for name in sorted(names)}


def _find_version_mismatch(driver_versions: Versions, worker_versions: Versions) -> str | None:
    """Describe the first mismatch. A missing optional library is allowed: only jobs that use it fail."""
    for name, version in driver_versions.items():
        if version and worker_versions.get(name) and worker_versions[name] != version:
            return f"has {name} {worker_versions[name]}, but the driver has {version}"
    return None


def _run_batch_if_compatible(driver_versions: Versions, batch: JobBatch) -> list[WorkerResponse] | str | None:
    """Run `batch`, or return the version mismatch. Every batch is checked, since workers can join late."""
    from threadpoolctl import threadpool_limits

    if mismatch := _find_version_mismatch(driver_versions, get_versions()):
        return mismatch
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)  # for the libraries that are not loaded yet
    with threadpool_limits(1):
        return run_batch(batch)


class DaskPool(WorkerPool):
    is_local = False

    def __init__(self, address: str) -> None:
        require_extra("distributed", "cluster", "--scheduler")
        from distributed import Client

        for name in ("distributed", "distributed.client"):  # suppress tracebacks for handled errors
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self.address = address
        self._versions = get_versions()
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot connect to a Dask scheduler at {address} ({error}). Start one with "
                "`dask scheduler`, and pass the address that it prints."
            ) from None
        try:
            self._check_workers()
        except BaseException:
            self.close()
            raise

    def _check_workers(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=FIRST_WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"{self.address} has no workers after {FIRST_WORKER_TIMEOUT_SECONDS} s. "
                "Start one with `dask worker ADDRESS`."
            ) from None
        try:
            versions_by_worker = self._client.run(get_versions)
        except ImportError as error:
            raise self._make_worker_error(f"cannot import the package ({error})") from None
        for worker, worker_versions in versions_by_worker.items():
            if mismatch := _find_version_mismatch(self._versions, worker_versions):
                raise self._make_worker_error(f"({worker}) {mismatch}")
        self.check_health()

    def _make_worker_error(self, problem: str) -> InputError:
        return InputError(
            f"A worker of {self.address} {problem}. Install the same versions on every machine."
        )

    def check_health(self) -> None:
        try:
            if self._client.status != "running":
                raise OSError
            self.slot_count = max(1, SLOTS_PER_THREAD * sum(self._client.nthreads().values()))
        except OSError:
            raise InputError(
                f"Lost the connection to the scheduler at {self.address}. "
                "Restart it, and repeat the command to resume."
            ) from None

    def submit(self, slot: int, batch: JobBatch) -> BatchFuture:
        future: BatchFuture = Future()

        def forward_result(dask_future: Any) -> None:
            try:
                result = dask_future.result()
            except BaseException as error:  # includes KilledWorker, after repeated worker deaths
                future.set_exception(error)
                return
            if isinstance(result, str):
                future.set_exception(self._make_worker_error(result))
            else:
                future.set_result(result)

        # Binding the arguments keeps Dask from searching the batch for task keys or scattering it.
        call = partial(_run_batch_if_compatible, self._versions, batch)
        self._client.submit(call, pure=False).add_done_callback(forward_result)
        return future

    def close(self) -> None:
        if self._client.status != "closed":
            self._client.close(timeout=CONNECT_TIMEOUT_SECONDS)
