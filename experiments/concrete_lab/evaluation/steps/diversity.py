"""Blend weights, and the correlation between models' errors."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.evaluation.step import ResultsBuilder, RunStep, make_driver_step, make_result_key
from concrete_lab.evaluation.steps.ablation import is_ablation_enabled, list_blend_models
from concrete_lab.execution.job import Job
from concrete_lab.models.base import LinearBlend
from concrete_lab.splits.protocol_splits import ProtocolSplits
from concrete_lab.storage.run_record import ResultKey
from concrete_lab.training.blend_job_builder import BlendJobBuilder
from concrete_lab.training.experiment import Experiment
from concrete_lab.training.fit_functions import FitPrediction
from concrete_lab.utils.array_types import FloatArray


def plan_diversity(experiment: Experiment) -> Iterator[RunStep]:
    if not (experiment.config.comparisons.diversity or is_ablation_enabled(experiment)):
        return
    for splits in experiment.protocol_splits:
        tasks = experiment.get_tasks(splits)
        for model in list_blend_models(experiment):
            builder = experiment.get_job_builder(model, splits)
            assert isinstance(builder, BlendJobBuilder)
            keys = make_result_key(experiment, splits, model)
            names = [base.name for base in builder.bases]
            jobs = [builder.build_blend_job(task) for task in tasks]
            yield RunStep(jobs, partial(_record_weights, keys, names), **keys, purpose="diversity")
            if builder.blend_fold_count:
                jobs = [
                    Job(compute_out_of_fold_correlation, arguments, label=model)
                    for arguments in map(builder.build_out_of_fold_arguments, tasks)
                ]
                yield RunStep(jobs, partial(_record_correlation, keys, names), **keys, purpose="diversity")
        yield make_driver_step(_record_test_error_correlation, experiment, splits)


def compute_out_of_fold_correlation(
    predictions: Sequence[Sequence[FitPrediction]], test_sets: Sequence[Dataset]
) -> FloatArray:
    """Return the error correlation as base models × base models, from `predictions` as folds × models."""
    errors = [
        [prediction.values - test_set.target for prediction in fold_predictions]
        for fold_predictions, test_set in zip(predictions, test_sets, strict=True)
    ]
    return compute_error_correlation(np.hstack(errors))


def compute_error_correlation(errors: FloatArray) -> FloatArray:
    """Return Pearson's r as models × models, from `errors` as models × rows."""
    centered = errors - errors.mean(axis=1, keepdims=True)
    products = centered @ centered.T
    with np.errstate(all="ignore"):
        return products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))


def _record_weights(
    keys: ResultKey, names: list[str], blends: list[LinearBlend], output: ResultsBuilder
) -> None:
    weights = np.array([blend.weights for blend in blends])
    std = weights.std(axis=0, ddof=1) if len(blends) > 1 else np.nan
    output.tables["weights"].add_block(keys | {"base": names, "mean": weights.mean(axis=0), "std": std})


def _record_correlation(
    keys: ResultKey, names: list[str], matrices: list[FloatArray], output: ResultsBuilder
) -> None:
    matrix = np.mean(matrices, axis=0)
    pairs = {"first": [name for name in names for _ in names], "second": names * len(names)}
    output.tables["error_correlation"].add_block(keys | pairs | {"correlation": matrix.ravel()})
    correlations = matrix[np.triu_indices(len(names), 1)]
    summary = {"mean_correlation": correlations.mean(), "min": correlations.min(), "max": correlations.max()}
    output.tables["diversity"].add_block(keys | summary)


def _record_test_error_correlation(
    experiment: Experiment, splits: ProtocolSplits, output: ResultsBuilder
) -> None:
    evaluations = output.get_evaluations(experiment, splits)
    if len(evaluations) > 1:
        errors = np.array([evaluation.predicted - evaluation.measured for evaluation in evaluations.values()])
        keys = make_result_key(experiment, splits, model="")
        _record_correlation(keys, list(evaluations), [compute_error_correlation(errors)], output)
