"""A derived feature that is defined in every row of the table, but not in the rows generated from it."""

import pytest

import concrete_lab
from concrete_lab.data.features import FeatureSet
from concrete_lab.inspection.imputation_counts import count_imputed_values
from concrete_lab.inspection.methods.shap_values import compute_shap_values
from concrete_lab.utils.hashing import hash_values
from support.multi_source_data import make_dataset
from support.toy_study import make_toy_config


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    sweep = {"x": {"vary": "cement", "low": 300.5, "high": 340.5, "points": 5}}
    config = make_toy_config(
        tmp_path_factory.mktemp("data"),
        protocols={"grouped": {"repeats": 2}},
        models={"linear": "linear"},
        prepare={"derived": {"inverse": "1 / (cement - 320.5)"}},
        analyses={"sweeps": {"cement": sweep}},
    )
    return concrete_lab.run(config, jobs=0)


def test_sweep_caption_counts_undefined_points(results):
    assert "in 5 evaluated rows: 'inverse' 1." in results.record["analyses"][0]["caption"]


def test_sweep_marks_undefined_point_as_outside(results):
    assert results.table("figures/sweep-cement")["outside"].tolist() == [False, False, True, False, False]


def test_hash_values_distinguishes_analysis_functions():
    assert hash_values(compute_shap_values) != hash_values(count_imputed_values)


def test_count_imputed_values_counts_shap_coalitions():
    """Of the four coalitions of (1, 0) and (0, 1), only (0, 0) is undefined."""
    row, background = make_dataset([[1, 0]], [0]), make_dataset([[0, 1]], [0])
    features = FeatureSet.from_selection(row, "raw", {"share": "x0 / (x0 + x1)"})
    counter = count_imputed_values(features, compute_shap_values, row, background)
    assert counter.counts == {"share": 1}
