"""Scikit-learn's trees, forests and gradient boosting."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from concrete_lab.config.schema.tuning import make_range
from concrete_lab.models.base import CostEstimator, ModelInputs, Params, SizeSweep, TrainingData
from concrete_lab.models.params import PositiveCount
from concrete_lab.models.sklearn_adapter import (
    LibraryParams,
    SklearnRegressor,
    StagedRegressor,
    average_members,
    make_sklearn_type,
)
from concrete_lab.models.tree_costs import estimate_tree_bytes, estimate_tree_seconds
from concrete_lab.models.tree_nodes import TreeNodes, read_sklearn_trees
from concrete_lab.utils.array_types import FloatArray

TREE_CLASS_PATH = "sklearn.tree.DecisionTreeRegressor"


class DecisionTree(SklearnRegressor):
    def get_trees(self) -> Iterable[TreeNodes]:
        return read_sklearn_trees([self.regressor], 1.0)


class Forest(SklearnRegressor):
    def fit(self, training: TrainingData) -> None:
        from concrete_lab.models.forest_members import FOREST_TREES

        self.regressor.estimator = FOREST_TREES[type(self.regressor.estimator)]()
        with warnings.catch_warnings():
            warnings.resetwarnings()  # scikit-learn installs every active filter again for each tree
            warnings.simplefilter("always")  # and warns if there is none
            super().fit(training)

    def predict(self, inputs: ModelInputs) -> FloatArray:
        if self.regressor.is_categorical_ is not None:
            return super().predict(inputs)
        return self.predict_sizes(inputs, [self.regressor.n_estimators])[0]  # a third of the library's time

    def predict_sizes(self, inputs: ModelInputs, sizes: Sequence[int]) -> FloatArray:
        matrix = inputs.matrix.astype(np.float32)
        trees = self.regressor.estimators_
        return average_members((tree.predict(matrix, check_input=False) for tree in trees), sizes)

    def get_trees(self) -> Iterable[TreeNodes]:
        return read_sklearn_trees(self.regressor.estimators_, 1 / self.regressor.n_estimators)


class GradientBoostingParams(LibraryParams):
    n_estimators: PositiveCount = Field(default=100, exclude=True)


class GradientBoosting(StagedRegressor):
    def fit(self, training: TrainingData) -> None:
        from sklearn import config_context

        # The library validates the parameters again for each tree, which is a fifth of a small fit.
        # A fit of one tree validates them once.
        size = GradientBoostingParams.parse(self.params).n_estimators
        self.regressor.n_estimators = 1
        super().fit(training)
        self.regressor.n_estimators = size
        with config_context(skip_parameter_validation=True, assume_finite=True):
            super().fit(training)

    def get_trees(self) -> Iterable[TreeNodes]:
        return read_sklearn_trees(self.regressor.estimators_[:, 0], self.regressor.learning_rate)


class HistGradientBoosting(StagedRegressor):
    def fit(self, training: TrainingData) -> None:
        self.regressor.early_stopping = False  # on large tables it would hold out rows at random
        # The library cannot bin an all-NaN column.
        matrix = np.where(np.isnan(training.matrix).all(axis=0), 0.0, training.matrix)
        super().fit(replace(training, matrix=matrix))


def _make_seconds_estimator(relative_cost: float, depth: int | None = None) -> CostEstimator:
    """Return a time estimate for an ensemble whose trees each cost `relative_cost` times a plain tree."""
    return lambda row_count, feature_count, params: (
        params.get("n_estimators", 100)
        * relative_cost
        * estimate_tree_seconds(row_count, feature_count, params.get("max_depth", depth))
    )


def _estimate_forest_bytes(row_count: int, feature_count: int, params: Params) -> float:
    leaf_count = row_count / max(1, params.get("min_samples_leaf", 1))
    return params.get("n_estimators", 100) * estimate_tree_bytes(leaf_count, params.get("max_depth"))


_FOREST_SPACE = {
    "n_estimators": make_range(50, 400),
    "max_features": make_range(0.3, 1.0),
    "min_samples_leaf": make_range(1, 8, log=True),
}

_TREE_PARAMETERS = (
    *("max_depth", "max_features", "max_leaf_nodes", "min_samples_leaf", "min_samples_split"),
    *("min_impurity_decrease", "min_weight_fraction_leaf", "ccp_alpha", "random_state"),
)
# Without `categorical_features`: the forest encodes those columns, so its trees cannot predict alone.
_FOREST_SWEEP = SizeSweep(
    "n_estimators", (*_TREE_PARAMETERS, "bootstrap", "max_samples", "criterion", "monotonic_cst")
)
_BOOSTING_SWEEP = SizeSweep(
    "n_estimators", (*_TREE_PARAMETERS, "learning_rate", "subsample", "loss", "alpha")
)
_HISTOGRAM_SWEEP = SizeSweep(
    "max_iter",
    (
        *("learning_rate", "max_depth", "max_features", "max_leaf_nodes", "min_samples_leaf", "max_bins"),
        *("l2_regularization", "loss", "quantile", "monotonic_cst", "interaction_cst", "random_state"),
    ),
)

DECISION_TREE = make_sklearn_type(
    "decision_tree",
    "One regression tree",
    TREE_CLASS_PATH,
    DecisionTree,
    estimate_seconds=lambda row_count, feature_count, params: (
        0.001 + estimate_tree_seconds(row_count, feature_count, params.get("max_depth"))
    ),
    search_space={"max_depth": make_range(2, 20), "min_samples_leaf": make_range(1, 20, log=True)},
)

TYPES = [
    DECISION_TREE,
    *(
        make_sklearn_type(
            name,
            summary,
            f"sklearn.ensemble.{class_name}",
            Forest,
            search_space=_FOREST_SPACE,
            size_sweep=_FOREST_SWEEP,
            estimate_seconds=_make_seconds_estimator(relative_cost),
            estimate_bytes=_estimate_forest_bytes,
        )
        for name, summary, class_name, relative_cost in [
            ("random_forest", "Trees on bootstrap samples, averaged", "RandomForestRegressor", 0.7),
            ("extra_trees", "Trees with random thresholds, averaged", "ExtraTreesRegressor", 0.5),
        ]
    ),
    make_sklearn_type(
        "gradient_boosting",
        "Scikit-learn's gradient boosting",
        "sklearn.ensemble.GradientBoostingRegressor",
        GradientBoosting,
        GradientBoostingParams,
        search_space={
            "n_estimators": make_range(100, 800),
            "learning_rate": make_range(0.02, 0.3, log=True),
            "max_depth": make_range(2, 6),
            "subsample": make_range(0.5, 1.0),
        },
        size_sweep=_BOOSTING_SWEEP,
        estimate_seconds=_make_seconds_estimator(1.0, depth=3),
    ),
    make_sklearn_type(
        "hist_gradient_boosting",
        "Scikit-learn's histogram boosting",
        "sklearn.ensemble.HistGradientBoostingRegressor",
        HistGradientBoosting,
        excluded_parameters=("scoring", "tol", "categorical_features"),
        aliases={"n_estimators": "max_iter"},
        search_space={
            "max_iter": make_range(100, 800),
            "learning_rate": make_range(0.02, 0.3, log=True),
            "max_leaf_nodes": make_range(4, 48, log=True),
            "min_samples_leaf": make_range(3, 30, log=True),
            "l2_regularization": make_range(0.01, 10.0, log=True),
        },
        accepts_missing=True,
        size_sweep=_HISTOGRAM_SWEEP,
        estimate_seconds=lambda row_count, feature_count, params: (
            params.get("max_iter", 100) * (2e-3 + 1e-8 * row_count * feature_count)
        ),
    ),
]
