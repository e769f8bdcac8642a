"""Collection of all the invalid cells of a table into one error."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from concrete_lab.data.readers.cell_errors import BadCells, BadCellsError
from concrete_lab.data.readers.number_parsing import MASKED_CELL
from concrete_lab.data.readers.table import InputTable
from concrete_lab.errors import InputError

__all__ = ["BadCellsError", "collect_bad_cells", "parse_each", "parse_table"]


class ParseResult[T](NamedTuple):
    value: T
    error: BadCellsError | None


def collect_bad_cells[T](table: InputTable, parse: Callable[[InputTable], T]) -> ParseResult[T]:
    """Return `parse(table)` with bad cells treated as missing, and the error that lists them, if any.

    The error is raised instead if `parse` fails even without the bad cells.
    """
    groups: list[BadCells] = []
    while True:
        try:
            return ParseResult(parse(table), BadCellsError(groups) if groups else None)
        except BadCellsError as error:
            new_groups = [group for group in error.groups if not _is_reported(group, groups)]
            if not new_groups:
                raise BadCellsError(groups) from None
            groups += new_groups
            table = _mask_cells(table, new_groups)
        except InputError:
            if not groups:
                raise
            raise BadCellsError(groups) from None  # the later error may be a result of the masking


def parse_table[T](table: InputTable, parse: Callable[[InputTable], T]) -> T:
    """Return `parse(table)`, or raise one `BadCellsError` for all the bad cells that it reads."""
    value, error = collect_bad_cells(table, parse)
    if error:
        raise error
    return value


def parse_each[Item, T](items: Iterable[Item], parse: Callable[[Item], T]) -> list[T]:
    """Return `parse` of each of `items`, or raise one `BadCellsError` for all of them."""
    values: list[T] = []
    groups: list[BadCells] = []
    for item in items:
        try:
            values.append(parse(item))
        except BadCellsError as error:
            groups += error.groups
    if groups:
        raise BadCellsError(groups)
    return values


def _is_reported(group: BadCells, reported_groups: list[BadCells]) -> bool:
    row_numbers = [other.row_numbers for other in reported_groups if other.column == group.column]
    return bool(row_numbers) and bool(np.isin(group.row_numbers, np.concatenate(row_numbers)).all())


def _mask_cells(table: InputTable, groups: list[BadCells]) -> InputTable:
    cells = table.cells.copy()
    for group in groups:
        if table.has_column(group.column):
            is_bad = np.isin(table.row_numbers, group.row_numbers)
            cells[is_bad, table.get_column_index(group.column)] = MASKED_CELL
    return replace(table, cells=cells)
