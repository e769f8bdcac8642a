from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LinearRegression

import concrete_lab
from concrete_lab.config.schema.dataset import ReaderOptions
from concrete_lab.errors import InputError
from concrete_lab.saved_model.storage import serialization

NEW_MIX = {"cement": 350, "water": 180, "slag": 0, "ash": 0, "sand": 700, "kind": "CEM I"}
RATIO = "slag / (slag + ash)"


@pytest.fixture
def table():
    """Rows 1-4 have no additions, so RATIO is 0/0 there."""
    rng = np.random.default_rng(0)
    ranges = {
        "cement": (300, 400),
        "water": (150, 200),
        "slag": (10, 90),
        "ash": (10, 90),
        "sand": (650, 750),
    }
    table = pd.DataFrame({name: rng.uniform(*bounds, 30).round() for name, bounds in ranges.items()})
    table.loc[:3, ["slag", "ash"]] = 0
    strength = (20 * table.cement / table.water + rng.normal(size=30)).round(1)
    return table.assign(kind=["CEM I", "CEM II"] * 15, strength=strength)


@pytest.fixture
def write_config(tmp_path):
    def write_files(table, formula=None, dataset=(), **settings):
        table.to_csv(tmp_path / "tests.csv", index=False)
        constituents = {"cement": "cement", "water": "water", "slag": "slag", "ash": "fly_ash"}
        recipe = {"path": "tests.csv", "target": "strength", "constituents": constituents}
        config = {
            "dataset": recipe | {"descriptors": ["sand", "kind"]} | dict(dataset),
            "prepare": {"derived": {"share": formula} if formula else {}},
            "protocols": {"test": {"split": "fixed", "test_rows": [len(table) - 1, len(table)]}},
            "models": {"linear": {"type": "linear"}},
        }
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(config | settings, sort_keys=False))
        return tmp_path / "study.yaml"

    return write_files


@pytest.mark.parametrize("command", ["run", "fit", "audit"])
def test_undefined_feature_error_names_rows_and_fix(table, write_config, command):
    options = {} if command == "audit" else {"jobs": 0}
    expected = r"study.yaml.*'share' is undefined.* 4 rows \(1-4\).*coalesce\(slag / \(slag \+ ash\), VALUE\)"
    with pytest.raises(InputError, match=expected):
        getattr(concrete_lab, command)(write_config(table, RATIO), **options)


def test_undefined_value_propagates_through_unselected_feature(table, write_config):
    config = write_config(table, prepare={"derived": {"a": RATIO, "b": "2 * a"}}, features=["cement", "b"])
    with pytest.raises(InputError, match=r"'b' is undefined.*\(1-4\)"):
        concrete_lab.run(config, jobs=0)


def test_run_rejects_undefined_feature_in_external_set(table, write_config, tmp_path):
    table[:4].to_csv(tmp_path / "external.csv", index=False)
    recipe = yaml.safe_load(write_config(table).read_text())["dataset"] | {"path": "external.csv"}
    config = write_config(table[4:], RATIO, protocols={"other": {"split": "external", "dataset": recipe}})
    with pytest.raises(InputError, match=r"\(1-4\) of the external set of 'other'"):
        concrete_lab.run(config, jobs=0)


def test_audit_rejects_undefined_filter(table, write_config):
    with pytest.raises(InputError, match=r"undefined.*\(1-4\).*coalesce"):
        concrete_lab.audit(write_config(table, dataset={"filter": f"{RATIO} < 0.9"}))


@pytest.mark.parametrize(
    ("formula", "replacement"),
    [
        (f"coalesce({RATIO}, 0)", 0),
        (f"if(slag + ash > 0, {RATIO}, 2)", 2),
        (f'if(slag > 0, {RATIO}, kind == "cem ii")', pd.Series([0, 1, 0, 1])),
        (f"coalesce({RATIO}, missing())", None),
    ],
)
def test_defined_feature_matches_scikit_learn(table, write_config, formula, replacement):
    results = concrete_lab.run(write_config(table, formula, features=["cement", "share"]), jobs=0)
    share = table.eval(RATIO)
    inputs = np.column_stack(
        [table.cement, share.fillna(share[:28].median() if replacement is None else replacement)]
    )
    expected = LinearRegression().fit(inputs[:28], table.strength[:28]).predict(inputs[28:])
    assert results.predictions.predicted.tolist() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("2 * kind", "holds labels"),
        ('kind == "CEM 1"', "did you mean 'CEM I'"),
        ('sand == "x"', "holds numbers"),
    ],
)
def test_derived_feature_rejects_misused_labels(table, write_config, formula, message):
    with pytest.raises(InputError, match=message):
        concrete_lab.audit(write_config(table, formula))


def test_physical_features_omit_undefined_ratio(table, write_config):
    table.loc[9, "cement"] = 0
    config = write_config(table, features="physical")
    record = concrete_lab.run(config, jobs=0).record
    assert {"water_cement", "water_binder"} & set(record["data"]["base"]["features"]) == {"water_binder"}
    assert "'water_cement' is not used: its denominator is 0 in 1 row (10)." in record["notes"]
    assert "water_cement" not in concrete_lab.fit(config, jobs=0).state.config.features


def test_run_counts_imputed_values(table, write_config):
    table.loc[[5, 6], "sand"] = np.nan
    record = concrete_lab.run(write_config(table, f"coalesce({RATIO}, missing())"), jobs=0).record
    assert record["data"]["base"]["imputed"] == {"sand": 2, "share": 4}
    assert "'sand' 2, 'share' 4. Numbers get the training median in linear." in record["notes"][0]


def test_saved_model_counts_imputed_values(table, write_config):
    table.loc[[5, 6], "sand"] = np.nan
    model = concrete_lab.fit(write_config(table), jobs=0)
    assert "in 30 tests: 'sand' 2." in model.describe()["notes"][0]
    notes = model.predict([NEW_MIX, NEW_MIX | {"water": None}]).attrs["notes"]
    assert "in 2 tests: 'water' 1." in notes[0]


def test_predict_rejects_undefined_feature(table, write_config):
    model = concrete_lab.fit(write_config(table[4:], RATIO), jobs=0)
    with pytest.raises(InputError, match=r"'share' is undefined.* 1 row \(2\)"):
        model.predict([NEW_MIX | {"slag": 20}, NEW_MIX])


def test_estimate_rejects_undefined_feature_inside_domain(table, write_config):
    undefined_cement = table.cement.sort_values().iloc[15] + 0.5
    model = concrete_lab.fit(write_config(table, f"1 / (cement - {undefined_cement})"), jobs=0)
    values = model.data.values.copy()
    values[:, 0] = undefined_cement
    with pytest.raises(InputError, match=r"'share' is undefined.*generated mixes"):
        model.estimate(model.new_rows(values))


def test_saved_model_trained_with_undefined_feature_still_predicts(table, write_config):
    model = concrete_lab.fit(write_config(table, f"coalesce({RATIO}, missing())"), jobs=0)
    config = model.state.config
    old_config = config.model_copy(
        update={"prepare": config.prepare.model_copy(update={"derived": {"share": RATIO}})}
    )
    content = serialization.serialize_state(replace(model.state, config=old_config), {})
    predictions = concrete_lab.load_model(content, lambda message: None).predict(NEW_MIX)
    assert predictions.predicted[0] == pytest.approx(model.predict(NEW_MIX).predicted[0])
    assert "'share' 1." in predictions.attrs["notes"][0]


def test_read_mixes_uses_date_order_option(table, write_config, tmp_path):
    dated = table.assign(cast="2024-01-01", tested=["2024-01-08", "2024-01-29", "2024-03-01"] * 10)
    model = concrete_lab.fit(write_config(dated, dataset={"date": "cast", "test_date": "tested"}), jobs=0)
    pd.DataFrame([NEW_MIX | {"cast": "01/02/2024", "tested": "01/03/2024"}]).to_csv(
        tmp_path / "new.csv", index=False
    )
    ages = [
        model.read_mixes(tmp_path / "new.csv", reader_options=ReaderOptions(date_order=order))[1].age[0]
        for order in ("dmy", "mdy")
    ]
    assert ages == [29, 1]
