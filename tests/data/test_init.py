import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from concrete_lab.config.loader import load_study
from concrete_lab.data.api import init
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.errors import InputError
from support.spreadsheets import make_lab_columns, write_clean_table, write_csv
from support.toy_study import invoke_cli

COLUMNS = make_lab_columns()


def load_config(result):
    return load_study(result.path).variants[0].config


@pytest.fixture(scope="module")
def init_result(tmp_path_factory):
    path = tmp_path_factory.mktemp("init") / "mixes.csv"
    extra = {
        "No.": COLUMNS["number"],
        "Slump": COLUMNS["slump"],
        "Lab": COLUMNS["study"],
        "Cast": COLUMNS["cast"],
    }
    write_clean_table(path, **extra)
    return init(path)


def test_init_writes_config_next_to_data_file(init_result):
    assert sorted(path.name for path in init_result.path.parent.iterdir()) == ["mixes.csv", "mixes.yaml"]
    assert init_result.path.name == "mixes.yaml"
    assert "path: mixes.csv" in init_result.path.read_text(encoding="utf-8")


def test_init_explains_excluded_columns(init_result):
    text = init_result.path.read_text(encoding="utf-8")
    assert "No.: a row number" in text
    assert "Slump: a measured outcome" in text


def test_init_selects_protocols_and_models(init_result):
    config = load_config(init_result)
    assert list(config.protocols) == ["random", "grouped", "new_source", "forward"]
    assert "auto" in config.models


def test_init_config_loads_same_dataset(init_result):
    assert load_dataset(load_config(init_result).dataset).key == init_result.data.key


def test_init_does_not_overwrite(tmp_path):
    write_clean_table(tmp_path / "mixes.csv")
    (tmp_path / "mixes.yaml").write_text("existing")
    for out in (None, tmp_path / "mixes.csv"):
        with pytest.raises(InputError, match="does not overwrite files"):
            init(tmp_path / "mixes.csv", out=out)
    assert (tmp_path / "mixes.yaml").read_text() == "existing"


def test_init_ambiguous_target_lists_candidates(tmp_path):
    write_clean_table(tmp_path / "mixes.csv", **{"fc cube": COLUMNS["replicate"]})
    with pytest.raises(InputError, match=r"--target. The candidates are 'strength', 'fc cube'"):
        init(tmp_path / "mixes.csv")
    assert not (tmp_path / "mixes.yaml").exists()
    assert "strength" not in init(tmp_path / "mixes.csv", "FC cube").data.column_names


def test_init_writes_config_despite_invalid_cell(tmp_path):
    write_clean_table(tmp_path / "mixes.csv", water=["ca. 170", *COLUMNS["water"][1:]])
    with pytest.raises(InputError, match=r"line 2 .*'ca. 170' is not a number.*was written"):
        init(tmp_path / "mixes.csv")
    overrides = ["dataset.corrections=[{row: 1, column: water, value: 170, reason: a remark}]"]
    assert len(load_dataset(load_study(tmp_path / "mixes.yaml", overrides).variants[0].config.dataset)) == 120


@pytest.mark.parametrize("has_code", [True, False])
def test_init_groups_batches_by_design(tmp_path, has_code):
    rng = np.random.default_rng(1)
    design = 3 * rng.integers(0, 8, 200)
    names = ("cement", "ash", "water", "sand", "coarse")
    columns = {name: (COLUMNS[name][design] * rng.normal(1, 0.007, 200)).round() for name in names}
    columns |= {"fc": rng.normal(40, 4, 200).round(1)} | ({"Mix code": design} if has_code else {})
    data = load_dataset(load_config(init(write_csv(tmp_path / "plant.csv", columns))).dataset)
    assert len(set(data.mix)) == len(set(zip(data.mix, design, strict=True))) == 8


@settings(max_examples=25)
@given(st.text("#:'\"[]{},&*!|>%@`\\ -é\n\u2028😀x1", max_size=8))
def test_init_header_yaml_round_trip(tmp_path_factory, characters):
    columns = {
        f"{characters} cement {characters}": COLUMNS["cement"],
        "water": COLUMNS["water"],
        f"{characters}?": COLUMNS["air"],
    }
    result = init(write_csv(tmp_path_factory.mktemp("init") / "a.csv", columns | {"fc": COLUMNS["strength"]}))
    assert load_dataset(load_config(result).dataset).key == result.data.key


@pytest.fixture
def cli_directory(tmp_path):
    """A directory whose mixes.csv has an implausible dosage, and a header that is Rich markup."""
    write_clean_table(
        tmp_path / "mixes.csv", SP=[320, *COLUMNS["dose"][1:]], **{"[red]note": COLUMNS["remark"]}
    )
    return tmp_path


def test_init_command_escapes_markup(cli_directory):
    assert "'[red]note'" in invoke_cli("init", "mixes.csv", cwd=cli_directory).stdout


def test_audit_command_prints_json(cli_directory):
    init(cli_directory / "mixes.csv")
    report = json.loads(invoke_cli("audit", "mixes.yaml", "--json", cwd=cli_directory).stdout)
    assert (report["rows"], report["sources"]) == (120, 0)
    assert report["target_mean"] == pytest.approx(COLUMNS["strength"].mean())


@pytest.mark.parametrize(("options", "exit_code"), [([], 0), (["--strict"], 1)])
def test_audit_command_exit_code_with_problem(cli_directory, options, exit_code):
    result = invoke_cli("audit", "mixes.csv", *options, cwd=cli_directory)
    assert result.returncode == exit_code
    assert "row 1 has 320" in " ".join(result.stdout.split())


def init_from_text(directory, text):
    (directory / "mixes.csv").write_text(text, encoding="utf-8")
    return load_dataset(load_config(init(directory / "mixes.csv")).dataset)


def test_init_infers_fill_down(tmp_path):
    text = "Cement,Slag,Water,Sand,Age,fc\n300,50,180,800,7,21.5\n,,,,28,33\n350,,170,780,7,28\n,,,,28,41.5\n"
    data = init_from_text(tmp_path, text)
    assert (data.mix.tolist(), data.values[3].tolist()) == ([0, 0, 1, 1], [350, 0, 170, 780, 28])
    config = load_study(tmp_path / "mixes.yaml", ["dataset.fill_down=false"]).variants[0].config
    assert np.isnan(load_dataset(config.dataset).values[3, :4]).all()


def test_init_selects_mean_per_age_in_multirow_header(tmp_path):
    header = "Mix,,,Compressive strength,,,,,\nCement,Water,Sand,7 days,,,28 days,,\n,,,1,2,Avg,1,2,Avg\n"
    data = init_from_text(
        tmp_path, header + "300,180,800,20,23,21.5,32,35,33.5\n350,170,780,27,30,28.5,40,43,41.5\n"
    )
    assert (data.age.tolist(), data.target.tolist()) == ([7, 28, 7, 28], [21.5, 33.5, 28.5, 41.5])
    assert data.column_names == ["Cement", "Water", "Sand", "age"]


def test_init_detects_percentages_stored_as_fractions(tmp_path):
    data = init_from_text(
        tmp_path, "Cement,Fly ash (% of binder),Water,fc\n300,0.25,180,31\n320,0.2,170,38\n"
    )
    assert data.values[:, 1] == pytest.approx([100, 80])


def test_init_rejects_transposed_table(tmp_path):
    with pytest.raises(InputError, match="a column for each mix"):
        init_from_text(tmp_path, "Mix,A,B\nCement,300,350\nWater,180,170\nStrength,31,38\n")
