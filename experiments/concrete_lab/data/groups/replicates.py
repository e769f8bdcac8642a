"""Replicates: rows of one mix, tested at one age under the same conditions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from concrete_lab.data.dataset import Dataset
from concrete_lab.data.groups.mixes import factorize_rows, find_first_indices
from concrete_lab.utils.array_types import IntArray


def assign_replicate_ids(dataset: Dataset) -> IntArray:
    """Return an ID for each combination of mix, age and conditions, from 0 in order of appearance."""
    is_test_condition = [column.role in ("age", "condition") for column in dataset.columns]
    return factorize_rows(np.column_stack([dataset.mix, dataset.values[:, is_test_condition]]))


def average_replicates(dataset: Dataset) -> Dataset:
    """Return one row per replicate group, with mean values and the IDs of the group's first row."""
    groups = assign_replicate_ids(dataset)
    merged = dataset.take(find_first_indices(groups))
    # Averaging the differences from the first row keeps a constant value free of rounding error.
    offsets = np.nan_to_num(merged.values)
    means = offsets + pd.DataFrame(dataset.values - offsets[groups]).groupby(groups).mean().to_numpy()
    is_categorical = [column.categories is not None for column in dataset.columns]
    return replace(
        merged,
        values=np.where(is_categorical, merged.values, means),
        target=pd.Series(dataset.target).groupby(groups).mean().to_numpy(),
        # The mean is available only after the group's last test.
        date=pd.Series(dataset.date).groupby(groups).max().to_numpy(),
    )
