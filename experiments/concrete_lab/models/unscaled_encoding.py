"""Encoding without scaling, for models that are stated as equations."""

from dataclasses import replace

import numpy as np

from concrete_lab.models.base import TrainingData
from concrete_lab.preprocessing.transformers import MatrixEncoder


def fit_unscaled_encoder(training: TrainingData) -> MatrixEncoder:
    """Fit an encoder that does not scale. It imputes the value that `prepare` did, or else the median."""
    encoder = MatrixEncoder.fit(training.dataset, "median", None)
    assert encoder.fill_values is not None
    fill_values = encoder.fill_values.copy()
    for index in np.flatnonzero(np.isnan(encoder.category_codes)):
        raw = training.dataset.values[:, encoder.input_indices[index]]
        if (is_missing := np.isnan(raw)).any() and not is_missing.all():
            prepared = training.matrix[:, training.column_names.index(encoder.names[index])]
            # Scaling is linear and increasing, so interpolation inverts it.
            fill_values[index] = np.interp(
                prepared[is_missing][0], np.sort(prepared[~is_missing]), np.sort(raw[~is_missing])
            )
    return replace(encoder, fill_values=fill_values)
