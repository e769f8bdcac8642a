"""Validating, listing, replacing and preserving a model's trial results."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import concrete_lab
from concrete_lab import InputError, calibrate, fit, load_model
from support import mix_design
from support.toy_study import invoke_cli

TRIALS = mix_design.make_mix_table(6, seed=1).drop(columns="slump").tail(6).reset_index(drop=True)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mix_design.fit_default_model(tmp_path_factory.getbasetemp())


@pytest.fixture
def calibrated_path(model, tmp_path):
    calibrate(model, TRIALS.head(4), out=tmp_path / "plant.concrete")
    return tmp_path / "plant.concrete"


def change_cell(column, value, row=2):
    trials = TRIALS.copy()
    trials.loc[row - 1, column] = value
    return trials


def make_config(directory, table):
    table.to_csv(directory / "data.csv", index=False)
    dataset = {"path": str(directory / "data.csv"), "target": "strength", "age": "age"}
    return {"dataset": dataset | {"constituents": mix_design.CONSTITUENTS}, "models": {"linear": "linear"}}


@pytest.mark.parametrize(
    ("column", "value"),
    [("strength", 4.2), ("strength", 569), ("strength", 140), ("cement", 37.2), ("water", 1750)],
)
def test_calibrate_rejects_a_mistyped_value(model, column, value):
    with pytest.raises(InputError, match=rf"row 2: '?{column}'? is {value}") as error:
        calibrate(model, change_cell(column, value))
    assert error.value.rows == [2]


def test_calibrate_rejects_a_single_mistyped_trial(model):
    with pytest.raises(InputError, match=r"row 1: 'strength' is 4\.2 MPa"):
        calibrate(model, TRIALS.head(1).assign(strength=4.2))


@pytest.mark.parametrize("factor", [0.5, 0.7, 1.5, 2.0])
def test_calibrate_accepts_a_consistent_laboratory_offset(model, factor):
    noise = np.random.default_rng(0).lognormal(0, 0.15, len(TRIALS))
    assert calibrate(model, TRIALS.assign(strength=TRIALS.strength * factor * noise)).rows == len(TRIALS)


def test_calibrate_confirms_only_the_given_rows(model):
    trials = change_cell("strength", 4.2)
    trials.loc[4, "strength"] = 569
    with pytest.raises(InputError) as error:
        calibrate(model, trials, confirm=[2])
    assert error.value.rows == [5]


def test_confirmed_outlier_survives_extension_and_revalidation(model, tmp_path):
    trials = change_cell("strength", 4.2)
    first = calibrate(model, trials.head(3), confirm=[2]).model
    calibrate(first, trials, out=tmp_path / "plant.concrete")
    assert_allclose(fit(tmp_path / "plant.concrete", jobs=0).trials.strength, trials.strength)


@pytest.mark.parametrize("value", [np.nan, 0])
@pytest.mark.parametrize("column", ["cement", "water", "coarse", "fine", "age"])
def test_calibrate_rejects_an_incomplete_trial_even_if_confirmed(model, column, value):
    with pytest.raises(InputError, match=f"row 2: (the )?{column} is"):
        calibrate(model, change_cell(column, value), confirm=[2])


def test_calibrate_gives_each_row_its_own_reason(model):
    trials = change_cell("water", 230)
    trials.loc[0, "age"] = 56
    notes = "\n".join(calibrate(model, trials).notes)
    assert "row 1: age is above" in notes
    assert "row 2: water is above" in notes


def test_trials_lists_the_results_by_number(model, calibrated_path):
    assert model.trials.empty
    trials = load_model(calibrated_path).trials
    assert list(trials.index) == [1, 2, 3, 4]
    assert_allclose(trials, TRIALS.head(4))


def test_remove_trials_equals_calibrating_without_them(model, calibrated_path):
    result = concrete_lab.remove_trials(calibrated_path, [2], out=calibrated_path)
    expected = calibrate(model, TRIALS.iloc[[0, 2, 3]]).model
    assert_allclose(result.predict(TRIALS).lower, expected.predict(TRIALS).lower)
    assert len(load_model(calibrated_path).trials) == 3


def test_remove_trials_of_all_results_restores_the_model(model, calibrated_path):
    result = concrete_lab.remove_trials(calibrated_path, [1, 2, 3, 4])
    assert result.lab is None
    assert result.predict(TRIALS).equals(model.predict(TRIALS))


@pytest.mark.parametrize("number", [0, 5, -1])
def test_remove_trials_rejects_an_unknown_number(calibrated_path, number):
    with pytest.raises(InputError, match=f"no trial {number}"):
        concrete_lab.remove_trials(calibrated_path, [number])


def test_replace_trials_equals_calibrating_general_model(model, calibrated_path):
    result = calibrate(calibrated_path, TRIALS.tail(3), replace_trials=True).model
    assert result.to_bytes() == calibrate(model, TRIALS.tail(3)).model.to_bytes()


@pytest.mark.parametrize("writer", ["calibrate", "fit", "refit", "save", "remove_trials"])
def test_writers_refuse_to_lose_trial_results(model, calibrated_path, tmp_path, writer):
    model.save(tmp_path / "general.concrete")
    writers = {
        "calibrate": lambda out: calibrate(model, TRIALS.tail(3), out=out),
        "fit": lambda out: fit(make_config(tmp_path, mix_design.make_mix_table(20)), out=out, jobs=0),
        "refit": lambda out: fit(tmp_path / "general.concrete", out=out, jobs=0),
        "save": model.save,
        "remove_trials": lambda out: concrete_lab.remove_trials(
            calibrate(model, TRIALS.tail(3)).model, [1], out=out
        ),
    }
    content = calibrated_path.read_bytes()
    with pytest.raises(InputError, match="holds 4 trial results, and replacing it would lose"):
        writers[writer](calibrated_path)
    assert calibrated_path.read_bytes() == content


def test_calibrate_overwrites_a_subset_of_its_trials(model, calibrated_path):
    calibrate(model, TRIALS, out=calibrated_path)
    assert len(load_model(calibrated_path).trials) == 6


def test_fit_overwrites_trials_that_its_table_contains(calibrated_path, tmp_path):
    fit(
        make_config(tmp_path, pd.concat([mix_design.make_mix_table(20), TRIALS])), out=calibrated_path, jobs=0
    )
    assert len(load_model(calibrated_path).data) == 46


def test_save_discards_trials_on_request(model, calibrated_path):
    model.save(calibrated_path, discard_trials=True)
    assert load_model(calibrated_path).lab is None


def test_cli_lists_edits_and_replaces_trials(model, calibrated_path, tmp_path):
    listing = pd.read_csv(io.StringIO(invoke_cli("trials", calibrated_path, cwd=tmp_path).stdout))
    listing.loc[1, "strength"] = 4.2
    listing.to_csv(tmp_path / "edited.csv", index=False)
    model.save(tmp_path / "general.concrete")
    options = ["--out", calibrated_path, "--replace-trials", "--confirm", 2]
    invoke_cli("calibrate", tmp_path / "general.concrete", tmp_path / "edited.csv", *options, cwd=tmp_path)
    invoke_cli("trials", calibrated_path, "--remove", 1, "--out", calibrated_path, cwd=tmp_path)
    assert_allclose(load_model(calibrated_path).trials.strength, listing.strength[1:])


def test_cli_fit_discards_trials_on_request(model, calibrated_path, tmp_path):
    model.save(tmp_path / "general.concrete")
    invoke_cli(
        "fit",
        tmp_path / "general.concrete",
        "--out",
        calibrated_path,
        "--discard-trials",
        "--jobs",
        0,
        cwd=tmp_path,
    )
    assert load_model(calibrated_path).lab is None
