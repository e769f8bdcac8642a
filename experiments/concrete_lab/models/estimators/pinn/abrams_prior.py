"""The network's prior mean: f = A · B^(−w/b) · exp(s · (1 − √(28/t)) + Σ cᵢ · fractionᵢ)."""

from dataclasses import dataclass

import numpy as np

from concrete_lab.data.dataset import BINDER_CLASSES, Dataset
from concrete_lab.data.features import divide_safely
from concrete_lab.data.physical_laws import compute_water_binder_ratio
from concrete_lab.models.estimators.pinn.input_scaling import STANDARD_AGE
from concrete_lab.utils.array_types import FloatArray

RIDGE_PENALTY = 0.05  # determines coefficients that the data do not identify
MIN_AGE_DAYS = 0.5  # the age term diverges at 0
WATER_TERM, AGE_TERM = "log_B", "s"


def _compute_terms(dataset: Dataset) -> dict[str, FloatArray]:
    terms = {}
    if (water_binder := compute_water_binder_ratio(dataset)) is not None:
        terms[WATER_TERM] = -water_binder
    if dataset.age is not None:
        terms[AGE_TERM] = 1 - np.sqrt(STANDARD_AGE / np.maximum(dataset.age, MIN_AGE_DAYS))
    for column, mass in zip(dataset.columns, dataset.values.T, strict=True):
        if (material := column.material) and (material.kind == "addition" or material.recycled):
            class_mass = (
                dataset.compute_mass(*BINDER_CLASSES)
                if material.kind == "addition"
                else dataset.compute_mass(material.kind)
            )
            terms[f"c[{column.name}]"] = divide_safely(mass, class_mass, fill_value=0.0)
    return terms


@dataclass(frozen=True)
class AbramsPrior:
    log_a: float
    coefficients: dict[str, float]
    medians: FloatArray  # of each term, for imputation
    max_strength: float

    @classmethod
    def fit(cls, dataset: Dataset) -> AbramsPrior:
        """Fit log strength by least squares, with nonnegative coefficients for the water and age terms."""
        from scipy.optimize import lsq_linear

        terms, max_strength = _compute_terms(dataset), float(dataset.target.max())
        medians = np.array(
            [
                np.median(values[np.isfinite(values)]) if np.isfinite(values).any() else 0
                for values in terms.values()
            ]
        )
        matrix = _stack_and_impute(terms, medians, len(dataset))
        log_target = np.log(np.maximum(dataset.target, max(0.01 * max_strength, 1e-12)))
        means, coefficients = matrix.mean(axis=0), np.zeros(len(terms))
        if terms:
            system = np.vstack([matrix - means, RIDGE_PENALTY * np.eye(len(terms))])
            lower_bounds = [0 if name in (WATER_TERM, AGE_TERM) else -np.inf for name in terms]
            coefficients = lsq_linear(
                system, np.r_[log_target - log_target.mean(), coefficients], (lower_bounds, np.inf), "bvls"
            ).x
        # A matches the arithmetic mean strength; the log fit would give the lower, geometric mean.
        log_a = np.log(np.exp(log_target).mean() / np.exp(matrix @ coefficients).mean())
        return cls(float(log_a), dict(zip(terms, coefficients.tolist(), strict=True)), medians, max_strength)

    def predict(self, dataset: Dataset) -> FloatArray:
        exponent = _stack_and_impute(_compute_terms(dataset), self.medians, len(dataset)) @ np.array(
            list(self.coefficients.values())
        )
        return np.minimum(np.exp(self.log_a + exponent), 2 * self.max_strength)

    def get_details(self) -> dict[str, float]:
        coefficients = dict(self.coefficients)
        base = {"B": np.exp(coefficients.pop(WATER_TERM))} if WATER_TERM in coefficients else {}
        return {
            name: float(value) for name, value in ({"A": np.exp(self.log_a)} | base | coefficients).items()
        }


def _stack_and_impute(terms: dict[str, FloatArray], medians: FloatArray, row_count: int) -> FloatArray:
    matrix = np.reshape(list(terms.values()), (len(terms), row_count)).T
    return np.where(np.isfinite(matrix), matrix, medians)
