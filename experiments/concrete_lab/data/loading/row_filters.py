"""Cell corrections, forward filling and row filters of a recipe."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.dataset import Column, format_rows
from concrete_lab.data.formula import Formula
from concrete_lab.data.loading.columns import attach_config_key, read_input_column
from concrete_lab.data.materials import resolve_materials
from concrete_lab.data.readers.cell_grid import CellArray
from concrete_lab.data.readers.column_parsing import read_labels, read_numbers
from concrete_lab.data.readers.table import InputTable
from concrete_lab.errors import ConfigKeyError
from concrete_lab.utils.array_types import BoolArray, FloatArray
from concrete_lab.utils.text import normalize_cell, truncate_text

ROW_VARIABLE = "row"
_RANGE_PATTERN = re.compile(r"\s*(\d{1,9})\s*(?:[-–]\s*(\d{1,9})\s*)?")


def apply_corrections(table: InputTable, recipe: Recipe) -> InputTable:
    """Return `table` with `recipe.corrections` applied, and a note for each."""
    if not recipe.corrections:
        return table
    cells, notes = table.cells.copy(), list(table.notes)
    for index, correction in enumerate(recipe.corrections):
        if correction.row > len(table):
            problem = f"{table.origin} has no row {correction.row}; its last is {len(table)}"
            raise ConfigKeyError(("dataset", "corrections", index, "row"), problem)
        with attach_config_key("corrections", index, "column"):
            cell = correction.row - 1, table.get_column_index(correction.column)
        old_text = truncate_text(normalize_cell(cells[cell])) or "a blank"
        cells[cell] = "n/a" if correction.value is None else correction.value
        new_text = "missing" if correction.value is None else normalize_cell(correction.value)
        reason = correction.reason.rstrip(".")
        notes.append(
            f"Corrected row {correction.row}, '{correction.column}', from {old_text} to {new_text}: {reason}."
        )
    return replace(table, cells=cells, notes=tuple(notes))


def find_blank_rows(table: InputTable, names: Sequence[str]) -> BoolArray:
    """Return the mask of rows that are blank in all the columns `names`."""
    is_blank = np.ones(len(table), dtype=bool)
    for name in names:
        is_blank[is_blank] = [not normalize_cell(cell) for cell in table.get_column(name)[is_blank]]
    return is_blank


def apply_fill_down(table: InputTable, recipe: Recipe) -> InputTable:
    """If `recipe.fill_down`, copy each mix into the rows below it that have no amounts."""
    if not recipe.fill_down:
        return table
    is_continuation = find_blank_rows(table, [*recipe.constituents] or recipe.descriptors)
    specimen_columns = recipe.specimen.column if recipe.specimen else ()
    mix_columns = [*recipe.constituents, *recipe.descriptors, *recipe.conditions, *specimen_columns]
    cells = table.cells.copy()
    for name in filter(
        table.has_column, filter(None, [*mix_columns, recipe.age, recipe.mix_id, recipe.date])
    ):
        # Fill from the nearest non-blank cell of the same mix, since an age may span several specimens.
        is_fill_source = ~is_continuation | ~find_blank_rows(table, [name])
        source_indices = np.maximum.accumulate(np.where(is_fill_source, np.arange(len(table)), 0))
        cells[:, table.get_column_index(name)] = table.get_column(name)[source_indices]
    return replace(table, cells=cells)


def evaluate_row_ranges(table: InputTable, recipe: Recipe) -> BoolArray:
    """Return the mask of rows in any range of `recipe.filter` (all without one), less `exclude_rows`."""
    ranges = [(index, text) for index, text in enumerate(recipe.filter) if _RANGE_PATTERN.fullmatch(text)]
    mask = np.full(len(table), not ranges)
    for index, text in ranges:
        mask[_parse_row_range(table, text, "filter", index)] = True
    for index, text in enumerate(recipe.exclude_rows):
        mask[_parse_row_range(table, text, "exclude_rows", index)] = False
    if not mask.any():
        raise ConfigKeyError(("dataset", "exclude_rows"), f"no row of {table.origin} remains")
    return mask


def _parse_row_range(table: InputTable, text: str, key: str, index: int) -> slice:
    match = _RANGE_PATTERN.fullmatch(text)
    first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not 1 <= first <= last <= len(table):
        problem = f"'{text}' is not a range within the {len(table)} rows of {table.origin}"
        raise ConfigKeyError(("dataset", key, index), problem)
    return slice(first - 1, last)


def parse_filters(table: InputTable, recipe: Recipe, added_names: Collection[str]) -> list[Formula]:
    """Parse the formulas in `recipe.filter`. `added_names` are the columns that `melt_ages` will add."""
    declared_names = [name for _, name in recipe.iter_declared_columns()]
    names = list(dict.fromkeys([*declared_names, *table.column_names, *added_names, ROW_VARIABLE]))
    conditions = []
    for index, text in enumerate(recipe.filter):
        if not _RANGE_PATTERN.fullmatch(text):
            with attach_config_key("filter", index):
                conditions.append(Formula(text, names))
                if not conditions[-1].is_condition:
                    raise ValueError(
                        f"'{text}' is neither a condition such as `age == 28` nor a range such as 1-125"
                    )
    return conditions


def evaluate_filters(table: InputTable, recipe: Recipe, conditions: Sequence[Formula]) -> BoolArray:
    """Return the mask of rows that satisfy all `conditions`, evaluated in the file's units."""
    mask = np.ones(len(table), dtype=bool)
    for condition in conditions:
        if not mask.any():
            break
        remaining = table.take(np.flatnonzero(mask))
        columns = {name: _read_operand(remaining, recipe, name, condition) for name in condition.names}
        with attach_config_key("filter"):
            values, is_undefined = condition.evaluate_with_mask(
                columns or {ROW_VARIABLE: remaining.row_numbers}, {}
            )
            if is_undefined.any():
                raise ValueError(
                    f"'{condition.text}' is undefined (0/0, x/0 or the like) in "
                    f"{format_rows(remaining.row_numbers[is_undefined])}. Write coalesce({condition.text}, "
                    "VALUE), where VALUE is 0 to drop these rows or 1 to keep them."
                )
            mask[mask] = values == 1
    return mask


def _read_operand(table: InputTable, recipe: Recipe, name: str, condition: Formula) -> FloatArray | CellArray:
    if name == ROW_VARIABLE and (ROW_VARIABLE not in table.column_names):
        return table.row_numbers.astype(float)
    if name in condition.text_names:
        return read_labels(table, name)
    if name == recipe.age_name:
        return read_numbers(table, name, unit="days")
    return read_input_column(
        table, recipe, Column(name, "constituent", material=resolve_materials(recipe).get(name))
    )
