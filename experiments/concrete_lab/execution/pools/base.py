"""The interface of a pool: numbered slots that each run one batch at a time."""

from abc import ABC, abstractmethod
from concurrent.futures import Future

from concrete_lab.execution.worker import JobBatch, WorkerResponse

BatchFuture = Future[list[WorkerResponse] | None]


class WorkerPool(ABC):
    slot_count: int
    is_local = True  # whether the slots share this machine's memory and cores

    @abstractmethod
    def submit(self, slot: int, batch: JobBatch) -> BatchFuture:
        """Run `batch` on the worker of `slot`. The future raises an exception if the worker dies."""

    def check_health(self) -> None:  # noqa: B027
        """Update `slot_count`, or raise `InputError` if the pool is unusable. Called periodically."""

    def restart_worker(self, slot: int) -> None:  # noqa: B027
        """Replace the dead worker of `slot`."""

    def close(self) -> None:  # noqa: B027
        """Terminate all running jobs and release the workers."""
