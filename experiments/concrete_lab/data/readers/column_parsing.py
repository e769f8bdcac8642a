"""Parsing of a column as numbers or labels. Each unique cell is parsed once."""

import math
from collections.abc import Mapping
from statistics import median

import numpy as np
import pandas as pd

from concrete_lab.data.readers.cell_errors import BadCellsError
from concrete_lab.data.readers.cell_grid import CellArray
from concrete_lab.data.readers.number_parsing import (
    BLANK_MARKERS,
    UNKNOWN_MARKERS,
    ParsedNumber,
    casefold_cell,
    collect_decimal_marks,
    is_empty,
    parse_number,
)
from concrete_lab.data.readers.table import InputTable
from concrete_lab.data.units import (
    AMOUNT_UNITS,
    DAYS_PER_UNIT,
    MASS_UNIT,
    STRENGTH_UNIT,
    TARGET_UNITS,
    get_unit_aliases,
)
from concrete_lab.utils.array_types import FloatArray
from concrete_lab.utils.text import make_comparison_key, make_label_key, normalize_cell

CORRECTION_HINT = "Correct it in the file, or under `corrections`"
MISSING_LABEL_MARKERS = (BLANK_MARKERS | UNKNOWN_MARKERS) - {
    "none",
    "nil",
    "x",
}  # valid categories


def read_numbers(
    table: InputTable, name: str, *, blank_value: float = math.nan, unit: str = "", hint: str = ""
) -> FloatArray:
    """Parse the column `name` as numbers, which may have `unit` as a suffix.

    A blank or a dash gives `blank_value`, and 'x' or 'n/a' gives NaN. `hint` is appended to the error
    message.
    """
    codes, uniques = pd.factorize(table.get_column(name))
    numbers = [parse_number(cell) for cell in uniques]
    suffix_factors = _get_suffix_factors(unit)
    decimal_mark = _infer_decimal_mark(table, numbers)
    values = np.empty(len(uniques))
    codes_by_problem: dict[str, list[int]] = {}
    for code, (cell, number) in enumerate(zip(uniques, numbers, strict=True)):
        if number is None and is_empty(cell):
            values[code] = blank_value if casefold_cell(cell) in BLANK_MARKERS else math.nan
        elif number is None or (number.suffix and make_comparison_key(number.suffix) not in suffix_factors):
            expected = f"a number in {unit}" if number and unit else "a number"
            codes_by_problem.setdefault(f"is not {expected}. {CORRECTION_HINT}{hint}.", []).append(code)
        elif not decimal_mark and number.is_ambiguous and not (table.default_decimal_mark and "." in cell):
            raise table.make_cell_error(
                name,
                int(np.argmax(codes == code)),
                f"could be {min(number[:2]):g} or {max(number[:2]):g}. Set the decimal mark with "
                '`decimal: "."` or `decimal: ","` (--decimal), or save it without thousands separators.',
            )
        else:
            values[code] = number.get_value(decimal_mark) * (
                suffix_factors[make_comparison_key(number.suffix)] if number.suffix else 1
            )
    if codes_by_problem:
        errors = [
            table.make_bad_cells_error(name, np.isin(codes, bad_codes), problem)
            for problem, bad_codes in codes_by_problem.items()
        ]
        raise BadCellsError([group for error in errors for group in error.groups])
    return values[codes] + 0.0  # adding zero turns -0.0 into 0.0


def _get_suffix_factors(unit: str) -> Mapping[str, float]:
    """Return the valid suffixes of a number, with their conversion factors to `unit`."""
    if unit in DAYS_PER_UNIT:
        return {
            alias: DAYS_PER_UNIT[age_unit] / DAYS_PER_UNIT[unit]
            for age_unit in DAYS_PER_UNIT
            for alias in get_unit_aliases(age_unit)
        }
    if unit.startswith("ratio"):
        return {"%": 0.01}
    suffixes = dict.fromkeys(get_unit_aliases(unit) or [make_comparison_key(unit)], 1.0)
    if unit.startswith("%") or unit not in (*AMOUNT_UNITS, *TARGET_UNITS):
        suffixes["%"] = 1.0
    return suffixes | ({"kg": 1.0} if unit == MASS_UNIT else {"n/mm2": 1.0} if unit == STRENGTH_UNIT else {})


def _infer_decimal_mark(table: InputTable, numbers: list[ParsedNumber | None]) -> str:
    """Infer the decimal mark from `numbers`, else from `table`, else by magnitude; "" if ambiguous.

    By magnitude, 1,108 in a column with 980 is 1108.
    """
    marks = collect_decimal_marks(numbers)
    if len(marks) == 1:
        return marks.pop()
    if marks or table.decimal_mark:
        return table.decimal_mark
    ambiguous = [number for number in numbers if number and number.is_ambiguous]
    unambiguous_values = [
        number.point_value for number in numbers if number and not number.is_ambiguous and number.point_value
    ]
    marks_of_larger_value = {"." if number.point_value > number.comma_value else "," for number in ambiguous}
    return (
        marks_of_larger_value.pop()
        if len(marks_of_larger_value) == 1 and unambiguous_values and median(unambiguous_values) >= 100
        else ""
    )


def is_categorical_column(table: InputTable, name: str) -> bool:
    """Return whether the column `name` has more text cells than numbers; a few are treated as typos."""
    codes, uniques = pd.factorize(table.get_column(name))
    counts = np.bincount(codes)
    numbers = [parse_number(cell) for cell in uniques]
    is_number = np.array([number is not None and number.suffix in ("", "%") for number in numbers])
    is_text = ~is_number & ~np.array([is_empty(cell) for cell in uniques])
    return bool(counts[is_text].sum() > counts[is_number].sum())


def read_labels(table: InputTable, name: str) -> CellArray:
    """Parse the column `name` as labels, with "" for missing. Variants get the most frequent spelling."""
    codes, uniques = pd.factorize(table.get_column(name))
    texts = ["" if casefold_cell(cell) in MISSING_LABEL_MARKERS else normalize_cell(cell) for cell in uniques]
    keys = [make_label_key(text) for text in texts]
    label_by_key: dict[str, str] = {}
    for code in np.argsort(-np.bincount(codes), kind="stable"):
        label_by_key.setdefault(keys[code], texts[code])
    return np.array([label_by_key[key] for key in keys], dtype=object)[codes]
