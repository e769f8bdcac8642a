"""The general model as a model type: each source's training rows calibrate the predictions for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from concrete_lab.data.dataset import NO_SOURCE, Dataset
from concrete_lab.data.inputs.specimens import match_specimen
from concrete_lab.data.units import get_mpa_per_unit
from concrete_lab.models.base import Details, ModelInputs, ModelSpec, TrainingData
from concrete_lab.models.estimators.general.datasets import convert_dataset, group_rows_by_source
from concrete_lab.models.estimators.general.inputs import MIN_STRENGTH, Mixes
from concrete_lab.models.estimators.general.model import GeneralModel, Trials, load_general_model
from concrete_lab.models.portable import PortableModel
from concrete_lab.models.unscaled_encoding import fit_unscaled_encoder
from concrete_lab.utils.array_types import FloatArray, IntArray

MAX_PARAMETER_COUNT = 1000  # in a model file


@dataclass(frozen=True)
class RetrainedSpec(ModelSpec):
    """A spec whose `models` replace the shipped model for the source IDs that they are keyed by."""

    models: Mapping[int, GeneralModel] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class GeneralState:
    """The pretrained model and the rows that calibrate it, so that a retrained release changes no file."""

    pretrained: GeneralModel
    trials: Trials
    laboratories: IntArray  # the source ID of each trial row
    fill_values: FloatArray  # by column
    mpa_per_unit: float


def _convert_inputs(dataset: Dataset, fill_values: FloatArray) -> Mixes:
    values = np.where(np.isnan(dataset.values), fill_values, dataset.values)
    return convert_dataset(replace(dataset, values=values))[0]


class GeneralRegressor(PortableModel):
    state_class = GeneralState
    state: GeneralState

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.retrained_models = spec.models if isinstance(spec, RetrainedSpec) else {}
        self.calibrated_models: dict[int, GeneralModel] = {}  # filled on demand, by source ID

    @classmethod
    def from_fitted(cls, spec: ModelSpec, model: Self, sample: ModelInputs) -> Self | None:
        return None if model.retrained_models else model

    def check_state(self) -> None:
        pretrained = self.state.pretrained
        terms = (pretrained.mean.term, *pretrained.prior.smooth_terms, pretrained.prior.local_term)
        if (
            len(terms) + sum(len(term.scales) + len(term.kernel_indices) for term in terms)
            > MAX_PARAMETER_COUNT
        ):
            raise ValueError(f"the pretrained model has more than {MAX_PARAMETER_COUNT} parameters")

    def fit(self, training: TrainingData) -> None:
        dataset = training.dataset.take(np.flatnonzero(~training.dataset.is_synthetic))
        encoder, fill_values = fit_unscaled_encoder(training), np.zeros(len(dataset.columns))
        assert encoder.fill_values is not None
        fill_values[encoder.input_indices] = encoder.fill_values
        mpa_per_unit = get_mpa_per_unit(dataset.metadata.target_unit)
        trials = Trials(
            _convert_inputs(dataset, fill_values),
            np.maximum(dataset.target * mpa_per_unit, MIN_STRENGTH),  # 0 records a specimen too weak to test
            match_specimen(dataset.metadata.basis, ("cube", "cylinder")),
        )
        laboratories = self._get_laboratories(dataset).astype(np.int64)
        self.state = GeneralState(load_general_model(), trials, laboratories, fill_values, mpa_per_unit)
        self.calibrated_models = {}

    def predict(self, inputs: ModelInputs) -> FloatArray:
        dataset, state = inputs.dataset, self.state
        mixes, strength = _convert_inputs(dataset, state.fill_values), np.empty(len(dataset))
        laboratories = self._get_laboratories(dataset)
        for source, rows in group_rows_by_source(dataset.source).items():
            model = self._get_calibrated_model(source, int(laboratories[rows[0]]))
            strength[rows] = model.predict(mixes.take(rows), state.trials.specimen)
        return strength / state.mpa_per_unit

    def get_details(self) -> Details:
        return {"used_source": bool((self.state.laboratories != NO_SOURCE).any())}

    def _get_laboratories(self, dataset: Dataset) -> IntArray:
        return dataset.source if self.params.get("use_source", True) else np.full(len(dataset), NO_SOURCE)

    def _get_calibrated_model(self, source: int, laboratory: int) -> GeneralModel:
        key = source if source in self.retrained_models else laboratory
        if key not in self.calibrated_models:
            model, trials = self.retrained_models.get(source, self.state.pretrained), self.state.trials
            if len(rows := np.flatnonzero(self.state.laboratories == laboratory)):
                model = model.calibrate(trials.mixes.take(rows), trials.strength[rows], trials.specimen)
            self.calibrated_models[key] = model
        return self.calibrated_models[key]
