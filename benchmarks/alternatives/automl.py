"""AutoGluon at its defaults, or FLAML with 8 s per split. Usage: automl.py WORKLOAD_PATH autogluon|flaml."""

import json
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

FLAML_SECONDS = 8
AUTOGLUON_SECONDS = 30  # an upper limit; the fit may finish sooner


def fit_predict_autogluon(X_train, y_train, X_test):
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as directory:
        predictor = TabularPredictor("strength", problem_type="regression", path=directory, verbosity=0)
        predictor.fit(X_train.assign(strength=y_train), time_limit=AUTOGLUON_SECONDS)
        return predictor.predict(X_test)


def fit_predict_flaml(X_train, y_train, X_test):
    from flaml import AutoML

    model = AutoML()
    model.fit(X_train, np.array(y_train), task="regression", time_budget=FLAML_SECONDS, seed=0, verbose=0)
    return model.predict(X_test)


def main(workload_path, peer):
    (workload,) = pickle.loads(Path(workload_path).read_bytes())
    fit_predict = {"autogluon": fit_predict_autogluon, "flaml": fit_predict_flaml}[peer]
    scores = []
    for split in workload["splits"]:
        X_train, X_test = (pd.DataFrame(split[key][0]).add_prefix("x") for key in ("train", "test"))
        predicted = fit_predict(X_train, split["train"][1], X_test)
        scores.append(r2_score(split["test"][1], predicted))
    print(json.dumps([[*workload["key"], "auto", np.mean(scores)]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
