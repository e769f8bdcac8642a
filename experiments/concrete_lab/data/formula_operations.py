"""The operators and functions of formulas. NaN operands propagate, except where stated."""

import ast
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_ARGUMENT_COUNT = 1000

FormulaArray = NDArray[Any]
Operation = Callable[..., FormulaArray]


def select_branch(
    condition: FormulaArray, if_true: FormulaArray, if_false: FormulaArray, if_missing: FormulaArray | float
) -> FormulaArray:
    """Return `if_true` where `condition` is non-zero, `if_false` where 0, and `if_missing` where NaN."""
    return np.where(np.isnan(condition), if_missing, np.where(condition != 0, if_true, if_false))


def _fill_missing(values: FormulaArray, fallback: FormulaArray) -> FormulaArray:
    return np.where(np.isnan(values), fallback, values)


# name: (function, minimum argument count, maximum argument count)
FUNCTIONS: dict[str, tuple[Operation, int, int]] = {
    "log": (np.log, 1, 1),
    "log10": (np.log10, 1, 1),
    "exp": (np.exp, 1, 1),
    "sqrt": (np.sqrt, 1, 1),
    "abs": (np.abs, 1, 1),
    "min": (lambda *args: reduce(np.minimum, args), 2, MAX_ARGUMENT_COUNT),
    "max": (lambda *args: reduce(np.maximum, args), 2, MAX_ARGUMENT_COUNT),
    "missing": (lambda *args: np.isnan(*args) if args else np.asarray(np.nan), 0, 1),
    "if": (partial(select_branch, if_missing=np.nan), 3, 3),
    "coalesce": (lambda *args: reduce(_fill_missing, args), 2, MAX_ARGUMENT_COUNT),
}
OPERATORS: dict[type[ast.AST], Operation] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: lambda value: 1 - np.abs(np.sign(value)),
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


def combine_conditions(operands: list[FormulaArray], short_circuit_value: float) -> FormulaArray:
    """Apply three-valued `and` (`short_circuit_value` 0) or `or` (1) to `operands`; NaN is unknown."""
    truth_values = np.abs(np.sign(np.broadcast_arrays(*operands)))
    default = np.where(np.isnan(truth_values).any(axis=0), np.nan, 1 - short_circuit_value)
    return np.where((truth_values == short_circuit_value).any(axis=0), short_circuit_value, default)
