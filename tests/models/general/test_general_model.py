"""The pretrained model, and its training on synthetic laboratories."""

import json
import subprocess
import sys

import numpy as np
import pytest

from concrete_lab.evaluation.general_model_scores import score_sources, summarize_scores
from concrete_lab.models.estimators.general import training
from concrete_lab.models.estimators.general.inputs import MATERIALS, Mixes
from concrete_lab.models.estimators.general.model import GeneralModel, load_general_model
from concrete_lab.models.estimators.general.pool import Compilation, build_pool
from concrete_lab.models.estimators.general.public_tables import load_public_pool

RANGES = {"cement": (260, 460), "water": (150, 200), "fine": (680, 850), "coarse": (950, 1100)}


@pytest.fixture(scope="module")
def model():
    return load_general_model()


def draw_columns(count, seed):
    random = np.random.default_rng(seed)
    return {name: random.uniform(*bounds, count) for name, bounds in RANGES.items()}


def draw_extreme_columns(count, random):
    columns = {name: random.lognormal(4.5, 1.5, count) * random.integers(2, size=count) for name in MATERIALS}
    columns["fine"][::3] = np.nan
    return columns | {"water": random.uniform(50, 450, count), "age": random.lognormal(3, 2, count)}


def make_compilation(source_count, seed):
    """Abrams' law, times a factor for each source of 8 mixes."""
    random, source = np.random.default_rng(seed), np.repeat(np.arange(source_count), 8)
    columns = draw_columns(len(source), seed)
    strength = (
        110 / 8 ** (columns["water"] / columns["cement"]) * random.lognormal(0, 0.15, source_count)[source]
    )
    return Compilation(Mixes.from_columns(columns), strength + random.normal(0, 1, len(source)), source)


@pytest.mark.parametrize("trial_count", [0, 1, 3, 30])
@pytest.mark.parametrize(("name", "direction"), [("water", -1), ("age", 1), ("cement", 1)])
def test_predict_is_monotone_after_random_trials(model, trial_count, name, direction):
    random = np.random.default_rng(trial_count)
    columns = draw_extreme_columns(150, random)
    columns = {key: np.append(draw_columns(150, 1).get(key, 0 * v + 7), v) for key, v in columns.items()}
    if trial_count:
        trials = Mixes.from_columns(columns).take(np.arange(trial_count))
        model = model.calibrate(trials, random.uniform(5, 100, trial_count))
    changed = columns | {name: columns[name] + random.lognormal(1, 2, 300)}
    change = model.predict(Mixes.from_columns(changed)) - model.predict(Mixes.from_columns(columns))
    assert (direction * change).min() > -1e-9
    assert (direction * change).max() > 1


def test_predict_is_independent_of_other_rows(model):
    mixes = Mixes.from_columns(draw_columns(40, 0))
    model = model.calibrate(mixes.take(np.arange(3)), [30, 40, 50])
    assert [model.predict(mixes.take(np.array([i])))[0] for i in range(40)] == model.predict(mixes).tolist()


def test_predict_without_aggregates_is_near_typical_aggregates(model):
    columns = {"cement": 350, "water": 175}
    expected = model.predict(Mixes.from_columns(columns | {"fine": 750, "coarse": 1050}))
    assert model.predict(Mixes.from_columns(columns)) == pytest.approx(expected, rel=0.15)


def test_calibrate_converts_between_specimens(model):
    mixes = Mixes.from_columns(draw_columns(1, 0))
    model = model.calibrate(mixes, [50], specimen="cube")
    assert model.predict(mixes) == pytest.approx(50, abs=3)
    assert model.predict(mixes, "cylinder") == pytest.approx(0.8 * model.predict(mixes))


def test_calibrate_transfers_7_day_result_to_28_days(model):
    early, late = (Mixes.from_columns(draw_columns(1, 0) | {"age": age}) for age in (7, 28))
    calibrated = model.calibrate(early, 1.4 * model.predict(early))
    assert calibrated.predict(late) / model.predict(late) == pytest.approx(1.33, abs=0.12)


def test_calibrate_in_two_calls_equals_one_call(model):
    mixes, strength = Mixes.from_columns(draw_columns(4, 0)), np.array([30.0, 45, 38, 52])
    first = model.calibrate(mixes.take(np.arange(2)), strength[:2])
    actual = first.calibrate(mixes.take(np.arange(2, 4)), strength[2:]).predict(mixes)
    np.testing.assert_array_equal(actual, model.calibrate(mixes, strength).predict(mixes))


def test_calibrate_reduces_error_on_noisy_records(model):
    random, errors = np.random.default_rng(0), []
    mixes = Mixes.from_columns(draw_columns(30, 0))
    prior = model.predict(mixes)
    for _ in range(40):
        strength = prior * random.lognormal(0, 0.15) * random.lognormal(0, 0.15, 30)
        calibrated = model.calibrate(mixes.take(np.arange(3)), strength[:3])
        errors.append((np.array([prior, calibrated.predict(mixes)]) - strength)[:, 3:])
    before, after = np.sqrt(np.mean(np.square(errors), axis=(0, 2)))
    assert after < before


@pytest.mark.parametrize("strength", [0, np.nan, 4500])
def test_calibrate_rejects_invalid_strength(model, strength):
    with pytest.raises(ValueError, match=r"at most 250 MPa, got .* in row 2"):
        model.calibrate(Mixes.from_columns(draw_columns(2, 0)), [30, strength])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"water": 180}, "requires a 'cement' column"),
        ({"cement": 300, "water": [180, 0]}, "water must be a positive number, got 0.0 in row 2"),
        ({"cement": 300, "water": 180, "slag": np.nan}, "slag must be a non-negative number"),
        ({"cement": 300, "water": 180, "fibre": 20}, "no input 'fibre'"),
    ],
)
def test_from_columns_rejects_invalid_input(columns, message):
    with pytest.raises(ValueError, match=message):
        Mixes.from_columns(columns)


def test_predict_interval_narrows_after_consistent_trials(model):
    mixes = Mixes.from_columns(draw_columns(20, 0))
    calibrated = model.calibrate(mixes.take(np.arange(3)), 1.1 * model.predict(mixes)[:3])
    before, after = (np.diff(item.predict_interval(mixes), axis=0) for item in (model, calibrated))
    assert ((after > 0) & (after < 0.75 * before)).all()


def test_select_trials_returns_distinct_mixes(model):
    columns = {name: np.repeat(values, 2) for name, values in draw_columns(4, 0).items()}
    assert sorted(model.select_trials(Mixes.from_columns(columns | {"age": [7, 28] * 4}), 4)) == [0, 2, 4, 6]


def test_find_out_of_domain_names_quantity(model):
    masks = model.find_out_of_domain(Mixes.from_columns({"cement": 350, "water": 175, "age": [28, 5000]}))
    assert {name: mask.tolist() for name, mask in masks.items()} == {"age": [False, True]}


def test_state_round_trip_preserves_intervals(model):
    mixes = Mixes.from_columns(draw_columns(5, 0) | {"fine": [np.nan, 700, 700, 700, 700]})
    model = model.calibrate(mixes.take(np.arange(2)), [35, 50], "cube")
    restored = GeneralModel.from_state(json.loads(json.dumps(model.to_state(), allow_nan=False)))
    np.testing.assert_array_equal(restored.predict_interval(mixes), model.predict_interval(mixes))


def test_calibrate_and_predict_import_only_numpy():
    script = (
        f"import sys, {GeneralModel.__module__} as general;"
        "mixes = general.Mixes.from_columns({'cement': 300, 'water': 170});"
        "general.load_general_model().calibrate(mixes, 40).predict_interval(mixes);"
        "print({'scipy', 'sklearn', 'lightgbm', 'torch', 'pandas', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


def test_build_pool_joins_source_with_converted_strengths():
    first, rows = make_compilation(3, 0), np.arange(8, 14)
    copy = Compilation(first.mixes.take(rows), 0.8 * first.strength[rows], first.source[rows])
    pool = build_pool({"first": first, "copy": copy})
    assert pool.group.tolist() == [0] * 8 + [1] * 8 + [2] * 8 + [1] * 6
    np.testing.assert_array_equal(pool.drop_overlapping_sources().strength, first.strength)


@pytest.fixture
def train_model(monkeypatch):
    monkeypatch.setattr(training, "EVALUATION_COUNT", 5)
    return lambda: training.train_general_model(build_pool({"synthetic": make_compilation(15, 0)}))


def test_train_general_model_is_deterministic(train_model):
    assert train_model().to_state() == train_model().to_state()


def test_train_general_model_generalizes_to_new_sources(train_model):
    pool = build_pool({"new": make_compilation(8, 1)})
    scores = summarize_scores(score_sources(train_model(), pool, 1)).loc["new", "random"]
    assert scores.rmse[3] < min(2.5, scores.rmse[0] / 2)
    assert scores.coverage[3] > 0.75


def test_find_training_mixes_marks_public_rows_only(model, shared_data):
    assert model.find_training_mixes(load_public_pool().mixes).all()
    assert not model.find_training_mixes(Mixes.from_columns(draw_columns(100, 0))).any()
