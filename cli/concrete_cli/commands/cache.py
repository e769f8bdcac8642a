"""`concrete cache`."""

from enum import StrEnum
from typing import Annotated

import typer

from concrete_cli.options import JsonFlag


class CacheAction(StrEnum):
    info = "info"
    clear = "clear"


def command(
    action: Annotated[CacheAction, typer.Argument(case_sensitive=False)], as_json: JsonFlag = False
) -> None:
    """Show or clear the fit cache."""
    from concrete_cli.console import print_json, print_message, print_text
    from concrete_lab.execution.cache import DiskCache

    cache = DiskCache()
    usage = cache.get_usage()
    usage_text = f"{usage.entry_count:,} entries, {usage.size_bytes / 1e6:,.1f} MB"
    if action is CacheAction.clear:
        cache.clear()
        print_message(f"Removed {usage_text}. Downloaded data sets are kept.")
    elif as_json:
        print_json(
            {
                "folder": str(usage.directory),
                "entries": usage.entry_count,
                "bytes": usage.size_bytes,
                "limit": usage.limit_bytes,
            }
        )
    else:
        print_text(
            f"{usage.directory}\n{usage_text} of at most {usage.limit_bytes / 1e6:,.0f} MB", soft_wrap=True
        )
