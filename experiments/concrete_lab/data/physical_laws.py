"""Monotonicity laws of concrete: strength decreases with water content and does not decrease with age."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from concrete_lab.data.dataset import BINDER_CLASSES, Dataset
from concrete_lab.data.features import divide_safely
from concrete_lab.utils.array_types import FloatArray

_WATER_RATIO_PATTERN = re.compile(
    r"(?<![a-z])w(?:ater|eff)?[ /_.:–-]*(?:to[ _-]*)?(?:[bcpz]m?|binder|cement[a-z]*|powder)"
    r"(?:ratio|r)?(?![a-z])|水胶比|水灰比"
)


def find_water_ratio_columns(dataset: Dataset) -> list[int]:
    """Return the indices of the numeric descriptors named like W/B or water-cement ratio."""
    return [
        index
        for index, column in enumerate(dataset.columns)
        if column.role == "descriptor"
        and not column.categories
        and _WATER_RATIO_PATTERN.search(column.name.lower())
    ]


def find_water_columns(dataset: Dataset) -> list[int]:
    """Return the indices of the columns that are proportional to the water content."""
    return dataset.get_material_indices("water") + find_water_ratio_columns(dataset)


def find_age_columns(dataset: Dataset) -> list[int]:
    return [index for index, column in enumerate(dataset.columns) if column.role == "age"]


def compute_constituent_water_binder(dataset: Dataset) -> FloatArray | None:
    """Return water/binder from the constituents, or None if either is undeclared."""
    if dataset.get_material_indices("water") and dataset.get_material_indices(*BINDER_CLASSES):
        return divide_safely(dataset.compute_mass("water"), dataset.compute_mass(*BINDER_CLASSES))
    return None


def compute_water_binder_ratio(dataset: Dataset) -> FloatArray | None:
    """Return water/binder from the constituents, else the first water ratio column, else None."""
    if (ratio := compute_constituent_water_binder(dataset)) is not None:
        return ratio
    return next((dataset.values[:, index] for index in find_water_ratio_columns(dataset)), None)


@dataclass(frozen=True)
class MonotonicLaw:
    name: str
    find_columns: Callable[[Dataset], list[int]]  # returns [] if the law does not apply
    direction: int  # sign of the change in strength as those columns increase
    perturbation_factor: float  # multiplier used to test the law

    def perturb_inputs(self, dataset: Dataset, factor: float | FloatArray | None = None) -> Dataset:
        """Return `dataset` with this law's columns multiplied by `factor` (default `perturbation_factor`)."""
        values = dataset.values.astype(float)
        values[:, self.find_columns(dataset)] *= np.reshape(
            self.perturbation_factor if factor is None else factor, (-1, 1)
        )
        return replace(dataset, values=values)


WATER_LAW = MonotonicLaw("water", find_water_columns, -1, 1.05)
AGE_LAW = MonotonicLaw("age", find_age_columns, 1, 2.0)
MONOTONIC_LAWS = (WATER_LAW, AGE_LAW)
