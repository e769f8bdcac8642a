"""Workbook output, read back with openpyxl, which shares no code with the writer."""

import io
import math
import zipfile

import openpyxl
import pandas as pd
import pytest

from concrete_lab import InputError, calibrate, design
from concrete_lab.storage.workbook_format import MAX_TEXT_LENGTH, format_workbook
from support import mix_design
from support.toy_study import invoke_cli

MIX = {"cement": 280, "slag": 90, "water": 175, "sp": 3.3, "coarse": 1020, "fine": 805, "age": 28}
SPEC = mix_design.make_spec(search={"population": 20, "generations": 4})


def read_columns(source):
    sheet = openpyxl.load_workbook(source).active
    return {header.value: [cell.value for cell in cells] for header, *cells in sheet.iter_cols()}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mix_design.fit_default_model(tmp_path_factory.getbasetemp())


@pytest.fixture
def run_predict(model, tmp_path):
    model.save(tmp_path / "model.concrete")
    return lambda *arguments: invoke_cli("predict", "model.concrete", *arguments, cwd=tmp_path)


def test_format_workbook_preserves_cell_types():
    content = format_workbook({"values": [1.5, None, math.nan, True, "007", math.inf, -3]}, "sheet")
    assert read_columns(io.BytesIO(content)) == {"values": [1.5, None, None, True, "007", "inf", -3]}


@pytest.mark.parametrize("text", ["=1+1", "{=A1}", "@plant", "-5C", "https://example.com", "<r>a & b</r>"])
def test_format_workbook_writes_text_literally(text):
    sheet = openpyxl.load_workbook(io.BytesIO(format_workbook({text: [text]}, "sheet"))).active
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]] == [(text, "s", None)] * 2


def test_format_workbook_has_no_current_timestamp():
    archive = zipfile.ZipFile(io.BytesIO(format_workbook({"a": [1]}, "sheet")))
    assert {member.date_time[0] for member in archive.infolist()} == {1980}
    assert archive.read("docProps/core.xml").count(b"1980-01-01T00:00:00Z") == 2


def test_format_workbook_rejects_text_above_limit():
    with pytest.raises(InputError, match="32,768 characters in one cell"):
        format_workbook({"a": ["x" * (MAX_TEXT_LENGTH + 1)]}, "sheet")


def test_predict_writes_numbers_as_numeric_cells(run_predict, model, tmp_path):
    labels = {"code": ["007", "8"], "series": ["1.1", "1.10"], "remark": ["=1+1", "2"]}
    table = pd.DataFrame([MIX, MIX]).assign(slump=[90.5, None], **labels)
    table.to_csv(tmp_path / "mixes.csv", sep=";", decimal=",", index=False)
    assert run_predict("mixes.csv", "--out", "out.XLSX").returncode == 0
    columns = read_columns(tmp_path / "out.XLSX")
    assert (columns["sp"], columns["slump"], columns["in_domain"]) == ([3.3] * 2, [90.5, None], [True] * 2)
    assert {name: columns[name] for name in labels} == labels
    assert columns["predicted"] == pytest.approx(
        list(model.predict(tmp_path / "out.XLSX").predicted), rel=1e-5
    )


@pytest.mark.parametrize(("name", "message"), [("out.xlsx", "File exists"), ("out.ods", "Use .xlsx or .csv")])
def test_predict_rejects_existing_or_unsupported_output(run_predict, tmp_path, name, message):
    pd.DataFrame([MIX]).to_csv(tmp_path / "mixes.csv", index=False)
    (tmp_path / name).write_text("user data")
    process = run_predict("mixes.csv", "--out", name)
    assert process.returncode == 2 and message in process.stderr
    assert (tmp_path / name).read_text() == "user data"


@pytest.fixture(scope="module")
def filled_trials(model, tmp_path_factory):
    """A design, and the path of its trials.xlsx with two strengths filled in."""
    path = tmp_path_factory.mktemp("design") / "trials.xlsx"
    result = design(model, SPEC, out=path.parent)
    workbook = openpyxl.load_workbook(path)
    column_number = list(result.trials.columns).index("strength") + 1
    for row_number, strength in ((2, 44.5), (3, 46)):
        workbook.active.cell(row_number, column_number, strength)
    workbook.save(path)
    return result, path


def test_trial_workbook_has_values_of_trial_table(filled_trials):
    result, _ = filled_trials
    assert read_columns(io.BytesIO(result.to_trial_workbook())) == result.tables["trials"]


def test_calibrate_reads_filled_trial_workbook(model, filled_trials):
    result, path = filled_trials
    trials = calibrate(model, path).model.trials
    assert list(trials.strength) == [44.5, 46]
    assert list(trials.cement) == pytest.approx(list(result.trials.cement[:2]))


def test_design_keeps_filled_trial_workbook(model, filled_trials):
    result, path = filled_trials
    expected = path.read_bytes()
    with pytest.raises(InputError, match=r"trials\.xlsx was changed"):
        design(model, SPEC, out=path.parent)
    with pytest.raises(InputError, match=r"trials\.xlsx was changed"):
        result.save(path.parent)
    assert path.read_bytes() == expected
