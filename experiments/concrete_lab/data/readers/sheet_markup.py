"""What a workbook states about its cells besides their values, which is all that calamine reports."""

import io
import re
import struct
from dataclasses import dataclass, field

CellRange = tuple[int, int, int, int]  # first row and column, then last row and column, from 0


@dataclass
class SheetMarkup:
    percent_ranges: list[CellRange] = field(default_factory=list)
    uncached_formula_ranges: list[CellRange] = field(default_factory=list)
    merged_ranges: list[CellRange] = field(default_factory=list)


def is_percent_format(format_code: str) -> bool:
    """Return whether `format_code` multiplies by 100. A quoted or escaped % is only a suffix."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^\]]*\]', "", format_code)


def read_xls_markup(content: bytes, sheet_name: str) -> SheetMarkup:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=content,
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        )
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, AssertionError, IndexError) as error:
        raise OSError(f"its number formats are unreadable: {error}") from None
    format_keys = {key for key, entry in book.format_map.items() if is_percent_format(entry.format_str or "")}
    styles = {index for index, style in enumerate(book.xf_list) if style.format_key in format_keys}
    if not styles:
        return SheetMarkup()
    sheet = book.sheet_by_name(sheet_name)
    return SheetMarkup(
        percent_ranges=[
            (row, column, row, column)
            for row in range(sheet.nrows)
            for column in range(sheet.row_len(row))
            if sheet.cell_xf_index(row, column) in styles
        ]
    )
