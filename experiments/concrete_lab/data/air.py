"""Strength derating for entrained air, for models without an air content input.

The output tables of a design with entrained air have the column `ADDED_AIR_COLUMN`. The model only receives
the equivalent mix without that air, in prediction and in calibration, so the derating is applied exactly
once.
"""

import re
from dataclasses import replace

import numpy as np

from concrete_lab.config.schema.mix_design import ENTRAPPED_AIR_FRACTION
from concrete_lab.data.dataset import Dataset
from concrete_lab.data.readers.column_parsing import read_numbers
from concrete_lab.data.readers.table import InputTable
from concrete_lab.data.units import MPA_PER_UNIT
from concrete_lab.utils.array_types import FloatArray

ADDED_AIR_COLUMN = "added air (%)"  # percentage points above the air content of the training rows
STRENGTH_LOSS_PER_POINT = 0.05  # at equal water/binder, compounded for each percentage point of air
MAX_ADDED_AIR = 10.0  # percentage points; the rule is for air-entrained concrete, not for foamed concrete
DERATING_NOTE = (
    f"The model has no input for air, so each percentage point of '{ADDED_AIR_COLUMN}' derates the strength "
    f"by {STRENGTH_LOSS_PER_POINT:.0%}. Trial results are stored as the equivalent mix without that air."
)
_AIR_TERM = r"(?:air(?! (?:entr|dr|cur|temp))|luft(?:poren)?gehalt)"
# Any mention suffices to flag an unused column, but a design only sets an input that is named exactly.
AIR_MENTION_PATTERN = re.compile(rf"\b{_AIR_TERM}\b")
_AIR_INPUT_PATTERN = re.compile(
    rf"(?:(?:total|fresh|entrained|measured|added) ?)?{_AIR_TERM} ?(?:content|voids?|volume)?"
    r"(?: ?(?:pct|percent|vol))?"
)


def find_air_column(dataset: Dataset) -> int | None:
    """Return the index of the numeric input that holds the air content, or None."""
    for index, column in enumerate(dataset.columns):
        words = re.sub(r"[\W_]+", " ", column.name).casefold().strip()
        if (
            column.role in ("descriptor", "condition")
            and not column.categories
            and _AIR_INPUT_PATTERN.fullmatch(words)
        ):
            return index
    return None


def needs_air_derating(dataset: Dataset) -> bool:
    """Return whether the target of `dataset` is a strength and no input has a varying air content."""
    if dataset.metadata.target_unit not in MPA_PER_UNIT or dataset.metadata.target_unit == "GPa":
        return False
    index = find_air_column(dataset)
    return index is None or not np.nanmax(dataset.values[:, index]) > np.nanmin(dataset.values[:, index])


def compute_air_factor(added_air: float | FloatArray) -> FloatArray:
    """Return the fraction of the strength that remains with `added_air` percentage points of air."""
    return np.asarray((1 - STRENGTH_LOSS_PER_POINT) ** added_air)


def compute_amount_scale(added_air: float | FloatArray) -> FloatArray:
    """Return the factor by which the amounts per m³ grow when `added_air` percentage points are removed."""
    return np.asarray((1 - ENTRAPPED_AIR_FRACTION) / (1 - ENTRAPPED_AIR_FRACTION - added_air / 100))


def remove_added_air(dataset: Dataset, added_air: float | FloatArray) -> Dataset:
    """Return `dataset` with the amounts and strengths of the same proportions without `added_air`."""
    is_amount = [column.material is not None for column in dataset.columns]
    values = np.where(
        is_amount, dataset.values * compute_amount_scale(added_air).reshape(-1, 1), dataset.values
    )
    return replace(dataset, values=values, target=dataset.target / compute_air_factor(added_air))


def read_added_air(table: InputTable) -> FloatArray:
    """Return the table's `ADDED_AIR_COLUMN`, with 0 for a blank cell."""
    added_air = np.nan_to_num(read_numbers(table, ADDED_AIR_COLUMN, unit="%"))
    if (is_invalid := (added_air < 0) | (added_air > MAX_ADDED_AIR)).any():
        problem = (
            f"is not between 0 and {MAX_ADDED_AIR:g}. Give the percentage points of air above that of the "
            "model's training mixes."
        )
        raise table.make_cell_error(ADDED_AIR_COLUMN, int(is_invalid.argmax()), problem)
    return added_air
