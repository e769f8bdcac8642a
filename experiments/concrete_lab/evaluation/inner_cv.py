"""Inner cross-validation that yields out-of-fold residuals for conformal intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.execution.job import Job
from concrete_lab.splits.fit_task import DatasetSubset, FitTask
from concrete_lab.splits.folds import GROUP_NOUNS, InnerSplitter, TooFewGroupsError, get_group_ids, make_split
from concrete_lab.stats.conformal import ConformalResiduals
from concrete_lab.training.fit_functions import FitPrediction
from concrete_lab.training.job_builder import ModelJobBuilder
from concrete_lab.utils.array_types import IntArray

_TRIAL_ORDER_STREAM = 2**31 + 1  # a random stream that no split uses


@dataclass(frozen=True)
class InnerCrossValidation:
    """The inner folds of one task. Tuning is repeated in each, so the residuals are independent of it."""

    folds: Sequence[FitTask]
    tuning_tasks: Sequence[FitTask]
    splitter: InnerSplitter

    @classmethod
    def from_task(
        cls, task: FitTask, fold_count: int, splitter: InnerSplitter | None = None, trial_mix_count: int = 0
    ) -> InnerCrossValidation:
        """Split `task.train`. Each held-out source keeps `trial_mix_count` mixes in the training rows."""
        folds = task.get_inner_tasks(fold_count, splitter)
        if not trial_mix_count:
            return cls(folds, folds, splitter or task.cv)
        dataset, indices = task.train.to_dataset(), task.train.indices
        is_trial = draw_trial_mix_order(dataset, task.cv.seed) < trial_mix_count
        trial_folds, tuning_tasks = [], []
        for fold in folds:
            is_test = np.isin(indices, fold.test.indices) & ~is_trial
            split = make_split(dataset, is_test, "mix", ~is_test)
            if len(split.test):
                train = DatasetSubset(task.train.data, indices[split.train])
                test = DatasetSubset(task.train.data, indices[split.test])
                trial_folds.append(FitTask(train, test, task.cv))
                tuning_tasks.append(fold)
        if not trial_folds:
            raise TooFewGroupsError(f"no training source has more than reveal={trial_mix_count} mixes")
        return cls(trial_folds, tuning_tasks, splitter or task.cv)

    @property
    def group_noun(self) -> str:
        return get_group_noun(self.splitter)

    @property
    def test_indices(self) -> IntArray:
        """The indices of the predicted rows, in the order of the residuals."""
        return np.concatenate([fold.test.indices for fold in self.folds])

    def make_jobs(self, builder: ModelJobBuilder) -> list[Job]:
        pairs = zip(self.folds, self.tuning_tasks, strict=True)
        return [builder.build_prediction_job(fold, outer_task=outer) for fold, outer in pairs]

    def collect_residuals(self, predictions: Sequence[FitPrediction]) -> ConformalResiduals:
        dataset = self.folds[0].test.data.take(self.test_indices)
        predicted = np.concatenate([prediction.values for prediction in predictions])
        groups = get_independent_groups(dataset, self.splitter)
        return ConformalResiduals(dataset.target, predicted, groups, dataset.mix)


def get_independent_groups(dataset: Dataset, splitter: InnerSplitter) -> IntArray:
    """Return each row's exchangeable group. Batches of one date share weather and materials."""
    if splitter.forward and splitter.grouping == "none":
        return np.unique(dataset.date, return_inverse=True)[1]
    return get_group_ids(dataset, splitter.grouping)


def get_group_noun(splitter: InnerSplitter) -> str:
    return "dates" if splitter.forward and splitter.grouping == "none" else GROUP_NOUNS[splitter.grouping]


def draw_trial_mix_order(dataset: Dataset, seed: int) -> IntArray:
    """Return, for each row, the zero-based rank of its mix in a random order of its source's mixes."""
    mix = get_group_ids(dataset, "mix")
    shuffled = np.random.default_rng([seed, _TRIAL_ORDER_STREAM]).permutation(int(mix.max()) + 1)[mix]
    pairs, inverse = np.unique(np.column_stack([dataset.source_group, shuffled]), axis=0, return_inverse=True)
    sources: IntArray = pairs[:, 0]
    source_starts: IntArray = np.searchsorted(sources, sources)
    ranks: IntArray = np.arange(len(pairs)) - source_starts
    return ranks[inverse.ravel()]
