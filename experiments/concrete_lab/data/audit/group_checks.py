"""Checks of the mix and source groups, and the expected leakage of a random split."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.audit.findings import (
    ExpectedLeakage,
    Finding,
    count_distinct_per_group,
    get_row_numbers,
    group_row_numbers,
)
from concrete_lab.data.dataset import Dataset
from concrete_lab.data.groups.batch_clusters import MIN_CLUSTERED_FRACTION, find_batch_clusters, link_batches
from concrete_lab.data.groups.mix_tolerance import MAX_MIX_DEVIATION, chains_designs, find_loose_rows
from concrete_lab.data.groups.mixes import assign_mix_ids, renumber_labels
from concrete_lab.utils.array_types import IntArray
from concrete_lab.utils.text import format_count, format_list, truncate_text

ROUNDING_TOLERANCE_KG = 0.5
MAX_LISTED_SOURCE_GROUPS = 50


def compute_expected_leakage(data: Dataset, test_size: float) -> ExpectedLeakage:
    source = _compute_expected_seen_fraction(data.source, test_size) if data.has_sources else None
    return ExpectedLeakage(test_size, _compute_expected_seen_fraction(data.mix, test_size), source)


def _compute_expected_seen_fraction(labels: IntArray, test_size: float) -> float:
    """Return the exact expectation: a test row is unseen only if its whole group is in the test set."""
    groups = renumber_labels(labels)
    test_count = math.ceil(round(test_size * len(labels), 6))
    peer_counts = np.bincount(groups)[groups] - 1
    draws = np.arange(1, peer_counts.max() + 1)
    unseen_probabilities = np.cumprod([1.0, *(np.maximum(test_count - draws, 0) / (len(labels) - draws))])
    return float(1 - unseen_probabilities[peer_counts].mean())


def report_leakage(leakage: Sequence[ExpectedLeakage]) -> Iterator[Finding]:
    if leakage[0].mix > 0:
        fractions = " and ".join(
            f"{item.mix:.1%} at {100 - item.test_size * 100:.0f}/{item.test_size * 100:.0f}"
            for item in leakage
        )
        message = f"In a random split, the share of test rows whose mix is also in training is {fractions}."
        yield Finding("leakage", "note", f"{message} Splits grouped by mix, the default, leak none.")


def find_near_duplicate_mixes(data: Dataset, exact_mix_ids: IntArray, recipe: Recipe) -> Iterator[Finding]:
    """Report mixes that occur again with rounded amounts."""
    if recipe.mix_id:
        return
    is_merged = recipe.mix_tolerance >= ROUNDING_TOLERANCE_KG
    coarse_ids = data.mix if is_merged else assign_mix_ids(data.values, data.columns, ROUNDING_TOLERANCE_KG)
    fine_ids = exact_mix_ids if is_merged else data.mix
    if (mask := count_distinct_per_group(coarse_ids, fine_ids) > 1).any():
        tolerance = max(recipe.mix_tolerance, ROUNDING_TOLERANCE_KG)
        outcome = (
            "They are kept together." if is_merged else f"They can leak; set `mix_tolerance: {tolerance}`."
        )
        yield Finding(
            "rounded_twins",
            "note" if is_merged else "problem",
            f"Rounded twins: the {fine_ids.max() + 1:,} mixes are {coarse_ids.max() + 1:,} once those within "
            f"{tolerance:g} kg/m³ in every constituent count as one. {outcome}",
            get_row_numbers(data, mask),
            group_row_numbers(data, coarse_ids, mask),
        )


def find_tight_clusters(data: Dataset, recipe: Recipe) -> Iterator[Finding]:
    design_ids = link_batches(data)
    clusters = find_batch_clusters(data, design_ids)
    mask = clusters >= 0
    if mask.mean() >= MIN_CLUSTERED_FRACTION:
        cluster_count, mix_count = len(np.unique(clusters[mask])), len(np.unique(data.mix[mask]))
        remedy = "Check their mix codes" if recipe.mix_id else "Name the column of mix codes as `mix_id`"
        tolerance = max(int(recipe.mix_tolerance), data.metadata.batch_tolerance)
        next_ids = assign_mix_ids(data.values, data.columns, tolerance + 1)
        # Clusters that no tolerance separates from other designs are as likely a finely graded series.
        is_at_limit = not recipe.mix_id and chains_designs(data, design_ids, next_ids)
        remedy += (
            "; a higher `mix_tolerance` would merge different designs"
            if is_at_limit
            else ", or raise `mix_tolerance`"
        )
        yield Finding(
            "tight_clusters",
            "note" if is_at_limit else "problem",
            f"{mask.sum():,} rows form {format_count(cluster_count, 'tight cluster')}, like "
            f"batches of one design, but count as {format_count(mix_count, 'mix')}. "
            f"A split by mix would test on designs that it trained on. {remedy}.",
            get_row_numbers(data, mask),
            group_row_numbers(data, clusters, mask),
        )


def find_loose_mixes(data: Dataset, recipe: Recipe) -> Iterator[Finding]:
    if (mask := find_loose_rows(data, data.mix)).any():
        cause = "A mix code may be mistyped or reused" if recipe.mix_id else "Lower `mix_tolerance`"
        yield Finding(
            "loose_mixes",
            "problem",
            f"In {format_count(int(mask.sum()), 'row')}, a main constituent deviates by over "
            f"{MAX_MIX_DEVIATION:.0%} from the median of its mix. {cause}.",
            get_row_numbers(data, mask),
        )


def report_sources(data: Dataset, recipe: Recipe) -> Iterator[Finding]:
    if not data.has_sources:
        yield Finding(
            "no_source",
            "note",
            "There is no source column. If the rows come from several labs or studies, the accuracy for a "
            "new source is unknown, and scores on new mixes overstate it. Declare `source`.",
        )
        return
    if data.metadata.sources_inferred:
        yield Finding(
            "inferred_sources", "note", "Sources are inferred from the order of the rows, not published."
        )
    is_shared = count_distinct_per_group(data.mix, data.source) > 1
    rows = pd.DataFrame({"mix": data.mix, "source": data.source})[is_shared]
    merges_sources = recipe.shared_mixes == "merge_sources"
    outcome = "They are held out together." if merges_sources else "Such mixes are dropped from training."
    groups = list(
        rows.groupby(data.source_group[is_shared] if merges_sources else np.zeros(len(rows), dtype=int))
    )
    for _, group in groups[:MAX_LISTED_SOURCE_GROUPS]:
        source_names = [data.metadata.source_names[source] for source in group["source"].unique()]
        names = format_list(f"'{truncate_text(name)}'" for name in source_names)
        message = f"Sources {names} share {format_count(group['mix'].nunique(), 'mix')}. {outcome}"
        yield Finding("shared_mixes", "note", message, get_row_numbers(data, group.index.to_numpy()))
    if unlisted := groups[MAX_LISTED_SOURCE_GROUPS:]:
        indices = np.concatenate([group.index for _, group in unlisted])
        message = f"Further groups of sources that share mixes: {len(unlisted):,}."
        yield Finding("shared_mixes", "note", message, get_row_numbers(data, indices))
