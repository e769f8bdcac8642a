"""Atomic writing of a model file, which may replace only another saved model."""

import os
from collections.abc import Iterable
from pathlib import Path

from concrete_lab.errors import InputError
from concrete_lab.saved_model.storage.model_file import is_saved_model
from concrete_lab.utils.files import write_atomically

_OUTPUT_PATH_HINT = "Choose another name with --out."


def check_output_path(path: Path, input_paths: Iterable[Path | None] = ()) -> None:
    """Raise `InputError` unless a model may be written to `path`. Call it before a long fit."""
    if os.path.lexists(path):
        if path.is_dir():
            raise InputError(
                f"{path} is a directory. Pass a file to --out, such as {path / 'model.concrete'}."
            )
        if path.exists() and any(
            input_path and input_path.exists() and path.samefile(input_path) for input_path in input_paths
        ):
            raise InputError(
                f"{path} is an input of this command, so it will not be replaced. {_OUTPUT_PATH_HINT}"
            )
        if not is_saved_model(path):
            raise InputError(
                f"{path} exists and is not a model that this release can read, "
                f"so it will not be replaced. {_OUTPUT_PATH_HINT}"
            )
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise InputError(f"{directory} is not a writable directory. {_OUTPUT_PATH_HINT}")


def write_model(path: Path, content: bytes) -> None:
    check_output_path(path)
    write_atomically(path, content)
