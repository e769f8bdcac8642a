"""Sampling of synthetic rows. Each copies a real row, its template, and resamples the continuous columns.

The template fixes the discrete properties: which constituents are present, categories, missing values, the
age, and inputs with few levels, such as a curing temperature.
"""

from dataclasses import replace

import numpy as np

from concrete_lab.config.schema.preprocessing import AugmentationConfig
from concrete_lab.data.dataset import NO_SOURCE, SYNTHETIC_ROW, Dataset
from concrete_lab.data.physical_laws import find_water_ratio_columns
from concrete_lab.preprocessing.augmentation.ratio_constraints import (
    RatioConstraint,
    apply_ratio_constraints,
    find_ratio_constraints,
)
from concrete_lab.preprocessing.augmentation.volume import rescale_to_unit_volume
from concrete_lab.preprocessing.transformers import MatrixEncoder
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

MAX_DISCRETE_LEVELS = 8  # an input with at most this many distinct values is treated as discrete


def synthesize_rows(dataset: Dataset, config: AugmentationConfig, seed: int) -> Dataset:
    rng = np.random.default_rng(seed)
    row_count = max(1, round(config.ratio * len(dataset)))
    template_indices = np.resize(rng.permutation(len(dataset)), row_count)
    templates = dataset.take(template_indices)
    constraints = find_ratio_constraints(dataset)
    is_continuous = _find_continuous_columns(dataset, constraints)
    values = templates.values.astype(float)
    synthetic = replace(
        templates,
        sample=np.zeros(row_count, dtype=int),
        row=np.full(row_count, SYNTHETIC_ROW),
        mix=dataset.mix.max() + 1 + np.arange(row_count),
    )
    if config.is_gan:
        discrete_indices = [
            index for index in np.flatnonzero(~is_continuous).tolist() if index not in constraints
        ]
        conditions = _encode_conditions(dataset, discrete_indices)
        values[:, is_continuous], target = _generate_gan_values(
            dataset, is_continuous, conditions, template_indices, config, rng
        )
        no_source = np.full(row_count, NO_SOURCE)  # the GAN is not conditioned on the source
        synthetic = replace(synthetic, target=target, source=no_source, source_group=no_source)
    else:
        values[:, is_continuous] *= np.exp(rng.normal(0, config.noise, (row_count, is_continuous.sum())))
        # Inputs other than masses can have natural bounds (percentages), so clip them to the observed range.
        is_bounded = [column.material is None for column in dataset.columns]
        real: FloatArray = dataset.values[:, is_bounded]
        low: FloatArray = np.fmin.reduce(real)
        high: FloatArray = np.fmax.reduce(real)
        values[:, is_bounded] = values[:, is_bounded].clip(low, high)
    synthetic = rescale_to_unit_volume(replace(synthetic, values=values), dataset)
    return apply_ratio_constraints(synthetic, templates, constraints)


def _find_continuous_columns(dataset: Dataset, constraints: dict[int, RatioConstraint]) -> BoolArray:
    def is_continuous(index: int) -> bool:
        column = dataset.columns[index]
        if column.categories is not None or column.role == "age" or index in constraints:
            return False
        if column.material or index in find_water_ratio_columns(dataset):
            return True
        return len(np.unique(dataset.values[:, index])) > MAX_DISCRETE_LEVELS

    return np.array([is_continuous(index) for index in range(len(dataset.columns))])


def _generate_gan_values(
    dataset: Dataset,
    is_continuous: BoolArray,
    conditions: FloatArray,
    template_indices: IntArray,
    config: AugmentationConfig,
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Return the continuous columns and the target. Normal scores keep them within the observed range."""
    from concrete_lab.preprocessing.augmentation.gan import sample_from_gan

    real: FloatArray = np.column_stack([dataset.values[:, is_continuous], dataset.target])
    is_present: BoolArray = np.isfinite(real) & (real != 0)
    is_present[:, -1] = True
    scores = np.zeros_like(real)
    for index, mask in enumerate(is_present.T):
        scores[mask, index] = _compute_normal_scores(real[mask, index])
    is_optional = is_present.any(axis=0) & ~is_present.all(axis=0)
    conditions = np.column_stack([2.0 * is_present[:, is_optional] - 1, conditions])
    sampled_scores = sample_from_gan(scores, is_present, conditions, template_indices, config, rng)
    values = real[template_indices]
    for index, mask in enumerate(is_present.T):
        if (template_mask := mask[template_indices]).any():
            order: IntArray = np.flatnonzero(mask)[np.argsort(real[mask, index])]
            values[template_mask, index] = np.interp(
                sampled_scores[template_mask, index], scores[order, index], real[order, index]
            )
    return values[:, :-1], values[:, -1]


def _compute_normal_scores(values: FloatArray) -> FloatArray:
    from scipy.special import ndtri

    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(counts) - counts / 2) / len(values))[inverse]


def _encode_conditions(dataset: Dataset, column_indices: list[int]) -> FloatArray:
    """Return the normal scores of the encoded columns at `column_indices`, which condition the GAN."""
    if not column_indices:
        return np.empty((len(dataset), 0))
    columns = tuple(dataset.columns[index] for index in column_indices)
    subset = replace(dataset, columns=columns, values=dataset.values[:, column_indices])
    matrix = MatrixEncoder.fit(subset, "median", None).transform(subset)
    return np.column_stack([_compute_normal_scores(values) for values in matrix.T])
