"""Bagging and AdaBoost.R2 over any model. Rows and seeds are drawn as scikit-learn draws them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.random import RandomState
from pydantic import Field

from concrete_lab.config.schema.tuning import make_range
from concrete_lab.models.base import (
    Details,
    Model,
    ModelInputs,
    ModelSpec,
    ModelType,
    SizeSweep,
    TrainingData,
)
from concrete_lab.models.estimators.blend_regressor import summarize_source_use
from concrete_lab.models.estimators.trees import DECISION_TREE, TREE_CLASS_PATH
from concrete_lab.models.feature_references import FeatureColumns
from concrete_lab.models.params import ModelContext, ModelParams, PositiveCount, PositiveFraction
from concrete_lab.models.sklearn_adapter import average_members, import_object
from concrete_lab.models.tree_costs import estimate_tree_bytes, estimate_tree_seconds
from concrete_lab.models.tree_nodes import TreeNodes, read_sklearn_trees
from concrete_lab.utils.array_types import FloatArray, IntArray

MAX_SEED = 2**31 - 1  # exclusive; as in scikit-learn's ensembles
ADABOOST_LOSSES: dict[str, Callable[[FloatArray], FloatArray]] = {
    "linear": lambda error: error,
    "square": np.square,
    "exponential": lambda error: 1 - np.exp(-error),
}
ADABOOST_TREE_DEPTH = 3  # as in scikit-learn


class ResamplingParams(ModelParams):
    n_estimators: PositiveCount = 10
    max_depth: PositiveCount | None = Field(default=None, exclude=True)
    random_state: int | None = Field(default=None, ge=0, le=MAX_SEED, exclude=True)

    def check_context(self, context: ModelContext) -> None:
        if context.base_count and "max_depth" in self.model_fields_set:
            raise ValueError("max_depth applies only to the default tree; set it on the `base` model instead")


class BaggingParams(ResamplingParams):
    max_samples: PositiveFraction = 1.0
    bootstrap: bool = True


class AdaBoostParams(ResamplingParams):
    n_estimators: PositiveCount = 50
    max_depth: PositiveCount | None = Field(default=ADABOOST_TREE_DEPTH, exclude=True)
    learning_rate: float = Field(default=1.0, gt=0, le=100)
    loss: Literal["linear", "square", "exponential"] = "linear"


def _replace_seed(spec: ModelSpec, seed: int) -> ModelSpec:
    params = {name: value for name, value in spec.params.items() if name != "random_state"}
    bases = tuple(_replace_seed(base, seed) for base in spec.bases)
    return replace(spec, params=params, seed=seed, bases=bases)


class ResamplingEnsemble[P: ResamplingParams](Model):
    """An ensemble of scikit-learn trees if the base model is a tree, and of `Model` objects otherwise."""

    params_class: type[P]

    def __init__(self, spec: ModelSpec) -> None:
        self.params = self.params_class.parse(spec.params)
        self.seed = spec.seed if self.params.random_state is None else self.params.random_state
        self.size = self.params.n_estimators
        self.base = spec.bases[0] if spec.bases else None
        self.tree_params: dict[str, Any] = {"max_depth": self.params.max_depth}
        # The default tree needs no input validation; a base tree may, as with `categorical_features`.
        self.check_input = self.base is not None
        if self.base and self.base.type is DECISION_TREE:
            self.tree_params, self.base = dict(self.base.params), None
        self.members: list[Any] = []
        self._rng = RandomState(0)

    def _reseed_rng(self, seed: int) -> RandomState:
        """Return the equivalent of `RandomState(seed)`, 20 times faster. It is valid until the next call."""
        self._rng.seed(seed)
        return self._rng

    def _make_tree_fitter(self, training: TrainingData) -> Callable[..., Any]:
        """Return a function of (seed, row indices, sample weights) that fits one tree."""
        from sklearn import config_context

        params = self.tree_params | FeatureColumns.from_training(training).translate_params(self.tree_params)
        matrix = training.matrix.astype(np.float32)

        def fit_tree(seed: int, indices: IntArray | slice, weights: IntArray | None = None) -> Any:
            tree = import_object(TREE_CLASS_PATH)(**params | {"random_state": self._reseed_rng(seed)})
            with config_context(skip_parameter_validation=bool(self.members)):  # validate only once
                return tree.fit(matrix[indices], training.target[indices], weights, self.check_input)

        return fit_tree

    def _fit_base_model(self, training: TrainingData, indices: IntArray, seed: int) -> Model:
        """Fit the base on `indices`. Rows keep their mix, so that inner folds keep duplicates together."""
        assert self.base is not None
        model = _replace_seed(self.base, seed).build()
        model.fit(training.take(indices))
        return model

    def _predict_members(self, inputs: ModelInputs, members: Sequence[Any]) -> Iterator[FloatArray]:
        if self.base:
            return (member.predict(inputs) for member in members)
        matrix = inputs.matrix.astype(np.float32)
        return (member.predict(matrix, self.check_input) for member in members)

    def predict(self, inputs: ModelInputs) -> FloatArray:
        return self.predict_sizes(inputs, [self.size])[0]

    def get_details(self) -> Details:
        return summarize_source_use(self.members) if self.base else {}


class Bagging(ResamplingEnsemble[BaggingParams]):
    params_class = BaggingParams

    def fit(self, training: TrainingData) -> None:
        fit_tree, row_count = self._make_tree_fitter(training), len(training.target)
        sample_count = max(int(self.params.max_samples * row_count), 1)
        sample_without_replacement = import_object("sklearn.utils.random.sample_without_replacement")
        self.members = []
        for sampling_seed in RandomState(self.seed).randint(MAX_SEED, size=self.size):
            seed = self._reseed_rng(sampling_seed).randint(MAX_SEED)
            rng = self._reseed_rng(sampling_seed)
            if self.params.bootstrap:
                indices = rng.randint(0, row_count, sample_count)
            else:
                indices = sample_without_replacement(row_count, sample_count, random_state=rng)
            if self.base:
                self.members.append(self._fit_base_model(training, indices, seed))
            else:
                self.members.append(fit_tree(seed, slice(None), np.bincount(indices, minlength=row_count)))

    def predict_sizes(self, inputs: ModelInputs, sizes: Sequence[int]) -> FloatArray:
        return average_members(self._predict_members(inputs, self.members), sizes)

    def get_trees(self) -> Iterable[TreeNodes]:
        return () if self.base else read_sklearn_trees(self.members, 1 / self.size)


class AdaBoost(ResamplingEnsemble[AdaBoostParams]):
    params_class = AdaBoostParams

    def fit(self, training: TrainingData) -> None:
        learning_rate, loss = self.params.learning_rate, self.params.loss
        fit_tree, target = self._make_tree_fitter(training), training.target
        row_count, rng = len(target), RandomState(self.seed)
        sample_weights, inputs = np.full(row_count, 1 / row_count), training.take_inputs(np.arange(row_count))
        self.members, self.member_weights = [], []
        # Scikit-learn draws a member's seed only if the member accepts one.
        takes_seed = self.base is None or "random_state" in self.base.type.list_parameters()
        for member_index in range(self.size):
            sample_weights = np.maximum(sample_weights, np.finfo(float).eps)
            seed = rng.randint(MAX_SEED) if takes_seed else (self.seed + member_index) % MAX_SEED
            indices = rng.choice(row_count, row_count, p=sample_weights)
            member = self._fit_base_model(training, indices, seed) if self.base else fit_tree(seed, indices)
            errors = np.abs(next(self._predict_members(inputs, [member])) - target)
            losses = ADABOOST_LOSSES[loss](errors / (errors.max() or 1.0))
            mean_loss = (sample_weights * losses).sum()
            if not 0 < mean_loss < 0.5:  # perfect, or no better than chance: boosting ends
                if mean_loss <= 0 or not self.members:
                    self.members.append(member)
                    self.member_weights.append(1.0)
                break
            odds = mean_loss / (1 - mean_loss)
            self.members.append(member)
            self.member_weights.append(learning_rate * np.log(1 / odds))
            sample_weights = sample_weights * odds ** ((1 - losses) * learning_rate)
            sample_weights /= sample_weights.sum()

    def predict_sizes(self, inputs: ModelInputs, sizes: Sequence[int]) -> FloatArray:
        """Return the weighted median of the first n members for each n in `sizes`."""
        predictions = np.column_stack(list(self._predict_members(inputs, self.members[: max(sizes)])))
        order, row_indices = np.argsort(predictions, axis=1, kind="stable"), np.arange(len(predictions))
        weights, medians = np.array(self.member_weights)[order], []
        for size in sizes:
            cumulative_weights: FloatArray = np.cumsum(np.where(order < size, weights, 0.0), axis=1)
            median_indices: IntArray = (cumulative_weights >= cumulative_weights[:, -1:] / 2).argmax(axis=1)
            medians.append(predictions[row_indices, order[row_indices, median_indices]])
        return np.array(medians)


def _make_common_fields(depth: int | None) -> dict[str, Any]:
    """Return shared `ModelType` fields. Costs are for the default tree; the planner adds those of a base."""
    return {
        "base_count_range": (0, 1),
        "preload_modules": ("sklearn.tree",),
        "estimate_seconds": lambda row_count, feature_count, params: (
            params["n_estimators"]
            * estimate_tree_seconds(row_count, feature_count, params.get("max_depth", depth))
        ),
        "estimate_bytes": lambda row_count, feature_count, params: (
            params["n_estimators"] * estimate_tree_bytes(row_count, params.get("max_depth", depth))
        ),
    }


TYPES = [
    ModelType(
        "bagging",
        "The average of a tree, or of any base, over resamples of the rows",
        BaggingParams,
        Bagging,
        search_space={"n_estimators": make_range(10, 100), "max_samples": make_range(0.4, 1.0)},
        size_sweep=SizeSweep("n_estimators", ("max_depth", "random_state", "max_samples", "bootstrap")),
        **_make_common_fields(None),
    ),
    ModelType(
        "adaboost",
        "AdaBoost.R2 over a tree of depth 3, or over any base",
        AdaBoostParams,
        AdaBoost,
        search_space={
            "n_estimators": make_range(20, 200),
            "learning_rate": make_range(0.05, 2.0, log=True),
            "loss": list(ADABOOST_LOSSES),
        },
        size_sweep=SizeSweep("n_estimators", ("max_depth", "random_state", "learning_rate", "loss")),
        **_make_common_fields(ADABOOST_TREE_DEPTH),
    ),
]
