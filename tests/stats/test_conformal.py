"""Conformal intervals, verified against order statistics and by simulation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from concrete_lab.stats.conformal import ConformalResiduals, compute_group_weights, compute_min_group_count

ZERO = np.zeros(1)
PSI_PER_MPA = 145.038


def make_unscaled_residuals(errors, groups=None):
    """Center `errors` on a zero prediction. Negative measured values disable scaling."""
    groups = np.arange(len(errors)) if groups is None else groups
    return ConformalResiduals(np.asarray(errors, float), np.zeros(len(errors)), groups, groups)


def make_heteroscedastic_residuals(exponent, unit_factor=1):
    rng = np.random.default_rng(1)
    predicted, row_ids = rng.uniform(15, 90, 2000), np.arange(2000)
    measured = predicted + rng.normal(0, 3, 2000) * (predicted / 40) ** exponent
    return ConformalResiduals(measured * unit_factor, predicted * unit_factor, row_ids, row_ids)


def test_min_group_count_by_level():
    assert [compute_min_group_count(level) for level in (0.5, 0.8, 0.9, 0.95, 0.99)] == [1, 4, 9, 19, 99]


@given(st.integers(19, 200), st.sampled_from([50, 80, 90, 95]), st.integers(0, 99))
def test_limits_equal_order_statistics_for_single_row_groups(row_count, percent, seed):
    errors = np.random.default_rng(seed).normal(size=row_count)
    index = math.ceil(percent * (row_count + 1) / 100) - 1
    residuals = make_unscaled_residuals(errors)
    assert residuals.compute_interval(ZERO, percent / 100)[1] == np.sort(np.abs(errors))[index]
    assert residuals.compute_lower_bound(ZERO, percent / 100) == -np.sort(-errors)[index]
    assert residuals.compute_upper_bound(ZERO, percent / 100) == np.sort(errors)[index]


@given(st.integers(0, 99))
def test_interval_is_invariant_to_duplicated_rows(seed):
    rng = np.random.default_rng(seed)
    predicted, row_ids = rng.uniform(20, 60, 90), np.arange(90)
    original = ConformalResiduals(predicted * rng.lognormal(0, 0.1, 90), predicted, row_ids // 3, row_ids)
    duplicated = original.take(np.append(row_ids, [np.argsort(original.measured)[45]] * 30))
    query = np.array([40.0])
    assert duplicated.group_count == 30
    assert_allclose(duplicated.compute_interval(query, 0.9), original.compute_interval(query, 0.9), rtol=1e-9)


def test_group_weights_are_divided_by_mix_then_row():
    weights = compute_group_weights(np.array([7, 7, 7, 2]), np.array([0, 0, 1, 1]))
    assert weights.tolist() == [0.25, 0.25, 0.5, 1]


def test_interval_covers_new_group_with_unbalanced_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), [300] + [4] * 11)
    grouped_coverage, row_quantile_coverage = [], []
    for _ in range(400):
        errors = rng.normal(size=12)[groups] + rng.normal(0, 0.3, len(groups))
        test_errors = np.abs(rng.normal(0, math.hypot(1, 0.3), 50))
        _, margin = make_unscaled_residuals(errors, groups).compute_interval(ZERO, 0.9)
        grouped_coverage.append(np.mean(test_errors <= margin))
        row_quantile_coverage.append(np.mean(test_errors <= np.quantile(np.abs(errors), 0.9)))
    assert 0.89 < np.mean(grouped_coverage) < 0.96
    assert np.mean(row_quantile_coverage) < 0.8


def test_interval_uses_largest_residual_with_too_few_groups():
    assert make_unscaled_residuals([1, -5, 2, 3, 1, 1, 1, 1]).compute_interval(ZERO, 0.9) == (-5, 5)


def test_insufficient_groups_warning_only_below_min_group_count():
    warning = make_unscaled_residuals(np.arange(8)).format_insufficient_groups_warning(0.9, "sources")
    assert "from 9 sources, and has them from 8" in warning
    assert "88%" in warning
    assert make_unscaled_residuals(np.arange(9)).format_insufficient_groups_warning(0.9, "sources") == ""


@pytest.mark.parametrize("exponent", [0, 1])
def test_interval_adapts_to_heteroscedastic_errors(exponent):
    residuals = make_heteroscedastic_residuals(exponent)
    measured, predicted = residuals.measured, residuals.predicted
    lower, upper = residuals.compute_interval(predicted, 0.9)
    is_covered = (lower <= measured) & (measured <= upper)
    assert residuals.scale_exponent == exponent
    assert_allclose([is_covered[predicted < 35].mean(), is_covered[predicted > 70].mean()], 0.9, atol=0.035)


@pytest.mark.parametrize("exponent", [0, 1])
def test_interval_is_invariant_to_target_unit(exponent):
    mpa, psi = (make_heteroscedastic_residuals(exponent, factor) for factor in (1, PSI_PER_MPA))
    expected = np.array(mpa.compute_interval(mpa.predicted, 0.9)) * PSI_PER_MPA
    assert_allclose(psi.compute_interval(psi.predicted, 0.9), expected)


@pytest.mark.parametrize(("min_measured", "expected"), [(0.0, 0.0), (-1.0, -5.0)])
def test_interval_is_clipped_at_zero_only_for_nonnegative_target(min_measured, expected):
    row_ids = np.arange(20)
    residuals = ConformalResiduals(np.resize([min_measured, 10.0], 20), np.full(20, 5.0), row_ids, row_ids)
    assert residuals.compute_interval(np.array([1.0]), 0.9)[0] == expected
