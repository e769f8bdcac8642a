"""The recipe keys `exclude_rows`, `labels`, `pairs` and `replicates`, and the collection of bad cells."""

import io
from functools import partial

import pandas as pd
import pytest
import yaml
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError

from concrete_lab.data.inputs.prediction_inputs import parse_input_records, read_inputs
from concrete_lab.data.loading.derived_columns import list_pair_labels
from concrete_lab.data.loading.loader import build_dataset, load_dataset, select_measured_rows
from concrete_lab.data.readers.bad_cells import collect_bad_cells
from concrete_lab.data.readers.table import read_table
from concrete_lab.errors import InputError
from support.spreadsheets import load_dataset_from_text, make_recipe
from support.toy_study import invoke_cli

CONSTITUENTS = {"cement": "cement", "water": "water"}
PAIRS_HEADER = "cement,water,type 1,amount 1,type 2,amount 2,fc\n"
PAIRS_CSV = PAIRS_HEADER + "300,180,,0,,,30\n280,170,GGBS,90,SF,20,40\n250,160,sf,10,SF,15,50\n"
PAIRS_SETTINGS = {
    "pairs": {"type 1": "amount 1", "type 2": "amount 2"},
    "constituents": CONSTITUENTS | {"GGBS": "slag", "SF": "silica_fume"},
}
REPLICATES_CSV = "cement,water,7d a,7d b,28d a,28d b\n300,180,20,22,30,33\n350,170,,28,x,\n"
REPLICATES_SETTINGS = {
    "replicates": {"7d": ["7d a", "7d b"], "28d": ["28d a", "28d b"]},
    "ages": {"7d": 7, "28d": 28},
}
BAD_CELLS_CSV = "cement,water,fc\n3OO,180,30\n350,-170,4O\n4x0,160,50\n410,150,55\n"


@pytest.fixture
def load_csv(tmp_path):
    return partial(load_dataset_from_text, tmp_path)


def read_new_mixes(recipe, text, require_target=False):
    (path := recipe.path.with_name("new.csv")).write_text(text)
    return read_inputs(path, recipe, load_dataset(recipe), require_target)


def test_pairs_sum_amounts_by_label(load_csv):
    dataset = load_csv(PAIRS_CSV, **PAIRS_SETTINGS)
    assert dataset.values.tolist() == [[300, 180, 0, 0], [280, 170, 90, 20], [250, 160, 0, 25]]


def test_pairs_blank_amount_beside_label_is_missing(load_csv):
    dataset = load_csv(PAIRS_CSV.replace("GGBS,90", "GGBS,") + "200,170,GGBS,99,,,35\n", **PAIRS_SETTINGS)
    assert_array_equal(dataset.to_dict()["GGBS"], [0, nan, 0, 99])


def test_pairs_use_unit_of_amount_header(load_csv):
    text = "cement,water,type,amount (% of cement),fc\n300,180,SP,1%,30\n"
    settings = {"pairs": {"type": "amount (% of cement)"}, "constituents": CONSTITUENTS | {"SP": "admixture"}}
    assert_allclose(load_csv(text, **settings).values, [[300, 180, 3]])


def test_pairs_are_filled_down(load_csv):
    text = PAIRS_HEADER + "280,170,GGBS,90,SF,20,40\n,,,,,,42\n300,180,,,,,30\n"
    assert load_csv(text, fill_down=True, **PAIRS_SETTINGS).to_dict()["GGBS"].tolist() == [90, 90, 0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("300,180,MK,30,,,45", "line 5 .* 'MK' is not a declared input"),
        ("300,180,,30,,,45", "'30' has no type in 'type 1'"),
        ("300,180,SF,-3,SF,9,45", "'-3' is negative"),
    ],
)
def test_pairs_reject_invalid_row(load_csv, row, message):
    with pytest.raises(InputError, match=message) as caught:
        load_csv(f"{PAIRS_CSV}{row}\n", **PAIRS_SETTINGS)
    assert len(caught.value.groups) == 1


def test_list_pair_labels_includes_unnamed_amounts(tmp_path):
    table = read_table(make_recipe(tmp_path, PAIRS_CSV + "300,180,,,,5,45\n").path)
    labels = list_pair_labels(table, PAIRS_SETTINGS["pairs"])
    assert sorted(map(str.lower, labels)) == ["ggbs", "sf", "unnamed type 2"]


def test_read_inputs_applies_pairs(tmp_path):
    recipe = make_recipe(tmp_path, PAIRS_CSV, **PAIRS_SETTINGS)
    inputs = read_new_mixes(recipe, "cement,water,type 1,amount 1\n300,180,SF,25\n")
    assert inputs.dataset.values.tolist() == [[300, 180, 0, 25]]
    assert list(inputs.cells) == ["cement", "water", "type 1", "amount 1"]
    assert not inputs.context.reasons.any()


def test_parse_input_records_accepts_pair_labels_as_columns(tmp_path):
    recipe = make_recipe(tmp_path, PAIRS_CSV, **PAIRS_SETTINGS)
    inputs = parse_input_records(
        [{"cement": 300, "water": 180, "GGBS": 5, "SF": 7}], recipe, load_dataset(recipe)
    )
    assert inputs.dataset.values.tolist() == [[300, 180, 5, 7]]


def test_replicates_are_averaged_at_each_age(load_csv):
    dataset = load_csv(REPLICATES_CSV, **REPLICATES_SETTINGS)
    assert (dataset.age.tolist(), dataset.target.tolist()) == ([7, 28, 7], [21, 31.5, 28])


def test_replicates_use_unit_of_specimen_headers(load_csv):
    text = "cement,water,a (psi),b (psi)\n300,180,4000,4200\n"
    assert load_csv(text, replicates={"fc": ["a (psi)", "b (psi)"]}).metadata.target_unit == "psi"


def test_read_inputs_applies_replicates(tmp_path):
    recipe = make_recipe(tmp_path, REPLICATES_CSV, **REPLICATES_SETTINGS)
    dataset = read_new_mixes(recipe, "cement,water,28d a,28d b\n320,175,40,42\n", require_target=True).dataset
    assert (dataset.values.tolist(), dataset.target.tolist()) == ([[320, 175, 28]], [41])


def test_saved_model_applies_derived_columns(tmp_path):
    def format_row(index, offset=0):
        cement, amount, label = 250 + 7 * index, 10 + index * 13 % 40, ("slag", "SF")[index % 2]
        strength = cement / 10 + amount * (0.1, 0.3)[index % 2] + offset
        return f"{cement},{160 + index * 7 % 30},{label},{amount},{strength - 1},{strength + 1}\n"

    header = "cement,water,type,amount,cube 1,cube 2\n"
    (tmp_path / "mixes.csv").write_text(header + "".join(map(format_row, range(31))))
    (tmp_path / "trials.csv").write_text(header + "".join(format_row(index, 2) for index in range(8, 14)))
    (tmp_path / "new.csv").write_text("cement,water,type,amount\n350,175,slag,30\n350,175,SF,30\n")
    recipe = PAIRS_SETTINGS | {
        "path": "mixes.csv",
        "target": "fc",
        "labels": {"type": {"slag": "GGBS"}},
        "pairs": {"type": "amount"},
        "replicates": {"fc": ["cube 1", "cube 2"]},
        "exclude_rows": 31,
    }
    (tmp_path / "mixes.yaml").write_text(yaml.safe_dump({"dataset": recipe, "models": {"linear": "linear"}}))
    commands = [
        ("fit", "mixes.yaml", "--out", "model", "-j", 0),
        ("predict", "model", "new.csv"),
        ("calibrate", "model", "trials.csv", "--out", "calibrated"),
    ]
    results = [invoke_cli(*arguments, cwd=tmp_path) for arguments in commands]
    assert [result.returncode for result in results] == [0, 0, 0], [result.stderr for result in results]
    assert_allclose(pd.read_csv(io.StringIO(results[1].stdout))["predicted"], [38, 44], atol=0.1)


def test_recipe_rejects_replicate_as_input(tmp_path):
    with pytest.raises(ValidationError, match="'7d a' is read by `replicates`"):
        make_recipe(tmp_path, REPLICATES_CSV, descriptors="7d a", **REPLICATES_SETTINGS)


def test_labels_replace_cells_in_training_and_prediction(tmp_path):
    text = "cement,water,cure,fc\n300,180,Wet,30\n350,170,water,40\n400,160,air,50\n"
    recipe = make_recipe(tmp_path, text, conditions="cure", labels={"cure": {"wet": "water"}})
    dataset = load_dataset(recipe)
    assert dataset.columns[-1].categories == ("air", "water")
    assert "In 'cure', read 'Wet' as 'water' (1 row)." in dataset.metadata.notes
    assert read_new_mixes(recipe, "cement,water,cure\n300,180,wet\n").dataset.values[0, -1] == 1


def test_labels_reject_unknown_column(load_csv):
    with pytest.raises(InputError, match=r"dataset\.labels\.cure: .*unknown column"):
        load_csv(PAIRS_CSV, labels={"cure": {"wet": "water"}})


def test_exclude_rows_skips_bad_cells(load_csv):
    dataset = load_csv(PAIRS_CSV + "3OO,180,MK,lots,SF,5,45\n", exclude_rows=[1, "4-4"], **PAIRS_SETTINGS)
    assert dataset.row.tolist() == [2, 3]
    assert "`exclude_rows` leaves out these rows: 1, 4-4." in dataset.metadata.notes


@pytest.mark.parametrize("rows", ["2-9", "last", "1-3"])
def test_exclude_rows_rejects_invalid_range(load_csv, rows):
    with pytest.raises(InputError, match=r"dataset\.exclude_rows"):
        load_csv(PAIRS_CSV, exclude_rows=rows)


def test_load_dataset_reports_all_bad_cells(load_csv):
    with pytest.raises(InputError, match="4 cells are invalid") as caught:
        load_csv(BAD_CELLS_CSV)
    assert all(text in str(caught.value) for text in ("'3OO'", "'4O'", "'-170'", "'4x0' in line 4 (row 3)"))


def test_read_inputs_reports_all_bad_cells(tmp_path):
    with pytest.raises(InputError, match="4 cells are invalid"):
        read_new_mixes(make_recipe(tmp_path, PAIRS_CSV), BAD_CELLS_CSV, require_target=True)


def test_collect_bad_cells_treats_them_as_missing(tmp_path):
    recipe = make_recipe(tmp_path, BAD_CELLS_CSV)
    dataset, error = collect_bad_cells(
        read_table(recipe.path), lambda table: build_dataset(select_measured_rows(table, recipe), recipe)
    )
    assert_array_equal(dataset.values, [[nan, 180], [nan, 160], [410, 150]])
    assert {group.column for group in error.groups} == {"cement", "water", "fc"}


@pytest.mark.parametrize(
    ("columns", "settings", "expected"),
    [
        ("Admixture type,Admixture (kg/m3)", {}, [nan, 0, 0, 2]),
        ("Admixture,Admixture dosage", {}, [nan, 0, 0, 2]),
        ("Cement type,Admixture", {}, [0, 0, 0, 2]),
        ("Type,Admixture", {"blank_is_zero": "Admixture"}, [0, 0, 0, 2]),
    ],
)
def test_load_dataset_blank_amount_beside_named_admixture(load_csv, columns, settings, expected):
    rows = "300,180,PCE,,30\n310,180,,,31\n320,180,none,,32\n330,180,PCE,2,33\n"
    constituents = CONSTITUENTS | {columns.split(",")[1]: "admixture"}
    dataset = load_csv(f"cement,water,{columns},fc\n{rows}", constituents=constituents, **settings)
    assert_array_equal(dataset.values[:, 2], expected)
