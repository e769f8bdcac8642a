"""The model type `general` in configs: calibration by source, refusals, retraining and the leaky mark."""

import numpy as np
import pandas as pd
import pytest

import concrete_lab
from concrete_lab.errors import InputError
from concrete_lab.models.estimators.general import public_tables, training
from concrete_lab.models.estimators.general.inputs import Mixes
from concrete_lab.models.estimators.general.model import load_general_model
from concrete_lab.models.estimators.general.pool import Compilation, build_pool
from concrete_lab.reporting.html.context import ResultTableCache, VariantReport
from concrete_lab.reporting.tables.export import render_tables
from concrete_lab.reporting.variant_summary import summarize_variants
from support.toy_study import (
    invoke_cli,
    make_experiment,
    make_toy_recipe,
    make_toy_table,
    save_config,
)

TABLE = make_toy_table(24, 4)
MATERIALS = {"ash": "fly_ash", "sand": "fine", "gravel": "coarse"}
LEAKY_CONFIG = {
    "dataset": "fly_ash",
    "protocols": {"grouped": {"repeats": 2, "test_size": 0.8}},
    "models": {
        "general": "general",
        "average": {"type": "voting", "base": ["general", "mean"]},
        "ridge": "ridge",
        "mean": "mean",
    },
    "comparisons": {"ranking": ["rmse"]},
}


def convert_table(table):
    return Mixes.from_columns(
        table[["cement", "water", "age", *MATERIALS]].rename(columns=MATERIALS).to_dict("list")
    )


def predict_test_rows(directory, test_indices, table=TABLE, **recipe):
    config = {
        "dataset": make_toy_recipe(directory, table, **recipe),
        "protocols": {"fixed": {"split": "fixed", "test_rows": [int(index) + 1 for index in test_indices]}},
        "models": {"general": "general"},
    }
    results = concrete_lab.run(config, jobs=0)
    assert not results.summary.leaky.any()
    return results.predictions.predicted.to_numpy()


@pytest.mark.parametrize("has_sources", [True, False])
def test_run_calibrates_on_training_rows_of_own_laboratory(tmp_path, has_sources):
    is_test = TABLE.sand.eq(TABLE.sand[0])
    trials = TABLE[~is_test & (TABLE.lab.eq("lab 0") | (not has_sources))]
    model = load_general_model().calibrate(convert_table(trials), trials.strength)
    actual = predict_test_rows(tmp_path, TABLE.index[is_test], source="lab" if has_sources else [])
    assert actual == pytest.approx(model.predict(convert_table(TABLE[is_test])))


def test_run_predicts_new_source_without_calibration_in_target_unit(tmp_path):
    rows = TABLE[TABLE.lab == "lab 1"]
    expected = load_general_model().predict(convert_table(rows))
    assert predict_test_rows(tmp_path, rows.index) == pytest.approx(expected)
    table = TABLE.assign(strength=TABLE.strength * 145.0377)
    actual = predict_test_rows(tmp_path, rows.index, table, units={"strength": "psi"})
    assert actual == pytest.approx(expected * 145.0377, rel=1e-5)


@pytest.mark.parametrize(
    ("recipe", "overrides", "message"),
    [
        ({"constituents": {"cement": "cement", "water": "water", "ash": "limestone"}}, {}, "holds limestone"),
        ({"constituents": {"cement": "cement"}}, {}, "requires a 'water' column"),
        ({}, {"features": ["cement", "water"]}, "Add 'ash' to `features`"),
        ({}, {"prepare": {"select": "bic"}}, "Remove `select`"),
    ],
)
def test_experiment_rejects_unsupported_inputs(tmp_path, recipe, overrides, message):
    config = {"dataset": make_toy_recipe(tmp_path, TABLE, **recipe), "models": {"general": "general"}}
    with pytest.raises(InputError, match=message):
        make_experiment(config | overrides)


def test_retrain_folds_predicts_each_source_with_model_that_excludes_it(tmp_path, monkeypatch):
    table = make_toy_table(32, 8)
    source = pd.factorize(table.lab)[0]
    original = Compilation(convert_table(table), table.strength.to_numpy(), source)
    pool = build_pool(
        {"original": original, "copy": Compilation(original.mixes, 0.8 * original.strength, source)}
    )
    monkeypatch.setattr(public_tables, "load_public_pool", lambda: pool)
    # Treat the synthetic pool as the shipped model's training data.
    shipped = load_general_model()
    monkeypatch.setitem(vars(shipped), "fingerprints", training.compute_training_fingerprints(pool.mixes))
    experiment = make_experiment(
        {
            "dataset": make_toy_recipe(tmp_path, table),
            "models": {"general": {"type": "general", "params": {"retrain_folds": 2}}},
        }
    )
    builder = experiment.job_builders["general"]
    jobs_by_source = builder.get_tuned_spec(experiment.get_tasks(experiment.headline_splits)[0]).arguments[1]
    assert len({job.key for job in jobs_by_source.values()}) == 2
    assert not builder.find_seen_rows(experiment.dataset).any()
    for label in range(8):
        training_mixes = jobs_by_source[label].arguments[0].mixes
        tested = original.mixes.take(np.flatnonzero(source == label))
        assert not np.isin(tested.compute_fingerprints(), training_mixes.compute_fingerprints()).any()


@pytest.fixture(scope="module")
def leaky_results():
    return concrete_lab.run(LEAKY_CONFIG, jobs=0)


def test_summary_marks_pretrained_model_and_its_average_as_leaky(leaky_results):
    is_leaky = leaky_results.summary.groupby("model").leaky.all()
    assert set(is_leaky.index[is_leaky]) == {"general", "average"}


def test_verdict_and_ranking_exclude_leaky_models(leaky_results):
    assert leaky_results.summary.query("metric == 'rmse'").set_index("model").value.idxmin() == "general"
    assert [(row["model"], row["rival"]) for row in leaky_results.record["verdicts"]] == [("ridge", "mean")]
    assert set(leaky_results.table("ranking").model) == {"ridge", "mean"}


def test_compare_lists_leaky_models_last_without_tests(leaky_results):
    (table,) = concrete_lab.compare([leaky_results], ranking=["rmse"])["protocols"]
    entries = [(entry["name"], entry["leaky"], "points" in entry) for entry in table["entries"]]
    assert entries[:3] == [("ridge", False, True), ("mean", False, True), ("general", True, False)]
    assert table["verdict"]["model"] == "ridge"


def test_exported_tables_mark_leaky_scores(leaky_results):
    files = render_tables(leaky_results)
    for name in ("scores.tex", "metrics.tex", "spread.tex"):
        lines = [line for line in files[name].decode().splitlines() if "(leaky)" in line]
        assert lines
        assert all("general" in line or "average" in line for line in lines)


def test_report_selects_best_model_that_is_not_leaky(leaky_results):
    (summary,) = summarize_variants(leaky_results.record)
    report = VariantReport(ResultTableCache(leaky_results), summary, None, None)
    assert report.model == "ridge"
    assert "leaky scores for general" in report.protocol_phrase


def test_fit_selects_among_models_that_are_not_leaky():
    assert concrete_lab.fit(LEAKY_CONFIG | {"intervals": {"folds": 2}}, jobs=0).model_name == "ridge"


def test_run_command_marks_leaky_scores(leaky_results, tmp_path):
    output = invoke_cli("run", save_config(tmp_path, LEAKY_CONFIG), "--jobs", 1, cwd=tmp_path).stdout
    assert [line.split()[0] for line in output.splitlines() if "(leaky)" in line] == ["general", "average"]
    assert "ridge is the best model that is not leaky" in output
