"""The public datasets, checked against their published counts."""

import numpy as np
import pytest

from concrete_lab.config.loader import load_recipe, load_study
from concrete_lab.data.api import audit, init
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.data.schema_inference.infer_recipe import infer_recipe

pytestmark = pytest.mark.usefixtures("shared_data")


def test_audit_scrcac_matches_published_counts():
    report = audit("scrcac", overrides=["dataset.mix_tolerance=0"])
    assert (report.rows, report.mixes, report.repeated, report.contradictory) == (603, 504, 84, 21)
    finding_by_check = {finding.check: finding for finding in report.findings}
    assert finding_by_check["copied_block"].groups == (tuple(range(179, 240)), tuple(range(423, 484)))
    assert finding_by_check["implausible_dosage"].rows == (149,)
    assert "320 kg/m³" in finding_by_check["implausible_dosage"].message
    assert [leakage.mix for leakage in report.leakage] == pytest.approx([0.22, 0.28], abs=0.01)


def test_audit_rac_phoeuk_matches_published_counts():
    report = audit("rac_phoeuk")
    assert (report.rows, report.exact_mixes, report.sources) == (2312, 828, 85)


@pytest.mark.parametrize(
    ("name", "row_count"),
    [("ggbfs", 125), ("ggbfs_external", 39), ("rac_fan", 980), ("boxcrete", 709), ("uci_slump", 103)],
)
def test_bundled_recipe_loads(name, row_count):
    dataset = load_dataset(load_recipe(name)[0])
    assert len(dataset) == row_count
    assert not np.isnan(dataset.values).any()


@pytest.mark.parametrize(
    ("file", "target", "row_count", "source_count"),
    [
        ("scrcac.csv", None, 603, 0),
        ("binders.csv", None, 1408, 117),
        ("rac_phoeuk.csv", None, 2312, 87),
        ("rac_fan.csv", "CS", 980, 74),
        ("ggbfs.csv", "Cs", 164, 0),
        ("boxcrete.csv", "Strength (Mean)", 709, 0),
        ("uci_slump.csv", "SLUMP(cm)", 103, 0),
        ("untidy/semicolon_decimal_comma.csv", None, 1030, 0),
        ("untidy/legacy_excel.xls", None, 1030, 0),
        ("untidy/merged_source_cells.xlsx", None, 534, 22),
        ("untidy/merged_source_cells.xlsx", "Split Tensile Strength (MPa)", 497, 19),
        ("untidy/title_and_blank_rows.csv", "Strength (Mean)", 275, 0),
        ("untidy/percent_strings.csv", None, 90, 0),
        ("untidy/three_row_header_cp1252.csv", "28-Day", 2073, 165),
    ],
)
def test_init_writes_loadable_config(shared_data, tmp_path, file, target, row_count, source_count):
    result = init(shared_data / file, target, tmp_path / "mixes.yaml")
    dataset = load_dataset(load_study(result.path).variants[0].config.dataset)
    assert (len(dataset), len(dataset.metadata.source_names)) == (row_count, source_count)
    assert not [
        name
        for name in dataset.column_names
        if name.lower().startswith(("strength", "slump", "split", "comp"))
    ]
    if row_count == 1030:
        assert (len(dataset.column_names), round(dataset.target.mean(), 2)) == (8, 35.82)


def test_binders_recipe_matches_published_counts():
    dataset = load_dataset(load_recipe("binders")[0])
    assert (len(dataset), round(dataset.target.mean(), 2)) == (1408, 48.24)
    assert len(dataset.metadata.source_names) == 117


@pytest.mark.parametrize("file", ["scrcac.csv", "uci_slump.csv", "untidy/legacy_excel.xls"])
def test_infer_recipe_clean_file_has_no_flags(shared_data, file):
    assert infer_recipe(shared_data / file).guesses == []
