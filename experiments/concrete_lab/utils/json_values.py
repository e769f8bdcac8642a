"""Conversion of results to values that strict JSON can represent."""

import math
from typing import Any

import numpy as np


def to_json_value(value: Any) -> Any:
    """Convert NumPy values to built-in types and non-finite floats to None, recursively."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
