"""Partial dependence of the quickstart's stack on all eight inputs, against scikit-learn's brute force.

Both implementations get equivalent fitted stacks and the same held-out rows and grids, and return the same
curves. Fitting is not timed.
"""

import time

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.inspection import partial_dependence

from concrete_lab.config.loader import load_study
from concrete_lab.execution.scheduler import compute_jobs
from concrete_lab.inspection.methods.partial_dependence import compute_ice_curves, make_column_grid
from concrete_lab.training.experiment import Experiment

GRID_POINT_COUNT = 20


class ReferenceStack(RegressorMixin, BaseEstimator):
    """The base models as the libraries' own regressors, combined as in `StackingRegressor.predict`."""

    def __init__(self, blend):
        self.blend = blend

    def fit(self, X, y):
        from lightgbm import LGBMRegressor
        from sklearn.ensemble import ExtraTreesRegressor
        from xgboost import XGBRegressor

        params = {"random_state": 0, "n_jobs": 1}
        bases = ExtraTreesRegressor(**params), XGBRegressor(**params), LGBMRegressor(**params, verbosity=-1)
        self.bases_ = [base.fit(X, y) for base in bases]
        return self

    def predict(self, X):
        return self.blend([base.predict(X) for base in self.bases_])


def prepare_inputs():
    experiment = Experiment(load_study("quickstart", ()).variants[0])
    task = experiment.get_tasks(experiment.headline_splits)[0]
    (stack,) = compute_jobs([experiment.job_builders["stack"].build_training_job(task)], 0, cache=False)
    training, rows = task.train.to_dataset(), task.test.to_dataset()
    grids = {
        column: make_column_grid(experiment.dataset, column, GRID_POINT_COUNT)
        for column in range(len(rows.columns))
    }
    return stack, ReferenceStack(stack.blend).fit(training.values, training.target), rows, grids


def compute_sklearn_curves(stack, rows, grids):
    results = [
        partial_dependence(
            stack, rows.values, [column], custom_values={column: grid}, method="brute", kind="both"
        )
        for column, grid in grids.items()
    ]
    return np.concatenate([result["average"][0] for result in results])


def compute_concrete_curves(stack, rows, grids):
    return np.concatenate([curves.mean(axis=0) for curves in compute_ice_curves(stack, rows, grids).values()])


def time_call(function, *arguments):
    """Return the result of `function(*arguments)` and its CPU time in seconds."""
    start_time = time.process_time()
    return function(*arguments), time.process_time() - start_time


def main():
    stack, reference_stack, rows, grids = prepare_inputs()
    expected, sklearn_seconds = time_call(compute_sklearn_curves, reference_stack, rows, grids)
    actual, seconds = time_call(compute_concrete_curves, stack, rows, grids)
    print(f"scikit-learn {sklearn_seconds:.2f} s, concrete {seconds:.2f} s: {sklearn_seconds / seconds:.1f}x")
    print(f"maximum difference {np.abs(expected - actual).max():.1e} MPa")


if __name__ == "__main__":
    main()
