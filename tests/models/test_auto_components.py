"""Components of `auto`, compared with closed forms and LightGBM. See also `monotone/`."""

import lightgbm
import numpy as np
import pytest

from concrete_lab.models.estimators.auto import priors, trees
from concrete_lab.models.estimators.auto.conditioning import compute_covariance
from concrete_lab.models.estimators.auto.constraints import describe_columns, plan_columns
from concrete_lab.models.estimators.auto.encoder import Recoder
from concrete_lab.models.estimators.auto.observations import Observations
from concrete_lab.models.estimators.auto.partition import Partition
from concrete_lab.models.estimators.auto.target_transform import TargetTransform
from concrete_lab.models.estimators.monotone.kernels import NO_LABEL, Points
from concrete_lab.models.estimators.monotone.likelihood import BlockLikelihood, Hyperparameters
from support.multi_source_data import make_laboratories


def make_points(point_count):
    rng, constant = np.random.default_rng(0), np.ones(point_count)
    basis, context = (np.column_stack([constant, rng.normal(size=(point_count, size))]) for size in (1, 3))
    return Points(basis, context, rng.integers(NO_LABEL, 3, point_count), np.arange(point_count))


def build_term(prior):
    return prior.build_term(["constant", "primary"], ["constant", "proportion", "descriptor", "water"])


def test_source_term_correlates_only_same_source():
    points = make_points(40)
    trend, term = build_term(priors.TREND), build_term(priors.SOURCE_SERIES)
    is_same_source = (points.source[:, None] == points.source) & (points.source != NO_LABEL)
    actual = compute_covariance([trend, term], points) - compute_covariance([trend], points)
    assert actual == pytest.approx(term.compute_covariance(points, points) * is_same_source, abs=1e-6)


@pytest.mark.parametrize("noise", [0.05, 0.8])
def test_optimize_parameters_recovers_noise(noise):
    points = make_points(300)
    prior = Hyperparameters(build_term(priors.TREND), (build_term(priors.SHARED),), priors.NOISE)
    matrix = compute_covariance([prior.trend, *prior.terms], points) + noise**2 * np.eye(300)
    response = np.random.default_rng(2).multivariate_normal(np.zeros(300), matrix)
    likelihood = BlockLikelihood(prior, points, response, np.ones(300), [np.arange(300)])
    actual = likelihood.optimize_parameters(prior, prior, priors.LOG_DEVIATION, 20).noise
    assert actual == pytest.approx(noise, rel=0.2)


@pytest.mark.parametrize("signal", [1, 0])  # a constant response gives a tree with one leaf
def test_tree_ensemble_matches_lightgbm(signal):
    dataset = make_laboratories(mix_count=100)
    data = lightgbm.Dataset(dataset.values, 1 + signal * dataset.target)
    booster = lightgbm.train(trees.PARAMETERS, data, 10)
    actual = trees.TreeEnsemble.from_booster(booster, has_water_axis=False).sum_leaves(dataset.values)
    assert actual == pytest.approx(booster.predict(dataset.values, num_threads=1))


def test_observations_average_distinct_responses():
    points = make_points(2).take(np.array([0, 0, 0, 1]))
    actual = Observations.from_rows(points, np.array([1.0, 1.0, 4.0, 7.0]))
    assert dict(zip(actual.response, actual.noise_weights, strict=True)) == pytest.approx(
        {2.5: 2**-0.5, 7.0: 1.0}
    )


@pytest.mark.parametrize("max_size", [1, 7, 60, 500])
def test_partition_covers_points_with_bounded_parts(max_size):
    points = make_points(200)
    parts = Partition.fit(points, np.array([2]), max_size).split_points(points)
    assert sorted(np.concatenate(parts)) == list(range(200))
    assert all(0 < len(part) <= max_size for part in parts)
    assert max_size == 500 or all(len(set(points.source[part])) == 1 for part in parts)


@pytest.mark.parametrize("efficiency", [0.25, 0.9])
@pytest.mark.parametrize("target_factor", [1, 145])
def test_recoder_recovers_efficiency_across_sources(efficiency, target_factor):
    dataset = make_laboratories((0.7, 1.0, 1.4), mix_count=400, efficiency=efficiency)
    specs = describe_columns(dataset, plan_columns(dataset, dataset, lambda rows: rows, "strength"))
    response = TargetTransform.fit(target_factor * dataset.target)[1]
    recoder = Recoder.fit(specs, "strength", dataset.values)
    actual = recoder.with_fitted_efficiencies(dataset.values, response, dataset.source, dataset.mix)
    assert actual.efficiencies == pytest.approx([efficiency], abs=0.1)


@pytest.mark.parametrize("minimum", [-30.0, 0.0, 12.0])
def test_target_transform_round_trip(minimum):
    target = np.linspace(minimum, 80, 25)
    transform, response = TargetTransform.fit(target)
    assert transform.invert_response(response) == pytest.approx(target, abs=1e-9)
