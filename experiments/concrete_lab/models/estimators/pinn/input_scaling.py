"""The network's dimensionless inputs."""

from dataclasses import dataclass, replace

import numpy as np

from concrete_lab.data.dataset import BINDER_CLASSES, Dataset
from concrete_lab.data.features import MIN_AGE_DAYS, divide_safely
from concrete_lab.preprocessing.transformers import MatrixEncoder
from concrete_lab.utils.array_types import FloatArray

STANDARD_AGE = 28.0  # days
EXTRAPOLATION_MARGIN = 0.5  # inputs are clipped this many standard deviations outside the training range
OUTLIER_FENCE = 2.0  # training values are clipped this many widths outside the 2nd-98th percentile range


def make_dimensionless(dataset: Dataset) -> Dataset:
    """Divide masses by the binder mass and take log(age / 28), so that water changes only one input."""
    values = dataset.values.astype(float)
    mass_indices = [index for index, column in enumerate(dataset.columns) if column.material]
    binder_indices = dataset.get_material_indices(*BINDER_CLASSES)
    for index in mass_indices if binder_indices else ():
        values[:, index] = divide_safely(values[:, index], dataset.compute_mass(*BINDER_CLASSES))
    if len(binder_indices) == 1:  # its fraction of the binder would be constant
        values[:, binder_indices[0]] = dataset.compute_mass(*BINDER_CLASSES)
    for index, column in enumerate(dataset.columns):
        if column.role == "age":
            values[:, index] = np.log(np.maximum(values[:, index], MIN_AGE_DAYS) / STANDARD_AGE)
    return replace(dataset, values=values)


@dataclass(frozen=True)
class InputScaler:
    """Standardizes and clips the dimensionless features."""

    encoder: MatrixEncoder
    low: FloatArray
    high: FloatArray

    @classmethod
    def fit(cls, dataset: Dataset) -> InputScaler:
        encoder = MatrixEncoder.fit(make_dimensionless(dataset), "median", None)
        matrix = encoder.transform(make_dimensionless(dataset))
        # Clip outliers, so that one misplaced decimal point does not dominate a column's scale.
        lower, upper = np.quantile(matrix, [0.02, 0.98], axis=0)
        fence = np.where(upper > lower, OUTLIER_FENCE * (upper - lower), np.inf)
        matrix = np.clip(matrix, lower - fence, upper + fence)
        mean, std = matrix.mean(axis=0), matrix.std(axis=0)
        is_varying = std > 1e-9 * abs(mean)
        encoder = replace(encoder, offset=mean, scale=np.where(is_varying, std, 1.0))
        z_scores = (matrix - mean) / encoder.scale
        margins = EXTRAPOLATION_MARGIN * is_varying
        return cls(encoder, z_scores.min(axis=0) - margins, z_scores.max(axis=0) + margins)

    def transform(self, dataset: Dataset) -> FloatArray:
        return np.clip(self.encoder.transform(make_dimensionless(dataset)), self.low, self.high)
