"""The error of a new source after some trial mixes, from one fit per fold and `Model.calibrate`."""

from dataclasses import replace

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.evaluation.inner_cv import draw_trial_mix_order
from concrete_lab.models.base import ModelSpec
from concrete_lab.models.pipeline import Pipeline
from concrete_lab.splits.folds import InnerSplitter
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

TRIAL_MIX_COUNTS = (1, 2, 3, 5)
MAX_CONDITIONED_ROW_COUNT = 500  # trial results; conditioning takes cubic time, and runs on every load
# Per fold and number of trial mixes. Larger samples cost time, and barely change the estimates.
MAX_SOURCE_COUNT, MAX_TEST_ROW_COUNT = 40, 1000


def predict_after_trials(
    spec: ModelSpec,
    pipeline: Pipeline,
    train: Dataset,
    cv: InnerSplitter,
    synthetic: Dataset | None,
    test: Dataset,
) -> dict[int, tuple[IntArray, FloatArray]]:
    """Return indices into `test` and their predictions, for zero and each of `TRIAL_MIX_COUNTS` trial mixes.

    Each source group of `test` is calibrated with its own trial mixes, which are not predicted.
    """
    model = pipeline.fit(spec, train, cv, synthetic)
    results: dict[int, tuple[IntArray, FloatArray]] = {0: (np.arange(len(test)), model.predict(test))}
    mix_order = draw_trial_mix_order(test, cv.seed)
    groups = np.random.default_rng(cv.seed).permutation(np.unique(test.source_group[mix_order > 0]))
    is_selected: BoolArray = np.isin(test.source_group, groups[:MAX_SOURCE_COUNT])
    # In this order, a prefix of the indices covers the sources evenly.
    indices = np.flatnonzero(is_selected)[np.argsort(mix_order[is_selected], kind="stable")]
    test = replace(test, source=test.source_group + int(train.source.max()) + 2)  # labels unknown to `model`
    for trial_mix_count in TRIAL_MIX_COUNTS:
        trial_indices, test_indices = np.split(indices, [mix_order[indices].searchsorted(trial_mix_count)])
        if not len(test_indices := np.sort(test_indices[:MAX_TEST_ROW_COUNT])):
            break
        calibrated = model.calibrate(_limit_trials(test.take(trial_indices)))
        results[trial_mix_count] = test_indices, calibrated.predict(test.take(test_indices))
    return results


def _limit_trials(trials: Dataset) -> Dataset:
    """Return the first `MAX_CONDITIONED_ROW_COUNT` rows of each source."""
    indices_by_source = (np.flatnonzero(trials.source == source) for source in np.unique(trials.source))
    return trials.take(np.concatenate([indices[:MAX_CONDITIONED_ROW_COUNT] for indices in indices_by_source]))
