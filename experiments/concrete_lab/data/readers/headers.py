"""Column names from a header of one or more rows."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from concrete_lab.data.readers.cell_grid import CellArray
from concrete_lab.data.units import parse_unit
from concrete_lab.utils.text import make_comparison_key, normalize_cell

_AGE_ONLY_PATTERN = re.compile(r"\d+(\.\d+)?[- ]?(d|days?|h|hrs?|hours?)?\.?", re.IGNORECASE)
_UNIT_LIKE_PATTERN = re.compile(
    r"[-–]+|/|[(\[][^()\[\]]*[)\]]|°? ?[cf]|kg|lbs?|g|l|ml|kg/\S+|g/\S+", re.IGNORECASE
)


@dataclass(frozen=True)
class ColumnHeader:
    name: str  # unique in its table
    levels: tuple[str, ...]  # from the outermost group to the column's header cell
    unit: str = ""  # from a row of units
    generated_suffix: str = ""  # the end of `name` that is not in the file: column letters
    is_derived: bool = False  # by a recipe, and so not in the file

    @property
    def text(self) -> str:
        """The name without generated column letters; "" for a column without a header."""
        return self.name.removesuffix(self.generated_suffix)

    @property
    def group_text(self) -> str:
        """The group headers above the column, innermost first."""
        return " ".join(reversed(self.levels[:-1]))

    @property
    def aliases(self) -> set[str]:
        """The comparison keys by which a recipe may refer to the column."""
        names = [" ".join(self.levels[start:]) for start in range(len(self.levels))]
        suffixes = ("", f"({self.unit})", f"[{self.unit}]", self.unit)
        return {make_comparison_key(name + suffix) for name in names for suffix in suffixes}


def format_column_letters(index: int) -> str:
    """Return the spreadsheet column letters for `index`: A for 0, AA for 26."""
    return (format_column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def read_headers(
    rows: CellArray, sheet_indices: list[int], merge_ends: Mapping[tuple[int, int], int]
) -> list[ColumnHeader]:
    """Parse the header `rows`. A column without a header is named after its entry in `sheet_indices`.

    `merge_ends` maps the header row and sheet column of a merged cell to its last sheet column.
    """
    texts = [[normalize_cell(cell) for cell in row] for row in rows]
    if len(texts[0][0]) > 2 and " " not in texts[0][0][2:]:
        texts[0][0] = texts[0][0].removeprefix("# ")
    headers, depths = [], []
    group_ends: list[int | None] = [None] * len(texts)
    groups = [""] * len(texts)
    for index, sheet_index in enumerate(sheet_indices):
        column_cells = [row[index] for row in texts]
        for level, end in enumerate(group_ends):
            if end is not None and end < sheet_index:
                groups[level] = ""
        if not any(column_cells):
            groups = [""] * len(texts)
        else:
            # A group name is in its first column only, and applies until the next group name.
            top_level = next(level for level, text in enumerate(column_cells) if text)
            groups[top_level:] = column_cells[top_level:]
            group_ends[top_level:] = [
                merge_ends.get((level, sheet_index)) for level in range(top_level, len(texts))
            ]
        levels = list(dict.fromkeys(text for text in groups if text)) or [
            f"column {format_column_letters(sheet_index)}"
        ]
        unit = levels.pop() if len(levels) > 1 and _is_unit(levels[-1]) else ""
        generated_suffix = "" if any(groups) else levels[0]
        headers.append(ColumnHeader("", tuple(levels), unit.strip("()[]-–/ "), generated_suffix))
        depths.append(_count_name_levels(levels, column_cells, [row[index + 1 : index + 2] for row in texts]))
    return _assign_unique_names(headers, depths)


def _is_unit(text: str) -> bool:
    return parse_unit(text) is not None or _UNIT_LIKE_PATTERN.fullmatch(text) is not None


def _count_name_levels(levels: list[str], column_cells: list[str], next_column_cells: list[list[str]]) -> int:
    """Return how many `levels` form the name: two for 'Fly' above 'ash', or for an age such as '28 days'."""
    if len(levels) > 1 and _AGE_ONLY_PATTERN.fullmatch(levels[-1]):
        return 2
    if len(levels) > 1 and levels[-2] in column_cells:
        is_group = next_column_cells[column_cells.index(levels[-2])] == [""]
        return 1 if is_group else 2
    return 1


def _assign_unique_names(headers: list[ColumnHeader], depths: list[int]) -> list[ColumnHeader]:
    """Disambiguate duplicate names by prefixing their groups, and then by appending column letters."""
    for _ in range(max(len(header.levels) for header in headers)):
        names = [_format_header_name(header, depth) for header, depth in zip(headers, depths, strict=True)]
        counts = Counter(map(make_comparison_key, names))
        depths = [
            depth + (counts[make_comparison_key(name)] > 1) for depth, name in zip(depths, names, strict=True)
        ]
    suffixes = [
        "" if counts[make_comparison_key(name)] == 1 else f" [{format_column_letters(index)}]"
        for index, name in enumerate(names)
    ]
    return [
        replace(header, name=name + suffix, generated_suffix=header.generated_suffix + suffix)
        for header, name, suffix in zip(headers, names, suffixes, strict=True)
    ]


def _format_header_name(header: ColumnHeader, depth: int) -> str:
    return " ".join(header.levels[-depth:]) + (f" ({header.unit})" if header.unit else "")
