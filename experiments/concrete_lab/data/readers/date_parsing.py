"""Parsing of common date formats into days since 1970."""

import datetime
import re

import numpy as np
import pandas as pd

from concrete_lab.data.readers.column_parsing import CORRECTION_HINT
from concrete_lab.data.readers.number_parsing import is_empty
from concrete_lab.data.readers.table import InputTable
from concrete_lab.utils.array_types import FloatArray
from concrete_lab.utils.text import normalize_cell, strip_accents

EPOCH = datetime.date(1970, 1, 1)
SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
DATE_ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = (
    "jan ene gen|feb fev|mar mrz mrt|apr avr abr|may mai mag mei|jun juin giu|"
    "jul juil lug|aug aou ago|sep set|oct okt ott out|nov|dec dez dic"
)
_MONTH_BY_PREFIX = {
    prefix: month for month, prefixes in enumerate(_MONTHS.split("|"), 1) for prefix in prefixes.split()
}
_TIME_PATTERN = re.compile(r"[t ,]+(at )?\d{1,2}:\d\d.*")
_WEEKDAY_PATTERN = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")


def read_dates(table: InputTable, name: str, order: str | None = None) -> FloatArray:
    """Parse the column `name` as days since 1970, inferring the field `order` if it is None.

    The time of day is dropped, so that a forward split never separates the batches of one day.
    """
    codes, uniques = pd.factorize(table.get_column(name))
    texts = [
        "" if is_empty(cell) else _TIME_PATTERN.sub("", strip_accents(normalize_cell(cell)).lower())
        for cell in uniques
    ]
    days_by_text = {
        text: [_parse_epoch_days(text, date_order) for date_order in ([order] if order else DATE_ORDERS)]
        for text in set(texts)
    }
    days_by_order = np.array([days_by_text[text] for text in texts]).T
    is_unparsed = np.isnan(days_by_order) & np.array([bool(text) for text in texts])
    if is_unparsed.any(axis=1).all():
        is_bad = is_unparsed[is_unparsed.sum(axis=1).argmin()][codes]
        problem = f"is not a date, or not in the order of the others. {CORRECTION_HINT}, as in 2024-03-31."
        raise table.make_bad_cells_error(name, is_bad, problem)
    is_valid_order = ~is_unparsed.any(axis=1)
    # Prefer dmy and mdy; ymd with a two-digit year is the fallback.
    candidates = (
        days_by_order[:2][is_valid_order[:2]] if is_valid_order[:2].any() else days_by_order[is_valid_order]
    )
    is_ambiguous = np.nan_to_num(candidates[0] - candidates[-1]) != 0
    if is_ambiguous.any():
        problem = "could have the day or the month first. Set `date_order` (--date-order) to dmy or mdy."
        raise table.make_cell_error(name, int(np.argmax(codes == is_ambiguous.argmax())), problem)
    return candidates[0][codes]


def _parse_epoch_days(text: str, order: str) -> float:
    try:
        return float((_parse_date(text, order) - EPOCH).days)
    except ValueError, OverflowError:
        return np.nan


def _parse_date(text: str, order: str) -> datetime.date:
    if re.fullmatch(r"[2-6]\d{4}(\.\d+)?", text):  # a spreadsheet serial date
        return SPREADSHEET_EPOCH + datetime.timedelta(int(text[:5]))
    if re.fullmatch(r"(19|20)\d\d((-\d\d)?|\d{4})", text):
        digits = text.replace("-", "")
        return datetime.date(int(digits[:4]), int(digits[4:6] or 1), int(digits[6:] or 1))
    numbers = re.findall(r"\d+", text)
    words = re.findall(r"[a-z]{3,}", _WEEKDAY_PATTERN.sub("", text))
    months = [
        month for word in words for prefix, month in _MONTH_BY_PREFIX.items() if word.startswith(prefix)
    ]
    order = "ymd" if numbers and len(numbers[0]) == 4 else order
    if months:
        fields = dict(zip(order.replace("m", ""), map(int, numbers), strict=True)) | {"m": months[0]}
    elif words:
        raise ValueError(text)
    else:
        # Dot-separated dates are day-first in every locale that uses them.
        order = "dmy" if order == "mdy" and text.count(".") == 2 else order
        fields = dict(zip(order, map(int, numbers), strict=True))
    year = fields["y"] + (0 if fields["y"] > 99 else 2000 if fields["y"] < 69 else 1900)
    if not 1900 <= year < 2200:
        raise ValueError(text)
    return datetime.date(year, fields["m"], fields["d"])
