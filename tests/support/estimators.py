"""Synthetic mixes, and helpers that fit a model type on them."""

from dataclasses import replace

import numpy as np

from concrete_lab.config.schema.preprocessing import PreprocessingConfig
from concrete_lab.data.dataset import Column, Dataset, Material
from concrete_lab.data.features import FeatureSet
from concrete_lab.models.base import ModelSpec
from concrete_lab.models.pipeline import Pipeline
from concrete_lab.models.registry import get_model_type
from concrete_lab.splits.folds import InnerSplitter

COLUMNS = (
    Column("cement", "constituent", "kg/m³", Material("cement", "cement", 3150)),
    Column("water", "constituent", "kg/m³", Material("water", "water", 1000)),
    Column("ash", "constituent", "kg/m³", Material("fly_ash", "addition", 2300)),
    Column("sand", "constituent", "kg/m³", Material("fine", "fine", 2650)),
    Column("age", "age", "days"),
)
SPECIAL_CHARACTER_NAMES = ('[a] <b>, "c": {d}', "w/c_% \\ & $#", "=1+灰`", "0", "predicted")


def make_dataset(values, target, columns=None, mix=None):
    row_numbers = np.arange(1, len(target) + 1)
    mix = row_numbers - 1 if mix is None else mix
    columns = columns or tuple(Column(f"x{index}", "descriptor") for index in range(values.shape[1]))
    return Dataset(
        columns, values, target, row_numbers, row_numbers, mix, mix % 4, mix % 4, np.full(len(mix), np.nan)
    )


def make_mixes(mix_count=30, seed=0):
    """Return `mix_count` mixes from four sources, each tested at three ages."""
    rng = np.random.default_rng(seed)
    mix, age = np.repeat(np.arange(mix_count), 3), np.tile([7.0, 28, 90], mix_count)
    masses = rng.uniform([250, 150, -60, 650], [480, 210, 150, 850], (mix_count, 4)).clip(0).round(1)[mix]
    cement, water, ash, _ = masses.T
    strength = 125 / 12 ** (water / (cement + 0.5 * ash)) * age / (4 + 0.85 * age)
    return make_dataset(np.column_stack([masses, age]), strength + rng.normal(0, 1, len(mix)), COLUMNS, mix)


def rename_columns(dataset, names=SPECIAL_CHARACTER_NAMES):
    columns = (replace(column, name=name) for column, name in zip(dataset.columns, names, strict=True))
    return replace(dataset, columns=tuple(columns))


def add_category_column(dataset, labels=("none", 'st"eel', "unseen")):
    """Append a categorical column whose second label adds 15 MPa. No row has the third label."""
    codes = dataset.mix % 2
    columns = (*dataset.columns, Column("fibre type", "descriptor", categories=labels))
    values = np.column_stack([dataset.values, codes])
    return replace(dataset, columns=columns, values=values, target=dataset.target + 15 * codes)


def add_missing_values(dataset, fraction=0.1):
    is_missing = np.random.default_rng(1).random(dataset.values.shape) < fraction
    return replace(dataset, values=np.where(is_missing, np.nan, dataset.values))


def make_spec(name, /, *bases, seed=0, **params):
    model_type = get_model_type(name)
    return ModelSpec(model_type, {**model_type.defaults, **params}, seed, bases)


def fit_model(spec, dataset, **prepare):
    pipeline = Pipeline(FeatureSet(tuple(dataset.column_names)), PreprocessingConfig(**prepare))
    return pipeline.fit(spec, dataset, InnerSplitter())


def install_plugin(directory, version="1.0"):
    """Write a plugin distribution's metadata to `directory`, and return it for `sys.path`."""
    dist_info = directory / "lab_regressors.dist-info"
    dist_info.mkdir(exist_ok=True)
    (dist_info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: lab-regressors\nVersion: {version}\n")
    (dist_info / "entry_points.txt").write_text(
        "[concrete_lab.regressors]\n"
        "forest = sklearn.ensemble:ExtraTreesRegressor\n"
        "kernel_ridge = sklearn.kernel_ridge:KernelRidge\n"
    )
    return directory
