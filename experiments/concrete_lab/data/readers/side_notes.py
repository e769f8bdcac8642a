"""Detection of a legend or note beside a table, past one or more blank columns."""

import re
from itertools import pairwise

import numpy as np

from concrete_lab.data.readers.cell_grid import CellArray
from concrete_lab.data.readers.number_parsing import casefold_cell, looks_numeric
from concrete_lab.utils.array_types import BoolArray, IntArray

MAX_LEGEND_ROW_COUNT = 200
_LEGEND_ENTRY_PATTERN = re.compile(r"\S{1,12} ?[:=] \S.*|(legend|key|abbreviations)\b.*")


def find_legend_columns(cells: CellArray, is_filled: BoolArray, header_indices: IntArray) -> list[int]:
    """Return the indices of the columns of `cells` that hold a legend, whose rows are not the table's."""
    cells, is_filled = cells[header_indices[0] :], is_filled[header_indices[0] :]
    header_height = int(header_indices[-1] - header_indices[0]) + 1
    column_indices = np.flatnonzero(is_filled.any(axis=0))
    blocks = np.split(column_indices, np.flatnonzero(np.diff(column_indices) > 1) + 1)
    if len(blocks) == 1:
        return []
    main_block = max(blocks, key=lambda block: int(is_filled[:, block].sum()))
    is_table_row = is_filled[header_height:, main_block].any(axis=1)
    gaps = [int(second[0] - first[-1]) - 1 for first, second in pairwise(blocks)]
    return [
        int(column)
        for block, gap in zip(blocks, [gaps[0], *gaps], strict=True)
        if block is not main_block
        and _is_legend(cells[:, block], is_filled[:, block], header_height, is_table_row, gap)
        for column in block
    ]


def _is_legend(
    cells: CellArray, is_filled: BoolArray, header_height: int, is_table_row: BoolArray, gap: int
) -> bool:
    row_indices = np.flatnonzero(is_filled[header_height:].any(axis=1))
    if not 0 < len(row_indices) <= MAX_LEGEND_ROW_COUNT:
        return False
    entries = [casefold_cell(cell) for cell in cells[header_height:][row_indices, 0]]
    is_numbered = cells.shape[1] > 1 and entries == [str(number + 1) for number in range(len(entries))]
    if is_numbered:
        entries = [casefold_cell(cell) for cell in cells[header_height:][row_indices, 1]]
    entries = [entry for entry in entries if entry]
    if not entries or 2 * sum(map(looks_numeric, entries)) > len(entries) or len(set(entries)) < len(entries):
        return False
    titles = [casefold_cell(cell) for cell in cells[:header_height][is_filled[:header_height]]]
    if any(_LEGEND_ENTRY_PATTERN.fullmatch(title) for title in titles):
        return True
    if not titles:
        return not np.array_equal(row_indices, np.flatnonzero(is_table_row))
    # A column that names each source on its first row is sparse too, but its rows are not consecutive.
    is_consecutive = row_indices[-1] - row_indices[0] < len(row_indices) and (len(row_indices) > 1 or gap > 1)
    return bool(is_consecutive and len(row_indices) != is_table_row.sum())
