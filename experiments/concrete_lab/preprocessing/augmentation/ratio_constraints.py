"""Detects descriptors that are ratios of other columns, such as W/B, and recomputes them."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import get_args

import numpy as np

from concrete_lab.data.dataset import AGGREGATE_CLASSES, BINDER_CLASSES, Dataset, MaterialClass
from concrete_lab.data.features import divide_safely
from concrete_lab.data.physical_laws import find_water_ratio_columns
from concrete_lab.utils.array_types import FloatArray

RELATIVE_TOLERANCE = 0.03  # relative to the median, because tables round their ratios
MIN_MATCHING_FRACTION = 0.9  # the remaining rows are treated as data entry errors
MAX_SAMPLED_ROWS = 500

type ColumnIndices = tuple[int, ...]


@dataclass(frozen=True)
class RatioConstraint:
    """descriptor = factor × (sum of the numerator columns) / (sum of the denominator columns)."""

    numerator: ColumnIndices
    denominator: ColumnIndices  # empty for a plain sum
    factor: float | None  # None if it varies between mixes; the template row's factor then applies

    def compute_quotient(self, values: FloatArray) -> FloatArray:
        total = values[:, self.numerator].sum(axis=1)
        return divide_safely(total, values[:, self.denominator].sum(axis=1)) if self.denominator else total


def find_ratio_constraints(dataset: Dataset) -> dict[int, RatioConstraint]:
    """Return the best-fitting constraint of each descriptor that has one, by column index."""
    descriptor_indices = [
        index
        for index, column in enumerate(dataset.columns)
        if column.role == "descriptor" and not column.categories
    ]
    sample = dataset.values[:: math.ceil(len(dataset) / MAX_SAMPLED_ROWS)]
    sums = _list_constituent_sums(dataset) if descriptor_indices else []
    constraints: dict[int, RatioConstraint] = {}
    min_errors = dict.fromkeys(descriptor_indices, RELATIVE_TOLERANCE)
    for numerator, denominator in product(sums, [(), *sums]):
        if numerator == denominator:
            continue
        quotient = RatioConstraint(numerator, denominator, None).compute_quotient(sample)
        for index in descriptor_indices:
            error, factor = _fit_proportionality(sample[:, index], quotient)
            if error < min_errors[index]:
                min_errors[index] = error
                constraints[index] = RatioConstraint(numerator, denominator, factor)
    # A water ratio that the masses do not reproduce exactly (absorbed water, say) still scales with them.
    ratio_indices = find_water_ratio_columns(dataset)
    water, binder = dataset.get_material_indices("water"), dataset.get_material_indices(*BINDER_CLASSES)
    if water and binder:
        return dict.fromkeys(ratio_indices, RatioConstraint(tuple(water), tuple(binder), None)) | constraints
    return dict.fromkeys(ratio_indices[1:], RatioConstraint(tuple(ratio_indices[:1]), (), None)) | constraints


def apply_ratio_constraints(
    synthetic: Dataset, templates: Dataset, constraints: dict[int, RatioConstraint]
) -> Dataset:
    values = synthetic.values.copy()
    for index, constraint in sorted(constraints.items(), key=lambda item: item[1].factor is None):
        original = templates.values[:, index]
        factor = constraint.factor or divide_safely(original, constraint.compute_quotient(templates.values))
        computed = constraint.compute_quotient(values) * factor
        values[:, index] = np.where(np.isfinite(computed) & np.isfinite(original), computed, original)
    return replace(synthetic, values=values)


def _list_constituent_sums(dataset: Dataset) -> list[ColumnIndices]:
    """Return the sets of constituent columns whose sums appear in conventional mix ratios."""
    materials = {index: column.material for index, column in enumerate(dataset.columns) if column.material}
    class_sets = [*((kind,) for kind in get_args(MaterialClass)), BINDER_CLASSES, AGGREGATE_CLASSES]
    sums = [(index,) for index in materials] + [tuple(materials)]
    for kinds, recycled_flags in product(class_sets, ((False, True), (False,), (True,))):
        indices = [index for index, material in materials.items() if material.kind in kinds]
        sums.append(tuple(index for index in indices if materials[index].recycled in recycled_flags))
    return list(filter(None, dict.fromkeys(sums)))


def _fit_proportionality(values: FloatArray, quotient: FloatArray) -> tuple[float, float]:
    """Fit `values` = factor × `quotient`. Return the relative error (inf if no fit) and the factor."""
    is_finite = np.isfinite(values) & np.isfinite(quotient)
    values, quotient = values[is_finite], quotient[is_finite]
    if not (both_nonzero := (values != 0) & (quotient != 0)).any():
        return np.inf, 0.0
    factor = float(np.median(values[both_nonzero] / quotient[both_nonzero]))
    factor = next((exact for exact in (1.0, 100.0) if abs(factor / exact - 1) < 0.01), factor)
    any_nonzero = (values != 0) | (quotient != 0)
    error = np.quantile(abs(values - factor * quotient)[any_nonzero], MIN_MATCHING_FRACTION)
    # Any two nearly constant columns are nearly proportional, so the fit must also explain the variance.
    if error >= 0.25 * values.std():
        return np.inf, 0.0
    return float(error / np.median(abs(values[both_nonzero]))), factor
