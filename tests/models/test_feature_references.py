"""Library parameters that refer to features reach the right columns of the encoded matrix."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import BaggingRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from concrete_lab.models.feature_references import FeatureColumns
from support.estimators import add_category_column, fit_model, make_mixes, make_spec

TRAIN, TEST = make_mixes(), make_mixes(8, seed=1)
# `kind` has two one-hot columns, and feature selection has removed `sand`.
COLUMNS = FeatureColumns(("kind", "sand", "water", "age"), ("kind", "kind", "water", "age"))


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("monotonic_cst", [0, 1, -1, 1], [0, 0, -1, 1]),
        ("monotonic_cst", {"age": 1}, [0, 0, 0, 1]),
        ("monotone_constraints", "(0, 1, -1)", [0, 0, -1, 0]),
        ("monotone_constraints", "1:1, water:-1", [0, 0, -1, 0]),
        ("feature_weights", {0: 0.5}, [0.5, 0.5, 1, 1]),
        ("interaction_constraints", [["kind", 3], ["sand"], [2]], [[0, 1, 3], [2]]),
        ("interaction_constraints", "[[0, 3]]", [[0, 1, 3]]),
        ("categorical_features", [3], [False, False, False, True]),
        ("categorical_features", [False, True, False, True], [False, False, False, True]),
        ("categorical_features", ["sand"], None),
    ],
)
def test_translate_params_follows_encoding_and_selection(name, value, expected):
    assert COLUMNS.translate_params({name: value, "max_depth": 3}) == {name: expected}


def test_translate_params_keeps_list_with_entry_for_each_one_hot_column():
    columns = FeatureColumns(("kind", "age"), ("kind", "kind", "age"))
    assert columns.translate_params({"monotonic_cst": [0, -1, 1]}) == {"monotonic_cst": [0, -1, 1]}


@pytest.mark.parametrize(
    ("name", "regressor", "params"),
    [
        ("decision_tree", DecisionTreeRegressor, {}),
        ("random_forest", RandomForestRegressor, {"n_estimators": 8}),
        ("extra_trees", ExtraTreesRegressor, {"n_estimators": 8}),
    ],
)
def test_categorical_features_match_scikit_learn(name, regressor, params):
    reference = regressor(categorical_features=[4], random_state=0, **params).fit(TRAIN.values, TRAIN.target)
    model = fit_model(make_spec(name, categorical_features=["age"], **params), TRAIN)
    assert_allclose(model.predict(TEST), reference.predict(TEST.values))
    assert not list(model.model.get_trees())


def test_categorical_features_of_base_tree_match_scikit_learn():
    reference = BaggingRegressor(DecisionTreeRegressor(categorical_features=[4]), 1, bootstrap=False)
    reference.set_params(random_state=0).fit(TRAIN.values, TRAIN.target)
    base = make_spec("decision_tree", categorical_features=["age"])
    model = fit_model(make_spec("bagging", base, n_estimators=1, bootstrap=False), TRAIN)
    assert_allclose(model.predict(TEST), reference.predict(TEST.values))


@pytest.mark.parametrize("groups", [[[0, 1], [2, 4]], [["cement", "water"], ["ash", "age"]], "[[0,1],[2,4]]"])
def test_interaction_constraints_match_xgboost(groups):
    reference = XGBRegressor(n_estimators=8, interaction_constraints="[[0,1],[2,4]]", n_jobs=1)
    model = fit_model(make_spec("xgboost", n_estimators=8, interaction_constraints=groups), TRAIN)
    assert_allclose(model.predict(TEST), reference.fit(TRAIN.values, TRAIN.target).predict(TEST.values))


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("random_forest", "monotonic_cst"),
        ("hist_gradient_boosting", "monotonic_cst"),
        ("xgboost", "monotone_constraints"),
        ("lightgbm", "monotone_constraints"),
        ("catboost", "monotone_constraints"),
    ],
)
def test_monotone_constraint_applies_after_category_column(name, key):
    dataset = add_category_column(TRAIN)
    dataset = replace(dataset, columns=dataset.columns[::-1], values=dataset.values[:, ::-1].copy())
    spec = make_spec(name, **{key: [0, -1, 0, 0, 0, 0]})  # against the data: strength falls with age
    model = fit_model(spec.with_params({spec.type.size_parameter: 8}), dataset)
    predictions_by_age = model.predict(dataset).reshape(-1, 3)
    assert (np.diff(predictions_by_age, axis=1) <= 1e-9).all()
