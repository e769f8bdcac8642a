"""Rows that appear more than once: duplicates, copied blocks and replicates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.audit.findings import Finding, Severity, get_row_numbers, group_row_numbers
from concrete_lab.data.dataset import Dataset
from concrete_lab.data.groups.mixes import factorize_rows, find_first_indices
from concrete_lab.data.groups.replicates import assign_replicate_ids
from concrete_lab.data.groups.republished import describe_republished
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray
from concrete_lab.utils.text import format_count, format_row_ranges

MIN_BLOCK_LENGTH = 4  # distinct rows
MAX_LISTED_BLOCKS = 10
MAX_RELATIVE_RANGE = 0.2  # range / mean of replicate strengths that test variability can explain


def assign_duplicate_ids(data: Dataset) -> IntArray:
    """Return an ID per row, equal for rows with the same inputs, target and date."""
    return factorize_rows(np.column_stack([data.values, data.target, data.date]))


def find_duplicates(data: Dataset, duplicate_ids: IntArray) -> Iterator[Finding]:
    is_copy = find_first_indices(duplicate_ids)[duplicate_ids] != np.arange(len(data))
    if is_copy.any():
        yield Finding(
            "duplicates",
            "problem",
            f"Exact duplicates of an earlier row, in every input and the strength: {is_copy.sum():,}. "
            "Each counts twice in every score; remove them, or use a protocol with `aggregate: true`.",
            get_row_numbers(data, is_copy),
            group_row_numbers(data, duplicate_ids, np.bincount(duplicate_ids)[duplicate_ids] > 1),
        )


def report_republished(data: Dataset, pairs: IntArray) -> Iterator[Finding]:
    """Yield the finding for the row index `pairs` that `find_republished_pairs` returned."""
    is_paired = np.isin(np.arange(len(data)), pairs)
    for message in describe_republished(data, pairs):
        groups = group_row_numbers(data, data.mix, is_paired)
        yield Finding("republished", "note", message, get_row_numbers(data, is_paired), groups)


def find_copied_blocks(data: Dataset, duplicate_ids: IntArray) -> Iterator[Finding]:
    blocks = list(_iter_copied_blocks(data, duplicate_ids))
    for copy, original in blocks[:MAX_LISTED_BLOCKS]:
        rows, original_rows = get_row_numbers(data, copy), get_row_numbers(data, original)
        span = f"{original_rows[0]}-{original_rows[-1]}"
        message = f"Rows {rows[0]}-{rows[-1]} are a copy of rows {span}, in the same order."
        yield Finding("copied_block", "problem", message, rows, (original_rows, rows))
    if unlisted := blocks[MAX_LISTED_BLOCKS:]:
        rows = get_row_numbers(data, np.concatenate([copy for copy, _ in unlisted]))
        yield Finding("copied_block", "problem", f"Further copied blocks: {len(unlisted):,}.", rows)


def _iter_copied_blocks(data: Dataset, duplicate_ids: IntArray) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the indices of each run that repeats an earlier run, and the indices of that earlier run."""
    if len(duplicate_ids) < 2 * MIN_BLOCK_LENGTH:
        return
    window_ids = factorize_rows(sliding_window_view(duplicate_ids, MIN_BLOCK_LENGTH).astype(float))
    first_starts = find_first_indices(window_ids)[window_ids]
    ids = duplicate_ids.tolist()
    end = 0
    for start in np.flatnonzero(first_starts + MIN_BLOCK_LENGTH <= np.arange(len(first_starts))).tolist():
        if start < end:
            continue
        original, length = int(first_starts[start]), MIN_BLOCK_LENGTH
        max_length = min(len(ids) - start, start - original)
        while length < max_length and ids[start + length] == ids[original + length]:
            length += 1
        end = start + length
        if min(len(set(ids[start:end])), len(set(data.row[start:end]))) >= MIN_BLOCK_LENGTH:
            yield np.arange(start, end), np.arange(original, original + length)


@dataclass(frozen=True)
class ReplicateStatistics:
    """Per-row statistics of the row's replicate group: the rows with the same mix, age and conditions."""

    groups: IntArray
    is_repeated: BoolArray
    target_range: FloatArray
    target_mean: FloatArray
    r2_ceiling: float | None  # the R² of predicting each group's own mean

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        groups = assign_replicate_ids(data)
        strengths = pd.Series(data.target).groupby(groups)
        mean, low, high = (strengths.transform(name).to_numpy() for name in ("mean", "min", "max"))
        within_variance = np.mean((data.target - mean) ** 2)
        ceiling = 1 - float(within_variance / data.target.var()) if np.ptp(data.target) else None
        return cls(groups, np.bincount(groups)[groups] > 1, np.round(high - low, 9), mean, ceiling)

    def count_groups(self, mask: BoolArray) -> int:
        return len(np.unique(self.groups[mask]))


def report_replicates(data: Dataset, replicates: ReplicateStatistics, recipe: Recipe) -> Iterator[Finding]:
    is_repeated, is_contradictory = replicates.is_repeated, replicates.target_range > 0
    if is_repeated.any():
        yield Finding(
            "repeated_mixes",
            "note",
            f"Mixes tested more than once at one age and under the same conditions: "
            f"{replicates.count_groups(is_repeated):,}, in {format_count(int(is_repeated.sum()), 'row')}.",
            get_row_numbers(data, is_repeated),
            group_row_numbers(data, replicates.groups, is_repeated),
        )
    if is_contradictory.any():
        is_widest = replicates.groups == replicates.groups[replicates.target_range.argmax()]
        is_excessive = replicates.target_range > MAX_RELATIVE_RANGE * np.abs(replicates.target_mean)
        # Batches of one mix code differ in their weights, so a model may explain part of their variance.
        severity: Severity = "problem" if is_excessive.any() and not recipe.mix_id else "note"
        strengths = data.target[is_widest]
        yield Finding(
            "contradictions",
            severity,
            f"Repeated mixes with different strengths: {replicates.count_groups(is_contradictory):,}. "
            f"The widest range is {strengths.min():g} to {strengths.max():g} {data.metadata.target_unit} "
            f"(rows {format_row_ranges(data.row[is_widest], 4)}). A model with one strength for each mix, "
            f"age and condition cannot exceed R² {replicates.r2_ceiling:.4f} on this table.",
            get_row_numbers(data, is_contradictory),
            group_row_numbers(data, replicates.groups, is_contradictory),
        )
