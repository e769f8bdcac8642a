"""Python warnings that jobs raise: recorded in the worker, cached with the result, merged in the driver."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from concrete_lab.execution.job import Job, collect_dependencies
from concrete_lab.storage.run_record import WarningSummary

MAX_WARNINGS_PER_JOB = 10
MAX_MESSAGE_LENGTH = 400
# Python's default filters ignore these categories, which are meant for developers.
_IGNORED_CATEGORIES = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
_NUMBER_PATTERN = re.compile(r"\d[\d.]*(e[+-]?\d+)?")


class WorkerWarning(UserWarning):
    """A warning that a library or a plugin raised during a job."""


@contextmanager
def record_warnings() -> Iterator[dict[str, str]]:
    """Yield a dictionary of the warnings raised in the block, keyed by their text without numbers."""
    messages: dict[str, str] = {}

    def record_warning(message: Warning | str, category: type[Warning], *location: object) -> None:
        if len(messages) < MAX_WARNINGS_PER_JOB and not issubclass(category, _IGNORED_CATEGORIES):
            # XGBoost prefixes the time of day and its own source path.
            text = re.sub(r"^\[[\d:]+\] WARNING: \S+:\d+:", "", str(message))
            text = f"{category.__name__}: {' '.join(text.split())}"[:MAX_MESSAGE_LENGTH]
            messages.setdefault(_NUMBER_PATTERN.sub("", text), text)

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = record_warning  # type: ignore[assignment]
        yield messages


def summarize_warnings(
    jobs: Iterable[Job], messages_by_key: Mapping[str, tuple[str, ...]]
) -> list[WarningSummary]:
    """Merge the messages of each model that differ only in their numbers.

    Labels come from `jobs` and their dependencies, since models with different names share cached results.
    """
    summaries: dict[tuple[str, str], WarningSummary] = {}
    for key, job in collect_dependencies(jobs).items() if messages_by_key else ():
        for message in messages_by_key.get(key, ()):
            initial = WarningSummary(model=job.label, message=message, job_count=0)
            summaries.setdefault((job.label, _NUMBER_PATTERN.sub("", message)), initial)["job_count"] += 1
    return [summaries[key] for key in sorted(summaries)]


def emit_warnings(summaries: Iterable[WarningSummary]) -> None:
    """Raise each summary as a `WorkerWarning` in this process."""
    for summary in summaries:
        suffix = f" ({summary['job_count']:,} jobs)" if summary["job_count"] > 1 else ""
        warnings.warn(f"{summary['model']}: {summary['message']}{suffix}", WorkerWarning, stacklevel=2)
