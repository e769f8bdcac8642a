"""The model file: its content, and the handling of old, corrupt and existing files."""

import io
import json
import os
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from concrete_lab import InputError, calibrate, fit, load_model
from concrete_lab.saved_model.storage import model_file
from concrete_lab.utils.paths import BUNDLED_RECIPE_DIRECTORY
from support.toy_study import invoke_cli, make_toy_config, make_toy_table, save_config

# Never regenerate it: it represents the files that users have. It contains rows of the bundled table
# (copyright Prof. I-Cheng Yeh), with fictitious source labels.
FORMAT_1_PATH = Path(__file__).with_name("format_1.concrete")
pytestmark = pytest.mark.filterwarnings("ignore:.*Refitting")


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("toy")


@pytest.fixture(scope="module")
def content(data_directory):
    return fit(make_toy_config(data_directory), "linear", jobs=0).to_bytes()


def read_members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edit_member(content, name, transform):
    members, file = read_members(content), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for member_name, body in members.items():
            archive.writestr(member_name, transform(body) if member_name == name else body)
    return file.getvalue()


def replace_header_fields(content, **changes):
    return edit_member(content, "model.json", lambda body: json.dumps(json.loads(body) | changes))


def replace_models(content, **models):
    config = json.loads(read_members(content)["model.json"])["config"]
    return replace_header_fields(content, config=config | {"models": models})


def test_load_model_reproduces_format_1_predictions():
    model = load_model(FORMAT_1_PATH)
    frame = model.predict(pd.read_csv(BUNDLED_RECIPE_DIRECTORY / "uci.csv").iloc[[900]])
    assert (model.lab, frame.interval.iloc[0]) == ("Plant 2", "a new source after 3 trial mixes")
    expected = {"predicted": 43.0166, "lower": 24.6087, "upper": 61.4245, "lower_bound": 23.1822}
    assert_allclose(frame[list(expected)].iloc[0], list(expected.values()), rtol=1e-4)


def test_model_file_contains_plain_text_without_paths(content, data_directory):
    members = read_members(content)
    assert list(members) == ["model.json", "rows.csv", "residuals.csv", "checks.csv"]
    assert all(body.isascii() and data_directory.name.encode() not in body for body in members.values())


def test_model_file_contains_training_rows(content):
    rows = pd.read_csv(io.BytesIO(read_members(content)["rows.csv"]))
    assert list(rows.target) == list(make_toy_table().strength)


def test_model_file_round_trip(content):
    assert load_model(content).to_bytes() == content


def test_load_model_refits_once_with_message(content, empty_cache):
    messages = []
    for _ in range(2):
        load_model(content, messages.append)
    assert len(messages) == 1
    assert "Refitting" in messages[0]


@pytest.fixture
def drifted_content(content):
    """The residuals and check predictions of a linear model, with the parameters of a ridge model."""
    changed = replace_models(content, linear={"type": "ridge", "params": {"alpha": 100}})
    return replace_header_fields(changed, versions={"numpy": "0.1"})


def test_load_model_revalidates_after_drift(content, drifted_content, data_directory, tmp_path):
    (path := tmp_path / "m.concrete").write_bytes(drifted_content)
    config = make_toy_config(data_directory, models={"ridge": {"type": "ridge", "params": {"alpha": 100}}})
    expected, check_rows, messages = fit(config, jobs=0), load_model(content).state.check_rows, []
    model = load_model(path, messages.append)
    assert model.validation == expected.validation
    assert model.predict(make_toy_table(3)).equals(expected.predict(make_toy_table(3)))
    drift = np.abs(expected.predict_values(check_rows) - check_rows.target).max()
    assert f"by up to {drift:.3g} MPa (changed versions: numpy 0.1 to {np.__version__})" in messages[-1]
    assert (model.path, path.read_bytes()) == (path, drifted_content)


@pytest.mark.parametrize("revalidate", [load_model, partial(fit, jobs=0)], ids=["load_model", "fit"])
@pytest.mark.filterwarnings("ignore:.*validated again")
def test_revalidation_keeps_larger_error_of_each_scenario(content, data_directory, tmp_path, revalidate):
    model = load_model(content)
    new_mix, *others = model.state.out_of_fold
    # Only the first stored scenario is worse than the ridge model's.
    state = replace(model.state, out_of_fold=(replace(new_mix, predicted=new_mix.predicted + 20), *others))
    stored, ridge = replace(model, state=state), {"type": "ridge", "params": {"alpha": 100}}
    (path := tmp_path / "m.concrete").write_bytes(replace_models(stored.to_bytes(), linear=ridge))
    refitted = fit(make_toy_config(data_directory, models={"ridge": ridge}), jobs=0)
    assert revalidate(path).validation == [stored.validation[0], *refitted.validation[1:]]


def test_load_model_caches_revalidation(drifted_content, monkeypatch):
    messages = []
    expected = load_model(drifted_content, messages.append)
    monkeypatch.setattr("concrete_lab.saved_model.loading.revalidate_model", None)
    assert load_model(drifted_content, messages.append).to_bytes() == expected.to_bytes()
    assert messages[-1] == messages[-2]


def test_load_model_rejects_newer_format(content):
    with pytest.raises(InputError, match=r"newer release.*Upgrade"):
        load_model(
            replace_header_fields(content, format_version=model_file.FORMAT_VERSION + 1, something="new")
        )


@given(st.data())
def test_load_model_detects_corruption(content, data):
    offset = data.draw(st.integers(0, len(content) - 1) | st.integers(len(content) - 300, len(content) - 1))
    with pytest.raises(InputError, match="corrupt"):
        load_model(content[:offset])
    try:
        model = load_model(content[:offset] + bytes([content[offset] ^ 0x55]) + content[offset + 1 :])
    except InputError as error:
        assert "corrupt" in str(error)
    else:
        assert model.to_bytes() == content


@pytest.mark.parametrize(
    ("name", "transform"),
    [
        ("model.json", lambda body: b"[" * 100_000),
        ("model.json", lambda body: b"[]"),
        ("model.json", lambda body: body + b" " * model_file.MAX_HEADER_BYTES),
        ("model.json", lambda body: body.replace(b'"role": "age"', b'"role": "era"')),
        ("rows.csv", lambda body: b"".join(body.splitlines(keepends=True)[:9])),
        ("rows.csv", lambda body: body + b"1\n"),
        ("residuals.csv", lambda body: body + b"0,-1,3\n"),
        ("residuals.csv", lambda body: body + b"0,1,nan\n"),
        ("checks.csv", lambda body: b""),
    ],
)
def test_load_model_rejects_invalid_member(content, name, transform):
    with pytest.raises(InputError, match="is corrupt or is not a saved model"):
        load_model(edit_member(content, name, transform))


@pytest.mark.parametrize(
    ("model_config", "message"),
    [
        ({"type": "collections.Counter"}, "unknown model type"),
        ({"type": "lightgbm", "params": {"forcedsplits_filename": "absent"}}, "has no parameter"),
        ({"type": "random_forest", "params": {"n_estimators": 10**9}}, "to refit"),
        ({"type": "ridge", "tune": True}, "cannot request tuning"),
    ],
)
def test_load_model_rejects_unsafe_model_config(content, model_config, message):
    with pytest.raises(InputError, match=message):
        load_model(replace_models(content, linear=model_config))


def test_save_replaces_model_and_keeps_permissions(content, tmp_path):
    model, path = load_model(content), tmp_path / "new" / "m.concrete"
    model.save(path)
    path.chmod(0o600)
    model.save(path)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content, 0o600)


def test_save_does_not_replace_other_files(content, tmp_path):
    model, path = load_model(content), tmp_path / "m.concrete"
    for existing in (
        b"cement,water\n",
        b"",
        replace_header_fields(content, format_version=model_file.FORMAT_VERSION + 1),
    ):
        path.write_bytes(existing)
        with pytest.raises(InputError, match="will not be replaced"):
            model.save(path)
        assert path.read_bytes() == existing


def test_save_rejects_directory(content, tmp_path):
    with pytest.raises(InputError, match="is a directory"):
        load_model(content).save(tmp_path)


def test_calibrate_does_not_overwrite_input_model(content, tmp_path):
    (path := tmp_path / "m.concrete").write_bytes(content)
    (tmp_path / "link").symlink_to(path)
    with pytest.raises(InputError, match="is an input"):
        calibrate(path, make_toy_table(3, 1, seed=2), out=tmp_path / "link")
    assert path.read_bytes() == content


def test_save_keeps_existing_file_on_full_disk(content, tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    model, path = load_model(content), tmp_path / "m.concrete"
    path.write_bytes(FORMAT_1_PATH.read_bytes())
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        model.save(path, discard_trials=True)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == FORMAT_1_PATH.read_bytes()


def test_cli_fit_calibrate_predict_workflow(content, tmp_path, empty_cache):
    save_config(tmp_path, make_toy_config(tmp_path))
    make_toy_table(3, 1, seed=2).drop(columns="lab").to_csv(tmp_path / "trials.csv", index=False)
    fitted = invoke_cli("fit", "toy.yaml", "--model", "linear", "--out", "m", "-j", 0, cwd=tmp_path)
    assert "a new source after 3 trial mixes" in fitted.stdout
    assert "contains the 108 training rows" in fitted.stderr
    members = read_members((tmp_path / "m").read_bytes())
    assert members["residuals.csv"] == read_members(content)["residuals.csv"]

    calibrated = invoke_cli("calibrate", "m", "trials.csv", "--out", "plant", cwd=tmp_path)
    assert "MPa before," in calibrated.stdout
    predicted = invoke_cli("predict", "plant", "trials.csv", "--level", 0.8, cwd=tmp_path)
    assert "Refitting" not in calibrated.stderr + predicted.stderr
    expected = load_model(tmp_path / "plant").predict(tmp_path / "trials.csv", 0.8)
    assert np.allclose(pd.read_csv(io.StringIO(predicted.stdout)).lower, expected.lower)


def test_cli_predict_rejects_swapped_arguments(content, tmp_path):
    (tmp_path / "model").write_bytes(content)
    make_toy_table(3).to_csv(tmp_path / "mixes.csv", index=False)
    result = invoke_cli("predict", "mixes.csv", "model", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: mixes.csv is corrupt or is not a saved model")
