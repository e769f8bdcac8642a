"""The distance of a mix from its source's tested mixes, which limits where that source's interval applies."""

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.data.groups.mixes import find_first_indices
from concrete_lab.saved_model.uncertainty.applicability_domain import (
    MAX_SAMPLED_MIXES,
    MIN_RADIUS,
    ApplicabilityDomain,
)
from concrete_lab.utils.array_types import FloatArray, IntArray

# A source's interval applies up to this quantile of the distances at which it was validated.
RADIUS_QUANTILE = 0.95
# Beyond that radius it widens linearly, to stay continuous for an optimizer. At this multiple of the radius
# it is as wide as for a new source.
FULL_WIDTH_RADIUS_MULTIPLE = 1.5


class SourceProximity:
    """Distances within the sources of `data`, in the coordinates of its applicability `domain`."""

    def __init__(self, data: Dataset, domain: ApplicabilityDomain) -> None:
        _, source_mix = np.unique(np.column_stack([data.source, data.mix]), axis=0, return_inverse=True)
        mixes = data.take(find_first_indices(source_mix.ravel()))
        self._domain, self._points, self._sources = domain, domain.compute_coordinates(mixes), mixes.source
        self._radii: dict[tuple[int | None, int], float] = {}

    def compute_remoteness(self, rows: Dataset, sources: IntArray, radius: float) -> FloatArray:
        """Return 0 for rows within `radius` of a mix of their source, rising to 1 for remote rows.

        `sources` gives each row's source, which must have tested mixes.
        """
        from scipy.spatial import KDTree

        points, distances = self._domain.compute_coordinates(rows), np.empty(len(rows))
        for source in np.unique(sources):
            tree = KDTree(self._points[self._sources == source])
            distances[sources == source] = tree.query(points[sources == source])[0]
        return np.clip((distances / radius - 1) / (FULL_WIDTH_RADIUS_MULTIPLE - 1), 0, 1)

    def get_radius(self, source: int | None = None, trial_mix_count: int = 0) -> float:
        """Return `RADIUS_QUANTILE` of the distances from held-out mixes to the seen mixes of their source.

        `source` selects the held-out mixes (default: all). `trial_mix_count` is the number of seen mixes per
        source; 0 means all the others.
        """
        key = (source, trial_mix_count)
        if key not in self._radii:
            self._radii[key] = self._compute_radius(source, trial_mix_count)
        return self._radii[key]

    def _compute_radius(self, source: int | None, trial_mix_count: int) -> float:
        rng = np.random.default_rng(0)
        held_out = np.arange(len(self._points)) if source is None else np.flatnonzero(self._sources == source)
        distances = []
        for index in rng.permutation(held_out)[:MAX_SAMPLED_MIXES]:
            neighbors = np.flatnonzero(self._sources == self._sources[index])
            neighbors = rng.permutation(neighbors[neighbors != index])[: trial_mix_count or None]
            if len(neighbors):
                distances.append(np.linalg.norm(self._points[neighbors] - self._points[index], axis=1).min())
        return max(float(np.quantile(distances, RADIUS_QUANTILE)) if distances else 0.0, MIN_RADIUS)
