"""Accuracy, invariances and robustness of `auto`."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor

from concrete_lab.data.dataset import NO_SOURCE, Column
from concrete_lab.data.materials import MATERIALS
from concrete_lab.models.estimators.auto import fitting
from concrete_lab.models.registry import get_model_type
from support.multi_source_data import (
    COLUMNS,
    compute_rmse,
    filter_rows,
    fit_auto,
    make_dataset,
    make_laboratories,
)

SOURCE_FACTORS = (0.75, 0.9, 1.0, 1.1, 1.25)


@pytest.fixture(scope="module")
def labs():
    return make_laboratories(SOURCE_FACTORS, mix_count=20)


@pytest.fixture(scope="module")
def model(labs):
    return fit_auto(labs)


def replace_source(dataset, source):
    return replace(dataset, source=np.broadcast_to(source, len(dataset)))


@pytest.fixture(scope="module")
def sourceless_model(labs):
    return fit_auto(labs, use_source=False)


def test_auto_with_sources_predicts_near_noise_level(model, sourceless_model):
    test = make_laboratories(SOURCE_FACTORS, noise=0, seed=1)
    assert compute_rmse(model, test) < 1.2
    assert compute_rmse(sourceless_model, test) > 4


def test_auto_details_report_source_use(model, sourceless_model):
    assert model.get_details()["used_source"] is True
    assert sourceless_model.get_details()["used_source"] is False


def test_auto_without_use_source_ignores_labels(labs, sourceless_model):
    unlabeled = replace_source(labs, NO_SOURCE)
    assert_array_equal(sourceless_model.predict(labs), fit_auto(unlabeled).predict(unlabeled))


def test_auto_predicts_new_source_as_average_laboratory(model):
    assert compute_rmse(model, make_laboratories(noise=0, seed=1)) < 2.5


def test_auto_treats_unseen_source_label_as_no_source(model):
    dataset = make_laboratories(noise=0, seed=1)
    assert_array_equal(model.predict(replace_source(dataset, 77)), model.predict(dataset))


@pytest.mark.parametrize("factors", [SOURCE_FACTORS, (1.0,)])
def test_auto_three_trial_mixes_remove_most_laboratory_error(factors):
    train = make_laboratories(factors, mix_count=100 // len(factors))
    lab = replace_source(make_laboratories((1.35,), seed=1), 9)
    trials, test = filter_rows(lab, lab.mix < 3), filter_rows(lab, lab.mix >= 3)
    calibrated = fit_auto(train.concatenate(replace(trials, mix=trials.mix + 100)))
    assert compute_rmse(calibrated, test) < 0.35 * compute_rmse(fit_auto(train), test)
    assert compute_rmse(calibrated, train) < 1.5


@pytest.fixture(scope="module")
def known_and_new_sources(labs):
    return labs.concatenate(make_laboratories(seed=1))


def test_auto_predict_subset_invariance(model, known_and_new_sources):
    dataset = known_and_new_sources
    expected, order = model.predict(dataset), np.random.default_rng(0).permutation(len(dataset))
    assert_array_equal(model.predict(dataset.take(order)), expected[order])
    for index in order[:20]:
        assert model.predict(dataset.take(np.array([index])))[0] == expected[index]


def test_auto_refit_and_pickle_round_trip(labs, model, known_and_new_sources):
    restored = pickle.loads(pickle.dumps(fit_auto(labs)))
    assert_array_equal(restored.predict(known_and_new_sources), model.predict(known_and_new_sources))


def test_auto_predicts_empty_dataset(labs, model):
    assert len(model.predict(labs.take(np.arange(0)))) == 0


def test_auto_predict_imports_no_learning_library(labs, model):
    script = (
        "import pickle, sys; model, rows = pickle.load(sys.stdin.buffer); model.predict(rows);"
        "print({'scipy', 'sklearn', 'lightgbm'} & set(sys.modules))"
    )
    payload = pickle.dumps((model, labs.concatenate(make_laboratories())))
    assert subprocess.check_output([sys.executable, "-c", script], input=payload).strip() == b"set()"


def test_auto_target_unit_invariance(labs, model):
    psi_model = fit_auto(replace(labs, target=145.038 * labs.target))
    assert psi_model.predict(labs) / 145.038 == pytest.approx(model.predict(labs), abs=0.01)


def test_auto_ignores_physical_features(labs, model):
    assert fit_auto(labs, "physical").predict(labs) == pytest.approx(model.predict(labs))


def test_auto_is_robust_to_outliers():
    clean, test = make_laboratories(mix_count=60), make_laboratories(noise=0, seed=1)
    target, values = clean.target.copy(), clean.values.copy()
    target[[5, 50]] *= 10
    values[80, 0] *= 10
    corrupted = replace(clean, target=target, values=values)
    assert compute_rmse(fit_auto(corrupted), test) < compute_rmse(fit_auto(clean), test) + 0.6


def test_auto_beats_extra_trees_on_descriptors():
    values, target = make_friedman1(500, noise=1, random_state=0)
    train, test = make_dataset(values[:200], target[:200]), make_dataset(values[200:], target[200:])
    baseline = ExtraTreesRegressor(random_state=0).fit(train.values, train.target)
    baseline_rmse = np.sqrt(np.mean((baseline.predict(test.values) - test.target) ** 2))
    assert compute_rmse(fit_auto(train), test) < 0.8 * baseline_rmse


def test_auto_predicts_category_means():
    columns, codes = (Column("kind", "descriptor", categories=tuple("abcd")),), np.arange(60) % 3
    target = np.array([-10.0, 20.0, 0.0])[codes] + np.random.default_rng(0).normal(0, 0.5, 60)
    dataset = make_dataset(codes[:, None], target, columns)
    predictions = fit_auto(dataset).predict(
        dataset.new_rows(np.array([[0.0], [1.0], [2.0], [3.0], [np.nan]]))
    )
    assert predictions[:3] == pytest.approx([-10, 20, 0], abs=1.5)
    assert (np.abs(predictions[3:] - 3.3) < 5).all()


def test_auto_handles_missing_inputs_and_sources(labs):
    rng, values = np.random.default_rng(0), labs.values.copy()
    values[rng.random(len(labs)) < 0.2, 3] = np.nan
    incomplete = replace_source(
        replace(labs, values=values), np.where(labs.source == 4, NO_SOURCE, labs.source)
    )
    model = fit_auto(incomplete)
    assert compute_rmse(model, make_laboratories(SOURCE_FACTORS[:4], noise=0, seed=1)) < 1.5
    # A new source must not inherit the high strength of the unlabeled laboratory.
    assert compute_rmse(model, make_laboratories(noise=0, seed=1)) < 3


@pytest.mark.parametrize("value", [0.0, -3.0, 42.0])
def test_auto_predicts_constant_target(labs, value):
    assert fit_auto(replace(labs, target=np.full(len(labs), value))).predict(labs) == pytest.approx(value)


def test_auto_single_source_equals_no_source():
    dataset = make_laboratories()
    model = fit_auto(replace_source(dataset, 0))
    assert (model.predict(dataset) == fit_auto(dataset).predict(dataset)).all()
    assert not model.get_details()["used_source"]


def test_auto_bounds_predictions_for_extreme_inputs(labs, model):
    predictions = model.predict(labs.new_rows(np.repeat([[0.0], [1e9], [np.nan]], len(COLUMNS), axis=1)))
    assert ((predictions > 0) & (predictions < 1.3 * labs.target.max())).all()


@pytest.mark.filterwarnings("error")
@settings(max_examples=40)
@given(st.lists(st.sampled_from(list(MATERIALS)), min_size=1, max_size=6), st.integers(2, 9), st.integers(0))
def test_auto_bounds_predictions_for_any_materials(materials, row_count, seed):
    rng = np.random.default_rng(seed)
    columns = tuple(
        Column(f"x{index}", "constituent", "", MATERIALS[name]) for index, name in enumerate(materials)
    )
    if rng.integers(2):
        columns += COLUMNS[-1:]
    values = rng.choice([0, 0, 0.4, 7, 180, 900, np.nan], (2 * row_count, len(columns)))
    target = rng.choice([0, 5, 30, 31, 60], 2 * row_count) - rng.choice([0, 20])
    dataset = make_dataset(values, target, columns, rng.integers(NO_SOURCE, rng.integers(4), 2 * row_count))
    predictions = fit_auto(dataset.take(np.arange(row_count))).predict(dataset)
    train_target = target[:row_count]
    assert np.abs(predictions - train_target.mean()).max() <= 1.3 * np.ptp(train_target) + 1e-9


@pytest.mark.parametrize("factors", [SOURCE_FACTORS, (1.0,)])
def test_auto_local_experts_match_exact_accuracy(monkeypatch, factors):
    dataset = make_laboratories(factors, mix_count=200 // len(factors))
    test = make_laboratories(factors, noise=0, seed=1).concatenate(make_laboratories(noise=0, seed=2))
    exact = fit_auto(dataset)
    monkeypatch.setattr(fitting, "MAX_EXACT_SIZE", 200)
    monkeypatch.setattr(fitting, "MAX_EXPERT_SIZE", 150)
    monkeypatch.setattr(fitting, "MAX_BLOCK_SIZE", 60)
    approximate = fit_auto(dataset)
    assert len(approximate.model.state.process.experts) > 1
    assert compute_rmse(approximate, test) < compute_rmse(exact, test) + 0.5


def test_auto_rejects_non_boolean_use_source(labs):
    with pytest.raises(ValueError, match="valid boolean, not 'no'"):
        get_model_type("auto").check_params({"use_source": "no"}, labs, labs.column_names)
