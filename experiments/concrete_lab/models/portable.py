"""Models whose whole fitted state is plain data, which a model file stores without pickle."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from concrete_lab.models.base import Model, ModelInputs, ModelSpec


class PortableModel(Model):
    """A model that predicts from `state` with NumPy alone, and so with any version of its library."""

    state_class: ClassVar[type]  # a dataclass of arrays, scalars, sequences and other such dataclasses
    state: Any

    def __init__(self, spec: ModelSpec) -> None:
        self.params, self.seed = spec.params, spec.seed

    @classmethod
    @abstractmethod
    def from_fitted(cls, spec: ModelSpec, model: Any, sample: ModelInputs) -> Self | None:
        """Return the equivalent of the fitted `model`, or None if there is none. `sample` may verify it."""

    @abstractmethod
    def check_state(self) -> None:
        """Raise ValueError if predicting from `state` could take unbounded time or memory."""
