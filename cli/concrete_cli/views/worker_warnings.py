"""The library's Python warnings as console messages."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from concrete_cli.console import print_message
from concrete_lab.execution.worker_warnings import WorkerWarning
from concrete_lab.utils.text import format_count


@contextmanager
def report_warnings(show_worker_warnings: bool) -> Iterator[None]:
    """Print each warning on one line. Unless `show_worker_warnings`, those from workers are only counted."""
    hidden_messages: set[str] = set()

    def print_warning(message: Warning | str, category: type[Warning], *location: object) -> None:
        if issubclass(category, WorkerWarning) and not show_worker_warnings:
            hidden_messages.add(str(message))
        else:
            print_message(f"Warning: {message}", "yellow")

    with warnings.catch_warnings():
        warnings.showwarning = print_warning  # type: ignore[assignment]
        yield
    if hidden_messages:
        count_text = format_count(len(hidden_messages), "distinct warning")
        print_message(f"Workers raised {count_text}. Add --show-warnings for the text.")
