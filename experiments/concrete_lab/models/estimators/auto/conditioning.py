"""The posterior of a Gaussian process with fixed hyperparameters."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import cho_solve

from concrete_lab.models.estimators.auto.observations import Observations
from concrete_lab.models.estimators.monotone.basis import Basis
from concrete_lab.models.estimators.monotone.kernels import Points, Term, group_indices
from concrete_lab.models.estimators.monotone.likelihood import (
    factorize_covariance,
    invert_factor,
    reweight_noise,
)
from concrete_lab.models.estimators.monotone.posterior import Expansion, predict_unconstrained, sum_expansions
from concrete_lab.utils.array_types import FloatArray

WATER_STEP = 0.15  # along the water axis; the finite difference of a slope observation
OBSERVED_SLOPE = 0.05  # slightly positive, in place of a negative one
SLOPE_VARIANCE = 2e-3  # noise of a slope observation's difference


def compute_covariance(terms: Sequence[Term], points: Points) -> FloatArray:
    linear = [term for term in terms if term.scope == "all" and not len(term.kernel_indices)]
    features = np.column_stack([term.compute_features(points) * term.scales for term in linear])
    total = features @ features.T
    for term in (term for term in terms if term not in linear):
        if term.scope == "mix":
            features = term.compute_features(points) * term.scales
            first, second = np.nonzero(points.mix[:, None] == points.mix)
            total[first, second] += (features[first] * features[second]).sum(axis=1)
            continue
        for indices in group_indices(points.get_labels(term.scope)).values():
            members = points.take(indices)
            selection = ... if len(indices) == len(points) else np.ix_(indices, indices)
            total[selection] += term.compute_covariance(members, members)
    return total


def _factorize_with_noise(covariance: FloatArray, variance: FloatArray) -> FloatArray:
    signal = covariance.diagonal().copy()
    np.fill_diagonal(covariance, signal * (1 + 1e-5) + variance)  # covers single-precision rounding
    factor = factorize_covariance(covariance)
    np.fill_diagonal(covariance, signal)
    return factor


def _solve_dual(covariance: FloatArray, variance: FloatArray, response: FloatArray) -> FloatArray:
    return cho_solve((_factorize_with_noise(covariance, variance).T, False), response, check_finite=False)


def _build_expansions(terms: Sequence[Term], points: Points, dual: FloatArray) -> tuple[Expansion, ...]:
    return tuple(Expansion.from_dual(term, points, dual) for term in terms if term.scope != "mix")


def _shift_water(points: Points, basis: Basis, steps: FloatArray) -> Points:
    context = points.context.copy()
    context[:, -1] += steps
    return replace(points, basis=basis.shift_water_axis(points.basis, steps), context=context)


def _add_slope_observations(
    terms: Sequence[Term], data: Observations, variance: FloatArray, mean: tuple[Expansion, ...], basis: Basis
) -> tuple[Expansion, ...]:
    """Condition again on a nearly flat slope at each point where `mean` falls along the water axis.

    Masses add up to a fixed volume, so data hardly determine the effect of water alone. These observations
    select a fit that the projection needs to change little; they are not what guarantees monotonicity.
    """
    count = len(data)
    rows, steps = np.tile(np.arange(count), 3), np.repeat([0, -WATER_STEP, WATER_STEP], count)
    points = _shift_water(data.points.take(rows), basis, steps)
    values = predict_unconstrained(partial(sum_expansions, mean), points)
    violations = np.flatnonzero((values - values[rows]) * steps < 0)
    if not len(violations):
        return mean
    points, parents = points.take(np.append(np.arange(count), violations)), rows[violations]
    covariance = compute_covariance(terms, points)
    covariance[count:] -= covariance[parents]  # each added observation is a difference from its parent
    covariance[:, count:] -= covariance[:, parents]
    variance = np.append(variance, np.full(len(parents), SLOPE_VARIANCE))
    dual = _solve_dual(covariance, variance, np.append(data.response, OBSERVED_SLOPE * steps[violations]))
    dual[:count] -= np.bincount(parents, dual[count:], count)
    return _build_expansions(terms, points, dual)


def condition_process(
    terms: Sequence[Term],
    data: Observations,
    variance: FloatArray,
    is_robust: bool,
    slope_basis: Basis | None = None,
) -> tuple[Expansion, ...]:
    """Return the posterior mean.

    Parameters
    ----------
    terms, data, variance
        The covariance terms, the observations, and the noise variance of each.
    is_robust
        Whether to raise the noise of outliers.
    slope_basis
        If given, slope observations are added along its water axis.
    """
    covariance = compute_covariance(terms, data.points)
    if is_robust:
        inverse = invert_factor(_factorize_with_noise(covariance, variance))
        dual, precision = inverse.T @ (inverse @ data.response), np.einsum("ij,ij->j", inverse, inverse)
        variance = reweight_noise(dual, precision, variance)
    mean = _build_expansions(terms, data.points, _solve_dual(covariance, variance, data.response))
    return _add_slope_observations(terms, data, variance, mean, slope_basis) if slope_basis else mean
