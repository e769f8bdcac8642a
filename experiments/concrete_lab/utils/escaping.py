"""Escaping of user text for spreadsheets and LaTeX. Every writer and reader shares it."""

import re

LATEX_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# Text that already starts with apostrophes is escaped too, which makes the escaping reversible.
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text`."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`. Any other leading apostrophe, as in `'quoted`, is data."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text
