"""The fitted state in a model file, which replaces the refit on loading and on calibration."""

import hashlib
import io
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from concrete_lab import InputError, calibrate, fit, load_model, remove_trials
from concrete_lab.models.pipeline import Pipeline
from concrete_lab.saved_model.storage import fitted_state, model_file
from concrete_lab.saved_model.training import make_job_builder
from support.toy_study import make_toy_recipe, make_toy_table

MIXES = make_toy_table(12, 1, seed=3).drop(columns="lab")
TRIALS = MIXES.iloc[:7].assign(strength=lambda table: 0.8 * table.strength)
PREPARE = {"winsorize": {}, "select": "aic", "scale": "standard", "derived": {"ratio": "water / cement"}}


def fit_toy_model(directory, model_type, params=None, **config):
    dataset = make_toy_recipe(directory, make_toy_table(36, 6), descriptors=["curing"])
    models = {"m": {"type": model_type, "params": params or {}}}
    return fit({"dataset": dataset, "models": models, "intervals": {"folds": 2}} | config, jobs=0)


@pytest.fixture(scope="module")
def auto_model(tmp_path_factory):
    return fit_toy_model(tmp_path_factory.mktemp("toy"), "auto")


@pytest.fixture(scope="module")
def booster_model(tmp_path_factory):
    return fit_toy_model(tmp_path_factory.mktemp("toy"), "lightgbm", {"n_estimators": 3})


def replace_member(content, name, transform, update_checksum=True):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    header, members[name] = json.loads(members.pop("model.json")), transform(members[name])
    if update_checksum:
        header["fitted_checksums"][name] = hashlib.sha256(members[name]).hexdigest()
    return model_file.build_archive(header, members)


@pytest.mark.parametrize(
    ("model_type", "params", "prepare"),
    [
        ("auto", {}, PREPARE),
        ("xgboost", {"n_estimators": 20}, PREPARE),
        ("xgboost", {"n_estimators": 20, "objective": "reg:gamma"}, {}),
        ("lightgbm", {"n_estimators": 20, "min_child_samples": 3}, {}),
        ("catboost", {"iterations": 20}, {}),
    ],
)
def test_load_model_reproduces_fit_without_refit(tmp_path, monkeypatch, model_type, params, prepare):
    model = fit_toy_model(tmp_path, model_type, params, prepare=prepare)
    builder, rows = make_job_builder(model.state), model.read_mixes(MIXES).dataset
    expected = builder.pipeline.fit(builder.spec, model.data, model.state.inner_splitter).predict(rows)
    monkeypatch.setenv("CONCRETE_CACHE", str(tmp_path / "empty_cache"))
    monkeypatch.setattr(Pipeline, "fit", None)
    loaded = load_model(content := model.to_bytes(), pytest.fail)
    assert_allclose(loaded.predict_values(rows), expected, rtol=1e-5)
    assert_array_equal(loaded.predict_values(rows), model.predict_values(rows))
    assert loaded.to_bytes() == content


@pytest.mark.parametrize(
    ("model_type", "params"),
    [
        ("xgboost", {"booster": "gblinear"}),
        ("lightgbm", {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
    ],
)
def test_fit_stores_no_state_unless_trees_reproduce_booster(tmp_path, model_type, params):
    assert fit_toy_model(tmp_path, model_type, params | {"n_estimators": 3}).state.fitted is None


def test_fit_stores_no_state_above_limit(tmp_path, monkeypatch):
    monkeypatch.setitem(fitted_state.MAX_MEMBER_BYTES, "fitted.bin", 100)
    assert fit_toy_model(tmp_path, "lightgbm", {"n_estimators": 3}).state.fitted is None


def test_load_model_rejects_state_above_limit(auto_model, monkeypatch):
    monkeypatch.setitem(fitted_state.MAX_MEMBER_BYTES, "fitted.bin", 100)
    with pytest.raises(InputError, match=r"fitted\.bin exceeds the limit"):
        load_model(auto_model.to_bytes())


def test_load_model_rejects_state_with_wrong_checksum(auto_model):
    content = replace_member(auto_model.to_bytes(), "fitted.bin", lambda body: body[::-1], False)
    with pytest.raises(InputError, match=r"fitted\.bin does not match its checksum"):
        load_model(content)


@pytest.mark.parametrize("fixture_name", ["auto_model", "booster_model"])
@pytest.mark.parametrize(
    ("name", "transform"),
    [
        ("fitted.bin", lambda body: body[:-8]),
        ("fitted.bin", lambda body: bytes(len(body))),  # makes each tree a cycle
        ("fitted.bin", lambda body: b"\x7f" * len(body)),
        ("fitted.json", lambda body: b"[{}, null]"),
        ("fitted.json", lambda body: body.replace(b'"float64"', b'"object"')),
        ("fitted.json", lambda body: body.replace(b'"shape": [', b'"shape": [99999999, ')),
    ],
)
def test_load_model_rejects_invalid_state(request, fixture_name, name, transform):
    content = request.getfixturevalue(fixture_name).to_bytes()
    with pytest.raises(InputError, match="is corrupt"):
        load_model(replace_member(content, name, transform))


@pytest.mark.parametrize("fixture_name", ["auto_model", "booster_model"])
def test_calibrate_and_remove_trials_keep_fit(request, fixture_name, monkeypatch, empty_cache):
    model = request.getfixturevalue(fixture_name)
    monkeypatch.setattr(Pipeline, "fit", None)
    calibrated = load_model(calibrate(model, TRIALS).model.to_bytes(), pytest.fail)
    assert (calibrated.predict(MIXES).predicted < model.predict(MIXES).predicted).mean() > 0.9
    assert remove_trials(calibrated, calibrated.trials.index).predict(MIXES).equals(model.predict(MIXES))


def test_calibrate_known_source_refits(auto_model):
    calibrated = calibrate(auto_model, TRIALS, lab="lab 2").model
    assert len(calibrated.state.training_data) == len(auto_model.data) + len(TRIALS)
    errors = [
        abs(model.predict(TRIALS, source="lab 2").predicted - TRIALS.strength)
        for model in (calibrated, auto_model)
    ]
    assert errors[0].mean() < errors[1].mean()


def test_fit_trial_simulation_does_not_read_scored_targets(auto_model, tmp_path):
    simulation = auto_model.state.get_out_of_fold("new_source", 3)
    is_changed = auto_model.data.source[simulation.indices] == 0
    table = make_toy_table(36, 6)
    table.loc[auto_model.data.row[simulation.indices[is_changed]] - 1, "strength"] += 15
    config = {"dataset": make_toy_recipe(tmp_path, table, descriptors=["curing"]), "intervals": {"folds": 2}}
    actual = fit(config | {"models": {"m": "auto"}}, jobs=0).state.get_out_of_fold("new_source", 3)
    assert len(np.unique(auto_model.data.mix[simulation.indices[is_changed]])) == 3
    assert_array_equal(actual.predicted[is_changed], simulation.predicted[is_changed])
