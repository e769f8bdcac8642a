"""Job functions that crash, hang, raise or warn. They are module-level so that workers can import them."""

import os
import signal
import time
import warnings
from pathlib import Path


def add_numbers(*terms):
    return sum(terms)


def kill_process():
    os.kill(os.getpid(), signal.SIGKILL)


def kill_process_once(marker_path):
    if not Path(marker_path).exists():
        Path(marker_path).touch()
        kill_process()
    return 1


def sleep_indefinitely():
    time.sleep(600)


_allocations = []


def allocate_memory(megabytes):
    _allocations.append(b"x" * (megabytes * 10**6))
    time.sleep(1.1)  # loky checks a worker's memory usage once per second
    return os.getpid()


def raise_value_error():
    os.write(1, b"output from native code")
    raise ValueError("invalid value")


def create_marker_file(directory, name):
    (Path(directory) / name).touch()


def raise_warning(duality_gap):
    warnings.warn(f"duality gap is {duality_gap}", RuntimeWarning, stacklevel=1)
    warnings.warn("deprecated parameter", DeprecationWarning, stacklevel=1)
    return duality_gap
