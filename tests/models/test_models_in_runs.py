"""Model types in complete runs."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

import concrete_lab
from concrete_lab.errors import ConfigKeyError, InputError
from concrete_lab.models.registry import get_model_types
from concrete_lab.training import resource_checks
from support.estimators import install_plugin
from support.toy_study import (
    invoke_cli,
    make_experiment,
    make_toy_config,
    save_config,
)

DOCS_TEXT = (Path(__file__).parents[2] / "docs/models.md").read_text("utf-8")
ONE_SPLIT = {"grouped": {"repeats": 1}}


def run_models(directory, models, **overrides):
    return concrete_lab.run(
        make_toy_config(directory, models=models, protocols=ONE_SPLIT, **overrides), jobs=0
    )


@pytest.mark.parametrize(
    ("name", "params", "remedy"),
    [
        ("plugin", {"name": "os.system"}, "installed plugin"),
        ("plugin", {"name": "forrest"}, "forest"),
        ("plugin", {"name": "forest", "settings": {"n_jobs": 8}}, "set by the runner"),
        ("formula", {}, "formula must be a string"),
        ("formula", {"formula": "strength * 1"}, "strength"),
        ("formula", {"formula": "watr / cement"}, "water"),
        ("abrams", {"ratio": "water_bindr"}, "water_binder"),
        ("abrams", {"column": "watr"}, "water"),
        ("polynomial", {"exponents": [0.5]}, "each item of exponents should be a valid integer"),
        ("polynomial", {"significance": 5}, "less than or equal to 1"),
        ("gaussian_process", {"kernel": "matren"}, "matern"),
        ("mlp", {"hidden_layer_sizes": "(9,)"}, "valid integer"),
        ("mlp", {"early_stopping": True}, "set by the runner"),
        ("hist_gradient_boosting", {"early_stopping": True}, "set by the runner"),
        ("bagging", {"n_estimators": 0}, "greater than or equal to 1"),
        ("adaboost", {"loss": "sqare"}, "square"),
    ],
)
def test_run_rejects_invalid_params_with_remedy(name, params, remedy, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install_plugin(tmp_path))
    with pytest.raises(InputError, match=remedy):
        run_models(tmp_path, {"model": {"type": name, "params": params}})


def plan_on_100_000_rows(directory, model_type):
    experiment = make_experiment(make_toy_config(directory, models={model_type: model_type}))
    # Only the training size enters the cost estimates, so the table itself can stay small.
    experiment.protocol_splits = [SimpleNamespace(splits=[SimpleNamespace(train=range(100_000))])]
    return experiment


def test_check_fit_costs_rejects_large_gaussian_process(tmp_path, monkeypatch):
    monkeypatch.setattr(resource_checks, "get_usable_memory", lambda: 32e9)
    with pytest.raises(ConfigKeyError, match="needs about 100 GB"):
        resource_checks.check_fit_costs(plan_on_100_000_rows(tmp_path, "gaussian_process"))


def test_check_fit_costs_warns_about_large_svr(tmp_path):
    assert "'svr' may take" in resource_checks.check_fit_costs(plan_on_100_000_rows(tmp_path, "svr"))[0]


def test_run_combines_blends_resampling_and_tuning(tmp_path):
    models = {
        "abrams": {"type": "abrams", "tune": True},
        "knn": "knn",
        "polynomial": {"type": "polynomial", "params": {"max_factors": 2}, "tune": True},
        "vote": {"type": "voting", "base": ["abrams", "knn"], "params": {"weights": [3, 1]}},
        "learned": {"type": "weighted_average", "base": ["abrams", "knn"], "tune": True},
        "bagged": {"type": "bagging", "base": "vote", "sizes": [2, 10]},
        "boosted": {"type": "adaboost", "tune": True},
    }
    results = run_models(tmp_path, models, tuning={"trials": 3, "folds": 2}, features="physical")
    assert not results.failures
    predictions = results.table("predictions").pivot(index="sample", columns="model", values="predicted")
    np.testing.assert_allclose(
        predictions.vote, 0.75 * predictions.abrams + 0.25 * predictions.knn, rtol=1e-6
    )
    assert set(predictions) == set(models)


def test_run_command_prints_and_saves_equation(tmp_path):
    config = save_config(
        tmp_path, make_toy_config(tmp_path, models={"mpr": "polynomial"}, protocols=ONE_SPLIT)
    )
    process = invoke_cli("run", config, "--out", "out", "--jobs", "0", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    results = concrete_lab.Results.load(tmp_path / "out")
    (equation,) = results.record["equations"]
    equations_text = (tmp_path / "out/equations.txt").read_text("utf-8")
    assert "".join(equation["equation"].split()) in "".join(process.stdout.split())
    assert all(equation[form] in equations_text.splitlines() for form in ("equation", "latex", "spreadsheet"))
    assert {"equation", "latex", "spreadsheet"} <= set(results.table("details").detail)


def test_docs_list_every_model_type():
    assert all(f"`{name}`" in DOCS_TEXT for name in get_model_types())


def test_docs_examples_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install_plugin(tmp_path))
    for example in map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", DOCS_TEXT, re.DOTALL)):
        fast_config = {
            "protocols": {"once": {"repeats": 1, "test_size": 0.8}},
            "tuning": {"trials": 2, "folds": 2},
        }
        results = concrete_lab.run({"dataset": "uci"} | example | fast_config, jobs=0)
        assert not results.failures
        assert set(results.table("summary").model) == set(example["models"])
