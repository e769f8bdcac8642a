"""Deterministic subsampling."""

import numpy as np

from concrete_lab.utils.array_types import IntArray


def select_evenly_spaced(length: int, count: int) -> IntArray:
    """Return up to `count` indices below `length`: the midpoints of equal intervals."""
    count = min(count, length)
    return ((np.arange(count) + 0.5) * length / count).astype(int)
