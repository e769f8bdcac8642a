import json

import numpy as np
import pytest

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.api import audit
from concrete_lab.data.audit import audit_dataset
from concrete_lab.data.loading.loader import load_dataset
from support.spreadsheets import make_lab_columns, write_clean_table, write_csv

COLUMNS = make_lab_columns()


def run_audit(directory, settings=(), **changes):
    recipe = Recipe(**write_clean_table(directory / "mixes.csv", **changes) | dict(settings))
    return audit_dataset(load_dataset(recipe), recipe)


def get_finding_rows(report, check):
    return [finding.rows for finding in report.findings if finding.check == check]


def replace_cell(name, row, value):
    values = COLUMNS[name].copy()
    values[row - 1] = value
    return {name: values}


@pytest.fixture(scope="module")
def clean_report(tmp_path_factory):
    return run_audit(tmp_path_factory.mktemp("clean"))


def test_audit_clean_table_has_no_problems(clean_report):
    assert (clean_report.rows, clean_report.mixes, clean_report.problems) == (120, 40, [])


def test_audit_notes_missing_source_column(clean_report):
    assert clean_report.sources == 0
    assert get_finding_rows(clean_report, "no_source")


def test_audit_column_statistics_match_numpy(clean_report):
    water = next(column for column in clean_report.columns if column.name == "water")
    assert (water.mean, water.std) == pytest.approx((COLUMNS["water"].mean(), COLUMNS["water"].std(ddof=1)))


def test_audit_report_json_round_trip(clean_report):
    assert json.loads(json.dumps(clean_report.to_dict(), allow_nan=False)) == clean_report.to_dict()


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        (replace_cell("dose", 17, 320), "implausible_dosage"),
        (replace_cell("water", 17, 17.5), "unit_slip"),
        (replace_cell("water", 17, 700), "implausible_water_binder"),
        (replace_cell("sand", 17, 70), "implausible_mass"),
        (replace_cell("strength", 17, 5800), "implausible_strength"),
        (replace_cell("strength", 17, 160), "outliers"),
    ],
)
def test_audit_locates_injected_error(changes, check, tmp_path):
    assert (17,) in get_finding_rows(run_audit(tmp_path, **changes), check)


def test_audit_reports_undeclared_units(tmp_path):
    pounds = {name: COLUMNS[f"{name}_lb"] for name in ("cement", "ash", "slag", "water", "sand", "coarse")}
    messages = " ".join(
        finding.message for finding in run_audit(tmp_path, **pounds, age=COLUMNS["hours"]).problems
    )
    assert "lb/yd³" in messages
    assert "hours" in messages


def test_audit_reports_leaking_inputs(tmp_path):
    extra = {"second": COLUMNS["replicate"], "count": COLUMNS["number"]}
    declared = run_audit(tmp_path, {"conditions": list(extra)}, **extra)
    assert {(finding.check, finding.column) for finding in declared.problems} == {
        ("like_target", "second"),
        ("like_row_order", "count"),
    }
    inferred = audit(tmp_path / "mixes.csv")
    assert not inferred.problems
    assert {"like_target", "like_row_order"} <= {finding.check for finding in inferred.findings}


def test_audit_reports_duplicates_and_r2_ceiling(tmp_path):
    order = [*range(30), *range(5, 15), 20]
    columns = {name: COLUMNS[name][order] for name in ("cement", "water", "age", "strength")}
    columns["strength"][-1] += 10
    report = audit(write_csv(tmp_path / "mixes.csv", columns))
    assert (report.duplicates, report.repeated, report.contradictory) == (10, 11, 1)
    assert (
        get_finding_rows(report, "copied_block")
        == get_finding_rows(report, "duplicates")
        == [tuple(range(31, 41))]
    )
    assert get_finding_rows(report, "contradictions") == [(21, 41)]
    assert report.r2_ceiling == pytest.approx(1 - 2 * 5**2 / (41 * columns["strength"].var()))


def test_expected_leakage_matches_simulation(tmp_path):
    rng = np.random.default_rng(0)
    mix = rng.integers(0, 60, 100)
    path = write_csv(tmp_path / "mixes.csv", {"cement": 300 + 5 * mix, "strength": rng.normal(40, 5, 100)})
    for leakage, test_count in zip(audit(path).leakage, (30, 10), strict=True):
        draws = (rng.permutation(mix) for _ in range(3000))
        expected = np.mean([np.isin(draw[:test_count], draw[test_count:]) for draw in draws])
        assert leakage.mix == pytest.approx(expected, abs=0.01)


def test_audit_reports_tight_clusters_without_mix_id(tmp_path):
    rng = np.random.default_rng(0)
    design = 3 * rng.integers(0, 8, 120)
    names = ("cement", "ash", "slag", "fume", "water", "sand", "coarse", "recycled", "dose")
    batch_weights = {name: (COLUMNS[name][design] * rng.normal(1, 0.007, 120)).round(1) for name in names}
    (finding,) = [
        finding
        for finding in run_audit(tmp_path, {"mix_tolerance": 0}, **batch_weights).problems
        if finding.check == "tight_clusters"
    ]
    assert sorted(finding.groups) == sorted(tuple(np.flatnonzero(design == code) + 1) for code in set(design))
    with_mix_id = run_audit(tmp_path, {"mix_id": "code"}, **batch_weights, code=design)
    assert (with_mix_id.mixes, get_finding_rows(with_mix_id, "tight_clusters")) == (8, [])


def test_audit_reports_mixed_specimens_without_factors(tmp_path):
    assert get_finding_rows(
        run_audit(tmp_path, {"specimen": "shape"}, shape=COLUMNS["shape"]), "mixed_specimens"
    )
    specimen = {"column": "shape", "basis": "cube 150", "factors": {"cylinder 150x300": 1.25}}
    assert not run_audit(tmp_path, {"specimen": specimen}, shape=COLUMNS["shape"]).problems


@pytest.mark.parametrize("rows", ["300,180,30\n", "300,180,30\n" * 5, "300,,30\n,170,0\n"])
def test_audit_accepts_tiny_table(rows, tmp_path):
    (tmp_path / "mixes.csv").write_text("cement,water,fc\n" + rows)
    serialized = json.dumps(audit(tmp_path / "mixes.csv").to_dict(), allow_nan=False)
    assert json.loads(serialized)["rows"] == rows.count("\n")


def test_audit_uci_merges_rounded_mixes():
    report = audit("uci")
    assert (report.rows, report.exact_mixes, report.mixes) == (1030, 427, 329)
    assert report.target_mean == pytest.approx(35.82, abs=0.005)


def test_audit_uci_without_tolerance_keeps_exact_mixes():
    assert audit("uci", overrides=["dataset.mix_tolerance=0"]).mixes == 427


def test_audit_applies_config_filter():
    report = audit("fly_ash")
    assert (report.rows, report.exact_mixes, report.mixes) == (471, 183, 150)
