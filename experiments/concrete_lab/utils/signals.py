"""Deferral of termination signals during critical sections."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_signals() -> Iterator[None]:
    """Defer SIGINT and SIGTERM until the block exits. Child processes start with SIGINT blocked."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pending_signals: list[int] = []
    previous_handlers = {
        signum: signal.signal(signum, lambda signum, frame: pending_signals.append(signum))
        for signum in (signal.SIGINT, signal.SIGTERM)
    }
    set_mask = getattr(signal, "pthread_sigmask", None)  # absent on Windows
    previous_mask = set_mask(signal.SIG_BLOCK, [signal.SIGINT]) if set_mask else None
    try:
        yield
    finally:
        if set_mask:
            set_mask(signal.SIG_SETMASK, previous_mask)
        for signum, handler in previous_handlers.items():
            signal.signal(signum, handler)
        if pending_signals:
            signal.raise_signal(pending_signals[0])
