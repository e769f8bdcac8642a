"""Notes on the parts of a file that are not read."""

from collections.abc import Iterator, Sequence

import pandas as pd

from concrete_lab.data.readers.cell_grid import CellArray, CellGrid
from concrete_lab.data.readers.headers import format_column_letters
from concrete_lab.data.readers.layout import TableLayout
from concrete_lab.data.readers.number_parsing import UNCERTAINTY_PATTERN, parse_number
from concrete_lab.utils.text import format_list, format_row_ranges, normalize_cell, truncate_text


def describe_layout(grid: CellGrid, layout: TableLayout) -> Iterator[str]:
    if grid.other_sheets:
        names = format_list(map(repr, grid.other_sheets), 50)
        yield f"Only the sheet '{grid.sheet}' is read, and not {names}."
    if summary_lines := format_row_ranges(grid.line_numbers[layout.summary_indices]):
        yield f"Rows of totals or means are left out (line {summary_lines})."
    if note_lines := format_row_ranges(grid.line_numbers[layout.note_indices]):
        yield f"Rows that look like notes or repeated headers are left out (line {note_lines})."
    if layout.legend_columns:
        letters = format_list(
            format_column_letters(index + grid.column_offset) for index in layout.legend_columns
        )
        first_text = next(filter(None, map(normalize_cell, grid.cells[:, layout.legend_columns].ravel())))
        yield (
            f"A legend beside the table is left out (column {letters}: '{truncate_text(first_text)}'). "
            "If it is data, give it a header and remove the blank columns between it and the table."
        )


def describe_uncertainties(cells: CellArray, column_names: Sequence[str]) -> Iterator[str]:
    """Yield a note if any of `cells` is a number with an uncertainty, of which only the number is read."""
    example_by_name = {}
    for name, column in zip(column_names, cells.T, strict=True):
        for cell in pd.unique(column):
            if isinstance(cell, str) and ("±" in cell or "+" in cell):
                text = normalize_cell(cell)
                if UNCERTAINTY_PATTERN.search(text) and parse_number(text):
                    example_by_name[name] = f"'{text}' as {UNCERTAINTY_PATTERN.split(text)[0]}"
                    break
    if example_by_name:
        names, example = format_list(map(repr, example_by_name)), next(iter(example_by_name.values()))
        yield f"In {names}, numbers are read without their ± uncertainty: {example}."
