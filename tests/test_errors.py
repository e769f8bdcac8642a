"""Suggestions in the error messages for unknown names."""

import pytest

from concrete_lab.errors import find_similar_name, format_unknown_name


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rsme", "rmse"),
        ("r3", "r2"),
        ("aeg", "age"),
        ("aa", "a"),
        ("Cemnt", "cement"),
        ("xgb", "xgboost"),
        ("forest", "random_forest"),
        ("CEM 1", "CEM I"),
        ("quickstrat", "quickstart"),
    ],
)
def test_find_similar_name_accepts_typo_or_abbreviation(name, expected):
    assert find_similar_name(name, ["water", expected, "slump"]) == expected


@pytest.mark.parametrize("name", ["lab", "comment", "sand", "average", "x", "", "(*"])
def test_find_similar_name_rejects_unrelated_name(name):
    assert find_similar_name(name, ["cement", "fly_ash", "slag", "age", "a"]) is None


def test_format_unknown_name_lists_choices_without_suggestion():
    message = format_unknown_name("column", "fly_ash", ["cement", "lab"])
    assert message == "unknown column 'fly_ash'. Choose from: cement, lab."


def test_format_unknown_name_truncates_long_list():
    assert format_unknown_name("source", "Yard", map(str, range(100))).endswith("38, 39 and 60 more.")
