"""`concrete design`: spec errors, the bundled example and the output directory."""

import json
import shutil

import pandas as pd
import pytest
import yaml

import concrete_lab
from concrete_lab import InputError, design
from support import mix_design
from support.toy_study import invoke_cli

SPEC = """\
strength: 40
age: 28
objectives: [carbon]
materials:
  cement: {carbon: 0.95}
  water: {carbon: 0}
  fine: {carbon: 0.005}
  coarse: {carbon: 0.005}
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mix_design.fit_default_model(tmp_path_factory.getbasetemp())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("age: 28", "aeg: 28", r":2: aeg: unknown key 'aeg'; did you mean 'age'"),
        ("age: 28", "age: 90", r":2: age: age must be in the tested range, 7 to 28"),
        ("age: 28", "", r":1: strength: add `age`"),
        ("strength: 40", "strength: -4", r":1: strength: should be greater than 0"),
        ("strength: 40", "strength: 40,5", r":1: .*decimal point"),
        ("strength: 40", "strength: true", r":1: .*should be a number"),
        ("strength: 40", "strength: {7: 30}", r":2: age: `strength` gives its own ages"),
        ("age: 28", "age: 28\nair: 2", r":3: air: write a percentage with its sign"),
        ("age: 28", "age: 28\nunit: kN", r":3: unit: unknown unit"),
        ("age: 28", "age: 28\nsource: Mars", r":3: source: "),
        ("age: 28", "age: 28\nspecimen: {basis: cube}", r":3: specimen: .*Add `factor`"),
        ("age: 28", "age: 28\nlimits: {replacement: {max: 30}}", r":3: .*write it as 30% or as 0.3"),
        ("age: 28", "age: 28\nproperties: {slump: {model: no.concrete, min: 1}}", r":3: .*no\.concrete"),
        ("[carbon]", "[carbon, cost]", r":5: materials.cement: add `price`"),
        ("[carbon]", "[co2]", r":3: objectives.*unknown value 'co2'"),
        ("0.95}", "950}", r":5: .*950 a tonne is 0.95"),
        ("0.95}", "0.95, density: 3.15}", r":5: .*3150, not 3.15"),
        ("0.95}", "0.95, min: 400, max: 300}", r":5: materials.cement.min: 400 is above"),
        ("0.95}", "0.95, min: 301, max: 304, step: 5}", r":5: .*no multiple of the step"),
        ("cement:", "cemnt:", r":5: .*did you mean 'cement'"),
        ("  water: {carbon: 0}\n", "", r":4: materials: no water is listed"),
        ("  coarse: {carbon: 0.005}\n", "", r":4: .*contains 'coarse'"),
        ("fine: {", "fine: {moisture: 3%, ", r":7: .*add `absorption`"),
        (SPEC, "", r": a spec must be a mapping"),
    ],
)
def test_design_reports_invalid_spec_with_line(model, tmp_path, old, new, message):
    (tmp_path / "spec.yaml").write_text(SPEC.replace(old, new))
    with pytest.raises(InputError, match=r"spec\.yaml" + message):
        design(model, tmp_path / "spec.yaml")


def test_design_command_runs_bundled_example(tmp_path):
    config = {"dataset": "uci", "features": "physical", "models": {"m": "ridge"}}
    model = concrete_lab.fit(config, out=tmp_path / "uci.concrete", jobs=0)
    options = ["--set", "search.generations=8", "--set", "strength=30"]
    result = invoke_cli("design", "uci.concrete", "uci_40mpa", *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    output, directory = " ".join(result.stdout.split()), tmp_path / "results" / "uci_40mpa"
    assert "candidates for trial, not certified designs" in output and "best tested" in output
    predictions = model.predict(directory / "front.csv")
    assert (predictions.lower_bound >= 30).all() and predictions.in_domain.all()
    assert f"{json.loads((directory / 'design.json').read_text())['front'][0]['carbon']:.1f}" in output
    assert (directory / "front.png").read_bytes().startswith(b"\x89PNG")


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if not path.name.startswith(".")}


@pytest.fixture(scope="module")
def saved_design(model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("design")
    (directory / "spec.yaml").write_text(yaml.safe_dump(mix_design.make_spec()))
    return design(model, directory / "spec.yaml", out=directory / "out"), directory / "out"


def test_design_save_replaces_unmodified_files(saved_design):
    result, directory = saved_design
    expected = read_files(directory)
    result.save(directory)
    assert read_files(directory) == expected


def test_design_save_keeps_modified_files(model, saved_design, tmp_path):
    result, directory = saved_design[0], shutil.copytree(saved_design[1], tmp_path / "out")
    pd.read_csv(directory / "trials.csv").assign(strength=41.5).to_csv(directory / "trials.csv", index=False)
    expected = read_files(directory)
    message = r"trials\.csv was changed.*will not be overwritten"
    with pytest.raises(InputError, match=message):
        design(model, mix_design.make_spec(strength=35), out=directory)
    with pytest.raises(InputError, match=message):
        result.save(directory)
    assert read_files(directory) == expected


def test_design_save_keeps_foreign_files(model, tmp_path):
    (tmp_path / "front.csv").write_text("user data")
    with pytest.raises(InputError, match=r"front\.csv was not written by"):
        design(model, mix_design.make_spec(), out=tmp_path)
    assert read_files(tmp_path) == {"front.csv": b"user data"}
