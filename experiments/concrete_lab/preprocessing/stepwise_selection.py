"""Bidirectional stepwise feature selection for a linear model, starting from the full model."""

from dataclasses import dataclass

import numpy as np

from concrete_lab.config.schema.preprocessing import InformationCriterion
from concrete_lab.utils.array_types import FloatArray, IntArray


@dataclass(frozen=True)
class RegressionTerm:
    name: str
    coefficient: float
    standard_error: float
    p_value: float


def select_stepwise(
    matrix: FloatArray, target: FloatArray, feature_indices: IntArray, criterion: InformationCriterion
) -> list[int]:
    """Return the indices of the selected features, at least one.

    `feature_indices` maps each column of `matrix` to its feature; one-hot columns share an index.
    """
    row_count = len(target)
    std = matrix.std(axis=0)
    standardized: FloatArray = (matrix - matrix.mean(0)) / np.where(std, std, 1)
    # The R factor determines the regression on every subset, at a cost independent of the row count.
    r_factor = np.asarray(np.linalg.qr(np.column_stack([standardized, target - target.mean()]), mode="r"))
    inputs, response = r_factor[:, :-1], r_factor[:, -1]

    def compute_criterion(features: frozenset[int]) -> float:
        subset = inputs[:, np.isin(feature_indices, list(features))]
        coefficients, _, rank, _ = np.linalg.lstsq(subset, response, rcond=1e-10)
        rss = max(((response - subset @ coefficients) ** 2).sum(), 1e-20 * (response @ response), 1e-300)
        parameter_count = int(rank) + 2  # including the intercept and the variance
        penalty = {
            "aic": 2.0 * parameter_count,
            "aicc": 2.0 * parameter_count * row_count / max(row_count - parameter_count - 1, 1e-9),
            "bic": parameter_count * np.log(row_count),
        }[criterion]
        # The last term breaks ties in favor of fewer features.
        return row_count * np.log(rss / row_count) + penalty + 1e-7 * len(features)

    all_features = np.unique(feature_indices).tolist()
    current = frozenset(all_features)
    while True:
        neighbors = [current ^ {feature} for feature in all_features if current ^ {feature}]
        best = min([current, *neighbors], key=compute_criterion)
        if best == current:
            return sorted(current)
        current = best


def fit_regression_terms(
    matrix: FloatArray, target: FloatArray, names: tuple[str, ...]
) -> list[RegressionTerm]:
    """Fit ordinary least squares with an intercept. The p-values are not adjusted for selection."""
    from scipy.special import stdtr

    design_matrix = np.column_stack([np.ones(len(target)), matrix])
    pseudoinverse = np.linalg.pinv(design_matrix)
    coefficients = pseudoinverse @ target
    degrees_of_freedom = len(target) - np.linalg.matrix_rank(design_matrix)
    with np.errstate(all="ignore"):
        variance = ((target - design_matrix @ coefficients) ** 2).sum() / degrees_of_freedom
        errors = np.sqrt(variance * (pseudoinverse**2).sum(axis=1))
        p_values = 2 * stdtr(degrees_of_freedom, -np.abs(coefficients / errors))
    rows = zip(("intercept", *names), coefficients.tolist(), errors.tolist(), p_values.tolist(), strict=True)
    return [RegressionTerm(*row) for row in rows]
