"""Deterministic CSV serialization, with escaping against formula injection in spreadsheets."""

import io
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from concrete_lab.storage.table_specs import COMMON_TEXT_COLUMNS
from concrete_lab.utils.escaping import escape_formula, unescape_formula

if TYPE_CHECKING:
    import pandas as pd


class FormattedColumn(list[str]):
    """A column whose values are already formatted and quoted as CSV fields."""


class CsvBuilder:
    """Accumulates a table as blocks of rows, each a mapping from column name to values.

    A scalar is broadcast over its block. A callable is evaluated lazily, so that the column it returns
    occupies memory only while the block is serialized.
    """

    def __init__(self) -> None:
        self._blocks: list[Mapping[str, Any]] = []

    def add_block(self, block: Mapping[str, Any]) -> None:
        self._blocks.append(block)

    def to_csv(self) -> bytes:
        names = list(dict.fromkeys(name for block in self._blocks for name in block))
        chunks = [(",".join(map(format_csv_value, names)) + "\n").encode()]
        for block in self._blocks:
            values: list[Any] = [value() if callable(value) else value for value in map(block.get, names)]
            row_count = next((len(value) for value in values if _is_column(value)), 1)
            columns = [
                format_csv_column(value) if _is_column(value) else repeat(format_csv_value(value), row_count)
                for value in values
            ]
            if row_count:
                chunks.append(("\n".join(map(",".join, zip(*columns, strict=True))) + "\n").encode())
        return b"".join(chunks)


def format_csv(columns: Mapping[str, Any] | pd.DataFrame) -> bytes:
    builder = CsvBuilder()
    builder.add_block({str(name): getattr(values, "values", values) for name, values in columns.items()})
    return builder.to_csv()


def read_csv(content: bytes, text_columns: Sequence[str] = ()) -> pd.DataFrame:
    """Parse and unescape `content`. `text_columns` stay strings even if their values look numeric."""
    import pandas as pd

    frame = pd.read_csv(
        io.BytesIO(content),
        dtype=dict.fromkeys(map(escape_formula, (*COMMON_TEXT_COLUMNS, *text_columns)), str),
        keep_default_na=False,
        na_values=[""],
    )
    if b"'" in content:
        for name in frame.select_dtypes(exclude=["number", "bool"]):
            labels = [label for label in frame[name].unique() if isinstance(label, str)]
            originals = {label: unescape_formula(label) for label in labels if label.startswith("'")}
            frame[name] = frame[name].mask(frame[name].isin(originals), frame[name].map(originals))
        frame.columns = list(map(unescape_formula, frame.columns))
    return frame


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def format_csv_column(values: Any) -> list[str]:
    if isinstance(values, FormattedColumn):
        return values
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and not np.isnan(values).any():
        return list(map(repr, values.tolist()))
    return list(map(format_csv_value, values))


def format_csv_value(value: Any) -> str:
    if isinstance(value, str):
        return _quote_text(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value) if value == value else ""
    return "" if value is None else _quote_text(str(value))


@lru_cache(maxsize=4096)
def _quote_text(text: str) -> str:
    # Unlike `csv.writer`, this also quotes semicolons and tabs, which spreadsheets may treat as delimiters.
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
