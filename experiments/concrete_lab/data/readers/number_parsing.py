"""Locale-tolerant number parsing: 1,108.5, 1.108,5, 1 108,5, 10% or 28 d."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from concrete_lab.utils.text import normalize_cell

BLANK_MARKERS = frozenset(["", "-", "--", "---", "–", "—", "−", "_", "/", "nil", "none"])
MASKED_CELL = "(masked)"  # replaces a bad cell that is already reported
UNKNOWN_MARKERS = frozenset((
    "x", "×", "?", "??", "*", ".", "…", "...", "n/a", "na", "n.a.", "n.a", "n/d", "nd", "n.d.", "nr", "n/r",
    "nan", "<na>", "null", "missing", "unknown", "not available", "not reported", "not tested", "k.a.",
    "pending", "tbd", "#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
    MASKED_CELL,
))  # fmt: skip
MAX_MAGNITUDE = 1e15
UNCACHED_FORMULA = "=(formula)"  # the cell text of a formula that was saved without its result
UNCERTAINTY_PATTERN = re.compile(r"(?<=[\d%]) ?\(? ?(?:±|\+ ?/ ?[-−]|\+-) ?[.,]?\d[\d.,]*\)?")

_PLAIN_NUMBER_PATTERN = re.compile(r"-?(?:\d+|\d+\.\d{1,2}|\d+\.\d{4,}|0\.\d+)", re.ASCII)
_FORMATTED_NUMBER_PATTERN = re.compile(
    r"'?([-+]?) ?([.,]?\d(?:[\d.,'’ ]*\d)?\.?)(e[-+]?\d+)? ?(%|[^\W\d]\S*)?"
)
_DIGIT_PATTERN_BY_MARK = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}([{other}'’ ])(?:\d{{3}}\1|(?:\d{{2}}\1)+)?(?:\d{{3}}\1)*\d{{3}})"
        rf"(?:[{mark}]\d*)?"
    )
    for mark, other in (".,", ",.")
}


class ParsedNumber(NamedTuple):
    """A cell's value under each decimal mark; NaN if the cell is invalid under that mark."""

    point_value: float
    comma_value: float
    suffix: str = ""

    @property
    def decimal_mark(self) -> str:
        """The only decimal mark under which the cell is valid; "" if it is valid under both."""
        return "," if math.isnan(self.point_value) else "." if math.isnan(self.comma_value) else ""

    @property
    def is_ambiguous(self) -> bool:
        return not self.decimal_mark and self.point_value != self.comma_value

    def get_value(self, mark: str) -> float:
        return self.comma_value if (self.decimal_mark or mark) == "," else self.point_value


def parse_number(cell: str | float) -> ParsedNumber | None:
    if isinstance(cell, float):
        return ParsedNumber(cell, cell) if abs(cell) < MAX_MAGNITUDE else None
    if len(cell) < 15 and _PLAIN_NUMBER_PATTERN.fullmatch(cell):
        return ParsedNumber(float(cell), math.nan if "." in cell else float(cell))
    if len(cell) > 100:
        return None
    match = _FORMATTED_NUMBER_PATTERN.fullmatch(_normalize_number_text(cell))
    if match is None:
        return None
    sign, digits, exponent, suffix = match.groups(default="")
    values = [_parse_digits(sign, digits, exponent, mark) for mark in ".,"]
    return (
        ParsedNumber(values[0], values[1], suffix)
        if any(abs(value) < MAX_MAGNITUDE for value in values)
        else None
    )


def _normalize_number_text(cell: str) -> str:
    text = normalize_cell(cell).casefold().replace("−", "-").replace("–", "-").replace("٫", ".")
    text = text[2:-1] if text.startswith('="') and text.endswith('"') else text
    if "±" in text or "+" in text:
        text = UNCERTAINTY_PATTERN.sub("", text, count=1).replace("%%", "%")
    if text.isascii():
        return text
    # Normalize only full-width forms, so that a superscript ² does not become a digit.
    return "".join(
        unicodedata.normalize("NFKC", character) if character > "\uff00" else character for character in text
    )


def _parse_digits(sign: str, digits: str, exponent: str, mark: str) -> float:
    if not _DIGIT_PATTERN_BY_MARK[mark].fullmatch(digits):
        return math.nan
    integer_part, _, fraction = digits.partition(mark)
    return float(f"{sign}{''.join(filter(str.isdigit, integer_part)) or 0}.{fraction}{exponent}")


def looks_numeric(cell: str | float) -> bool:
    number = parse_number(cell)
    return number is not None and number.suffix in ("", "%")


def is_empty(cell: str | float) -> bool:
    """Return whether `cell` is blank or a missing-value marker."""
    return isinstance(cell, str) and (
        casefold_cell(cell) in BLANK_MARKERS or casefold_cell(cell) in UNKNOWN_MARKERS
    )


def casefold_cell(cell: str | float) -> str:
    return normalize_cell(cell).casefold()


def collect_decimal_marks(numbers: Iterable[ParsedNumber | None]) -> set[str]:
    return {number.decimal_mark for number in numbers if number is not None} - {""}
