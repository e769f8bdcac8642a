"""Calibration and reporting of prediction intervals in a run."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

from concrete_cli.views.run import show_results
from concrete_lab import InputError, run
from concrete_lab.evaluation.inner_cv import InnerCrossValidation
from support.toy_study import INPUT_COLUMNS, make_experiment, make_toy_config, make_toy_table

PROTOCOLS = {
    "mix": {"split": "kfold", "folds": 3},
    "lab": {"split": "kfold", "folds": 3, "group": "source"},
    "trial": {"split": "trial_mixes", "folds": 3, "reveal": [2]},
    "later": {"split": "forward", "folds": 2},
}
ALL_METHODS = {"methods": ["conformal", "random_folds", "bootstrap"], "resamples": 4, "folds": 3}


def make_config(directory, table=None, **overrides):
    defaults = {"protocols": PROTOCOLS, "models": {"m": "linear"}, "intervals": {}}
    return make_toy_config(directory, table, **defaults | overrides)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_intervals_are_independent_of_test_targets(tmp_path, protocol):
    models = {"m": {"type": "ridge", "space": {"alpha": [0.1, 30]}}}
    overrides = {"protocols": {"p": PROTOCOLS[protocol]}, "models": models, "intervals": ALL_METHODS}
    overrides["tuning"] = {"method": "grid", "folds": 2}
    table = make_toy_table()
    before = run(make_config(tmp_path, table, **overrides), jobs=0).table("interval_predictions")
    in_first_split = before.split == 1
    table.loc[before.row[in_first_split].unique() - 1, "strength"] *= 3
    after = run(make_config(tmp_path, table, **overrides), jobs=0).table("interval_predictions")

    limits = ["lower", "upper"]
    assert_array_equal(after.loc[in_first_split, limits], before.loc[in_first_split, limits])
    assert (after.measured[in_first_split] > before.measured[in_first_split]).all()
    assert (after.upper[~in_first_split] != before.upper[~in_first_split]).any()


def test_inner_folds_follow_protocol(tmp_path):
    experiment = make_experiment(make_config(tmp_path))
    for splits in experiment.protocol_splits:
        task = experiment.get_tasks(splits)[0]
        trial_mix_count = splits.trial_mix_count or 0
        for fold in InnerCrossValidation.from_task(task, 3, trial_mix_count=trial_mix_count).folds:
            train, test = fold.train.to_dataset(), fold.test.to_dataset()
            assert {*fold.train.indices, *fold.test.indices} <= {*task.train.indices}
            assert not {*train.mix} & {*test.mix}
            train_mix_counts = {len({*train.mix[train.source == source]}) for source in test.source}
            if splits.name in ("lab", "trial_2"):
                assert train_mix_counts == {trial_mix_count}
            if splits.name == "later":
                assert train.date.max() < test.date.min()


def test_conformal_interval_matches_sklearn_leave_one_out(tmp_path):
    table = make_toy_table().query("age == 7").reset_index(drop=True)
    table["strength"] -= 40  # negative targets disable residual scaling
    protocols = {"p": {"split": "fixed", "test_rows": list(range(1, 9))}}
    results = run(make_config(tmp_path, table, protocols=protocols, intervals={"folds": 40}), jobs=0)
    inputs, target = table[INPUT_COLUMNS].to_numpy()[8:], table.strength.to_numpy()[8:]
    errors = [
        LinearRegression().fit(np.delete(inputs, row, 0), np.delete(target, row)).predict(inputs[[row]])[0]
        for row in range(40)
    ] - target
    margin = np.sort(np.abs(errors))[36]  # the 37th of 40, since 0.9 × 41 is 36.9
    rows, summary = results.table("interval_predictions"), results.table("intervals").iloc[0]
    assert_allclose(rows.upper - rows.predicted, margin)
    assert summary.width == pytest.approx(2 * margin)
    assert summary.coverage == np.mean(np.abs(rows.measured - rows.predicted) <= margin)


def test_only_conformal_method_covers_new_source(tmp_path):
    table = make_toy_table(240, 60)
    table["strength"] += np.random.default_rng(0).normal(0, 6, 60)[table.lab.factorize()[0]] + 20
    overrides = {"models": {"m": "decision_tree"}, "intervals": ALL_METHODS, "only": {"protocols": ["lab"]}}
    results = run(make_config(tmp_path, table, **overrides), jobs=0)
    coverage = results.table("intervals").set_index("method").coverage
    assert 0.86 < coverage.conformal < 0.97
    assert coverage.bootstrap < 0.7
    assert coverage.random_folds < coverage.conformal


def test_intervals_report_insufficient_sources(tmp_path, capsys):
    results = run(make_config(tmp_path), jobs=0)
    rows = results.table("intervals").set_index("protocol")
    assert rows.assured.to_dict() == {"mix": True, "lab": False, "trial_2": False, "later": True}
    assert "needs errors from 9 sources, and has them from 5" in rows.note.lab
    show_results(results)
    output = " ".join(capsys.readouterr().out.split())
    assert f"mix m conformal 90% {rows.coverage.mix:.1%}" in output
    assert "lab m largest error 90%" in output


def test_intervals_reject_single_training_source(tmp_path):
    protocols = {"p": {"split": "leave_one_out", "group": "source"}}
    with pytest.raises(InputError, match=r"intervals: in protocol 'p', inner folds need two or more sources"):
        run(make_config(tmp_path, make_toy_table(12, 2), protocols=protocols), jobs=0)
