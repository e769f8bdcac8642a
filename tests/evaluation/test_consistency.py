import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

import concrete_lab
from concrete_lab.data.physical_laws import WATER_LAW
from concrete_lab.errors import InputError
from support.toy_study import INPUT_COLUMNS, make_experiment, make_toy_config, make_toy_table

PROTOCOLS = {"grouped": {"split": "kfold", "folds": 3}}


def run_consistency_check(directory, table=None, **overrides):
    config = make_toy_config(directory, table, consistency=True, protocols=PROTOCOLS, **overrides)
    return concrete_lab.run(config, jobs=0)


def test_violation_counts_match_sklearn(tmp_path):
    table = make_toy_table()
    results = run_consistency_check(tmp_path, table, models={"tree": "decision_tree"}, features=INPUT_COLUMNS)
    expected = dict.fromkeys(("water", "age", "either"), 0)
    for _, split in results.table("splits").groupby("split"):
        train, test = (table.iloc[split[split.role == role].row - 1] for role in ("train", "test"))
        tree = DecisionTreeRegressor(random_state=0).fit(train[INPUT_COLUMNS], train.strength)
        test, mixes = test[INPUT_COLUMNS], split[split.role == "test"].mix
        water = tree.predict(test.assign(water=test.water * 1.05)) > tree.predict(test)
        age = tree.predict(test.assign(age=test.age * 2)) < tree.predict(test)
        for law, is_violation in (("water", water), ("age", age), ("either", water | age)):
            expected[law] += mixes[is_violation].nunique()
    actual = results.table("consistency").set_index("law")
    assert expected["water"] > 0
    assert actual.violations.to_dict() == expected
    assert set(actual.mixes) == {48}
    assert any(f"tree {expected['either'] / 48:.1%}" in note for note in results.record["notes"])


def test_violations_follow_signs_of_formulas_and_blends(tmp_path):
    formulas = {
        "valid": "age - water",
        "water_increasing": "age + water",
        "age_decreasing": "-3 * age - water",
    }
    models = {name: {"type": "formula", "params": {"formula": text}} for name, text in formulas.items()}
    models["mean"] = {"type": "voting", "base": ["valid", "age_decreasing"]}
    actual = run_consistency_check(tmp_path, models=models).table("consistency").set_index(["model", "law"])
    expected = {("water_increasing", "water"), ("age_decreasing", "age"), ("mean", "age")}
    expected |= {(model, "either") for model, _ in expected}
    assert actual.share.to_dict() == {key: float(key in expected) for key in actual.index}
    assert actual.largest["age_decreasing", "age"] == pytest.approx(3 * 28)


@pytest.mark.parametrize(
    "features",
    [
        {"features": "raw"},
        {"features": "physical", "prepare": {"winsorize": {}}},
        {
            "features": ["richness", "root", "sand"],
            "prepare": {"derived": {"richness": "cement / water", "root": "sqrt(age)"}},
        },
    ],
)
def test_monotone_boosters_have_no_violations_on_non_monotonic_data(tmp_path, features):
    table = make_toy_table().assign(age=np.random.default_rng(0).choice([3, 7, 14, 28, 56], 108))
    table["strength"] += 10 * np.sin(table.water / 5) + 10 * np.cos(table.age)
    table.loc[::11, "ash"] = np.nan
    params_by_type = {"xgboost": {}, "lightgbm": {"min_child_samples": 3}, "catboost": {"depth": 3}}
    models = {
        f"{model_type} {monotone}": {
            "type": model_type,
            "params": params | {"n_estimators": 20, "monotone": monotone},
        }
        for model_type, params in params_by_type.items()
        for monotone in (True, False)
    }
    results = run_consistency_check(tmp_path, table, models=models, **features)
    violations = results.table("consistency").query("law == 'either'").set_index("model").violations
    assert violations.eq(0).to_dict() == {name: model["params"]["monotone"] for name, model in models.items()}


def test_monotone_failure_names_unconstrainable_feature(tmp_path):
    models = {"booster": {"type": "lightgbm", "params": {"monotone": True}}}
    results = run_consistency_check(tmp_path, models=models, prepare={"derived": {"both": "water * age"}})
    assert "no monotone constraint on 'both'" in results.record["failures"][0]["cause"]


@pytest.mark.parametrize(
    ("name", "is_ratio"),
    [
        *((name, True) for name in ("W/B", "w/cm", "WCR", "Water-cement ratio", "water_to_binder", "Weff/C")),
        *((name, False) for name in ("Water absorption", "WA (%)", "Water (C)", "Flow/cm", "Water pH")),
    ],
)
def test_water_law_perturbs_columns_named_as_water_ratio(tmp_path, name, is_ratio):
    config = make_toy_config(tmp_path, make_toy_table().assign(**{name: 0.4}))
    config["dataset"]["descriptors"] = [name]
    dataset = make_experiment(config).dataset
    original, perturbed = dataset.to_dict(), WATER_LAW.perturb_inputs(dataset).to_dict()
    changed = {column for column in original if (perturbed[column] != original[column]).any()}
    assert changed == ({"water", name} if is_ratio else {"water"})


def test_consistency_rejects_dataset_without_water_or_age(tmp_path):
    config = make_toy_config(tmp_path, consistency=True)
    config["dataset"] |= {"constituents": {"cement": "cement"}, "age": None}
    with pytest.raises(InputError, match="no water, water ratio or age"):
        concrete_lab.run(config, jobs=0)
