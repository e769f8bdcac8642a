"""Deterministic training of the general model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from concrete_lab.models.estimators.general.fingerprints import compute_training_fingerprints
from concrete_lab.models.estimators.general.inputs import (
    ADDITION_COLUMNS,
    ADDITIONS,
    BASIS,
    CONTEXT_KINDS,
    MAX_SUPERPLASTICIZER,
    Mixes,
    encode_mixes,
    transform_strength,
)
from concrete_lab.models.estimators.general.model import Domain, GeneralModel, IntervalTable
from concrete_lab.models.estimators.general.pool import Pool, assign_folds, split_blocks
from concrete_lab.models.estimators.monotone.basis import compute_log_age, compute_maturity
from concrete_lab.models.estimators.monotone.calibration import (
    DEGREES_OF_FREEDOM,
    SCATTER_FACTORS,
    LaboratoryPrior,
)
from concrete_lab.models.estimators.monotone.efficiency import fit_efficiencies, get_prior_efficiencies
from concrete_lab.models.estimators.monotone.kernels import Prior, Term
from concrete_lab.models.estimators.monotone.likelihood import BlockLikelihood, Hyperparameters
from concrete_lab.models.estimators.monotone.posterior import Expansion
from concrete_lab.utils.array_types import FloatArray, IntArray

MAX_BLOCK_SIZE = 90  # rows
ROUND_COUNT = 3  # of alternating between the sources' variance scales and the hyperparameters
EVALUATION_COUNT = 14  # of the likelihood per round
INTERVAL_FOLD_COUNT = 10
TRIAL_COUNTS = np.array([0, 1, 2, 3, 5, 8])
LEVELS = np.array([0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99])
SCATTER_PSEUDOCOUNT = 8.0  # sources per scatter factor, since published studies scatter less than plants

_SLOPE_KINDS = ("addition", "addition_presence", "recycled", "aggregate", "dosage", "dosage_presence")
_KERNEL_KINDS = ("addition", "recycled", "aggregate", "dosage")
TREND = Prior(
    "all",
    {"constant": 1, "primary": 1, "maturity": 1, "log_age": 0.3, "curvature": 0.1, "water_slope": 0.2}
    | {"primary_radial": 0.1, "age_radial": 0.1, "primary_maturity": 0.1, "missing": 0.1}
    | dict.fromkeys((*_SLOPE_KINDS, "dosage_linear"), 0.15)
    | {(basis, kind): 0.05 for basis in ("primary", "maturity") for kind in _SLOPE_KINDS}
    | {("log_age", "addition"): 0.05},
)
SOURCE_TREND = Prior(
    "source",
    {"constant": 0.3, "proportional": 0.5, "primary": 0.2, "curvature": 0.05, "water_slope": 0.2}
    | {"maturity": 0.1, "log_age": 0.05, "primary_maturity": 0.03, "age_radial": 0.05}
    | dict.fromkeys(_SLOPE_KINDS, 0.1)
    | {("maturity", "addition"): 0.05},
)
SOURCE_CURVE = Prior(
    "source",
    {"proportional": 0.2, "primary": 0.08, "primary_radial": 0.08, "maturity": 0.05, "age_radial": 0.03},
    dict.fromkeys(_KERNEL_KINDS, 4.0) | {"water": 2.0},
    "exponential",
)
LOCAL = Prior(
    "source",
    {"proportional": 0.1, "primary_radial": 0.05, "log_age": 0.03},
    dict.fromkeys(_KERNEL_KINDS, 0.2),
    "exponential",
)
NOISE = 0.1


def draw_trial_ranks(mixes: Mixes, random: np.random.Generator) -> IntArray:
    """Return each row's rank in a random order of the distinct mixes."""
    labels = mixes.compute_mix_labels()
    return random.permutation(labels.max() + 1)[labels]


def _solve_mean(trend: Term, whitened: FloatArray) -> Expansion:
    """Return the generalized least squares mean from whitened rows of (scaled features, response)."""
    gram = whitened.T @ whitened
    weights = trend.scales * np.linalg.solve(gram[:-1, :-1] + np.eye(len(trend.scales)), gram[:-1, -1])
    return Expansion(trend, np.zeros(1, dtype=int), np.empty((1, 0)), weights[None])


def _fit_scatter_probabilities(model: GeneralModel, pool: Pool, blocks: list[IntArray]) -> FloatArray:
    calibrated = (model.calibrate(pool.mixes.take(rows), pool.strength[rows]) for rows in blocks)
    posteriors = np.array([item.calibration.components.probabilities for item in calibrated])
    likelihoods, probabilities = posteriors / model.prior.scatter_probabilities, posteriors.mean(axis=0)
    for _ in range(50):  # expectation maximization
        joint = likelihoods * probabilities
        counts = (joint / joint.sum(axis=1, keepdims=True)).sum(axis=0) + SCATTER_PSEUDOCOUNT
        probabilities = counts / counts.sum()
    return probabilities


def _score_source(
    model: GeneralModel, mixes: Mixes, strength: FloatArray, random: np.random.Generator
) -> Iterator[tuple[int, FloatArray]]:
    """Yield each feasible trial count with the absolute standardized errors of the other mixes."""
    ranks = draw_trial_ranks(mixes, random)
    for count in TRIAL_COUNTS[ranks.max() >= TRIAL_COUNTS]:
        trials, others = np.flatnonzero(ranks < count), np.flatnonzero(ranks >= count)
        calibrated = model.calibrate(mixes.take(trials), strength[trials]) if count else model
        response, scale = calibrated.predict_distribution(mixes.take(others))
        yield count, np.abs(transform_strength(strength[others]) - response) / scale


def _fit_intervals(
    model: GeneralModel, pool: Pool, blocks: list[IntArray], whitened: FloatArray, seed: int
) -> IntervalTable:
    folds, random = assign_folds(pool.group, INTERVAL_FOLD_COUNT, seed), np.random.default_rng(seed)
    scores: dict[int, list[FloatArray]] = {}
    for fold in np.unique(folds):
        mean = _solve_mean(model.mean.term, whitened[folds[np.concatenate(blocks)] != fold])
        held_out = replace(model, mean=mean)
        for rows in (rows for rows in blocks if folds[rows[0]] == fold):
            for count, errors in _score_source(held_out, pool.mixes.take(rows), pool.strength[rows], random):
                scores.setdefault(count, []).append(errors)
    counts, quantiles = sorted(scores), []
    for count in counts:
        # A source counts as the square root of its size, between coverage per source and per row.
        weights = np.concatenate([np.full(len(errors), len(errors) ** -0.5) for errors in scores[count]])
        errors = np.concatenate(scores[count])
        quantiles.append(np.quantile(errors, LEVELS, weights=weights, method="inverted_cdf"))
    return IntervalTable(np.array(counts), LEVELS, np.array(quantiles))


def _measure_domain(mixes: Mixes) -> Domain:
    quantities = mixes.compute_domain_quantities()
    quantities["superplasticizer"] = np.minimum(quantities["superplasticizer"], MAX_SUPERPLASTICIZER)
    # The extreme 0.1% of each quantity are single rows, many of them transcription errors.
    lower, upper = np.nanquantile(list(quantities.values()), [0.001, 0.999], axis=1, method="nearest")
    return Domain(tuple(quantities), lower, upper)


def train_general_model(pool: Pool, seed: int = 0, fit_intervals: bool = True) -> GeneralModel:
    """Train the general model. The result depends on the arguments alone.

    Parameters
    ----------
    pool
        The training rows, from `build_pool`.
    seed
        Seeds the folds and trial draws that calibrate the intervals.
    fit_intervals
        False skips that step, and leaves intervals from Student's t distribution.
    """
    from scipy.special import stdtrit

    fingerprints = compute_training_fingerprints(pool.mixes)
    pool = pool.drop_overlapping_sources().drop_copies()
    mixes, response = pool.mixes, transform_strength(pool.strength)
    efficiencies = fit_efficiencies(
        get_prior_efficiencies(ADDITIONS),
        mixes.masses[:, : ADDITION_COLUMNS.stop],
        compute_maturity(compute_log_age(mixes.age)),
        response,
        pool.source,
        mixes.compute_mix_labels(),
    )
    _, points = encode_mixes(mixes, efficiencies)
    trend, *terms = (
        p.build_term(BASIS.kinds, CONTEXT_KINDS) for p in (TREND, SOURCE_TREND, SOURCE_CURVE, LOCAL)
    )
    prior = fitted = Hyperparameters(trend, tuple(terms), NOISE)
    blocks, unit_weights = split_blocks(pool, MAX_BLOCK_SIZE), np.ones(len(points))
    likelihood = BlockLikelihood(prior, points, response, unit_weights, blocks)
    for _ in range(ROUND_COUNT):
        likelihood.compute_loss(fitted)
        likelihood.update_block_scales(DEGREES_OF_FREEDOM)
        fitted = likelihood.optimize_parameters(prior, fitted, 0.7, EVALUATION_COUNT)
    likelihood.compute_loss(fitted)
    uniform = np.full(len(SCATTER_FACTORS), 1 / len(SCATTER_FACTORS))
    model = GeneralModel(
        efficiencies,
        _solve_mean(fitted.trend, likelihood.whitened),
        LaboratoryPrior(fitted.terms[:-1], fitted.terms[-1], fitted.noise, uniform),
        IntervalTable(TRIAL_COUNTS[:1], LEVELS, stdtrit(DEGREES_OF_FREEDOM, (1 + LEVELS[None]) / 2)),
        _measure_domain(mixes),
        fingerprints,
    )
    probabilities = _fit_scatter_probabilities(model, pool, blocks)
    model = replace(model, prior=replace(model.prior, scatter_probabilities=probabilities))
    if fit_intervals:
        model = replace(model, intervals=_fit_intervals(model, pool, blocks, likelihood.whitened, seed))
    return model
