import pytest
from pydantic import TypeAdapter

import concrete_lab
from concrete_lab.reporting.tables.selection import select_public_tables
from concrete_lab.storage import table_specs
from concrete_lab.storage.run_record import RunRecord
from support.toy_study import make_toy_config


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """A run that writes most tables, with model and variant names that look like numbers."""
    directory = tmp_path_factory.mktemp("schemas")
    config = make_toy_config(
        directory,
        models={
            "01": "linear",
            "02": "mean",
            "blend": {"type": "voting", "base": ["01", "02"], "note": "A caveat"},
        },
        protocols={"sources": {"split": "leave_one_out", "group": "source"}},
        variants={"1": {}, "2": {"train_r2": True}},
        comparisons={"ablation": True, "ranking": ["r2"], "error_bands": [5], "shift": True},
        intervals={"folds": 2},
        published=[
            {
                "where": "3",
                "table": "comparisons",
                "column": "difference",
                "quoted": True,
                "values": {"02": 0.5},
            }
        ],
    )
    return concrete_lab.run(config, jobs=0, out=directory / "out")


def test_run_record_matches_its_type(results):
    assert results.record.keys() >= {"pooled", "comparisons", "verdicts", "intervals", "published"}
    TypeAdapter(RunRecord).validate_python(results.record, strict=True, extra="forbid")


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("ablation", "without", {"01", "02"}),
        ("weights", "base", {"01", "02"}),
        ("comparisons", "reference_variant", {"1", "2"}),
        ("error_correlation", "second", {"01", "02", "blend"}),
        ("published", "where", {"3"}),
    ],
)
def test_results_table_reads_text_columns_as_strings(results, name, column, expected):
    assert set(results.table(name)[column].dropna()) == expected


def test_published_lookup_accepts_numeric_variant_names(results):
    comparisons = results.table("comparisons").query("variant == '1' and model == '02'")
    assert results.record["published"][0]["reproduced"] == pytest.approx(comparisons["difference"].item())


def test_table_specs_name_existing_columns(results):
    for name, frame in select_public_tables(results):
        spec = table_specs.get_table_spec(name)
        assert {*spec.text_columns, *spec.hidden_columns, *(spec.pivot or ())} <= set(frame), name


def test_get_table_spec_defaults_to_private():
    assert not table_specs.get_table_spec("predictions").is_public


def test_select_public_tables_omits_unlisted_metrics(results, monkeypatch):
    monkeypatch.setattr("concrete_lab.reporting.tables.selection.EXPORTED_METRICS", ("mae", "r2"))
    frame = dict(select_public_tables(results))["metrics"]
    assert list(frame) == ["variant", "protocol", "model", "mae", "r2"]
