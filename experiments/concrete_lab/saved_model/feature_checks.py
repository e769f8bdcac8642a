"""Undefined and missing feature values in the rows that a saved model is given."""

from dataclasses import replace

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.data.features import FeatureSet
from concrete_lab.data.inputs.prediction_inputs import PredictionInputs
from concrete_lab.data.missing_values import describe_imputation, describe_undefined
from concrete_lab.errors import InputError
from concrete_lab.models.registry import get_model_type
from concrete_lab.saved_model.state import SavedModelState
from concrete_lab.saved_model.uncertainty.applicability_domain import ApplicabilityDomain


class FeatureChecker:
    """Validates rows against the feature set of a saved model."""

    def __init__(self, state: SavedModelState) -> None:
        config = state.config
        self._config = config
        self._features = FeatureSet.from_selection(state.data, config.features, config.prepare.derived)
        # A model from release 0.1.0 was trained with these imputed, so it imputes them in new rows too.
        self._imputed_names = self._features.find_undefined(state.data).keys()

    def check_defined(self, rows: Dataset, origin: str, domain: ApplicabilityDomain | None = None) -> None:
        """Raise `InputError` if a feature is undefined in `rows`, which `origin` names.

        With `domain`, rows outside it are skipped: a search generates such rows and discards them.
        """
        for name, mask in self._features.find_undefined(rows).items():
            if name in self._imputed_names:
                continue
            is_invalid = mask if domain is None else np.logical_and(mask, domain.check(rows)[0])
            if is_invalid.any():
                problem = describe_undefined(self._features, name, rows, is_invalid, origin)
                raise InputError(f"{problem} Then fit the model again; or correct these rows.")

    def check_inputs(self, inputs: PredictionInputs, origin: str) -> PredictionInputs:
        """Raise `InputError` for undefined features; else return `inputs` with a note on imputed values."""
        rows = inputs.dataset
        self.check_defined(rows, origin)
        metadata = replace(rows.metadata, notes=(*rows.metadata.notes, *self.describe_imputation(rows)))
        return inputs._replace(dataset=replace(rows, metadata=metadata))

    def describe_imputation(self, rows: Dataset) -> list[str]:
        """Return the note that counts the values imputed in `rows`, or no note if there are none."""
        model_types = [get_model_type(model_config.type) for model_config in self._config.models.values()]
        accepts_missing = {
            model_type.name: model_type.accepts_missing
            for model_type in model_types
            if not model_type.blend_strategy
        }
        return describe_imputation(self._features, rows, self._config.prepare.impute, accepts_missing)
