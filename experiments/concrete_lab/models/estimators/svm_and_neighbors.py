"""Support vector regression and k-nearest neighbors."""

from functools import partial

from pydantic import Field

from concrete_lab.config.schema.tuning import make_range
from concrete_lab.models.base import Params, TrainingData
from concrete_lab.models.params import PositiveCount
from concrete_lab.models.sklearn_adapter import LibraryParams, SklearnRegressor, make_sklearn_type


class SVRParams(LibraryParams):
    C: float = Field(default=5.0, gt=0)


class NeighborsParams(LibraryParams):
    n_neighbors: PositiveCount = Field(default=5, exclude=True)


class NearestNeighbors(SklearnRegressor):
    def fit(self, training: TrainingData) -> None:
        self.regressor.n_neighbors = min(self.regressor.n_neighbors, len(training.target))
        super().fit(training)


def _estimate_svr_seconds(row_count: int, feature_count: int, params: Params) -> float:
    return 0.003 + 1e-7 * row_count**2 * max(1.0, params["C"] / 5) ** 0.6


_SVR_SPACE = {"C": make_range(0.1, 100.0, log=True), "gamma": make_range(0.01, 2.0, log=True)}

TYPES = [
    *(
        make_sklearn_type(
            name,
            f"{summary}, on scaled inputs and target",
            f"sklearn.svm.{class_name}",
            partial(SklearnRegressor, scale_target=True),
            SVRParams,
            needs_scaling=True,
            search_space=_SVR_SPACE | tube_space,
            estimate_seconds=_estimate_svr_seconds,
        )
        for name, summary, class_name, tube_space in [
            ("svr", "Support vector regression", "SVR", {"epsilon": make_range(0.01, 0.5, log=True)}),
            ("nu_svr", "ν-support vector regression", "NuSVR", {"nu": make_range(0.1, 0.9)}),
        ]
    ),
    make_sklearn_type(
        "knn",
        "The mean of the nearest rows, on scaled inputs",
        "sklearn.neighbors.KNeighborsRegressor",
        NearestNeighbors,
        NeighborsParams,
        needs_scaling=True,
        search_space={
            "n_neighbors": make_range(1, 30, log=True),
            "weights": ["uniform", "distance"],
            "p": [1, 2],
        },
        estimate_seconds=lambda row_count, feature_count, params: (
            0.003 + 1e-6 * feature_count * row_count**1.25
        ),
    ),
]
