"""Jobs: pure function calls identified by a hash of everything that determines their result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

from concrete_lab.models.base import ModelType
from concrete_lab.utils.hashing import hash_environment, hash_values


@dataclass(frozen=True, eq=False)
class Job:
    """A deferred call of `function(*arguments)`. A `Job` nested in `arguments` is replaced by its result.

    Pass data as a `DatasetSubset`, so that each dataset is sent to a worker only once. The cache key covers
    `function`, `arguments`, this package's source and the library versions.
    """

    function: Callable[..., Any]  # a module-level function of this package
    arguments: tuple[Any, ...]
    _: KW_ONLY
    libraries: tuple[str, ...] = ()  # distributions that `function` uses, besides `CORE_LIBRARIES`
    label: str = ""  # the name under which failures and warnings are reported
    estimated_seconds: float = 0.01  # CPU time, for ordering and batching
    estimated_bytes: float = 0.0  # peak memory
    fit_count: int = 0
    model_types: tuple[ModelType, ...] = ()  # their libraries are imported before timing starts
    preload_modules: tuple[str, ...] = ()  # other modules to import before timing starts
    time_limit: float | None = None  # seconds

    @cached_property
    def key(self) -> str:
        environment_hash = hash_environment(self.libraries)
        return hash_values(get_qualified_name(self.function), environment_hash, self.arguments)

    @cached_property
    def dependencies(self) -> list[Job]:
        return list({job.key: job for job in _find_jobs(self.arguments)}.values())


@dataclass(frozen=True)
class JobResult:
    """A job's return value, kept pickled so that the driver does not import the libraries it refers to."""

    payload: bytes
    # Both mappings cover the job and its transitive dependencies.
    cpu_seconds_by_key: dict[str, float]
    warnings_by_key: dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class JobFailure:
    label: str  # of the job in which the failure originated
    cause: str


def get_qualified_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__qualname__}"


def _find_jobs(value: Any) -> Iterator[Job]:
    if isinstance(value, Job):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_jobs(item)


def collect_dependencies(jobs: Iterable[Job]) -> dict[str, Job]:
    """Return `jobs` and their transitive dependencies, by key."""
    jobs_by_key: dict[str, Job] = {}
    stack = list(jobs)
    while stack:
        if (job := stack.pop()).key not in jobs_by_key:
            jobs_by_key[job.key] = job
            stack += job.dependencies
    return jobs_by_key
