"""A plain loop over scikit-learn estimators for each workload, as a researcher would write it.

Usage: plain_loop.py WORKLOAD_PATH serial|parallel|parallel_folds. `serial` keeps each library's default
thread count; `parallel` runs single-threaded fits in parallel; `parallel_folds` parallelizes only
`cross_val_score`.
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler


def build_estimator(model, split, thread_count):
    model_type, params = model["type"], dict(model["params"])
    if model_type == "stack":
        bases = [(base["name"], build_estimator(base, split, thread_count)) for base in model["bases"]]
        cv = 5 if params["inner_folds"] == "file_order" else split["stacking_folds"]
        return ensemble.StackingRegressor(bases, RidgeCV(), cv=cv)
    if model_type == "xgboost":
        from xgboost import XGBRegressor

        return XGBRegressor(**params, random_state=0, n_jobs=thread_count)
    if model_type == "lightgbm":
        from lightgbm import LGBMRegressor

        return LGBMRegressor(**params, random_state=0, n_jobs=thread_count, verbose=-1)
    if model_type == "catboost":
        from catboost import CatBoostRegressor

        logging_params = {"verbose": False, "allow_writing_files": False}
        return CatBoostRegressor(**params, **logging_params, random_state=0, thread_count=thread_count or -1)
    if model_type in ("svr", "mlp"):
        from sklearn.neural_network import MLPRegressor
        from sklearn.svm import SVR

        assert params.pop("networks", 1) == 1
        clipping = [] if params.pop("extrapolate", True) else [MinMaxScaler(clip=True)]
        regressor = SVR(**params) if model_type == "svr" else MLPRegressor(**params, random_state=0)
        return TransformedTargetRegressor(
            make_pipeline(*clipping, StandardScaler(), regressor), transformer=StandardScaler()
        )
    class_name = "".join(word.title() for word in model_type.split("_")) + "Regressor"
    return getattr(ensemble, class_name)(**params, random_state=0)


def tune_model(model, split, tuning, mode):
    model = model | {"bases": [tune_model(base, split, tuning, mode) for base in model["bases"]]}
    if not model["space"]:
        return model
    import optuna

    def suggest_model(trial):
        params = {}
        for name, dimension in model["space"].items():
            if isinstance(dimension, list):
                params[name] = dimension[trial.suggest_categorical(name, range(len(dimension)))]
            else:
                suggest = trial.suggest_int if isinstance(dimension["low"], int) else trial.suggest_float
                params[name] = suggest(name, dimension["low"], dimension["high"], log=dimension["log"])
        return model | {"params": model["params"] | params, "space": {}}

    def objective(trial):
        estimator = build_estimator(suggest_model(trial), split, None if mode == "serial" else 1)
        options = {"cv": split["tuning_folds"], "n_jobs": -1 if mode == "parallel_folds" else None}
        scores = cross_val_score(
            estimator, *map(np.array, split["train"]), scoring="neg_root_mean_squared_error", **options
        )
        return -scores.mean()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=tuning["trials"])
    return suggest_model(study.best_trial)


def fit_and_score(model, split, tuning, mode):
    warnings.simplefilter("ignore")
    estimator = build_estimator(
        tune_model(model, split, tuning, mode), split, 1 if mode == "parallel" else None
    )
    estimator.fit(*map(np.array, split["train"]))
    return r2_score(split["test"][1], estimator.predict(np.array(split["test"][0])))


def iter_models(workload, mode):
    """Yield (name, model) for each model to fit; the name is None if summary.csv has no such model."""
    for name, model in workload["models"].items():
        if not workload["tuning"]["nested"]:
            model = tune_model(
                model, workload["splits"][0], workload["tuning"], mode.replace("parallel", "parallel_folds")
            )
        yield name, model
        for size in workload["sizes"][name]:
            yield None, model | {"params": model["params"] | {"n_estimators": size}}
        for ablated_base in model["bases"] if workload["ablation"] else ():
            yield None, model | {"bases": [base for base in model["bases"] if base is not ablated_base]}


def main(workload_path, mode):
    warnings.simplefilter("ignore")
    fits = [
        ((*workload["key"], name), delayed(fit_and_score)(model, split, workload["tuning"], mode))
        for workload in pickle.loads(Path(workload_path).read_bytes())
        for name, model in iter_models(workload, mode)
        for split in workload["splits"]
    ]
    scores = {}
    results = Parallel(-1 if mode == "parallel" else 1, batch_size=1)(call for _, call in fits)
    for (key, _), r2 in zip(fits, results, strict=True):
        scores.setdefault(key, []).append(r2)
    print(json.dumps([[*key, np.mean(values)] for key, values in scores.items() if key[-1]]))


if __name__ == "__main__":
    main(*sys.argv[1:])
