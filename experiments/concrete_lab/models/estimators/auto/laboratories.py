"""The deviations of calibrated laboratories from the prediction for a new source."""

from dataclasses import dataclass, replace

import numpy as np

from concrete_lab.models.estimators.auto.target_transform import TargetTransform
from concrete_lab.models.estimators.monotone.calibration import Calibration, LaboratoryPrior
from concrete_lab.models.estimators.monotone.kernels import Points, group_indices
from concrete_lab.models.estimators.monotone.posterior import Expansion
from concrete_lab.utils.array_types import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Laboratories:
    sources: IntArray  # sorted; a source's index is its label in `expansions`
    expansions: tuple[Expansion, ...]
    transform: TargetTransform  # its limits include the trial results


def fit_deviations(prior: LaboratoryPrior, points: Points, residuals: FloatArray) -> tuple[Expansion, ...]:
    """Return the posterior mean of each source's deviation, from that source's `residuals` alone."""
    expansions_by_label = {
        label: Calibration.from_residuals(prior, points.take(indices), residuals[indices]).build_expansions()
        for label, indices in group_indices(points.source).items()
    }
    return tuple(
        Expansion(
            replace(parts[0].term, scope="source"),
            np.repeat(list(expansions_by_label), [len(part.labels) for part in parts]),
            np.concatenate([part.centers for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )
        for parts in zip(*expansions_by_label.values(), strict=True)
    )
