"""The base class of every model type's parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from concrete_lab.data.dataset import Dataset
from concrete_lab.errors import format_unknown_name

PositiveCount = Annotated[int, Field(ge=1, le=1_000_000)]
FoldCount = Annotated[int, Field(ge=2, le=100)]
PositiveFraction = Annotated[float, Field(gt=0, le=1)]
SCALAR_TO_LIST = BeforeValidator(lambda value: list(value) if isinstance(value, list | tuple) else [value])


@dataclass(frozen=True)
class ModelContext:
    """The dataset, features and number of base models that parameters are validated against."""

    dataset: Dataset
    features: Sequence[str]
    base_count: int = 0


class ModelParams(BaseModel):
    """Declares the names, defaults and valid values of a model type's parameters.

    A field with `exclude=True` is left out of `get_defaults`, so `model_fields_set` shows whether the
    user set it. Undeclared names are passed to the type's library; the runner reports unknown ones.
    """

    model_config = ConfigDict(extra="allow", frozen=True, strict=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def get_defaults(cls) -> dict[str, Any]:
        return {
            name: field.get_default(call_default_factory=True)
            for name, field in cls.model_fields.items()
            if not (field.is_required() or field.exclude)
        }

    @classmethod
    def parse(cls, params: Mapping[str, Any]) -> Self:
        """Validate `params`, or raise a ValueError that names the first invalid parameter and its value."""
        try:
            return cls.model_validate(dict(params))
        except ValidationError as validation_error:
            error = validation_error.errors()[0]
        if error["type"] == "value_error":
            raise ValueError(str(error["ctx"]["error"]))
        name, value = str(error["loc"][0]), error["input"]
        if error["type"] == "literal_error":
            raise ValueError(format_unknown_name(name, value, get_args(cls.model_fields[name].annotation)))
        subject = f"each item of {name}" if isinstance(error["loc"][-1], int) else name
        requirement = error["msg"].removeprefix("Input ").removeprefix("List ").partition(" after ")[0]
        raise ValueError(f"{subject} {requirement}, not {value!r}")

    def check_context(self, context: ModelContext) -> None:
        """Raise a ValueError with the remedy if these parameters are invalid in `context`."""
