"""Step-down adjustment of a family of t-tests against one reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

import numpy as np

from concrete_lab.stats.hypothesis_tests import StandardError

# Trapezoidal nodes for the standardized score of the best model.
_NODES, _NODE_SPACING = np.linspace(-6, 8, 57, retstep=True)
_MAX_SECANT_STEPS = 8


class Adjustment(StrEnum):
    HOLM = "holm"  # the reference was chosen before the scores were known
    BEST_REFERENCE = "best_reference"  # the reference is the model with the best score


@dataclass(frozen=True)
class AdjustedTest:
    """A two-sided test of a difference. The fields are columns of comparisons.csv; NaN if undefined."""

    difference: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    p_holm: float = math.nan
    significant: bool = False


def run_step_down_tests(
    estimates: Sequence[tuple[float, StandardError]], adjustment: Adjustment, level: float
) -> list[AdjustedTest]:
    """Test each (difference, standard error) at a family-wise error rate of 1 - `level`.

    Each interval uses the critical value of the step that decided its test, so it excludes zero only if
    the test is significant. An undefined test does not count towards the family.
    """
    tests = [AdjustedTest(difference) for difference, _ in estimates]
    statistics = {
        index: abs(difference) / error.value if error.value else math.inf if difference else 0.0
        for index, (difference, error) in enumerate(estimates)
        if math.isfinite(difference + error.value) and error.degrees_of_freedom >= 1
    }
    p_values = {
        index: compute_adjusted_p(statistic, estimates[index][1].degrees_of_freedom, 1, adjustment)
        for index, statistic in statistics.items()
    }
    adjusted_p, undecided_count = 0.0, len(statistics)
    for step, index in enumerate(sorted(p_values, key=p_values.__getitem__)):
        difference, error = estimates[index]
        dof = error.degrees_of_freedom
        step_p = compute_adjusted_p(statistics[index], dof, len(statistics) - step, adjustment)
        adjusted_p = max(adjusted_p, step_p)
        is_significant = adjusted_p < 1 - level
        margin = error.value * compute_critical_value(level, dof, undecided_count, adjustment)
        tests[index] = AdjustedTest(
            difference, difference - margin, difference + margin, p_values[index], adjusted_p, is_significant
        )
        undecided_count -= is_significant
    return tests


def compute_adjusted_p(
    statistic: float, degrees_of_freedom: float, test_count: int, adjustment: Adjustment
) -> float:
    """Return the probability that any of `test_count` t statistics exceeds `statistic` among equal models.

    Against the best model, this is the tail of the studentized range of `test_count` + 1 scores, except
    that each difference has its own variance estimate. Those estimates are treated as independent.
    """
    from scipy.special import nctdtr, ndtr, stdtr

    p = 2 * float(stdtr(degrees_of_freedom, -statistic))
    if adjustment is Adjustment.HOLM or test_count == 1 or p in (0, 1):
        return min(1.0, test_count * p)
    # Given the best score: the probability that another is below it, and that it is significantly below.
    below = ndtr(_NODES)
    far_below = np.nan_to_num(nctdtr(degrees_of_freedom, -_NODES, -statistic * math.sqrt(2)))
    with np.errstate(divide="ignore"):
        any_far_below = -np.expm1(test_count * np.log1p(-np.minimum(far_below / below, 1)))
    density = (test_count + 1) * np.exp(-(_NODES**2) / 2) / math.sqrt(2 * math.pi) * below**test_count
    tail = float(density @ any_far_below * _NODE_SPACING)
    return min(1.0, max(p, tail), math.comb(test_count + 1, 2) * p)


@lru_cache(maxsize=4096)
def compute_critical_value(
    level: float, degrees_of_freedom: float, test_count: int, adjustment: Adjustment
) -> float:
    """Return the t statistic whose adjusted p is 1 - `level`."""
    from scipy.special import stdtrit

    def compute_quantile(log_p: float) -> float:
        return -float(stdtrit(degrees_of_freedom, math.exp(log_p) / 2))

    def compute_residual(log_p: float) -> float:
        adjusted_p = compute_adjusted_p(compute_quantile(log_p), degrees_of_freedom, test_count, adjustment)
        return math.log(adjusted_p / (1 - level))

    # The secant method on the logarithms of both p-values, whose relation is almost linear. Importing
    # scipy.optimize would take longer than a cached run.
    current = math.log((1 - level) / test_count)
    previous = current - 1
    previous_residual = compute_residual(previous)
    for _ in range(_MAX_SECANT_STEPS):
        if abs(residual := compute_residual(current)) < 1e-9:
            break
        slope = (residual - previous_residual) / (current - previous)
        previous, previous_residual, current = current, residual, current - residual / slope
    return compute_quantile(current)
