"""Ordinary and penalized least squares."""

from concrete_lab.config.schema.tuning import make_range
from concrete_lab.models.sklearn_adapter import make_sklearn_type

TYPES = [
    make_sklearn_type(
        "linear",
        "Ordinary least squares",
        "sklearn.linear_model.LinearRegression",
        search_space={"fit_intercept": [True, False]},
    ),
    make_sklearn_type(
        "ridge",
        "Least squares with an L2 penalty",
        "sklearn.linear_model.Ridge",
        needs_scaling=True,
        search_space={"alpha": make_range(1e-3, 1e3, log=True)},
    ),
    make_sklearn_type(
        "lasso",
        "Least squares with an L1 penalty",
        "sklearn.linear_model.Lasso",
        needs_scaling=True,
        search_space={"alpha": make_range(1e-4, 1e2, log=True)},
    ),
]
