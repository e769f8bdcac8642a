"""Outer splitters. Each yields row indices, independently of the protocol's name."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from concrete_lab.config.schema.protocol import ProtocolConfig, SplitKind
from concrete_lab.data.dataset import Dataset
from concrete_lab.splits.folds import (
    GROUP_NOUNS,
    Split,
    TooFewGroupsError,
    assign_folds,
    assign_strata,
    get_group_ids,
    make_forward_folds,
    make_split,
)
from concrete_lab.utils.array_types import IntArray

Splitter = Callable[[Dataset, ProtocolConfig, np.random.Generator], Iterator[Split]]


def check_sources_declared(data: Dataset, protocol: ProtocolConfig) -> None:
    if protocol.grouping == "source" and not data.has_sources:
        raise ValueError("holding out sources requires `dataset.source`, but the dataset declares none.")


def draw_splits(data: Dataset, protocol: ProtocolConfig, seed: int) -> list[Split]:
    """Return the splits of all repeats, or raise ValueError if `data` does not support `protocol`."""
    check_sources_declared(data, protocol)
    splitter = SPLITTERS[protocol.split]
    splits = [
        replace(split, repeat=repeat)
        for repeat in range(protocol.repeat_count)
        for split in splitter(data, protocol, np.random.default_rng([seed, repeat]))
    ]
    if any(len(split.train) < 2 for split in splits):
        raise TooFewGroupsError(
            f"fewer than two rows are left to train on once the {GROUP_NOUNS[protocol.grouping]} of the "
            "test rows are held out. Hold out less, or add data."
        )
    return splits


def count_splits(data: Dataset, protocol: ProtocolConfig) -> int:
    """Return the number of splits without drawing them."""
    if protocol.split == "leave_one_out":
        return int(get_group_ids(data, protocol.grouping).max()) + 1
    has_folds = protocol.split in ("kfold", "forward", "trial_mixes")
    return protocol.repeat_count * (protocol.folds if has_folds else 1)


def _require_groups(data: Dataset, protocol: ProtocolConfig, min_group_count: int) -> IntArray:
    groups = get_group_ids(data, protocol.grouping)
    if (group_count := int(groups.max()) + 1) < min_group_count:
        remedy = "Lower `folds`" if group_count > 1 else "Choose another `group`"
        if protocol.grouping == "source" and group_count < len(np.unique(data.source)):
            remedy = "Sources that share mixes count as one; set dataset.shared_mixes: drop_from_training"
        raise TooFewGroupsError(
            f"split: {protocol.split} needs {min_group_count} {GROUP_NOUNS[protocol.grouping]} or more, "
            f"and the data has {group_count}. {remedy}, or add data."
        )
    return groups


def _split_holdout(data: Dataset, protocol: ProtocolConfig, rng: np.random.Generator) -> Iterator[Split]:
    groups = _require_groups(data, protocol, 2)
    group_sizes = np.bincount(groups)
    order = rng.permutation(len(group_sizes))
    if protocol.stratify:
        # Interleave the strata, so that every prefix of `order` contains them proportionally.
        strata = assign_strata(groups, data.target, protocol.stratum_count)[order]
        cumulative_fraction = np.empty(len(order))
        for stratum in np.unique(strata):
            stratum_sizes = group_sizes[order[strata == stratum]]
            cumulative_fraction[strata == stratum] = (
                np.cumsum(stratum_sizes) - stratum_sizes / 2
            ) / stratum_sizes.sum()
        order = order[np.argsort(cumulative_fraction, kind="stable")]
    test_row_count = math.ceil(round(protocol.test_size * len(data), 6))
    test_group_count = 1 + np.abs(np.cumsum(group_sizes[order])[:-1] - test_row_count).argmin()
    yield make_split(data, np.isin(groups, order[:test_group_count]), protocol.grouping)


def _split_kfold(data: Dataset, protocol: ProtocolConfig, rng: np.random.Generator) -> Iterator[Split]:
    groups = _require_groups(data, protocol, protocol.folds)
    strata = assign_strata(groups, data.target, protocol.stratum_count) if protocol.stratify else None
    folds = assign_folds(groups, protocol.folds, rng if protocol.shuffle else None, strata)
    for fold in range(protocol.folds):
        yield make_split(data, folds == fold, protocol.grouping)


def _split_leave_one_out(
    data: Dataset, protocol: ProtocolConfig, rng: np.random.Generator
) -> Iterator[Split]:
    groups = _require_groups(data, protocol, 2)
    for group in range(int(groups.max()) + 1):
        yield make_split(data, groups == group, protocol.grouping)


def _split_forward(data: Dataset, protocol: ProtocolConfig, rng: np.random.Generator) -> Iterator[Split]:
    is_undated = np.isnan(data.date)
    if is_undated.all():
        raise ValueError("split: forward needs dates, but the dataset declares none. Set `dataset.date`.")
    if is_undated.any():
        raise ValueError(
            f"data row {data.row[is_undated][0]} has no date. Fill it in, or filter the row out."
        )
    if (date_count := len(np.unique(data.date))) <= protocol.folds:
        raise TooFewGroupsError(
            f"folds={protocol.folds} needs more distinct dates than the data's {date_count}. Lower `folds`."
        )
    yield from make_forward_folds(data, protocol.grouping, protocol.folds)


def _split_fixed(data: Dataset, protocol: ProtocolConfig, rng: np.random.Generator) -> Iterator[Split]:
    if missing_rows := sorted(set(protocol.test_rows or ()) - set(data.row.tolist())):
        raise ValueError(f"data row {missing_rows[0]} is not in the dataset. Remove it from `test_rows`.")
    yield make_split(data, np.isin(data.row, protocol.test_rows or []), protocol.grouping)


def _split_trial_mixes(data: Dataset, protocol: ProtocolConfig, rng: np.random.Generator) -> Iterator[Split]:
    """Train on `reveal[0]` mixes per held-out source, and test on those after the first `max(reveal)`."""
    revealed_count, max_revealed = protocol.reveal[0], max(protocol.reveal)
    groups = _require_groups(data, protocol, 2)
    pairs, pair_ids = np.unique(np.column_stack([groups, data.mix]), axis=0, return_inverse=True)
    # One permutation of all mixes, so that a shared mix has a similar rank in each of its sources.
    order = np.lexsort((rng.permutation(int(data.mix.max()) + 1)[pairs[:, 1]], pairs[:, 0]))
    pair_groups: IntArray = pairs[:, 0]
    group_starts: IntArray = np.searchsorted(pair_groups, pair_groups)
    pair_ranks: IntArray = np.argsort(order) - group_starts
    mix_rank = pair_ranks[pair_ids.ravel()]
    eligible_groups = np.flatnonzero(np.bincount(pairs[:, 0]) > max_revealed)
    if len(eligible_groups) < protocol.folds:
        raise TooFewGroupsError(
            f"split: trial_mixes needs {protocol.folds} sources with more than {max_revealed} mixes, "
            f"and the data has {len(eligible_groups)}. Lower `folds` or the largest of `reveal`."
        )
    folds = assign_folds(np.arange(len(eligible_groups)), protocol.folds, rng)
    for fold in range(protocol.folds):
        is_held_out = np.isin(groups, eligible_groups[folds == fold])
        yield make_split(
            data, is_held_out & (mix_rank >= max_revealed), "mix", ~is_held_out | (mix_rank < revealed_count)
        )


SPLITTERS: dict[SplitKind, Splitter] = {
    "holdout": _split_holdout,
    "kfold": _split_kfold,
    "leave_one_out": _split_leave_one_out,
    "forward": _split_forward,
    "fixed": _split_fixed,
    "trial_mixes": _split_trial_mixes,
}
