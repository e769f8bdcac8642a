"""Progress reporting: a bar on a terminal, and periodic log lines otherwise."""

import time
from typing import Any, Self

from concrete_cli.console import print_message, stderr_console
from concrete_lab.runner.session import RunObserver

DISPLAY_DELAY_SECONDS = 0.5  # shorter runs show no progress
LOG_INTERVAL_SECONDS = 30


class ProgressBar(RunObserver):
    def __init__(self) -> None:
        self._bar: Any = None
        self._start_time: float | None = None
        self._last_log_seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exc_type: type[BaseException] | None, *exc_info: object) -> None:
        if self._bar:
            self._bar.stop()
        if exc_type in (KeyboardInterrupt, SystemExit):
            print_message("Stopped. Repeat the command to resume from the fits in the cache.")

    def warn(self, message: str) -> None:
        print_message(f"Warning: {message}", "yellow")

    def report_progress(self, completed_seconds: float, total_seconds: float) -> None:
        self._start_time = self._start_time or time.monotonic()
        elapsed = time.monotonic() - self._start_time
        if elapsed < DISPLAY_DELAY_SECONDS:
            return
        fraction = completed_seconds / total_seconds if total_seconds else 1.0
        status = f"{fraction:.0%} in {format_duration(elapsed)}"
        if fraction > 0.005:
            status += f", about {format_duration(elapsed * (1 - fraction) / fraction)} left"
        if stderr_console.is_terminal:
            self._bar = self._bar or _start_bar()
            self._bar.update(0, completed=fraction, description=status)
        elif elapsed - self._last_log_seconds > LOG_INTERVAL_SECONDS:
            self._last_log_seconds = elapsed
            print_message(status)


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def _start_bar() -> Any:
    from rich.progress import BarColumn, Progress

    bar = Progress(
        BarColumn(), "{task.description}", console=stderr_console, transient=True, refresh_per_second=4
    )
    bar.add_task("", total=1.0)
    bar.start()
    return bar
