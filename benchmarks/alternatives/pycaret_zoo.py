"""PyCaret's `compare_models` on `concrete`'s splits. Usage: pycaret_zoo.py WORKLOAD_PATH N_JOBS."""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from pycaret.regression import RegressionExperiment

MODEL_TYPES_BY_PYCARET_ID = {
    "lr": "linear",
    "ridge": "ridge",
    "lasso": "lasso",
    "knn": "knn",
    "dt": "decision_tree",
    "rf": "random_forest",
    "et": "extra_trees",
    "gbr": "gradient_boosting",
    "ada": "adaboost",
    "xgboost": "xgboost",
    "lightgbm": "lightgbm",
}


class PredefinedSplitter:
    def __init__(self, splits):
        self.splits = splits

    def split(self, X=None, y=None, groups=None):
        yield from self.splits

    def get_n_splits(self, X=None, y=None, groups=None):
        return len(self.splits)


def main(workload_path, n_jobs):
    key, X, y, splits = pickle.loads(Path(workload_path).read_bytes())
    table = pd.DataFrame(X).add_prefix("x").assign(strength=y)
    cv = PredefinedSplitter([tuple(map(np.array, split)) for split in splits])
    experiment = RegressionExperiment()
    logging_options = {"html": False, "verbose": False, "system_log": False}
    # PyCaret's hold-out set is a copy of a few rows, so that the predefined splits cover the whole table.
    holdout_options = {"test_data": table.head(5), "index": False, "data_split_shuffle": False}
    experiment.setup(
        table,
        target="strength",
        fold_strategy=cv,
        session_id=0,
        n_jobs=int(n_jobs),
        **holdout_options,
        **logging_options,
    )
    experiment.compare_models(include=list(MODEL_TYPES_BY_PYCARET_ID), round=8, verbose=False, errors="raise")
    scores = experiment.pull()["R2"]
    print(
        json.dumps(
            [[*key, MODEL_TYPES_BY_PYCARET_ID[model_id], float(r2)] for model_id, r2 in scores.items()]
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
