"""Collocation points: synthetic mixes in the training domain, at which the physics loss is evaluated."""

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.data.physical_laws import AGE_LAW, WATER_LAW, compute_water_binder_ratio

POINT_COUNT = 4096
EXTRAPOLATION_MARGIN = 0.5  # beyond either of two interpolated mixes, as a fraction of their distance
SWAP_PROBABILITY = 0.25  # of replacing a value with that of a third mix
WATER_STEP = 1.05
AGE_STEP = 1.25


def sample_collocation_points(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Interpolate random pairs of mixes, then resample water/binder and age over the training range."""
    first, second = dataset.values[rng.integers(len(dataset), size=(2, POINT_COUNT))]
    fractions = rng.uniform(-EXTRAPOLATION_MARGIN, 1 + EXTRAPOLATION_MARGIN, (POINT_COUNT, 1))
    values = first + fractions * np.nan_to_num(second - first)
    is_categorical = np.array([column.categories is not None for column in dataset.columns])
    values = np.where(is_categorical, first, values)
    # New sources combine materials in ways that interpolation does not reach.
    swapped_values = np.take_along_axis(dataset.values, rng.integers(len(dataset), size=values.shape), axis=0)
    values = np.where(rng.random(values.shape) < SWAP_PROBABILITY, swapped_values, values)
    values = np.clip(values, np.fmin.reduce(dataset.values), np.fmax.reduce(dataset.values))
    points = dataset.new_rows(np.where(np.isnan(values), first, values))
    for law, get_quantity in ((WATER_LAW, compute_water_binder_ratio), (AGE_LAW, lambda mixes: mixes.age)):
        observed, current = get_quantity(dataset), get_quantity(points)
        if observed is None or current is None or not len(observed := observed[observed > 0]):
            continue
        # Half follow the data and half are log-uniform, so that the ends of the range are covered.
        low, high = observed.min(), observed.max() * law.perturbation_factor
        log_uniform = np.exp(rng.uniform(np.log(low), np.log(high), POINT_COUNT))
        sampled = np.where(rng.random(POINT_COUNT) < 0.5, log_uniform, rng.choice(observed, POINT_COUNT))
        factors = np.divide(sampled, current, out=np.ones(POINT_COUNT), where=current > 0)
        points = law.perturb_inputs(points, factors)
    return points


def make_stencil(points: Dataset) -> dict[str, Dataset]:
    """Return `points` and their perturbations for finite differences, which also cover derived features."""
    stencil = {"center": points}
    if WATER_LAW.find_columns(points):
        stencil["water_step"] = WATER_LAW.perturb_inputs(points, WATER_STEP)
    if AGE_LAW.find_columns(points):
        stencil["age_step"] = AGE_LAW.perturb_inputs(points, AGE_STEP)
        stencil["double_age_step"] = AGE_LAW.perturb_inputs(points, AGE_STEP**2)
    return stencil
