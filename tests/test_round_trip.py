"""Every CSV file that the product writes round-trips, and its text is never a spreadsheet formula."""

import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import concrete_lab
from concrete_cli.commands import predict
from concrete_lab.config.yaml_tree import format_yaml, parse_tree
from concrete_lab.data.readers.table import read_table
from concrete_lab.saved_model.prediction_tables import format_prediction_csv
from concrete_lab.storage.csv_format import format_csv, read_csv
from support import mix_design
from support.toy_study import make_toy_config, make_toy_table

LABELS = ["-5C air", "=x", "'quoted", "@plant", "+20, wet"]
HEADER = "=curing"
TEXT = st.text("=+-@'\",;|\t\n aN1é", min_size=1, max_size=6)
WORDS = st.text("=+-@'\",;|aé", max_size=5).map(lambda prefix: prefix + "b")


def parse_csv(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def save_workbook(rows, path):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trip")


@pytest.fixture(scope="module")
def model(directory):
    table = mix_design.make_mix_table(60)
    table[HEADER] = np.resize(LABELS, len(table))
    return mix_design.fit_table_model(table, directory / "lab.csv", conditions=[HEADER], categorical=[HEADER])


@given(TEXT, st.lists(st.tuples(TEXT, st.floats(allow_nan=False)), min_size=1, max_size=4))
def test_read_csv_inverts_format_csv(header, rows):
    labels, values = map(list, zip(*rows, strict=True))
    content = format_csv({header: labels, "value": values})
    assert not any(row[0].lstrip().startswith(("=", "+", "-", "@")) for row in parse_csv(content))
    assert read_csv(content, [header]).to_dict("list") == {header: labels, "value": values}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@given(header=WORDS, labels=st.lists(WORDS, min_size=1, max_size=4))
def test_read_table_inverts_format_prediction_csv(directory, suffix, header, labels):
    frame = pd.DataFrame({header: labels, "cement": 300.5, "water": 180.0, "temperature": -5.0})
    path, content = directory / f"sheet.{suffix}", format_prediction_csv(frame)
    if suffix == "csv":
        path.write_bytes(content)
    else:
        save_workbook(parse_csv(content), path)
    table = read_table(path)
    assert table.column_names == list(frame.columns)
    assert list(table.get_column(header)) == labels


@given(st.dictionaries(WORDS, TEXT | st.sampled_from(["1e3", "-.5", "nULL", "no", "007", 1e-5, 40, None])))
def test_parse_tree_inverts_format_yaml(inputs):
    assert parse_tree(format_yaml({"inputs": inputs}), "spec", Path()).to_python() == {"inputs": inputs}


@pytest.mark.parametrize("use_pandas", [False, True])
def test_calibrate_reads_design_trials(model, tmp_path, use_pandas):
    spec = mix_design.make_spec(inputs={HEADER: "-5C air"}, search={"population": 20, "generations": 4})
    trials = pd.read_csv(io.BytesIO(concrete_lab.design(model, spec).to_csv_files()["trials.csv"]))
    assert set(trials[f"'{HEADER}"]) == {"'-5C air"}
    trials["strength"] = 45.0
    trials.to_csv(tmp_path / "trials.csv", index=False)
    calibrated = concrete_lab.calibrate(model, trials if use_pandas else tmp_path / "trials.csv").model
    rows = concrete_lab.load_model(calibrated.to_bytes()).state.trials
    index = rows.column_names.index(HEADER)
    assert {rows.columns[index].categories[int(code)] for code in rows.values[:, index]} == {"-5C air"}


def test_predict_reads_own_output(model, directory, tmp_path):
    expected = model.predict(directory / "lab.csv")
    (tmp_path / "predicted.csv").write_bytes(format_prediction_csv(expected))
    actual = model.predict(tmp_path / "predicted.csv")
    assert list(actual[HEADER][: len(LABELS)]) == LABELS
    assert actual["predicted"].equals(expected["predicted"])


def test_predict_command_writes_only_new_file(model, directory, tmp_path):
    model.save(model_path := tmp_path / "model.concrete")
    mixes_path, output_path = directory / "lab.csv", tmp_path / "predicted.csv"
    predict.command(model_path, mixes_path, out=output_path)
    with pytest.raises(concrete_lab.InputError, match="File exists"):
        predict.command(model_path, mixes_path, level=0.5, out=output_path)
    assert output_path.read_bytes() == format_prediction_csv(model.predict(mixes_path))


def test_results_table_keeps_numeric_names_as_text(tmp_path):
    table = make_toy_table().replace({"curing": {"wet": "007", "air": "1e3"}})
    models = {"01": "linear", "02": "mean", "03": {"type": "stack", "base": ["01", "02"]}}
    config = make_toy_config(tmp_path, table, models=models, comparisons={"diversity": True})
    config["dataset"] |= {"conditions": ["curing"], "categorical": ["curing"]}
    results = concrete_lab.run(config, jobs=0)
    assert set(results.table("samples")["input:curing"]) == {"007", "1e3"}
    assert set(results.table("weights")["base"]) == {"01", "02"}
