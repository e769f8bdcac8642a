"""Detection of tests that a table holds twice under different descriptors."""

import numpy as np
import pandas as pd

from concrete_lab.data.dataset import NO_SOURCE, Column, Dataset, format_rows
from concrete_lab.data.groups.mixes import (
    assign_mix_ids,
    factorize_rows,
    find_components,
    find_first_indices,
    renumber_labels,
)
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

DESCRIPTOR_TOLERANCE = 0.01  # of a numeric descriptor's largest magnitude; covers 0.454 printed as 0.45
RELATIVE_STRENGTH_RANGE = 0.2  # relative range of the strengths of distinct mixes with equal proportions
MAX_COINCIDENCE_PROBABILITY = 0.25
MAX_NEIGHBOR_OFFSET = 16  # rows compared with each row in strength order; keeps the time linear
PRECISIONS = (0.001, 0.01, 0.1, 1.0)
FLOAT_TOLERANCE = 1e-7


def find_republished_pairs(dataset: Dataset, tolerance: float) -> IntArray:
    """Return the row index pairs, of shape (pair_count, 2), of tests that appear under two mix IDs.

    Two rows match when their proportions (within `tolerance` kg/m³), age and strength agree, whatever their
    labels, conditions and mix codes. Probable coincidences are discarded. `dataset.mix` holds the mix IDs
    before republished tests are merged.
    """
    if all(column.role != "descriptor" for column in dataset.columns):
        return np.empty((0, 2), dtype=np.int64)
    is_numeric = [column.role == "descriptor" and column.categories is None for column in dataset.columns]
    descriptors = dataset.values[:, is_numeric]
    scales = DESCRIPTOR_TOLERANCE * np.abs(np.nan_to_num(descriptors)).max(axis=0)
    descriptors = descriptors / np.where(scales > 0, scales, 1)
    has_amounts = bool(dataset.get_material_indices("cement") and dataset.get_material_indices("water"))
    proportions = _group_proportions(dataset, descriptors[:, :0] if has_amounts else descriptors, tolerance)
    ages = (
        np.zeros(len(dataset), dtype=np.int64)
        if dataset.age is None
        else factorize_rows(dataset.age[:, None])
    )
    strata = factorize_rows(np.column_stack([proportions, ages]))

    left, right = _find_neighbors(dataset, strata, proportions >= 0)
    precisions = _estimate_precisions(dataset.target)
    precision = np.maximum(precisions[left], precisions[right])
    difference = np.abs(dataset.target[left] - dataset.target[right])
    # NaN compares as false, so a missing descriptor conflicts with no value.
    has_conflict = (np.abs(descriptors[left] - descriptors[right]) > (tolerance > 0)).any(axis=1)
    is_same_source = (dataset.source[left] == dataset.source[right]) & (dataset.source[left] != NO_SOURCE)
    # Equality after rounding is weak evidence, and one source does not round its own results twice.
    is_rounded = (difference <= precision / 2 + FLOAT_TOLERANCE) & ~has_conflict & ~is_same_source
    is_match = ((difference <= FLOAT_TOLERANCE) | is_rounded) & (has_amounts | ~has_conflict)
    pairs = np.column_stack([left, right])[is_match]
    if not len(pairs):
        return pairs
    return pairs[_reject_coincidences(dataset, pairs, precision[is_match], strata, ages)]


def merge_paired_mixes(mix: IntArray, pairs: IntArray) -> IntArray:
    """Return each row's mix ID after merging the mixes of each pair of row indices."""
    return renumber_labels(find_components(int(mix.max()) + 1, mix[pairs])[mix])


def describe_republished(dataset: Dataset, pairs: IntArray) -> list[str]:
    """Return the note on the row index `pairs`, or no note if there are none."""
    if not len(pairs):
        return []
    return [
        f"Republished tests: {format_rows(dataset.row[pairs], 4)} match another row in "
        "proportions, age and strength, but not in a descriptor. Matching rows count as one mix."
    ]


def _group_proportions(dataset: Dataset, descriptors: FloatArray, tolerance: float) -> IntArray:
    """Return group IDs by amounts and NaN-free scaled `descriptors`; -1 for a row without values."""
    amounts = dataset.values[:, [column.role == "constituent" for column in dataset.columns]]
    complete = descriptors[:, ~np.isnan(descriptors).any(axis=0)]
    values = np.column_stack([amounts, complete * (tolerance or 1)])
    columns = [Column("", "constituent")] * values.shape[1]
    is_stated = (np.nan_to_num(values) != 0).any(axis=1)
    return np.where(is_stated, assign_mix_ids(values, columns, tolerance), -1)


def _find_neighbors(dataset: Dataset, strata: IntArray, is_eligible: BoolArray) -> tuple[IntArray, IntArray]:
    """Return index pairs of different mixes in one stratum whose strengths can round to one integer."""
    indices = find_first_indices(factorize_rows(np.column_stack([strata, dataset.mix, dataset.target])))
    indices = indices[is_eligible[indices]]
    indices = indices[np.lexsort((dataset.target[indices], strata[indices]))]
    candidates = []
    for offset in range(1, MAX_NEIGHBOR_OFFSET + 1):
        left, right = indices[:-offset], indices[offset:]
        is_near = dataset.target[right] - dataset.target[left] <= max(PRECISIONS) / 2 + FLOAT_TOLERANCE
        is_candidate = is_near & (strata[left] == strata[right]) & (dataset.mix[left] != dataset.mix[right])
        candidates.append(np.stack([left, right])[:, is_candidate])
    left, right = np.concatenate(candidates, axis=1)
    return left, right


def _estimate_precisions(strengths: FloatArray) -> FloatArray:
    """Return the unit of each strength's last non-zero decimal: 0.1 for 41.3, and 1 for 41.0."""
    precisions = np.full(len(strengths), FLOAT_TOLERANCE)
    for precision in PRECISIONS:
        remainder = strengths - np.round(strengths / precision) * precision
        precisions[np.abs(remainder) < FLOAT_TOLERANCE] = precision
    return precisions


def _reject_coincidences(
    dataset: Dataset, pairs: IntArray, precision: FloatArray, strata: IntArray, ages: IntArray
) -> BoolArray:
    """Return the mask of `pairs` to keep, evaluating each pair of mixes on all their shared ages."""
    tests = pd.DataFrame({"stratum": strata, "mix": dataset.mix, "age": ages, "strength": dataset.target})
    # Among many strengths for the same proportions, or for a plant's mix code, some are equal by chance.
    strength_counts = np.maximum(
        tests.groupby("stratum")["strength"].transform("nunique").to_numpy(),
        tests.groupby(["mix", "age"])["strength"].transform("nunique").to_numpy(),
    )
    first_index = pairs[:, 0]
    mixes = np.sort(dataset.mix[pairs], axis=1)
    is_inexact = np.ptp(dataset.target[pairs], axis=1) > FLOAT_TOLERANCE
    spread = np.maximum(RELATIVE_STRENGTH_RANGE * np.abs(dataset.target[first_index]), precision)
    matches = pd.DataFrame(
        {
            "left": mixes[:, 0],
            "right": mixes[:, 1],
            "age": ages[first_index],
            "probability": precision / spread,
            "alternatives": strength_counts[pairs].max(axis=1) - 1 - is_inexact,
        }
    )
    keys = ["left", "right"]
    evidence = (
        matches.drop_duplicates([*keys, "age"])
        .groupby(keys)
        .agg(
            probability=("probability", "prod"),
            alternatives=("alternatives", "max"),
            matched_ages=("age", "size"),
        )
    )
    evidence = evidence[evidence["probability"] * evidence["alternatives"] <= MAX_COINCIDENCE_PROBABILITY]
    tested_ages = tests[["mix", "age"]].drop_duplicates()
    shared_ages = (
        evidence.reset_index()
        .merge(tested_ages.rename(columns={"mix": "left"}))
        .merge(tested_ages.rename(columns={"mix": "right"}))
        .groupby(keys)
        .size()
    )
    accepted = evidence.index[2 * evidence["matched_ages"].to_numpy() >= shared_ages.to_numpy()]
    return np.asarray(pd.MultiIndex.from_frame(matches[keys]).isin(accepted))
