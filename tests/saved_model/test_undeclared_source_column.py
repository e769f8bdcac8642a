"""A source column in the inputs of a model whose recipe declares none."""

import json

import pytest
from numpy.testing import assert_allclose

from concrete_lab import InputError, calibrate, fit, load_model
from support.general_mixes import add_strength, make_mixes

TRIALS = add_strength(make_mixes(4), level=1.25)


@pytest.mark.parametrize("header", ["source", "Laboratory", "Lab name"])
def test_calibrate_rejects_multiple_laboratories(header):
    with pytest.raises(InputError, match=r"several sources \(North.*South.*--lab"):
        calibrate("general", TRIALS.assign(**{header: ["North", "North", "South", "South"]}))


def test_predict_applies_calibration_only_to_calibrated_laboratory():
    model, mixes = calibrate("general", TRIALS.assign(lab="North")).model, make_mixes(2, seed=1)
    columns = ["predicted", "lower", "upper", "lower_bound"]
    actual = model.predict(mixes.assign(lab=["north", "South"]))[columns]
    assert model.lab == "North"
    assert_allclose(actual.iloc[0], model.predict(mixes)[columns].iloc[0])
    assert_allclose(actual.iloc[1], load_model("general").predict(mixes)[columns].iloc[1])


def test_trained_model_without_sources_reads_laboratory_column(tmp_path):
    add_strength(make_mixes(40, seed=2), level=1.0).to_csv(tmp_path / "mixes.csv", index=False)
    materials = {"cement": "cement", "water": "water"}
    dataset = {"path": str(tmp_path / "mixes.csv"), "target": "strength", "constituents": materials}
    (tmp_path / "config.yaml").write_text(
        json.dumps({"dataset": dataset, "models": {"ridge": {"type": "ridge"}}})
    )
    original = fit(tmp_path / "config.yaml")
    with pytest.raises(InputError, match="several sources"):
        calibrate(original, TRIALS.assign(lab=["North", "North", "South", "South"]))
    model, mixes = calibrate(original, TRIALS.assign(lab="North")).model, make_mixes(2, seed=1)
    actual = model.predict(mixes.assign(lab=["North", "South"]))
    assert actual["predicted"][0] == pytest.approx(model.predict(mixes)["predicted"][0])
    assert actual["predicted"][1] == pytest.approx(original.predict(mixes)["predicted"][1])
    assert actual["interval"][0] != actual["interval"][1]


def test_predict_applies_unnamed_calibration_to_every_row():
    model, mixes = calibrate("general", TRIALS).model, make_mixes(2, seed=1)
    actual = model.predict(mixes.assign(plant="North"))
    assert_allclose(actual["predicted"], model.predict(mixes)["predicted"])
    assert "Not used, as the model names no laboratory: 'plant'." in actual.attrs["notes"]
