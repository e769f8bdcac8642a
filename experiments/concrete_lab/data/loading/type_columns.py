"""Columns that name the product whose amount is in the adjacent column."""

import re

import numpy as np
import pandas as pd

from concrete_lab.data.readers.cell_grid import CellArray
from concrete_lab.data.readers.column_parsing import is_categorical_column, read_labels
from concrete_lab.data.readers.headers import ColumnHeader
from concrete_lab.data.readers.table import InputTable
from concrete_lab.utils.array_types import BoolArray
from concrete_lab.utils.text import make_label_key

_ABSENT_LABELS = frozenset({"none", "nil", "no", "0", "x", "without", "notused", "control", "plain"})
_TYPE_WORDS = frozenset({"type", "name", "brand", "product", "kind", "typ", "art", "tipo"})
_AMOUNT_WORDS = frozenset({"amount", "content", "dosage", "dose", "quantity", "mass", "of", "kg", "kgm", "m"})
_UNIT_PATTERN = re.compile(r"[(\[].*?[)\]]")


def read_type_labels(table: InputTable, name: str) -> CellArray:
    """Return the labels of the column `name`, with "" where no product is named."""
    codes, labels = pd.factorize(read_labels(table, name))
    names = ["" if make_label_key(label) in _ABSENT_LABELS else label for label in labels]
    return np.array(names, dtype=object)[codes]


def find_unknown_amounts(table: InputTable, name: str) -> BoolArray:
    """Return the mask of rows that are blank in the amount column `name`, but name its product beside it."""
    index = table.get_column_index(name)
    mask = np.zeros(len(table), dtype=bool)
    for header in table.headers[max(index - 1, 0) : index + 2]:
        if not table.headers[index].is_derived and _is_type_header(header, table.headers[index]):
            is_blank = table.get_column(name) == ""
            if is_blank.any() and is_categorical_column(table, header.name):
                mask |= is_blank & (read_type_labels(table, header.name) != "")
    return mask


def _is_type_header(header: ColumnHeader, amount_header: ColumnHeader) -> bool:
    """Return whether `header` belongs to `amount_header`, as 'SP type' to 'SP', or 'SP' to 'SP dose'."""
    if header is amount_header:
        return False
    words, amount_words = _split_words(header.text), _split_words(amount_header.text)
    subject, amount_subject = words - _TYPE_WORDS - _AMOUNT_WORDS, amount_words - _AMOUNT_WORDS
    if not words & _TYPE_WORDS:
        return bool(words) and words == amount_subject != amount_words
    if subject and amount_subject:
        return subject <= amount_subject or amount_subject <= subject
    return header.levels[:-1] == amount_header.levels[:-1]


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|(?<!\dm)(?<!/m)(?<!gm)\d+", _UNIT_PATTERN.sub(" ", text.casefold())))
