"""Selection of a worker pool from the `--jobs` and `--scheduler` options."""

from concrete_lab.execution.pools.base import WorkerPool
from concrete_lab.execution.pools.local import InProcessPool, ProcessPool


def open_pool(worker_count: int | None, address: str | None = None) -> WorkerPool:
    """Connect to the Dask scheduler at `address`, or create a local pool whose processes start lazily.

    `worker_count` is 0 for in-process execution and None for all cores. -1 is all cores too, and -2 all but
    one, as in joblib.
    """
    if address:
        from concrete_lab.execution.pools.dask_pool import DaskPool

        return DaskPool(address)
    if worker_count == 0:
        return InProcessPool()
    from joblib import cpu_count

    worker_count = worker_count or -1
    return ProcessPool(worker_count if worker_count > 0 else max(1, cpu_count() + 1 + worker_count))
