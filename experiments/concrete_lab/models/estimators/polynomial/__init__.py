"""Stepwise multivariate polynomial regression."""

from concrete_lab.config.schema.tuning import make_range
from concrete_lab.models.base import ModelType, Params
from concrete_lab.models.estimators.polynomial.regressor import PolynomialParams, PolynomialRegressor
from concrete_lab.models.estimators.polynomial.terms import MAX_CANDIDATE_COUNT, count_candidates


def _estimate_candidate_count(feature_count: int, params: Params) -> int:
    return count_candidates([len(params["exponents"])] * feature_count, params["max_factors"])


def _estimate_seconds(row_count: int, feature_count: int, params: Params) -> float:
    candidate_count = _estimate_candidate_count(feature_count, params)
    return 0.02 + params["max_terms"] * (1e-5 * row_count + candidate_count * (3e-7 + 1e-9 * row_count))


def _estimate_bytes(row_count: int, feature_count: int, params: Params) -> float:
    candidate_count = min(_estimate_candidate_count(feature_count, params), MAX_CANDIDATE_COUNT)
    return 24.0 * params["max_terms"] * (row_count + candidate_count) + 150.0 * row_count * feature_count


TYPES = [
    ModelType(
        "polynomial",
        "Stepwise polynomial regression, which gives its equation",
        PolynomialParams,
        PolynomialRegressor,
        libraries=(),
        has_equation=True,
        search_space={
            "exponents": [[1, 2], [-1, 1], [-2, -1, 1, 2], [-3, -2, -1, 1, 2, 3]],
            "max_factors": [1, 2, 3],
            "significance": make_range(1e-5, 0.05, log=True),
        },
        estimate_seconds=_estimate_seconds,
        estimate_bytes=_estimate_bytes,
    )
]
