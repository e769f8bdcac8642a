"""Model files of the shipped model."""

import io
import json
import zipfile

import pandas as pd
import pytest

from concrete_lab import InputError, calibrate, fit, load_model
from support.general_mixes import add_strength, make_mixes

MIXES = make_mixes(30, seed=1)
TRIALS = add_strength(make_mixes(4), level=1.25)


@pytest.fixture(scope="module")
def calibrated():
    return calibrate("general", TRIALS, lab="Plant").model


def edit_state(content, edit):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(output, "w") as archive:
        document = json.loads(source.read("general.json"))
        edit(document["state"])
        archive.writestr("model.json", source.read("model.json"))
        archive.writestr("general.json", json.dumps(document))
    return output.getvalue()


def test_load_model_announces_file_named_general(calibrated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calibrated.save("general")
    with pytest.warns(UserWarning, match="Loading the file ./general"):
        assert load_model("general").lab == "Plant"


def test_calibrate_refuses_to_lose_stored_trials(calibrated, tmp_path):
    calibrated.save(path := tmp_path / "lab.concrete")
    with pytest.raises(InputError, match="would lose 3"):
        calibrate("general", TRIALS.head(1), out=path)
    assert len(load_model(path).trials) == 4


def test_model_file_round_trips_exactly():
    model = calibrate("general", TRIALS.assign(specimen="cube", curing="water")).model
    loaded, mixes = load_model(model.to_bytes()), MIXES.assign(curing="water")
    pd.testing.assert_frame_equal(loaded.predict(mixes), model.predict(mixes), check_exact=True)
    assert loaded.predict(mixes)["in_domain"].all()
    assert loaded.to_bytes() == model.to_bytes()


def test_model_file_carries_pretrained_state(calibrated):
    def double_efficiencies(state):
        values = state["pretrained"]["efficiencies"]["values"]
        values[:] = [2 * value for value in values]

    with pytest.warns(UserWarning, match="moved by up to"):
        load_model(edit_state(calibrated.to_bytes(), double_efficiencies))


@pytest.mark.parametrize(
    "changes", [{"lab": None}, {"specimen": "prism"}, {"pretrained": {}}, {"trials": {}}, {"centroids": 3}]
)
def test_load_model_rejects_corrupt_state(calibrated, changes):
    with pytest.raises(InputError, match="corrupt"):
        load_model(edit_state(calibrated.to_bytes(), lambda state: state.update(changes)))


def test_fit_rejects_calibrated_general(calibrated, tmp_path):
    calibrated.save(path := tmp_path / "lab.concrete")
    with pytest.raises(InputError, match="no training rows to fit"):
        fit(path, jobs=0)
