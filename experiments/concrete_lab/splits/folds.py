"""Group-aware fold assignment, shared by outer splits and inner folds."""

from dataclasses import dataclass

import numpy as np

from concrete_lab.config.schema.protocol import Grouping
from concrete_lab.data.dataset import Dataset
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

GROUP_NOUNS: dict[Grouping, str] = {"none": "rows", "mix": "mixes", "source": "sources"}
_INNER_RNG_STREAM = 2**31  # a random stream that no outer repeat uses


class TooFewGroupsError(ValueError):
    """There are not enough rows, mixes, sources or dates for the folds."""


@dataclass(frozen=True, eq=False)
class Split:
    """Training and test indices into a dataset, in ascending order."""

    train: IntArray
    test: IntArray
    repeat: int = 0


@dataclass(frozen=True)
class InnerSplitter:
    """The inner cross-validation strategy of a protocol."""

    grouping: Grouping = "mix"
    seed: int = 0
    forward: bool = False
    shuffle: bool = True

    def make_folds(self, data: Dataset, fold_count: int = 5) -> list[Split]:
        """Split `data` into `fold_count` folds, or one per group if there are fewer groups."""
        if data.is_synthetic.any():
            # Synthetic rows derive from all real rows, so no fold may train or test on them.
            real_indices = np.flatnonzero(~data.is_synthetic)
            folds = self.make_folds(data.take(real_indices), fold_count)
            return [Split(real_indices[fold.train], real_indices[fold.test]) for fold in folds]
        if self.forward:
            folds = make_forward_folds(data, self.grouping, min(fold_count, len(np.unique(data.date)) - 1))
        else:
            groups = get_group_ids(data, self.grouping)
            rng = np.random.default_rng([self.seed, _INNER_RNG_STREAM]) if self.shuffle else None
            fold_count = min(fold_count, int(groups.max()) + 1)
            fold_ids = assign_folds(groups, fold_count, rng)
            folds = [make_split(data, fold_ids == fold, self.grouping) for fold in range(fold_count)]
        if folds := [fold for fold in folds if len(fold.train)]:
            return folds
        noun = "dates" if self.forward else GROUP_NOUNS[self.grouping]
        raise TooFewGroupsError(f"inner folds need two or more {noun} among the training rows")


def get_group_ids(data: Dataset, grouping: Grouping) -> IntArray:
    """Return each row's group ID, numbered by first appearance so that it depends only on `data`."""
    if grouping == "none":
        return np.arange(len(data))
    labels = data.mix if grouping == "mix" else data.source_group
    _, first_indices, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[inverse]


def make_split(
    data: Dataset, test_mask: BoolArray, grouping: Grouping, available_mask: BoolArray | None = None
) -> Split:
    """Test on `test_mask`, and train on the available rows that share no group or mix with it."""
    train = ~test_mask if available_mask is None else available_mask & ~test_mask
    if grouping != "none":
        train &= ~np.isin(data.mix, data.mix[test_mask])
    if grouping == "source":
        train &= ~np.isin(data.source_group, data.source_group[test_mask])
    return Split(np.flatnonzero(train).astype(np.int32), np.flatnonzero(test_mask).astype(np.int32))


def assign_strata(groups: IntArray, target: FloatArray, stratum_count: int) -> IntArray:
    """Return each group's stratum: the quantile bin of its mean `target`."""
    means = np.bincount(groups, target) / np.bincount(groups)
    return np.searchsorted(np.quantile(means, np.linspace(0, 1, stratum_count + 1)[1:-1]), means)


def assign_folds(
    groups: IntArray, fold_count: int, rng: np.random.Generator | None, strata: IntArray | None = None
) -> IntArray:
    """Return each row's fold: round-robin over shuffled groups, or contiguous if `rng` is None."""
    group_count = int(groups.max()) + 1
    fold_ids = np.arange(group_count) % fold_count
    if rng is None:
        return np.sort(fold_ids)[groups]
    order = rng.permutation(group_count)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    return fold_ids[np.argsort(order)][groups]


def make_forward_folds(data: Dataset, grouping: Grouping, fold_count: int) -> list[Split]:
    """Divide the dates into `fold_count` + 1 periods, and return expanding-window splits."""
    dates = np.unique(data.date)
    return [
        make_split(data, np.isin(data.date, period), grouping, data.date < period[0])
        for period in np.array_split(dates, fold_count + 1)[1:]
    ]
