"""Selection of trial mixes."""

import io

import pandas as pd
import pytest

from concrete_lab import InputError, calibrate, suggest
from support.general_mixes import add_strength, make_mixes
from support.mix_design import CONSTITUENTS, fit_default_model, fit_table_model, make_mix_table
from support.toy_study import invoke_cli

CANDIDATES = make_mixes(20).assign(label=[f"M{index:02}" for index in range(20)])


def test_suggest_command_prints_rows_with_all_columns(tmp_path):
    candidates = CANDIDATES.drop(columns=["metakaolin", "recycled_fine"]).rename(columns={"slag": "GGBS"})
    candidates.to_csv(tmp_path / "mixes.csv", index=False)
    process = invoke_cli("suggest", "general", "mixes.csv", "--count", 4, cwd=tmp_path)
    printed = pd.read_csv(io.StringIO(process.stdout))
    expected = candidates[candidates["label"].isin(printed["label"])].reset_index(drop=True)
    assert len(printed) == 4
    pd.testing.assert_frame_equal(printed, expected, check_dtype=False)


def test_suggest_covers_both_binder_families():
    assert set(suggest("general", CANDIDATES, 2)["slag"] > 0) == {False, True}


def test_suggest_allows_for_stored_trials():
    tested = CANDIDATES[CANDIDATES["slag"] == 0].drop(columns="label")
    model = calibrate("general", add_strength(tested)).model
    assert (suggest(model, CANDIDATES, 2)["slag"] > 0).all()


def test_suggest_returns_each_age_of_a_mix_once():
    candidates = pd.concat([CANDIDATES, CANDIDATES, CANDIDATES.assign(age=7)], ignore_index=True)
    ages = suggest("general", candidates, 3).groupby("label")["age"].agg(sorted)
    assert ages.tolist() == [[7, 28]] * 3


def test_suggest_skips_rows_that_calibrate_would_reject():
    frame = suggest("general", CANDIDATES.assign(**{"steel fibre": [0, 0] + [40] * 18}), 2)
    assert frame["label"].tolist() == ["M00", "M01"]
    assert any(note.startswith("Not a candidate: row 3-20") for note in frame.attrs["notes"])


def test_suggest_rejects_count_above_candidates():
    with pytest.raises(InputError, match="1 to the 20 distinct candidate mixes"):
        suggest("general", CANDIDATES, 21)


def test_suggest_selects_same_mixes_for_trained_model(tmp_path_factory):
    candidates = make_mix_table().head(40)
    renamed = candidates.rename(columns=CONSTITUENTS).reindex(columns=make_mixes(1).columns, fill_value=0)
    selected = suggest(fit_default_model(tmp_path_factory.getbasetemp()), candidates, 3)
    assert selected.index.tolist() == suggest("general", renamed, 3).index.tolist()


def test_suggest_rejects_model_with_unknown_material(tmp_path):
    table = make_mix_table(30)
    model = fit_table_model(table, tmp_path / "mixes.csv", constituents=CONSTITUENTS | {"slag": "limestone"})
    with pytest.raises(InputError, match="holds limestone"):
        suggest(model, table, 2)
