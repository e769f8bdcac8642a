"""A guard that makes writes to standard output either complete or raise `OSError`."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def guard_standard_output() -> Iterator[None]:
    """Make every write to `sys.stdout` in the block complete, and flush the stream when the block exits."""
    if sys.stdout is None:
        raise OSError(errno.EBADF, "standard output is closed")
    if isinstance(getattr(sys.stdout, "buffer", None), io.FileIO):
        # Under PYTHONUNBUFFERED, a short write silently drops data. A buffered writer retries the rest.
        sys.stdout = open(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")  # the console's encoding may lack ² or ±
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            # Otherwise the interpreter retries the flush at exit, and prints a second error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise
