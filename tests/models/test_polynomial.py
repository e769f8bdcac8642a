"""The stepwise search against direct least squares, and the equations against the predictions."""

import re
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from concrete_lab.data.formula import Formula
from concrete_lab.models.estimators.polynomial import terms
from concrete_lab.models.estimators.polynomial.terms import CandidateTerms, count_candidates, evaluate_term
from support.estimators import (
    SPECIAL_CHARACTER_NAMES,
    add_category_column,
    add_missing_values,
    fit_model,
    make_dataset,
    make_mixes,
    make_spec,
    rename_columns,
)

EXPONENTS = [-3, -2, -1, 1, 2, 3]
PLANTED_COEFFICIENTS = {(): 12.0, ((0, 2), (1, -1)): 3.0, ((2, -2),): -40.0, ((0, 1), (2, 1), (3, 3)): 0.05}


def make_planted_dataset(seed, noise):
    rng = np.random.default_rng(seed)
    values = rng.uniform(1, 5, (200, 5))
    target = sum(weight * evaluate_term(term, values) for term, weight in PLANTED_COEFFICIENTS.items())
    return make_dataset(values, target + rng.normal(0, noise, len(values)))


def fit_coefficients(dataset, **params):
    equation = fit_model(make_spec("polynomial", **params), dataset).model.equation
    return dict(zip(equation.terms, equation.coefficients, strict=True))


@pytest.mark.parametrize("seed", range(8))
def test_polynomial_recovers_planted_formula(seed):
    assert fit_coefficients(make_planted_dataset(seed, 0)) == pytest.approx(PLANTED_COEFFICIENTS, rel=1e-9)
    assert fit_coefficients(make_planted_dataset(seed, 0.3), significance=1e-5) == pytest.approx(
        PLANTED_COEFFICIENTS, rel=0.03
    )
    assert fit_coefficients(make_planted_dataset(seed, 0.3)).keys() >= PLANTED_COEFFICIENTS.keys()


def test_candidate_terms_match_explicit_columns(monkeypatch):
    monkeypatch.setattr(terms, "MAX_BLOCK_VALUES", 1)
    rng = np.random.default_rng(0)
    matrix, vector = rng.uniform(0.5, 2, (150, 5)), rng.normal(size=150)
    matrix[0, 1], matrix[:, 2], matrix[:, 3] = 0, rng.integers(0, 2, 150), 1
    valid_exponents = {0: EXPONENTS, 1: [1, 2, 3], 2: [1], 4: EXPONENTS}
    expected = {
        tuple(zip(columns, exponents, strict=True))
        for factors in (1, 2, 3)
        for columns in combinations(valid_exponents, factors)
        for exponents in product(*(valid_exponents[column] for column in columns))
    }
    candidates = CandidateTerms(matrix, EXPONENTS, 3)
    actual = [candidates[index] for index in range(len(candidates))]
    assert sorted(actual) == sorted(expected)
    assert count_candidates([6, 3, 1, 0, 6], 3) == len(expected)
    columns = np.array([evaluate_term(term, matrix) for term in actual])
    assert_allclose(candidates.dot(vector), columns @ vector)
    assert_allclose(candidates.compute_squared_norms(), (columns**2).sum(axis=1))


def test_polynomial_first_term_minimizes_penalized_criterion():
    dataset = make_mixes()
    candidates = CandidateTerms(dataset.values, EXPONENTS, 2)

    def compute_criterion(term):
        r = stats.pearsonr(evaluate_term(term, dataset.values), dataset.target).statistic
        return len(dataset) * np.log(1 - r**2) + 2 * sum(abs(exponent) for _, exponent in term)

    best = min((candidates[index] for index in range(len(candidates))), key=compute_criterion)
    assert list(fit_coefficients(dataset, max_terms=1, max_factors=2)) == [(), best]


@pytest.mark.parametrize("seed", range(3))
def test_polynomial_terms_are_significant_least_squares_estimates(seed):
    dataset = make_mixes(40, seed)
    coefficients = fit_coefficients(dataset)
    design = np.column_stack([evaluate_term(term, dataset.values) for term in coefficients])
    norms = np.linalg.norm(design, axis=0)
    design, degrees_of_freedom = design / norms, len(dataset) - len(coefficients)
    weights, (residual,), *_ = np.linalg.lstsq(design, dataset.target)
    t = weights / np.sqrt(residual / degrees_of_freedom * np.linalg.inv(design.T @ design).diagonal())
    assert_allclose(list(coefficients.values()), weights / norms, rtol=1e-6)
    assert (2 * stats.t.sf(np.abs(t[1:]), degrees_of_freedom) < 0.05).all()


def test_polynomial_grouped_folds_reject_terms_that_memorize_mixes():
    mix, counts = np.repeat(np.arange(12), 10), []
    for rng in map(np.random.default_rng, range(5)):
        dataset = make_dataset(
            rng.uniform(1, 2, (12, 2))[mix], rng.normal(30, 5, 12)[mix] + rng.normal(size=120)
        )
        counts.append(
            [
                len(fit_coefficients(variant, max_factors=1))
                for variant in (dataset, replace(dataset, mix=mix))
            ]
        )
    by_row, by_mix = np.sum(counts, axis=0)
    assert by_mix - 5 < (by_row - 5) / 2  # apart from the five intercepts


def add_extreme_values(dataset):
    values = dataset.values.copy()
    values[:5, :5] *= np.array([0, 1e-9, 1e6, -1, 3])[:, None]
    return replace(dataset, values=values)


def test_polynomial_bounds_predictions_for_extreme_inputs():
    dataset = make_mixes()
    predictions = fit_model(make_spec("polynomial"), dataset).predict(add_extreme_values(make_mixes(seed=1)))
    assert predictions.min() >= 0
    assert predictions.max() <= 1.25 * dataset.target.max()


def decode_columns(dataset):
    return {
        column.name: np.array(column.categories)[values.astype(int)] if column.categories else values
        for column, values in zip(dataset.columns, dataset.values.T, strict=True)
    }


def evaluate_text(text, columns, if_missing):
    """Evaluate the equation `text`, term by term, with the parser of `prepare.derived`."""
    polynomial, bounds = text.removeprefix("predicted = ").split("; holding ")
    *inputs, (_, min_prediction, max_prediction) = re.findall(r"(`[^`]+`|\w+) in \[(\S+), (\S+)\]", bounds)
    for name, low, high in inputs:
        name = name.strip("`")
        columns[name] = np.nan_to_num(columns[name], nan=if_missing[name]).clip(float(low), float(high))
    parts = polynomial.replace(" - ", " + -").split(" + ")
    return sum(Formula(part, columns).evaluate(columns) for part in parts).clip(
        float(min_prediction), float(max_prediction)
    )


def convert_latex_to_text(latex):
    def unescape(match):
        return "`" + re.sub(r"\\([&%$#_{}])", r"\1", match[1]).replace(r"\textbackslash{}", "\\") + "`"

    latex = latex.replace(r"\textless{}", "<").replace(r"\textgreater{}", ">")
    latex = latex.replace(r"\text{predicted} = ", "", 1).replace(r" \quad \text{holding } ", "; holding ")
    text = re.sub(r"\\text\{((?:\\textbackslash\{\}|\\[&%$#_{}]|[^&%$#_{}\\])*)\}", unescape, latex)
    text = re.sub(r"\[(`[^`]+`) = `([^`]+)`\]", r"(\1 == '\2')", re.sub(r"\((`[^`]+`)\)", r"\1", text))
    text = re.sub(r"\^\{(-?\d)\}", r"^\1", re.sub(r" \\times 10\^\{(-?\d+)\}", r"e\1", text))
    return text.replace(r"\cdot", "*").replace(r" \in ", " in ")


def evaluate_spreadsheet(formula, layout, columns):
    functions = {
        "MEDIAN": lambda *values: np.nan if None in values else np.median(values),
        "IF": lambda condition, if_true, if_false: if_true if condition else if_false,
        "ISNUMBER": lambda value: isinstance(value, float),
        "EXACT": lambda a, b: a == b,
    }
    code = compile(formula.removeprefix("=").replace("^", "**").replace('""', '\\"'), "sheet", "eval")
    cells = {f"{letter}2": columns[name].tolist() for letter, name in layout.items()}
    rows = [[None if cell != cell else cell for cell in row] for row in zip(*cells.values(), strict=True)]
    return [eval(code, functions | dict(zip(cells, row, strict=True))) for row in rows]


@pytest.mark.parametrize("names", [None, [name.replace("`", "") for name in SPECIAL_CHARACTER_NAMES]])
@pytest.mark.parametrize(
    "prepare", [{}, {"scale": "standard", "impute": "mean"}, {"scale": "minmax", "winsorize": {"lower": 0.1}}]
)
def test_equation_formats_reproduce_predictions(names, prepare):
    train = add_missing_values(make_mixes(40), 0.03)
    test = add_missing_values(add_extreme_values(make_mixes(10, seed=1)))
    train, test = (
        add_category_column(rename_columns(dataset, names) if names else dataset) for dataset in (train, test)
    )
    model = fit_model(make_spec("polynomial"), train, **prepare)
    details, predictions = model.get_details(), model.predict(test)
    assert details["terms"] >= 3
    assert "fibre type" in details["equation"]
    fill_values = details["if_missing"]
    assert_allclose(evaluate_text(details["equation"], decode_columns(test), fill_values), predictions)
    assert_allclose(
        evaluate_text(convert_latex_to_text(details["latex"]), decode_columns(test), fill_values), predictions
    )
    assert_allclose(
        evaluate_spreadsheet(details["spreadsheet"], details["spreadsheet_columns"], decode_columns(test)),
        predictions,
    )
    if "impute" in prepare:
        assert fill_values[train.column_names[0]] == pytest.approx(np.nanmean(train.values[:, 0]))


def test_equation_states_converted_units():
    dataset = make_mixes()
    assert "units" not in fit_model(make_spec("polynomial"), dataset).get_details()
    imperial = replace(dataset, columns=(replace(dataset.columns[0], unit="lb/yd³"), *dataset.columns[1:]))
    assert (
        "cement in kg/m³ (the file has lb/yd³)"
        in fit_model(make_spec("polynomial"), imperial).get_details()["units"]
    )


def test_check_params_rejects_too_many_candidates():
    dataset = make_dataset(np.random.default_rng(0).uniform(1, 2, (20, 40)), np.arange(20.0))
    spec = make_spec("polynomial")
    with pytest.raises(ValueError, match="Lower max_factors"):
        spec.type.check_params(spec.params, dataset, dataset.column_names)
    spec.type.check_params(spec.params | {"max_factors": 2}, dataset, dataset.column_names)
