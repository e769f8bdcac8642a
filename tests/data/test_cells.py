"""Cell contents and sheet layouts whose meaning is not in the stored values alone."""

import openpyxl
import pytest
import xlsxwriter
import xlwt
from numpy.testing import assert_allclose

from concrete_lab.config.schema.dataset import ReaderOptions
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.data.readers.number_parsing import parse_number
from concrete_lab.data.readers.table import read_table
from concrete_lab.errors import InputError
from support.spreadsheets import load_dataset_from_text, make_recipe
from support.workbook_writers import format_ods_cell, write_ods, write_xlsx

CONSTITUENTS = {"cement": "cement", "water": "water", "ash": "fly_ash"}
PERCENT_HEADER = ["cement", "water", "ash (% of cement)", "fc"]
TABLE_LINES = ["cement,water,fc", "300,180,30", "350,170,40", "400,160,50", "450,150,60"]


def load_file(path, **settings):
    return load_dataset_from_text(path.parent, path.read_bytes(), name=path.name, **settings)


def write_percent_csv(path, fraction):
    path.write_text(f"{','.join(PERCENT_HEADER)}\n300,180,{100 * fraction:g}%,30\n")


def write_percent_xlsx(path, fraction):
    write_xlsx(path, [[], [None, *PERCENT_HEADER], [None, 300, 180, fraction, 30]], formats={"D3": "0.0%"})


def write_percent_ods(path, fraction):
    cells = [*map(format_ods_cell, (300, 180)), format_ods_cell(fraction, "percentage"), format_ods_cell(30)]
    write_ods(path, ("", map(format_ods_cell, PERCENT_HEADER)), ("", cells))


def write_percent_xls(path, fraction):
    sheet = (workbook := xlwt.Workbook()).add_sheet("S")
    for column, (name, value) in enumerate(zip(PERCENT_HEADER, (300, 180, fraction, 30), strict=True)):
        sheet.write(0, column, name)
        sheet.write(1, column, value, xlwt.easyxf(num_format_str="0%" if column == 2 else "0"))
    workbook.save(str(path))


@pytest.mark.parametrize("fraction", [0.3, 0.01125])
@pytest.mark.parametrize(
    "write_file", [write_percent_csv, write_percent_xlsx, write_percent_ods, write_percent_xls]
)
def test_load_dataset_percent_cell_is_equal_in_all_formats(tmp_path, write_file, fraction):
    write_file(path := tmp_path / "mixes", fraction)
    dataset = load_file(
        path, constituents={"cement": "cement", "water": "water", PERCENT_HEADER[2]: "fly_ash"}
    )
    assert_allclose(dataset.values, [[300, 180, 300 * fraction]])


@pytest.mark.parametrize(("number_format", "expected"), [("0%", "3000%"), ('0"%"', 30), ("0\\%", 30)])
def test_read_table_scales_only_true_percent_formats(tmp_path, number_format, expected):
    path = write_xlsx(tmp_path / "mixes.xlsx", [["a", "b"], [1, 30]], formats={"B2": number_format})
    assert read_table(path).get_column("b")[0] == expected


@pytest.mark.parametrize("last_row", [[350, 170, "=20*2", 40], ["=1", "=2", "=3", "=4"]])
def test_load_dataset_rejects_uncached_xlsx_formula(tmp_path, last_row):
    path = write_xlsx(tmp_path / "mixes.xlsx", [[*CONSTITUENTS, "fc"], [300, 180, 0, 30], last_row])
    with pytest.raises(InputError, match=r"cell C3 .*'ash'.* has no cached value"):
        load_file(path, constituents=CONSTITUENTS)


def test_load_dataset_ignores_uncached_formula_in_unused_column(tmp_path):
    path = write_xlsx(tmp_path / "mixes.xlsx", [["cement", "water", "ratio", "fc"], [300, 180, "=B2/A2", 30]])
    assert load_file(path).values.tolist() == [[300, 180]]


def write_formula_workbook(path, cached_value):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, [*CONSTITUENTS, "fc"])
        sheet.write_row(1, 0, [300, 180, None, 30])
        sheet.write_formula("C2", "=20*2", None, cached_value)
    return path


def test_load_dataset_reads_cached_formula(tmp_path):
    path = write_formula_workbook(tmp_path / "mixes.xlsx", 40)
    assert load_file(path, constituents=CONSTITUENTS).values.tolist() == [[300, 180, 40]]


def test_load_dataset_rejects_placeholder_zero_of_formula(tmp_path):
    with pytest.raises(InputError, match=r"cell C2 .* has no cached value"):
        load_file(write_formula_workbook(tmp_path / "mixes.xlsx", 0), constituents=CONSTITUENTS)


def test_load_dataset_rejects_uncached_ods_formula(tmp_path):
    cells = [
        *map(format_ods_cell, (300, 180)),
        '<table:table-cell table:formula="of:=2"/>',
        format_ods_cell(30),
    ]
    path = write_ods(tmp_path / "mixes.ods", ("", map(format_ods_cell, [*CONSTITUENTS, "fc"])), ("", cells))
    with pytest.raises(InputError, match=r"cell C2 .* has no cached value"):
        load_file(path, constituents=CONSTITUENTS)


@pytest.mark.parametrize(
    ("row_count", "column_count", "message"),
    [(1_000_000, 90, "1,000,000 rows"), (2, 5000, "5,000 columns"), (400_000, 90, "36,000,000 cells")],
)
def test_read_table_rejects_oversized_ods(tmp_path, row_count, column_count, message):
    cell = format_ods_cell(1, attributes=f'table:number-columns-repeated="{column_count}"')
    path = write_ods(tmp_path / "mixes.ods", (f'table:number-rows-repeated="{row_count}"', [cell]))
    with pytest.raises(InputError, match=message):
        read_table(path)


def test_read_table_ignores_repeated_empty_ods_cells(tmp_path):
    padding = '<table:table-cell table:number-columns-repeated="16382"/>'
    rows = [("", [*map(format_ods_cell, row), padding]) for row in (["a", "b"], [1, 2])]
    rows.append(('table:number-rows-repeated="1048574"', [padding]))
    path = write_ods(tmp_path / "mixes.ods", *rows, suffix='<calcext:condition calcext:value="=1"/>')
    assert read_table(path).cells.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("σc", "utf-8"), ("fσ µm", "utf-8"), ("强度", "utf-8"), ("σc", "utf-16-le"), ("Güte m³", "cp1252")],
)
def test_read_table_decodes_header(tmp_path, name, encoding):
    recipe = make_recipe(tmp_path, f"cement,water,{name}\n300,180,30\n".encode(encoding))
    assert read_table(recipe.path).column_names[-1] == name


@pytest.mark.parametrize("encoding", ["utf-8", "no such codec"])
def test_read_table_rejects_wrong_declared_encoding(tmp_path, encoding):
    recipe = make_recipe(tmp_path, "Güte,b\n1,2\n".encode("cp1252"))
    with pytest.raises(InputError, match=f"is not text in {encoding}"):
        read_table(recipe.path, ReaderOptions(encoding=encoding))


@pytest.mark.parametrize("text", ["41.2 ± 1.5", "41,2±1,5", "41.2 +/- 1.5 MPa", "41.2 (±1.5)", "41.2% ± 2%"])
def test_parse_number_drops_uncertainty(text):
    assert parse_number(text).get_value("") == 41.2


def test_load_dataset_reports_dropped_uncertainty(tmp_path):
    text = "id,cement,water,fc\nA,300,180,41.2 ± 1.5\nB,350,170,45\nMean ± SD,325 ± 35,175 ± 7,43 ± 3\n"
    dataset = load_dataset_from_text(tmp_path, text)
    assert dataset.target.tolist() == [41.2, 45]
    assert "'41.2 ± 1.5' as 41.2" in " ".join(dataset.metadata.notes)


@pytest.mark.parametrize(
    "legend",
    [
        [",,,1: North Plant", ",,,2: Quay Plant", ",,,3: Hill Plant"],
        [",,Code,Plant", ",,1,North", ",,2,Quay"],
        ["", "", ",,cured in water"],
        [",,Legend", *(f",,{letter} is a plant" for letter in "ABCD")],
    ],
)
def test_read_table_skips_and_reports_legend(tmp_path, legend):
    lines = [line + entry for line, entry in zip(TABLE_LINES, [*legend, *[""] * 5], strict=False)]
    table = read_table(make_recipe(tmp_path, "\n".join(lines)).path)
    assert (table.column_names, len(table)) == (["cement", "water", "fc"], 4)
    assert table.notes[0].startswith("A legend beside the table is left out")


@pytest.mark.parametrize(
    "cells", [["Lab", "A", "", "B", ""], ["Mix", "a", "b", "c", "d"], ["fc90", "44", "55", "", ""]]
)
def test_read_table_keeps_data_past_blank_column(tmp_path, cells):
    text = "\n".join(f"{line},,{cell}" for line, cell in zip(TABLE_LINES, cells, strict=True))
    assert read_table(make_recipe(tmp_path, text).path).column_names[-1] == cells[0]


def test_load_dataset_applies_lone_unit_header_to_its_merged_range(tmp_path):
    rows = [
        [None, "Materials (pcy)"],
        ["fc", "cement", "water", "ash"],
        [30, 600, 300, 50],
        [40, 700, 290, 0],
    ]
    dataset = load_file(write_xlsx(tmp_path / "mixes.xlsx", rows, ["B1:C1"]), constituents=CONSTITUENTS)
    assert [column.unit for column in dataset.columns] == ["lb/yd³", "lb/yd³", "kg/m³"]


def test_load_dataset_applies_lone_unit_header_over_two_columns(tmp_path):
    rows = [[None, "Materials (pcy)"], ["fc", "cement", "water"], [30, 600, 300], [40, 700, 290]]
    dataset = load_file(write_xlsx(tmp_path / "mixes.xlsx", rows, ["B1:C1"]))
    assert [column.unit for column in dataset.columns] == ["lb/yd³", "lb/yd³"]


def test_load_dataset_percentage_does_not_inherit_mass_unit(tmp_path):
    text = ",Materials (kg/m3),,\nfc,cement,water,ash (%)\n30,300,180,20\n"
    with pytest.raises(InputError, match="is a percentage"):
        load_dataset_from_text(tmp_path, text, constituents={"cement": "cement", "ash (%)": "fly_ash"})


def test_load_dataset_reads_unit_in_full_width_brackets(tmp_path):
    dataset = load_dataset_from_text(tmp_path, "cement,water,fc（psi）\n300,180,4000\n", target="fc (psi)")
    assert dataset.metadata.target_unit == "psi"


def test_read_table_header_text_omits_generated_letters(tmp_path):
    headers = read_table(make_recipe(tmp_path, "coarse,coarse,,fc\n1,2,3,4\n5,6,7,8\n").path).headers
    assert [header.name for header in headers] == ["coarse [A]", "coarse [B]", "column C", "fc"]
    assert [header.text for header in headers] == ["coarse", "coarse", "", "fc"]


@pytest.mark.parametrize("sheet", [None, 1])
def test_load_dataset_names_unread_sheets(tmp_path, sheet):
    path = write_xlsx(tmp_path / "mixes.xlsx", [line.split(",") for line in TABLE_LINES])
    workbook = openpyxl.load_workbook(path)
    workbook.create_sheet("Cover").append(["Report"])
    workbook.create_sheet("Old").sheet_state = "hidden"
    workbook.save(path)
    dataset = load_dataset(make_recipe(tmp_path, path.read_bytes(), name=path.name, sheet=sheet))
    assert dataset.metadata.notes == ("Only the sheet 'Sheet' is read, and not 'Cover', 'Old'.",)
