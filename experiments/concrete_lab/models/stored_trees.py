"""The trees of a fitted booster as arrays, which predict without the booster's library."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Self

import numpy as np

from concrete_lab.models.base import Model, ModelInputs, ModelSpec, TrainingData
from concrete_lab.models.portable import PortableModel
from concrete_lab.models.tree_nodes import LEAF, TreeNodes
from concrete_lab.utils.array_types import FloatArray

MAX_DEPTH = 500
MAX_TREE_COUNT = 100_000
RELATIVE_TOLERANCE = 1e-4  # of the largest prediction; XGBoost sums its leaves in single precision
PROBE_REPLACEMENT_FRACTION = 0.1  # of the cells, for each of NaN and zero


@dataclass(frozen=True)
class TreeState:
    """The fields of this class and of `TreeNodes` are part of model file format 2."""

    nodes: TreeNodes
    has_single_precision: bool  # inputs are rounded to float32 before they are compared with thresholds
    intercept: float = 0.0
    has_log_link: bool = False  # as for a Poisson, gamma or Tweedie objective

    def sum_trees(self, matrix: FloatArray) -> FloatArray:
        rounded = matrix.astype(np.float32).astype(float) if self.has_single_precision else matrix
        return self.intercept + self.nodes.sum_leaf_values(rounded)

    def predict(self, matrix: FloatArray) -> FloatArray:
        return np.exp(self.sum_trees(matrix)) if self.has_log_link else self.sum_trees(matrix)


class StoredTrees(PortableModel):
    state_class = TreeState
    state: TreeState

    @classmethod
    def from_fitted(cls, spec: ModelSpec, model: Model, sample: ModelInputs) -> Self | None:
        """Return None unless the trees reproduce `model`, which linear leaves or dropout prevent."""
        if not (trees := list(model.get_trees())):
            return None
        stored = cls(spec)
        stored.state = state = TreeState(TreeNodes.concatenate(trees), model.threshold_dtype is np.float32)
        if not _is_within_limits(state.nodes):
            return None
        matrix = np.vstack([sample.matrix, _make_probe_rows(sample.matrix)])
        expected, sums = model.predict(replace(sample, matrix=matrix)), state.sum_trees(matrix)
        for has_log_link in (False, True) if expected.min() > 0 else (False,):
            intercept = float(np.median((np.log(expected) if has_log_link else expected) - sums))
            stored.state = replace(state, intercept=intercept, has_log_link=has_log_link)
            with np.errstate(over="ignore"):
                errors = np.abs(stored.state.predict(matrix) - expected)
            if errors.max() <= RELATIVE_TOLERANCE * np.abs(expected).max():
                return stored
        return None

    def check_state(self) -> None:
        if not _is_within_limits(self.state.nodes):
            raise ValueError(f"expected at most {MAX_TREE_COUNT:,} trees of depth {MAX_DEPTH} or less")

    def fit(self, training: TrainingData) -> None:
        raise NotImplementedError("StoredTrees is created by from_fitted")

    def predict(self, inputs: ModelInputs) -> FloatArray:
        return self.state.predict(inputs.matrix)

    @property
    def threshold_dtype(self) -> type:  # type: ignore[override]
        return np.float32 if self.state.has_single_precision else np.float64

    def get_trees(self) -> Iterator[TreeNodes]:
        nodes = self.state.nodes
        for start, stop in pairwise([*nodes.roots, len(nodes.left)]):
            left, right, *others = (getattr(nodes, field.name)[start:stop] for field in fields(nodes)[:-1])
            offsets = start * (left != LEAF)
            yield TreeNodes.from_arrays(left - offsets, right - offsets, *others)


def _make_probe_rows(matrix: FloatArray) -> FloatArray:
    """Return `matrix` with shuffled columns and some NaN and zeros, which libraries may treat specially."""
    rng = np.random.default_rng(0)
    probes, draws = rng.permuted(matrix, axis=0), rng.random(matrix.shape)
    probes[draws < PROBE_REPLACEMENT_FRACTION] = np.nan
    probes[draws > 1 - PROBE_REPLACEMENT_FRACTION] = 0
    return probes


def _is_within_limits(nodes: TreeNodes) -> bool:
    """Return whether a traversal ends within the node count, `MAX_TREE_COUNT` and `MAX_DEPTH`."""
    level, visited_count = nodes.roots, 0
    for _ in range(MAX_DEPTH + 1):
        if (visited_count := visited_count + len(level)) > len(nodes.left):
            return False
        level = level[nodes.left[level] != LEAF]
        if not len(level := np.concatenate([nodes.left[level], nodes.right[level]])):
            return len(nodes.roots) <= MAX_TREE_COUNT
    return False
