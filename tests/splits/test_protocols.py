import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold

import concrete_lab
from concrete_lab.config.schema.protocol import ProtocolConfig
from concrete_lab.splits.protocol_splits import make_protocol_splits
from support.toy_study import make_experiment, make_toy_config, make_toy_table

seeds = st.integers(0, 10_000)
groups = st.sampled_from(["none", "mix", "source"])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_experiment(make_toy_config(tmp_path_factory.mktemp("toy"), make_toy_table(120, 12))).dataset


def make_splits(data, seed=0, **settings):
    return make_protocol_splits("cv", {"cv": ProtocolConfig(**settings)}, data, seed)


def get_group_labels(data, group):
    return {"none": data.sample, "mix": data.mix, "source": data.source}[group]


@given(seeds, groups, st.floats(0.1, 0.6), st.booleans())
def test_holdout_partitions_groups_near_test_size(data, seed, group, test_size, stratify):
    (result,) = make_splits(data, seed, group=group, test_size=test_size, stratify=stratify, repeats=2)
    labels = get_group_labels(data, group)
    for split in result.splits:
        assert sorted([*split.train, *split.test]) == list(range(len(data)))
        assert not set(labels[split.train]) & set(labels[split.test])
        assert abs(len(split.test) - test_size * len(data)) <= np.bincount(labels).max()


@given(seeds, groups, st.integers(2, 10), st.booleans())
def test_kfold_tests_each_row_once_per_repeat(data, seed, group, folds, stratify):
    (result,) = make_splits(data, seed, split="kfold", group=group, folds=folds, stratify=stratify, repeats=2)
    labels = get_group_labels(data, group)
    for repeat in (0, 1):
        assert sorted(result.test_indices[result.test_repeat_ids == repeat]) == list(range(len(data)))
    assert not any(set(labels[split.train]) & set(labels[split.test]) for split in result.splits)


def test_default_protocol_groups_by_mix(data):
    (result,) = make_splits(data)
    assert (result.seen_mix_fraction, result.is_leaky, len(result.splits)) == (0, False, 25)


def test_ungrouped_protocol_is_leaky(data):
    (result,) = make_splits(data, group="none")
    is_seen = [data.mix[row] in data.mix[split.train] for split in result.splits for row in split.test]
    assert result.is_leaky
    assert result.seen_mix_fraction == pytest.approx(np.mean(is_seen))


def test_more_repeats_preserve_earlier_splits(data):
    (few,), (many,) = make_splits(data, repeats=2), make_splits(data, repeats=5)
    assert np.array_equal(few.test_indices, many.test_indices[: len(few.test_indices)])


def test_splits_depend_on_seed(data):
    (first,), (second,) = make_splits(data, 0, repeats=2), make_splits(data, 1, repeats=2)
    assert not np.array_equal(first.splits[0].test, second.splits[0].test)


def test_stratify_reduces_variance_of_test_mean(data):
    def compute_test_mean_std(stratify):
        (result,) = make_splits(data, stratify=stratify)
        return np.std([data.target[split.test].mean() for split in result.splits])

    assert compute_test_mean_std(True) < 0.6 * compute_test_mean_std(False)


def test_unshuffled_kfold_matches_sklearn(data):
    (result,) = make_splits(data, split="kfold", folds=7, group="none", shuffle=False)
    for split, (_, test) in zip(result.splits, KFold(7).split(data.values), strict=True):
        assert np.array_equal(split.test, test)


def test_forward_trains_on_earlier_dates(data):
    (result,) = make_splits(data, split="forward", folds=4)
    assert len(result.splits) == 4
    assert all(data.date[split.train].max() < data.date[split.test].min() for split in result.splits)


@given(seeds)
def test_trial_mixes_reveal_whole_mixes_with_fixed_test_rows(data, seed):
    results = make_splits(data, seed, split="trial_mixes", folds=3, reveal=[0, 1, 3])
    assert [result.name for result in results] == ["cv_0", "cv_1", "cv_3"]
    for result in results:
        assert np.array_equal(result.test_indices, results[0].test_indices)
        assert result.seen_mix_fraction == 0
        for split in result.splits:
            for source in set(data.source[split.test]):
                revealed = split.train[data.source[split.train] == source]
                assert len(set(data.mix[revealed])) == result.trial_mix_count
                assert len(revealed) == np.isin(data.mix, data.mix[revealed]).sum()


@pytest.mark.parametrize(("setting", "folds"), [("merge_sources", 7), ("drop_from_training", 8)])
def test_source_split_does_not_leak_shared_mix(tmp_path, setting, folds):
    table = make_toy_table()
    table.loc[0, "lab"] = "lab 5"
    config = make_toy_config(
        tmp_path, table, protocols={"loso": {"split": "leave_one_out", "group": "source"}}
    )
    config["dataset"]["shared_mixes"] = setting
    (result,) = make_experiment(config).protocol_splits
    assert (len(result.splits), result.seen_mix_fraction, result.seen_source_fraction) == (folds, 0, 0)


@pytest.mark.parametrize(
    ("table", "protocol", "message"),
    [
        (make_toy_table(4, 2), {"split": "kfold", "folds": 5}, "needs 5 mixes or more, and the data has 4"),
        (make_toy_table(source_count=1), {"split": "leave_one_out", "group": "source"}, "needs 2 sources"),
        (make_toy_table(2, 1), {}, "inner folds need two or more mixes"),
        (make_toy_table(), {"split": "fixed", "test_rows": [999]}, "row 999 is not in the dataset"),
    ],
)
def test_insufficient_data_raises_input_error(tmp_path, table, protocol, message):
    with pytest.raises(concrete_lab.InputError, match=f"protocols.cv: .*{message}"):
        concrete_lab.run(make_toy_config(tmp_path, table, protocols={"cv": protocol}), jobs=0)
