"""The cement equivalent of a kilogram of each addition: the k-values of an Abrams law."""

from collections.abc import Sequence

import numpy as np

from concrete_lab.utils.array_types import FloatArray, IntArray

# Round figures of the kind that standards and textbooks give.
PRIOR_EFFICIENCIES = {
    "slag": 0.85,
    "silica_fume": 2.0,
    "metakaolin": 1.5,
    "rice_husk_ash": 1.0,
    "limestone": 0.25,
}
DEFAULT_EFFICIENCY = 0.5
PRIOR_DEVIATION = 0.2  # of ln k
MIN_MASS = 0.01  # kg/m³; keeps logarithms finite for a mix without water or binder
ITERATION_COUNT = 6


def get_prior_efficiencies(names: Sequence[str]) -> FloatArray:
    return np.array([PRIOR_EFFICIENCIES.get(name, DEFAULT_EFFICIENCY) for name in names])


def compute_log_binder(cement: FloatArray, additions: FloatArray, efficiencies: FloatArray) -> FloatArray:
    """Return the logarithm of the effective binder mass; `additions` is rows × additions."""
    return np.log(np.maximum(cement + (additions * efficiencies).sum(axis=1), MIN_MASS))


def fit_efficiencies(
    prior: FloatArray,
    masses: FloatArray,
    maturity: FloatArray,
    response: FloatArray,
    source: IntArray,
    mix: IntArray,
) -> FloatArray:
    """Fit response = a(source) + b ln(effective binder / water) + c maturity by penalized Gauss-Newton.

    Parameters
    ----------
    prior
        The prior median of each addition's efficiency.
    masses
        Rows × (water, cement, each addition), in kg/m³.
    maturity, response, source, mix
        One entry per row; `response` has unit variance.
    """
    log_water, cement, additions = np.log(np.maximum(masses[:, 0], MIN_MASS)), masses[:, 1], masses[:, 2:]
    source, mix = (np.unique(labels, return_inverse=True)[1] for labels in (source, mix))
    # A mix counts once whatever its number of ages, and ages far from 28 days count less.
    weights = 1 / (np.bincount(mix)[mix] * (1 + maturity**2))
    log_ratio = np.zeros(len(prior))
    for _ in range(ITERATION_COUNT):
        efficiencies = prior * np.exp(log_ratio)
        log_binder = compute_log_binder(cement, additions, efficiencies)
        derivatives = (additions * efficiencies).T * np.exp(-log_binder)
        table = np.array([log_binder - log_water, maturity, response, *derivatives])
        means = np.array([np.bincount(source, weights * row) for row in table]) / np.bincount(source, weights)
        predictors, outcomes = np.split(((table - means[:, source]) * np.sqrt(weights)).T, [2], axis=1)
        slopes = np.linalg.lstsq(predictors, outcomes, rcond=1e-8)[0]
        outcomes = outcomes - predictors @ slopes
        residual, jacobian = outcomes[:, 0], slopes[0, 0] * outcomes[:, 1:]
        # Adding one keeps a few rows that fit by chance from being treated as noise-free.
        penalty = (residual @ residual + 1) / weights.sum() / PRIOR_DEVIATION**2
        hessian = jacobian.T @ jacobian + penalty * np.eye(len(prior))
        log_ratio += np.clip(np.linalg.solve(hessian, residual @ jacobian - penalty * log_ratio), -0.4, 0.4)
    return prior * np.exp(log_ratio)
