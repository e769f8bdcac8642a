"""The constraints of `auto`, on targets that oscillate in every constrained column."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from concrete_lab.config.schema.preprocessing import PreprocessingConfig
from concrete_lab.data.dataset import NO_SOURCE, Column, DatasetMetadata
from concrete_lab.data.features import FeatureSet
from concrete_lab.data.materials import MATERIALS
from concrete_lab.models.base import ModelSpec
from concrete_lab.models.estimators.auto import fitting
from concrete_lab.models.pipeline import Pipeline
from concrete_lab.models.registry import get_model_type
from concrete_lab.splits.folds import InnerSplitter
from support.multi_source_data import compute_rmse, filter_rows, fit_auto, make_dataset, make_laboratories

RANGES = {"cement": (220, 480), "water": (145, 215), "fly_ash": (0, 160), "fine": (650, 880)}
RANGES |= {"superplasticizer": (0, 8), "age": (3, 90)}
COLUMNS = tuple(
    Column(name, "age") if name == "age" else Column(name, "constituent", "", MATERIALS[name])
    for name in RANGES
)
STRENGTH_DIRECTIONS = {"cement": 1, "water": -1, "age": 1}
LAB_SOURCE = 4


def make_oscillating_dataset(row_count, source_count=0):
    values = np.random.default_rng(0).uniform(*np.transpose(list(RANGES.values())), (row_count, len(RANGES)))
    source = np.arange(row_count) % source_count if source_count else np.full(row_count, NO_SOURCE)
    target = 40 + 8 * np.sin(values / [40, 10, 90, 90, 1, 15] + source[:, None]).sum(axis=1)
    return make_dataset(values, target, COLUMNS, source)


def measure_violation(model, dataset, directions):
    """Return the largest change against `directions`, on training mixes and far from them, for any source."""
    rng, violations = np.random.default_rng(1), []
    values = dataset.values[rng.integers(len(dataset), size=120)]
    values[60:] *= rng.lognormal(0, 0.6, values[60:].shape)
    queries = dataset.new_rows(values, rng.integers(NO_SOURCE, LAB_SOURCE + 1, 120))
    before = model.predict(queries)
    for name, direction in directions.items():
        changed = values.copy()
        changed[:, dataset.column_names.index(name)] *= 1 + rng.lognormal(-3, 1.5, 120)
        violations.append(direction * (before - model.predict(replace(queries, values=changed))))
    return np.max(violations)


def fit_pipeline(dataset, features, **prepare):
    config = PreprocessingConfig.model_validate(prepare)
    pipeline = Pipeline(FeatureSet.from_selection(dataset, features, config.derived), config)
    return pipeline.fit(ModelSpec(get_model_type("auto"), {}, 0), dataset, InnerSplitter("mix", 0))


@pytest.mark.parametrize("source_count", [0, 4])
@pytest.mark.parametrize("row_count", [6, 90, 240])
def test_auto_is_monotone_before_and_after_calibration(monkeypatch, row_count, source_count):
    for name, size in {"MAX_EXACT_SIZE": 100, "MAX_EXPERT_SIZE": 80, "SAMPLE_SIZE": 80}.items():
        monkeypatch.setattr(fitting, name, size)
    dataset = make_oscillating_dataset(row_count, source_count)
    model = fit_auto(dataset)
    trials = replace(
        dataset.new_rows(dataset.values[:5], LAB_SOURCE), target=np.array([80.0, 10, 55, 20, 70])
    )
    assert measure_violation(model, dataset, STRENGTH_DIRECTIONS) < 1e-9
    assert measure_violation(model.calibrate(trials), dataset, STRENGTH_DIRECTIONS) < 1e-9


def test_auto_monotone_false_lifts_constraint():
    dataset = make_oscillating_dataset(90)
    assert measure_violation(fit_auto(dataset, monotone=False), dataset, {"water": -1}) > 1


def test_auto_slump_rises_with_water_and_superplasticizer():
    dataset = replace(make_oscillating_dataset(160), metadata=DatasetMetadata("", "Slump (mm)", "mm"))
    assert measure_violation(fit_auto(dataset), dataset, {"water": 1, "superplasticizer": 1}) < 1e-9


@pytest.mark.parametrize(
    "features", ["raw", "physical", ["water_binder", "log_age", "paste_volume", "excess"]]
)
def test_auto_is_monotone_through_derived_features(features):
    dataset, derived = (
        make_oscillating_dataset(160),
        {"ratio": "cement / water", "excess": "(water - 180) ** 2"},
    )
    with pytest.warns(UserWarning, match="auto excludes them: .*excess"):
        model = fit_pipeline(dataset, features, derived=derived)
    assert measure_violation(model, dataset, STRENGTH_DIRECTIONS) < 1e-9
    assert "excess" in model.get_details()["excluded_features"]


@pytest.mark.filterwarnings("ignore:.*auto excludes them")
@pytest.mark.parametrize(
    "prepare",
    [
        {"winsorize": {"lower": 0.1, "upper": 0.9}, "scale": "standard", "impute": "mean"},
        {"select": "aic", "outliers": {"method": "iqr"}},
    ],
)
def test_auto_is_monotone_through_preprocessing(prepare):
    dataset = make_oscillating_dataset(160)
    assert (
        measure_violation(fit_pipeline(dataset, "physical", **prepare), dataset, STRENGTH_DIRECTIONS) < 1e-9
    )


def test_auto_falls_with_water_ratio_descriptor():
    columns = (*(Column(name, "descriptor") for name in ("a", "W/B", "b", "c", "d")), COLUMNS[-1])
    dataset = replace(make_oscillating_dataset(160), columns=columns)
    assert measure_violation(fit_auto(dataset), dataset, {"W/B": -1, "age": 1}) < 1e-9


@pytest.mark.parametrize(
    ("target", "unit", "expected"),
    [
        ("fck", "MPa", "strength"),
        ("Strength (Mean)", "psi", "strength"),
        ("Flow", "cm", "slump"),
        ("Slump flow time", "", False),
        ("Strength loss", "MPa", False),
        ("Yield stress", "kPa", False),
        ("Resistivity", "", False),
        ("y", "mm", False),
    ],
)
def test_resolve_params_infers_constraint_from_target(target, unit, expected):
    actual = get_model_type("auto").resolve_params({"monotone": True}, DatasetMetadata("", target, unit))
    assert actual == {"monotone": expected}


@pytest.mark.parametrize("factors", [(0.8, 0.9, 1.1, 1.2), (1.0,)])
def test_auto_calibrate_fits_each_source_independently(factors):
    model = fit_auto(make_laboratories(factors, mix_count=80 // len(factors)))
    labs = make_laboratories((0.8, 1.35), seed=1)
    labs = replace(labs, source=labs.source + 8)
    trials, strong_lab = filter_rows(labs, labs.mix % 30 < 3), filter_rows(labs, labs.source == 9)
    single = model.calibrate(filter_rows(trials, trials.source == 9))
    assert compute_rmse(single, strong_lab) < 0.35 * compute_rmse(model, strong_lab)
    assert_array_equal(model.calibrate(trials).predict(strong_lab), single.predict(strong_lab))
    other_lab = filter_rows(labs, labs.source == 8)
    assert_array_equal(single.predict(other_lab), model.predict(other_lab))
