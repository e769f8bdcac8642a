import pytest

import concrete_lab
from concrete_lab.training import resource_checks
from support.toy_study import make_toy_config, make_toy_table


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """Return a config with about 4,500 rows. The tests scale the limits down accordingly."""
    protocols = {"once": {"repeats": 1, "test_size": 0.05}}
    return make_toy_config(tmp_path_factory.mktemp("large"), make_toy_table(2000), protocols=protocols)


def test_plan_warns_only_of_slow_model(config, monkeypatch):
    monkeypatch.setattr(resource_checks, "SLOW_FIT_SECONDS", 0.3)
    (warning,) = concrete_lab.plan(config | {"models": {"svr": "svr", "mean": "mean"}}, jobs=0)["warnings"]
    assert "'svr' may take" in warning


def test_plan_rejects_model_that_exceeds_memory(config, monkeypatch):
    monkeypatch.setattr(resource_checks, "get_usable_memory", lambda: 32e6)
    with pytest.raises(concrete_lab.InputError, match=r"models\.gp: one fit .* needs about \d+ GB"):
        concrete_lab.plan(config | {"models": {"mean": "mean", "gp": "gaussian_process"}}, jobs=0)


@pytest.mark.parametrize(
    ("model_config", "message"),
    [
        ({"params": {"n_estimators": "many"}}, r"params\.n_estimators: .*'many'"),
        ({"params": {"n_estimators": 10**9, "max_depth": "deep"}}, r"params\.max_depth: .*'deep'"),
        ({"space": {"n_estimators": ["few", "many"]}}, r"space\.n_estimators: .*integers"),
    ],
)
def test_plan_rejects_value_that_cost_formula_cannot_use(tmp_path, model_config, message):
    config = make_toy_config(tmp_path, models={"forest": {"type": "random_forest"} | model_config})
    with pytest.raises(concrete_lab.InputError, match=message):
        concrete_lab.plan(config, jobs=0)
