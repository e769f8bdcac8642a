"""`concrete` against PyCaret, AutoGluon and FLAML, which run in separate virtual environments."""

import os
import pickle
import subprocess
from pathlib import Path

from benchmarks.harness import ALTERNATIVES_DIRECTORY, ROOT, print_timing
from benchmarks.workload import (
    export_workloads,
    format_score_differences,
    load_concrete_scores,
    parse_alternative_scores,
)
from concrete_lab.config.loader import load_study
from concrete_lab.training.experiment import Experiment

# The newest Python that each peer supports, and its requirements. PyCaret imports six without requiring it.
PEER_ENVIRONMENTS = {
    "pycaret": ("3.11", ["pycaret==3.3.2", "xgboost-cpu", "six"]),
    "automl": ("3.13", ["autogluon.tabular==1.6.*", "flaml", "lightgbm", "catboost", "xgboost-cpu"]),
}
ZOO_MODEL_TYPES = ["linear", "ridge", "lasso", "knn", "decision_tree", "random_forest", "extra_trees"]
ZOO_MODEL_TYPES += ["gradient_boosting", "adaboost", "xgboost", "lightgbm"]


def install_peer(name):
    """Create the virtual environment `name` if it is missing, and return the path of its interpreter."""
    directory = Path(os.environ.get("BENCH_PEERS", ROOT / ".venv-peers")) / name
    if not (directory / "installed").exists():
        uv = os.environ.get("UV", "uv")
        python_version, requirements = PEER_ENVIRONMENTS[name]
        for arguments in (
            ["venv", "-q", "--no-project", "--allow-existing", "--python", python_version, directory],
            ["pip", "install", "-q", "--compile-bytecode", "--python", directory, *requirements],
        ):
            subprocess.run([uv, *arguments], check=True)
        (directory / "installed").touch()
    return directory / "bin/python"


def run_zoo_case(runner):
    """11 default models on 25 random splits of scrcac."""
    python = install_peer("pycaret")
    models = {name: name for name in ZOO_MODEL_TYPES}
    config_path = runner.write_config(
        "zoo", {"dataset": "scrcac", "protocols": {"random": {"group": "none"}}, "models": models}
    )
    experiment = Experiment(load_study(config_path).variants[0])
    runner.prefetch_data(experiment.config.dataset)
    dataset = experiment.dataset
    splits = [(split.train.tolist(), split.test.tolist()) for split in experiment.protocol_splits[0].splits]
    workload_path = runner.directory / "zoo.pickle"
    workload_path.write_bytes(
        pickle.dumps((["zoo", "base", "random"], dataset.values.tolist(), dataset.target.tolist(), splits))
    )
    runner.time_command(python, "-c", "import pycaret.regression, xgboost")  # warm bytecode and font caches
    baseline = runner.time_cli("run", config_path)
    print_timing("concrete run, cold", baseline)
    # By default each PyCaret process starts one thread per core, which makes the run several times slower.
    runner.environment["OMP_THREAD_LIMIT"] = "1"
    for n_jobs in (-1, 1):
        timing = runner.time_command(python, ALTERNATIVES_DIRECTORY / "pycaret_zoo.py", workload_path, n_jobs)
        print_timing(f"PyCaret, n_jobs={n_jobs}", timing, baseline, format_score_differences(runner, timing))


def run_auto_case(runner):
    """`auto` on 8 grouped splits of scrcac; no model receives source labels."""
    python = install_peer("automl")
    dataset = {"recipe": "scrcac", "mix_tolerance": 0}
    models = {"auto": {"type": "auto", "params": {"use_source": False}}}
    config_path = runner.write_config(
        "auto", {"dataset": dataset, "protocols": {"grouped": {"repeats": 8}}, "models": models}
    )
    workload_path = export_workloads(runner, [config_path])
    baseline = runner.time_cli("run", config_path)
    print_timing("concrete run, cold", baseline, note=f"(R² {load_concrete_scores(runner).popitem()[1]:.3f})")
    for peer in ("autogluon", "flaml"):
        timing = runner.time_command(python, ALTERNATIVES_DIRECTORY / "automl.py", workload_path, peer)
        print_timing(peer, timing, baseline, f"(R² {parse_alternative_scores(timing).popitem()[1]:.3f})")
