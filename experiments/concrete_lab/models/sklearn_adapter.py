"""Adapters from scikit-learn regressors to `Model`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from importlib import import_module
from itertools import accumulate, islice
from typing import Any

import numpy as np

from concrete_lab.models.base import Model, ModelInputs, ModelSpec, ModelType, TrainingData
from concrete_lab.models.feature_references import FeatureColumns
from concrete_lab.models.params import ModelContext, ModelParams
from concrete_lab.utils.array_types import FloatArray

# The runner sets threads and verbosity, and a library's validation split would ignore the protocol.
RESERVED_PARAMETERS = frozenset(
    {"n_jobs", "nthread", "thread_count", "num_threads", "verbose", "verbosity", "silent", "warm_start"}
    | {"early_stopping", "early_stopping_round", "early_stopping_rounds", "validation_fraction", "cv"}
    | {"n_iter_no_change", "callbacks", "oob_score"}
)


@cache
def import_object(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


@cache
def get_parameter_names(path: str) -> frozenset[str]:
    return frozenset(import_object(path)().get_params(deep=False))


class LibraryParams(ModelParams):
    """Parameters of a type that passes undeclared names on to its library."""

    def check_context(self, context: ModelContext) -> None:
        library_params = self.model_extra or {}
        FeatureColumns.from_context(context).translate_params(library_params)
        for name in ("kernel", "metric"):
            if library_params.get(name) == "precomputed":
                raise ValueError(f"{name}='precomputed' needs a pairwise matrix; choose another {name}")


class SklearnRegressor(Model):
    """The regressor class at the import `path`. With `scale_target`, it fits the standardized target."""

    def __init__(self, path: str, spec: ModelSpec, *, scale_target: bool = False) -> None:
        self.params = params = dict(spec.params)
        if "random_state" in get_parameter_names(path) and params.get("random_state") is None:
            params["random_state"] = spec.seed
        self.regressor = import_object(path)(**params)
        self.scale_target = scale_target
        self.target_mean, self.target_scale = 0.0, 1.0

    def fit(self, training: TrainingData) -> None:
        self.regressor.set_params(**FeatureColumns.from_training(training).translate_params(self.params))
        if self.scale_target:
            self.target_mean = float(training.target.mean())
            self.target_scale = float(training.target.std()) or 1.0
        self.regressor.fit(training.matrix, (training.target - self.target_mean) / self.target_scale)

    def predict(self, inputs: ModelInputs) -> FloatArray:
        return self.regressor.predict(inputs.matrix) * self.target_scale + self.target_mean


class StagedRegressor(SklearnRegressor):
    """A regressor with `staged_predict`."""

    def predict_sizes(self, inputs: ModelInputs, sizes: Sequence[int]) -> FloatArray:
        return select_stages(self.regressor.staged_predict(inputs.matrix), sizes)


def select_stages(stages: Iterable[FloatArray], sizes: Sequence[int]) -> FloatArray:
    """Return the nth item of `stages`, counted from 1, for each n in `sizes` (sizes × rows)."""
    selected = {size: values for size, values in enumerate(islice(stages, max(sizes)), 1) if size in sizes}
    return np.array([selected[size] for size in sizes])


def average_members(predictions: Iterable[FloatArray], sizes: Sequence[int]) -> FloatArray:
    """Return the mean of the first n `predictions` for each n in `sizes` (sizes × rows)."""
    return select_stages(accumulate(predictions), sizes) / np.array(sizes)[:, None]


def make_sklearn_type(
    name: str,
    summary: str,
    path: str,
    model_factory: Callable[[str, ModelSpec], Model] = SklearnRegressor,
    params_class: type[ModelParams] = LibraryParams,
    excluded_parameters: Collection[str] = (),
    **type_fields: Any,
) -> ModelType:
    """Create the registry entry of a scikit-learn regressor.

    Parameters
    ----------
    name, summary : str
        The `type` in configs, and its description in `concrete list models`.
    path : str
        The regressor's import path, such as "sklearn.svm.SVR".
    model_factory : callable
        Builds the model from `path` and a `ModelSpec`.
    params_class : type
        Declares the parameters that have project defaults or checks.
    excluded_parameters : collection of str
        Library parameters that a config may not set.
    **type_fields
        Further fields of `ModelType`.

    Returns
    -------
    ModelType
        The entry to list in `TYPES`.
    """

    def list_parameters() -> Collection[str]:
        # Without a copy, a fit would change a matrix that other fits share.
        return get_parameter_names(path) - RESERVED_PARAMETERS - {"copy_X", *excluded_parameters}

    return ModelType(
        name,
        summary,
        params_class,
        partial(model_factory, path),
        list_library_parameters=list_parameters,
        preload_modules=(path.rpartition(".")[0],),
        **type_fields,
    )
