"""Predictions equal those of the libraries' own regressors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from concrete_lab.models.sklearn_adapter import import_object
from concrete_lab.splits.folds import InnerSplitter
from support.estimators import add_missing_values, fit_model, make_mixes, make_spec

TRAIN, TEST = make_mixes(50), make_mixes(15, seed=1)
SEED, SIZE = 7, {"n_estimators": 15}
MATERN_NU = {"matern": 1.5, "exponential": 0.5, "rbf": np.inf}
LIBRARY_REGRESSORS = {
    "xgboost": ("xgboost.XGBRegressor", {"n_jobs": 1}),
    "lightgbm": ("lightgbm.LGBMRegressor", {"n_jobs": 1, "verbosity": -1}),
    "catboost": (
        "catboost.CatBoostRegressor",
        {"thread_count": 1, "silent": True, "allow_writing_files": False},
    ),
    "decision_tree": ("sklearn.tree.DecisionTreeRegressor", {}),
    "random_forest": ("sklearn.ensemble.RandomForestRegressor", {}),
    "extra_trees": ("sklearn.ensemble.ExtraTreesRegressor", {}),
    "gradient_boosting": ("sklearn.ensemble.GradientBoostingRegressor", {}),
    "hist_gradient_boosting": ("sklearn.ensemble.HistGradientBoostingRegressor", {}),
    "bagging": ("sklearn.ensemble.BaggingRegressor", {}),
    "adaboost": ("sklearn.ensemble.AdaBoostRegressor", {}),
}
TREE_PARAMS = [
    {},
    {"max_features": 0.5, "min_samples_leaf": 3, "max_depth": 6},
    {"max_features": "sqrt", "min_samples_split": 9, "min_impurity_decrease": 0.05},
    {"min_samples_leaf": 0.05},
    {"max_leaf_nodes": 6, "ccp_alpha": 0.1},
]
CASES = [
    ("xgboost", {}),
    ("xgboost", SIZE | {"subsample": 0.7, "colsample_bytree": 0.6, "max_bin": 16, "reg_alpha": 0.5}),
    ("xgboost", SIZE | {"tree_method": "exact"}),
    ("xgboost", SIZE | {"booster": "gblinear", "reg_lambda": 0.1}),
    ("xgboost", SIZE | {"booster": "dart"}),
    ("xgboost", SIZE | {"objective": "reg:quantileerror", "quantile_alpha": 0.2}),
    ("xgboost", SIZE | {"objective": "reg:tweedie", "tweedie_variance_power": 1.2, "num_parallel_tree": 2}),
    ("lightgbm", {}),
    ("lightgbm", SIZE | {"boosting_type": "DART"}),
    ("lightgbm", SIZE | {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
    ("lightgbm", SIZE | {"linear_tree": True, "objective": "tweedie", "tweedie_variance_power": 1.2}),
    ("catboost", {"iterations": 20, "loss_function": "Poisson", "grow_policy": "Lossguide"}),
    (
        "lightgbm",
        SIZE | {"subsample": 0.7, "subsample_freq": 1, "colsample_bytree": 0.6, "min_child_samples": 3},
    ),
    ("lightgbm", SIZE | {"objective": "huber", "subsample_for_bin": 50, "min_child_weight": 30.0}),
    ("catboost", {"iterations": 40}),
    ("catboost", {"iterations": 20, "depth": 4, "learning_rate": 0.2, "l2_leaf_reg": 0.5}),
    ("decision_tree", {}),
    *(
        (name, SIZE | params)
        for name in ("random_forest", "extra_trees", "gradient_boosting")
        for params in TREE_PARAMS
    ),
    ("random_forest", SIZE | {"max_samples": 0.5}),
    ("random_forest", SIZE | {"bootstrap": False, "max_features": 2}),
    ("extra_trees", SIZE | {"bootstrap": True}),
    ("gradient_boosting", SIZE | {"subsample": 0.6}),
    ("gradient_boosting", SIZE | {"loss": "huber"}),
    ("gradient_boosting", SIZE | {"init": "zero"}),
    ("hist_gradient_boosting", {"max_iter": 15}),
    ("hist_gradient_boosting", {"max_iter": 15, "interaction_cst": "pairwise"}),
    ("bagging", {}),
    ("bagging", {"max_samples": 0.6, "bootstrap": False}),
    ("adaboost", {}),
    ("adaboost", {"loss": "square", "learning_rate": 0.3}),
    ("adaboost", {"loss": "exponential", "learning_rate": 2.0}),
]


def predict_with_type(name, *bases, dataset=TRAIN, **params):
    return fit_model(make_spec(name, *bases, seed=SEED, **params), dataset).predict(TEST)


def predict_with_library(regressor, dataset=TRAIN):
    return regressor.fit(dataset.values, dataset.target).predict(TEST.values)


@pytest.mark.parametrize(("name", "params"), CASES)
def test_tree_model_matches_library(name, params):
    path, fixed_params = LIBRARY_REGRESSORS[name]
    dataset = add_missing_values(TRAIN) if make_spec(name).type.accepts_missing else TRAIN
    expected = predict_with_library(import_object(path)(random_state=SEED, **fixed_params, **params), dataset)
    assert_allclose(predict_with_type(name, dataset=dataset, **params), expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "path", "params", "scales_target"),
    [
        ("linear", "linear_model.LinearRegression", {}, False),
        ("ridge", "linear_model.Ridge", {"alpha": 3.0}, False),
        ("lasso", "linear_model.Lasso", {"alpha": 0.2}, False),
        ("knn", "neighbors.KNeighborsRegressor", {"weights": "distance"}, False),
        ("svr", "svm.SVR", {"C": 2.0, "gamma": 0.1, "tol": 1e-9}, True),
        ("nu_svr", "svm.NuSVR", {"C": 2.0, "gamma": 0.1, "nu": 0.4, "tol": 1e-9}, True),
    ],
)
def test_scaled_model_matches_sklearn_pipeline(name, path, params, scales_target):
    regressor = make_pipeline(StandardScaler(), import_object(f"sklearn.{path}")(**params))
    if scales_target:
        regressor = TransformedTargetRegressor(regressor, transformer=StandardScaler())
    assert_allclose(predict_with_type(name, **params), predict_with_library(regressor), rtol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_single_mlp_matches_sklearn():
    params = {
        "hidden_layer_sizes": [9],
        "activation": "tanh",
        "solver": "lbfgs",
        "alpha": 0.5,
        "max_iter": 25,
    }
    network = import_object("sklearn.neural_network.MLPRegressor")(random_state=SEED, **params)
    scaled = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), network), transformer=StandardScaler()
    )
    assert_allclose(
        predict_with_type("mlp", networks=1, extrapolate=True, **params),
        predict_with_library(scaled),
        rtol=1e-6,
    )


WRAPPERS = [("bagging", ensemble.BaggingRegressor), ("adaboost", ensemble.AdaBoostRegressor)]


@pytest.mark.parametrize(("name", "wrapper_class"), WRAPPERS)
def test_resampling_over_tree_matches_sklearn(name, wrapper_class):
    expected = predict_with_library(wrapper_class(DecisionTreeRegressor(), random_state=SEED, **SIZE))
    assert_array_equal(predict_with_type(name, make_spec("decision_tree"), **SIZE), expected)
    assert_array_equal(predict_with_type(name, max_depth=None, **SIZE), expected)


@pytest.mark.parametrize(("name", "wrapper_class"), WRAPPERS)
def test_resampling_over_linear_base_matches_sklearn(name, wrapper_class):
    expected = predict_with_library(wrapper_class(LinearRegression(), random_state=SEED, **SIZE))
    assert_allclose(predict_with_type(name, make_spec("linear"), **SIZE), expected)


@pytest.mark.parametrize("inner_folds", ["protocol", "file_order"])
def test_stack_matches_sklearn(inner_folds):
    bases = [
        ("linear", LinearRegression()),
        ("tree", DecisionTreeRegressor(random_state=0)),
    ]
    folds = (
        5
        if inner_folds == "file_order"
        else [(fold.train, fold.test) for fold in InnerSplitter().make_folds(TRAIN)]
    )
    actual = predict_with_type(
        "stack", make_spec("linear"), make_spec("decision_tree"), inner_folds=inner_folds
    )
    assert_allclose(actual, predict_with_library(ensemble.StackingRegressor(bases, RidgeCV(), cv=folds)))


@pytest.fixture(scope="module", params=MATERN_NU)
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def process(kernel):
    return fit_model(make_spec("gaussian_process", kernel=kernel), TRAIN)


def test_gaussian_process_matches_sklearn(kernel, process):
    details = process.get_details()
    correlation = Matern(list(details["lengths"].values()), nu=MATERN_NU[kernel])
    covariance = details["signal"] * correlation + WhiteKernel(details["noise"])
    regressor = GaussianProcessRegressor(covariance, optimizer=None, normalize_y=True)
    expected = predict_with_library(make_pipeline(StandardScaler(), regressor))
    assert_allclose(process.predict(TEST), expected, rtol=1e-5)


def test_gaussian_process_gives_irrelevant_input_longest_length_scale(process):
    length_scales = process.get_details()["lengths"]
    assert max(length_scales, key=length_scales.get) == "sand"
