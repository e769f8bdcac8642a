"""Text normalization for comparisons, and formatting for messages."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from concrete_lab.utils.escaping import unescape_formula

MAX_DISPLAY_LENGTH = 60  # characters of a cell in a message
_INVISIBLE_CHARACTERS = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x9f\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]"
)


def normalize_cell(cell: object) -> str:
    """Return `cell` as one line with collapsed whitespace. The float 2018.0 becomes '2018'."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    text = str(cell)
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE_CHARACTERS.sub("", text))
    return " ".join(text.split())


@lru_cache(maxsize=4096, typed=True)  # every column lookup computes the key of its name
def make_comparison_key(text: str) -> str:
    """Normalize `text` to ignore whitespace, case, formula escaping and Unicode variants (³ and 3)."""
    # Other CSV readers keep the escaping, so it can arrive in a data frame, a config or a saved model.
    return unicodedata.normalize("NFKC", unescape_formula(normalize_cell(text))).casefold().replace(" ", "")


def make_name_key(name: str) -> str:
    """Return the comparison key of a column name, so that 'Fly Ash' equals 'fly_ash'."""
    return make_comparison_key(name).replace("_", "")


def make_label_key(label: str) -> str:
    """Return the comparison key of `label`: 'Steam' equals 'steam.', but '1_11' differs from '11_1'."""
    return make_comparison_key(label).rstrip(".")


def strip_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def truncate_text(text: str) -> str:
    return text if len(text) <= MAX_DISPLAY_LENGTH else text[: MAX_DISPLAY_LENGTH - 1] + "…"


def format_count(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("x") else "s")
    return f"{count:,} {noun if count == 1 else plural}"


def format_list(items: Iterable[str], max_items: int = 8) -> str:
    """Join the first `max_items` of `items` with commas, and append the count of the rest."""
    texts = list(items)
    suffix = f" and {len(texts) - max_items:,} more" if len(texts) > max_items else ""
    return ", ".join(texts[:max_items]) + suffix


def format_row_ranges(rows: Iterable[int], max_ranges: int = 8) -> str:
    """Format `rows` as at most `max_ranges` ranges, such as '3, 7-12, 40'."""
    ranges: list[list[int]] = []
    for row in sorted(set(rows)):
        if ranges and row == ranges[-1][1] + 1:
            ranges[-1][1] = row
        else:
            ranges.append([row, row])
    return format_list(
        (str(first) if first == last else f"{first}-{last}" for first, last in ranges), max_ranges
    )


def format_number(value: float, reference: float | None = None) -> str:
    """Format `value` with 0 to 3 decimals, by the magnitude of `reference` (default: `value`)."""
    magnitude = abs(value if reference is None else reference)
    if abs(value) >= 1e7:
        return f"{value:.2e}"
    return f"{value:.{3 if magnitude < 1 else max(0, 2 - int(math.log10(magnitude)))}f}"
