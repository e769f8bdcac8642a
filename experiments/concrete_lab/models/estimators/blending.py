"""Blends of base models' predictions: stacking, voting and weighted averages."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from concrete_lab.models.base import BlendStrategy, LinearBlend, ModelType, Params
from concrete_lab.models.estimators.blend_regressor import BlendRegressor
from concrete_lab.models.params import SCALAR_TO_LIST, FoldCount, ModelContext, ModelParams
from concrete_lab.models.sklearn_adapter import import_object
from concrete_lab.utils.array_types import FloatArray

Alpha = Annotated[float, Field(gt=0, le=1e12)]


class OutOfFoldParams(ModelParams):
    folds: FoldCount = 5
    inner_folds: Literal["protocol", "file_order"] = "protocol"


class StackParams(OutOfFoldParams):
    alphas: Annotated[list[Alpha], SCALAR_TO_LIST] = Field(default=[0.1, 1.0, 10.0], min_length=1)


class WeightedAverageParams(OutOfFoldParams):
    method: Literal["least_squares", "inverse_error"] = "least_squares"


class VotingParams(ModelParams):
    weights: list[Annotated[float, Field(ge=0)]] | None = None

    def check_context(self, context: ModelContext) -> None:
        self.normalize_weights(context.base_count)

    def normalize_weights(self, base_count: int) -> FloatArray:
        weights = [1.0] * base_count if self.weights is None else self.weights
        if len(weights) != base_count:
            raise ValueError(
                f"weights has {len(weights)} numbers and base has {base_count} models; give one for each"
            )
        if not 0 < sum(weights) < np.inf:
            raise ValueError(f"weights must have a finite sum above 0, not {weights!r}")
        return np.array(weights) / sum(weights)


def _fit_stack(params: Params, base_count: int, predictions: FloatArray, target: FloatArray) -> LinearBlend:
    ridge = import_object("sklearn.linear_model.RidgeCV")(alphas=params["alphas"]).fit(predictions, target)
    return LinearBlend(ridge.coef_, float(ridge.intercept_))


def _fit_voting(params: Params, base_count: int, predictions: None, target: None) -> LinearBlend:
    return LinearBlend(VotingParams.parse(params).normalize_weights(base_count))


def _fit_weighted_average(
    params: Params, base_count: int, predictions: FloatArray, target: FloatArray
) -> LinearBlend:
    errors = predictions - target[:, None]
    errors /= np.linalg.norm(errors) or 1.0
    if WeightedAverageParams.parse(params).method == "inverse_error":
        weights = 1 / np.maximum((errors**2).sum(axis=0), 1e-30)
    else:
        # If the weights sum to 1, the blend's error is errors @ weights. The last row of the system imposes
        # that sum softly; a residual in that row only rescales the solution.
        system = np.vstack([errors, np.ones(base_count)])
        weights, _ = import_object("scipy.optimize.nnls")(system, np.append(np.zeros(len(errors)), 1.0))
    return LinearBlend(weights / weights.sum())


TYPES = [
    ModelType(
        "stack",
        "RidgeCV over the out-of-fold predictions of its bases",
        StackParams,
        build=BlendRegressor,
        preload_modules=("sklearn.linear_model",),
        priority=1,
        blend_strategy=BlendStrategy(_fit_stack, needs_out_of_fold=lambda params: True),
        search_space={"alphas": [[0.1], [10.0], [1000.0], [10_000.0]]},
        base_count_range=(1, 50),
    ),
    ModelType(
        "voting",
        "The average of its bases, with equal or given weights",
        VotingParams,
        build=BlendRegressor,
        blend_strategy=BlendStrategy(_fit_voting, needs_out_of_fold=lambda params: False),
        libraries=(),
        base_count_range=(1, 50),
    ),
    ModelType(
        "weighted_average",
        "The average of its bases, with weights learned out of fold",
        WeightedAverageParams,
        build=BlendRegressor,
        blend_strategy=BlendStrategy(_fit_weighted_average, needs_out_of_fold=lambda params: True),
        libraries=(),
        search_space={"method": ["least_squares", "inverse_error"]},
        base_count_range=(1, 50),
    ),
]
