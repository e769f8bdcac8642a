import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import concrete_lab
from concrete_lab.errors import InputError
from concrete_lab.evaluation.steps.ranking import compute_rank_points
from concrete_lab.reporting.variant_summary import summarize_variants
from concrete_lab.utils.text import format_number
from support.toy_study import make_experiment, make_toy_config, make_toy_table

MODELS = {
    "linear": "linear",
    "tree": "decision_tree",
    "knn": "knn",
    "stack": {"type": "stack", "base": ["linear", "tree", "knn"]},
}
ALL_COMPARISONS = {"ablation": True, "ranking": ["r2", "mae", "bias"], "error_bands": [5, 2], "shift": True}


def run_study(config, **overrides):
    return concrete_lab.run(config, overrides, jobs=0)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    protocols = {"grouped": {"repeats": 6}, "loso": {"split": "leave_one_out", "group": "source"}}
    return make_toy_config(tmp_path_factory.mktemp("toy"), models=MODELS, protocols=protocols)


@pytest.fixture(scope="module")
def results(config):
    return run_study(config, comparisons=ALL_COMPARISONS)


def get_grouped_rows(results, table_name):
    return results.table(table_name).query("protocol == 'grouped'")


def compute_pooled_r2(predictions):
    return predictions.groupby("model").apply(lambda rows: r2_score(rows.measured, rows.predicted))


def test_comparisons_follow_pooled_scores(results):
    pooled = compute_pooled_r2(get_grouped_rows(results, "predictions"))
    rows = get_grouped_rows(results, "comparisons").set_index("model")
    assert set(rows.reference) == {pooled.idxmax()}
    assert rows.difference.to_dict() == pytest.approx((pooled - pooled.max()).drop(pooled.idxmax()).to_dict())
    (verdict,) = results.record["verdicts"]
    assert (verdict["protocol"], verdict["model"]) == ("grouped", pooled.idxmax())
    assert verdict["significant"] == rows.significant.all()


def test_comparisons_report_split_statistics(results):
    scores = get_grouped_rows(results, "scores").pivot(index="split", columns="model", values="r2")
    for row in get_grouped_rows(results, "comparisons").itertuples():
        differences = scores[row.model] - scores[row.reference]
        assert row.wins == (differences > 0).sum()
        assert row.wilcoxon_p == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_comparisons_adjust_for_selection_only_without_reference(config, results):
    selected = get_grouped_rows(results, "comparisons").sort_values("p")
    fixed = run_study(config, **{"comparisons.reference": selected.reference.iloc[0]})
    fixed = get_grouped_rows(fixed, "comparisons").sort_values("p")
    assert fixed.p_holm.tolist() == pytest.approx((fixed.p * [3, 2, 1]).cummax().clip(upper=1).tolist())
    assert selected.p_holm.iloc[0] > fixed.p_holm.iloc[0]


@pytest.mark.parametrize("protocol", [{"split": "kfold"}, {"split": "holdout", "test_size": 0.2}])
def test_verdict_names_lowest_rmse_on_small_table(tmp_path, protocol):
    table = make_toy_table().sample(16, random_state=0)
    models = {name: name for name in ("linear", "ridge", "decision_tree", "mean")}
    results = run_study(make_toy_config(tmp_path, table, models=models, protocols={"grouped": protocol}))
    pooled, summary = compute_pooled_r2(results.predictions), results.summary.set_index(["metric", "model"])
    assert summary.value["r2"].to_dict() == pytest.approx(pooled.to_dict())
    assert results.record["verdicts"][0]["model"] == summary.value["rmse"].idxmin()
    (variant_summary,) = summarize_variants(results.record)
    finding = next(variant_summary.describe_findings())
    assert f"{pooled.idxmax()} is best: R² {format_number(pooled.max())}" in finding


def test_variant_summary_does_not_split_caveat_at_semicolon(config):
    results = run_study(
        config, **{"models.tree": {"type": "decision_tree", "note": "Tuned here; see Table 5"}}
    )
    caveats = summarize_variants(results.record)[0].describe_caveats()
    assert list(caveats) == ["tree, stack: Tuned here; see Table 5."]


def test_pooled_scores_have_intervals_by_source(results):
    pooled = results.table("pooled").set_index("model")
    summary = results.summary.query("protocol == 'loso' and metric == 'r2'").set_index("model")
    assert pooled.value.to_dict() == summary.pooled.to_dict()
    assert ((pooled.low < pooled.value) & (pooled.value < pooled.high) & (pooled.sources == 8)).all()
    assert set(results.table("comparisons").query("protocol == 'loso'").test) == {"source_jackknife"}


def test_ablation_adds_no_fits(config):
    plans = [
        concrete_lab.plan(config, overrides, jobs=0) for overrides in ({}, {"comparisons": ALL_COMPARISONS})
    ]
    assert plans[0]["fits"] == plans[1]["fits"]


def test_ablation_matches_stack_without_base(config, results):
    reduced = run_study(config, **{"models.stack.base": ["linear", "knn"]})
    expected = (
        get_grouped_rows(reduced, "summary").query("model == 'stack' and metric == 'r2'")["value"].item()
    )
    assert get_grouped_rows(results, "ablation").query("without == 'tree'").value.item() == expected


def test_ablation_removes_voting_weight_with_base(config):
    vote = {"type": "voting", "base": ["linear", "tree"], "params": {"weights": [3, 1]}}
    results = run_study(config, **{"models.stack": vote, "comparisons.ablation": True})
    expected = (
        get_grouped_rows(results, "summary").query("model == 'linear' and metric == 'r2'")["value"].item()
    )
    assert get_grouped_rows(results, "ablation").query("without == 'tree'").value.item() == pytest.approx(
        expected
    )
    assert get_grouped_rows(results, "weights")["mean"].tolist() == [0.75, 0.25]


def test_error_correlation_matches_sklearn(config, results):
    experiment, expected = make_experiment(config), []
    for task in experiment.get_tasks(experiment.protocol_splits[0]):
        errors = [[], []]
        for fold in task.get_inner_tasks(5):
            train, test = fold.train.to_dataset(), fold.test.to_dataset()
            models = LinearRegression(), make_pipeline(StandardScaler(), KNeighborsRegressor())
            for model_errors, model in zip(errors, models, strict=True):
                model_errors.extend(model.fit(train.values, train.target).predict(test.values) - test.target)
        expected.append(np.corrcoef(errors)[0, 1])
    pair = get_grouped_rows(results, "error_correlation").query("model == 'stack' and first == 'linear'")
    assert pair.set_index("second").correlation["knn"] == pytest.approx(np.mean(expected))


def test_rank_points_average_ties_and_rank_nan_last():
    assert compute_rank_points(np.array([2.0, 1.0, np.nan, 2.0])).tolist() == [2.5, 4, 1, 2.5]


def test_ranking_matches_pandas_ranks(results):
    scores = get_grouped_rows(results, "scores")
    scores = scores.assign(r2=-scores.r2, bias=scores.bias.abs())
    split_points = scores.groupby("split")[["r2", "mae", "bias"]].rank(ascending=False).sum(axis=1)
    ranking = get_grouped_rows(results, "ranking").set_index("model")
    assert ranking.split_total.to_dict() == split_points.groupby(scores.model).sum().to_dict()
    assert get_grouped_rows(results, "ranking_splits").total.tolist() == split_points.tolist()
    pooled_mae = get_grouped_rows(results, "summary").query("metric == 'mae'").set_index("model").pooled
    assert ranking.mae_points.to_dict() == pooled_mae.rank(ascending=False).to_dict()
    assert ranking["rank"].tolist() == ranking.total.rank(method="min", ascending=False).tolist()


def test_error_bands_match_histogram(results):
    tree = get_grouped_rows(results, "predictions").query("model == 'tree'")
    errors = (tree.predicted - tree.measured).abs()
    bands = get_grouped_rows(results, "error_bands").query("model == 'tree'")
    assert (bands["count"] * 6).tolist() == pytest.approx(np.histogram(errors, [0, 2, 5, np.inf])[0])
    assert (bands.least.min(), bands.greatest.max()) == (errors.min(), errors.max())


def test_shift_matches_scipy_ks_statistic(config, results):
    splits = make_experiment(config).protocol_splits[0]
    target = splits.data.target
    distances = [stats.ks_2samp(target[split.train], target[split.test]).statistic for split in splits.splits]
    assert get_grouped_rows(results, "shift")["mean"].item() == pytest.approx(np.mean(distances))


def test_variant_comparison_requires_identical_splits(config):
    variants = {"raw": {}, "physical": {"features": "physical"}, "reseeded": {"seed": 1}}
    results = run_study(config, variants=variants, only={"models": ["linear"], "protocols": ["grouped"]})
    (row,) = results.table("comparisons").itertuples()
    pooled = results.summary.query("metric == 'r2'").set_index("variant").pooled
    assert (row.variant, row.reference_variant) == ("physical", "raw")
    assert row.difference == pytest.approx(pooled["physical"] - pooled["raw"])


def test_comparisons_exclude_only_failed_model(config):
    broken = {"type": "ridge", "params": {"alpha": -1}}
    with pytest.warns(UserWarning, match="broken failed"):
        results = run_study(
            config, **{"models.broken": broken, "comparisons": ALL_COMPARISONS | {"reference": "broken"}}
        )
    assert len(get_grouped_rows(results, "comparisons")) == 3
    assert set(results.table("ranking").model) == set(MODELS)


def test_published_values_get_verdicts(config, results):
    rmse = get_grouped_rows(results, "summary").query("metric == 'rmse'").set_index("model")["mean"]
    values = {"linear": rmse["linear"] + 0.09, "tree": rmse["tree"] - 0.11, "trees": 1}
    published = [
        {"where": "Table 1", "metric": "rmse", "tolerance": 0.1, "values": values, "reason": "Why."},
        {"where": "Table 2", "quoted": True, "values": {"another paper's": 0.9}},
        {"where": "3", "table": "error_bands", "column": "share", "tolerance": 1, "values": {"tree": 1}},
    ]
    variants = {"first": {}, "second": {}}
    rows = run_study(config, published=published, variants=variants, comparisons=ALL_COMPARISONS).record[
        "published"
    ]
    assert [row["verdict"] for row in rows] == ["reproduced", "differs", "not run", "quoted", "not run"]
    assert [row["reproduced"] for row in rows[:2]] == [rmse["linear"], rmse["tree"]]
    assert [row["reason"] for row in rows[:2]] == ["", "Why."]
    assert "did you mean 'tree'" in rows[2]["reason"]
    assert "3 rows" in rows[4]["reason"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"comparisons.reference": "stak"}, "did you mean 'stack'"),
        ({"comparisons.ranking": ["rmsee"]}, "did you mean 'rmse'"),
        ({"comparisons.ablation": True, "models.stack": "ridge"}, "no model has at least 2 base models"),
        ({"published": [{"where": "x", "values": {"tree": 1}}]}, "either `tolerance` or"),
    ],
)
def test_plan_rejects_invalid_comparison_config(config, overrides, message):
    with pytest.raises(InputError, match=message):
        concrete_lab.plan(config, overrides, jobs=0)
