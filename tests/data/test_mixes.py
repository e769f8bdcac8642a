import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import rand_score

from concrete_lab.data.dataset import Column
from concrete_lab.data.groups.mixes import assign_mix_ids

COLUMNS = [
    Column("a", "constituent"),
    Column("b", "constituent"),
    Column("kind", "descriptor"),
    Column("age", "age"),
]


@given(st.integers(0, 10**6), st.integers(2, 300), st.sampled_from([0, 0.5, 1, 2]), st.booleans())
def test_assign_mix_ids_matches_brute_force_components(seed, row_count, tolerance, has_codes):
    rng = np.random.default_rng(seed)
    amounts = (rng.integers(0, 5, (row_count, 2)) * 2.2 + rng.normal(0, 0.4, (row_count, 2))).round(1)
    values = np.column_stack([amounts, rng.integers(0, 2, row_count), rng.integers(1, 90, row_count)])
    codes = np.where(rng.random(row_count) < 0.1 * has_codes, rng.integers(0, 5, row_count), -1)
    is_near = np.abs(amounts[:, None] - amounts).max(axis=2) <= tolerance + 1e-9
    adjacency = (is_near & (values[:, 2, None] == values[:, 2])) | ((codes[:, None] == codes) & (codes >= 0))
    assert (
        rand_score(assign_mix_ids(values, COLUMNS, tolerance, codes), connected_components(adjacency)[1]) == 1
    )


def test_assign_mix_ids_nan_equals_only_nan():
    values = np.array([[np.nan, 5, 0, 7], [np.nan, 5.2, 0, 28], [0, 5, 0, 7]])
    assert assign_mix_ids(values, COLUMNS, 0.5).tolist() == [0, 0, 1]
