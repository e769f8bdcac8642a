"""Feature derivation, preprocessing and a model, fitted as one object."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from concrete_lab.config.schema.preprocessing import PreprocessingConfig
from concrete_lab.data.dataset import Dataset
from concrete_lab.data.features import FeatureSet
from concrete_lab.models.base import (
    Details,
    LinearBlend,
    Model,
    ModelInputs,
    ModelSpec,
    ModelType,
    TrainingData,
)
from concrete_lab.preprocessing.transformers import MatrixEncoder, WinsorizeAndSelect, find_outliers
from concrete_lab.splits.folds import InnerSplitter
from concrete_lab.utils.array_types import FloatArray
from concrete_lab.utils.hashing import hash_values


@dataclass(frozen=True)
class FittedPreprocessor:
    """The fitted preprocessing steps of a pipeline."""

    feature_set: FeatureSet
    cleaner: WinsorizeAndSelect
    encoder: MatrixEncoder

    def transform(self, dataset: Dataset) -> ModelInputs:
        """Preprocess `dataset` for prediction. Targets are masked here, so that no model can read them."""
        cleaned = self.cleaner.transform(self.feature_set.transform(dataset.without_target()))
        return ModelInputs(self.encoder.transform(cleaned), self.encoder.names, cleaned)


@dataclass(frozen=True)
class Pipeline:
    feature_set: FeatureSet
    config: PreprocessingConfig = field(default_factory=PreprocessingConfig)
    full_dataset: Dataset | None = None  # set when the config deliberately fits preprocessing on all rows

    @cached_property
    def key(self) -> str:
        return hash_values(self.feature_set, self.config, self.full_dataset)

    def remove_outliers(self, dataset: Dataset) -> Dataset:
        if self.config.outliers is None or self.full_dataset is not None:
            return dataset
        inlier_indices = np.flatnonzero(~find_outliers(dataset, self.config.outliers))
        if len(inlier_indices) < 2:
            raise ValueError(
                f"prepare.outliers leaves {len(inlier_indices)} of {len(dataset)} training rows; "
                "increase its `factor` or restrict its `columns`"
            )
        return dataset.take(inlier_indices)

    def fit_preprocessor(
        self,
        model_types: Sequence[ModelType],
        dataset: Dataset,
        cv: InnerSplitter,
        synthetic: Dataset | None = None,
    ) -> tuple[FittedPreprocessor, TrainingData]:
        """Fit the preprocessing that `model_types` (a model's and its bases') need, and apply it."""
        dataset = self.remove_outliers(dataset)
        reference = self.feature_set.transform(dataset if self.full_dataset is None else self.full_dataset)
        cleaner = WinsorizeAndSelect.fit(reference, self.config)
        accepts_missing = all(model_type.accepts_missing for model_type in model_types)
        needs_scaling = any(model_type.needs_scaling for model_type in model_types)
        impute = self.config.impute or (None if accepts_missing else "median")
        scale = self.config.scale or ("standard" if needs_scaling else None)
        encoder = MatrixEncoder.fit(cleaner.transform(reference), impute, scale)
        declared = dataset if synthetic is None else dataset.concatenate(synthetic)
        cleaned = cleaner.transform(self.feature_set.transform(declared))
        training = TrainingData(
            encoder.transform(cleaned), encoder.names, cleaned, cv, declared, self.feature_set
        )
        return FittedPreprocessor(self.feature_set, cleaner, encoder), training

    def fit(
        self, spec: ModelSpec, dataset: Dataset, cv: InnerSplitter, synthetic: Dataset | None = None
    ) -> FittedModel:
        preprocessor, training = self.fit_preprocessor(collect_model_types(spec), dataset, cv, synthetic)
        model = spec.build()
        model.fit(training)
        return FittedModel(spec, preprocessor, model)


def collect_model_types(spec: ModelSpec) -> list[ModelType]:
    return [spec.type, *(model_type for base in spec.bases for model_type in collect_model_types(base))]


class Predictor(Protocol):
    def predict(self, dataset: Dataset) -> FloatArray:
        """Predict `dataset`, which has the declared columns; derived features are computed from them."""

    def get_details(self) -> Details: ...


@dataclass(frozen=True)
class FittedModel:
    spec: ModelSpec
    preprocessor: FittedPreprocessor
    model: Model

    def predict(self, dataset: Dataset) -> FloatArray:
        return np.asarray(self.model.predict(self.preprocessor.transform(dataset)), dtype=float)

    def calibrate(self, trials: Dataset) -> FittedModel:
        """Return a copy that is conditioned on `trials`, which have the declared columns and targets."""
        preprocessed = replace(self.preprocessor.transform(trials).dataset, target=trials.target)
        return replace(self, model=self.model.calibrate(preprocessed))

    def get_details(self) -> Details:
        terms = self.preprocessor.cleaner.terms
        return self.model.get_details() | ({"selection": [asdict(term) for term in terms]} if terms else {})


@dataclass(frozen=True)
class FittedBlend:
    blend: LinearBlend
    bases: tuple[Predictor, ...]

    def predict(self, dataset: Dataset) -> FloatArray:
        return self.blend([base.predict(dataset) for base in self.bases])

    def get_details(self) -> Details:
        return self.blend.get_details()
