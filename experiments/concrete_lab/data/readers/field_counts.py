"""Detection of text lines whose values are shifted by an unquoted separator."""

from concrete_lab.data.readers.cell_grid import CellGrid
from concrete_lab.errors import InputError
from concrete_lab.utils.array_types import BoolArray, IntArray
from concrete_lab.utils.text import normalize_cell, truncate_text


def check_field_counts(
    grid: CellGrid, is_filled: BoolArray, header_indices: IntArray, body_indices: IntArray
) -> None:
    """Raise if a line has extra fields, since a separator inside a cell shifts all later values."""
    if grid.field_counts is None:
        return
    expected_count = int(grid.field_counts[header_indices].max())
    field_counts = grid.field_counts[body_indices]
    overflows = is_filled[body_indices, expected_count:].any(axis=1)
    # Where the last column is blank, only the line's length shows the shift.
    if (field_counts == expected_count).mean() > 0.9:
        overflows |= (
            (field_counts > expected_count)
            & is_filled[body_indices, expected_count - 1]
            & (not is_filled[body_indices, expected_count - 1].all())
        )
    if overflows.any():
        row_index = body_indices[overflows.argmax()]
        preview = truncate_text(grid.separator.join(map(normalize_cell, grid.cells[row_index])))
        raise InputError(
            f"{grid.origin}, line {grid.line_numbers[row_index]}: {grid.field_counts[row_index]} cells under "
            f"a header of {expected_count} ({preview}). Quote any cell that contains the separator "
            f"{grid.separator!r}, or add a header for the extra column."
        )
