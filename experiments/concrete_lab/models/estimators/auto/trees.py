"""Monotone boosted trees, held as arrays so that prediction does not import LightGBM."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from concrete_lab.models.estimators.monotone.basis import compute_maturity
from concrete_lab.models.estimators.monotone.posterior import split_batches
from concrete_lab.utils.array_types import FloatArray, IntArray

TREE_COUNT = 70
MAX_DEPTH = 7
PARAMETERS: dict[str, Any] = {
    "objective": "regression",
    "metric": "None",
    "learning_rate": 0.2,
    "num_leaves": 20,
    "max_depth": MAX_DEPTH,
    "min_data_in_leaf": 3,
    "min_data_in_bin": 1,
    "max_bin": 63,
    "feature_fraction": 0.4,
    "feature_pre_filter": False,
    "verbosity": -1,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
}
DECIMALS = 6  # equal binder masses must give equal features at any water content


def _build_features(
    axes: FloatArray, context: FloatArray, has_water_axis: bool
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return a trend for the trees to start from, the increasing features and the unconstrained ones."""
    trend = 0.35 * axes[:, 0] + 0.3 * compute_maturity(axes[:, 1])
    binder = [axes[:, 0] - axes[:, 2]] if has_water_axis else []
    return trend, np.column_stack([axes, trend, *binder]).round(DECIMALS), context[:, 1:-1]


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """The nodes of all trees. A node's right child follows its left one; a leaf is its own left child."""

    has_water_axis: bool
    tree_count: int  # the first nodes are the roots
    features: IntArray
    thresholds: FloatArray
    left_children: IntArray
    values: FloatArray

    @classmethod
    def fit(
        cls,
        axes: FloatArray,
        context: FloatArray,
        response: FloatArray,
        has_water_axis: bool,
        is_monotone: bool,
        seed: int,
    ) -> TreeEnsemble:
        import lightgbm

        trend, increasing, free = _build_features(axes, context, has_water_axis)
        constraints = [int(is_monotone)] * increasing.shape[1] + [0] * free.shape[1]
        parameters = PARAMETERS | {"seed": seed, "monotone_constraints": constraints}
        data = lightgbm.Dataset(np.column_stack([increasing, free]), response - trend)
        booster = lightgbm.train(parameters, data, TREE_COUNT, keep_training_booster=True)
        return cls.from_booster(booster, has_water_axis)

    @classmethod
    def from_booster(cls, booster: Any, has_water_axis: bool) -> TreeEnsemble:
        nodes = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
        tree_count, table = len(nodes), []
        for index, node in enumerate(nodes):  # grows during iteration
            if "leaf_value" in node:
                table.append((0, np.finfo(float).max, index, float(node["leaf_value"])))
            else:
                table.append((node["split_feature"], node["threshold"], len(nodes), 0.0))
                nodes += [node["left_child"], node["right_child"]]
        return cls(has_water_axis, tree_count, *map(np.array, zip(*table, strict=True)))

    def sum_leaves(self, matrix: FloatArray) -> FloatArray:
        total = np.empty(len(matrix))
        for rows in split_batches(len(matrix)):
            nodes: IntArray = np.tile(np.arange(self.tree_count), (len(rows), 1))
            for _ in range(MAX_DEPTH):
                is_right = matrix[rows[:, None], self.features[nodes]] > self.thresholds[nodes]
                nodes = self.left_children[nodes] + is_right
            total[rows] = self.values[nodes].sum(axis=1)
        return total

    def predict(self, axes: FloatArray, context: FloatArray) -> FloatArray:
        trend, increasing, free = _build_features(axes, context, self.has_water_axis)
        return trend + self.sum_leaves(np.column_stack([increasing, free]))
