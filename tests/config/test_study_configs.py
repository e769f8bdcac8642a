import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import concrete_lab
from concrete_lab.config.loader import load_study

ROOT = Path(__file__).parents[2]
PUBLISHED = {
    path.stem: load_study(path).variants[0].config.published for path in sorted(ROOT.glob("configs/*.yaml"))
}
# The template has no data of its own, so it has no tables.
STUDIES = [name for name, entries in PUBLISHED.items() if entries and name != "rha_template"]


def test_published_tables_match_configs_with_published_values():
    committed = sorted(path.parents[1].name for path in ROOT.glob("results/*/tables/published.csv"))
    assert committed == STUDIES
    assert "ggbfs" in committed


def test_rha_template_only_quotes_published_values():
    assert {entry.quoted for entry in PUBLISHED["rha_template"]} == {True}


@pytest.fixture(scope="module")
def equation_results(shared_data):
    overrides = {"only": {"models": ["equation"], "protocols": ["paper_test"]}, "analyses": None}
    return concrete_lab.run("ggbfs_equation", overrides, jobs=0)


def test_fresh_run_reproduces_committed_published_table(equation_results):
    actual = pd.read_csv(io.BytesIO(equation_results.files["published.csv"])).query("verdict != 'not run'")
    expected = pd.read_csv(ROOT / "results" / "ggbfs_equation" / "tables" / "published.csv").loc[actual.index]
    assert len(actual) > 0
    assert actual.verdict.tolist() == expected.verdict.tolist()
    assert actual.reproduced.tolist() == pytest.approx(expected.reproduced.tolist(), rel=1e-3)


@pytest.mark.parametrize("name", STUDIES)
def test_committed_table_covers_every_published_value(name):
    entries = PUBLISHED[name]
    table = pd.read_csv(ROOT / "results" / name / "tables" / "published.csv")
    assert table.published.tolist() == [value for entry in entries for value in entry.values.values()]
    assert "not run" not in set(table.verdict)
    assert table.query("verdict == 'differs'").reason.notna().all()


def test_ggbfs_equation_matches_published_predictions(equation_results):
    actual = equation_results.predictions.set_index("row").predicted
    # Predictions 1, 15 and 24 of the paper's Table 3.
    assert actual[[117, 64, 5]].tolist() == pytest.approx([25.41, 35.32, 49.63], abs=0.015)


def test_ggbfs_linear_model_matches_sklearn(shared_data):
    overrides = {"only": {"models": ["linear"], "protocols": ["paper_test"]}, "analyses": None}
    predictions = concrete_lab.run("ggbfs", overrides, jobs=0).predictions
    table = pd.read_csv(shared_data / "ggbfs.csv").iloc[:125]
    table["W/B"] /= 1 - table["GGBFS%"] / 100
    table.loc[113:, "RCA%"] = 50
    target, is_test = table.pop("Cs"), np.isin(table.index + 1, predictions.row)
    expected = LinearRegression().fit(table[~is_test], target[~is_test]).predict(table[is_test])
    assert predictions.predicted.tolist() == pytest.approx(expected)


def test_rha_template_accepts_user_file(tmp_path):
    ranges = {"C": 300, "RHA": 40, "W": 150, "SP": 2, "FA": 600, "CA": 900}
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.uniform(low, 1.4 * low, 60) for name, low in ranges.items()})
    table.assign(CS=20 * table.C / table.W + rng.normal(size=60)).to_csv(tmp_path / "user.csv", index=False)
    plan = concrete_lab.plan("rha_template", {"dataset.path": str(tmp_path / "user.csv")}, jobs=0)
    assert [(row["rows"], len(row["models"])) for row in plan["protocols"]] == [(60, 12)] * 3 + [(60, 1)]
