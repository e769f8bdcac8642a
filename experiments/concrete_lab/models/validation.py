"""Checks of a config's `models` that need neither the data nor a model library."""

from concrete_lab.config.schema.experiment import ExperimentConfig
from concrete_lab.errors import ConfigKeyError, format_unknown_name
from concrete_lab.models.registry import get_model_type, get_model_types


def check_model_structure(config: ExperimentConfig) -> None:
    for name, model_config in config.models.items():
        if model_config.type not in get_model_types():
            problem = format_unknown_name("model type", model_config.type, get_model_types())
            raise ConfigKeyError(("models", name, "type"), f"{problem} See `concrete list models`.")
        model_type = get_model_type(model_config.type)
        min_count, max_count = model_type.base_count_range
        if not min_count <= len(model_config.base) <= max_count:
            expected = (
                f"{min_count} to {max_count} models"
                if max_count > 1
                else "one model"
                if max_count
                else "no model"
            )
            raise ConfigKeyError(
                ("models", name, "base"),
                f"type {model_type.name} takes {expected} as `base`, got {len(model_config.base)}",
            )
        for index, base in enumerate(model_config.base):
            if base not in config.models:
                other_names = [other for other in config.models if other != name]
                raise ConfigKeyError(
                    ("models", name, "base", index), format_unknown_name("model", base, other_names)
                )
        if model_config.sizes and model_type.size_parameter is None:
            raise ConfigKeyError(
                ("models", name, "sizes"), f"{model_type.name} has no ensemble size; remove `sizes`"
            )
