"""The shared numerical core against closed forms and scikit-learn."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, multivariate_t
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.isotonic import isotonic_regression

from concrete_lab.models.estimators.auto.conditioning import compute_covariance, condition_process
from concrete_lab.models.estimators.auto.observations import Observations
from concrete_lab.models.estimators.monotone.basis import AGE_KNOTS, Basis, fit_isotonic
from concrete_lab.models.estimators.monotone.calibration import (
    DEGREES_OF_FREEDOM,
    SCATTER_FACTORS,
    Calibration,
    LaboratoryPrior,
)
from concrete_lab.models.estimators.monotone.efficiency import fit_efficiencies
from concrete_lab.models.estimators.monotone.kernels import JITTER, Points, Prior
from concrete_lab.models.estimators.monotone.likelihood import BlockLikelihood, Hyperparameters
from concrete_lab.models.estimators.monotone.posterior import predict_unconstrained, sum_expansions
from concrete_lab.models.estimators.monotone.state import decode_state, encode_state

BASIS = Basis(np.linspace(-3, 3, 7), AGE_KNOTS[3:10], 2, np.linspace(-2, 2, 9), has_water_axis=True)
LENGTHS = {"feature": 1.5, "water": 2.0}


def build_term(scope, scales, lengths=None, kernel="gaussian"):
    prior = Prior(scope, scales, lengths or {}, kernel)
    return prior.build_term(["constant", "primary"], ["constant", "feature", "water"])


def make_points(count, seed=0):
    values, indices = np.random.default_rng(seed).normal(size=(count, 3)), np.arange(count)
    basis, context = (np.column_stack([np.ones(count), part]) for part in np.split(values, [1], axis=1))
    return Points(basis, context, indices % 3, indices % 6)


def make_axes(binder, water, log_age, secondary):
    return np.column_stack([binder + water, log_age, water, secondary])


def make_laboratory_prior(probabilities=(0, 1, 0, 0, 0)):
    smooth = build_term("source", {"constant": 1.0, "primary": 0.3}, LENGTHS)
    local = build_term("source", {"constant": 0.2}, {"feature": 0.2}, "exponential")
    return LaboratoryPrior((smooth,), local, 0.2, np.array(probabilities, dtype=float))


def test_fit_isotonic_matches_sklearn():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=(12, 5)), random.lognormal(0, 3, (12, 5))
    expected = [isotonic_regression(y, sample_weight=w) for y, w in zip(values.T, weights.T, strict=True)]
    np.testing.assert_allclose(fit_isotonic(values, weights).T, expected)


@pytest.mark.parametrize("axis", range(4))
def test_evaluate_monotone_orders_arbitrary_coefficients(axis):
    random = np.random.default_rng(axis)
    coefficients = random.normal(size=(9, 500, len(BASIS.kinds) + 1))
    coefficients[:, :, -1] = random.lognormal(0, 5, (9, 500))
    inputs = random.normal(0, 2, (4, 500))
    before = BASIS.evaluate_monotone(coefficients, make_axes(*inputs))
    inputs[axis] += random.lognormal(-2, 2, 500)
    assert (BASIS.evaluate_monotone(coefficients, make_axes(*inputs)) >= before - 1e-10).all()


def test_evaluate_monotone_preserves_monotone_function():
    slopes = {"constant": -1, "primary": 0.8, "maturity": 0.3, "water_slope": -0.2, "secondary": 0.1}
    coefficients = np.array([slopes.get(kind, 0) for kind in BASIS.kinds])
    axes = make_axes(*np.random.default_rng(0).uniform(-1, 1, (4, 50)))
    actual = BASIS.evaluate_monotone(np.tile([*coefficients, 1], (9, 50, 1)), axes)
    np.testing.assert_allclose(actual, BASIS.expand_axes(axes) @ coefficients)


def test_condition_process_matches_sklearn():
    points, queries, response = make_points(30), make_points(10, 1), np.sin(np.arange(30))
    terms = [build_term("all", {"constant": 0.5}), build_term("all", {"constant": 2.0}, LENGTHS)]
    expansions = condition_process(
        terms, Observations(points, response, np.ones(30)), np.full(30, 0.3), False
    )
    reference = GaussianProcessRegressor(
        0.25 + 4 * RBF(np.array([1.5, 2]) / 2**0.5), alpha=0.3, optimizer=None
    )
    expected = reference.fit(points.context[:, 1:], response).predict(queries.context[:, 1:])
    actual = predict_unconstrained(partial(sum_expansions, expansions), queries)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_sum_expansions_at_water_knot_matches_row_with_that_water():
    calibration = Calibration.from_residuals(make_laboratory_prior(), make_points(8), np.arange(8.0))
    queries, expansions = make_points(5, 1), calibration.build_expansions()
    at_knots = sum_expansions(expansions, queries, np.array([-1.0, 0.5]))
    queries.context[:, -1] = 0.5
    np.testing.assert_allclose(at_knots[1], sum_expansions(expansions, queries, None)[0], atol=1e-4)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "cusp"])
def test_block_likelihood_matches_normal_density_and_gradient(kernel):
    points, response = make_points(24), np.cos(np.arange(24))
    terms = (build_term("source", {"constant": 0.6, "primary": 0.3}, LENGTHS, kernel),)
    terms += (build_term("mix", {"constant": 0.2}),)
    parameters = Hyperparameters(build_term("all", {"constant": 1.0, "feature": 0.5}), terms, 0.4)
    blocks = [np.flatnonzero(points.source == 1), np.flatnonzero(points.source != 1)]
    loss, gradient = BlockLikelihood(parameters, points, response, np.ones(24), blocks).compute_loss(
        parameters
    )

    def compute_expected_loss(vector):
        values = parameters.with_vector(vector)
        covariance = compute_covariance((values.trend, *values.terms), points)
        covariance += (values.noise**2 + JITTER) * np.eye(24)
        return -multivariate_normal(cov=covariance).logpdf(response) - 12 * np.log(2 * np.pi)

    assert loss == pytest.approx(compute_expected_loss(parameters.to_vector()), abs=2e-3)
    expected = approx_fprime(parameters.to_vector(), compute_expected_loss, 1e-3)
    np.testing.assert_allclose(gradient, expected, atol=0.05)


def test_calibration_probabilities_match_student_t_density_with_replicates():
    prior, points = make_laboratory_prior([0.2] * 5), make_points(4).take(np.array([0, 1, 2, 3, 3, 3, 0]))
    residuals = np.array([1.0, -0.5, 0.3, 2.0, 1.2, 2.4, 0.6])
    smooth, local = prior.compute_covariances(points, points)
    shapes = [smooth + factor * (local + (0.04 + JITTER) * np.eye(7)) for factor in SCATTER_FACTORS]
    densities = np.array([multivariate_t(shape=s, df=DEGREES_OF_FREEDOM).pdf(residuals) for s in shapes])
    actual = Calibration.from_residuals(prior, points, residuals).components.probabilities
    np.testing.assert_allclose(actual, densities / densities.sum(), rtol=1e-4)


def test_calibration_variance_matches_closed_form_for_one_trial():
    point = replace(make_points(1), basis=np.array([[1.0, 0.0]]))
    signal, total = 1.04, 1.08 + JITTER
    scale = (DEGREES_OF_FREEDOM + 4 / total) / (DEGREES_OF_FREEDOM + 1)
    calibration = Calibration.from_residuals(make_laboratory_prior(), point, np.array([2.0]))
    assert calibration.compute_variance(point)[0] == pytest.approx(scale * (1.08 - signal**2 / total))


def test_select_mixes_matches_brute_force_greedy_exchange():
    prior, candidates = make_laboratory_prior(), replace(make_points(12), mix=np.arange(12))
    covariance, expected = sum(prior.compute_covariances(candidates, candidates)), []

    def compute_explained_variance(index):
        rows = [*expected, index]
        observed = covariance[np.ix_(rows, rows)] + (0.04 + JITTER) * np.eye(len(rows))
        return np.trace(covariance[:, rows] @ np.linalg.solve(observed, covariance[rows]))

    for _ in range(3):
        expected.append(max(set(range(12)) - set(expected), key=compute_explained_variance))
    for _ in range(3):
        expected.pop(0)
        expected.append(max(set(range(12)) - set(expected), key=compute_explained_variance))
    calibration = Calibration.from_residuals(prior, make_points(0), np.empty(0))
    assert calibration.select_mixes(candidates, np.ones(12), 3).tolist() == sorted(expected)


@pytest.mark.parametrize("expected", [0.3, 0.9])
def test_fit_efficiencies_recovers_known_value(expected):
    masses = np.random.default_rng(0).uniform([150, 200, 0], [210, 450, 200], (300, 3))
    source = np.arange(300) % 4
    response = 3 * np.log((masses[:, 1] + expected * masses[:, 2]) / masses[:, 0]) + source
    actual = fit_efficiencies(np.array([0.5]), masses, np.zeros(300), response, source, np.arange(300))
    assert actual[0] == pytest.approx(expected, abs=0.02)


def test_decode_state_rejects_object_dtype():
    state = encode_state(BASIS)
    state["age_knots"]["dtype"] = "object"
    with pytest.raises(ValueError, match=r"invalid state for Basis.*dtype"):
        decode_state(Basis, state)
