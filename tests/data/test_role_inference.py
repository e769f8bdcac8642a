"""Roles that depend on both the header and the values of a column."""

import numpy as np
import openpyxl
import pytest
from benchmarks.role_inference import PERTURBATIONS, measure_roles

from concrete_lab.data.api import audit, init
from concrete_lab.data.schema_inference.infer_recipe import infer_recipe
from concrete_lab.errors import InputError
from support.spreadsheets import make_lab_columns, write_csv

COLUMNS = make_lab_columns(mix_count=30, ages=(28,))
BASE_COLUMNS = {
    "cement": COLUMNS["binder"] - COLUMNS["ash"],
    "fly_ash": COLUMNS["ash"],
    "water": COLUMNS["water"],
    "coarse": COLUMNS["coarse"] + COLUMNS["recycled"],
    "fine": COLUMNS["sand"],
    "strength": COLUMNS["strength"],
}
STRENGTH = COLUMNS["strength"]


def draw_values(low, high):
    return np.random.default_rng(7).uniform(low, high, 30).round(2)


def write_table(directory, columns=None, without=()):
    base_columns = {name: values for name, values in BASE_COLUMNS.items() if name not in without}
    return write_csv(directory / "mixes.csv", base_columns | (columns or {}))


def infer_table(directory, columns=None, without=(), target=None):
    return infer_recipe(write_table(directory, columns, without), target)


def get_flag(inferred, name):
    return next((guess for guess in inferred.guesses if guess.startswith(f"{name}: ")), "")


def write_workbook(path, unit_header, columns):
    """Write `columns`, with `unit_header` merged over all but the first."""
    workbook = openpyxl.Workbook()
    for row in ([None, unit_header], list(columns), *zip(*columns.values(), strict=True)):
        workbook.active.append(list(row))
    workbook.active.merge_cells(start_row=1, end_row=1, start_column=2, end_column=len(columns))
    workbook.save(path)
    return path


def test_infer_recipe_clean_table_has_no_flags(tmp_path):
    assert infer_table(tmp_path, {"Lab": COLUMNS["study"], "Slump": COLUMNS["slump"]}).guesses == []


def test_infer_recipe_finds_unnamed_cement_by_mass_balance(tmp_path):
    inferred = infer_table(tmp_path, {"Sementti": BASE_COLUMNS["cement"]}, without=["cement"])
    assert inferred.recipe.constituents["Sementti"] == "cement"
    assert "Alternative" in get_flag(inferred, "Sementti")


@pytest.mark.parametrize("material", ["cement", "water"])
def test_missing_main_constituent_is_flagged_and_fails_audit(tmp_path, material):
    path = write_table(tmp_path, without=[material])
    assert f"no {material} column" in infer_recipe(path).guesses[0]
    assert f"no_{material}" in [finding.check for finding in audit(path).problems]


def test_audit_accepts_ratio_instead_of_water(tmp_path):
    assert audit(write_table(tmp_path, {"w/b": COLUMNS["ratio"]}, without=["water"])).problems == []


@pytest.mark.parametrize(
    ("header", "low", "high"),
    [
        ("Cement CaO", 61, 64),
        ("Fly ash LOI", 2, 3.5),
        ("Sand FM", 2.5, 3),
        ("Water pH", 6.8, 7.4),
        ("Cement silo", 1, 3),
        ("Cement SSA", 320, 420),
        ("Fly ash SiO2", 45, 60),
    ],
)
def test_infer_recipe_material_property_is_descriptor(tmp_path, header, low, high):
    assert infer_table(tmp_path, {header: draw_values(low, high)}).recipe.descriptors == (header,)


def test_infer_recipe_keeps_unknown_input(tmp_path):
    inferred = infer_table(tmp_path, {"Zeta": draw_values(3, 9)})
    assert inferred.recipe.descriptors == ("Zeta",)
    assert "kept as an input" in get_flag(inferred, "Zeta")


def test_infer_recipe_unknown_input_does_not_split_mixes(tmp_path):
    columns = {name: np.repeat(values[:15], 2) for name, values in BASE_COLUMNS.items()}
    dataset = infer_table(tmp_path, columns | {"Zeta": draw_values(3, 9)}).load_dataset()
    assert ("Zeta" in dataset.column_names, len(set(dataset.mix))) == (True, 15)


@pytest.mark.parametrize(
    "header", ["Zeta", "Cement response", "Fibre pullout", "Density of fly ash concrete"]
)
def test_infer_recipe_excludes_outcome(tmp_path, header):
    inferred = infer_table(tmp_path, {header: STRENGTH * 0.6 + draw_values(0, 1)})
    assert header not in inferred.recipe.input_names


def test_infer_recipe_excludes_sum_of_constituents(tmp_path):
    inferred = infer_table(tmp_path, {"Aggregate": BASE_COLUMNS["coarse"] + BASE_COLUMNS["fine"]})
    assert "Aggregate" not in inferred.recipe.input_names


def test_infer_recipe_flags_percentage_without_unit(tmp_path):
    percentages = np.tile([0, 10, 20, 30, 40], 6)
    inferred = infer_table(tmp_path, {"cement": 4 * (100 - percentages), "fly_ash": percentages})
    assert "% of binder" in get_flag(inferred, "fly_ash")


def test_infer_recipe_ignores_generated_column_letters(tmp_path):
    columns = BASE_COLUMNS | {"coarse": BASE_COLUMNS["coarse"] * 0.3, "coarse ": BASE_COLUMNS["coarse"] * 0.7}
    columns = {name: columns[name] for name in ("cement", "fly_ash", "water", "fine", "coarse", "coarse ")}
    notes = {f"note {index}": ["ok"] * 30 for index in range(23)}
    path = write_csv(
        tmp_path / "mixes.csv", columns | {"strength": STRENGTH} | notes | {"": COLUMNS["warmth"]}
    )
    inferred = infer_recipe(path)
    assert inferred.recipe.input_names[4:] == ["coarse [E]", "coarse [F]"]
    assert "no header" in get_flag(inferred, "column AE")


@pytest.mark.parametrize("header", ["Cement replaced", "Cement subst."])
def test_infer_recipe_applies_merged_unit_to_amounts_only(tmp_path, header):
    columns = {"Strength (psi)": COLUMNS["psi"], "Cement": COLUMNS["cement_lb"], "Fly Ash": COLUMNS["ash_lb"]}
    path = write_workbook(
        tmp_path / "mixes.xlsx", "Materials (pcy)", columns | {header: draw_values(0, 0.25)}
    )
    recipe = infer_recipe(path).recipe
    assert recipe.constituents == {"Cement": "cement", "Fly Ash": "fly_ash"}
    assert recipe.units == {"Strength (psi)": "psi", "Cement": "lb/yd³", "Fly Ash": "lb/yd³"}


@pytest.mark.parametrize("header", ["label in study", "Lab no.", "mix_name_ref"])
def test_infer_recipe_source_is_not_mix_label(tmp_path, header):
    labels = [f"T{index % 24}" for index in range(30)]
    assert infer_table(tmp_path, {"study": COLUMNS["study"], header: labels}).recipe.source == ("study",)


@pytest.mark.parametrize(("header", "is_flagged"), [("Источник", False), ("Lähde", True)])
def test_infer_recipe_finds_source_in_other_language(tmp_path, header, is_flagged):
    inferred = infer_table(tmp_path, {header: COLUMNS["study"]})
    assert (inferred.recipe.source, bool(get_flag(inferred, header))) == ((header,), is_flagged)


def test_infer_recipe_flags_rival_sources(tmp_path):
    inferred = infer_table(tmp_path, {"Study": COLUMNS["study"], "Lab": np.repeat(["A", "B", "C"], 10)})
    assert inferred.recipe.source == ("Lab",)
    assert "'Study'" in get_flag(inferred, "Lab")


def test_infer_recipe_legend_is_not_source(tmp_path):
    legend = ["2: Quay Plant", "3: Hill Plant", "4: Ridge Plant", *[""] * 27]
    assert infer_table(tmp_path, {"1: North Plant": legend}).recipe.source == ()


def test_infer_recipe_accepts_word_target_in_header(tmp_path):
    header = "strength, target variable (MPa)"
    assert infer_table(tmp_path, {header: STRENGTH}, without=["strength"]).recipe.target == header


def test_infer_recipe_reads_ages_across_columns(tmp_path):
    columns = {"Result 7 days": COLUMNS["early"], "Result 28 days": STRENGTH}
    assert infer_table(tmp_path, columns, without=["strength"]).recipe.ages == {
        "Result 7 days": 7,
        "Result 28 days": 28,
    }


def test_init_averages_replicates_per_age(tmp_path):
    early = COLUMNS["early"]
    columns = {
        "7d cube 1": early - 1,
        "7d cube 2": early + 1,
        "28d cube 1": STRENGTH,
        "28d cube 2": STRENGTH + 1,
    }
    dataset = init(write_table(tmp_path, columns, without=["strength"])).data
    assert dataset.age.tolist() == [7, 28] * 30
    assert dataset.target == pytest.approx(np.column_stack([early, STRENGTH + 0.5]).ravel())


def test_infer_recipe_flags_target_that_contradicts_header(tmp_path):
    assert "typically" in get_flag(infer_table(tmp_path, {"strength": COLUMNS["tensile"]}), "strength")


@pytest.mark.parametrize(
    ("target", "specimen"), [(None, "Compression specimen"), ("Flexural", "Flexural specimen")]
)
def test_infer_recipe_specimen_follows_target(tmp_path, target, specimen):
    columns = {
        "Compression specimen": COLUMNS["shape"],
        "Flexural specimen": ["prism 100x100x400"] * 30,
        "Flexural": COLUMNS["tensile"],
    }
    assert infer_table(tmp_path, columns, target=target).recipe.specimen.column == (specimen,)


@pytest.mark.parametrize("headers", [("scm1 type", "scm1 content (kg/m3)"), ("Addition", "Amount")])
def test_init_writes_pairs(tmp_path, headers):
    amounts = COLUMNS["ash"]
    types = np.where(amounts > 0, np.tile(["GGBS", "fly ash"], 15), "")
    path = write_table(tmp_path, dict(zip(headers, (types, amounts), strict=True)), without=["fly_ash"])
    result = init(path)
    assert result.inferred.recipe.pairs == dict([headers])
    assert result.inferred.recipe.constituents["GGBS"] == "slag"
    slag = result.data.values[:, result.data.column_names.index("GGBS")]
    assert slag.tolist() == np.where(types == "GGBS", amounts, 0).tolist()


def test_init_protocols_do_not_depend_on_bad_cell(tmp_path):
    with pytest.raises(InputError, match="was written"):
        init(write_table(tmp_path, {"Lab": COLUMNS["study"], "water": ["ca. 170", *COLUMNS["water"][1:]]}))
    assert "new_source:" in (tmp_path / "mixes.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize(("series_step", "mix_count"), [(18, 14), (12, 16)])
def test_init_mix_tolerance_does_not_chain_designs(tmp_path, series_step, mix_count):
    """Two designs have batches 13.5 kg/m³ apart, and a series of 12 designs is `series_step` apart."""
    series = np.array([280, 0, 185, 1000, 850]) + np.outer(np.arange(12), [series_step, 0, 0, -12, 0])
    offsets = np.outer([0, 1, 1.5, 2, 2.5, 3, 7.5, 8, 8.5, 9, 9.5, 10], [1, 0, 0, 3, -2])
    designs = np.array([[380, 60, 160, 1100, 680], [330, 90, 150, 1130, 670]])
    amounts = np.vstack([series, *(design + offsets for design in designs)])
    columns = dict(zip(BASE_COLUMNS, [*amounts.T, amounts[:, 0] / 9], strict=True))
    result = init(write_csv(tmp_path / "mixes.csv", columns))
    assert len(set(result.data.mix)) == mix_count
    assert not {"loose_mixes", "tight_clusters"} & {finding.check for finding in audit(result.path).problems}


@pytest.mark.parametrize("perturbation", PERTURBATIONS)
def test_role_benchmark_has_no_silently_wrong_role(tmp_path, perturbation):
    counts, wrong_headers = measure_roles(perturbation, range(3), tmp_path)
    assert wrong_headers == []
    assert counts["right"] > 0
    assert perturbation != "clean" or counts["flags"] == 0
