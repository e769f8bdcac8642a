"""Predictions with their intervals and one-sided bounds."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from concrete_lab.utils.array_types import FloatArray

DEFAULT_LEVEL = 0.9


@dataclass(frozen=True)
class BoundedPrediction:
    """The result of `SavedModel.estimate`. Each array has one entry per row."""

    predicted: FloatArray
    lower: FloatArray
    upper: FloatArray
    lower_bound: FloatArray  # one-sided, like `upper_bound`
    upper_bound: FloatArray
    interval: NDArray[np.object_]  # the label of the scenario that the interval is calibrated for
    notes: tuple[str, ...]
    has_enough_groups: bool  # whether the residuals support the requested levels

    def scale_values(self, factor: float | FloatArray) -> BoundedPrediction:
        """Return a copy with the prediction and every bound multiplied by `factor`."""
        names = ("predicted", "lower", "upper", "lower_bound", "upper_bound")
        return replace(self, **{name: getattr(self, name) * factor for name in names})
