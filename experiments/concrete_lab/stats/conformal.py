"""Conformal prediction intervals from grouped residuals.

Each group (a mix or a source) has weight 1 regardless of its row count, and the test group counts as one
more with an infinite residual. A level L therefore requires L / (1 - L) groups.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from concrete_lab.utils.array_types import FloatArray, IntArray

ONE_SIDED_LEVEL = 0.95  # the probability that a strength exceeds the lower bound
SCALE_EXPONENTS = (0.0, 0.25, 0.5, 0.75, 1.0)  # the error scale is prediction ** exponent
DEFAULT_SCALE_EXPONENT = 0.5
MIN_GROUPS_TO_FIT_EXPONENT = 19  # with fewer, the exponent overfits the residuals that set the width
SCALE_FLOOR_QUANTILE = 0.05  # of the measured values; the scale is constant below it
_TOLERANCE = 1e-9


def compute_min_group_count(level: float) -> int:
    return math.ceil(level / (1 - level) - _TOLERANCE)


def format_level(level: float) -> str:
    return f"{100 * level:.6g}%"


def compute_group_weights(group: IntArray, mix: IntArray) -> FloatArray:
    """Return row weights that sum to 1 per group, divided equally among its mixes and then their rows."""
    pairs, pair_index, row_counts = np.unique(
        np.column_stack([group, mix]), axis=0, return_inverse=True, return_counts=True
    )
    _, group_index, mix_counts = np.unique(pairs[:, 0], return_inverse=True, return_counts=True)
    return (1 / (row_counts * mix_counts[group_index]))[pair_index.ravel()]


@dataclass(frozen=True, eq=False)
class ConformalResiduals:
    """Out-of-sample predictions and their measured values, used as a conformal calibration set."""

    measured: FloatArray
    predicted: FloatArray
    group: IntArray
    mix: IntArray

    def __len__(self) -> int:
        return len(self.measured)

    def take(self, indices: IntArray) -> Self:
        return type(self)(
            self.measured[indices], self.predicted[indices], self.group[indices], self.mix[indices]
        )

    @cached_property
    def group_count(self) -> int:
        return len(np.unique(self.group))

    @cached_property
    def weights(self) -> FloatArray:
        return compute_group_weights(self.group, self.mix)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self.measured - self.predicted) ** 2)))

    def supports_level(self, level: float) -> bool:
        return self.group_count >= compute_min_group_count(level)

    def compute_interval(self, predicted: FloatArray, level: float) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper limits. With too few groups for `level`, use the largest residual."""
        margin = self._compute_margin(np.abs(self._scaled_errors), predicted, level)
        return self._subtract_margin(predicted, margin), predicted + margin

    def compute_lower_bound(self, predicted: FloatArray, level: float = ONE_SIDED_LEVEL) -> FloatArray:
        """Return the bound that the measured value exceeds with probability `level`."""
        return self._subtract_margin(predicted, self._compute_margin(self._scaled_errors, predicted, level))

    def compute_upper_bound(self, predicted: FloatArray, level: float = ONE_SIDED_LEVEL) -> FloatArray:
        return predicted + self._compute_margin(-self._scaled_errors, predicted, level)

    def format_insufficient_groups_warning(
        self, level: float, group_noun: str, interval_name: str = "interval"
    ) -> str:
        """Return a warning if there are too few groups for `level`, and otherwise an empty string."""
        if self.supports_level(level):
            return ""
        return (
            f"A {format_level(level)} {interval_name} needs errors from {compute_min_group_count(level):,} "
            f"{group_noun}, and has them from {self.group_count:,}. It spans the largest error seen instead, "
            f"which assures only {math.floor(100 * self.group_count / (self.group_count + 1))}%."
        )

    @cached_property
    def scale_exponent(self) -> float:
        """The maximum-likelihood exponent under Laplace errors, which is robust to outliers."""
        if self.measured.min() < 0 or self._scale_floor <= 0:
            return 0.0
        errors = np.abs(self.measured - self.predicted)
        if self.group_count < MIN_GROUPS_TO_FIT_EXPONENT or not errors.any():
            return DEFAULT_SCALE_EXPONENT

        def compute_negative_log_likelihood(exponent: float) -> float:
            scale = self._compute_scale(self.predicted, exponent)
            laplace_scale = np.average(errors / scale, weights=self.weights)
            return float(np.log(laplace_scale) + np.average(np.log(scale), weights=self.weights))

        return min(SCALE_EXPONENTS, key=compute_negative_log_likelihood)

    @cached_property
    def _scale_floor(self) -> float:
        return float(
            np.quantile(self.measured, SCALE_FLOOR_QUANTILE, weights=self.weights, method="inverted_cdf")
        )

    @cached_property
    def _scaled_errors(self) -> FloatArray:
        return (self.predicted - self.measured) / self._compute_scale(self.predicted, self.scale_exponent)

    def _compute_scale(self, predicted: FloatArray, exponent: float) -> FloatArray:
        return np.maximum(predicted, self._scale_floor) ** exponent

    def _compute_margin(self, scores: FloatArray, predicted: FloatArray, level: float) -> FloatArray:
        """Return the conformal quantile of the nonconformity `scores`, scaled for `predicted`."""
        if not self.supports_level(level):
            scores = np.abs(scores)  # the errors of a few groups can all have the same sign by chance
        order = np.argsort(scores, kind="stable")
        index = np.searchsorted(np.cumsum(self.weights[order]), level * (self.group_count + 1) - _TOLERANCE)
        quantile = float(scores[order[min(int(index), len(order) - 1)]])
        return quantile * self._compute_scale(predicted, self.scale_exponent)

    def _subtract_margin(self, predicted: FloatArray, margin: FloatArray) -> FloatArray:
        """Return `predicted` - `margin`, clipped at zero if no measured value is negative."""
        minimum = np.minimum(predicted, 0) if self.measured.min() >= 0 else -np.inf
        return np.maximum(predicted - margin, minimum)
