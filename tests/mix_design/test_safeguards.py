"""The workability safeguard, the cross-check of a model's bounds, and the choice of reference mixes."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import concrete_lab
from concrete_cli.views.design import show_design
from concrete_lab import InputError, design
from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.mix_design.problem.cross_check import fit_cross_check
from concrete_lab.mix_design.spec_template import make_spec_template
from support import mix_design
from support.mix_design import CARBON_FACTORS, MATERIAL_NAMES, fit_table_model, make_spec

SLUMP_SPEC = make_spec(objectives=["carbon"], properties={"slump": {"model": "slump", "min": 50}})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mix_design.fit_default_model(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def slump_design(model, tmp_path_factory):
    # Every tested slump is about 190 mm, so this model accepts a dry mix without admixture.
    table = mix_design.make_mix_table().query("age == 28")
    table = table.assign(slump=190 + np.random.default_rng(0).normal(0, 10, len(table)).round())
    slump_model = fit_table_model(
        table, tmp_path_factory.mktemp("slump") / "slump.csv", target="slump", age=None
    )
    overrides = ["materials.water.max=163", "search.generations=30"]
    return design(model, SLUMP_SPEC, overrides, models={"slump": slump_model})


def test_design_keeps_workability_safeguard_with_slump_minimum(slump_design):
    assert slump_design.front.sp[0] >= 3  # the training mixes have about 5.5 kg at this water content


def test_design_reports_slump_in_its_own_unit(slump_design, capsys):
    show_design(slump_design.record)
    output = " ".join(capsys.readouterr().out.split())
    assert slump_design.record["front"][0]["properties"][0]["unit"] == "mm"
    assert "at least 50 mm" in output and "slump, mm, predicted" in output


@pytest.mark.parametrize(
    ("target", "scale", "units", "expected_unit"),
    [
        ("slump", 1, {}, "mm"),
        ("SlumpFlow", 4, {}, "mm"),
        ("slump", 0.1, {}, ""),
        ("slump", 0.1, {"slump": "cm"}, "cm"),
        ("Slump (cm)", 0.1, {}, "cm"),
        ("fresh_density", 15, {}, ""),
        ("elastic modulus", 0.2, {}, ""),
        ("EM", 0.2, {}, ""),
        ("modulus of rupture", 0.03, {}, "MPa"),
        ("strength of low-carbon mix", 0.3, {}, "MPa"),
        ("fc", 0.3, {}, "MPa"),
    ],
)
def test_fit_labels_only_strengths_with_mpa(tmp_path, target, scale, units, expected_unit):
    table = mix_design.make_mix_table(20)
    table = table[MATERIAL_NAMES].assign(**{target: scale * (table.slump + 60)}).head(20)
    model = fit_table_model(table, tmp_path / "table.csv", target=target, age=None, units=units)
    assert model.describe()["unit"] == expected_unit
    recipe = Recipe(
        path=str(tmp_path / "table.csv"), target=target, constituents=mix_design.CONSTITUENTS, units=units
    )
    assert load_dataset(recipe).metadata.target_unit == expected_unit


def test_design_bound_holds_for_lightgbm(tmp_path):
    model = fit_table_model(mix_design.make_mix_table(seed=1), tmp_path / "table.csv", "lightgbm")
    result = design(
        model, make_spec(objectives=["carbon"], comparable_mixes=False), ["search.generations=30"]
    )
    best = result.front.iloc[0]
    true_mean = 0.14 * best.cement + 0.1 * best.slag - 0.25 * best.water + 0.5 * 28 + 25
    assert norm.sf(best.assured_strength, true_mean, 1.5) >= 0.88
    assert model.predict(result.front).lower_bound[0] >= best.assured_strength - 1e-6


@pytest.mark.parametrize("model_name", ["knn", "blend"])
def test_design_rejects_unvalidated_model_type(tmp_path, model_name):
    mix_design.make_mix_table(20).to_csv(tmp_path / "table.csv", index=False)
    dataset = {
        "path": str(tmp_path / "table.csv"),
        "target": "strength",
        "constituents": mix_design.CONSTITUENTS,
    }
    models = {"knn": "knn", "ridge": "ridge", "blend": {"type": "stack", "base": ["knn", "ridge"]}}
    model = concrete_lab.fit({"dataset": dataset, "models": models}, model_name, jobs=0)
    for call in (lambda: design(model, make_spec()), lambda: make_spec_template(model)):
        with pytest.raises(InputError, match=r"'knn'.*--model auto"):
            call()


def test_design_rejects_unvalidated_property_model_type(model, tmp_path):
    slump_model = fit_table_model(
        mix_design.make_mix_table(20), tmp_path / "slump.csv", "knn", target="slump"
    )
    with pytest.raises(InputError, match=r"properties\.slump\.model.*'knn'"):
        design(model, SLUMP_SPEC, models={"slump": slump_model})


def test_reference_excludes_rows_rejected_by_audit(tmp_path):
    table = mix_design.make_mix_table()
    mistyped = pd.DataFrame([[190, 110, 162, 5, 100, 800, 80, 28, 45]], columns=table.columns)  # coarse: 1000
    model = fit_table_model(pd.concat([table, mistyped]), tmp_path / "table.csv")
    record = design(model, make_spec(objectives=["carbon"])).record
    eligible = table.query("age == 28 and strength >= 40 and water >= 160")
    eligible = eligible.query("water <= 0.55 * (cement + slag) and slag <= 0.4 * (cement + slag)")
    assert (
        record["references"][0]["row"] == (eligible[MATERIAL_NAMES] @ CARBON_FACTORS).idxmin() - 150 + 1
    )  # its 7-day row


def test_cross_check_uses_calibration_of_model(tmp_path):
    table = mix_design.make_mix_table(40)
    trials = mix_design.make_mix_table(4, seed=2).drop(columns="slump")
    model = fit_table_model(table, tmp_path / "table.csv", "linear")
    calibrated = concrete_lab.calibrate(
        model, trials.assign(strength=0.8 * trials.strength), lab="Yard"
    ).model
    cross_check = fit_cross_check(calibrated)
    assert cross_check.lab == "Yard"
    assert cross_check.predict(trials).predicted.mean() == pytest.approx(
        0.8 * trials.strength.mean(), rel=0.08
    )
