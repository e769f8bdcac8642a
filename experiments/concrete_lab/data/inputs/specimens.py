"""Matching of the specimen labels of new rows to those of a model."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from concrete_lab.config.schema.dataset import Recipe, SpecimenConfig
from concrete_lab.data.loading.targets import NOT_STATED, make_specimen_key, read_specimen_labels
from concrete_lab.data.readers.cell_grid import CellArray
from concrete_lab.data.readers.table import InputTable
from concrete_lab.data.schema_inference.column_profile import ColumnProfile, filter_by_role
from concrete_lab.data.schema_inference.metadata_columns import infer_specimen

SPECIMEN_KEY = "specimen"  # of the `ObservedColumn` that lists specimens
_SHAPES = {"cube": r"cub|w[uü]rfel", "cylinder": r"[cz][yi]l", "prism": r"prism", "core": r"core"}


def find_specimen_columns(table: InputTable, recipe: Recipe, unused_names: Collection[str]) -> list[str]:
    """Return the specimen columns of `recipe` if `table` has them, else those detected in `unused_names`."""
    if recipe.specimen and all(map(table.has_column, recipe.specimen.column)):
        return [table.column_names[table.get_column_index(name)] for name in recipe.specimen.column]
    profiles = [ColumnProfile(table, name) for name in unused_names]
    infer_specimen(profiles)
    return [profile.name for profile in filter_by_role(profiles, "specimen")]


def read_specimens(table: InputTable, column_names: Collection[str]) -> CellArray:
    """Return each row's specimen label; `NOT_STATED` if the cells are blank or `column_names` is empty."""
    if not column_names:
        return np.full(len(table), NOT_STATED, dtype=object)
    return read_specimen_labels(table, SpecimenConfig(column=tuple(column_names), basis=None))


def match_specimen(label: str, known_labels: Iterable[str]) -> str | None:
    """Return the unique equivalent of `label` in `known_labels`, as '150 mm cube' for 'Cube 150x150x150'."""
    by_key = {make_specimen_key(known_label): known_label for known_label in known_labels}
    if exact_match := by_key.get(make_specimen_key(label)):
        return exact_match
    matches = [known_label for known_label in by_key.values() if _is_same_specimen(label, known_label)]
    return matches[0] if len(matches) == 1 else None


def _is_same_specimen(first: str, second: str) -> bool:
    """Return whether the labels both state a shape or dimensions, and agree wherever both do."""
    stated_pairs = [
        pair for pair in zip(parse_specimen(first), parse_specimen(second), strict=True) if all(pair)
    ]
    return bool(stated_pairs) and all(left == right for left, right in stated_pairs)


def parse_specimen(label: str) -> tuple[set[str], set[str]]:
    """Return the shapes and the numbers that `label` states."""
    shapes = {shape for shape, pattern in _SHAPES.items() if re.search(pattern, label, re.IGNORECASE)}
    return shapes, set(re.findall(r"\d+(?:[.,]\d+)?", label))
