"""The trial results inside a calibrated model: their table, and the check that no save drops them."""

from collections.abc import Hashable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from concrete_lab.data.dataset import Dataset
from concrete_lab.data.units import to_file_units
from concrete_lab.errors import InputError
from concrete_lab.saved_model.storage.general_file import deserialize_general_state, is_general_file
from concrete_lab.saved_model.storage.model_file import is_saved_model, open_archive
from concrete_lab.utils.array_types import FloatArray
from concrete_lab.utils.text import format_count, make_name_key

TRIAL_INDEX_NAME = "trial"


def tabulate_trials(trials: Dataset, target_name: str) -> pd.DataFrame:
    """Return the trial results in the units of the training file, indexed by trial number from 1."""
    index_name = TRIAL_INDEX_NAME
    frame = _tabulate_rows(trials, to_file_units(trials.values, trials.columns))
    frame[target_name] = trials.target.round(9)
    while index_name in map(make_name_key, frame.columns):
        index_name += "#"
    return frame.set_index(pd.RangeIndex(1, len(trials) + 1, name=index_name))


def check_trials_preserved(path: Path, data: Dataset, discard_hint: str) -> None:
    """Raise InputError if the model at `path` holds trial results that `data` lacks.

    `discard_hint` tells the user how to discard them, such as the option to pass.
    """
    if not is_saved_model(path):
        return
    with open_archive(path) as (header, _):
        if not header.get("lab"):
            return
    trials = _read_trials(path)
    names = trials.column_names
    preserved = set(_iterate_row_keys(data, names)) if {*names} <= {*data.column_names} else set()
    if lost_count := sum(key not in preserved for key in _iterate_row_keys(trials, names)):
        raise InputError(
            f"{path} holds {format_count(len(trials), 'trial result')}, and replacing it would lose "
            f"{lost_count:,}. Write to another file. To add results, calibrate {path} itself; "
            f"to discard them, {discard_hint}."
        )


def _read_trials(path: Path) -> Dataset:
    if is_general_file(path):
        return deserialize_general_state(path)[0].data
    from concrete_lab.saved_model.storage.serialization import deserialize_state

    return deserialize_state(path).trials


def _tabulate_rows(rows: Dataset, values: FloatArray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            column.name: cells.round(9)
            if column.categories is None
            else [None if np.isnan(code) else column.categories[int(code)] for code in cells]
            for column, cells in zip(rows.columns, values.T, strict=True)
        }
    )


def _iterate_row_keys(rows: Dataset, names: list[str]) -> Iterator[Hashable]:
    """Return a hashable key for each row. It uses labels, since category codes differ between models."""
    cells = _tabulate_rows(rows, rows.values)[names].astype(object)
    inputs = cells.where(cells.notna(), None).itertuples(index=False, name=None)
    return zip(inputs, rows.target.round(9).tolist(), strict=True)
