"""Counts of test rows whose row, mix, source or date overlaps the training rows of a fit."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from concrete_lab.splits.fit_task import FitTask
from concrete_lab.splits.protocol_splits import ProtocolSplits
from concrete_lab.training.experiment import Experiment
from concrete_lab.utils.array_types import IntArray


def collect_inner_folds(experiment: Experiment, splits: ProtocolSplits) -> dict[FitTask, list[FitTask]]:
    """Return, for each outer task, the distinct inner folds that any model uses."""
    builders = [
        builder
        for model in experiment.model_names
        for builder in experiment.get_job_builder(model, splits).all_builders
    ]
    return {
        task: list(dict.fromkeys(fold for builder in builders for fold in builder.get_inner_folds(task)))
        for task in experiment.get_tasks(splits)
    }


def run_leakage_checks(
    splits: ProtocolSplits, inner_folds: Mapping[FitTask, Sequence[FitTask]]
) -> Iterator[dict[str, Any]]:
    """Yield the rows of leakage.csv, counted on the outer tasks and inner folds that the fits receive."""
    dataset, grouping = splits.data, splits.protocol.grouping
    row_ids = np.arange(len(dataset))
    outer = list(inner_folds)
    inner = [fold for folds in inner_folds.values() for fold in folds]
    for level, folds in (("splits", outer), ("inner folds", inner)):
        if not folds:
            continue
        group_ids: dict[str, IntArray] = {"row": row_ids}
        if not splits.cv.forward or grouping != "none":
            group_ids["mix"] = dataset.mix
        # The training rows of an outer task contain the test source's trial mixes by design.
        if grouping == "source" and not (splits.trial_mix_count and folds is outer):
            group_ids["source"] = dataset.source_group
        counts = {
            check: sum(_count_shared_rows(ids, fold.train.indices, fold.test.indices) for fold in folds)
            for check, ids in group_ids.items()
        }
        if splits.cv.forward:
            counts["date"] = sum(
                int((dataset.date[fold.test.indices] <= dataset.date[fold.train.indices].max()).sum())
                for fold in folds
            )
        if folds is inner:
            counts["outer"] = sum(
                _count_shared_rows(row_ids, task.test.indices, subset.indices)
                for task in outer
                for fold in inner_folds[task]
                for subset in (fold.train, fold.test)
            )
        sizes = {"folds": len(folds), "tested": sum(len(fold.test) for fold in folds)}
        for check, shared_count in counts.items():
            yield {
                "level": level,
                "check": check,
                **sizes,
                "shared": shared_count,
                "passed": not shared_count,
            }


def _count_shared_rows(group_ids: IntArray, train_indices: IntArray, test_indices: IntArray) -> int:
    """Return the number of test rows whose group also has a training row."""
    is_in_train = np.zeros(group_ids.max() + 2, bool)
    is_in_train[group_ids[train_indices]] = True
    is_in_train[-1] = False  # the id -1 marks a row without a source
    return int(is_in_train[group_ids[test_indices]].sum())
