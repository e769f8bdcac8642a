"""Saved models and results that release 0.1.0 wrote must open in every later release.

Never regenerate the files in this directory: they represent the files that users have. They come from a
synthetic table of 49 rows, with labels that need escaping in CSV, a derived feature that is 0/0 in some
rows, and a test that two sources repeat. `expected.json` holds that release's predictions.
"""

import io
import json
import shutil
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import TypeAdapter

from concrete_lab import Results, compare, export_tables, fit, load_model, write_report
from concrete_lab.saved_model.storage.serialization import deserialize_state
from concrete_lab.storage.run_record import RunRecord

DIRECTORY = Path(__file__).parent
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
# XGBoost changed its row and column sampling after 3.2, and PyTorch promises no equal results.
# `auto` has become monotone.
MAY_DRIFT = ("xgboost_", "pinn", "auto")


@pytest.fixture
def plugin_package(tmp_path, monkeypatch):
    (metadata := tmp_path / "p-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: p\nVersion: 1\n")
    entry_point = "[concrete_lab.regressors]\nkernel_ridge = sklearn.kernel_ridge:KernelRidge\n"
    (metadata / "entry_points.txt").write_text(entry_point)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])


@pytest.fixture
def results_directory(tmp_path):
    shutil.unpack_archive(DIRECTORY / "results.zip", tmp_path)
    return tmp_path / "first"


@pytest.mark.parametrize("name", EXPECTED["predictions"])
def test_load_model_opens_format_1(name, request):
    if name == "pinn":
        pytest.importorskip("torch")
    if name == "plugin":
        request.getfixturevalue("plugin_package")
    path, messages = DIRECTORY / "models" / f"{name}.concrete", []
    model = load_model(path, messages.append)
    with zipfile.ZipFile(path) as archive:
        rows = pd.read_csv(io.BytesIO(archive.read("rows.csv")))
        summary = json.loads(archive.read("model.json"))["summary"]
    assert_array_equal(model.data.target, rows["target"])
    assert_array_equal(model.data.values, rows.filter(like="input_"))
    assert model.lab == summary["lab"]

    predictions, expected = model.predict(EXPECTED["mixes"]), EXPECTED["predictions"][name]
    if any("validated again" in message for message in messages):
        assert name.startswith(MAY_DRIFT)
        assert_allclose(predictions["predicted"], expected["predicted"], rtol=0.25)
    else:
        assert_allclose(predictions["predicted"], expected["predicted"], atol=0.2)
        assert_allclose(
            [scores["rmse"] for scores in model.validation],
            [scores["rmse"] for scores in summary["validation"]],
        )
        # With fewer than nine sources, an interval now also allows for the differences between laboratories.
        assert (predictions["lower"] - 0.2 <= expected["lower"]).all()
        assert (predictions["upper"] + 0.2 >= expected["upper"]).all()


def test_fit_upgrades_format_1_model(tmp_path, empty_cache):
    path = DIRECTORY / "models" / "auto_calibrated.concrete"
    with pytest.warns(UserWarning, match="moved its predictions by up to"):
        fit(path, out=tmp_path / "new.concrete", jobs=0)
    expected, actual = deserialize_state(path), load_model(tmp_path / "new.concrete", pytest.fail).state
    assert actual.fitted is not None
    assert_array_equal(actual.data.values, expected.data.values)
    assert_array_equal(actual.trials.target, expected.trials.target)


def test_results_load_reads_format_1(results_directory):
    results = Results.load(results_directory)
    assert set(results.summary["model"]) == {"=ridge", "'tree", "stack"}
    assert set(results.table("samples")["input:curing"]) == {"wet", "-5C air", "'quoted"}
    assert set(results.table("samples")["source"]) == {f"=lab {index}" for index in range(6)}


def test_run_record_type_accepts_format_1(results_directory):
    TypeAdapter(RunRecord).validate_python(Results.load(results_directory).record, strict=True)


def test_export_tables_reads_format_1(results_directory):
    expected = pd.read_csv(results_directory / "tables/spread.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv(export_tables(Results.load(results_directory)) / "spread.csv"), expected
    )


def test_compare_reads_format_1(results_directory):
    comparison = json.dumps(compare([results_directory, results_directory.with_name("second")]))
    assert all(name in comparison for name in ("first", "second", "=ridge"))


def test_write_report_reads_format_1(results_directory):
    page = write_report(results_directory, jobs=0).read_text("utf-8")
    assert "=ridge" in page
    assert "-5C air" in (results_directory / "figures/error_by_input-curing.csv").read_text()
