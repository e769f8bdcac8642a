"""Job construction for `general`: retraining without held-out sources, and the rows that it has seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.execution.job import Job
from concrete_lab.models.base import ModelSpec
from concrete_lab.models.estimators.general.dataset_checks import convert_incomplete_dataset
from concrete_lab.models.estimators.general.datasets import group_rows_by_source
from concrete_lab.models.estimators.general.fingerprints import compute_training_fingerprints, find_seen_rows
from concrete_lab.models.estimators.general.model import GeneralModel, load_general_model
from concrete_lab.models.estimators.general.regressor import RetrainedSpec
from concrete_lab.splits.fit_task import FitTask
from concrete_lab.training.job_builder import SingleModelJobBuilder
from concrete_lab.utils.array_types import BoolArray, IntArray

RETRAINING_SECONDS = 2.5
RETRAINING_BYTES = 3e8


@dataclass(frozen=True)
class _SourceAssignment:
    retraining_jobs: dict[int, Job]  # by source ID; other sources use the shipped model
    is_seen: BoolArray  # whether each row is known to the model that predicts it


def attach_retrained_models(spec: ModelSpec, models: Mapping[int, GeneralModel]) -> ModelSpec:
    return RetrainedSpec(spec.type, spec.params, spec.seed, models=models)


@dataclass(frozen=True, eq=False)
class GeneralJobBuilder(SingleModelJobBuilder):
    """With `retrain_folds`, each source is predicted by a model that was retrained without it.

    The folds divide the public sources, not the dataset, so all protocols and inner folds share the models.
    """

    _assignments: dict[str, _SourceAssignment] = field(default_factory=dict, repr=False)  # by dataset key

    def find_seen_rows(self, dataset: Dataset) -> BoolArray:
        return self._get_assignment(dataset).is_seen

    def _build_untuned_spec(self, task: FitTask) -> ModelSpec | Job:
        if self.spec.params.get("retrain_folds") is None:
            return self.spec
        jobs = self._get_assignment(task.train.data).retraining_jobs
        return self._build_lightweight_job(attach_retrained_models, self.spec, jobs)

    @cached_property
    def _folds(self) -> list[tuple[Job, IntArray]]:
        """The retraining job of each fold, and the fingerprints of its training rows."""
        if (fold_count := self.spec.params.get("retrain_folds")) is None:
            return []
        from concrete_lab.models.estimators.general.pool import assign_folds
        from concrete_lab.models.estimators.general.public_tables import load_public_pool
        from concrete_lab.models.estimators.general.training import train_general_model

        pool, folds = load_public_pool(), []
        fold_ids = assign_folds(pool.group, fold_count, self.spec.seed)
        for fold in range(fold_count):
            training = pool.take(np.flatnonzero(fold_ids != fold))
            job = Job(
                train_general_model,
                (training, self.spec.seed, False),
                label=self.name,
                estimated_seconds=RETRAINING_SECONDS,
                estimated_bytes=RETRAINING_BYTES,
                fit_count=1,
                time_limit=self.time_limit,
            )
            folds.append((job, compute_training_fingerprints(training.mixes)))
        return folds

    def _get_assignment(self, dataset: Dataset) -> _SourceAssignment:
        if dataset.key not in self._assignments:
            self._assignments[dataset.key] = self._assign_sources(dataset)
        return self._assignments[dataset.key]

    def _assign_sources(self, dataset: Dataset) -> _SourceAssignment:
        """Assign each source the model that has seen the fewest of its rows, preferring the shipped one."""
        mixes, _ = convert_incomplete_dataset(dataset)
        is_seen = find_seen_rows(load_general_model().fingerprints, mixes, dataset.source_group)
        jobs = {}
        for job, fingerprints in self._folds:
            is_seen_in_fold = find_seen_rows(fingerprints, mixes, dataset.source_group)
            for source, rows in group_rows_by_source(dataset.source).items():
                if is_seen_in_fold[rows].sum() < is_seen[rows].sum():
                    jobs[source], is_seen[rows] = job, is_seen_in_fold[rows]
        return _SourceAssignment(jobs, is_seen)
