from dataclasses import replace

import numpy as np
import pytest

from concrete_lab.data.physical_laws import AGE_LAW, WATER_LAW
from concrete_lab.errors import InputError
from concrete_lab.models.estimators.pinn.abrams_prior import AbramsPrior
from concrete_lab.splits.folds import InnerSplitter
from support.toy_study import make_experiment, make_toy_config, make_toy_table

torch = pytest.importorskip("torch", reason="needs the extra 'torch'")
FAST_PARAMS = {"steps": 150, "folds": 2, "networks": 2, "learning_rate": 0.01}


def fit_pinn(directory, table=None, params=(), **overrides):
    models = {"net": {"type": "pinn", "params": FAST_PARAMS | dict(params)}}
    experiment = make_experiment(make_toy_config(directory, table, models=models, **overrides))
    model = experiment.pipeline.fit(experiment.job_builders["net"].spec, experiment.dataset, InnerSplitter())
    return model, experiment.dataset


def make_non_monotonic_table():
    """Strength rises with water over part of the range, and falls with age for half of the mixes."""
    table = make_toy_table(mix_count=80)
    water_binder = table.water / (table.cement + table.ash)
    table["strength"] = (
        45 + 8 * np.sin(20 * water_binder) + np.where(table.sand > 750, 5, -5) * np.log(table.age / 14)
    )
    return table


@pytest.mark.parametrize(
    "features", [{}, {"features": "physical", "prepare": {"derived": {"cw": "cement / water"}}}]
)
def test_physics_loss_enforces_laws_against_data(tmp_path, features):
    test = make_experiment(make_toy_config(tmp_path, make_toy_table(seed=5))).dataset
    violation_rates = {}
    for physics in (0, 1):
        model, _ = fit_pinn(
            tmp_path, make_non_monotonic_table(), {"physics": physics, "steps": 300}, **features
        )
        signed_changes = [
            law.direction * (model.predict(law.perturb_inputs(test)) - model.predict(test))
            for law in (WATER_LAW, AGE_LAW)
        ]
        violation_rates[physics] = np.mean(np.array(signed_changes) < 0, axis=1)
    assert violation_rates[0].min() > 0.15
    assert violation_rates[1].max() < 0.01


def test_abrams_prior_recovers_coefficients(tmp_path):
    table = make_toy_table(mix_count=200)
    binder = table.cement + table.ash
    age_term = 0.25 * (1 - np.sqrt(28 / table.age))
    table["strength"] = 120 / 9 ** (table.water / binder) * np.exp(age_term - 0.6 * table.ash / binder)
    actual = AbramsPrior.fit(make_experiment(make_toy_config(tmp_path, table)).dataset).get_details()
    assert actual == pytest.approx({"A": 120, "B": 9, "s": 0.25, "c[ash]": -0.6}, rel=0.01)


def test_pinn_large_abrams_weight_follows_prior(tmp_path):
    distances = []
    for weight in (0, 100):
        model, dataset = fit_pinn(tmp_path, params={"abrams_weight": weight, "steps": 250})
        distances.append(np.std(model.predict(dataset) - model.model.prior.predict(dataset)))
    assert distances[1] < min(0.6 * distances[0], 0.1 * dataset.target.std())


def test_data_losses_match_their_closed_forms():
    from concrete_lab.models.estimators.pinn.losses import DATA_LOSSES

    errors = np.array([-60, -2, -0.5, 0, 0.1, 3])
    expected = {
        "mse": errors**2,
        "mae": abs(errors),
        "huber": np.where(abs(errors) < 1, errors**2, 2 * abs(errors) - 1),
        "log_cosh": 2 * np.log(np.cosh(errors)),
    }
    for name, loss in DATA_LOSSES.items():
        assert loss(torch.tensor(errors)).numpy() == pytest.approx(expected[name], abs=1e-8)


@pytest.mark.parametrize(
    ("term", "strength"),
    [
        (None, lambda water, age: 9 - water + age**0.5),
        ("water", lambda water, age: 9 + water + age**0.5),
        ("age", lambda water, age: 9 - water - age),
        ("slowing", lambda water, age: 9 - water + age**1.5),
        ("positive", lambda water, age: -9 - water + age**0.5),
    ],
)
def test_physics_loss_term_penalizes_only_its_violation(term, strength):
    from concrete_lab.models.estimators.pinn.collocation import AGE_STEP, WATER_STEP
    from concrete_lab.models.estimators.pinn.losses import compute_physics_loss
    from concrete_lab.models.estimators.pinn.parameters import PinnParams

    stencil = {
        "center": (1, 1),
        "water_step": (WATER_STEP, 1),
        "age_step": (1, AGE_STEP),
        "double_age_step": (1, AGE_STEP**2),
    }
    strengths = {
        name: torch.tensor([[strength(*point)]], dtype=torch.float64) for name, point in stencil.items()
    }
    terms = ("water", "age", "slowing", "positive", "abrams")
    for name in terms:
        params = PinnParams(**{f"{other}_weight": float(other == name) for other in terms})
        assert (compute_physics_loss(strengths, strengths["center"], 0.0, params).item() > 1e-9) == (
            name == term
        )


@pytest.fixture(scope="module")
def reference_fit(tmp_path_factory):
    return fit_pinn(tmp_path_factory.mktemp("pinn"))


def test_pinn_fits_training_data(reference_fit):
    model, dataset = reference_fit
    assert np.mean((model.predict(dataset) - dataset.target) ** 2) < 0.2 * dataset.target.var()


def test_pinn_is_independent_of_global_torch_state(tmp_path, reference_fit):
    reference, dataset = reference_fit
    rng_state = torch.manual_seed(99).get_state()
    with torch.no_grad():
        model, _ = fit_pinn(tmp_path)
    assert np.array_equal(model.predict(dataset), reference.predict(dataset))
    assert torch.equal(rng_state, torch.get_rng_state())


def test_pinn_target_unit_invariance(tmp_path, reference_fit):
    reference, dataset = reference_fit
    table = make_toy_table()
    psi_model, _ = fit_pinn(tmp_path, table.assign(strength=table.strength * 145))
    assert psi_model.predict(dataset) / 145 == pytest.approx(reference.predict(dataset), rel=0.01)


def test_early_stopping_is_sooner_on_noise_than_on_signal(tmp_path):
    table, params = make_toy_table(), {"physics": 0, "steps": 400, "patience": 100}
    noise = table.assign(strength=np.random.default_rng(0).normal(40, 5, len(table)))
    signal = table.assign(strength=110 / 7 ** (table.water / table.cement))
    noise_steps, signal_steps = (
        fit_pinn(tmp_path, variant, params)[0].get_details()["steps"] for variant in (noise, signal)
    )
    assert noise_steps <= 50 < signal_steps


def test_early_stopping_folds_follow_protocol(tmp_path, monkeypatch):
    from concrete_lab.models.estimators.pinn import training

    model, dataset = fit_pinn(tmp_path, params={"steps": 1})
    recorded_folds, train = [], training.train_networks
    monkeypatch.setattr(
        training,
        "train_networks",
        lambda *arguments: recorded_folds.extend(arguments[2]) or train(*arguments),
    )
    make_experiment(make_toy_config(tmp_path)).pipeline.fit(model.spec, dataset, InnerSplitter("source"))
    assert len(recorded_folds) == 2
    assert not any(
        np.isin(dataset.source[fold.test], dataset.source[fold.train]).any() for fold in recorded_folds
    )


def test_pinn_trains_on_synthetic_rows(tmp_path):
    model, dataset = fit_pinn(tmp_path, params={"physics": 0})
    synthetic = replace(dataset, target=dataset.target + 10, row=0 * dataset.row)
    pipeline = make_experiment(make_toy_config(tmp_path)).pipeline
    augmented_model = pipeline.fit(model.spec, dataset, InnerSplitter(), synthetic)
    assert np.mean(augmented_model.predict(dataset) - model.predict(dataset)) == pytest.approx(5, abs=1.5)


@pytest.mark.parametrize(
    ("params", "message"),
    [({"loss": "l2"}, "unknown loss 'l2'"), ({"water_weight": -1}, "water_weight should be greater")],
)
def test_planning_rejects_invalid_pinn_params(tmp_path, params, message):
    with pytest.raises(InputError, match=message):
        make_experiment(make_toy_config(tmp_path, models={"net": {"type": "pinn", "params": params}}))
