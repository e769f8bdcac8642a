from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import concrete_lab
from concrete_lab.config.schema.preprocessing import AugmentationConfig
from concrete_lab.errors import InputError
from concrete_lab.preprocessing.augmentation.quality import measure_quality
from concrete_lab.preprocessing.augmentation.sampling import synthesize_rows
from concrete_lab.training import augmentation_jobs
from support.recording_model import register_recording_type
from support.toy_study import make_experiment, make_toy_config, make_toy_table

requires_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the extra 'torch'")
GAN_METHODS = [pytest.param(name, marks=requires_torch) for name in ("gan", "lsgan", "wgan_gp")]
DENSITIES = {"cement": 3150, "ash": 2300, "water": 1000, "sand": 2650, "gravel": 2680, "slag": 2900}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    table = make_toy_table(mix_count=120).assign(slag=0)
    binder = table.cement + table.ash
    table["ratio_1"] = (table.water / binder).round(2)
    table["ash %"] = (100 * table.ash / binder).round(1)
    table["W/C eff"] = ((table.water - table.gravel / 30) / table.cement).round(3)
    table["humidity"] = np.minimum(table.sand / 8, 100)
    table["temperature"] = np.where(table.index % 7, np.where(table.curing == "wet", 20, -5), np.nan)
    config = make_toy_config(tmp_path_factory.mktemp("dataset"), table)
    config["dataset"]["constituents"]["slag"] = "slag"
    config["dataset"] |= {
        "descriptors": ["ratio_1", "ash %", "W/C eff"],
        "conditions": ["curing", "temperature", "humidity"],
    }
    return make_experiment(config).dataset


def synthesize(dataset, method, steps, seed=0, **options):
    if method != "jitter":
        options["steps"] = steps
    return synthesize_rows(dataset, AugmentationConfig(method=method, **options), seed)


def assert_physically_valid(synthetic, dataset):
    columns, real = synthetic.to_dict(), dataset.to_dict()
    binder = columns["cement"] + columns["ash"]
    volume = sum(columns[name] / density for name, density in DENSITIES.items())
    assert synthetic.is_synthetic.all()
    assert all((columns[name] >= 0).all() for name in DENSITIES)
    assert not columns["slag"].any()
    assert volume.min() > 0.919
    assert volume.max() < 1.051
    assert columns["ratio_1"] == pytest.approx(columns["water"] / binder)
    assert columns["ash %"] == pytest.approx(100 * columns["ash"] / binder)
    assert columns["humidity"].max() <= 100
    assert synthetic.target.min() >= dataset.target.min()
    for name in ("age", "curing", "temperature"):
        assert set(np.nan_to_num(columns[name])) <= set(np.nan_to_num(real[name]))


@pytest.mark.parametrize("method", ["jitter", *GAN_METHODS])
def test_synthetic_rows_preserve_constraints_and_correlations(dataset, method):
    synthetic = synthesize(dataset, method, steps=300, ratio=2)
    assert_physically_valid(synthetic, dataset)
    columns, quality = synthetic.to_dict(), measure_quality(dataset, synthetic)
    assert len(synthetic) == 2 * len(dataset)
    assert np.mean(columns["ash"] == 0) == np.mean(dataset.to_dict()["ash"] == 0)
    assert np.corrcoef(columns["ratio_1"], columns["W/C eff"])[0, 1] > 0.7
    assert np.corrcoef(columns["ratio_1"], synthetic.target)[0, 1] < -0.4
    assert quality.marginal_distance < 0.15
    assert (quality.near_copy_share > 0.5) == (method == "jitter")


@settings(max_examples=25)
@given(st.integers(0, 2**31 - 1), st.floats(0.001, 0.5), st.floats(0.001, 3))
def test_jitter_is_physically_valid_for_any_config(dataset, seed, noise, ratio):
    config = AugmentationConfig(method="jitter", noise=noise, ratio=ratio)
    assert_physically_valid(synthesize_rows(dataset, config, seed), dataset)


@pytest.mark.parametrize("method", GAN_METHODS)
def test_gan_is_determined_by_seed_and_loss(dataset, method):
    first, repeated, other_seed = (synthesize(dataset, method, steps=5, seed=seed) for seed in (1, 1, 2))
    other_loss = synthesize(dataset, "gan" if method != "gan" else "lsgan", steps=5, seed=1)
    assert first.key == repeated.key
    assert len({first.key, other_seed.key, other_loss.key}) == 3
    assert_physically_valid(first, dataset)


@pytest.mark.parametrize("method", ["jitter", GAN_METHODS[-1]])
@pytest.mark.parametrize("row_count", [1, 2, 5])
def test_synthesis_accepts_tiny_datasets(dataset, method, row_count):
    subset = dataset.take(np.arange(row_count))
    synthetic = synthesize(subset, method, steps=3)
    assert measure_quality(subset, synthetic).synthetic == row_count
    assert np.isfinite(synthetic.compute_mass("cement", "water")).all()


@requires_torch
def test_gradient_penalty_of_linear_critic():
    import torch

    from concrete_lab.preprocessing.augmentation.gan import compute_gradient_penalty

    slopes = torch.tensor([3.0, 4.0])
    penalty = compute_gradient_penalty(lambda points: points @ slopes, torch.ones(1, 6, 2))
    assert penalty.item() == pytest.approx(16)


def test_quality_detects_exact_copies(dataset):
    copies = measure_quality(dataset, dataset)
    assert (copies.marginal_distance, copies.correlation_distance) == (0, 0)
    assert (copies.mode_coverage, copies.row_coverage, copies.near_copies) == (1, 1, len(dataset))


def test_quality_detects_mode_collapse(dataset):
    collapsed = measure_quality(dataset, dataset.take(np.zeros(len(dataset), int)))
    assert collapsed.mode_coverage == 0.1
    assert collapsed.row_coverage < 0.1


def test_quality_detects_lost_correlations(dataset):
    values = np.random.default_rng(0).permuted(dataset.values, axis=0)
    shuffled = measure_quality(dataset, replace(dataset, values=values))
    assert shuffled.marginal_distance == 0
    assert shuffled.correlation_distance > 0.1
    assert shuffled.near_copy_share < 0.02


@pytest.fixture(scope="module")
def recorded_run(tmp_path_factory):
    """The (real, synthetic) pair of each synthesis and the training set of each fit, for one split."""
    syntheses = []

    def record_synthesis(real, *arguments):
        syntheses.append((real, synthesize_rows(real, *arguments)))
        return syntheses[-1][1]

    config = make_toy_config(
        tmp_path_factory.mktemp("recorded"),
        protocols={"once": {"repeats": 1}},
        prepare={"augment": "jitter"},
        variants={features: {"features": features} for features in ("raw", "physical")},
        models={
            "first": "recording",
            "second": {"type": "recording", "params": {"unused": 1}},
            "stack": {"type": "stack", "base": ["first", "second"]},
        },
    )
    with pytest.MonkeyPatch.context() as monkeypatch:
        calls = register_recording_type(monkeypatch)
        monkeypatch.setattr(augmentation_jobs, "synthesize_rows", record_synthesis)
        assert not concrete_lab.run(config, jobs=0, cache=False).failures
    return syntheses, [training for training, _ in calls]


def test_synthesis_is_shared_by_models_and_feature_sets(recorded_run):
    syntheses, fits = recorded_run
    assert len(syntheses) == 1 + 5  # the split and the stack's folds
    assert len(fits) == 2 * 2 * len(syntheses)


def test_synthesis_uses_only_training_rows_of_each_fit(recorded_run):
    syntheses, fits = recorded_run
    expected = {(*real.target, *synthetic.target) for real, synthetic in syntheses}
    assert {tuple(training.target) for training in fits} == expected


def test_augmentation_changes_only_training_sets(tmp_path):
    config = make_toy_config(tmp_path, models={"linear": "linear"}, intervals={})
    baseline, augmented = (
        concrete_lab.run(config | {"prepare": prepare}, jobs=0) for prepare in ({}, {"augment": "jitter"})
    )
    assert baseline.table("splits").equals(augmented.table("splits"))
    assert baseline.predictions.row.equals(augmented.predictions.row)
    assert not baseline.predictions.predicted.equals(augmented.predictions.predicted)
    train_sizes = (
        baseline.table("splits").query("role == 'train'").groupby(["protocol", "split"], sort=False).size()
    )
    assert augmented.table("augmentation").synthetic.tolist() == train_sizes.tolist()


def test_augmentation_excludes_removed_outliers(tmp_path):
    table = make_toy_table()
    table.loc[0, "strength"] = 5000
    prepare = {"augment": {"method": "jitter", "ratio": 3}, "outliers": {"columns": ["strength"]}}
    protocols = {"fixed": {"split": "fixed", "test_rows": list(range(60, 108))}}
    config = make_toy_config(tmp_path, table, models={"mean": "mean"}, prepare=prepare, protocols=protocols)
    assert concrete_lab.run(config, jobs=0).predictions.predicted.max() < 60


@pytest.mark.parametrize(
    ("augment", "message"),
    [
        ("wgan", "wgan_gp"),
        ({"method": "jitter", "steps": 5}, "no effect"),
        ({"method": "jitter", "ratio": 0}, "ratio"),
    ],
)
def test_run_rejects_invalid_augmentation_config(tmp_path, augment, message):
    with pytest.raises(InputError, match=message):
        concrete_lab.run(make_toy_config(tmp_path, prepare={"augment": augment}), jobs=0)
