"""A common node table for the trees of scikit-learn, XGBoost, LightGBM and CatBoost."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

LEAF = -1
ROW_BATCH_SIZE = 256  # keeps a rows × trees array in the CPU cache


@dataclass(frozen=True)
class TreeNodes:
    """Trees whose leaf values sum to a prediction, up to a constant. Values <= `threshold` go left."""

    left: IntArray  # LEAF at a leaf
    right: IntArray
    feature: IntArray
    threshold: FloatArray
    missing_left: BoolArray
    value: FloatArray
    roots: IntArray

    @classmethod
    def from_arrays(
        cls, left: Any, right: Any, feature: Any, threshold: Any, missing_left: Any, value: Any
    ) -> Self:
        indices = [np.asarray(array, np.intp) for array in (left, right, feature)]
        node_values = np.asarray(threshold, float), np.asarray(missing_left, bool), np.asarray(value, float)
        return cls(indices[0], indices[1], indices[2], *node_values, np.zeros(1, np.intp))

    @classmethod
    def concatenate(cls, trees: list[Self]) -> Self:
        node_counts = [len(tree.left) for tree in trees]
        roots = np.cumsum([0, *node_counts[:-1]])
        merged = cls(
            *(np.concatenate([getattr(tree, field.name) for tree in trees]) for field in fields(cls))
        )
        offsets = np.repeat(roots, node_counts) * (merged.left != LEAF)
        return replace(merged, left=merged.left + offsets, right=merged.right + offsets, roots=roots)

    def sum_leaf_values(self, matrix: FloatArray) -> FloatArray:
        """Return, for each row of `matrix`, the sum over trees of the leaf value that it reaches."""
        children, feature, max_depth = self._traversal_table
        totals, has_missing = np.empty(len(matrix)), np.isnan(matrix).any()
        for start in range(0, len(matrix), ROW_BATCH_SIZE):
            batch = matrix[start : start + ROW_BATCH_SIZE]
            row_offsets: IntArray = np.arange(len(batch))[:, None] * batch.shape[1]
            flat_batch, nodes = batch.ravel(), np.tile(self.roots, (len(batch), 1))
            for _ in range(max_depth):
                values: FloatArray = flat_batch[row_offsets + feature[nodes]]
                goes_right: BoolArray = values > self.threshold[nodes]
                if has_missing:
                    goes_right = np.where(np.isnan(values), ~self.missing_left[nodes], goes_right)
                nodes = children[2 * nodes + goes_right]
            totals[start : start + ROW_BATCH_SIZE] = self.value[nodes].sum(axis=1)
        return totals

    @cached_property
    def _traversal_table(self) -> tuple[IntArray, IntArray, int]:
        """Interleaved (left, right) children, features and the maximum depth. A leaf is its own child."""
        is_leaf: BoolArray = self.left == LEAF
        children: IntArray = np.where(is_leaf, np.arange(len(is_leaf)), np.stack([self.left, self.right])).T
        nodes, max_depth = self.roots, 0
        while len(nodes := children[nodes[~is_leaf[nodes]]].ravel()):
            max_depth += 1
        return children.ravel(), np.where(is_leaf, 0, self.feature), max_depth


def read_sklearn_trees(regressors: Iterable[Any], weight: float) -> Iterator[TreeNodes]:
    for regressor in regressors:
        if regressor.is_categorical_ is not None:  # a split on a set of categories has no threshold
            return
        tree = regressor.tree_
        splits = tree.feature, tree.threshold, tree.missing_go_to_left
        yield TreeNodes.from_arrays(
            tree.children_left, tree.children_right, *splits, weight * tree.value[:, 0, 0]
        )


def read_xgboost_trees(booster: Any) -> Iterator[TreeNodes]:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"].get("model", {})
    for tree in model.get("trees", ()):
        conditions = np.array(tree["split_conditions"], np.float32)  # a threshold, or a leaf's value
        thresholds = np.nextafter(conditions, np.float32(-np.inf))  # XGBoost compares with <, not <=
        children = tree["left_children"], tree["right_children"]
        yield TreeNodes.from_arrays(
            *children, tree["split_indices"], thresholds, tree["default_left"], conditions
        )


def read_lightgbm_trees(booster: Any) -> Iterator[TreeNodes]:
    keys = ("left_child", "right_child", "split_feature", "threshold", "decision_type", "leaf_value")
    for block in booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]:
        entries = dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
        left, right, feature, threshold, decision_type, leaf_values = (
            np.array(entries[key].split(), float) for key in keys
        )
        flags, leaf_padding = decision_type.astype(int), np.full(len(leaf_values), LEAF)
        # For a feature without NaN in training, LightGBM treats NaN as zero.
        missing_left = np.where(flags >> 2 == 0, threshold >= 0, flags & 2)
        children = [np.where(side < 0, len(left) - 1 - side, side) for side in (left, right)]
        columns = [
            np.concatenate([column, leaf_padding]) for column in (*children, feature, threshold, missing_left)
        ]
        yield TreeNodes.from_arrays(*columns, value=np.concatenate([np.zeros(len(left)), leaf_values]))  # type: ignore[misc]


def read_catboost_trees(booster: Any) -> Iterator[TreeNodes]:
    with TemporaryDirectory() as directory:
        booster.save_model(str(path := Path(directory, "model.json")), format="json")
        model = json.loads(path.read_bytes())
    missing_left = [
        info.get("nan_value_treatment") != "AsTrue" for info in model["features_info"]["float_features"]
    ]
    for tree in model.get("oblivious_trees", ()):
        splits = (tree["splits"] or [])[::-1]  # the last split sets the highest bit of the leaf index
        level_widths = 2 ** np.arange(len(splits) + 1)
        internal_nodes = np.arange(level_widths[-1] - 1)
        left, right = (
            np.concatenate([2 * internal_nodes + side, np.full(level_widths[-1], LEAF)]) for side in (1, 2)
        )
        feature = np.repeat([*(split["float_feature_index"] for split in splits), 0], level_widths)
        border = np.repeat(np.array([*(split["border"] for split in splits), 0], np.float32), level_widths)
        leaf_values = model["scale_and_bias"][0] * np.array(tree["leaf_values"])
        value = np.concatenate([np.zeros(len(internal_nodes)), leaf_values])
        yield TreeNodes.from_arrays(left, right, feature, border, np.take(missing_left, feature), value)
