import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from concrete_lab.stats.hypothesis_tests import StandardError, compute_ks_statistic, compute_wilcoxon_p
from concrete_lab.stats.multiple_testing import Adjustment, compute_adjusted_p, run_step_down_tests

integer_samples = st.lists(st.integers(-5, 5), min_size=2, max_size=8).map(
    lambda values: np.array(values, float)
)


@pytest.mark.parametrize(("pair_count", "decimals"), [(5, 9), (25, 9), (50, 9), (58, 9), (200, 1)])
def test_wilcoxon_matches_scipy(pair_count, decimals):
    differences = np.random.default_rng(pair_count).normal(0.3, 1, pair_count).round(decimals)
    assert compute_wilcoxon_p(differences) == pytest.approx(stats.wilcoxon(differences).pvalue)


@given(integer_samples)
def test_wilcoxon_with_ties_matches_sign_enumeration(differences):
    nonzero = differences[differences != 0]
    ranks = stats.rankdata(np.abs(nonzero))
    null_sums = (np.arange(2 ** len(nonzero))[:, None] >> np.arange(len(nonzero)) & 1) @ ranks
    statistic = ranks[nonzero > 0].sum()
    expected = min(1, 2 * min((null_sums <= statistic).mean(), (null_sums >= statistic).mean()))
    assert compute_wilcoxon_p(differences) == pytest.approx(expected)


@given(integer_samples, integer_samples)
def test_ks_statistic_matches_scipy(first, second):
    expected = stats.ks_2samp(first, second, method="asymp").statistic
    assert compute_ks_statistic(first, second) == pytest.approx(expected)


def test_step_down_holm_skips_undefined_tests():
    estimates = [(stats.t.isf(p / 2, 9), StandardError(1, 9)) for p in (0.01, 0.04, np.nan, 0.03, 0.005)]
    adjusted = [test.p_holm for test in run_step_down_tests(estimates, Adjustment.HOLM, 0.95)]
    assert adjusted == pytest.approx([0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True)


@pytest.mark.parametrize("model_count", [3, 20, 200])
def test_adjusted_p_matches_studentized_range_for_known_variance(model_count):
    p = compute_adjusted_p(4, 50_000, model_count - 1, Adjustment.BEST_REFERENCE)
    assert p == pytest.approx(stats.studentized_range.sf(4 * 2**0.5, model_count, np.inf), rel=0.01)


@pytest.mark.parametrize("adjustment", Adjustment)
@pytest.mark.parametrize("degrees_of_freedom", [1, 4, 24, 5000])
def test_step_down_interval_excludes_zero_iff_significant(adjustment, degrees_of_freedom):
    rng, error = np.random.default_rng(0), StandardError(1, degrees_of_freedom)
    for differences in rng.lognormal(1, 1.5, (20, 6)):
        for test in run_step_down_tests([(value, error) for value in differences], adjustment, 0.95):
            assert test.significant == (test.low > 0)
