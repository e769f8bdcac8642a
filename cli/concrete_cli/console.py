"""Console output: data goes to stdout, messages go to stderr, and no text is parsed as markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")

stdout_console = Console(markup=False, highlight=False, emoji=False)
stderr_console = Console(markup=False, highlight=False, emoji=False, stderr=True)


def sanitize_text(text: object) -> str:
    """Replace the control characters in `text` that a terminal would interpret."""
    return _CONTROL_CHARACTERS.sub("\ufffd", str(text))


def print_text(text: str = "", style: str | None = None, *, soft_wrap: bool = False) -> None:
    """Print sanitized `text` to stdout."""
    stdout_console.print(sanitize_text(text), style=style, soft_wrap=soft_wrap)


def print_message(message: str, style: str | None = None) -> None:
    """Print a sanitized `message` to stderr, unwrapped so that paths and URLs can be copied."""
    stderr_console.print(sanitize_text(message), style=style, soft_wrap=True)


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, indent=1) + "\n")


def make_table(
    label_headings: Sequence[str],
    value_headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    wrap_values: bool = False,
    **table_options: Any,
) -> Table:
    """Return a sanitized table of left-aligned label columns and right-aligned value columns.

    `table_options` override the default arguments of `rich.table.Table`.
    """
    defaults: dict[str, Any] = {
        "box": box.SIMPLE_HEAD,
        "show_edge": False,
        "pad_edge": False,
        "collapse_padding": True,
    }
    table = Table(**defaults | table_options)
    for heading in label_headings:
        table.add_column(sanitize_text(heading), overflow="fold")
    for heading in value_headings:
        table.add_column(
            sanitize_text(heading),
            justify="right",
            overflow="fold" if wrap_values else "ellipsis",
            no_wrap=not wrap_values,
        )
    for row in rows:
        table.add_row(*map(sanitize_text, row))
    return table


def print_definition_list(items: Iterable[tuple[str | Text, str | Text]], term_style: str = "bold") -> None:
    """Print (term, description) `items` in two columns. The caller sanitizes styled `Text` cells."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style=term_style, no_wrap=True)
    table.add_column(overflow="fold")
    for item in items:
        table.add_row(*(cell if isinstance(cell, Text) else sanitize_text(cell) for cell in item))
    stdout_console.print(table)
