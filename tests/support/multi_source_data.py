"""Synthetic laboratories with a known strength law, for the tests of `auto`."""

import numpy as np

from concrete_lab.data.dataset import NO_SOURCE, Column, Dataset
from concrete_lab.data.features import FeatureSet
from concrete_lab.data.materials import MATERIALS
from concrete_lab.models.base import ModelSpec
from concrete_lab.models.pipeline import Pipeline
from concrete_lab.models.registry import get_model_type
from concrete_lab.splits.folds import InnerSplitter

MASS_RANGES = {
    "cement": (220, 480),
    "fly_ash": (0, 160),
    "water": (145, 215),
    "fine": (650, 880),
    "coarse": (600, 1000),
    "recycled_coarse": (0, 400),
}
COLUMNS = (
    *(Column(name, "constituent", material=MATERIALS[name]) for name in MASS_RANGES),
    Column("age", "age"),
)


def make_dataset(values, target, columns=None, source=None, mix=None):
    values, row_numbers = np.asarray(values, dtype=float), np.arange(1, len(values) + 1)
    columns = columns or tuple(Column(f"x{index}", "descriptor") for index in range(values.shape[1]))
    source = np.full(len(values), NO_SOURCE) if source is None else np.asarray(source)
    mix, dates = row_numbers - 1 if mix is None else mix, np.full(len(values), np.nan)
    return Dataset(
        columns, values, np.asarray(target, float), row_numbers, row_numbers, mix, source, source, dates
    )


def make_laboratories(factors=(1.0,), mix_count=30, noise=1.0, efficiency=0.4, seed=0):
    """Return Abrams' law at 7 and 28 days, times each of `factors`. A single laboratory has no source."""
    rng = np.random.default_rng(seed)
    mix = np.repeat(np.arange(mix_count * len(factors)), 2)
    masses = rng.uniform(*np.transpose(list(MASS_RANGES.values())), (mix[-1] + 1, len(MASS_RANGES)))[mix]
    age, source = np.tile([7.0, 28.0], len(mix) // 2), mix // mix_count
    cement, ash, water, *_, recycled = masses.T
    strength = 100 / 6 ** (water / (cement + efficiency * ash)) * (1 - recycled / 3000)
    target = strength * age / (4 + 0.85 * age) * np.array(factors)[source] + rng.normal(0, noise, len(mix))
    return make_dataset(
        np.column_stack([masses, age]), target, COLUMNS, source if len(factors) > 1 else None, mix
    )


def fit_auto(dataset, features="raw", **params):
    pipeline = Pipeline(FeatureSet.from_selection(dataset, features, {}))
    return pipeline.fit(ModelSpec(get_model_type("auto"), params, 0), dataset, InnerSplitter("mix", 0))


def filter_rows(dataset, mask):
    return dataset.take(np.flatnonzero(mask))


def compute_rmse(model, dataset):
    return np.sqrt(np.mean((model.predict(dataset) - dataset.target) ** 2))
