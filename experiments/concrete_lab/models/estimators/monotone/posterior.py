"""The posterior mean of a Gaussian process, as coefficients of the basis functions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from concrete_lab.models.estimators.monotone.basis import Basis, multiply_rows
from concrete_lab.models.estimators.monotone.kernels import (
    NO_LABEL,
    Points,
    Term,
    find_unique_rows,
    group_indices,
)
from concrete_lab.utils.array_types import FloatArray, IntArray

SUPPORT_LENGTH_FRACTION = 0.04
SUPPORT_WATER_LENGTH = 0.07
BATCH_SIZE = 512  # rows; bounds the memory of correlation matrices and per-row grids


@dataclass(frozen=True, eq=False)
class Expansion:
    """One term's posterior mean: a weighted sum of kernels at the distinct training contexts."""

    term: Term
    labels: IntArray  # of each center, sorted
    centers: FloatArray
    weights: FloatArray  # centers × the term's features

    @classmethod
    def from_dual(cls, term: Term, points: Points, dual: FloatArray) -> Expansion:
        """Build the expansion from `dual`, the inverse covariance matrix times the response."""
        labels, coordinates = points.get_labels(term.scope), term.compute_coordinates(points.context)
        first, inverse = find_unique_rows(np.column_stack([labels, coordinates]))
        weights = np.zeros((len(first), len(term.scales)))
        np.add.at(weights, inverse, term.compute_features(points) * term.scales**2 * dual[:, None])
        order = np.argsort(labels[first], kind="stable")
        order = order[labels[first[order]] != NO_LABEL]
        return cls(term, labels[first[order]], coordinates[first[order]], weights[order])

    @classmethod
    def from_support(cls, term: Term, points: Points) -> Expansion:
        """Build a kernel density of `points`, with a narrower version of the kernel of `term`."""
        lengths = np.append(SUPPORT_LENGTH_FRACTION * term.length_scales[:-1], SUPPORT_WATER_LENGTH)
        constant = np.zeros(1, dtype=int)
        term = Term(term.scope, "exponential", constant, constant, np.ones(1), term.kernel_indices, lengths)
        density = cls.from_dual(term, points, np.ones(len(points)))
        return replace(density, term=replace(term, basis_indices=constant - 1))

    def add_coefficients(self, total: FloatArray, points: Points, water_knots: FloatArray | None) -> None:
        """Add this term to `total`, which is water knots × rows × basis functions.

        If `water_knots` is None, `total` has one layer, for each row's own water.
        """
        term, coordinates = self.term, self.term.compute_coordinates(points.context)
        has_knots = water_knots is not None and points.context.shape[1] - 1 in term.kernel_indices
        weights = np.zeros((len(points), len(total) if has_knots else 1, len(term.scales)))
        for label, indices in group_indices(points.get_labels(term.scope)).items():
            known = slice(*np.searchsorted(self.labels, [label, label + 1]))
            centers, center_weights, queries = self.centers[known], self.weights[known], coordinates[indices]
            if not len(term.kernel_indices) or not len(centers):
                weights[indices] = center_weights.sum(axis=0)
                continue
            if has_knots and water_knots is not None:  # the kernel's water factor moves into the weights
                knots = (water_knots[:, None] / term.length_scales[-1]).astype(np.float32)
                factors = term.compute_correlation(centers[:, -1:], knots)
                center_weights = (factors[:, :, None] * center_weights[:, None]).reshape(len(centers), -1)
                centers, queries = centers[:, :-1], queries[:, :-1]
            correlation = term.compute_correlation(queries, centers).astype(float)
            weights[indices] = multiply_rows(correlation, center_weights).reshape(-1, *weights.shape[1:])
        weights *= points.context[:, None, term.context_indices]
        for index in np.unique(term.basis_indices):
            total[:, :, index] += weights.compress(term.basis_indices == index, axis=2).sum(axis=2).T


def sum_expansions(
    expansions: Iterable[Expansion], points: Points, water_knots: FloatArray | None
) -> FloatArray:
    """Return the water knots × rows × (basis functions, support) array of a sum of expansions."""
    total = np.zeros((1 if water_knots is None else len(water_knots), len(points), points.basis.shape[1] + 1))
    for expansion in expansions:
        expansion.add_coefficients(total, points, water_knots)
    return total


type CoefficientFunction = Callable[[Points, FloatArray | None], FloatArray]


def split_batches(row_count: int) -> list[IntArray]:
    return np.split(np.arange(row_count), range(BATCH_SIZE, row_count, BATCH_SIZE))


def predict_unconstrained(compute_coefficients: CoefficientFunction, points: Points) -> FloatArray:
    """Return the posterior mean itself."""
    batches = map(points.take, split_batches(len(points)))
    return np.concatenate(
        [(compute_coefficients(batch, None)[0, :, :-1] * batch.basis).sum(axis=1) for batch in batches]
    )


def predict_monotone(
    compute_coefficients: CoefficientFunction, points: Points, basis: Basis, axes: FloatArray
) -> FloatArray:
    """Return the monotone projection of the posterior mean."""
    return np.concatenate(
        [
            basis.evaluate_monotone(compute_coefficients(points.take(rows), basis.water_knots), axes[rows])
            for rows in split_batches(len(points))
        ]
    )
