"""Checks that a dataset suits the model type `general`, which run before any fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from concrete_lab.data.dataset import Dataset, format_rows
from concrete_lab.data.units import MPA_PER_UNIT
from concrete_lab.models.estimators.general.datasets import convert_dataset
from concrete_lab.models.estimators.general.inputs import Mixes
from concrete_lab.models.estimators.general.model import MAX_STRENGTH
from concrete_lab.models.estimators.monotone.calibration import MAX_TRIAL_COUNT
from concrete_lab.models.estimators.monotone.kernels import find_unique_rows


def convert_incomplete_dataset(dataset: Dataset) -> tuple[Mixes, list[str]]:
    """Like `convert_dataset`, with placeholders for missing values. The result is not for prediction."""
    placeholders = np.array([column.role == "age" for column in dataset.columns], dtype=float)
    placeholders[dataset.get_material_indices("water")] = 1.0
    values = np.where(np.isnan(dataset.values), placeholders, dataset.values)
    return convert_dataset(replace(dataset, values=values))


def check_dataset(dataset: Dataset, features: Sequence[str], use_source: bool) -> None:
    """Raise a ValueError with the remedy unless the general model can calibrate on and predict `dataset`."""
    target, unit = dataset.metadata.target, dataset.metadata.target_unit
    if unit not in MPA_PER_UNIT:
        raise ValueError(f"general predicts compressive strength, not '{target}'. Use the type auto.")
    if (is_too_strong := dataset.target * MPA_PER_UNIT[unit] > MAX_STRENGTH).any():
        raise ValueError(
            f"'{target}' exceeds {MAX_STRENGTH:g} MPa in {format_rows(dataset.row[is_too_strong])}. "
            "Set its unit under `dataset.units`, or use the type auto."
        )
    positive_inputs = {"age": dataset.age}
    if dataset.get_material_indices("water"):
        positive_inputs["water"] = dataset.compute_mass("water")
    for name, values in positive_inputs.items():
        if values is not None and (values <= 0).any():
            rows = format_rows(dataset.row[values <= 0])
            raise ValueError(f"general requires positive {name}, unlike {rows}. Correct or filter them.")
    mixes, unused_columns = convert_incomplete_dataset(dataset)
    if omitted := [name for name in dataset.column_names if name not in (*features, *unused_columns)]:
        raise ValueError(f"general needs every constituent and the age. Add '{omitted[0]}' to `features`.")
    laboratories = dataset.source if use_source else np.zeros(len(dataset), dtype=int)
    first_rows, _ = find_unique_rows(np.column_stack([laboratories, np.nan_to_num(mixes.masses), mixes.age]))
    if (count := np.unique(laboratories[first_rows], return_counts=True)[1].max()) > MAX_TRIAL_COUNT:
        raise ValueError(
            f"one laboratory has {count:,} distinct combinations of mix and age, and general calibrates on "
            f"at most {MAX_TRIAL_COUNT:,}. Use the type auto."
        )
