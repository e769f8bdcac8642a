"""Prediction intervals, calibrated on each split's training rows and scored on its test rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np

from concrete_lab.config.schema.evaluation import IntervalMethod, IntervalsConfig
from concrete_lab.errors import ConfigKeyError
from concrete_lab.evaluation.inner_cv import InnerCrossValidation, get_independent_groups
from concrete_lab.evaluation.step import ResultsBuilder, RunStep, make_result_key
from concrete_lab.execution.job import Job
from concrete_lab.splits.fit_task import DatasetSubset, FitTask
from concrete_lab.splits.folds import InnerSplitter, TooFewGroupsError
from concrete_lab.splits.protocol_splits import ProtocolSplits
from concrete_lab.stats.conformal import ONE_SIDED_LEVEL, compute_group_weights
from concrete_lab.storage.run_record import IntervalRow, ResultKey
from concrete_lab.training.experiment import Experiment
from concrete_lab.training.fit_functions import FitPrediction
from concrete_lab.training.job_builder import ModelJobBuilder
from concrete_lab.training.resource_checks import MAX_FIT_COUNT
from concrete_lab.utils.array_types import FloatArray

_RESAMPLE_STREAM = 2**31 + 2  # a random stream that no split uses
METHOD_CAVEATS: dict[IntervalMethod, str] = {
    "conformal": "",
    "random_folds": "Its residuals come from random rows, whatever the protocol holds out.",
    "bootstrap": "It shows how the fit varies with its training rows, and is no prediction interval.",
}


@dataclass(frozen=True)
class SplitInterval:
    """The intervals of one split's test rows at one level."""

    lower: FloatArray
    upper: FloatArray
    lower_bound: FloatArray  # one-sided
    group_count: int | None = None
    warning: str = ""


# (test predictions, calibration predictions, levels) -> the interval at each level
type IntervalFactory = Callable[[FloatArray, list[FitPrediction], Sequence[float]], list[SplitInterval]]


def plan_intervals(experiment: Experiment) -> Iterator[RunStep]:
    if (config := experiment.config.intervals) is None:
        return
    methods, levels = list(dict.fromkeys(config.methods)), sorted(set(config.levels))
    _check_fit_count(experiment, config, methods)
    for splits, model, method in product(experiment.protocol_splits, experiment.model_names, methods):
        builder = experiment.get_job_builder(model, splits)
        test_jobs = experiment.get_prediction_jobs(model, splits)
        try:
            plans = [
                _plan_split(method, config, splits, builder, task) for task in experiment.get_tasks(splits)
            ]
        except TooFewGroupsError as error:
            message = f"in protocol '{splits.name}', {error}. Hold out fewer rows, or remove `intervals`."
            raise ConfigKeyError(("intervals",), message) from None
        keys = make_result_key(experiment, splits, model)
        jobs = [*test_jobs, *(job for calibration_jobs, _ in plans for job in calibration_jobs)]
        callback = partial(_record_intervals, keys, method, splits, levels, plans)
        yield RunStep(jobs, callback, **keys, purpose=f"{method} intervals")


def _check_fit_count(
    experiment: Experiment, config: IntervalsConfig, methods: Sequence[IntervalMethod]
) -> None:
    fits_per_split = sum(config.resamples if method == "bootstrap" else config.folds for method in methods)
    split_count = sum(len(splits.splits) for splits in experiment.protocol_splits)
    if (fit_count := fits_per_split * len(experiment.job_builders) * split_count) > MAX_FIT_COUNT:
        message = f"the intervals require at least {fit_count:,} fits; the limit is {MAX_FIT_COUNT:,}."
        raise ConfigKeyError(("intervals",), f"{message} Use fewer resamples, folds, splits or models.")


def _plan_split(
    method: IntervalMethod,
    config: IntervalsConfig,
    splits: ProtocolSplits,
    builder: ModelJobBuilder,
    task: FitTask,
) -> tuple[list[Job], IntervalFactory]:
    """Return the calibration jobs of `task`, and the function that turns their results into intervals."""
    if method == "bootstrap":
        rng = np.random.default_rng([task.cv.seed, _RESAMPLE_STREAM])
        jobs = []
        for _ in range(config.resamples):
            train = DatasetSubset(task.train.data, np.sort(rng.choice(task.train.indices, len(task.train))))
            jobs.append(builder.build_prediction_job(FitTask(train, task.test, task.cv), outer_task=task))
        return jobs, _compute_bootstrap_intervals
    if method == "random_folds":
        inner_cv = InnerCrossValidation.from_task(task, config.folds, InnerSplitter("none", task.cv.seed))
    else:
        inner_cv = InnerCrossValidation.from_task(task, config.folds, None, splits.trial_mix_count or 0)
    return inner_cv.make_jobs(builder), partial(_compute_conformal_intervals, inner_cv)


def _compute_conformal_intervals(
    inner_cv: InnerCrossValidation,
    predicted: FloatArray,
    out_of_fold: list[FitPrediction],
    levels: Sequence[float],
) -> list[SplitInterval]:
    residuals = inner_cv.collect_residuals(out_of_fold)
    lower_bound = residuals.compute_lower_bound(predicted)
    intervals = []
    for level in levels:
        lower, upper = residuals.compute_interval(predicted, level)
        warning = residuals.format_insufficient_groups_warning(level, inner_cv.group_noun)
        intervals.append(SplitInterval(lower, upper, lower_bound, residuals.group_count, warning))
    return intervals


def _compute_bootstrap_intervals(
    predicted: FloatArray, refits: list[FitPrediction], levels: Sequence[float]
) -> list[SplitInterval]:
    refit_values: FloatArray = np.array([refit.values for refit in refits])

    def compute_quantile(probability: float) -> FloatArray:
        return np.quantile(refit_values, probability, axis=0)

    lower_bound = compute_quantile(1 - ONE_SIDED_LEVEL)
    return [
        SplitInterval(compute_quantile((1 - level) / 2), compute_quantile((1 + level) / 2), lower_bound)
        for level in levels
    ]


def _record_intervals(
    keys: ResultKey,
    method: IntervalMethod,
    splits: ProtocolSplits,
    levels: Sequence[float],
    plans: Sequence[tuple[list[Job], IntervalFactory]],
    predictions: list[FitPrediction],
    output: ResultsBuilder,
) -> None:
    test_values = [prediction.values for prediction in predictions[: len(plans)]]
    calibration_predictions = iter(predictions[len(plans) :])
    intervals_by_split = [
        make_intervals(predicted, list(islice(calibration_predictions, len(jobs))), levels)
        for predicted, (jobs, make_intervals) in zip(test_values, plans, strict=True)
    ]
    test_set = splits.data.take(splits.test_indices)
    measured, predicted = test_set.target, np.concatenate(test_values)
    weights = compute_group_weights(get_independent_groups(test_set, splits.cv), test_set.mix)
    row_ids = {"split": splits.test_split_ids + 1, "sample": test_set.sample, "row": test_set.row}
    for level, intervals in zip(levels, zip(*intervals_by_split, strict=True), strict=True):
        lower = np.concatenate([interval.lower for interval in intervals])
        upper = np.concatenate([interval.upper for interval in intervals])
        lower_bound = np.concatenate([interval.lower_bound for interval in intervals])
        is_covered = (lower <= measured) & (measured <= upper)
        least_calibrated = min(intervals, key=lambda interval: interval.group_count or 0)
        row: IntervalRow = {
            **keys,
            "method": method,
            "level": level,
            "question": splits.question,
            "coverage": float(is_covered.mean()),
            "group_coverage": float(np.average(is_covered, weights=weights)),
            "width": float(np.mean(upper - lower)),
            "above_bound": float(np.mean(measured >= lower_bound)),
            "groups": least_calibrated.group_count,
            "assured": method == "conformal" and not least_calibrated.warning,
            "note": METHOD_CAVEATS[method] or least_calibrated.warning,
        }
        output.add_row("intervals", row)
        level_keys: dict[str, Any] = {**keys, "method": method, "level": level}
        values = {"measured": measured, "predicted": predicted, "lower": lower, "upper": upper}
        output.tables["interval_predictions"].add_block(level_keys | row_ids | values)
