"""Matching of headers to the inputs and the target of a saved model."""

import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from concrete_lab import InputError, calibrate
from support import mix_design
from support.toy_study import invoke_cli

MIX = {"cement": 280, "slag": 90, "water": 175, "sp": 3.3, "coarse": 1020, "fine": 805, "age": 28}
TABLE = mix_design.make_mix_table(40)
TRIALS = mix_design.make_mix_table(3, seed=1).drop(columns="slump").tail(3).reset_index(drop=True)
LONG_NAMES = {
    "cement": "Cement (component 1)(kg in a m^3 mixture)",
    "slag": "Blast Furnace Slag",
    "sp": "HRWR",
    "age": "Curing time (days)",
    "strength": "csMPa",
}
POUNDS_PER_KG = 1.685555  # lb/yd³ per kg/m³


def rename_input(name, header, value=None):
    mix = {key: amount for key, amount in MIX.items() if key != name}
    return mix | ({header: MIX[name] if value is None else value} if header else {})


def fit_renamed_model(directory, names, table=TABLE, materials=None, **recipe):
    constituents = {names.get(name, name): material for name, material in mix_design.CONSTITUENTS.items()}
    recipe |= {"age": names.get("age", "age"), "target": names.get("strength", "strength")}
    return mix_design.fit_table_model(
        table.rename(columns=names),
        directory / "data.csv",
        constituents=constituents | (materials or {}),
        **recipe,
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fit_renamed_model(tmp_path_factory.mktemp("data"), {}, units={"cement": "kg/m3"})


@pytest.fixture(scope="module")
def long_name_model(tmp_path_factory):
    return fit_renamed_model(tmp_path_factory.mktemp("data"), LONG_NAMES)


@pytest.mark.parametrize(
    ("name", "header", "value"),
    [
        ("slag", "GGBS", 90),
        ("sp", "Superplasticiser", 3.3),
        ("cement", "OPC (kg/m3)", 280),
        ("cement", "Zement", 280),
        ("fine", "Sand", 805),
        ("fine", "FA", 805),
        ("cement", "Cement (lb/yd3)", 280 * POUNDS_PER_KG),
        ("water", "water_lb/yd3", 175 * POUNDS_PER_KG),
        ("slag", "Slag, lb", 90 * POUNDS_PER_KG),
        ("sp", "SP (l/m3)", 3),
        ("sp", "SP (% of binder)", 330 / 370),
        ("age", "Age (weeks)", 4),
    ],
)
def test_predict_matches_and_converts_header(model, name, header, value):
    frame = model.predict(rename_input(name, header, value))
    assert frame.predicted[0] == pytest.approx(model.predict(MIX).predicted[0], rel=1e-6)
    assert frame.in_domain[0]
    assert frame[header][0] == pytest.approx(value)
    assert frame.attrs["notes"][0].startswith(f"Read '{header}' as '{name}'")


def test_predict_matches_synonym_with_unusual_amount(model):
    assert (
        model.predict(rename_input("slag", "GGBS", 2)).predicted[0]
        == model.predict(MIX | {"slag": 2}).predicted[0]
    )


def test_predict_has_no_note_for_exact_names(model):
    assert not any(
        note.startswith("Read") for note in model.predict(rename_input("slag", " SLAG")).attrs["notes"]
    )


@pytest.mark.parametrize("kind", ["file", "frame", "mapping"])
def test_predict_accepts_material_names_for_any_model(model, long_name_model, tmp_path, kind):
    pd.DataFrame([MIX]).to_csv(tmp_path / "mixes.csv", index=False)
    mixes = {"file": tmp_path / "mixes.csv", "frame": pd.DataFrame([MIX]), "mapping": MIX}[kind]
    assert_allclose(long_name_model.predict(mixes).predicted, model.predict(MIX).predicted)


@pytest.mark.parametrize("unrelated", [{}, {"lab": "Yard"}, {"SCM": 0}, {"slump": 90, "w/c": 0.62}])
def test_predict_takes_absent_addition_as_zero(model, unrelated):
    frame = model.predict(rename_input("slag", None) | unrelated)
    assert frame.predicted[0] == model.predict(MIX | {"slag": 0}).predicted[0]
    assert "Not given, so taken as zero: 'slag'." in frame.attrs["notes"]


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("slag", "slag (%)"),
        ("slag", "GGBS replacement"),
        ("slag", "SCM"),
        ("slag", "slag (kg/batch)"),
        ("sp", "SP %"),
        ("sp", "SP (ml)"),
        ("coarse", "total aggregate"),
        ("sp", "admixture"),
        ("age", "Age (months)"),
    ],
)
def test_predict_rejects_uncertain_header(model, name, header):
    with pytest.raises(InputError, match=f"lacks '{name}'") as error:
        model.predict(rename_input(name, header))
    assert f"is '{header}' meant to be '{name}'?" in str(error.value)


@pytest.mark.parametrize(
    "header", ["w/c", "cement strength", "total binder", "cement paste", "weigh cement (kg)"]
)
def test_predict_does_not_read_other_quantity_as_cement(model, header):
    with pytest.raises(InputError, match="lacks 'cement'"):
        model.predict(rename_input("cement", header))


def test_predict_does_not_substitute_another_material(model):
    frame = model.predict(rename_input("slag", "fly ash"))
    assert frame.slag[0] == 0
    assert "fly ash is 90" in frame.reason[0]


@pytest.mark.parametrize("headers", [("GGBS", "GGBFS"), ("slag", "Slag")])
def test_predict_rejects_two_headers_for_one_input(model, headers):
    with pytest.raises(InputError, match="ambiguous; it matches '{}', '{}'".format(*headers)):
        model.predict(rename_input("slag", None) | dict.fromkeys(headers, 45))


def test_predict_rejects_one_header_for_two_inputs(tmp_path):
    table = TABLE.assign(**{"coarse": TABLE.coarse - TABLE.cement, "20 mm": TABLE.cement})
    saved_model = fit_renamed_model(tmp_path, {"coarse": "10 mm"}, table, {"20 mm": "coarse"})
    with pytest.raises(InputError, match="'coarse' is ambiguous; it matches the model's '10 mm', '20 mm'"):
        saved_model.predict(MIX)


def test_predict_does_not_match_products_of_generic_material(tmp_path):
    saved_model = fit_renamed_model(tmp_path, {"sp": "retarder"}, materials={"retarder": "admixture"})
    assert saved_model.predict(rename_input("sp", "admixture")).in_domain[0]
    with pytest.raises(InputError, match="lacks 'retarder'"):
        saved_model.predict(rename_input("sp", "AEA"))


def test_predict_error_names_header_of_user(model):
    with pytest.raises(InputError, match="column 'GGBS': '-5' is negative"):
        model.predict(rename_input("slag", "GGBS", -5))


@pytest.mark.parametrize(
    ("header", "factor"), [("strength", 1), ("fc (psi)", 145.0377), ("Druckfestigkeit", 1)]
)
def test_calibrate_matches_target(long_name_model, header, factor):
    result = calibrate(
        long_name_model, TRIALS.drop(columns="strength").assign(**{header: TRIALS.strength * factor})
    )
    assert_allclose(result.model.trials["csMPa"], TRIALS.strength, rtol=1e-6)
    assert any(f"'{header}' as 'csMPa'" in note for note in result.notes)


@pytest.mark.parametrize(
    "header",
    [
        "7 day strength",
        "cube strength",
        "tensile strength",
        "target strength",
        "strength sd",
        "assured_strength",
    ],
)
def test_calibrate_rejects_other_strength(model, header):
    with pytest.raises(InputError, match="lacks 'strength'"):
        calibrate(model, TRIALS.rename(columns={"strength": header}))


def test_predict_command_matches_mix_options(long_name_model, model, tmp_path):
    long_name_model.save(tmp_path / "model.concrete")
    options = ["cement=280", "GGBS=90", "water=175", "coarse=1020", "sand=805", "age (weeks)=4"]
    process = invoke_cli(
        "predict", "model.concrete", *(f"--mix={option}" for option in options), cwd=tmp_path
    )
    frame, messages = pd.read_csv(io.StringIO(process.stdout)), " ".join(process.stderr.split())
    assert frame.predicted[0] == pytest.approx(model.predict(MIX | {"sp": 0}).predicted[0], rel=1e-5)
    assert frame["Blast Furnace Slag"][0] == 90
    for text in ("'GGBS' as 'Blast Furnace Slag'", "converted from weeks", "taken as zero: 'HRWR'"):
        assert messages.count(text) == 1
