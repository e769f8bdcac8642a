import os
import pickle
import subprocess
import sys

import pytest

from concrete_lab.splits.folds import InnerSplitter
from support.toy_study import make_experiment, make_toy_config, save_config

TORCH_BLOCKER_SOURCE = """
import importlib.machinery as machinery
find = machinery.PathFinder.find_spec
machinery.PathFinder.find_spec = lambda name, *args: None if name == "torch" else find(name, *args)
"""


def run_python_without_torch(directory, *arguments):
    """Hide torch with a sitecustomize module, which worker processes also import."""
    (directory / "sitecustomize.py").write_text(TORCH_BLOCKER_SOURCE)
    search_path = os.pathsep.join([str(directory), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": search_path, "COLUMNS": "300"}
    return subprocess.run(
        [sys.executable, *arguments], cwd=directory, env=environment, capture_output=True, text=True
    )


def run_study_without_torch(directory, **overrides):
    config = save_config(directory, make_toy_config(directory, **overrides))
    return run_python_without_torch(directory, "-m", "concrete_cli", "run", config, "--jobs", "1")


@pytest.mark.parametrize("overrides", [{"models": {"net": "pinn"}}, {"prepare": {"augment": "wgan_gp"}}])
def test_missing_torch_error_gives_install_command(tmp_path, overrides):
    process = run_study_without_torch(tmp_path, **overrides)
    assert process.returncode == 2
    assert 'pip install ".[torch]"' in process.stderr
    assert "toy.yaml" in process.stderr
    assert "Traceback" not in process.stderr
    assert not (tmp_path / "results").exists()


def test_jitter_and_consistency_check_run_without_torch(tmp_path, empty_cache):
    models = {"booster": {"type": "lightgbm", "params": {"monotone": True, "n_estimators": 10}}}
    process = run_study_without_torch(
        tmp_path, models=models, consistency=True, prepare={"augment": "jitter"}
    )
    assert process.returncode == 0, process.stderr
    output = " ".join((process.stdout + process.stderr).split())
    assert "booster 0.0%" in output
    assert "near copies" in output


def test_fitted_pinn_predicts_without_torch(tmp_path):
    pytest.importorskip("torch", reason="needs the extra 'torch'")
    config = make_toy_config(tmp_path, models={"net": {"type": "pinn", "params": {"steps": 10}}})
    experiment = make_experiment(config)
    model = experiment.pipeline.fit(experiment.job_builders["net"].spec, experiment.dataset, InnerSplitter())
    (tmp_path / "model").write_bytes(pickle.dumps((model, experiment.dataset)))
    script = "import pickle; model, rows = pickle.load(open('model', 'rb')); print(model.predict(rows)[0])"
    process = run_python_without_torch(tmp_path, "-c", script)
    assert float(process.stdout) == model.predict(experiment.dataset)[0]
