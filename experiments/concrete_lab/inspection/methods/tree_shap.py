"""Tree SHAP and ICE curves from blocking masks.

The blocking mask of a leaf and a row has a bit set for each input whose splits route the row away from the
leaf. The row reaches the leaf if the mask is zero.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import factorial

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.models.base import Model
from concrete_lab.models.pipeline import FittedBlend, FittedModel, Predictor
from concrete_lab.models.tree_nodes import LEAF, TreeNodes
from concrete_lab.utils.array_types import FloatArray, IntArray

MAX_INPUT_COUNT = 64  # one bit per input
NODE_BATCH_SIZE = 30_000  # keeps an array of nodes × rows in the CPU cache
ROW_BATCH_SIZE = 512
_BYTE_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(float)


def iter_weighted_models(predictor: Predictor, weight: float = 1.0) -> Iterator[tuple[float, Predictor]]:
    """Yield the (weight, model) terms whose sum equals `predictor` up to a constant."""
    if isinstance(predictor, FittedBlend):
        for base_weight, base in zip(predictor.blend.weights, predictor.bases, strict=True):
            yield from iter_weighted_models(base, weight * base_weight)
    else:
        yield weight, predictor


@dataclass(frozen=True)
class TreeExplainer:
    fitted: FittedModel
    tree_batches: list[TreeNodes]
    input_bits: IntArray  # for each column of the encoded matrix, the bit of its declared input

    @classmethod
    def from_fitted(cls, fitted: Predictor, validation_set: Dataset) -> TreeExplainer | None:
        """Return None unless `fitted` is a sum of trees on declared inputs, verified on `validation_set`."""
        input_names = validation_set.column_names
        if not isinstance(fitted, FittedModel) or len(input_names) > MAX_INPUT_COUNT:
            return None
        preprocessor = fitted.preprocessor
        feature_names = preprocessor.feature_set.names
        if not set(feature_names) <= set(input_names) or not (tree_batches := _batch_trees(fitted.model)):
            return None
        selected = [
            input_names.index(feature_names[index]) for index in preprocessor.cleaner.selected_indices
        ]
        bits = [1 << selected[index] for index in preprocessor.encoder.input_indices]
        explainer = cls(fitted, tree_batches, np.array(bits, np.min_scalar_type(2 ** len(input_names) - 1)))
        # A link function, dropped trees or linear leaves make the difference non-constant.
        predicted, matrix = fitted.predict(validation_set), explainer._encode_rows(validation_set)
        difference = predicted - sum(trees.sum_leaf_values(matrix) for trees in tree_batches)
        return explainer if np.ptp(predicted) and np.ptp(difference) < 1e-4 * np.ptp(predicted) else None

    @property
    def nodes_per_tree(self) -> float:
        node_count = sum(len(trees.left) for trees in self.tree_batches)
        return node_count / sum(len(trees.roots) for trees in self.tree_batches)

    def compute_shap_values(self, dataset: Dataset, background: Dataset) -> FloatArray:
        """Return interventional SHAP values as rows × inputs.

        A coalition reaches a leaf if it includes the inputs that block the background row and excludes those
        that block the explained row. The Shapley values of that game have a closed form.
        """
        input_count = len(dataset.columns)
        weights = np.zeros((input_count + 1, input_count + 1))  # by included count and excluded count
        for i, j in np.ndindex(input_count, input_count + 1):
            weights[i + 1, j] = factorial(i) * factorial(j) / factorial(i + j + 1)
        values = np.zeros((len(dataset), input_count))
        matrix, background_matrix = self._encode_rows(dataset), self._encode_rows(background)
        for trees in self.tree_batches:
            leaf_values, background_masks = self._compute_blocking_masks(trees, background_matrix)
            background_masks = np.ascontiguousarray(background_masks.T)
            for start in range(0, len(dataset), ROW_BATCH_SIZE):
                masks = self._compute_blocking_masks(trees, matrix[start : start + ROW_BATCH_SIZE])[1]
                for row, row_masks in enumerate(np.ascontiguousarray(masks.T), start):
                    reachable = np.flatnonzero((background_masks & row_masks) == 0)
                    leaves = reachable % len(leaf_values)
                    included, excluded = background_masks.ravel()[reachable], row_masks[leaves]
                    counts = np.bitwise_count(included), np.bitwise_count(excluded)
                    payoffs = leaf_values[leaves]
                    values[row] += _sum_weights_by_bit(included, payoffs * weights[counts], input_count)
                    values[row] -= _sum_weights_by_bit(excluded, payoffs * weights[counts[::-1]], input_count)
        return values / len(background)

    def compute_ice_deltas(
        self, dataset: Dataset, grid_rows: Dataset, point_counts: Mapping[int, int]
    ) -> dict[int, FloatArray]:
        """Return, by column index, the change in prediction as rows × points.

        A column's grid is its first `point_counts[column]` values in `grid_rows`.
        """
        from scipy.sparse import coo_array

        deltas: dict[int, FloatArray] = {
            column: np.zeros((len(dataset), count)) for column, count in point_counts.items()
        }
        matrix, grid_matrix = self._encode_rows(dataset), self._encode_rows(grid_rows)
        for trees in self.tree_batches:
            leaf_values, grid_masks = self._compute_blocking_masks(trees, grid_matrix)
            for start in range(0, len(dataset), ROW_BATCH_SIZE):
                batch = slice(start, start + ROW_BATCH_SIZE)
                masks = self._compute_blocking_masks(trees, matrix[batch])[1]
                candidates = np.flatnonzero((masks & (masks - 1)) == 0)  # at most one blocking input
                leaves, rows = np.divmod(candidates, masks.shape[1])
                blocking_bits = masks.ravel()[candidates]
                is_reached = blocking_bits == 0
                baseline = np.bincount(rows[is_reached], leaf_values[leaves[is_reached]], masks.shape[1])
                for column, point_count in point_counts.items():
                    reachable = np.flatnonzero(is_reached | (blocking_bits == 1 << column))
                    coordinates = rows[reachable], leaves[reachable]
                    payoffs = coo_array((leaf_values[leaves[reachable]], coordinates), masks.shape[::-1])
                    is_unblocked = (grid_masks[:, :point_count] & (1 << column)) == 0
                    deltas[column][batch] += payoffs.tocsr() @ is_unblocked.astype(float) - baseline[:, None]
        return deltas

    def _encode_rows(self, dataset: Dataset) -> FloatArray:
        """Return the model's input matrix, rounded to the precision of its threshold comparisons."""
        matrix = self.fitted.preprocessor.transform(dataset).matrix
        return matrix.astype(self.fitted.model.threshold_dtype).astype(float)

    def _compute_blocking_masks(self, trees: TreeNodes, matrix: FloatArray) -> tuple[FloatArray, IntArray]:
        """Return the leaf values, and the blocking masks as leaves × rows."""
        feature_values = np.ascontiguousarray(matrix.T)
        is_missing = np.isnan(feature_values)
        nodes = trees.roots
        masks = np.zeros((len(nodes), len(matrix)), self.input_bits.dtype)
        leaf_values, leaf_masks = [], []
        while len(nodes):
            is_leaf = trees.left[nodes] == LEAF
            leaf_values.append(trees.value[nodes[is_leaf]])
            leaf_masks.append(masks[is_leaf])
            nodes, masks = nodes[~is_leaf], masks[~is_leaf]
            features = trees.feature[nodes]
            goes_left = feature_values[features] <= trees.threshold[nodes, None]
            if is_missing.any():
                goes_left |= is_missing[features] & trees.missing_left[nodes, None]
            bits = self.input_bits[features, None]
            blocks_right = goes_left.view(np.uint8) * bits
            nodes = np.concatenate([trees.left[nodes], trees.right[nodes]])
            masks = np.concatenate([masks | (blocks_right ^ bits), masks | blocks_right])
        return np.concatenate(leaf_values), np.concatenate(leaf_masks)


def _batch_trees(model: Model) -> list[TreeNodes]:
    """Concatenate the trees of `model`, if any, into batches of about `NODE_BATCH_SIZE` nodes."""
    batches: list[list[TreeNodes]] = []
    capacity = 0
    for tree in model.get_trees():
        if capacity <= 0:
            batches.append([])
            capacity = NODE_BATCH_SIZE
        batches[-1].append(tree)
        capacity -= len(tree.left)
    return list(map(TreeNodes.concatenate, batches))


def _sum_weights_by_bit(masks: IntArray, weights: FloatArray, bit_count: int) -> FloatArray:
    """Return, for each bit, the sum of `weights` over the `masks` that have it set."""
    totals = [
        np.bincount((masks >> shift).astype(np.uint8), weights, 256) @ _BYTE_BITS
        for shift in range(0, bit_count, 8)
    ]
    return np.concatenate(totals)[:bit_count]
