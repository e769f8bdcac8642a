"""A per-laboratory level and slope correction for models that do not use the source as an input.

Retraining such a model has little effect, because the few trial rows are outweighed by the training rows.
"""

from typing import Self

import numpy as np
from pydantic import Field

from concrete_lab.config.schema.base import ConfigModel
from concrete_lab.stats.conformal import ConformalResiduals, compute_group_weights
from concrete_lab.utils.array_types import FloatArray, IntArray

# Prior standard deviations, in natural logarithms of the strength.
BETWEEN_LAB_STD, WITHIN_LAB_STD = 0.25, 0.12
PRIOR_SAMPLE_SIZE = 1  # the weight of the prior, in sources
SLOPE_TO_LEVEL_STD_RATIO = 0.8  # between laboratories
TYPICAL_LOG_STRENGTH_STD = 0.4  # a target with non-positive values is scaled to this standard deviation
MIN_SLOPE = -0.9  # keeps the correction strictly increasing


class LabCorrection(ConfigModel):
    """Bayesian linear regression of a laboratory's residuals. The field names are part of format 1."""

    logarithmic: bool
    unit: float = Field(gt=0)  # divisor of the values; if `logarithmic`, also their lower clip
    centre: float = 0.0
    between_labs: float = Field(default=BETWEEN_LAB_STD, gt=0)
    within_lab: float = Field(default=WITHIN_LAB_STD, gt=0)
    level: float = 0.0
    slope: float = 0.0

    @classmethod
    def from_target(cls, target: FloatArray) -> Self:
        """Return an identity correction: on a log scale if `target` is positive, else on a linear one."""
        if target.min() > 0:
            unit = float(target.min()) / 2
            return cls(logarithmic=True, unit=unit, centre=float(np.log(target / unit).mean()))
        unit = float(target.std()) / TYPICAL_LOG_STRENGTH_STD or 1.0
        return cls(logarithmic=False, unit=unit, centre=float(target.mean()) / unit)

    def fit_prior(self, residuals: ConformalResiduals) -> Self:
        """Return a copy whose variance components are estimated from new-source `residuals`."""
        group_and_mix = np.column_stack([residuals.group, residuals.mix])
        mixes, mix_ids = np.unique(group_and_mix, axis=0, return_inverse=True)
        errors = self._scale_values(residuals.measured) - self._scale_values(residuals.predicted)
        mix_errors = np.bincount(mix_ids.ravel(), errors) / np.bincount(mix_ids.ravel())
        _, source_ids, mix_counts = np.unique(mixes[:, 0], return_inverse=True, return_counts=True)
        levels = np.bincount(source_ids, mix_errors) / mix_counts
        within_sum = ((mix_errors - levels[source_ids]) ** 2).sum() + PRIOR_SAMPLE_SIZE * WITHIN_LAB_STD**2
        within_variance = within_sum / (len(mixes) - len(levels) + PRIOR_SAMPLE_SIZE)
        between_sum = max((levels**2 - within_variance / mix_counts).sum(), 0)
        between_sum += PRIOR_SAMPLE_SIZE * BETWEEN_LAB_STD**2
        between_variance = between_sum / (len(levels) + PRIOR_SAMPLE_SIZE)
        return self.model_copy(
            update={"between_labs": float(between_variance**0.5), "within_lab": float(within_variance**0.5)}
        )

    def fit(self, predicted: FloatArray, measured: FloatArray, mix: IntArray) -> Self:
        """Return a copy with the posterior mean of `level` and `slope`. Each mix has unit weight."""
        scaled = self._scale_values(predicted)
        terms = np.column_stack([np.ones(len(scaled)), scaled - self.centre])
        weighted = terms.T * compute_group_weights(mix, mix) / self.within_lab**2
        precision = weighted @ terms + np.diag([1, SLOPE_TO_LEVEL_STD_RATIO**-2]) / self.between_labs**2
        level, slope = np.linalg.solve(precision, weighted @ (self._scale_values(measured) - scaled))
        return self.model_copy(update={"level": float(level), "slope": max(float(slope), MIN_SLOPE)})

    def __call__(self, predicted: FloatArray) -> FloatArray:
        scaled = self._scale_values(predicted)
        corrected = scaled + self.level + self.slope * (scaled - self.centre)
        return self.unit * (np.exp(corrected) if self.logarithmic else corrected)

    def _scale_values(self, values: FloatArray) -> FloatArray:
        return np.log(np.maximum(values / self.unit, 1)) if self.logarithmic else values / self.unit
