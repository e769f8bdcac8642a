"""The registry of model types, collected from the `TYPES` of the modules in `estimators`."""

import copyreg
import pkgutil
from functools import cache
from importlib import import_module

from concrete_lab.models import estimators
from concrete_lab.models.base import ModelType


@cache
def get_model_types() -> dict[str, ModelType]:
    return {
        model_type.name: model_type
        for module in pkgutil.iter_modules(estimators.__path__)
        for model_type in getattr(import_module(f"{estimators.__name__}.{module.name}"), "TYPES", ())
    }


def get_model_type(name: str) -> ModelType:
    return get_model_types()[name]


# Entries hold lambdas, so they are pickled by name.
copyreg.pickle(ModelType, lambda model_type: (get_model_type, (model_type.name,)))
