"""Scikit-learn's multilayer perceptron, as the average of a few networks."""

import warnings
from dataclasses import replace
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from concrete_lab.config.schema.tuning import make_range
from concrete_lab.models.base import Model, ModelInputs, ModelSpec, Params, TrainingData
from concrete_lab.models.params import SCALAR_TO_LIST, ModelContext, PositiveCount
from concrete_lab.models.sklearn_adapter import LibraryParams, SklearnRegressor, make_sklearn_type
from concrete_lab.utils.array_types import FloatArray


class MLPParams(LibraryParams):
    hidden_layer_sizes: Annotated[list[PositiveCount], SCALAR_TO_LIST] = Field(default=[64])
    solver: str = "lbfgs"
    alpha: float = 0.3
    max_iter: int = 150
    networks: int = Field(default=3, ge=1, le=1000)
    extrapolate: bool = False

    def check_context(self, context: ModelContext) -> None:
        if dict(self).get("loss") == "poisson":
            raise ValueError("loss='poisson' cannot fit the standardized target; use 'squared_error'")


def _get_layer_sizes(params: Params) -> list[int]:
    return MLPParams.parse(params).hidden_layer_sizes


class MLPEnsemble(Model):
    """The mean of networks that differ only in their initial weights."""

    def __init__(self, path: str, spec: ModelSpec) -> None:
        params = {**spec.params, "hidden_layer_sizes": _get_layer_sizes(spec.params)}
        self.extrapolate = params.pop("extrapolate")
        network_count, random_state = params.pop("networks"), params.pop("random_state", None)
        first_seed = spec.seed if random_state is None else random_state
        # The large stride keeps ensembles with consecutive seeds from sharing a network.
        seeds = [(first_seed + 1_000_003 * index) % 2**32 for index in range(network_count)]
        self.networks = [
            SklearnRegressor(path, replace(spec, params=params, seed=seed), scale_target=True)
            for seed in seeds
        ]

    def fit(self, training: TrainingData) -> None:
        from sklearn.exceptions import ConvergenceWarning

        self.bounds = training.matrix.min(axis=0), training.matrix.max(axis=0)
        # `max_iter` regularizes the networks, so reaching it is expected.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for network in self.networks:
                network.fit(training)

    def predict(self, inputs: ModelInputs) -> FloatArray:
        if not self.extrapolate:  # linear extrapolation gives large errors for one unusual input
            inputs = replace(inputs, matrix=np.clip(inputs.matrix, *self.bounds))
        return np.mean([network.predict(inputs) for network in self.networks], axis=0)


def _estimate_seconds(row_count: int, feature_count: int, params: Params) -> float:
    layers = _get_layer_sizes(params)
    weight_count = sum(fan_in * fan_out for fan_in, fan_out in pairwise([feature_count, *layers, 1]))
    return (
        params["networks"]
        * params["max_iter"]
        * (4e-4 + row_count * (1e-8 * sum(layers) + 4e-10 * weight_count))
    )


TYPES = [
    make_sklearn_type(
        "mlp",
        "Multilayer perceptrons, averaged, on scaled inputs and target",
        "sklearn.neural_network.MLPRegressor",
        MLPEnsemble,
        MLPParams,
        needs_scaling=True,
        search_space={
            "hidden_layer_sizes": [[9], [32], [64], [32, 16]],
            "activation": ["relu", "tanh"],
            "alpha": make_range(0.01, 10.0, log=True),
        },
        estimate_seconds=_estimate_seconds,
        estimate_bytes=lambda row_count, feature_count, params: (
            32.0 * row_count * (feature_count + sum(_get_layer_sizes(params)))
        ),
    )
]
