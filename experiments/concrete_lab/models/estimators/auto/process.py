"""The fitted Gaussian process of `auto`, which predicts with NumPy alone."""

from dataclasses import dataclass, replace

import numpy as np

from concrete_lab.models.estimators.auto.partition import Partition
from concrete_lab.models.estimators.monotone.calibration import LaboratoryPrior
from concrete_lab.models.estimators.monotone.kernels import NO_LABEL, Points
from concrete_lab.models.estimators.monotone.posterior import Expansion, sum_expansions
from concrete_lab.utils.array_types import FloatArray, IntArray

BROAD_WEIGHT = 0.65  # of the broad surface, for a new source


def remove_sources(points: Points) -> Points:
    return replace(points, source=np.full(len(points), NO_LABEL))


@dataclass(frozen=True, eq=False)
class Process:
    expansions: tuple[Expansion, ...]  # of all rows, or of a sample if there are experts
    partition: Partition | None
    experts: tuple[tuple[Expansion, ...], ...]  # of the residuals in each part of the partition
    broad: tuple[Expansion, ...]  # empty if unlabelled rows belong to a baseline source
    laboratory_prior: LaboratoryPrior

    def compute_coefficients(self, points: Points, water_knots: FloatArray | None) -> FloatArray:
        coefficients = sum_expansions(self.expansions, points, water_knots)
        is_new = (points.source == NO_LABEL) & bool(self.broad)
        if self.partition is not None:
            for expert, part in zip(self.experts, self.partition.split_points(points), strict=True):
                if len(rows := part[~is_new[part]]):
                    coefficients[:, rows] += sum_expansions(expert, points.take(rows), water_knots)
        if len(rows := np.flatnonzero(is_new)):
            broad = sum_expansions(self.broad, points.take(rows), water_knots)
            coefficients[:, rows] += BROAD_WEIGHT * (broad - coefficients[:, rows])
        return coefficients

    def order_points(self, points: Points) -> IntArray:
        """Return an order in which a batch of consecutive points needs few sources and experts."""
        if self.partition is None:
            return np.argsort(points.source, kind="stable")
        return np.concatenate(self.partition.split_points(points))
