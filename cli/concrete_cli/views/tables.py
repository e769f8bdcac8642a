"""Console output of `concrete tables`."""

from pathlib import Path

from concrete_cli.console import print_message

MAX_DRIFT_LINE_COUNT = 20


def show_export_path(name: str, output_directory: Path) -> None:
    print_message(f"The tables of {name} are in {output_directory}")


def show_drift(name: str, drift: list[str], tolerance: float) -> None:
    if not drift:
        print_message(f"The tables of {name} agree, within {tolerance:g}.")
        return
    print_message(f"The tables of {name} have drifted (tolerance {tolerance:g}):", "red")
    for line in drift[:MAX_DRIFT_LINE_COUNT]:
        print_message(f"  {line}")
    if len(drift) > MAX_DRIFT_LINE_COUNT:
        print_message(f"  and {len(drift) - MAX_DRIFT_LINE_COUNT:,} more")
