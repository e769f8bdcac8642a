"""Calibration to a laboratory whose concrete is 20% weaker."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from concrete_lab import InputError, calibrate, fit, load_model
from concrete_lab.saved_model.lab_correction import LabCorrection
from concrete_lab.stats.conformal import ConformalResiduals
from support.toy_study import make_toy_recipe, make_toy_table

LAB_TABLE = make_toy_table(60, 1, seed=7).drop(columns="lab")
LAB_TABLE["strength"] = (LAB_TABLE.strength * 0.8).round(2)
MIX_IDS = LAB_TABLE.cast.factorize()[0]
HELD_OUT_TABLE = LAB_TABLE[MIX_IDS >= 25]


def get_trials(mix_count):
    return LAB_TABLE[mix_count > MIX_IDS]


def fit_toy_model(directory, model, table=None, **recipe):
    dataset = make_toy_recipe(directory, make_toy_table(72, 12) if table is None else table, **recipe)
    return fit({"dataset": dataset, "models": {"m": model}, "intervals": {"folds": 3}}, jobs=0)


def compute_rmse(model, table=HELD_OUT_TABLE):
    return np.sqrt(np.mean((model.predict(table).predicted - table.strength) ** 2))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fit_toy_model(tmp_path_factory.mktemp("toy"), "linear")


@pytest.fixture(
    scope="module",
    params=[("auto", "lab"), ("auto", ()), ("linear", "lab"), ("linear", ())],
    ids=["auto-sources", "auto-no-sources", "linear-sources", "linear-no-sources"],
)
def calibration(request, tmp_path_factory):
    """A general model, and the result of calibrating it with three trial mixes."""
    model_type, source = request.param
    general = fit_toy_model(tmp_path_factory.mktemp("toy"), model_type, source=source or [])
    return general, calibrate(general, get_trials(3), lab="Plant 2")


def test_calibrate_reduces_held_out_error(calibration):
    general, result = calibration
    assert compute_rmse(result.model) < 0.6 * compute_rmse(general)


def test_calibrate_reports_errors(calibration):
    general, result = calibration
    assert result.after < result.before
    assert result.on_trials == pytest.approx(compute_rmse(general, get_trials(3)))


def test_calibrated_interval_covers_held_out_mixes(calibration):
    frame = calibration[1].model.predict(HELD_OUT_TABLE)
    assert frame.strength.between(frame.lower, frame.upper).mean() > 0.8


def test_calibrated_interval_label(calibration):
    general, result = calibration
    expected = "a new source after 3 trial mixes" if general.data.has_sources else "too few trial mixes"
    assert expected in result.model.predict(get_trials(3)).interval.iloc[0]


def test_calibrated_model_loads_identically(calibration, empty_cache):
    model, messages = calibration[1].model, []
    loaded = load_model(model.to_bytes(), messages.append)
    is_refitted = model.state.config.models["m"].type == "linear"
    assert ["Refitting" in message for message in messages] == [True] * is_refitted
    assert loaded.lab == "Plant 2"
    assert_array_equal(loaded.predict(HELD_OUT_TABLE).lower, model.predict(HELD_OUT_TABLE).lower)


def test_calibrate_narrows_interval_only_for_its_lab(model):
    calibrated = calibrate(model, get_trials(3).assign(lab="Plant 2")).model
    mixes = HELD_OUT_TABLE.iloc[[0, 0, 0]].assign(lab=["plant 2", "lab 1", "Plant 3"])
    before, after = model.predict(mixes), calibrated.predict(mixes)
    assert (after.upper - after.lower).iloc[0] < 0.8 * (before.upper - before.lower).iloc[0]
    assert after.iloc[1:].equals(before.iloc[1:])


def test_calibrate_counts_resubmitted_results_once(model):
    actual = calibrate(calibrate(model, get_trials(2)).model, get_trials(5))
    expected = calibrate(model, get_trials(5))
    assert (actual.mixes, actual.rows) == (5, len(get_trials(5)))
    assert_allclose(actual.model.predict(HELD_OUT_TABLE).lower, expected.model.predict(HELD_OUT_TABLE).lower)


def test_calibrate_rejects_only_stored_results(model):
    calibrated = calibrate(model, get_trials(5)).model
    with pytest.raises(InputError, match="already contains all of these results"):
        calibrate(calibrated, get_trials(2))


def test_calibrate_other_lab_discards_previous_trials(model):
    second = calibrate(calibrate(model, get_trials(5), lab="A").model, get_trials(2), lab="B")
    assert second.model.to_bytes() == calibrate(model, get_trials(2), lab="B").model.to_bytes()
    assert "results of A are left out" in second.format_summary()[-1]


def test_calibrate_known_source_adds_training_rows(model):
    calibrated = calibrate(model, get_trials(3).assign(lab="lab 4")).model
    assert (calibrated.lab, len(calibrated.data.metadata.source_names)) == ("lab 4", 12)
    assert len(calibrated.state.training_data) == len(model.data) + len(get_trials(3))
    assert calibrated.predict(HELD_OUT_TABLE).interval.iloc[0] == "a new mix"


def test_calibrate_uses_lab_residuals_with_20_trials(model):
    estimate = calibrate(model, get_trials(20)).model.estimate(model.data.new_rows(model.data.values[:1]))
    assert (estimate.interval[0], estimate.has_enough_groups) == ("a new mix in the calibrated lab", True)


def test_calibrate_single_trial_has_no_after_rmse(tmp_path):
    general = fit_toy_model(tmp_path, "linear", source=[])
    result = calibrate(general, get_trials(1))
    assert result.after is None
    assert "or more after" in result.format_summary()[1]
    actual, uncalibrated = result.model.predict(HELD_OUT_TABLE), general.predict(HELD_OUT_TABLE)
    assert (actual.upper - actual.lower).mean() > 0.8 * (uncalibrated.upper - uncalibrated.lower).mean()


def test_calibrate_shifts_signed_target(tmp_path):
    table = make_toy_table(72, 12)
    general = fit_toy_model(tmp_path, "linear", table.assign(strength=table.strength - 40))
    lab = LAB_TABLE.assign(strength=LAB_TABLE.strength / 0.8 - 52)
    assert compute_rmse(calibrate(general, lab[MIX_IDS < 5]).model, lab) < 0.5 * compute_rmse(general, lab)


def test_lab_correction_fits_power_law():
    predicted = np.linspace(15, 80, 5000)
    measured = 1.3 * predicted**0.9
    correction = LabCorrection.from_target(predicted).fit(predicted, measured, np.arange(5000))
    assert_allclose(correction(predicted), measured, rtol=1e-3)


def test_lab_correction_estimates_variance_components():
    rng, lab, predicted = np.random.default_rng(0), np.arange(4000) // 10, np.full(4000, 40.0)
    measured = predicted * np.exp(rng.normal(0, 0.08, 400)[lab] + rng.normal(0, 0.2, 4000))
    result = LabCorrection.from_target(measured).fit_prior(
        ConformalResiduals(measured, predicted, lab, np.arange(4000))
    )
    assert_allclose([result.between_labs, result.within_lab], [0.08, 0.2], atol=0.01)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"strength": lambda table: table.strength * 145}, "Check that 'strength' is in MPa"),
        ({"strength": 0}, "is not above zero"),
        ({"strength": np.nan}, "no row has a measured"),
        ({"lab": lambda table: table.age}, "names several sources"),
    ],
)
def test_calibrate_rejects_invalid_trials(model, columns, message):
    with pytest.raises(InputError, match=message):
        calibrate(model, get_trials(3).assign(**columns))


def test_fit_revalidates_calibrated_model(tmp_path, model):
    calibrated = calibrate(model, get_trials(3), out=tmp_path / "own.concrete").model
    revalidated = fit(tmp_path / "own.concrete", jobs=0)
    assert revalidated.lab == calibrated.lab
    assert_allclose(
        revalidated.predict(HELD_OUT_TABLE).predicted, calibrated.predict(HELD_OUT_TABLE).predicted
    )
