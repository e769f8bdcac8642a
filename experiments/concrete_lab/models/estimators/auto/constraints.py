"""Which declared and derived columns the target must be monotone in, and in which direction."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from concrete_lab.data.dataset import BINDER_CLASSES, Dataset
from concrete_lab.data.features import compute_physical_features
from concrete_lab.data.physical_laws import find_age_columns, find_water_columns, find_water_ratio_columns
from concrete_lab.models.estimators.auto.features import ColumnSpec
from concrete_lab.utils.array_types import FloatArray

Constraint = Literal["strength", "slump", "none"]
PROBE_FACTORS = (0.25, 0.9, 1.1, 4.0)  # both directions, and far enough to pass a formula's extremum
MAX_PROBE_ROW_COUNT = 2000


@dataclass(frozen=True)
class ColumnPlan:
    """How the encoder uses each input column."""

    constraint: Constraint
    indices: tuple[int, ...]  # of the columns in use
    directions: tuple[int, ...]  # of those: 1 if the target may only rise with it, -1 if only fall, else 0
    excluded: tuple[str, ...]  # derived columns for which no direction satisfies the constraint


def _get_declared_directions(rows: Dataset, constraint: Constraint) -> FloatArray:
    directions = np.zeros(len(rows.columns))
    if constraint == "strength":
        directions[find_water_columns(rows)] = -1
        directions[find_age_columns(rows) + rows.get_material_indices("cement")] = 1
    elif constraint == "slump":
        names = [column.material.name if column.material else "" for column in rows.columns]
        directions[
            find_water_columns(rows) + [i for i, name in enumerate(names) if name == "superplasticizer"]
        ] = 1
    return directions


def plan_columns(
    rows: Dataset, declared: Dataset, derive: Callable[[Dataset], Dataset], constraint: Constraint
) -> ColumnPlan:
    """Find each column's direction by varying the constrained columns from which it may be derived.

    Parameters
    ----------
    rows
        The training rows with the chosen features as columns.
    declared, derive
        The rows with their declared columns, and the function from those to the chosen features.
    constraint
        The resolved `monotone` parameter; "none" for false.
    """
    declared = declared.take(np.arange(0, len(declared), -(-len(declared) // MAX_PROBE_ROW_COUNT)))
    baseline = derive(declared)
    may_rise, may_fall = np.zeros((2, len(baseline.columns)), dtype=bool)
    is_invalid = np.zeros(len(baseline.columns), dtype=bool)
    declared_directions = _get_declared_directions(declared, constraint)
    for index in np.flatnonzero(declared_directions):
        for factor in PROBE_FACTORS:
            values = declared.values.astype(float)
            values[:, index] = factor * values[:, index] + (factor > 1) * (values[:, index] == 0)
            changed = derive(replace(declared, values=values)).values
            change = (changed - baseline.values) * declared_directions[index] * np.sign(factor - 1)
            tolerance = 1e-9 * np.abs(baseline.values)
            may_rise |= (change > tolerance).any(axis=0)
            may_fall |= (change < -tolerance).any(axis=0)
            # An undefined value is imputed, which is a step in an arbitrary direction.
            is_invalid |= (np.isnan(changed) & ~np.isnan(baseline.values)).any(axis=0)
    directions = dict(zip(baseline.column_names, (may_rise.astype(int) - may_fall).tolist(), strict=True))
    directions |= dict(zip(declared.column_names, declared_directions.astype(int).tolist(), strict=True))
    conflicts = {baseline.column_names[index] for index in np.flatnonzero(is_invalid | (may_rise & may_fall))}
    # The encoder derives its own equivalents of `features: physical` when it has all their inputs.
    has_inputs = rows.get_material_indices(*BINDER_CLASSES) and set(declared.column_names) <= set(
        rows.column_names
    )
    redundant = (
        set(compute_physical_features(rows.take(np.arange(0)))) - set(declared.column_names)
        if has_inputs
        else set()
    )
    indices = tuple(
        index for index, name in enumerate(rows.column_names) if name not in redundant | conflicts
    )
    excluded = tuple(name for name in rows.column_names if name in conflicts - redundant)
    return ColumnPlan(
        constraint, indices, tuple(directions.get(rows.column_names[i], 0) for i in indices), excluded
    )


def describe_columns(rows: Dataset, plan: ColumnPlan) -> tuple[ColumnSpec, ...]:
    specs, ratios = [], find_water_ratio_columns(rows)
    for index, direction in zip(plan.indices, plan.directions, strict=True):
        column = rows.columns[index]
        if material := column.material:
            specs.append(
                ColumnSpec(material.kind, direction, material.name, material.density, material.recycled)
            )
        elif column.categories is not None:
            specs.append(ColumnSpec("category", 0))
        else:
            role = "water_ratio" if index in ratios else "age" if column.role == "age" else "descriptor"
            specs.append(ColumnSpec(role, direction))
    return tuple(specs)
