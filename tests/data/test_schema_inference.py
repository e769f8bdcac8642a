from pathlib import Path

import pytest

from concrete_lab.data.schema_inference.infer_recipe import infer_recipe
from support.spreadsheets import make_lab_columns, write_csv

COLUMNS = make_lab_columns()


def read_cases():
    _, *paragraphs = Path(__file__).with_name("headers.txt").read_text(encoding="utf-8").strip().split("\n\n")
    for paragraph in paragraphs:
        entries = [entry.strip().rsplit("=", 1) for entry in paragraph.replace("\n", "|").split("|")]
        yield {header: expectation.split(">") for header, expectation in entries}


def format_role(profile, units):
    role = {"constituents": profile.material, "excluded": "-"}.get(profile.role, profile.role)
    return f"{role}@{units[profile.name]}" if profile.name in units else role


@pytest.mark.parametrize("case", list(read_cases()), ids=lambda case: ascii(list(case)[-1]))
def test_infer_recipe_recognizes_headers(case, tmp_path):
    columns = {header: COLUMNS[quantity] for header, (quantity, _) in case.items()}
    inferred = infer_recipe(write_csv(tmp_path / "mixes.csv", columns))
    units = inferred.recipe.units
    actual = {profile.name: format_role(profile, units) for profile in inferred.profiles}
    assert actual == {header: expected for header, (_, expected) in case.items()}
    assert len(inferred.load_dataset()) >= 120
