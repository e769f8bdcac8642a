"""The applicability domain of `general`, from its stored ranges and centroids and from the trial mixes."""

from functools import cached_property

import numpy as np

from concrete_lab.data.dataset import BINDER_CLASSES, Dataset
from concrete_lab.data.groups.mixes import find_first_indices
from concrete_lab.models.estimators.monotone.posterior import split_batches
from concrete_lab.saved_model.general_state import GeneralState
from concrete_lab.saved_model.uncertainty.applicability_domain import (
    MIX_DISTANCE_QUANTILE,
    ApplicabilityDomain,
)
from concrete_lab.utils.array_types import FloatArray, IntArray


class GeneralDomain(ApplicabilityDomain):
    """Distances are computed with NumPy, because importing SciPy would dominate a prediction's run time."""

    def __init__(self, state: GeneralState) -> None:
        super().__init__(state.centroid_rows)
        self._centroid_points = self.compute_coordinates(state.centroid_rows)
        ranges = state.pretrained.domain
        names = [*state.data.column_names, "water_binder", "binder"]
        indices = [ranges.names.index(name) for name in names]
        values = np.vstack([ranges.lower[indices], ranges.upper[indices], self._append_derived(state.data)])
        self._low, self._high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        # `nearest` searches these rows, and must return tested mixes rather than centroids.
        self._data, self._first_row_indices = state.data, find_first_indices(state.data.mix)
        trial_points = self.compute_coordinates(state.data.take(self._first_row_indices))
        self._known_points = np.vstack([self._centroid_points, trial_points])

    def nearest(self, rows: Dataset, count: int = 3) -> tuple[IntArray, FloatArray]:
        """Find the nearest trial mixes, as indices into `SavedModel.data`. Without trials there are none."""
        if len(self._data):
            return super().nearest(rows, count)
        return np.empty((len(rows), 0), dtype=np.int64), np.empty((len(rows), 0))

    @cached_property
    def radius(self) -> float:
        distances = compute_distances(self._centroid_points, self._centroid_points)
        np.fill_diagonal(distances, np.inf)
        return float(np.quantile(distances.min(axis=1), MIX_DISTANCE_QUANTILE))

    def _compute_derived_quantities(self, rows: Dataset) -> dict[str, FloatArray]:
        return super()._compute_derived_quantities(rows) | {"binder": rows.compute_mass(*BINDER_CLASSES)}

    def _compute_nearest_distances(self, points: FloatArray) -> FloatArray:
        return np.concatenate(
            [
                compute_distances(points[batch], self._known_points).min(axis=1)
                for batch in split_batches(len(points))
            ]
        )


def compute_distances(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the Euclidean distance between each row of `first` and each row of `second`."""
    squares: FloatArray = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1)
    return np.sqrt(np.maximum(squares - 2 * first @ second.T, 0))
