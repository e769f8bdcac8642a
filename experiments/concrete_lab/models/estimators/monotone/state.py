"""Conversion between fitted dataclasses and JSON values. Only the declared field types are constructed."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

ARRAY_DTYPES = ("bool", "float32", "float64", "int64")
type ArrayEncoder = Callable[[NDArray[Any]], dict[str, Any]]  # the result includes "dtype"
type ArrayDecoder = Callable[[dict[str, Any]], NDArray[Any]]


def _encode_inline_array(array: NDArray[Any]) -> dict[str, Any]:
    # JSON has no NaN. NumPy converts None back to it.
    values = np.where(np.isnan(array), np.array(None), array) if np.isnan(array).any() else array
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": values.ravel().tolist()}


def _decode_inline_array(value: dict[str, Any]) -> NDArray[Any]:
    return np.array(value["values"], dtype=value["dtype"]).reshape(value["shape"])


def encode_state(value: Any, encode_array: ArrayEncoder = _encode_inline_array) -> Any:
    """Return `value` as nested dictionaries, lists, strings and numbers."""
    if isinstance(value, np.ndarray):
        return encode_array(value)
    if is_dataclass(value):
        return {field.name: encode_state(getattr(value, field.name), encode_array) for field in fields(value)}
    if isinstance(value, tuple | list):
        return [encode_state(item, encode_array) for item in value]
    return value.item() if isinstance(value, np.generic) else value


_get_field_types = cache(get_type_hints)


def _decode_value(annotation: Any, value: Any, decode_array: ArrayDecoder) -> Any:
    if annotation in (BoolArray, FloatArray, IntArray):
        if value["dtype"] not in ARRAY_DTYPES:
            raise ValueError(f"dtype must be one of {ARRAY_DTYPES}, got {value['dtype']!r}")
        return decode_array(value)
    if isinstance(annotation, type) and is_dataclass(annotation):
        types = _get_field_types(annotation)
        return annotation(
            **{key: _decode_value(types[key], item, decode_array) for key, item in value.items()}
        )
    if (container := get_origin(annotation)) in (tuple, list):
        return container(_decode_value(get_args(annotation)[0], item, decode_array) for item in value)
    if NoneType in get_args(annotation) and value is not None:
        return _decode_value(get_args(annotation)[0], value, decode_array)
    return value


def decode_state[T](cls: type[T], state: Any, decode_array: ArrayDecoder = _decode_inline_array) -> T:
    """Return the instance of `cls` that `encode_state` converted to `state`, or raise ValueError."""
    try:
        return _decode_value(cls, state, decode_array)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"invalid state for {cls.__name__}: {error!r}") from error
