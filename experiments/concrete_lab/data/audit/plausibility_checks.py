"""Checks for physically implausible mixes and suspected unit errors."""

import re
from collections.abc import Iterator

import numpy as np

from concrete_lab.data.audit.findings import Finding, get_row_numbers
from concrete_lab.data.dataset import AGGREGATE_CLASSES, BINDER_CLASSES, Dataset
from concrete_lab.data.groups.batch_clusters import MIN_MAIN_CONSTITUENT_KG, compute_typical_amounts
from concrete_lab.data.units import (
    MASS_FACTORS,
    MPA_PER_UNIT,
    get_mpa_per_unit,
    looks_like_fractions,
    to_file_units,
)
from concrete_lab.utils.array_types import BoolArray, FloatArray
from concrete_lab.utils.text import format_count

TYPICAL_MASS_RANGE = (1800, 2900)  # kg/m³, from mortar to UHPC with steel fibre
TYPICAL_WATER_BINDER_RANGE = (0.12, 1.1)
MAX_DOSAGE_FRACTION = 0.1  # of the binder's mass
MAX_STRENGTH_MPA = 300
# Minimum plausible amount / typical amount. Only water is never used in small amounts.
MIN_FRACTION_OF_TYPICAL = {"water": 1 / 5, "cement": 1 / 300, "fine": 1 / 300, "coarse": 1 / 300}
_WATER_MENTION = re.compile(r"(?i)(?<![a-z])(w|[ae] ?/ ?c)|水")  # as in 'w/b', 'water ratio' or 'a/c'
POUNDS_TO_METRIC = MASS_FACTORS["lb/yd³"]


def _compute_total_mass(data: Dataset) -> FloatArray:
    """Return each row's mass in kg/m³, or NaN if the cement or aggregate amounts are unknown."""
    amounts = data.values[:, [column.material is not None for column in data.columns]]
    is_complete = data.get_material_indices("cement") and data.get_material_indices(*AGGREGATE_CLASSES)
    return amounts.sum(axis=1) if is_complete else np.full(len(data), np.nan)


def _is_outside(values: FloatArray, bounds: tuple[float, float]) -> BoolArray:
    return (values < bounds[0]) | (values > bounds[1])


def _looks_like_pounds(mass: FloatArray) -> BoolArray:
    return (mass * POUNDS_TO_METRIC > 2000) & (mass * POUNDS_TO_METRIC < 2600)


def _format_example(data: Dataset, mask: BoolArray, values: FloatArray, unit: str = "") -> str:
    """Format the number of rows in `mask` and the one whose value is furthest from the median."""
    index = np.where(mask, np.abs(values - np.nanmedian(values)), -1).argmax()
    count = len(get_row_numbers(data, mask))
    example = f"row {data.row[index]} has {values[index]:.5g} {unit}".strip()
    return f"{format_count(count, 'row')}; {example}" if count > 1 else example


def _make_problem(
    check: str, message: str, data: Dataset, mask: BoolArray, column: str | None = None
) -> Finding:
    return Finding(check, "problem", message, get_row_numbers(data, mask), column=column)


def find_unit_errors(data: Dataset) -> Iterator[Finding]:
    mass = _compute_total_mass(data)
    if (mask := _looks_like_pounds(mass)).any():
        message = (
            f"Amounts look like lb/yd³, by their sum ({_format_example(data, mask, mass)}). "
            "Declare `units`, or convert them."
        )
        yield _make_problem("unit_slip", message, data, mask)
    yield from _find_strength_errors(data)
    typical_amounts = compute_typical_amounts(data.values)
    for column, values, typical_amount in zip(data.columns, data.values.T, typical_amounts, strict=True):
        if column.material and typical_amount >= MIN_MAIN_CONSTITUENT_KG:
            minimum = typical_amount * MIN_FRACTION_OF_TYPICAL.get(column.material.kind, 0)
            is_too_low: BoolArray = (values > 0.1) & (values < minimum)
            if (mask := is_too_low | (values > max(7 * typical_amount, 1200))).any():
                message = (
                    f"'{column.name}' is typically {typical_amount:.4g} kg/m³, so a decimal mark may be "
                    f"misplaced ({_format_example(data, mask, values, 'kg/m³')})."
                )
                yield _make_problem("unit_slip", message, data, mask, column.name)
    for column, values in zip(data.columns, to_file_units(data.values, data.columns).T, strict=True):
        is_percentage = column.unit.startswith("% of")
        if column.material and is_percentage and looks_like_fractions(values, column.material):
            unit = column.unit.replace("% of", "ratio to")
            message = f"'{column.name}' is very low for a percentage. If 0.2 means 20%, its unit is '{unit}'."
            yield Finding("unit_slip", "problem", message, column=column.name)
    if data.age is not None and np.nanmedian(data.age) > 100 and not np.nansum(data.age % 24):
        yield Finding(
            "unit_slip", "problem", "Every age is a multiple of 24. If they are hours, declare `units`."
        )


def _find_strength_errors(data: Dataset) -> Iterator[Finding]:
    unit, name = data.metadata.target_unit, data.metadata.target
    if unit not in MPA_PER_UNIT or unit == "GPa":
        return
    strength = data.target * get_mpa_per_unit(unit)
    median = np.median(strength)
    checks = [
        (strength > MAX_STRENGTH_MPA, "is too high; it may be in psi or kgf/cm², or lack its decimal mark"),
        ((strength > 0) & (data.target < 100) & (unit == "psi"), "is very low; it may be in MPa or ksi"),
        (strength <= 0, "is zero or less, which may be a placeholder for a missing test"),
    ]
    for mask, cause in checks:
        if mask.any():
            message = f"'{name}' {cause} ({_format_example(data, mask, data.target, unit)})."
            yield _make_problem("implausible_strength", message, data, mask, name)
    if unit == "MPa" and median < 10 and np.median(data.compute_mass("cement")) > 250:
        message = f"The median of '{name}' is {median:.3g} MPa; a compressive strength so low may be in ksi."
        yield Finding("unit_slip", "note", message, column=name)


def find_implausible_mixes(data: Dataset) -> Iterator[Finding]:
    mass = _compute_total_mass(data)
    has_water = bool(data.get_material_indices("water"))
    bounds = (TYPICAL_MASS_RANGE[0] - (0 if has_water else 250), TYPICAL_MASS_RANGE[1])
    if (mask := _is_outside(mass, bounds) & ~_looks_like_pounds(mass)).any():
        yield Finding(
            "implausible_mass",
            "problem",
            f"The constituents do not add up to {bounds[0]:,}-{bounds[1]:,} kg/m³ "
            f"({_format_example(data, mask, mass)}). Unless the concrete is light or heavy by design, "
            "an amount is wrong, absent or in another unit.",
            get_row_numbers(data, mask),
        )
    if not data.get_material_indices("cement"):
        return
    binder = data.compute_mass(*BINDER_CLASSES)
    if (mask := binder == 0).any():
        yield _make_problem("no_binder", "Some mixes have no binder.", data, mask)
    binder = np.where(binder > 0, binder, np.nan)
    ratio = data.compute_mass("water") / binder
    if has_water and (mask := _is_outside(ratio, TYPICAL_WATER_BINDER_RANGE)).any():
        low, high = TYPICAL_WATER_BINDER_RANGE
        message = f"Water/binder is outside {low}-{high} ({_format_example(data, mask, ratio.round(2))})."
        yield _make_problem("implausible_water_binder", message, data, mask)
    for index in data.get_material_indices("admixture"):
        name, amounts = data.column_names[index], data.values[:, index]
        if (mask := amounts / binder > MAX_DOSAGE_FRACTION).any():
            example = _format_example(data, mask, amounts, "kg/m³")
            message = f"'{name}' is over {MAX_DOSAGE_FRACTION:.0%} of the binder ({example})."
            yield _make_problem("implausible_dosage", message, data, mask, name)


def find_missing_constituents(data: Dataset) -> Iterator[Finding]:
    """Report a table without cement or water; as a note if a water/binder ratio describes the mix instead."""
    low, high = TYPICAL_WATER_BINDER_RANGE
    has_ratio = any(
        column.role == "descriptor" and _WATER_MENTION.search(column.name) and low <= typical <= high
        for column, typical in zip(data.columns, compute_typical_amounts(data.values), strict=True)
        if not column.categories
    )
    for kind in ("cement", "water"):
        if not data.get_material_indices(kind):
            is_implied = has_ratio and (kind == "water" or not data.get_material_indices(*AGGREGATE_CLASSES))
            message = (
                f"No constituent is {kind}. If the table has such a column, declare it under `constituents`."
            )
            yield Finding(f"no_{kind}", "note" if is_implied else "problem", message)


def find_mixed_specimens(data: Dataset) -> Iterator[Finding]:
    if data.metadata.has_mixed_specimens:
        message = (
            f"The table holds {data.metadata.basis}, and a cube is about a quarter stronger than a cylinder "
            "of the same concrete. Give `specimen` a `basis` and `factors`, or filter for one kind."
        )
        yield Finding("mixed_specimens", "problem", message)
