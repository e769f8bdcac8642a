"""Out-of-fold predictions of a saved model, for each validation scenario that its data supports."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from concrete_lab.config.schema.evaluation import IntervalsConfig
from concrete_lab.config.schema.experiment import ExperimentConfig
from concrete_lab.data.dataset import Dataset
from concrete_lab.evaluation.inner_cv import InnerCrossValidation, draw_trial_mix_order
from concrete_lab.execution.job import Job
from concrete_lab.saved_model.lab_correction import LabCorrection
from concrete_lab.saved_model.state import OutOfFoldPredictions, ValidationScenario
from concrete_lab.saved_model.validation.trial_simulation import TRIAL_MIX_COUNTS, predict_after_trials
from concrete_lab.splits.fit_task import FitTask
from concrete_lab.splits.folds import TooFewGroupsError
from concrete_lab.training.job_builder import ModelJobBuilder
from concrete_lab.utils.array_types import FloatArray, IntArray

JobRunner = Callable[[Sequence[Job]], list[Any]]


def get_fold_count(config: ExperimentConfig) -> int:
    return (config.intervals or IntervalsConfig()).folds


def uses_source(builder: ModelJobBuilder) -> bool:
    return any(member.spec.params.get("use_source") for member in builder.all_builders)


def can_condition(builder: ModelJobBuilder) -> bool:
    """Return whether the model adapts to a new source by `Model.calibrate`, in place of a refit."""
    return builder.spec.type.can_calibrate and uses_source(builder)


def get_known_source_scenario(task: FitTask) -> ValidationScenario:
    return ValidationScenario(kind="later_batches" if task.cv.forward else "new_mix")


def make_scenario_cv(scenario: ValidationScenario, task: FitTask, fold_count: int) -> InnerCrossValidation:
    return InnerCrossValidation.from_task(
        task, fold_count, replace(scenario.splitter, seed=task.cv.seed), scenario.trial_mixes
    )


def make_scenario_cvs(
    task: FitTask, fold_count: int, builder: ModelJobBuilder
) -> dict[ValidationScenario, InnerCrossValidation]:
    """Return the cross-validation of each scenario, starting with the known-source one.

    New-source scenarios are omitted if the sources are too few or too small.
    """
    known_source = get_known_source_scenario(task)
    cv_by_scenario = {known_source: make_scenario_cv(known_source, task, fold_count)}
    needs_refits = uses_source(builder) and not can_condition(builder)
    with suppress(TooFewGroupsError):
        for trial_mix_count in (0, *(TRIAL_MIX_COUNTS if needs_refits else ())):
            scenario = ValidationScenario(kind="new_source", trial_mixes=trial_mix_count)
            cv = make_scenario_cv(scenario, task, fold_count)
            cv.make_jobs(builder)  # raises if the model's own inner folds need more sources
            cv_by_scenario[scenario] = cv
    return cv_by_scenario


def predict_out_of_fold(
    cv_by_scenario: dict[ValidationScenario, InnerCrossValidation],
    builder: ModelJobBuilder,
    run_jobs: JobRunner,
) -> tuple[OutOfFoldPredictions, ...]:
    """Predict each scenario. If `can_condition`, the new-source folds also yield those after trial mixes."""
    simulated = ValidationScenario(kind="new_source") if can_condition(builder) else None
    jobs: list[Job] = []
    for scenario, cv in cv_by_scenario.items():
        jobs += _make_simulation_jobs(cv, builder) if scenario == simulated else cv.make_jobs(builder)
    results, out_of_fold = iter(run_jobs(jobs)), []
    for scenario, cv in cv_by_scenario.items():
        fold_results = list(islice(results, len(cv.folds)))
        if scenario == simulated:
            out_of_fold += _collect_simulations(cv, fold_results)
        else:
            predicted = np.concatenate([result.values for result in fold_results])
            out_of_fold.append(OutOfFoldPredictions(scenario, cv.test_indices, predicted))
    return tuple(out_of_fold)


def _make_simulation_jobs(cv: InnerCrossValidation, builder: ModelJobBuilder) -> list[Job]:
    return [
        replace(job, function=predict_after_trials, arguments=(*job.arguments, fold.test))
        for fold, job in zip(cv.folds, map(builder.build_training_job, cv.folds), strict=True)
    ]


def _collect_simulations(
    cv: InnerCrossValidation, fold_results: Sequence[dict[int, tuple[IntArray, FloatArray]]]
) -> list[OutOfFoldPredictions]:
    simulations = []
    for count in sorted(set().union(*fold_results)):
        parts = [
            (fold.test.indices[result[count][0]], result[count][1])
            for fold, result in zip(cv.folds, fold_results, strict=True)
            if count in result
        ]
        indices, predicted = map(np.concatenate, zip(*parts, strict=True))
        scenario = ValidationScenario(kind="new_source", trial_mixes=count)
        simulations.append(OutOfFoldPredictions(scenario, indices, predicted))
    return simulations


def make_prior_correction(data: Dataset, new_source: OutOfFoldPredictions | None) -> LabCorrection:
    """Return an identity correction, with its prior fitted to `new_source` if that is given."""
    prior = LabCorrection.from_target(data.target)
    return prior.fit_prior(new_source.compute_residuals(data)) if new_source else prior


def simulate_lab_corrections(
    new_source: OutOfFoldPredictions, data: Dataset, seed: int
) -> list[OutOfFoldPredictions]:
    """Return `new_source` as corrected after each of `TRIAL_MIX_COUNTS` trial mixes.

    Each source fits its correction to that many of its mixes, and is scored on the others.
    """
    rows, predicted = data.take(new_source.indices), new_source.predicted
    mix_order = draw_trial_mix_order(rows, seed)
    prior = make_prior_correction(data, new_source)
    order = np.argsort(rows.source_group, kind="stable")
    indices_by_source = np.split(order, np.flatnonzero(np.diff(rows.source_group[order])) + 1)
    simulations = []
    for trial_mix_count in TRIAL_MIX_COUNTS:
        is_test = mix_order >= trial_mix_count
        if not is_test.any():
            break
        corrected = predicted.copy()
        for indices in indices_by_source:
            train = indices[~is_test[indices]]
            correction = prior.fit(predicted[train], rows.target[train], rows.mix[train])
            corrected[indices] = correction(predicted[indices])
        scenario = ValidationScenario(kind="new_source", trial_mixes=trial_mix_count)
        simulations.append(OutOfFoldPredictions(scenario, new_source.indices[is_test], corrected[is_test]))
    return simulations
