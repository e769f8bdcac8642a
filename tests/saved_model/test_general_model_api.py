"""Prediction and calibration with the shipped model, through the public API."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from concrete_lab import InputError, OutlierError, calibrate, load_model, remove_trials
from concrete_lab.models.estimators.general.centroids import MIN_CLUSTER_SIZE, compute_centroids
from concrete_lab.models.estimators.general.datasets import convert_dataset
from concrete_lab.models.estimators.general.inputs import Mixes
from concrete_lab.models.estimators.general.model import load_general_model
from support.general_mixes import add_strength, make_mixes

MIXES = make_mixes(30, seed=1)
TRIALS = add_strength(make_mixes(4), level=1.25)


@pytest.fixture(scope="module")
def general():
    return load_model("general")


@pytest.fixture(scope="module")
def calibrated():
    return calibrate("general", TRIALS, lab="Plant").model


def compute_rmse(model, results):
    return np.sqrt(np.mean((model.predict(results)["predicted"] - results["strength"]) ** 2))


def test_predict_matches_estimator(general):
    frame, mixes = general.predict(MIXES, level=0.8), Mixes.from_columns(dict(MIXES.items()))
    assert_allclose(frame["predicted"], load_general_model().predict(mixes))
    assert_allclose(frame[["lower", "upper"]].T, load_general_model().predict_interval(mixes, 0.8))
    assert_allclose(frame["lower_bound"], load_general_model().predict_interval(mixes, 0.9)[0])
    assert frame["in_domain"].all()


@pytest.mark.parametrize("seed", range(6))
def test_predict_is_monotone_before_and_after_calibration(general, seed):
    rng, model = np.random.default_rng(seed), general
    if seed:  # unrelated to the mixes, so that the trials contradict the constraints
        trials = make_mixes(2 * seed, seed).assign(age=rng.choice([7, 28, 90], 2 * seed))
        trials["strength"] = rng.uniform(15, 70, len(trials))
        model = calibrate(general, trials, confirm=range(1, 11)).model
    mixes = make_mixes(60, 100 + seed).assign(age=rng.choice([1, 3, 7, 28, 56, 180], 60))
    predicted = model.predict(mixes)["predicted"]
    for name, sign in (("water", -1), ("age", 1), ("cement", 1)):
        increased = mixes.assign(**{name: mixes[name] + rng.uniform(1, 40, 60)})
        assert (sign * (model.predict(increased)["predicted"] - predicted) >= -1e-6).all(), name


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"age": 1000}, "age is above the tested range"),
        ({"cement": 150, "slag": 0}, "binder is below the tested range"),
        ({"coarse": 400}, "volume is below"),
        ({"fine": 0, "coarse": 0}, "volume is below"),
        ({"cement": 100, "slag": 300, "fly_ash": 300, "fine": 500, "coarse": 800}, "far from every"),
        ({"steel fibre": 40}, "no input for this material"),
        ({"specimen": "prism"}, "the specimen is 'prism'"),
    ],
)
def test_predict_gives_reason_outside_domain(general, changes, reason):
    row = general.predict(MIXES.head(1).assign(**changes)).iloc[0]
    assert not row["in_domain"]
    assert reason in row["reason"]


def test_predict_rejects_blank_water_with_its_row(general):
    with pytest.raises(InputError, match="row 2: water is blank"):
        general.predict(MIXES.head(2).assign(water=[180, None]))


def test_predict_rejects_unsupported_level(general):
    with pytest.raises(InputError, match=r"level must be 0\.5 to 0\.99"):
        general.predict(MIXES, level=0.999)


def test_predict_converts_to_stated_specimen(general):
    unspecified = general.predict(MIXES)["predicted"]
    for label, factor in (("150 mm cube", 1.1), ("Cylinder 100x200", 0.88)):
        assert_allclose(general.predict(MIXES.assign(specimen=label))["predicted"], factor * unspecified)


def test_predict_derates_added_air(general):
    amounts = MIXES.columns.drop("age")
    entrained = MIXES.assign(**MIXES[amounts] * 0.94 / 0.98, **{"added air (%)": 4})
    expected = 0.95**4 * general.predict(MIXES)["predicted"]
    assert_allclose(general.predict(entrained)["predicted"], expected, rtol=1e-5)


def test_general_imports_no_training_library():
    script = (
        "import sys, concrete_lab; model = concrete_lab.load_model('general');"
        "mix = {column.name: column.typical for column in model.inputs};"
        "concrete_lab.calibrate(model, mix | {'strength': 40}).model.predict(mix);"
        "print(sorted({'scipy', 'sklearn', 'concrete_lab.models.pipeline'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_calibrate_reduces_error_and_interval(general, calibrated):
    results = add_strength(MIXES, level=1.25)
    assert compute_rmse(calibrated, results) < compute_rmse(general, results) / 2
    before, after = (model.predict(MIXES).eval("upper - lower") for model in (general, calibrated))
    assert after.mean() < before.mean()


def test_calibrate_uses_one_seven_day_result(general):
    result = calibrate(general, add_strength(make_mixes(1, age=7), level=1.4))
    expected = add_strength(make_mixes(1), level=1.4)
    assert compute_rmse(result.model, expected) < compute_rmse(general, expected) / 2
    assert (result.mixes, result.rows) == (1, 1)


def test_interval_widens_far_from_trials(calibrated):
    near = TRIALS.head(1)
    far = near.assign(fly_ash=120, cement=near["cement"] - 60, recycled_coarse=near["coarse"], coarse=0)
    widths = calibrated.predict(pd.concat([near, far])).eval("(upper - lower) / predicted")
    assert widths.iloc[1] > 1.3 * widths.iloc[0]


def test_calibrate_converts_psi():
    trials = TRIALS.assign(strength=TRIALS["strength"] / 6.894757293168e-3)
    model = calibrate("general", trials.rename(columns={"strength": "strength (psi)"})).model
    assert_allclose(model.trials["strength"], TRIALS["strength"])


def test_calibrate_accepts_table_without_aggregates():
    names = ["cement", "slag", "water", "superplasticizer", "age"]
    model = calibrate("general", TRIALS[[*names, "strength"]]).model
    frame = load_model(model.to_bytes()).predict(MIXES[names])
    expected = load_general_model().calibrate(
        Mixes.from_columns(dict(TRIALS[names].items())), TRIALS["strength"]
    )
    assert_allclose(frame["predicted"], expected.predict(Mixes.from_columns(dict(MIXES[names].items()))))
    assert frame["in_domain"].all()
    assert any("volume is unchecked" in note for note in frame.attrs["notes"])
    assert calibrate("general", model.trials).rows == 4


def test_predict_requires_both_aggregates_or_neither(general):
    with pytest.raises(InputError, match="lacks 'coarse'"):
        general.predict(MIXES.drop(columns="coarse"))


def test_calibrate_converts_minority_specimen_with_note():
    result = calibrate("general", TRIALS.assign(specimen=["cube", "cube", "cylinder", "cube"]))
    assert_allclose(result.model.trials["strength"], TRIALS["strength"] * [1, 1, 1.25, 1])
    assert result.model.describe()["basis"] == "cube"
    assert "Converted 1 cylinder result to cube strength, with the factor 1.25." in result.notes


def test_calibrate_keeps_specimen_of_stored_trials():
    first = calibrate("general", TRIALS.head(1).assign(specimen="cylinder")).model
    second = calibrate(first, TRIALS.tail(3).assign(specimen="cube")).model
    assert_allclose(second.trials["strength"], TRIALS["strength"] * [1, 0.8, 0.8, 0.8])
    assert set(second.trials["specimen"]) == {"cylinder"}


def test_unstated_trial_specimen_is_never_converted(calibrated):
    assert not calibrated.predict(MIXES.assign(specimen="cube"))["in_domain"].any()
    with pytest.raises(InputError, match="the specimen is 'cube'"):
        calibrate(calibrated, add_strength(MIXES).assign(specimen="cube"))


@pytest.mark.parametrize(("name", "factor"), [("strength", 0.1), ("water", 10), ("fine", 0.1)])
def test_calibrate_requires_confirmation_of_outlier(name, factor):
    trials = TRIALS.assign(**{name: TRIALS[name] * [1, factor, 1, 1]})
    with pytest.raises(OutlierError) as error:
        calibrate("general", trials)
    assert error.value.rows == [2]
    assert calibrate("general", trials, confirm=[2]).rows == 4


def test_calibrate_accumulates_and_counts_repeated_results_once(calibrated):
    model = calibrate(calibrate("general", TRIALS.head(2)).model, TRIALS.tail(3)).model
    assert_allclose(model.predict(MIXES)["predicted"], calibrated.predict(MIXES)["predicted"])


def test_remove_trials_equals_calibration_without_them(general, calibrated):
    expected = calibrate(general, TRIALS.drop(index=1)).model.predict(MIXES)["predicted"]
    assert_allclose(remove_trials(calibrated, [2]).predict(MIXES)["predicted"], expected)
    assert remove_trials(calibrated, [1, 2, 3, 4]).lab is None


def test_general_contains_no_rows(general):
    assert len(general.data) == 0
    assert general.domain.nearest(general.new_rows(MIXES.to_numpy()))[0].size == 0


def test_centroids_are_means_of_clusters_with_equal_materials(general):
    mixes = convert_dataset(general.new_rows(make_mixes(100).to_numpy()))[0]
    centroids = compute_centroids(mixes)
    assert len(centroids) <= 100 // MIN_CLUSTER_SIZE
    assert not np.isin(centroids.compute_fingerprints(), mixes.compute_fingerprints()).any()
    quantities = centroids.compute_domain_quantities()
    assert_array_equal(np.unique((quantities["slag"] / quantities["binder"]).round(2)), [0, 0.3])
