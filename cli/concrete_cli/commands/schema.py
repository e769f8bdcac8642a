"""`concrete schema`."""


def command() -> None:
    """Print the JSON Schema of configs, for editors."""
    from concrete_cli.console import print_json
    from concrete_lab.runner.catalog import build_config_schema

    print_json(build_config_schema())
