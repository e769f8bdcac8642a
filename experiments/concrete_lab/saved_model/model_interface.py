"""The members that each kind of saved model implements."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.dataset import Dataset, ObservedColumn
from concrete_lab.data.inputs.prediction_inputs import PredictionInputs
from concrete_lab.saved_model.uncertainty.applicability_domain import ApplicabilityDomain, InputRange
from concrete_lab.saved_model.uncertainty.bounded_prediction import BoundedPrediction
from concrete_lab.utils.array_types import FloatArray


class ModelInterface(ABC):
    """What `SavedModel` needs from a trained or a pretrained model."""

    is_pretrained: ClassVar[bool] = False

    @property
    @abstractmethod
    def path(self) -> Path | None: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def model_name(self) -> str: ...

    @property
    @abstractmethod
    def recipe(self) -> Recipe: ...

    @property
    @abstractmethod
    def data(self) -> Dataset: ...

    @property
    @abstractmethod
    def lab(self) -> str | None:
        """The laboratory that the model is calibrated for."""

    @property
    @abstractmethod
    def lab_conditions(self) -> tuple[ObservedColumn, ...]:
        """The conditions that all trial results share, and that are not inputs."""

    @property
    @abstractmethod
    def trial_rows(self) -> Dataset: ...

    @property
    @abstractmethod
    def training_summary(self) -> Dataset:
        """Rows with the ranges and typical values of the training rows, to check trial results against."""

    @property
    @abstractmethod
    def representative_rows(self) -> Dataset:
        """Rows distributed like the training rows and trial results. They may be averages."""

    @property
    @abstractmethod
    def domain(self) -> ApplicabilityDomain: ...

    @property
    @abstractmethod
    def inputs(self) -> list[InputRange]:
        """The tested range of each input, in the units of the training file."""

    @property
    @abstractmethod
    def validation(self) -> list[dict[str, Any]]:
        """The out-of-fold RMSE, MAE and R² of each validation scenario."""

    @property
    @abstractmethod
    def new_mix_rmse(self) -> float:
        """The RMSE for a new mix of a laboratory that the model knows."""

    @property
    @abstractmethod
    def assumes_new_laboratory(self) -> bool:
        """Whether the interval of a row without a source is that of a new laboratory."""

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]: ...

    @abstractmethod
    def predict_values(self, rows: Dataset) -> FloatArray:
        """Return point predictions for `rows` from `new_rows`, including any calibration."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Return the content of the model file, which `load_model` accepts."""

    @abstractmethod
    def _estimate_bounds(self, rows: Dataset, level: float, bound: float) -> BoundedPrediction: ...

    @abstractmethod
    def _check_inputs(self, inputs: PredictionInputs, origin: str) -> PredictionInputs:
        """Raise `InputError` for rows that the model cannot evaluate; else return `inputs` with any notes."""
