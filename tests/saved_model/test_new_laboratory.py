"""Intervals for a laboratory, or a region of mixes, that the model has no results from."""

import numpy as np
import pandas as pd
import pytest

from concrete_lab import calibrate, fit, load_model
from concrete_lab.saved_model.uncertainty.new_laboratory import simulate_new_laboratories
from concrete_lab.stats.conformal import ConformalResiduals
from concrete_lab.utils.paths import BUNDLED_RECIPE_DIRECTORY
from support.toy_study import make_toy_config, make_toy_table

UCI_TABLE = pd.read_csv(BUNDLED_RECIPE_DIRECTORY / "uci.csv")


def fit_uci(dataset="uci"):
    return fit({"dataset": dataset, "models": {"boosting": "lightgbm"}}, jobs=0)


@pytest.fixture(scope="module")
def uci_model():
    return fit_uci()


def compute_width(model, mixes, **options):
    frame = model.predict(mixes, **options)
    return (frame.upper - frame.lower).to_numpy()


@pytest.mark.parametrize(("trial_mix_count", "expected_std"), [(0, 0.25), (3, (16 + 3 / 0.12**2) ** -0.5)])
def test_simulate_new_laboratories_matches_normal_posterior(trial_mix_count, expected_std):
    exact = ConformalResiduals(np.full(20, 40.0), np.full(20, 40.0), np.arange(20), np.arange(20))
    simulated = simulate_new_laboratories(exact, trial_mix_count)
    assert np.log(simulated.measured / 40).std() == pytest.approx(expected_std, rel=0.01)


def test_bundled_table_interval_covers_other_laboratories(uci_model):
    model = load_model(uci_model.to_bytes())
    rng = np.random.default_rng(0)
    frame = model.predict(UCI_TABLE.drop(columns="strength"))
    measured = frame.predicted * rng.lognormal(0, np.hypot(0.22, 0.17), len(frame))
    assert measured.between(frame.lower, frame.upper).mean() > 0.88
    assert (measured < frame.lower_bound).mean() < 0.06
    assert set(frame.interval) == {"a new source"}


def test_bundled_table_validation_reports_new_source_error(uci_model):
    rmse = {row["question"]: row["rmse"] for row in uci_model.validation}
    assert rmse["a new source"] > 1.5 * rmse["a new mix"]


def test_own_table_without_sources_counts_as_own_laboratory(tmp_path):
    UCI_TABLE.iloc[:400].to_csv(tmp_path / "own.csv", index=False)
    model = fit_uci({"recipe": "uci", "path": str(tmp_path / "own.csv")})
    assert set(model.predict(UCI_TABLE.iloc[:5]).interval) == {"a new mix"}


def test_calibrate_few_consistent_trials_keep_expected_error(uci_model):
    trials = UCI_TABLE.query("age == 28").iloc[[10, 150, 300]].drop(columns="strength")
    trials["strength"] = 1.2 * uci_model.predict(trials).predicted.to_numpy()
    assert calibrate(uci_model, trials).after > uci_model.validation[0]["rmse"]


@pytest.fixture(scope="module")
def clustered_sources(tmp_path_factory):
    """24 sources, each with its own narrow range of cement and its own offset."""
    table = make_toy_table(mix_count=144, source_count=24)
    source_index = table.lab.str.removeprefix("lab ").astype(int)
    table["cement"] = 220 + 10 * source_index + table.cement % 10
    table[["ash", "sand", "gravel"]] = [40, 750, 1050]
    table["water"] = 170 + table.water % 7
    offsets = np.random.default_rng(1).normal(0, 0.2, 24)[source_index]
    noise = np.random.default_rng(2).normal(0, 0.02, len(table))
    table["strength"] = (table.cement / 9 * (table.age / 28) ** 0.25 * np.exp(offsets + noise)).round(1)
    config = make_toy_config(tmp_path_factory.mktemp("sources"), table, models={"auto": "auto"})
    return fit(config | {"intervals": {"folds": 2}}, jobs=0), table.drop(columns=["lab", "strength", "cast"])


def test_known_source_interval_narrow_near_own_mixes(clustered_sources):
    model, mixes = clustered_sources
    near = mixes.iloc[:4]
    assert (compute_width(model, near, source="lab 0") < 0.7 * compute_width(model, near)).all()


def test_known_source_interval_wide_far_from_own_mixes(clustered_sources):
    model, mixes = clustered_sources
    known, unknown = (model.predict(mixes.iloc[-4:], source=source) for source in ("lab 0", None))
    assert known.in_domain.all()
    relative_widths = [(frame.upper - frame.lower) / frame.predicted for frame in (known, unknown)]
    assert (relative_widths[0] > 0.8 * relative_widths[1]).all()
    assert set(known.interval) == {"a mix far from its source's tested mixes"}
