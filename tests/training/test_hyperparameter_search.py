import numpy as np
import pytest

import concrete_lab
from concrete_lab.config.schema.tuning import SearchRange, TuningConfig
from concrete_lab.training.hyperparameter_search import HyperparameterSearch
from support.toy_study import make_toy_config

METHODS = ["tpe", "random", "genetic"]
SPACE = {"x": SearchRange(low=-3.0, high=3.0), "shape": [[1], [2, 2]]}


def score_quadratic(params, fold_index, sizes):
    return np.array([1 + (params["x"] - 1) ** 2 + len(params["shape"]) + 10 * fold_index])


def score_nonpositive(params, fold_index, sizes):
    if params["x"] > 0:
        raise ValueError("x is too large")
    return score_quadratic(params, fold_index, sizes)


def run_search(score_fold=score_quadratic, space=SPACE, seed=0, size_parameter=None, **tuning_options):
    search = HyperparameterSearch(TuningConfig(**tuning_options), 4, score_fold, size_parameter)
    return search.run(space, seed), search.trials


@pytest.mark.parametrize("method", METHODS)
def test_search_finds_minimum_within_budget(method):
    best, trials = run_search(method=method, trials=60)
    assert len(trials) <= 60
    assert best.params["shape"] == [1]
    assert best.params["x"] == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("method", METHODS)
def test_search_is_determined_by_seed(method):
    first, repeated, reseeded = (run_search(method=method, trials=20, seed=seed)[1] for seed in (0, 0, 1))
    assert first == repeated != reseeded


def test_pruning_compares_equal_fold_counts():
    """Later folds have higher errors here, so a mean over fewer folds is always lower."""
    actual, pruned_trials = run_search(method="random", prune=True)
    expected, full_trials = run_search(method="random", prune=False)
    assert actual == expected
    pruned_fold_count = sum(trial.fold_count for trial in pruned_trials)
    assert pruned_fold_count < 0.6 * sum(trial.fold_count for trial in full_trials)


def test_search_drops_oversized_ensembles_after_first_fold():
    fitted_sizes = []

    def score_sizes(params, fold_index, sizes):
        fitted_sizes.append(max(sizes))
        return np.abs(np.array(sizes) - 20.0) + 1

    space = {"size": [10, 20, 40, 80, 160]}
    best, _ = run_search(score_sizes, space, size_parameter="size", method="grid", prune=True)
    assert (best.params, fitted_sizes) == ({"size": 20}, [160, 40, 40, 40])


def test_search_skips_failed_trials():
    best, trials = run_search(score_nonpositive, method="grid")
    assert best.params["x"] == 0
    assert sum(trial.state == "failed" for trial in trials) == 2


def test_search_raises_if_all_trials_fail():
    with pytest.raises(ValueError, match="x is too large"):
        run_search(score_nonpositive, SPACE | {"x": [1, 2]})


@pytest.mark.parametrize(("nested", "study_count"), [(True, 3), (False, 1)])
def test_run_flags_only_non_nested_tuning(tmp_path, nested, study_count):
    models, tuning = {"ridge": {"type": "ridge", "tune": True}}, {"trials": 5, "nested": nested}
    results = concrete_lab.run(
        make_toy_config(tmp_path, models=models, tuning=tuning), {"protocols.random": None}, jobs=0
    )
    assert list(results.table("tuned").split) == [1, 2, 3]
    assert results.table("tuned").inner_rmse.nunique() == study_count
    assert ("seen later splits' test rows" in results.record["summary"][0]["note"]) != nested


def test_run_rejects_grid_over_trial_budget(tmp_path):
    models = {"ridge": {"type": "ridge", "space": {"alpha": [1, 2, 3]}}}
    with pytest.raises(concrete_lab.InputError, match="grid has 3 points"):
        concrete_lab.run(
            make_toy_config(tmp_path, models=models, tuning={"method": "grid", "trials": 2}), jobs=0
        )
