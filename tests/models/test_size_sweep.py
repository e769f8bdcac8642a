"""Scores for several ensemble sizes equal those of separate fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from concrete_lab.config.schema.tuning import make_range
from concrete_lab.data.features import FeatureSet
from concrete_lab.models.pipeline import Pipeline
from concrete_lab.models.registry import get_model_types
from concrete_lab.splits.folds import InnerSplitter
from concrete_lab.training.fit_functions import fit_and_predict_sizes
from concrete_lab.training.tuning import get_sweep_parameter
from support.estimators import fit_model, make_mixes, make_spec

TRAIN, TEST = make_mixes(), make_mixes(8, seed=1)
SIZES = [4, 1, 9]
MONOTONE = [1, -1, 0, 0, 1]
GROUPS = [[0, 1], [2, 4]]
# A value other than the default for each parameter that a type lists as safe with any value.
SAFE_EXAMPLES = {
    **dict.fromkeys(("max_depth", "depth", "random_state", "min_data_in_leaf", "min_child_samples"), 3),
    **dict.fromkeys(("max_leaf_nodes", "max_leaves", "num_leaves", "min_samples_split"), 6),
    **dict.fromkeys(("min_samples_leaf", "min_child_weight", "subsample_freq"), 2),
    **dict.fromkeys(("max_bin", "max_bins", "border_count"), 16),
    **dict.fromkeys(("subsample", "max_features", "max_samples", "rsm", "alpha", "quantile"), 0.6),
    **dict.fromkeys(("colsample_bytree", "colsample_bylevel", "colsample_bynode"), 0.6),
    **dict.fromkeys(("learning_rate", "gamma", "reg_alpha", "reg_lambda", "l2_leaf_reg"), 0.3),
    **dict.fromkeys(("l2_regularization", "random_strength", "bagging_temperature", "min_split_gain"), 0.3),
    **dict.fromkeys(("min_impurity_decrease", "min_weight_fraction_leaf", "ccp_alpha"), 0.05),
    **dict.fromkeys(("monotonic_cst", "monotone_constraints"), MONOTONE),
    **dict.fromkeys(("interaction_cst", "interaction_constraints"), GROUPS),
    **dict.fromkeys(("bootstrap", "extra_trees", "monotone"), True),
    "criterion": "absolute_error",
}
LOSS_EXAMPLES = {"adaboost": "square", "gradient_boosting": "huber", "hist_gradient_boosting": "quantile"}
PREREQUISITES = {
    ("extra_trees", "max_samples"): {"bootstrap": True},
    ("hist_gradient_boosting", "loss"): {"quantile": 0.6},
    ("lightgbm", "subsample"): {"subsample_freq": 1},
    ("catboost", "bagging_temperature"): {"bootstrap_type": "Bayesian"},
}
SPELLINGS = {"rmse": "RMSE", "bayesian": "Bayesian", "bernoulli": "Bernoulli", "mvs": "MVS", "false": False}


def list_safe_params():
    for name, model_type in sorted(get_model_types().items()):
        if sweep := model_type.size_sweep:
            examples = SAFE_EXAMPLES | {"loss": LOSS_EXAMPLES.get(name)}
            yield from ((name, key, examples[key]) for key in sweep.safe_parameters)
            for key, values in sweep.safe_values.items():
                yield from ((name, key, SPELLINGS.get(value, value)) for value in values)


def assert_sweep_equals_separate_fits(spec, sizes=SIZES):
    sweep = spec.type.size_sweep
    actual = fit_and_predict_sizes(
        spec, Pipeline(FeatureSet(tuple(TRAIN.column_names))), TRAIN, InnerSplitter(), None, TEST, sizes
    )
    pinned = spec.with_params(sweep.apply_pinned_defaults(spec.params))
    expected = [fit_model(pinned.with_params({sweep.parameter: size}), TRAIN).predict(TEST) for size in sizes]
    assert_allclose(actual, expected, rtol=1e-12)
    assert not np.allclose(actual[0], actual[-1])


@pytest.mark.parametrize(("name", "key", "value"), list(list_safe_params()))
def test_size_sweep_is_exact_for_safe_params(name, key, value):
    spec = make_spec(name, **{key: value}, **PREREQUISITES.get((name, key), {}))
    assert spec.type.size_sweep.supports_params(spec.type.size_sweep.apply_pinned_defaults(spec.params))
    assert_sweep_equals_separate_fits(spec)


def test_size_sweep_is_exact_across_catboost_default_thresholds():
    # CatBoost changes some defaults at 200 and 500 iterations.
    assert_sweep_equals_separate_fits(make_spec("catboost", depth=2, learning_rate=None), [20, 510])


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("catboost", {"monotone": True}),
        ("catboost", {"monotone_constraints": MONOTONE}),
        ("catboost", {"model_shrink_rate": 0.1}),
        ("catboost", {"langevin": True}),
        ("catboost", {"posterior_sampling": True}),
        ("lightgbm", {"boosting_type": "DART"}),
        ("lightgbm", {"boosting_type": "dart"}),
        ("xgboost", {"booster": "dart"}),
        ("xgboost", {"booster": "gblinear"}),
        ("random_forest", {"categorical_features": ["age"]}),
    ],
)
def test_size_sweep_refits_each_size_for_unsafe_params(name, params):
    spec = make_spec(name, **params)
    assert not spec.type.size_sweep.supports_params(spec.type.size_sweep.apply_pinned_defaults(spec.params))
    assert_sweep_equals_separate_fits(spec)


@pytest.mark.parametrize(
    ("name", "params", "space", "is_shared"),
    [
        ("lightgbm", {"boosting_type": "GBDT"}, {}, True),
        ("lightgbm", {"boosting_type": "DART"}, {}, False),
        ("lightgbm", {}, {"boosting_type": ["gbdt", "Dart"]}, False),
        ("catboost", {}, {}, False),
        ("catboost", {}, {"learning_rate": make_range(0.1, 0.3)}, True),
        ("catboost", {}, {"learning_rate": [0.1, None]}, False),
        ("catboost", {"learning_rate": 0.1}, {"monotone": [False, True]}, False),
    ],
)
def test_get_sweep_parameter_requires_safe_space(name, params, space, is_shared):
    spec = make_spec(name, **params)
    size = spec.type.size_parameter
    assert get_sweep_parameter(spec, space | {size: [5, 10]}) == (size if is_shared else None)


@pytest.mark.parametrize(
    "name", sorted(name for name, model_type in get_model_types().items() if model_type.size_sweep)
)
def test_get_sweep_parameter_supports_default_space(name):
    spec = make_spec(name)
    assert get_sweep_parameter(spec, spec.type.search_space) == spec.type.size_parameter
