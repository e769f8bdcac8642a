import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from concrete_lab.stats.association import compute_associations, compute_clustered_correlations


def compute_distance_covariance(a, b):
    return (a * b).mean() + a.mean() * b.mean() - 2 * (a.mean(axis=1) * b.mean(axis=1)).mean()


def test_associations_match_definitions():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 400)
    y = x**2 + rng.normal(0, 0.05, 400)
    actual = compute_associations(np.append(x, np.nan), np.append(y, 9), is_categorical=False, seed=0)
    a, b = (squareform(pdist(values[:, None])) for values in (x, y))
    scale = np.sqrt(compute_distance_covariance(a, a) * compute_distance_covariance(b, b))
    assert actual["pearson"] == pytest.approx(stats.pearsonr(x, y).statistic)
    assert actual["spearman"] == pytest.approx(stats.spearmanr(x, y).statistic)
    assert actual["distance_correlation"] == pytest.approx(np.sqrt(compute_distance_covariance(a, b) / scale))
    assert abs(actual["pearson"]) < 0.15 < 1 < actual["mutual_information"]


def test_clustered_correlations_order_correlated_columns_adjacently():
    first, second, noise = np.random.default_rng(0).normal(size=(3, 200))
    values = np.column_stack([first, second, noise / 9 - first, second + noise / 9])
    order, _ = compute_clustered_correlations(values)
    assert {frozenset(order[:2]), frozenset(order[2:])} == {frozenset({0, 2}), frozenset({1, 3})}
