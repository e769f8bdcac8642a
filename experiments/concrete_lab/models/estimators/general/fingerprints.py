"""Hashes of training mixes, which identify the rows and sources that a pretrained model has seen."""

from dataclasses import replace

import numpy as np

from concrete_lab.models.estimators.general.datasets import group_rows_by_source
from concrete_lab.models.estimators.general.inputs import AGGREGATE_COLUMNS, Mixes
from concrete_lab.utils.array_types import BoolArray, IntArray

COARSE_ROUNDING_STEPS = (5.0, 10.0)  # kg/m³
APPROXIMATE_OFFSET = 2**32  # separates the hashes of altered copies from the 32-bit exact ones
# Unrelated laboratories share a few approximate matches, so these count only as a majority of a source.
MIN_APPROXIMATE_MIX_COUNT = 3


def _round_masses(mixes: Mixes, step: float) -> list[Mixes]:
    """Round each constituent to `step`, with ties to even as in NumPy and upward as in a spreadsheet."""
    multiples = mixes.masses / step
    return [
        replace(mixes, masses=step * values) for values in (np.rint(multiples), np.floor(multiples + 0.5))
    ]


def _zero_columns(mixes: Mixes, columns: int | slice) -> Mixes:
    masses = mixes.masses.copy()
    masses[:, columns] = 0
    return replace(mixes, masses=masses)


def _remove_water(mixes: Mixes) -> Mixes:
    """Compilations give total or effective water for the same mix."""
    return _zero_columns(mixes, 0)


def _has_aggregates(mixes: Mixes) -> BoolArray:
    return ~np.isnan(mixes.masses[:, AGGREGATE_COLUMNS.start])


def compute_training_fingerprints(mixes: Mixes) -> IntArray:
    """Return the sorted hashes of `mixes` and of their rounded or incomplete copies."""
    complete = mixes.take(np.flatnonzero(_has_aggregates(mixes)))
    exact = [mixes, *_round_masses(mixes, 1.0)]
    approximate = [
        *(copy for step in COARSE_ROUNDING_STEPS for copy in _round_masses(complete, step)),
        _zero_columns(complete, AGGREGATE_COLUMNS),
        _remove_water(complete),
    ]
    hashes = [copy.compute_fingerprints() for copy in exact]
    hashes += [copy.compute_fingerprints() + APPROXIMATE_OFFSET for copy in approximate]
    return np.unique(np.concatenate(hashes))


def find_seen_rows(fingerprints: IntArray, mixes: Mixes, source: IntArray) -> BoolArray:
    """Return whether each row's mix, or another mix of its source, is among `fingerprints`.

    A negative `source` marks unlabeled rows, which are not assumed to share a laboratory.
    """
    hashes = mixes.compute_fingerprints()
    is_exact = np.isin(hashes, fingerprints)
    is_match = is_exact | np.isin(hashes + APPROXIMATE_OFFSET, fingerprints)
    is_match |= np.isin(_remove_water(mixes).compute_fingerprints() + APPROXIMATE_OFFSET, fingerprints)
    # Mixes in round numbers or without aggregates recur in unrelated studies.
    remainders = np.rint(mixes.summarize_masses()) % COARSE_ROUNDING_STEPS[0]
    is_distinctive: BoolArray = remainders.any(axis=1) & _has_aggregates(mixes)
    is_seen = is_exact & is_distinctive
    for label, rows in group_rows_by_source(source).items():
        match_count = len(np.unique(hashes[rows[is_match[rows]]]))
        is_majority = match_count >= MIN_APPROXIMATE_MIX_COUNT and 2 * match_count > len(
            np.unique(hashes[rows])
        )
        if is_majority or is_seen[rows].any():
            is_seen[rows] = True if label >= 0 else is_match[rows]
    return is_seen
