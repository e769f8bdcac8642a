import numpy as np
import pytest

import concrete_lab
from concrete_lab.evaluation.steps.leakage_checks import run_leakage_checks
from concrete_lab.splits.fit_task import DatasetSubset, FitTask
from support.toy_study import make_experiment

CONFIG = {
    "dataset": "uci",
    "protocols": {"grouped": {"repeats": 2}, "random": {"repeats": 2, "group": "none"}},
    "models": {
        "linear": "linear",
        "stack": {"type": "stack", "base": "linear", "params": {"inner_folds": "file_order"}},
        "ridge": {"type": "ridge", "tune": True},
    },
    "tuning": {"method": "random", "trials": 1, "nested": False},
    "variants": {
        "nested": {"only": {"models": ["ridge"]}, "tuning": {"nested": True}},
        "file_order": {"only": {"models": ["stack"]}},
        "tuned_once": {"only": {"models": ["ridge"]}},
    },
}


@pytest.fixture(scope="module")
def results():
    return concrete_lab.run(CONFIG, jobs=0)


def test_leakage_checks_detect_leaky_inner_folds(results):
    failed = results.table("leakage").query("not passed and protocol == 'grouped'")
    assert failed[["variant", "level", "check"]].values.tolist() == [
        ["file_order", "inner folds", "mix"],
        ["tuned_once", "inner folds", "outer"],
    ]


def test_leakage_checks_count_shared_mixes_of_random_splits(results):
    expected = 0
    for _, split in results.splits.query("variant == 'nested' and protocol == 'random'").groupby("split"):
        expected += split.query("role == 'test'")["mix"].isin(split.query("role == 'train'")["mix"]).sum()
    failed = results.table("leakage").query("not passed and variant == 'nested' and level == 'splits'")
    assert failed["shared"].tolist() == [expected]


def test_leakage_checks_detect_row_in_train_and_test():
    splits = make_experiment(CONFIG).headline_splits
    train, test = DatasetSubset(splits.data, np.arange(11)), DatasetSubset(splits.data, np.arange(10, 20))
    check = next(run_leakage_checks(splits, {FitTask(train, test, splits.cv): []}))
    assert (check["check"], check["shared"], check["passed"]) == ("row", 1, False)
