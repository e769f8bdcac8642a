"""The distinct training points of `auto`, and their subsets."""

from dataclasses import dataclass, replace

import numpy as np

from concrete_lab.models.estimators.monotone.kernels import Points, find_unique_rows
from concrete_lab.utils.array_types import FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Observations:
    points: Points
    response: FloatArray
    noise_weights: FloatArray  # noise variance relative to that of a single result

    @classmethod
    def from_rows(cls, points: Points, response: FloatArray) -> Observations:
        """Average the distinct results at each distinct point, so that a copied row adds nothing."""
        first, inverse = find_unique_rows(np.column_stack([points.source, points.basis, points.context]))
        distinct, _ = find_unique_rows(np.column_stack([inverse, response]))
        counts = np.bincount(inverse[distinct])
        # Replicates share a batch, so their errors average out more slowly than independent ones.
        means = np.bincount(inverse[distinct], response[distinct]) / counts
        return cls(points.take(first), means, counts**-0.5).take(np.argsort(first))

    def __len__(self) -> int:
        return len(self.response)

    def take(self, indices: IntArray) -> Observations:
        return Observations(self.points.take(indices), self.response[indices], self.noise_weights[indices])

    def compute_source_weights(self) -> FloatArray:
        """Return weights with mean one, under which a source counts as the square root of its size."""
        _, source, sizes = np.unique(self.points.source, return_inverse=True, return_counts=True)
        weights = sizes[source] ** -0.5
        return weights / weights.mean()

    def draw_sample(self, size: int, random: np.random.Generator) -> Observations:
        if len(self) <= size:
            return self
        probabilities = self.compute_source_weights() / len(self)
        return self.take(np.sort(random.choice(len(self), size, replace=False, p=probabilities)))

    def average_rows(self, size: int) -> Observations:
        """Reduce rows of one source and context to `size` means of rows with similar axes."""
        if len(self) <= size:
            return self
        points, starts = self.points, np.arange(size) * len(self) // size
        order = np.lexsort([*points.basis.round(1).T, points.context[:, -1].round(1)])
        table = np.column_stack([self.response, self.noise_weights, points.basis, points.context])[order]
        counts = np.diff(starts, append=len(self))
        means = np.add.reduceat(table, starts) / counts[:, None]
        basis, context = np.split(means[:, 2:], [points.basis.shape[1]], axis=1)
        points = replace(points.take(order[starts]), basis=basis, context=context)
        return Observations(points, means[:, 0], means[:, 1] / counts)
