"""The base class of all config sections."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from concrete_lab.errors import format_unknown_name


class ConfigModel(BaseModel):
    """An immutable config section that rejects unknown keys."""

    # Deferring the build keeps start-up short for commands that use few sections.
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, value: Any) -> Any:
        if isinstance(value, dict):
            valid_keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in value:
                if key not in valid_keys:
                    raise make_field_error(key, format_unknown_name("key", key, valid_keys))
        return value


def make_field_error(key: object, problem: str) -> PydanticCustomError:
    """Return an error for a model validator to raise, located at the child `key`."""
    return PydanticCustomError("setting", "{problem}", {"key": str(key), "problem": problem})
