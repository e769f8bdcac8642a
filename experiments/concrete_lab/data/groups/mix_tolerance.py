"""Selection of a `mix_tolerance` that merges the batches of a design without chaining different designs."""

from bisect import bisect_left

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.data.groups.batch_clusters import (
    MIN_BATCH_COUNT,
    MIN_CLUSTERED_FRACTION,
    compute_relative_deviations,
    find_batch_clusters,
    link_batches,
)
from concrete_lab.data.groups.mixes import assign_mix_ids, factorize_rows, find_first_indices
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

MAX_TOLERANCE_KG = 30
MAX_MIX_DEVIATION = 0.2  # relative, of a main constituent from the median of its mix
MAX_MERGED_DESIGN_FRACTION = 0.02
SAMPLE_ROW_COUNT = 3000


def find_loose_rows(dataset: Dataset, mix_ids: IntArray) -> BoolArray:
    amounts: FloatArray = dataset.values[:, [column.role == "constituent" for column in dataset.columns]]
    return compute_relative_deviations(amounts, mix_ids) > MAX_MIX_DEVIATION


def chains_designs(dataset: Dataset, design_ids: IntArray, mix_ids: IntArray) -> bool:
    """Return whether the grouping `mix_ids` merges different designs of `link_batches`."""
    indices = find_first_indices(factorize_rows(np.column_stack([mix_ids, design_ids])))
    is_large: BoolArray = np.bincount(design_ids)[design_ids[indices]] >= MIN_BATCH_COUNT
    design_counts = np.bincount(mix_ids[indices])
    large_counts = np.bincount(mix_ids[indices], weights=is_large)
    # A few rows that join one large design are its outlying batches.
    merged_count = np.maximum(np.where(large_counts > 0, large_counts, design_counts) - 1, 0).sum()
    has_merged_designs = merged_count > MAX_MERGED_DESIGN_FRACTION * (design_ids.max() + 1)
    return bool(has_merged_designs or find_loose_rows(dataset, mix_ids).any())


def select_mix_tolerance(dataset: Dataset) -> int:
    """Return the smallest tolerance in kg/m³ that merges each cluster, reduced until it chains no designs.

    The result is 0 if too few rows form clusters of batches, or if 1 kg/m³ already chains designs.
    """
    design_ids = link_batches(dataset)
    is_clustered: BoolArray = find_batch_clusters(dataset, design_ids) >= 0
    if is_clustered.mean() < MIN_CLUSTERED_FRACTION:
        return 0

    def group_rows(indices: IntArray | slice, tolerance: int) -> IntArray:
        return assign_mix_ids(dataset.values[indices], dataset.columns, tolerance)

    def merges_clusters(indices: IntArray, mix_ids: IntArray) -> bool:
        pair_ids = factorize_rows(np.column_stack([design_ids[indices], mix_ids]))
        return bool(pair_ids.max() < len(np.unique(design_ids[indices])))

    clustered = np.flatnonzero(is_clustered)
    sample = clustered[:: -(-len(clustered) // SAMPLE_ROW_COUNT)]
    tolerance = 1 + bisect_left(
        range(1, MAX_TOLERANCE_KG), True, key=lambda value: merges_clusters(sample, group_rows(sample, value))
    )
    mix_ids = group_rows(slice(None), tolerance)
    while tolerance < MAX_TOLERANCE_KG and not merges_clusters(clustered, mix_ids[clustered]):
        tolerance = min(tolerance + max(tolerance // 3, 1), MAX_TOLERANCE_KG)
        mix_ids = group_rows(slice(None), tolerance)
    if not chains_designs(dataset, design_ids, mix_ids):
        return tolerance
    return bisect_left(
        range(1, tolerance),
        True,
        key=lambda value: chains_designs(dataset, design_ids, group_rows(slice(None), value)),
    )


def group_batch_records(dataset: Dataset) -> tuple[int, IntArray]:
    """Return a tolerance as `select_mix_tolerance` does, and the mix IDs at it; `dataset.mix` if it is 0.

    To bound the time, it is selected on a sample. All rows are used only if that tolerance chains designs.
    """
    indices = np.sort(np.random.default_rng(0).permutation(len(dataset))[:SAMPLE_ROW_COUNT])
    for rows in (dataset.take(indices), dataset):
        if not (tolerance := select_mix_tolerance(rows)):
            return 0, dataset.mix
        mix_ids = assign_mix_ids(dataset.values, dataset.columns, tolerance)
        if not find_loose_rows(dataset, mix_ids).any():
            break
    return tolerance, mix_ids
