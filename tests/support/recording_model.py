"""A model type that records the rows it receives. It works in-process only (`jobs=0`)."""

import numpy as np

from concrete_lab.models.base import Model, ModelType
from concrete_lab.models.params import ModelParams
from concrete_lab.models.registry import get_model_types


def register_recording_type(monkeypatch):
    """Register the type `recording`, and return its list of (training rows, predicted rows)."""
    calls = []

    class RecordingModel(Model):
        def fit(self, training):
            self.training_rows = training.dataset

        def predict(self, inputs):
            calls.append((self.training_rows, inputs.dataset))
            return np.full(len(inputs.matrix), self.training_rows.target.mean())

    model_type = ModelType(
        "recording",
        "",
        ModelParams,
        lambda spec: RecordingModel(),
        list_library_parameters=lambda: {"unused"},
    )
    monkeypatch.setitem(get_model_types(), model_type.name, model_type)
    return calls
