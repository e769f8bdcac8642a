"""The volume constraint: constituents are in kg/m³, so their absolute volumes sum to about 1 m³."""

from dataclasses import replace

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.data.features import divide_safely
from concrete_lab.utils.array_types import FloatArray

PLAUSIBLE_VOLUME_RANGE = (0.92, 1.05)  # m³; allows for entrained air and for atypical densities
COMPLETE_MIX_VOLUME_RANGE = (0.85, 1.15)  # m³; the median of a dataset that declares every constituent


def compute_absolute_volume(dataset: Dataset) -> FloatArray:
    """Return each row's volume of solids and water in m³/m³; NaN where a mass is missing."""
    volumes = [
        dataset.values[:, index] / column.material.density
        for index, column in enumerate(dataset.columns)
        if column.material
    ]
    return np.sum(volumes, axis=0) if volumes else np.full(len(dataset), np.nan)


def rescale_to_unit_volume(synthetic: Dataset, real: Dataset) -> Dataset:
    """Scale the masses of each `synthetic` row into the volume range of `real`, preserving proportions."""
    real_volumes = compute_absolute_volume(real)
    if not len(real_volumes := real_volumes[real_volumes > 0]):
        return synthetic
    bounds = np.array([real_volumes.min(), real_volumes.max()])
    if COMPLETE_MIX_VOLUME_RANGE[0] < np.median(real_volumes) < COMPLETE_MIX_VOLUME_RANGE[1]:
        bounds = np.clip(bounds, *PLAUSIBLE_VOLUME_RANGE)
    volumes = compute_absolute_volume(synthetic)
    factors = np.nan_to_num(divide_safely(np.clip(volumes, *bounds), volumes), nan=1.0)
    is_mass = [column.material is not None for column in synthetic.columns]
    values = synthetic.values.copy()
    values[:, is_mass] = np.maximum(values[:, is_mass], 0) * factors[:, None]
    return replace(synthetic, values=values)
