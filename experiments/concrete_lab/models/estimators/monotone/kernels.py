"""Covariance terms: products of a linear kernel on basis functions and a stationary kernel on the context."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from concrete_lab.utils.array_types import FloatArray, IntArray

Scope = Literal["all", "source", "mix"]
Kernel = Literal["gaussian", "exponential", "cusp"]
# A kernel is exp(-sum(|difference / length scale| ** exponent)), a product over features.
KERNEL_EXPONENTS = {"gaussian": 2.0, "exponential": 1.0, "cusp": 0.5}
NO_LABEL = -1
JITTER = 1e-4  # variance added to the diagonal; covers the rounding of single-precision correlations
CHUNK_SIZE = 32_768  # matrix entries per step, which stay in the processor cache


@dataclass(frozen=True, eq=False)
class Points:
    """Encoded rows. A term of scope `source` or `mix` correlates only rows with the same label."""

    basis: FloatArray  # rows × basis functions; column 0 is constant
    context: FloatArray  # rows × (a constant, unconstrained features, the water axis)
    source: IntArray
    mix: IntArray

    def __len__(self) -> int:
        return len(self.basis)

    def take(self, indices: IntArray) -> Points:
        return Points(self.basis[indices], self.context[indices], self.source[indices], self.mix[indices])

    def get_labels(self, scope: Scope) -> IntArray:
        return np.zeros(len(self), dtype=int) if scope == "all" else getattr(self, scope)


def group_indices(labels: IntArray) -> dict[int, IntArray]:
    """Return the row indices of each label except `NO_LABEL`, in order of label."""
    order = np.argsort(labels, kind="stable")
    names, starts = np.unique(labels[order], return_index=True)
    groups = zip(names.tolist(), np.split(order, starts[1:]), strict=False)
    return {name: indices for name, indices in groups if name != NO_LABEL}


def find_unique_rows(matrix: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the first index of each distinct row, and each row's index into those."""
    rows = np.ascontiguousarray(matrix + 0.0)  # adding zero turns -0.0 into 0.0, whose bytes differ
    keys = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first, inverse


@dataclass(frozen=True, eq=False)
class Term:
    """Random coefficients of products of a basis function and a context feature."""

    scope: Scope
    kernel: Kernel
    basis_indices: IntArray
    context_indices: IntArray
    scales: FloatArray  # standard deviation of each coefficient
    kernel_indices: IntArray  # context features along which the coefficients vary; may be empty
    length_scales: FloatArray

    @property
    def exponent(self) -> float:
        return KERNEL_EXPONENTS[self.kernel]

    @property
    def log_parameters(self) -> FloatArray:
        return np.log(np.concatenate([self.scales, self.length_scales]))

    def with_log_parameters(self, values: FloatArray) -> Self:
        scales, length_scales = np.split(np.exp(values), [len(self.scales)])
        return replace(self, scales=scales, length_scales=length_scales)

    def compute_features(self, points: Points) -> FloatArray:
        return points.basis[:, self.basis_indices] * points.context[:, self.context_indices]

    def compute_coordinates(self, context: FloatArray) -> FloatArray:
        return (context[:, self.kernel_indices] / self.length_scales).astype(np.float32)

    def compute_correlation(self, first: FloatArray, second: FloatArray) -> FloatArray:
        """Return the kernel between two sets of coordinates, in single precision."""
        result = np.zeros((len(first), len(second)), dtype=np.float32)
        columns, step = np.ascontiguousarray(second.T), max(1, CHUNK_SIZE // max(1, second.size))
        for start in range(0, len(first), 4 * step):
            batch = slice(start, start + 4 * step)
            difference = first[batch].T[:, :, None] - columns[:, None, :]
            distance = result[batch]
            np.abs(difference, out=difference)
            if self.exponent != 1:
                difference **= self.exponent
            for component in difference:
                distance += component
            result[batch] = np.exp(-distance)
        return result

    def compute_covariance(self, first: Points, second: Points) -> FloatArray:
        """Return the covariance between two sets of points that have the same label."""
        covariance = (self.compute_features(first) * self.scales**2) @ self.compute_features(second).T
        if len(self.kernel_indices):
            coordinates = self.compute_coordinates(first.context)
            if first is second:  # a mix has the same context at every age
                unique, inverse = find_unique_rows(coordinates)
                correlation = self.compute_correlation(coordinates[unique], coordinates[unique])
                covariance *= correlation.take(inverse, axis=0).take(inverse, axis=1)
            else:
                covariance *= self.compute_correlation(coordinates, self.compute_coordinates(second.context))
        return covariance

    def compute_variance(self, points: Points) -> FloatArray:
        return (self.compute_features(points) ** 2 * self.scales**2).sum(axis=1)


def find_label_pairs(labels: IntArray) -> tuple[IntArray, IntArray]:
    """Return the index pairs (i >= j) with equal labels other than `NO_LABEL`."""
    order = np.argsort(labels, kind="stable")
    order = order[labels[order] != NO_LABEL]
    starts = np.searchsorted(labels[order], labels[order])
    counts = np.arange(len(order)) - starts + 1
    offsets = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts - starts, counts)
    return np.repeat(order, counts), order[offsets]


@dataclass(frozen=True)
class Prior:
    """A term in terms of feature kinds, before the columns of a table are known.

    A key of `scales` is a basis kind, a context kind, or a pair of both for their product.
    """

    scope: Scope
    scales: Mapping[Any, float]
    length_scales: Mapping[str, float] = field(default_factory=dict)
    kernel: Kernel = "gaussian"

    def build_term(self, basis_kinds: Sequence[str], context_kinds: Sequence[str]) -> Term:
        entries = []
        for basis_index, basis_kind in enumerate(basis_kinds):
            for context_index, context_kind in enumerate(context_kinds):
                single = context_kind if basis_index == 0 else basis_kind if context_index == 0 else ""
                if scale := self.scales.get((basis_kind, context_kind), self.scales.get(single)):
                    entries.append((basis_index, context_index, scale))
        basis_indices, context_indices, scales = map(np.array, zip(*entries, strict=True))
        indices = np.flatnonzero([kind in self.length_scales for kind in context_kinds])
        lengths = np.array(
            [self.length_scales[kind] for kind in context_kinds if kind in self.length_scales], dtype=float
        )
        # Distances add up over features, so with many features no two points would be correlated.
        lengths *= max(1.0, len(indices) / 20) ** (1 / KERNEL_EXPONENTS[self.kernel])
        return Term(self.scope, self.kernel, basis_indices, context_indices, scales * 1.0, indices, lengths)
