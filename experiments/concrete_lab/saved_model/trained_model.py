"""`TrainedModel`: a saved model that was trained on a table, and contains its rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.dataset import NO_SOURCE, Dataset, ObservedColumn
from concrete_lab.data.inputs.prediction_inputs import PredictionInputs
from concrete_lab.data.units import to_file_units
from concrete_lab.models.pipeline import Predictor
from concrete_lab.saved_model.feature_checks import FeatureChecker
from concrete_lab.saved_model.model import SavedModel
from concrete_lab.saved_model.state import SavedModelState
from concrete_lab.saved_model.storage import serialization
from concrete_lab.saved_model.uncertainty.applicability_domain import ApplicabilityDomain, InputRange
from concrete_lab.saved_model.uncertainty.bounded_prediction import BoundedPrediction
from concrete_lab.saved_model.uncertainty.interval_calibrator import make_unnamed_source_calibrator
from concrete_lab.saved_model.uncertainty.prediction_bounds import BoundsEstimator
from concrete_lab.saved_model.validation.validation_scores import score_scenarios
from concrete_lab.utils.array_types import FloatArray


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(SavedModel):
    """A model from `fit`, whose intervals come from its out-of-fold residuals."""

    state: SavedModelState
    pipeline: Predictor  # excludes the lab correction, which `predict_values` applies
    path: Path | None = None

    def __repr__(self) -> str:
        lab = f", calibrated for {self.lab!r}" if self.lab else ""
        return f"<SavedModel {self.model_name!r} on {self.data.metadata.name}, {len(self.data):,} rows{lab}>"

    @property
    def name(self) -> str:
        return self.state.config.name

    @property
    def model_name(self) -> str:
        return self.state.model_name

    @property
    def recipe(self) -> Recipe:
        return self.state.config.dataset

    @property
    def data(self) -> Dataset:
        return self.state.data

    @property
    def lab(self) -> str | None:
        return self.data.metadata.source_names[self.state.lab.source] if self.state.lab else None

    @property
    def lab_conditions(self) -> tuple[ObservedColumn, ...]:
        return self.state.lab.conditions if self.state.lab else ()

    @property
    def trial_rows(self) -> Dataset:
        return self.state.trials

    @property
    def training_summary(self) -> Dataset:
        return self.data.take(np.arange(self.state.original_row_count))

    @property
    def representative_rows(self) -> Dataset:
        return self.data

    @cached_property
    def domain(self) -> ApplicabilityDomain:
        return ApplicabilityDomain(self.data)

    @cached_property
    def inputs(self) -> list[InputRange]:
        file_values = to_file_units(self.data.values, self.data.columns)
        return [InputRange.from_column(*pair) for pair in zip(self.data.columns, file_values.T, strict=True)]

    @cached_property
    def validation(self) -> list[dict[str, Any]]:
        return score_scenarios(self.state)

    @property
    def new_mix_rmse(self) -> float:
        return self.state.known_source_residuals.rmse

    @property
    def assumes_new_laboratory(self) -> bool:
        return not self.lab and make_unnamed_source_calibrator(self.state).scenario.kind == "new_source"

    @property
    def notes(self) -> tuple[str, ...]:
        return self.state.notes

    def describe(self) -> dict[str, Any]:
        description = super().describe()
        imputation_notes = self._feature_checker.describe_imputation(self.data)
        return description | {"notes": [*imputation_notes, *description["notes"]]}

    def predict_values(self, rows: Dataset) -> FloatArray:
        if not len(rows):
            return np.empty(0)
        if (lab := self.state.lab) is None:
            return self.pipeline.predict(rows)
        source = np.where(rows.source == NO_SOURCE, lab.source, rows.source)
        values = self.pipeline.predict(replace(rows, source=source))
        return np.where(source == lab.source, lab.correction(values), values) if lab.correction else values

    def to_bytes(self) -> bytes:
        return serialization.serialize_state(self.state, self.describe())

    def _check_inputs(self, inputs: PredictionInputs, origin: str) -> PredictionInputs:
        return self._feature_checker.check_inputs(inputs, origin)

    def _estimate_bounds(self, rows: Dataset, level: float, bound: float) -> BoundedPrediction:
        self._feature_checker.check_defined(rows, "the generated mixes", self.domain)
        return self._bounds_estimator.estimate_bounds(rows, self.predict_values(rows), level, bound)

    @cached_property
    def _feature_checker(self) -> FeatureChecker:
        return FeatureChecker(self.state)

    @cached_property
    def _bounds_estimator(self) -> BoundsEstimator:
        return BoundsEstimator(self.state, self.domain)
