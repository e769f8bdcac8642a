"""An edited plugin invalidates cached fits, memoized results and the fitted state of saved models."""

import os
import sys

import pytest

import concrete_lab
from concrete_lab.execution.scheduler import compute_jobs
from support.toy_study import INPUT_COLUMNS, make_experiment, make_toy_config, make_toy_table

pytestmark = pytest.mark.usefixtures("empty_cache")
PLUGIN_SOURCE = """
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

from .settings import BASE

class Constant(BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        from lab_offsets import OFFSET

        shift = float(Path(__file__).with_name("shift.txt").read_text())
        return np.full(len(X), BASE + OFFSET + shift + 1.0)
"""
# Each edit raises the prediction from 33 to 34.
EDITS = {
    "entry_module": ("lab_plugin/__init__.py", "1.0", "2.0"),
    "submodule": ("lab_plugin/settings.py", "30", "31"),
    "local_module": ("lab_offsets.py", "2", "3"),
    "package_data": ("lab_plugin/shift.txt", "0", "1"),
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    files = {
        "lab_plugin/__init__.py": PLUGIN_SOURCE,
        "lab_plugin/settings.py": "BASE = 30",
        "lab_plugin/shift.txt": "0",
        "lab_offsets.py": "OFFSET = 2",
        "lab-1.0.dist-info/METADATA": "Name: lab\nVersion: 1.0\n",
        "lab-1.0.dist-info/entry_points.txt": "[concrete_lab.regressors]\nconstant=lab_plugin:Constant",
    }
    for name, text in files.items():
        (path := tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "site")
    yield tmp_path / "site"
    for module in ("lab_plugin", "lab_plugin.settings", "lab_offsets"):
        sys.modules.pop(module, None)


@pytest.fixture
def config(tmp_path, site):
    models = {"constant": {"type": "plugin", "params": {"name": "constant"}}, "mean": "mean"}
    return make_toy_config(tmp_path, models=models, protocols={"once": {"repeats": 1}})


def edit_file(site, name, old, new):
    """Edit a file but keep its size and mtime, so that Python's bytecode cache cannot detect it."""
    status = (path := site / name).stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def get_predictions(config, jobs=0):
    return set(concrete_lab.run(config, jobs=jobs).predictions.query("model == 'constant'").predicted)


@pytest.mark.parametrize("edit", EDITS)
def test_run_refits_edited_plugin_in_same_process(config, site, edit):
    assert get_predictions(config) == {33}
    edit_file(site, *EDITS[edit])
    assert get_predictions(config) == {34}


def test_run_refits_edited_plugin_in_worker_process(config, site):
    assert get_predictions(config) == {33}
    edit_file(site, *EDITS["local_module"])
    assert get_predictions(config, jobs=1) == {34}


def test_run_reloads_plugin_imported_by_caller_before_edit(config, site):
    import lab_plugin

    assert lab_plugin.BASE == 30
    edit_file(site, *EDITS["submodule"])
    assert get_predictions(config) == {34}


def test_run_refits_only_plugin_models_after_edit(config, site):
    concrete_lab.run(config, jobs=0)
    assert concrete_lab.run(config, jobs=0).record["fits"] == {"run": 0, "reused": 2}
    edit_file(site, *EDITS["submodule"])
    assert concrete_lab.run(config, jobs=0).record["fits"] == {"run": 1, "reused": 1}


def test_run_refits_plugin_after_dependency_upgrade(config, site):
    (old_info := site / "dependency-1.0.dist-info").mkdir()
    (old_info / "METADATA").write_text("Name: dependency\nVersion: 1.0\n")
    concrete_lab.run(config, jobs=0)
    old_info.rename(site / "dependency-2.0.dist-info")
    assert concrete_lab.run(config, jobs=0).record["fits"] == {"run": 1, "reused": 1}


def test_run_rejects_plugin_edited_after_planning(config, site):
    experiment = make_experiment(config)
    jobs = experiment.get_prediction_jobs("constant", experiment.headline_splits)
    edit_file(site, *EDITS["submodule"])
    with pytest.raises(concrete_lab.FitError, match="edited during the run"):
        compute_jobs(jobs, 0)


def test_load_model_refits_edited_plugin(config, site, tmp_path):
    concrete_lab.fit(config, "constant", out=tmp_path / "model.concrete", jobs=0)
    edit_file(site, "lab_plugin/settings.py", "30", "30.01")
    with pytest.warns(UserWarning, match=r"[Rr]efit"):
        model = concrete_lab.load_model(tmp_path / "model.concrete")
    mixes = make_toy_table().head(1)[INPUT_COLUMNS]
    assert model.predict(mixes)["predicted"].tolist() == pytest.approx([33.01])
