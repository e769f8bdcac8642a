import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from concrete_lab.data.formula import Formula

COLUMNS = {"a": np.array([1.0, 4, np.nan]), "b": np.array([2.0, 0, 3]), "fly ash": np.array([0.0, 5, 7])}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a / b", [0.5, np.nan, np.nan]),
        ("-b^2 + `fly ash`", [-4, 5, -2]),
        ("max(A, b, 3) * 1e-1", [0.3, 0.4, np.nan]),
        ("0 < b <= 2", [1, 0, 0]),
        ("a > 2 or b == 3", [0, 1, 1]),
        ("a > 2 and b == 3", [0, 0, np.nan]),
        ("not missing(a)", [1, 1, 0]),
        ("if(b > 0, a / b, -1)", [0.5, -1, np.nan]),
        ("if(a > 2, 1, 0)", [0, 1, np.nan]),
        ("2 * if (b == 0, 1, if(b == 2, 2, 3))", [4, 2, 6]),
        ("coalesce(a / b, a, 7)", [0.5, 4, 7]),
        ("if(b == 2, missing(), b)", [np.nan, 0, 3]),
        ("9^9^9^9 + b", [np.nan] * 3),
    ],
)
def test_evaluate_known_values(text, expected):
    assert_allclose(Formula(text, COLUMNS).evaluate(COLUMNS), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a / b", [False, True, False]),
        ("log(b) + a", [False, True, False]),
        ("sqrt(b - 2.5) > 0", [True, True, False]),
        ("if(b > 0, a / b, 0)", [False, False, False]),
        ("if(1 / b > 0, 1, 0)", [False, True, False]),
        ("if(missing(a), 0 / 0, 1)", [False, False, True]),
        ("coalesce(a / b, missing())", [False, False, False]),
        ("coalesce(a, 1 / 0)", [False, False, True]),
        ("b == 0 or a / b > 0", [False, False, False]),
    ],
)
def test_evaluate_with_mask_separates_undefined_from_missing(text, expected):
    assert Formula(text, COLUMNS).evaluate_with_mask(COLUMNS, {})[1].tolist() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("if(a > 0, b > 0, 0)", True),
        ("coalesce(a / b > 1, 1)", True),
        ("if(a > 0, b, 0)", False),
        ("missing()", False),
    ],
)
def test_is_condition_follows_branches(text, expected):
    assert Formula(text, COLUMNS).is_condition is expected


def test_evaluate_compares_labels_with_string_literal():
    labels = {"fibre": np.array(["Steel", "PP"], dtype=object)}
    assert_array_equal(Formula('fibre != "steel"', labels).evaluate(labels), [0, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "unknown function"),
        ("a.real", "not plain arithmetic"),
        ("[a][0]", "not plain arithmetic"),
        ("a = 1", "write == to compare"),
        ("fly ash * 2", "backticks: `fly ash`"),
        ("aa + 1", "did you mean 'a'"),
        ("log(a, b)", "takes one value"),
        ("if(a, b)", "takes a condition and two values, got 2"),
        ("coalesce(a)", "takes two values or more, got 1"),
        ("-" * 200 + "a", "nested more than"),
        ("a+" * 600 + "a", "1201 characters; the maximum is 1000"),
    ],
)
def test_formula_rejects_invalid_expression(text, message):
    with pytest.raises(ValueError, match=message):
        Formula(text, COLUMNS)


EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "2", "0.5"]),
    lambda operands: (
        st.builds("({} {} {})".format, operands, st.sampled_from("+-*"), operands)
        | st.builds("{} {} {}".format, operands, st.sampled_from("+-*"), operands)
        | st.builds("abs({})".format, operands)
    ),
    max_leaves=12,
)


@given(EXPRESSIONS)
def test_evaluate_matches_python_eval(text):
    assert_allclose(Formula(text, COLUMNS).evaluate(COLUMNS), eval(text, {}, dict(COLUMNS)))


TOKENS = [
    *"ab()+-*/^<>=,.`'\" []{}:#\\1e_j\0é",
    "and",
    "not",
    "if",
    "lambda",
    "log(",
    "min(",
    "if(",
    "coalesce(",
    "`fly ash`",
    "True",
]


EXPECTED_ERRORS = r"cannot parse|not plain|unknown (column|function)|backticks|\(\) takes|holds numbers"


@settings(max_examples=400)
@given(st.lists(st.sampled_from(TOKENS), max_size=10).map("".join))
@example('a == "x"')
@example("1" * 400)
def test_formula_arbitrary_text_evaluates_or_raises_value_error(text):
    try:
        result = Formula(text, COLUMNS).evaluate(COLUMNS)
    except ValueError as error:
        assert re.search(EXPECTED_ERRORS, str(error))
    else:
        assert result.shape == (3,)
        assert not np.isinf(result).any()
