"""Conversion of parsed cells into a dataset, as a recipe specifies."""

from functools import partial

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from concrete_lab.data.groups.replicates import average_replicates
from concrete_lab.data.inputs.prediction_inputs import parse_input_records, read_inputs
from concrete_lab.data.loading.external_test_set import append_external_test_set
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.data.units import to_file_units
from concrete_lab.errors import InputError
from support.spreadsheets import load_dataset_from_text, make_recipe

CONSTITUENTS = {"cement": "cement", "water": "water"}
THREE_MIXES_CSV = "cement,water,fc\n300,180,30\n350,170,40\n400,160,50\n"
BLANKS_CSV = "cement,water,ash,size,fc\n,180,,,30\n350,-,-,10%,40\n400,160,n/a,x,50\n410,150,5,20,\n"
BLANKS_SETTINGS = {"constituents": CONSTITUENTS | {"ash": "fly_ash"}, "descriptors": "size"}
SPECIMENS_CSV = "cement,water,shape,fc\n300,180,Cube 150,50\n350,170,cylinder 150×300,40\n"
SPECIMEN = {"column": "shape", "basis": "cylinder 150x300", "factors": {"cube 150": 0.8}}
CORRECTION = {"row": 3, "column": "water", "value": 160, "reason": "a typo"}
DATES_CSV = "cement,water,cast,tested,fc\n300,180,01/02/2024,08/02/2024,30\n"
SOURCES_CSV = (
    "cement,water,ref,fc\n300,180,Kou et al. 2007,30\n310,180,,31\n320,180,kou et al 2007 ,32\n"
    "300.4,180,Poon,33\n340,180,Tam,34\n"
)


@pytest.fixture
def load_csv(tmp_path):
    return partial(load_dataset_from_text, tmp_path)


def test_load_dataset_blank_is_zero_only_in_optional_constituents(load_csv):
    expected = [[nan, 180, 0, nan], [350, nan, 0, 10], [400, 160, nan, nan]]
    assert_array_equal(load_csv(BLANKS_CSV, **BLANKS_SETTINGS).values, expected)


def test_load_dataset_notes_missing_targets_and_inputs(load_csv):
    notes = load_csv(BLANKS_CSV, **BLANKS_SETTINGS).metadata.notes
    assert "Left out 1 row without a target (4)." in notes
    assert "'cement' is missing in 1 row (1)." in notes


def test_load_dataset_ignores_undeclared_columns(load_csv):
    assert load_csv("id,cement,water,fc,copy\n1,300,180,30,30\n").column_names == ["cement", "water"]


def test_load_dataset_rejects_target_as_input(load_csv):
    with pytest.raises(InputError, match="already used under `target`"):
        load_csv(THREE_MIXES_CSV, descriptors=" FC")


def test_load_dataset_categories_are_case_insensitive(load_csv):
    text = "cement,water,fibre,fc\n300,180,Steel,30\n300,180,steel .,40\n300,180,none,50\n300,180,,60\n"
    dataset = load_csv(text, descriptors="fibre")
    assert dataset.columns[2].categories == ("none", "Steel")
    assert_array_equal(dataset.values[:, 2], [1, 1, 0, nan])
    assert dataset.mix.tolist() == [0, 0, 1, 2]


def test_load_dataset_converts_declared_units(load_csv):
    dataset = load_csv(
        "cement (lb/yd3),water,clay,sp,age,fc\n600,300,20,10,36,4000\n",
        constituents={
            "cement (lb/yd3)": "cement",
            "water": "water",
            "clay": "clay",
            "sp": "superplasticizer",
        },
        materials={"clay": {"class": "addition", "density": 2600}},
        age="age",
        units={"water": "pcy", "clay": "% of binder", "sp": "oz/cwt", "age": "hours", "fc": "psi"},
    )
    binder = 600 * 0.593276 / 0.8
    # 1 fl oz/cwt is 65.2 ml per 100 kg.
    expected = [355.966, 177.983, 0.2 * binder, 6.5198e-3 * binder * 1.1, 1.5]
    assert_allclose(dataset.values[0], expected, rtol=1e-4)
    assert (dataset.target[0], dataset.metadata.target_unit) == (4000, "psi")
    assert_allclose(to_file_units(dataset.values, dataset.columns), [[600, 300, 20, 10, 36]])


def test_load_dataset_rejects_percentage_without_basis(load_csv):
    with pytest.raises(InputError, match="is a percentage"):
        load_csv("cement,ash (%),fc\n300,20,30\n", constituents={"cement": "cement", "ash (%)": "fly_ash"})


def test_load_dataset_converts_specimens_to_basis(load_csv):
    dataset = load_csv(SPECIMENS_CSV, specimen=SPECIMEN)
    assert (dataset.target.tolist(), dataset.metadata.basis) == ([40, 40], "cylinder 150x300")


def test_load_dataset_reports_mixed_specimens_without_basis(load_csv):
    assert load_csv(SPECIMENS_CSV, specimen="shape").metadata.basis.startswith("mixed specimens")


def test_load_dataset_rejects_specimen_without_factor(load_csv):
    with pytest.raises(InputError, match="'Cube 150' has no factor"):
        load_csv(SPECIMENS_CSV, specimen=SPECIMEN | {"factors": {}})


def test_load_dataset_applies_corrections_before_filters(load_csv):
    text = THREE_MIXES_CSV.replace("160", "l60")
    dataset = load_csv(text, corrections=[CORRECTION], filter=["2-3", "water < 175"])
    assert (dataset.row.tolist(), dataset.values[:, 1].tolist()) == ([2, 3], [170, 160])
    assert dataset.metadata.notes[0] == "Corrected row 3, 'water', from l60 to 160: a typo."


def test_load_dataset_rejects_correction_out_of_range(load_csv):
    with pytest.raises(InputError, match="has no row 4"):
        load_csv(THREE_MIXES_CSV, corrections=[CORRECTION | {"row": 4}])


def test_load_dataset_rejects_filter_without_matches(load_csv):
    with pytest.raises(InputError, match="passes the filter"):
        load_csv(THREE_MIXES_CSV, filter="cement > 900")


@pytest.mark.parametrize(
    "date_text",
    ["2024-03-14", "14.03.2024", "3/14/24", "14 Mar 2024", "March 14, 2024", "45365", "2024-03-14 08:30"],
)
def test_load_dataset_parses_date_formats(load_csv, date_text):
    dataset = load_csv(f'cement,water,cast,fc\n300,180,"{date_text}",30\n', date="cast")
    assert dataset.date[0] == np.datetime64("2024-03-14").astype(int)


def test_load_dataset_rejects_ambiguous_date(load_csv):
    with pytest.raises(InputError, match="day or the month first"):
        load_csv(DATES_CSV, date="cast")


def test_load_dataset_computes_age_from_dates(load_csv):
    assert load_csv(DATES_CSV, date="cast", test_date="tested", date_order="dmy").age.tolist() == [7]


def test_load_dataset_normalizes_and_forward_fills_sources(load_csv):
    assert load_csv(SOURCES_CSV, source="ref").source.tolist() == [0, 0, 0, 1, 2]


def test_load_dataset_merges_sources_with_shared_mix(load_csv):
    dataset = load_csv(SOURCES_CSV, source="ref")
    assert dataset.source_group.tolist() == [0, 0, 0, 0, 1]
    expected_note = "Sources 'Kou et al. 2007', 'Poon' share 1 mix and are held out together."
    assert dataset.metadata.notes == (expected_note,)


def test_load_dataset_drop_from_training_does_not_merge_sources(load_csv):
    dataset = load_csv(SOURCES_CSV, source="ref", shared_mixes="drop_from_training")
    assert dataset.source_group.tolist() == [0, 0, 0, 1, 2]


def test_average_replicates_groups_by_mix_and_age(load_csv):
    text = "cement,water,age,fc\n300,180,7,20\n300,180,28,30\n300.4,180,7,24\n350,170,7,28\n"
    averaged = average_replicates(load_csv(text, age="age"))
    assert (averaged.row.tolist(), averaged.target.tolist()) == ([1, 2, 4], [22, 30, 28])
    assert averaged.values[0, 0] == pytest.approx(300.2)


def test_append_external_test_set_aligns_materials_and_units(load_csv, tmp_path):
    external_recipe = make_recipe(
        tmp_path,
        "W,OPC,fc (psi)\n170,350.2,5801.5\n150,500,9000\n",
        "external.csv",
        constituents={"W": "water", "OPC": "cement"},
        target="fc (psi)",
    )
    combined = append_external_test_set(load_csv(THREE_MIXES_CSV), external_recipe)
    assert combined.values[3:].tolist() == [[350.2, 170], [500, 150]]
    assert combined.target[3] == pytest.approx(40, abs=1e-3)
    assert (combined.mix.tolist(), combined.sample.tolist()) == ([0, 1, 2, 1, 3], [1, 2, 3, 4, 5])


@pytest.fixture
def training_recipe(tmp_path):
    text = "cement,water,kind,fc\n600,300,I,30\n650,300,II,35\n"
    return make_recipe(tmp_path, text, descriptors="kind", units={"cement": "lb/yd3"}, filter="2-2")


def test_read_inputs_matches_training_values(training_recipe, tmp_path):
    expected = load_dataset(training_recipe)
    (tmp_path / "new.csv").write_text("Kind;WATER;Cement\nii;300;650\n")
    actual = read_inputs(tmp_path / "new.csv", training_recipe, expected, require_target=False).dataset
    assert actual.values.tolist() == expected.values.tolist()


def test_parse_input_records_matches_training_values(training_recipe):
    expected = load_dataset(training_recipe)
    records = [{"cement": 650, "water": "300", "kind": "II"}]
    actual = parse_input_records(records, training_recipe, expected).dataset
    assert actual.values.tolist() == expected.values.tolist()


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"cement": 650, "kind": "II"}, "lacks 'water'"),
        ({"cement": 650, "water": 300, "kind": "III"}, "'III' is not a category"),
    ],
)
def test_parse_input_records_rejects_invalid_record(training_recipe, record, message):
    with pytest.raises(InputError, match=message):
        parse_input_records([record], training_recipe, load_dataset(training_recipe))
