import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import concrete_lab
from support.toy_study import INPUT_COLUMNS, make_experiment, make_toy_config, make_toy_table

FOREST_PARAMS = {"n_estimators": 10}


def get_split_frames(results, protocol, split):
    """Rebuild the training and test rows of `split` from splits.csv."""
    rows = results.splits.query("protocol == @protocol and split == @split")
    return [make_toy_table().iloc[rows.row[rows.role == role] - 1] for role in ("train", "test")]


def get_predictions(results, protocol, model, split):
    rows = results.predictions.query("protocol == @protocol and model == @model and split == @split")
    return rows.predicted


def make_inner_folds(config, fold_count):
    protocol = make_experiment(config).protocol_splits[-1]
    folds = protocol.cv.make_folds(protocol.data.take(protocol.splits[0].train), fold_count)
    return [(fold.train, fold.test) for fold in folds]


def test_predictions_match_sklearn_on_exported_splits(tmp_path):
    models = {"forest": {"type": "random_forest", "params": FOREST_PARAMS}, "ridge": "ridge"}
    results = concrete_lab.run(make_toy_config(tmp_path, models=models, seed=3, train_r2=True), jobs=0)
    estimators = {
        "forest": RandomForestRegressor(**FOREST_PARAMS, random_state=3),
        "ridge": make_pipeline(StandardScaler(), Ridge()),
    }
    for row in results.scores.itertuples():
        train, test = get_split_frames(results, row.protocol, row.split)
        model = estimators[row.model].fit(train[INPUT_COLUMNS], train.strength)
        expected = model.predict(test[INPUT_COLUMNS])
        np.testing.assert_allclose(get_predictions(results, row.protocol, row.model, row.split), expected)
        assert row.r2 == pytest.approx(metrics.r2_score(test.strength, expected))
        assert row.train_r2 == pytest.approx(model.score(train[INPUT_COLUMNS], train.strength))


@pytest.mark.parametrize("order", ["protocol", "file_order"])
def test_stack_matches_stacking_regressor(tmp_path, order):
    stack = {"type": "stack", "base": ["trees", "linear"], "params": {"inner_folds": order}}
    models = {"trees": {"type": "extra_trees", "params": FOREST_PARAMS}, "linear": "linear", "stack": stack}
    config = make_toy_config(tmp_path, models=models)
    results = concrete_lab.run(config, jobs=0)
    train, test = get_split_frames(results, "grouped", 1)
    bases = [("trees", ExtraTreesRegressor(**FOREST_PARAMS, random_state=0)), ("linear", LinearRegression())]
    estimator = StackingRegressor(
        bases, RidgeCV(), cv=5 if order == "file_order" else make_inner_folds(config, 5)
    )
    expected = estimator.fit(train[INPUT_COLUMNS], train.strength).predict(test[INPUT_COLUMNS])
    np.testing.assert_allclose(get_predictions(results, "grouped", "stack", 1), expected, rtol=1e-6)
    note = str(results.summary.query("model == 'stack'").note.iloc[0])
    assert ("file order" in note) == (order == "file_order")


def test_grid_tuning_matches_grid_search_cv(tmp_path):
    grid = {"n_estimators": [2, 5, 12], "max_depth": [2, 6], "max_features": [0.3, 1.0]}
    tuning = {"method": "grid", "folds": 3}
    config = make_toy_config(
        tmp_path, models={"forest": {"type": "random_forest", "space": grid}}, tuning=tuning
    )
    results = concrete_lab.run(config, ["only.protocols=[grouped]", "protocols.grouped.repeats=1"], jobs=0)
    train, test = get_split_frames(results, "grouped", 1)
    search = GridSearchCV(
        RandomForestRegressor(random_state=0),
        grid,
        scoring="neg_root_mean_squared_error",
        cv=make_inner_folds(config, 3),
    ).fit(train[INPUT_COLUMNS], train.strength)
    tuned = results.table("tuned")
    assert dict(zip(tuned.parameter, tuned.value, strict=True)) == search.best_params_
    assert tuned.inner_rmse[0] == pytest.approx(-search.best_score_)
    np.testing.assert_allclose(results.predictions.predicted, search.predict(test[INPUT_COLUMNS]))


@pytest.mark.parametrize(
    ("model_type", "size_parameter"), [("random_forest", "n_estimators"), ("catboost", "iterations")]
)
def test_size_sweep_matches_separate_fits(tmp_path, model_type, size_parameter):
    pinned = {"learning_rate": 0.1} if model_type == "catboost" else {}
    models = {
        f"size {size}": {"type": model_type, "params": {size_parameter: size} | pinned} for size in (3, 10)
    }
    models["sweep"] = {"type": model_type, "params": {size_parameter: 2}, "sizes": [10, 3]}
    results = concrete_lab.run(
        make_toy_config(tmp_path, models=models), {"only.protocols": ["grouped"]}, jobs=0
    )
    expected = results.summary.query("model != 'sweep'")["mean"]
    np.testing.assert_allclose(results.table("sizes")["mean"], expected)


def test_summary_matches_sklearn_metrics_of_predictions(tmp_path):
    protocols = {
        "kfold": {"split": "kfold", "repeats": 2},
        "loso": {"split": "leave_one_out", "group": "source"},
    }
    results = concrete_lab.run(make_toy_config(tmp_path, protocols=protocols, models={"m": "linear"}), jobs=0)
    summary = results.summary.query("metric == 'r2'").set_index("protocol")

    def compute_r2(rows, by):
        return pd.Series([metrics.r2_score(group.measured, group.predicted) for _, group in rows.groupby(by)])

    kfold, loso = (results.predictions.query("protocol == @name") for name in ("kfold", "loso"))
    assert summary.loc["kfold", "value"] == summary.loc["kfold", "pooled"]
    assert summary.loc["kfold", "mean"] == pytest.approx(compute_r2(kfold, "split").mean())
    assert summary.loc["kfold", "std"] == pytest.approx(compute_r2(kfold, "split").std())
    assert summary.loc["kfold", "median"] == pytest.approx(compute_r2(kfold, "split").median())
    assert summary.loc["kfold", "pooled"] == pytest.approx(compute_r2(kfold, kfold.split > 5).mean())
    assert summary.loc["loso", "value"] == pytest.approx(metrics.r2_score(loso.measured, loso.predicted))
