"""Worker pools on the local machine."""

import os
from concurrent.futures import Future
from multiprocessing import resource_tracker
from typing import Any

from concrete_lab.execution.pools.base import BatchFuture, WorkerPool
from concrete_lab.execution.worker import SINGLE_THREAD_ENVIRONMENT, JobBatch, initialize_worker, run_batch
from concrete_lab.utils.signals import defer_signals


class InProcessPool(WorkerPool):
    """Runs jobs in the calling process, for debugging. There is no crash isolation and no time limit."""

    slot_count = 1

    def submit(self, slot: int, batch: JobBatch) -> BatchFuture:
        from threadpoolctl import threadpool_limits

        future: BatchFuture = Future()
        with threadpool_limits(1):
            future.set_result(run_batch(batch, enforce_time_limit=False))
        return future


class ProcessPool(WorkerPool):
    """Uses one loky executor per slot, because a crash in a shared executor fails every running job."""

    def __init__(self, slot_count: int) -> None:
        self.slot_count = slot_count
        self._executors: dict[int, Any] = {}

    def submit(self, slot: int, batch: JobBatch) -> BatchFuture:
        from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

        try:
            if slot in self._executors:
                return self._executors[slot].submit(run_batch, batch)
        except BrokenProcessPool:  # the worker was killed while idle
            self.restart_worker(slot)
        with defer_signals():  # a separate block, because starting a resource tracker unblocks signals
            self._executors[slot] = ProcessPoolExecutor(
                1, initializer=initialize_worker, initargs=(os.getpid(),), env=SINGLE_THREAD_ENVIRONMENT
            )
            if os.name == "posix":
                resource_tracker.ensure_running()
        # The worker inherits the signal mask, so SIGINT stays blocked until its initializer ignores it.
        with defer_signals():
            return self._executors[slot].submit(run_batch, batch)

    def restart_worker(self, slot: int) -> None:
        self._executors.pop(slot).shutdown(kill_workers=True)

    def close(self) -> None:
        with defer_signals():
            for slot in list(self._executors):
                self.restart_worker(slot)
