"""The state of a saved model: its parameters, data and validation, and any stored fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from concrete_lab.config.schema.base import ConfigModel
from concrete_lab.config.schema.experiment import ExperimentConfig
from concrete_lab.config.schema.protocol import Grouping
from concrete_lab.data.dataset import Dataset, ObservedColumn
from concrete_lab.evaluation.inner_cv import get_group_noun, get_independent_groups
from concrete_lab.models.pipeline import FittedModel
from concrete_lab.saved_model.lab_correction import LabCorrection
from concrete_lab.splits.folds import InnerSplitter
from concrete_lab.splits.scenario_labels import format_scenario_label
from concrete_lab.stats.conformal import ConformalResiduals
from concrete_lab.utils.array_types import FloatArray, IntArray


class ValidationScenario(ConfigModel):
    """The kind of generalization that out-of-fold predictions measure. Its fields are part of format 1."""

    kind: Literal["new_mix", "later_batches", "new_source", "own_lab"]
    trial_mixes: int = Field(default=0, ge=0)

    @property
    def splitter(self) -> InnerSplitter:
        groupings: dict[str, Grouping] = {"new_source": "source", "later_batches": "none"}
        return InnerSplitter(groupings.get(self.kind, "mix"), forward=self.kind == "later_batches")

    @property
    def group_noun(self) -> str:
        return "trial mixes" if self.kind == "own_lab" else get_group_noun(self.splitter)

    def __str__(self) -> str:
        return format_scenario_label(self.kind, self.trial_mixes)


@dataclass(frozen=True, eq=False)
class OutOfFoldPredictions:
    """Predictions for the rows at `indices`, each from a model trained without the row's group."""

    scenario: ValidationScenario
    indices: IntArray
    predicted: FloatArray

    def compute_residuals(self, data: Dataset) -> ConformalResiduals:
        rows = data.take(self.indices)
        return ConformalResiduals(
            rows.target, self.predicted, get_independent_groups(rows, self.scenario.splitter), rows.mix
        )


class CalibratedLab(ConfigModel):
    """The laboratory that a model is calibrated for. Its fields are part of format 1."""

    source: int = Field(ge=0)
    rows: int = Field(ge=1)  # the number of trial results, which are the last rows of the data
    is_new: bool  # false if the source is among the training rows
    correction: LabCorrection | None = None
    conditions: tuple[ObservedColumn, ...] = ()  # shared by all trials and absent from the training rows
    is_conditioned: bool = False  # since format 2: the fit is kept, and `Model.calibrate` takes the trials

    @property
    def needs_refit(self) -> bool:
        """Whether the trial results are training rows."""
        return self.correction is None and not self.is_conditioned


@dataclass(frozen=True, eq=False)
class SavedModelState:
    config: ExperimentConfig  # one model and its bases, with fixed parameters and no file paths
    model_name: str
    inner_splitter: InnerSplitter  # for the model's own inner folds
    data: Dataset
    out_of_fold: tuple[OutOfFoldPredictions, ...] = ()  # the known-source scenario comes first
    lab: CalibratedLab | None = None
    notes: tuple[str, ...] = ()
    check_rows: Dataset | None = None  # for drift detection; the target holds the predictions at fit time
    versions: dict[str, str] | None = None
    fitted: FittedModel | None = None  # the fit to `training_data`, if the file stores it

    @property
    def original_row_count(self) -> int:
        return len(self.data) - (self.lab.rows if self.lab else 0)

    @cached_property
    def training_data(self) -> Dataset:
        """The rows that the pipeline is fitted to, which include trial results only if `lab.needs_refit`."""
        return (
            self.data.take(np.arange(self.original_row_count))
            if self.lab and not self.lab.needs_refit
            else self.data
        )

    @property
    def trials(self) -> Dataset:
        return self.data.take(np.arange(self.original_row_count, len(self.data)))

    @cached_property
    def known_source_residuals(self) -> ConformalResiduals:
        return self.out_of_fold[0].compute_residuals(self.data)

    def get_out_of_fold(self, kind: str, trial_mix_count: int = 0) -> OutOfFoldPredictions | None:
        for predictions in self.out_of_fold:
            if (predictions.scenario.kind, predictions.scenario.trial_mixes) == (kind, trial_mix_count):
                return predictions
        return None
