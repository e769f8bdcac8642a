"""Console output of `concrete fit`, `predict`, `calibrate` and `trials`."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from concrete_cli.console import make_table, print_message, print_text, sanitize_text, stdout_console
from concrete_lab.saved_model.model import SavedModel
from concrete_lab.saved_model.prediction_tables import format_prediction_csv
from concrete_lab.stats.conformal import format_level
from concrete_lab.utils.text import format_count, format_list, format_number

if TYPE_CHECKING:
    import pandas as pd

MAX_NOTE_COUNT = 6


def show_model(model: dict[str, Any]) -> None:
    sizes = [format_count(model["rows"], "row"), format_count(model["mixes"], "mix")]
    if model["sources"]:
        sizes.append(format_count(model["sources"], "source"))
    print_text(f"{model['model']} for {model['target']}: {model['dataset']}, {', '.join(sizes)}", "bold")

    score_rows = []
    for row in model["validation"]:
        scores = (
            "undefined" if row[name] is None else format_number(row[name]) for name in ("rmse", "mae", "r2")
        )
        score_rows.append([row["question"], *scores, f"{row['groups']:,} {row['group_noun']}"])
    rmse_heading = f"RMSE ({model['unit']})" if model["unit"] else "RMSE"
    _print_table("cross-validated for", [rmse_heading, "MAE", "R²", "from"], score_rows)
    input_rows = [[row["name"], _format_input_range(row), row["unit"]] for row in model["inputs"]]
    _print_table("input", ["tested", "unit"], input_rows)

    show_sentences(model["notes"][:MAX_NOTE_COUNT])
    if (hidden_count := len(model["notes"]) - MAX_NOTE_COUNT) > 0:
        print_text(f"{format_count(hidden_count, 'more note')}: see --json.", "dim")


def _format_input_range(row: dict[str, Any]) -> str:
    return (
        format_list(row["categories"], 4) if row["categories"] else f"{row['low']:.6g} to {row['high']:.6g}"
    )


def _print_table(label_heading: str, headings: list[str], rows: list[list[str]]) -> None:
    stdout_console.print(
        make_table([label_heading], headings, rows, wrap_values=True, collapse_padding=False)
    )
    print_text()


def show_sentences(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        print_text(sentence, soft_wrap=True)


def print_csv(frame: pd.DataFrame) -> None:
    content = format_prediction_csv(frame)
    sys.stdout.buffer.write(sanitize_text(content.decode()).encode() if sys.stdout.isatty() else content)
    sys.stdout.flush()


def show_saved_path(path: Path, model: SavedModel) -> None:
    rows = format_count(len(model.data), "trial result" if model.is_pretrained else "training row")
    print_message(f"Saved {path}. It contains the {rows}, so share it only as you would share them.")


def show_prediction_notes(model: SavedModel, frame: pd.DataFrame, level: float, bound: float) -> None:
    metadata = model.data.metadata
    subject = metadata.target
    if metadata.target_unit not in metadata.target:
        subject += f" in {metadata.target_unit}"
    if metadata.basis:
        subject += f", on {metadata.basis}"
    if model.lab:
        subject += f", calibrated for {model.lab}"
    print_message(
        f"{subject}: {format_level(level)} interval for {' or '.join(frame['interval'].unique())}; "
        f"lower_bound is one-sided, at {format_level(1 - bound)}."
    )
    for note in frame.attrs["notes"]:
        print_message(note, "yellow")
    if outside_count := int((~frame["in_domain"]).sum()):
        rows = f"{outside_count:,} of {format_count(len(frame), 'row')}"
        print_message(f"Outside the tested domain, where no interval can be relied on: {rows}.", "yellow")
