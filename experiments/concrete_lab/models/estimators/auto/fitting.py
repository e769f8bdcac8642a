"""Fitting the Gaussian process of `auto`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from concrete_lab.models.estimators.auto import priors
from concrete_lab.models.estimators.auto.conditioning import condition_process
from concrete_lab.models.estimators.auto.observations import Observations
from concrete_lab.models.estimators.auto.partition import Partition
from concrete_lab.models.estimators.auto.process import Process
from concrete_lab.models.estimators.monotone.basis import Basis
from concrete_lab.models.estimators.monotone.calibration import LaboratoryPrior
from concrete_lab.models.estimators.monotone.kernels import (
    JITTER,
    NO_LABEL,
    Prior,
    Term,
)
from concrete_lab.models.estimators.monotone.likelihood import (
    BlockLikelihood,
    Hyperparameters,
)
from concrete_lab.models.estimators.monotone.posterior import Expansion, predict_unconstrained, sum_expansions
from concrete_lab.utils.array_types import FloatArray, IntArray

MAX_EXACT_SIZE = 1200  # observations; a larger table is split among local experts
MAX_EXPERT_SIZE = 450
SAMPLE_SIZE = 800  # observations behind the surface that experts correct, and behind the broad surface
MAX_SLOPE_OBSERVATION_SIZE = 250  # observations; in larger tables they cost time and gain nothing
MAX_BLOCK_SIZE = 130  # of the likelihood
MAX_LIKELIHOOD_SIZE = 1500  # observations in all blocks
EVALUATION_COUNT = 8  # of the likelihood
MIN_BROAD_NOISE = 0.1  # variance
SCATTER_PROBABILITIES = np.array([0.2, 0.4, 0.25, 0.1, 0.05])


def _fit_hyperparameters(
    prior: Hyperparameters, data: Observations, preferred: IntArray, random: np.random.Generator
) -> tuple[Hyperparameters, FloatArray]:
    """Return the hyperparameters, and the coefficients of the trend."""
    parts = Partition.fit(data.points, preferred, MAX_BLOCK_SIZE).split_points(data.points)
    blocks = [block for part in parts for block in np.array_split(part, -(-len(part) // MAX_BLOCK_SIZE))]
    blocks = [blocks[index] for index in random.permutation(len(blocks))]
    block_count = np.searchsorted(np.cumsum([len(block) for block in blocks]), MAX_LIKELIHOOD_SIZE) + 1
    likelihood = BlockLikelihood(prior, data.points, data.response, data.noise_weights, blocks[:block_count])
    likelihood.compute_loss(prior)
    likelihood.reweight_rows(prior.noise, likelihood.noise_weights)
    fitted = likelihood.optimize_parameters(prior, prior, priors.LOG_DEVIATION, EVALUATION_COUNT)
    return fitted, likelihood.trend_coefficients


def _fit_broad_surface(trend: Term, curve: Term, data: Observations) -> tuple[Expansion, ...]:
    """The more the sources disagree about a linear trend, the less the surface bends to any of them."""
    weights, features = data.compute_source_weights(), trend.compute_features(data.points) * trend.scales
    gram = (features.T * weights) @ features + 2 * np.eye(features.shape[1])
    residuals = data.response - features @ np.linalg.solve(gram, (weights * data.response) @ features)
    noise = max(6 * np.mean(weights * residuals**2) ** 2, MIN_BROAD_NOISE)
    return condition_process((trend, curve), data, noise / weights, is_robust=False)


def fit_process(
    data: Observations,
    basis: Basis,
    context_kinds: Sequence[str],
    has_baseline: bool,
    is_monotone: bool,
    random: np.random.Generator,
) -> Process:
    """Fit the process; `has_baseline` means that most rows have no source label of their own."""

    def build_terms(*selected: Prior) -> tuple[Term, ...]:
        return tuple(prior.build_term(basis.kinds, context_kinds) for prior in selected)

    trend, shared, batch, series = build_terms(priors.TREND, priors.SHARED, priors.BATCH, priors.SERIES)
    source_terms = build_terms(priors.SOURCE_TREND, priors.SOURCE_CURVE, priors.SOURCE_SERIES)
    has_sources = bool((data.points.source != NO_LABEL).any())
    prior = Hyperparameters(
        trend,
        (
            shared,
            batch,
            *(series, *build_terms(priors.EXACT_SERIES)) * has_baseline,
            *source_terms * has_sources,
        ),
        priors.NOISE,
    )
    fitted, slopes = _fit_hyperparameters(prior, data, series.kernel_indices, random)
    if is_monotone:
        # The projection would set a negative slope to zero, so the other terms are fitted without it.
        is_active = np.ones(len(basis.kinds))
        is_active[
            trend.basis_indices[(np.array(basis.kinds)[trend.basis_indices] == "secondary") & (slopes < 0)]
        ] = 0
        data = replace(data, points=replace(data.points, basis=data.points.basis * is_active))

    has_slopes = is_monotone and len(basis.primary_knots) and len(data) <= MAX_SLOPE_OBSERVATION_SIZE
    slope_basis = basis if has_slopes else None

    def condition(rows: Observations) -> tuple[Expansion, ...]:
        variance = fitted.noise**2 * rows.noise_weights + JITTER
        mean = condition_process((fitted.trend, *fitted.terms), rows, variance, True, slope_basis)
        scopes = (series, replace(series, scope="source"))[: 1 + has_sources]
        return (*mean, *(Expansion.from_support(term, rows.points) for term in scopes))

    local, curve = build_terms(priors.LOCAL, priors.BROAD)
    laboratory_terms = fitted.terms[-len(source_terms) :] if has_sources else source_terms
    laboratory = LaboratoryPrior(laboratory_terms, local, fitted.noise, SCATTER_PROBABILITIES)
    sample = data.draw_sample(SAMPLE_SIZE, random)
    broad = () if has_baseline else _fit_broad_surface(trend, curve, sample)
    if len(data) <= MAX_EXACT_SIZE:
        return Process(condition(data), None, (), broad, laboratory)
    shared_mean = tuple(item for item in condition(sample) if item.term.scope == "all")
    # Experts learn the residuals of one shared surface, so that they nearly agree at their boundaries.
    explained = predict_unconstrained(partial(sum_expansions, shared_mean), data.points)
    residuals = replace(data, response=data.response - explained)
    partition = Partition.fit(data.points, series.kernel_indices, MAX_EXPERT_SIZE)
    parts = (
        residuals.take(part).average_rows(MAX_EXPERT_SIZE) for part in partition.split_points(data.points)
    )
    return Process(shared_mean, partition, tuple(map(condition, parts)), broad, laboratory)
