"""Candidate terms and their inner products, computed without materializing a column for each."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from concrete_lab.utils.array_types import FloatArray

Monomial = tuple[tuple[int, int], ...]  # (column, exponent) for each factor; the intercept has none

MAX_CANDIDATE_COUNT = 1_000_000
MAX_BLOCK_VALUES = 500_000  # partial products in memory at once


def count_candidates(exponent_counts: Sequence[int], max_factors: int) -> int:
    """Count the monomials of up to `max_factors` columns, given each column's number of exponents."""
    counts = [1] + [0] * max_factors
    for exponent_count in exponent_counts:
        counts[1:] = [shorter_count * exponent_count + count for shorter_count, count in pairwise(counts)]
    return sum(counts[1:])


def check_candidate_count(candidate_count: int) -> None:
    if candidate_count > MAX_CANDIDATE_COUNT:
        raise ValueError(
            f"these features give {candidate_count:,} candidate terms; the maximum is "
            f"{MAX_CANDIDATE_COUNT:,}. Lower max_factors, or use fewer exponents or features."
        )


def find_valid_exponents(values: FloatArray, exponents: Sequence[int]) -> list[int]:
    """Return `exponents` by ascending degree, without negative ones if the range of `values` includes 0."""
    distinct_count = len(np.unique(values))
    if distinct_count <= 2:  # all powers are collinear
        return [1] * (distinct_count - 1)
    excludes_zero = values.min() > 0 or values.max() < 0
    return sorted(
        {exponent for exponent in exponents if exponent > 0 or (exponent and excludes_zero)},
        key=lambda exponent: (abs(exponent), -exponent),
    )


def evaluate_term(term: Monomial, matrix: FloatArray) -> FloatArray:
    return math.prod((matrix[:, column] ** exponent for column, exponent in term), start=np.ones(len(matrix)))


class CandidateTerms:
    """All candidate monomials, ordered by their number of factors.

    Each is a prefix (a monomial with one factor fewer) times a power of a later column, so one matrix product
    of prefixes and powers covers them all.
    """

    def __init__(self, matrix: FloatArray, exponents: Sequence[int], max_factors: int) -> None:
        valid_exponents = [find_valid_exponents(values, exponents) for values in matrix.T]
        check_candidate_count(
            count_candidates([len(column_exponents) for column_exponents in valid_exponents], max_factors)
        )
        self._factors = [
            (column, exponent)
            for column, column_exponents in enumerate(valid_exponents)
            for exponent in column_exponents
        ]
        columns = np.array([column for column, _ in self._factors], dtype=int)
        # The last row is all ones, which pads short prefixes.
        self._powers = np.array([evaluate_term(term, matrix) for term in (*zip(self._factors), ())])
        prefixes: list[tuple[int, ...]] = [()]
        for prefix in prefixes:
            if len(prefix) < max_factors - 1:
                later_factors = np.flatnonzero(columns > (columns[prefix[-1]] if prefix else -1))
                prefixes.extend((*prefix, factor) for factor in later_factors.tolist())
        self._prefixes = prefixes
        width = max(max_factors - 1, 1)
        self._padded_prefixes = np.array([(*prefix, *[-1] * (width - len(prefix))) for prefix in prefixes])
        last_columns = np.array([columns[prefix[-1]] if prefix else -1 for prefix in prefixes])
        self._prefix_indices, self._factor_indices = np.nonzero(columns > last_columns[:, None])
        degrees = np.array([*(abs(exponent) for _, exponent in self._factors), 0])
        self.degrees = (
            degrees[self._padded_prefixes].sum(axis=1)[self._prefix_indices] + degrees[self._factor_indices]
        )

    def __len__(self) -> int:
        return len(self._prefix_indices)

    def __getitem__(self, index: int) -> Monomial:
        factors: tuple[int, ...] = (
            *self._prefixes[self._prefix_indices[index]],
            int(self._factor_indices[index]),
        )
        return tuple(self._factors[factor] for factor in factors)

    def dot(self, vector: FloatArray) -> FloatArray:
        return self._sum_products(self._powers, vector)

    def compute_squared_norms(self) -> FloatArray:
        return self._sum_products(self._powers**2, np.ones(self._powers.shape[1]))

    def _sum_products(self, powers: FloatArray, vector: FloatArray) -> FloatArray:
        total = np.zeros((len(self._prefixes), len(powers)))
        step = max(64, MAX_BLOCK_VALUES // len(self._prefixes))
        for start in range(0, len(vector), step):
            block = powers[:, start : start + step]
            prefixes = block[self._padded_prefixes[:, 0]]
            for factors in self._padded_prefixes.T[1:]:
                prefixes *= block[factors]
            total += prefixes @ (block * vector[start : start + step]).T
        return total[self._prefix_indices, self._factor_indices]
