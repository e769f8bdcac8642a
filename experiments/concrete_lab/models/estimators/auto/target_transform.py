"""The increasing transform between the target and the response that is modelled."""

from dataclasses import dataclass

import numpy as np

from concrete_lab.utils.array_types import FloatArray

POWER = 2 / 3  # between the logarithm, where effects add up, and the unit in which errors are scored
FENCE = 1.0  # widths of the central 90% beyond which a target is clipped
OVERSHOOT = 0.3  # fraction of the training range by which a prediction may leave it


def _apply_signed_power(values: FloatArray, power: float) -> FloatArray:
    return np.sign(values) * np.abs(values) ** power


def _compute_limits(target: FloatArray) -> FloatArray:
    lowest, highest, margin = target.min(), target.max(), OVERSHOOT * np.ptp(target)
    return np.array([max(lowest - margin, lowest / 2) if lowest >= 0 else lowest - margin, highest + margin])


@dataclass(frozen=True, eq=False)
class TargetTransform:
    power: float
    center: float
    scale: float
    limits: FloatArray  # of predictions, in the target's unit

    @classmethod
    def fit(cls, target: FloatArray) -> tuple[TargetTransform, FloatArray]:
        """Return the transform, and the response with gross errors clipped."""
        power = POWER if target.min() >= 0 else 1.0
        values = target**power
        low, high = np.quantile(values, [0.05, 0.95])
        if high > low:
            values = np.clip(values, low - FENCE * (high - low), high + FENCE * (high - low))
        center, scale = float(values.mean()), float(values.std()) if np.ptp(values) else 1.0
        return cls(power, center, scale, _compute_limits(values ** (1 / power))), (values - center) / scale

    def transform_target(self, target: FloatArray) -> FloatArray:
        return (_apply_signed_power(target, self.power) - self.center) / self.scale

    def invert_response(self, response: FloatArray) -> FloatArray:
        return np.clip(_apply_signed_power(self.center + self.scale * response, 1 / self.power), *self.limits)

    def extend_limits(self, target: FloatArray) -> TargetTransform:
        """Return this transform with limits that leave room around further results."""
        if self.limits[0] <= target.min() and target.max() <= self.limits[1] - OVERSHOOT * np.ptp(
            self.limits
        ):
            return self
        return TargetTransform(
            self.power, self.center, self.scale, _compute_limits(np.append(target, self.limits))
        )
