"""Job dependency graph with a priority queue of ready jobs and reference-counted results."""

import heapq
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from concrete_lab.execution.cache import DiskCache
from concrete_lab.execution.job import Job, JobFailure, JobResult

LARGE_PAYLOAD_BYTES = 200_000  # a job whose inputs are larger runs first, to free their memory


@dataclass(eq=False)
class JobGroup:
    """Jobs that fail together: when one fails, the others are canceled unless another group needs them."""

    nodes: list[JobNode] = field(default_factory=list)
    failure: JobFailure | None = None


@dataclass(eq=False)
class JobNode:
    job: Job
    result: JobResult | None
    is_finished: bool  # succeeded, failed or canceled
    dependencies: list[JobNode] = field(default_factory=list)
    dependents: list[JobNode] = field(default_factory=list)
    groups: list[JobGroup] = field(default_factory=list)
    reference_count: int = 0  # unfinished dependents, plus groups that have not failed
    pending_dependency_count: int = 0
    critical_path_seconds: float = 0.0  # estimated duration of the longest chain that starts at this job
    crash_count: int = 0


def collect_warnings(nodes: Iterable[JobNode]) -> dict[str, tuple[str, ...]]:
    """Return the warning messages of `nodes` and their dependencies, by job key."""
    results = (node.result for node in nodes if node.result)
    return {key: messages for result in results for key, messages in result.warnings_by_key.items()}


class JobGraph:
    """The deduplicated jobs of `job_groups`. The dependencies of a cached job are not added."""

    def __init__(self, job_groups: Sequence[Sequence[Job]], cache: DiskCache) -> None:
        self.nodes: dict[str, JobNode] = {}
        self.uncached_nodes: list[JobNode] = []  # in topological order
        self._ready_heap: list[tuple[float, int, JobNode]] = []
        self._sequence_numbers = itertools.count()
        self.groups = [JobGroup([self._add_job(job, cache) for job in jobs]) for jobs in job_groups]
        for group in self.groups:
            for node in group.nodes:
                node.groups.append(group)
        for node in reversed(self.uncached_nodes):
            downstream_seconds = [dependent.critical_path_seconds for dependent in node.dependents]
            node.critical_path_seconds = node.job.estimated_seconds + max(downstream_seconds, default=0.0)
        for node in self.uncached_nodes:
            if not node.pending_dependency_count:
                self.push_ready(node)
        self.unfinished_count = len(self.uncached_nodes)
        self.total_seconds = sum(node.job.estimated_seconds for node in self.uncached_nodes)
        self.remaining_seconds = self.total_seconds

    def _add_job(self, job: Job, cache: DiskCache) -> JobNode:
        if (node := self.nodes.get(job.key)) is None:
            result = cache.get(job.key)
            node = self.nodes[job.key] = JobNode(job, result, is_finished=result is not None)
            if result is None:
                node.dependencies = [self._add_job(dependency, cache) for dependency in job.dependencies]
                for dependency in node.dependencies:
                    dependency.dependents.append(node)
                    node.pending_dependency_count += dependency.result is None
                self.uncached_nodes.append(node)
        node.reference_count += 1
        return node

    def push_ready(self, node: JobNode) -> None:
        inputs = (dependency.result for dependency in node.dependencies)
        input_bytes = sum(len(result.payload) for result in inputs if result)
        priority = math.inf if input_bytes > LARGE_PAYLOAD_BYTES else node.critical_path_seconds
        heapq.heappush(self._ready_heap, (-priority, next(self._sequence_numbers), node))

    def peek_ready(self) -> JobNode | None:
        while self._ready_heap and self._ready_heap[0][2].is_finished:
            heapq.heappop(self._ready_heap)
        return self._ready_heap[0][2] if self._ready_heap else None

    def pop_ready(self) -> JobNode:
        return heapq.heappop(self._ready_heap)[2]

    def get_payload(self, job: Job) -> bytes:
        result = self.nodes[job.key].result
        assert result is not None
        return result.payload

    def mark_succeeded(
        self, node: JobNode, payload: bytes, cpu_seconds: float, warnings: tuple[str, ...]
    ) -> JobResult:
        """Record the result of `node`, queue the dependents that become ready, and return the result."""
        cpu_seconds_by_key: dict[str, float] = {}
        for dependency in node.dependencies:
            if dependency.result:
                cpu_seconds_by_key |= dependency.result.cpu_seconds_by_key
        cpu_seconds_by_key[node.job.key] = cpu_seconds
        warnings_by_key = collect_warnings(node.dependencies) | ({node.job.key: warnings} if warnings else {})
        result = JobResult(payload, cpu_seconds_by_key, warnings_by_key)
        if not node.is_finished:
            node.result = result
            self._mark_finished(node)
            for dependent in node.dependents:
                dependent.pending_dependency_count -= 1
                if not dependent.pending_dependency_count:
                    self.push_ready(dependent)
        return result

    def mark_failed(self, node: JobNode, failure: JobFailure) -> None:
        """Propagate `failure` to the groups of `node` and to its transitive dependents."""
        if node.is_finished:
            return
        self._mark_finished(node)
        for group in node.groups:
            if group.failure is None:
                group.failure = failure
                for member in group.nodes:
                    self._release_reference(member)
        for dependent in node.dependents:
            self.mark_failed(dependent, failure)

    def _mark_finished(self, node: JobNode) -> None:
        node.is_finished = True
        self.unfinished_count -= 1
        self.remaining_seconds -= node.job.estimated_seconds
        for dependency in node.dependencies:
            self._release_reference(dependency)

    def _release_reference(self, node: JobNode) -> None:
        """Decrement the reference count. At zero, free the result and cancel the job if it is unfinished."""
        node.reference_count -= 1
        if not node.reference_count:
            node.result = None
            if not node.is_finished:
                self._mark_finished(node)
