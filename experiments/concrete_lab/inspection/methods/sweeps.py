"""Grids of mixes along one or two axes, and detection of the points that extrapolate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.data.features import compute_physical_features, divide_safely
from concrete_lab.utils.array_types import BoolArray, FloatArray


@dataclass(frozen=True)
class GridAxis:
    """An axis of a sweep. With `replaced_indices`, `values` are percentages of the columns' total mass."""

    column_index: int
    values: FloatArray
    replaced_indices: tuple[int, ...] = ()

    @property
    def varied_indices(self) -> list[int]:
        return [self.column_index, *self.replaced_indices]

    def compute_coordinates(self, mixes: FloatArray) -> FloatArray:
        """Return the coordinate of each of `mixes` on this axis."""
        amounts = mixes[:, self.column_index]
        if not self.replaced_indices:
            return amounts
        return 100 * divide_safely(amounts, amounts + mixes[:, self.replaced_indices].sum(axis=1))


def compute_typical_mix(dataset: Dataset, statistic: Callable[[FloatArray], Any] = np.median) -> FloatArray:
    """Return `statistic` of each numeric column, and the mode of each categorical column."""
    mix = np.full(len(dataset.columns), np.nan)
    for index, column in enumerate(dataset.columns):
        if len(observed := dataset.values[~np.isnan(dataset.values[:, index]), index]):
            codes, counts = np.unique(observed, return_counts=True)
            mix[index] = statistic(observed) if column.categories is None else codes[counts.argmax()]
    return mix


def find_replaced_columns(dataset: Dataset, column_index: int) -> tuple[int, ...]:
    """Return the cement columns for an addition, or the natural aggregate columns for a recycled one."""
    material = dataset.columns[column_index].material
    if material is None or not (material.recycled or material.kind == "addition"):
        return ()
    indices = dataset.get_material_indices("cement" if material.kind == "addition" else material.kind)
    return tuple(
        index for index in indices if (other := dataset.columns[index].material) and not other.recycled
    )


def build_sweep_mixes(base_mix: FloatArray, axes: Sequence[GridAxis]) -> FloatArray:
    """Return the grid as points × columns, with the first axis varying fastest."""
    coordinates = [grid.ravel() for grid in np.meshgrid(*(axis.values for axis in axes))]
    mixes = np.tile(base_mix, (len(coordinates[0]), 1))
    # Replacements are applied last, so that they divide the total that the other axis has set.
    pairs = sorted(zip(axes, coordinates, strict=True), key=lambda pair: bool(pair[0].replaced_indices))
    for axis, values in pairs:
        if not axis.replaced_indices:
            mixes[:, axis.column_index] = values
            continue
        replaced = mixes[:, axis.replaced_indices]
        total = replaced.sum(axis=1) + mixes[:, axis.column_index]
        weights = np.where(replaced.sum(axis=1, keepdims=True) > 0, replaced, 1.0)
        mixes[:, axis.column_index] = total * values / 100
        mixes[:, axis.replaced_indices] = (total * (1 - values / 100) / weights.sum(axis=1))[
            :, None
        ] * weights
    return mixes


def find_extrapolated_mixes(dataset: Dataset, mixes: FloatArray, axes: Sequence[GridAxis] = ()) -> BoolArray:
    """Mask the `mixes` outside the observed range of an input, ratio or axis, or the hull of two `axes`."""
    pairs = list(zip(dataset.values.T, mixes.T, strict=True))
    mix_features = compute_physical_features(dataset.new_rows(mixes))
    pairs += zip(compute_physical_features(dataset).values(), mix_features.values(), strict=True)
    pairs += [(axis.compute_coordinates(dataset.values), axis.compute_coordinates(mixes)) for axis in axes]
    is_outside = np.zeros(len(mixes), bool)
    for observed, queries in pairs:
        if len(observed := observed[~np.isnan(observed)]):
            tolerance = 1e-9 * np.abs(observed).max()
            is_outside |= (queries < observed.min() - tolerance) | (queries > observed.max() + tolerance)
    if len(axes) == 2:
        is_outside |= _is_outside_hull(*map(np.column_stack, zip(*pairs[-2:], strict=True)))
    return is_outside


def _is_outside_hull(observed: FloatArray, queries: FloatArray) -> BoolArray:
    from scipy.spatial import ConvexHull

    observed = observed[~np.isnan(observed).any(axis=1)]
    if len(observed) < 3:
        return np.ones(len(queries), bool)
    center = observed.mean(axis=0)
    scale = np.where(np.ptp(observed, axis=0) > 0, np.ptp(observed, axis=0), 1.0)
    # Expanding each point into a small triangle gives collinear points a non-degenerate hull.
    vertices = (observed - center)[:, None] / scale + 1e-6 * np.array([[1, 1], [-1, 1], [0, -1]])
    facets = ConvexHull(vertices.reshape(-1, 2)).equations
    return ((queries - center) / scale @ facets[:, :2].T + facets[:, 2] > 1e-6).any(axis=1)
