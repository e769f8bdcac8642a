"""Invalid parameters are refused when the run is planned."""

import pytest

from concrete_lab.errors import InputError
from support.toy_study import make_experiment, make_toy_config


def plan_model(directory, **model):
    return make_experiment(make_toy_config(directory, models={"model": model, "a": "linear", "b": "mean"}))


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("random_forest", {"categorical_features": ["agee"]}, "did you mean 'age'"),
        ("random_forest", {"monotonic_cst": [0] * 50}, "index 49 is out of range"),
        ("xgboost", {"interaction_constraints": [0, 1]}, "expected a list, not 0"),
        ("xgboost", {"monotone_constraints": {"age": "up"}}, "expected a number"),
        ("xgboost", {"monotone": True, "monotone_constraints": [1]}, "remove one of the two"),
        ("xgboost", {"booster": "gblinear", "monotone": True}, "ignores monotone"),
        ("xgboost", {"objective": "reg:quantileerror"}, "needs quantile_alpha"),
        ("lightgbm", {"n_estimators": 2.5}, "n_estimators should be a valid integer, not 2.5"),
        ("lightgbm", {"monotone": "water"}, "monotone should be a valid boolean"),
        ("catboost", {"loss_function": "RMSEWithUncertainty"}, "several values"),
        ("svr", {"kernel": "precomputed"}, "pairwise matrix"),
        ("knn", {"metric": "precomputed"}, "pairwise matrix"),
        ("mlp", {"loss": "poisson"}, "standardized target"),
        ("polynomial", {"exponents": [0]}, "nonzero integer"),
    ],
)
def test_planning_rejects_invalid_params(tmp_path, name, params, message):
    with pytest.raises(InputError, match=message):
        plan_model(tmp_path, type=name, params=params)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("voting", {"weights": [1, 2, 3]}, "3 numbers and base has 2"),
        ("voting", {"weights": [0, 0]}, "sum above 0"),
        ("voting", {"weights": [2, -1]}, "each item of weights should be greater than or equal to 0, not -1"),
        ("stack", {"folds": 1}, "folds should be greater than or equal to 2"),
        ("stack", {"alphas": []}, "alphas should have at least 1 item"),
    ],
)
def test_planning_rejects_invalid_blend_params(tmp_path, name, params, message):
    with pytest.raises(InputError, match=message):
        plan_model(tmp_path, type=name, base=["a", "b"], params=params)


@pytest.mark.parametrize("name", ["bagging", "adaboost"])
@pytest.mark.parametrize("model_config", [{"params": {"max_depth": 3}}, {"space": {"max_depth": [2, None]}}])
def test_planning_rejects_max_depth_with_base(tmp_path, name, model_config):
    with pytest.raises(InputError, match="max_depth applies only to the default tree"):
        plan_model(tmp_path, type=name, base="a", **model_config)


def test_planning_accepts_space_with_one_invalid_value(tmp_path):
    experiment = plan_model(tmp_path, type="bagging", space={"max_samples": [0.0, 0.5]})
    assert experiment.job_builders["model"].space == {"max_samples": [0.0, 0.5]}
