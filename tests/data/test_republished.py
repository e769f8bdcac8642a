import numpy as np
import pandas as pd
import pytest

import concrete_lab
from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.config.schema.protocol import ProtocolConfig
from concrete_lab.data.audit import audit_dataset
from concrete_lab.data.loading.external_test_set import append_external_test_set
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.splits.folds import InnerSplitter
from concrete_lab.splits.splitters import draw_splits

MIX_COUNT = 24
SETTINGS = {
    "target": "strength",
    "constituents": {"cement": "cement", "water": "water"},
    "descriptors": ["fibre", "length"],
    "age": "age",
    "source": "lab",
}


def make_table(**copy_changes):
    """Return distinct mixes from six sources, then a copy of the first row from a seventh."""
    index = np.arange(MIX_COUNT)
    table = pd.DataFrame({"cement": 300.4 + 10 * index, "water": 180, "strength": 40.3 + index})
    table = table.assign(fibre="steel", length=13.0, age=28, lab=[f"lab {mix_id // 4}" for mix_id in index])
    table = table.assign(code=[f"M{mix_id}" for mix_id in index], mould="cube")
    copy = table.iloc[[0]].assign(**{"lab": "review", "code": "R1"} | copy_changes)
    return pd.concat([table, copy], ignore_index=True)


def write_recipe(path, table, **settings):
    table.to_csv(path, index=False)
    return Recipe(path=path, **SETTINGS | settings)


@pytest.fixture
def load_table(tmp_path):
    return lambda table, **settings: load_dataset(write_recipe(tmp_path / "tests.csv", table, **settings))


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({"fibre": "straight steel"}, {}),
        ({"fibre": "straight steel", "lab": "lab 0"}, {}),
        ({"fibre": None}, {}),
        ({"length": None}, {}),
        ({"length": 12.0}, {}),
        ({"fibre": "SF", "cement": 300, "strength": 40}, {}),
        ({"fibre": "SF"}, {"mix_id": "code"}),
        ({"fibre": "SF"}, {"source": []}),
        ({"fibre": "SF", "cement": 300}, {"constituents": {}, "descriptors": ["cement", "water", "fibre"]}),
        ({"length": None}, {"constituents": {}, "descriptors": ["cement", "length"]}),
        (
            {"fibre": "SF", "mould": "cylinder"},
            {"specimen": {"column": "mould", "basis": "cylinder", "factors": {"cube": 0.8}}},
        ),
    ],
)
def test_load_dataset_merges_republished_test(load_table, changes, settings):
    dataset = load_table(make_table(**changes), **settings)
    assert dataset.mix.tolist() == [*range(MIX_COUNT), 0]
    assert dataset.source_group[0] == dataset.source_group[-1]


@pytest.mark.parametrize(
    "changes",
    [
        {"strength": 40.4},
        {"age": 7},
        {"cement": 302},
        {"strength": 40, "length": 25.0},
        {"strength": 40, "lab": "lab 0"},
    ],
)
def test_load_dataset_keeps_distinct_mixes_apart(load_table, changes):
    assert load_table(make_table(fibre="glass", **changes)).mix.tolist() == list(range(MIX_COUNT + 1))


def test_load_dataset_ignores_match_that_other_ages_contradict(load_table):
    table = make_table().iloc[[0] * 6].assign(fibre=["steel"] * 3 + ["glass"] * 3, age=[7, 28, 90] * 2)
    dataset = load_table(table.assign(strength=[30.1, 40.2, 50.3, 30.1, 43.2, 55.3]))
    assert dataset.mix.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_load_dataset_does_not_chain_sources_of_one_standard_mix(load_table, seed):
    names = [f"lab {index}" for index in range(30)]
    strengths = np.random.default_rng(seed).normal(40, 3, 30).round()
    dataset = load_table(make_table().iloc[[0] * 30].assign(lab=names, fibre=names, strength=strengths))
    assert len(set(strengths)) < 30
    assert len(set(dataset.source_group)) == 30


def test_load_dataset_does_not_chain_sources_through_rows_without_amounts(load_table):
    table = make_table()[:-1].astype({"water": float})
    table.loc[[3, 7], ["cement", "water"]] = np.nan
    assert len(set(load_table(table).source_group)) == 6


@pytest.mark.parametrize("shared_mixes", ["merge_sources", "drop_from_training"])
@pytest.mark.parametrize("group", ["mix", "source"])
def test_splits_never_separate_republished_test(load_table, group, shared_mixes):
    dataset = load_table(make_table(fibre="SF"), shared_mixes=shared_mixes)
    duplicate_rows = {1, MIX_COUNT + 1}
    for outer_split in draw_splits(
        dataset, ProtocolConfig(split="kfold", folds=3, repeats=5, group=group), seed=0
    ):
        training = dataset.take(outer_split.train)
        for subset, split in [
            (dataset, outer_split),
            *((training, fold) for fold in InnerSplitter(group).make_folds(training)),
        ]:
            assert not (
                duplicate_rows & set(subset.row[split.train]) and duplicate_rows & set(subset.row[split.test])
            )


def test_append_external_test_set_merges_republished_test(load_table, tmp_path):
    table = make_table(fibre="SF")
    combined = append_external_test_set(
        load_table(table[:-1]), write_recipe(tmp_path / "external.csv", table[-1:])
    )
    assert combined.mix[-1] == combined.mix[0]


def test_audit_reports_republished_rows_once(tmp_path):
    recipe = write_recipe(tmp_path / "tests.csv", make_table(fibre="SF", length=None))
    audit = audit_dataset(load_dataset(recipe), recipe)
    findings = {finding.check: finding for finding in audit.findings}
    assert findings["republished"].groups == ((1, MIX_COUNT + 1),)
    assert "rounded_twins" not in findings
    assert audit.notes == ()


def test_audit_finds_relabelled_fibre_in_public_file(shared_data):
    path = shared_data / "untidy" / "three_row_header_cp1252.csv"
    audit = concrete_lab.audit(path, target="Compressive Strength (Mpa) 28-Day")
    assert (449, 1007) in next(finding.groups for finding in audit.findings if finding.check == "republished")
