"""The `polynomial` regressor and its parameters."""

from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from concrete_lab.data.dataset import Dataset
from concrete_lab.models.base import Details, Model, ModelInputs, ModelSpec, TrainingData
from concrete_lab.models.estimators.polynomial.equation import EquationVariable, PolynomialEquation
from concrete_lab.models.estimators.polynomial.stepwise import StepwiseSearch
from concrete_lab.models.estimators.polynomial.terms import (
    CandidateTerms,
    check_candidate_count,
    count_candidates,
    evaluate_term,
    find_valid_exponents,
)
from concrete_lab.models.params import FoldCount, ModelContext, ModelParams, PositiveFraction
from concrete_lab.models.unscaled_encoding import fit_unscaled_encoder
from concrete_lab.utils.array_types import FloatArray

MAX_EXPONENT = 6
EXTRAPOLATION_MARGIN = 0.25  # predictions are clipped this fraction outside the training targets' range
Exponent = Annotated[int, Field(ge=-MAX_EXPONENT, le=MAX_EXPONENT)]


class PolynomialParams(ModelParams):
    exponents: list[Exponent] = Field(default=[-3, -2, -1, 1, 2, 3])
    max_factors: int = Field(default=3, ge=1, le=3)
    max_terms: int = Field(default=30, ge=1, le=100)
    significance: PositiveFraction = 0.05
    folds: FoldCount = 5

    @field_validator("exponents")
    @classmethod
    def _require_nonzero_exponent(cls, exponents: list[int]) -> list[int]:
        if not any(exponents):
            raise ValueError(f"exponents must contain a nonzero integer, as in [-1, 1, 2], not {exponents!r}")
        return exponents

    def check_context(self, context: ModelContext) -> None:
        columns = context.dataset.to_dict()
        categories_by_name = {column.name: column.categories for column in context.dataset.columns}
        exponent_counts: list[int] = []
        for name in context.features:
            if categories := categories_by_name.get(name):
                exponent_counts += [1] * len(categories)
            else:
                values = columns.get(name, np.arange(3.0))  # a derived feature has at least positive powers
                exponent_counts.append(len(find_valid_exponents(values[~np.isnan(values)], self.exponents)))
        check_candidate_count(count_candidates(exponent_counts, self.max_factors))


class PolynomialRegressor(Model):
    """Inputs and predictions are clipped, since powers diverge outside the training range."""

    def __init__(self, spec: ModelSpec) -> None:
        self.params = PolynomialParams.parse(spec.params)

    def fit(self, training: TrainingData) -> None:
        self.encoder = fit_unscaled_encoder(training)
        matrix, target = self.encoder.transform(training.dataset), training.target
        self.low, self.high = matrix.min(axis=0), matrix.max(axis=0)
        scales = np.where(matrix.any(axis=0), np.abs(matrix).max(axis=0), 1.0)
        scaled = matrix / scales  # unlike centering, scaling keeps each term a monomial
        candidates = CandidateTerms(scaled, self.params.exponents, self.params.max_factors)
        folds = training.make_inner_folds(self.params.folds)
        search = StepwiseSearch(scaled, target, candidates, folds, self.params.significance)
        terms, fit = search.select_terms(self.params.max_terms)
        terms = [(), *terms]
        coefficients = fit.coefficients / np.hstack([evaluate_term(term, scales[None]) for term in terms])
        margin = EXTRAPOLATION_MARGIN * np.ptp(target)
        low = target.min() - margin if target.min() < 0 else max(target.min() - margin, 0.0)
        bounds = [float(f"{bound:.12g}") for bound in (low, target.max() + margin)]
        variables = self._make_variables(training.dataset)
        self.equation = PolynomialEquation(variables, terms, coefficients.tolist(), *bounds)

    def predict(self, inputs: ModelInputs) -> FloatArray:
        equation = self.equation
        matrix = np.clip(self.encoder.transform(inputs.dataset), self.low, self.high)
        pairs = zip(equation.coefficients, equation.terms, strict=True)
        total = sum(coefficient * evaluate_term(term, matrix) for coefficient, term in pairs)
        return np.clip(total, equation.low, equation.high)

    def get_details(self) -> Details:
        return self.equation.get_details()

    def _make_variables(self, dataset: Dataset) -> list[EquationVariable]:
        assert self.encoder.fill_values is not None
        variables = []
        statistics = np.column_stack([self.low, self.high, self.encoder.fill_values]).tolist()
        for index, input_index in enumerate(self.encoder.input_indices.tolist()):
            column, code = dataset.columns[input_index], self.encoder.category_codes[index]
            category = None if column.categories is None else column.categories[int(code)]
            variables.append(EquationVariable(column, input_index, category, *statistics[index]))
        return variables
