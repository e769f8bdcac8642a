"""With fixed splits and no cache, predictions must be independent of the test targets and other test rows."""

from dataclasses import replace

import numpy as np
import pytest

from concrete_lab.execution.scheduler import compute_jobs
from concrete_lab.models.pipeline import FittedModel
from concrete_lab.splits.fit_task import DatasetSubset, FitTask
from concrete_lab.splits.folds import InnerSplitter
from support.recording_model import register_recording_type
from support.toy_study import make_experiment, make_toy_config, make_toy_recipe, make_toy_table

PROTOCOLS = {
    "random": {"repeats": 1, "group": "none"},
    "aggregated": {"repeats": 1, "aggregate": True},
    "grouped": {"repeats": 1},
    "stratified": {"repeats": 1, "stratify": True},
    "by_source": {"repeats": 1, "group": "source"},
    "kfold": {"split": "kfold", "folds": 3},
    "within": {"split": "kfold", "folds": 3, "within": "grouped"},
    "loso": {"split": "leave_one_out", "group": "source"},
    "forward": {"split": "forward", "folds": 2},
    "fixed": {"split": "fixed", "test_rows": list(range(1, 20))},
    "trial": {"split": "trial_mixes", "folds": 3, "reveal": [2]},
    "external": {"split": "external"},
}
MODELS = {
    "ridge": {"type": "ridge", "tune": True},
    "svr": "svr",
    "booster": {"type": "lightgbm", "space": {"n_estimators": [5, 15], "min_child_samples": [3, 8]}},
    "stack": {"type": "stack", "base": ["ridge", "svr", "booster"], "params": {"folds": 3}, "tune": True},
}
PREPROCESSING = {"outliers": {"method": "sigma"}, "winsorize": {}, "impute": "mean", "select": "aic"}


def make_protocol_experiment(directory, protocol, **overrides):
    table = make_toy_table()
    table.loc[::9, "age"] = np.nan
    protocols = {name: dict(PROTOCOLS[name]) for name in {"grouped", protocol}}
    if protocol == "external":
        external_table = make_toy_table(mix_count=12, source_count=2, seed=1).assign(lab="external lab")
        recipe = make_toy_recipe(directory, external_table, "external.csv", conditions=["curing"])
        protocols[protocol]["dataset"] = recipe
    sections = {"protocols": protocols, "only": {"protocols": [protocol]}, "models": MODELS}
    sections |= {"tuning": {"trials": 4, "folds": 3}, "features": "physical", "prepare": PREPROCESSING}
    config = make_toy_config(directory, table, **sections | overrides)
    config["dataset"]["conditions"] = ["curing"]
    return make_experiment(config)


def predict_last_split(experiment, dataset):
    """Return each model's predictions for the last split, substituting `dataset` for the original."""
    protocol = experiment.protocol_splits[0]

    def make_task(split):
        return FitTask(DatasetSubset(dataset, split.train), DatasetSubset(dataset, split.test), protocol.cv)

    def replace_dataset(builder):
        pipeline = replace(builder.pipeline, full_dataset=builder.pipeline.full_dataset and dataset)
        tuning_task = builder.tuning_task and make_task(protocol.splits[0])
        bases = tuple(map(replace_dataset, builder.bases))
        return replace(builder, pipeline=pipeline, tuning_task=tuning_task, bases=bases)

    builders = [
        replace_dataset(experiment.get_job_builder(name, protocol)) for name in experiment.model_names
    ]
    jobs = [builder.build_prediction_job(make_task(protocol.splits[-1])) for builder in builders]
    return [prediction.values for prediction in compute_jobs(jobs, 0, cache=False)]


def find_leaking_models(experiment):
    """Return the models whose predictions depend on the test targets, or on other test rows' inputs."""
    protocol = experiment.protocol_splits[0]
    dataset, test_indices = protocol.data, protocol.splits[-1].test
    rng = np.random.default_rng(0)
    target = dataset.target.copy()
    target[test_indices] = rng.uniform(100, 900, len(test_indices))
    unperturbed = slice(0, None, 3)
    row_indices = np.delete(test_indices, unperturbed)
    column_indices = [index for index, column in enumerate(dataset.columns) if column.categories is None]
    values = dataset.values.copy()
    values[np.ix_(row_indices, column_indices)] *= rng.uniform(
        0.2, 5, (len(row_indices), len(column_indices))
    )

    datasets = (dataset, replace(dataset, target=target), replace(dataset, values=values))
    predictions = [predict_last_split(experiment, variant) for variant in datasets]
    return [
        name
        for name, expected, with_new_targets, with_new_inputs in zip(
            experiment.model_names, *predictions, strict=True
        )
        if not np.array_equal(expected, with_new_targets)
        or not np.array_equal(expected[unperturbed], with_new_inputs[unperturbed])
    ]


def count_leaking_inner_folds(tmp_path, monkeypatch, protocol, **stack_params):
    """Count the inner fits of a tuned stack that have one of the protocol's groups on both sides."""
    calls = register_recording_type(monkeypatch)
    models = {
        "fixed": "recording",
        "tuned": {"type": "recording", "space": {"unused": [1, 2]}},
        "stack": {
            "type": "stack",
            "base": ["fixed", "tuned"],
            "params": {"folds": 4} | stack_params,
            "tune": True,
        },
    }
    experiment = make_protocol_experiment(tmp_path, protocol, models=models)
    protocol_splits = experiment.protocol_splits[0]
    outer_task = experiment.get_tasks(protocol_splits)[-1]
    job = experiment.get_job_builder("stack", protocol_splits).build_prediction_job(outer_task)
    compute_jobs([job], 0, cache=False)
    outer_train, outer_test = outer_task.train.to_dataset().sample, outer_task.test.to_dataset().sample
    inner_calls = [(train, test) for train, test in calls if not np.array_equal(test.sample, outer_test)]
    assert len(calls) - len(inner_calls) == 2  # one outer fit for each base
    assert len(inner_calls) >= 9
    for train, test in inner_calls:
        assert {*train.sample, *test.sample} <= set(outer_train)
        if protocol_splits.cv.forward:
            assert train.date.max() < test.date.min()
    group = {"none": "sample", "mix": "mix", "source": "source"}[protocol_splits.protocol.grouping]
    return sum(np.isin(getattr(test, group), getattr(train, group)).any() for train, test in inner_calls)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_predictions_are_independent_of_test_rows(tmp_path, protocol):
    assert find_leaking_models(make_protocol_experiment(tmp_path, protocol)) == []


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_inner_folds_follow_outer_grouping(tmp_path, monkeypatch, protocol):
    assert count_leaking_inner_folds(tmp_path, monkeypatch, protocol) == 0


@pytest.mark.parametrize("protocol", ["grouped", "loso", "trial"])
def test_domain_models_do_not_leak(tmp_path, protocol):
    models = {"auto": "auto", "abrams": "abrams", "polynomial": "polynomial"}
    assert (
        find_leaking_models(
            make_protocol_experiment(tmp_path, protocol, models=models, prepare={}, features="raw")
        )
        == []
    )


@pytest.mark.parametrize("protocol", ["grouped", "loso", "forward"])
def test_pinn_does_not_leak(tmp_path, protocol):
    pytest.importorskip("torch", reason="needs the extra 'torch'")
    models = {"pinn": {"type": "pinn", "params": {"steps": 50, "folds": 2, "networks": 1}}}
    assert find_leaking_models(make_protocol_experiment(tmp_path, protocol, models=models)) == []


@pytest.mark.parametrize("method", ["jitter", "gan", "lsgan", "wgan_gp"])
def test_augmentation_does_not_leak(tmp_path, method):
    augment = {"method": method}
    if method != "jitter":
        pytest.importorskip("torch", reason="needs the extra 'torch'")
        augment["steps"] = 5
    assert (
        find_leaking_models(
            make_protocol_experiment(tmp_path, "loso", prepare=PREPROCESSING | {"augment": augment})
        )
        == []
    )


def test_leak_check_detects_whole_table_preprocessing(tmp_path):
    assert find_leaking_models(
        make_protocol_experiment(tmp_path, "grouped", prepare=PREPROCESSING | {"whole_table": True})
    ) == list(MODELS)


def test_leak_check_detects_non_nested_tuning(tmp_path):
    experiment = make_protocol_experiment(
        tmp_path, "kfold", tuning={"trials": 8, "folds": 3, "nested": False}
    )
    assert "ridge" in find_leaking_models(experiment)


def test_leak_check_detects_statistic_of_test_rows(tmp_path, monkeypatch):
    original_predict = FittedModel.predict

    def predict_with_leak(model, dataset):
        return original_predict(model, dataset) + 1e-6 * np.nanmean(dataset.values)

    monkeypatch.setattr(FittedModel, "predict", predict_with_leak)
    assert find_leaking_models(make_protocol_experiment(tmp_path, "grouped")) == list(MODELS)


def test_inner_fold_check_detects_file_order_folds(tmp_path, monkeypatch):
    assert count_leaking_inner_folds(tmp_path, monkeypatch, "loso", inner_folds="file_order") > 0


def test_inner_fold_check_detects_ungrouped_tuning_folds(tmp_path, monkeypatch):
    get_inner_tasks = FitTask.get_inner_tasks

    def get_ungrouped_tasks(task, fold_count, cv=None):
        # Only stacks pass `cv`, so their folds stay grouped.
        return get_inner_tasks(task, fold_count, cv or InnerSplitter("none"))

    monkeypatch.setattr(FitTask, "get_inner_tasks", get_ungrouped_tasks)
    assert count_leaking_inner_folds(tmp_path, monkeypatch, "grouped") > 0
