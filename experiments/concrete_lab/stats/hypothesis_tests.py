"""Nonparametric statistics, without scipy.stats, whose import takes longer than a small run."""

import math
from dataclasses import dataclass

import numpy as np

from concrete_lab.utils.array_types import FloatArray

MAX_EXACT_PAIR_COUNT = 50


@dataclass(frozen=True)
class StandardError:
    """An estimated standard error; `value` is NaN where it is undefined."""

    value: float
    degrees_of_freedom: float


def compute_wilcoxon_p(differences: FloatArray) -> float:
    """Return the two-sided signed-rank p of the nonzero `differences`: exact, or normal above 50 pairs."""
    nonzero = differences[differences != 0]
    if not len(nonzero):
        return 1.0
    ranks = compute_average_ranks(np.abs(nonzero))
    statistic = min(ranks[nonzero > 0].sum(), ranks[nonzero < 0].sum())
    if len(nonzero) > MAX_EXACT_PAIR_COUNT:
        return math.erfc((ranks.sum() / 2 - statistic) / math.sqrt((ranks**2).sum() / 2))
    # The null distribution, indexed by twice the rank sum because ties give half-integer ranks.
    probabilities = np.zeros(int(2 * ranks.sum()) + 1)
    probabilities[0] = 0.5 ** len(ranks)
    for rank in (2 * ranks).astype(int):
        probabilities[rank:] += probabilities[:-rank]
    return min(1.0, 2 * float(probabilities[: int(2 * statistic) + 1].sum()))


def compute_average_ranks(values: FloatArray) -> FloatArray:
    """Return the ascending, one-based ranks of `values`; ties get the mean of their ranks."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[inverse]


def compute_ks_statistic(first: FloatArray, second: FloatArray) -> float:
    """Return the two-sample Kolmogorov-Smirnov statistic."""
    combined = np.concatenate([first, second])
    cdfs = [np.searchsorted(np.sort(sample), combined, "right") / len(sample) for sample in (first, second)]
    return float(np.abs(cdfs[0] - cdfs[1]).max())
