"""`concrete list`."""

from enum import StrEnum
from typing import Annotated

import typer

from concrete_cli.options import JsonFlag


class CatalogKind(StrEnum):
    models = "models"
    datasets = "datasets"
    configs = "configs"
    metrics = "metrics"


def command(
    kind: Annotated[CatalogKind, typer.Argument(case_sensitive=False)], as_json: JsonFlag = False
) -> None:
    """List the models, datasets, configs or metrics."""
    from concrete_cli.console import print_definition_list, print_json
    from concrete_lab.runner.catalog import get_catalog

    entries = get_catalog(kind.value).items()
    if as_json:
        print_json([{"name": name, "description": description} for name, description in entries])
    else:
        print_definition_list(entries)
