import json
import re
from contextlib import suppress

import jsonschema
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import concrete_lab
from concrete_lab.config.loader import load_study
from concrete_lab.config.yaml_tree import read_tree
from concrete_lab.errors import InputError
from concrete_lab.models.validation import check_model_structure
from concrete_lab.runner.catalog import build_config_schema
from concrete_lab.utils.paths import BUNDLED_CONFIG_DIRECTORY, list_yaml_files

VALID_CONFIG = """\
dataset: uci
features: [cement, water, age]
protocols:
  grouped: {split: holdout, repeats: 2}
models:
  ridge:
    type: ridge
    params: {alpha: 1e-3}
  stack: {type: stack, base: [ridge]}
"""


@pytest.fixture
def write_config(tmp_path):
    def write(text=VALID_CONFIG, name="study.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("protocols", "protocol", 3, "did you mean 'protocols'"),
        ("repeats", "repeat", 4, "did you mean 'repeats'"),
        ("holdout", "hold_out", 4, "did you mean 'holdout'"),
        ("repeats: 2", "repeats: 0", 4, "greater than or equal to 1"),
        ("repeats: 2", "folds: 3", 4, "has no effect with split: holdout"),
        ("type: ridge", "type: rigde", 7, "did you mean 'ridge'"),
        ("alpha", "alhpa", 8, "did you mean 'alpha'"),
        ("alpha", "n_jobs", 8, "set by the runner"),
        ("water", "watre", 2, "did you mean 'water'"),
        ("water", "strength", 2, "is the target"),
        ("uci", "ucii", 1, "did you mean 'uci'"),
        ("[ridge]", "[rdge]", 9, "did you mean 'ridge'"),
        ("[ridge]", "[stack]", 9, "are cyclic"),
        ("  stack:", "  ridge:", 9, "duplicate key 'ridge'"),
        ("    type", "\ttype", 7, "not valid YAML"),
        ("uci", "!!python/object/apply:print [1]", 1, "is not supported"),
        ("dataset: uci", "dataset: uci\nmetric: rsme", 2, "did you mean 'rmse'"),
    ],
)
def test_config_error_reports_file_and_line(write_config, old, new, line, message):
    path = write_config(VALID_CONFIG.replace(old, new))
    with pytest.raises(InputError, match=f"{re.escape(str(path))}:{line}: .*{re.escape(message)}"):
        concrete_lab.plan(path, jobs=0)


@pytest.mark.parametrize(
    "content",
    [
        VALID_CONFIG.encode(),
        VALID_CONFIG.encode("utf-8-sig"),
        VALID_CONFIG.encode("utf-16"),
        VALID_CONFIG.replace("\n", "\r\n").encode(),
    ],
    ids=["plain", "bom", "utf-16", "crlf"],
)
def test_load_study_accepts_encoding_and_line_ending(write_config, content):
    assert load_study(write_config(content)).variants[0].config.models["ridge"].params == {"alpha": 0.001}


def test_overrides_apply_before_variants(write_config):
    path = write_config(VALID_CONFIG + "variants:\n  plain: {}\n  other: {seed: 2, models: {stack: null}}\n")
    study = load_study(path, ["seed=7", "models.ridge.params.alpha=1e2", "features.2=slag", "models.svr=svr"])
    plain, other = (variant.config for variant in study.variants)
    assert (study.name, plain.seed, other.seed) == ("study", 7, 2)
    assert other.models["ridge"].params == {"alpha": 100}
    assert other.features == ["cement", "water", "slag"]
    assert (list(plain.models), list(other.models)) == (["ridge", "stack", "svr"], ["ridge", "svr"])


def test_override_applies_to_bundled_recipe(write_config):
    study = load_study(write_config(), ["dataset.mix_tolerance=0"])
    assert study.variants[0].config.dataset.mix_tolerance == 0


def test_override_error_quotes_the_option(write_config):
    with pytest.raises(InputError, match=r"--set tuning\.trails=3: .*did you mean 'trials'"):
        load_study(write_config(), ["tuning.trails=3"])


def test_extends_inherits_models_but_not_name(write_config):
    write_config()
    child = load_study(write_config("extends: study.yaml\nseed: 4\n", "child.yaml"))
    assert (child.name, list(child.variants[0].config.models)) == ("child", ["ridge", "stack"])


def test_extends_rejects_cycle(write_config):
    with pytest.raises(InputError, match="references are cyclic"):
        load_study(write_config("extends: loop.yaml\n", "loop.yaml"))


def test_load_study_rejects_alias_bomb(write_config):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="expands to over"):
        load_study(write_config("\n".join(["a0: &a0 [x]", *levels])))


@pytest.mark.parametrize(
    "overrides",
    [
        ["protocols.grouped.repeats=1000000000"],
        [
            "protocols.grouped.repeats=2000",
            "models.ridge.params={}",
            "models.ridge.tune=true",
            "tuning.trials=99999",
        ],
    ],
)
def test_plan_rejects_excessive_fit_count(write_config, overrides):
    with pytest.raises(InputError, match="the limit is 2,000,000"):
        concrete_lab.plan(write_config(), overrides, jobs=0)


@pytest.fixture(scope="module")
def schema_validator():
    schema = build_config_schema()
    validator_class = jsonschema.validators.validator_for(schema)
    validator_class.check_schema(schema)
    return validator_class(schema)


def test_committed_schema_is_current(schema_validator):
    committed = json.loads((BUNDLED_CONFIG_DIRECTORY / "config.schema.json").read_text())
    assert committed == schema_validator.schema, "run `make schema`"


@pytest.mark.parametrize("name", list_yaml_files(BUNDLED_CONFIG_DIRECTORY))
def test_bundled_config_is_valid(name, schema_validator):
    for variant in load_study(name).variants:
        check_model_structure(variant.config)
    schema_validator.validate(read_tree(BUNDLED_CONFIG_DIRECTORY / f"{name}.yaml").to_python())


def test_schema_rejects_unknown_key(write_config, schema_validator):
    document = read_tree(write_config(VALID_CONFIG.replace("repeats", "repeat"))).to_python()
    with pytest.raises(jsonschema.ValidationError):
        schema_validator.validate(document)


CONFIG_KEYS = (
    "dataset models protocols variants extends tuning prepare only type base params space recipe path"
)
words = st.sampled_from(
    [
        *CONFIG_KEYS.split(),
        "uci",
        "ridge",
        "grouped",
        "name",
        "0",
        "split",
        "analyses",
        "published",
        "intervals",
    ]
)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(max_size=5)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2)
)


def try_load_study(*arguments):
    """Return the first variant's config, or None for an InputError. Any other error fails the test."""
    with suppress(InputError):
        return load_study(*arguments).variants[0].config


@pytest.fixture(scope="module")
def fuzz_path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "fuzz.yaml"


@given(
    st.integers(0, len(VALID_CONFIG)), st.integers(0, 12), st.text(":-[]{}&*!|>'\"#%@,\n\t \0a1é", max_size=6)
)
@example(0, 0, "")
def test_corrupted_yaml_loads_or_raises_input_error(fuzz_path, start, length, noise):
    fuzz_path.write_text(VALID_CONFIG[:start] + noise + VALID_CONFIG[start + length :], encoding="utf-8")
    config = try_load_study(fuzz_path)
    if not length and not noise:
        assert list(config.models) == ["ridge", "stack"]


@given(st.lists(st.tuples(st.lists(words, min_size=1, max_size=4), values), min_size=1, max_size=3))
@example([(["name"], "ridge")])
def test_random_assignment_loads_or_raises_input_error(assignments):
    overrides = [f"{'.'.join(keys)}={json.dumps(value)}" for keys, value in assignments]
    config = try_load_study("quickstart", overrides)
    if assignments == [(["name"], "ridge")]:
        assert config.name == "ridge"


@given(st.text(max_size=20))
@example("seed=7")
@example("scrcac")
def test_random_override_text_loads_or_raises_input_error(text):
    config = try_load_study("quickstart", [text])
    dataset_config = try_load_study("quickstart", [f"dataset={text}"])
    if text == "seed=7":
        assert config.seed == 7
    if text == "scrcac":
        assert dataset_config.dataset.name == "scrcac"
