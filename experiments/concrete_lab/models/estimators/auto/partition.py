"""A k-d tree over sources and context. It never splits on an axis, so local models stay monotone."""

from dataclasses import dataclass

import numpy as np

from concrete_lab.models.estimators.monotone.kernels import Points
from concrete_lab.utils.array_types import FloatArray, IntArray


def _stack_coordinates(points: Points) -> FloatArray:
    return np.column_stack([points.source, points.context[:, 1:-1]])


@dataclass(frozen=True, eq=False)
class Partition:
    """Split i moves the points of part `parents[i]` above `thresholds[i]` to part i + 1."""

    parents: IntArray
    coordinates: IntArray
    thresholds: FloatArray

    @classmethod
    def fit(cls, points: Points, preferred: IntArray, max_size: int) -> Partition:
        """Split by source, then by the `preferred` context features, then by any other.

        A part stays larger than `max_size` if all its points have one source and context.
        """
        table, parts, splits = _stack_coordinates(points), [np.arange(len(points))], []
        for parent, _ in enumerate(parts):  # grows during iteration
            while len(parts[parent]) > max_size and np.ptp(rows := table[parts[parent]], axis=0).any():
                spread = rows.std(axis=0) * (np.ptp(rows, axis=0) > 0)
                preferred_spread = spread * np.isin(np.arange(len(spread)), preferred)
                column = 0 if spread[0] else np.argmax(preferred_spread if preferred_spread.any() else spread)
                values, counts = np.unique(rows[:, column], return_counts=True)
                # Splitting at a multiple of the final part size gives parts of nearly equal size.
                part_count = -(-len(rows) // max_size)
                index = np.abs(np.cumsum(counts)[:-1] - len(rows) * (part_count // 2) / part_count).argmin()
                splits.append((parent, column, values[index : index + 2].mean()))
                is_above = rows[:, column] > splits[-1][2]
                parts.append(parts[parent][is_above])
                parts[parent] = parts[parent][~is_above]
        parents, coordinates, thresholds = np.array(splits, dtype=float).reshape(-1, 3).T
        return cls(parents.astype(int), coordinates.astype(int), thresholds)

    def split_points(self, points: Points) -> list[IntArray]:
        table = _stack_coordinates(points)
        parts: list[IntArray] = [np.arange(len(points))]
        for parent, column, threshold in zip(self.parents, self.coordinates, self.thresholds, strict=True):
            is_above = table[parts[parent], column] > threshold
            parts.append(parts[parent][is_above])
            parts[parent] = parts[parent][~is_above]
        return parts
