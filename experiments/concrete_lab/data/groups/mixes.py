"""Assignment of mix IDs to rows, without building a pairwise distance matrix."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from concrete_lab.data.dataset import Column
from concrete_lab.utils.array_types import FloatArray, IntArray

NO_CODE = -1
MAX_EXHAUSTIVE_POINT_COUNT = 20  # such as trial mixes, which take less time than importing SciPy
NEIGHBOR_COUNT = 8
MAX_SMALL_ROW_COUNT = 100  # up to which a dictionary is faster than two pandas calls per column
_NAN_SENTINEL = -1e18  # replaces NaN, so that missing values compare equal
_FLOAT_TOLERANCE = 1e-7  # 180.3 - 179.8 slightly exceeds 0.5 in floating point


def renumber_labels(labels: IntArray) -> IntArray:
    """Renumber `labels` from 0 in order of first appearance."""
    return pd.factorize(labels)[0].astype(np.int64)


def factorize_rows(values: FloatArray) -> IntArray:
    """Return an ID for each row of `values`, from 0 in order of appearance. NaN equals NaN."""
    if len(values) <= MAX_SMALL_ROW_COUNT:
        ids: dict[tuple[float, ...], int] = {}
        rows = np.where(np.isnan(values), _NAN_SENTINEL, np.round(values, 9)).tolist()
        return np.array([ids.setdefault(tuple(row), len(ids)) for row in rows], dtype=np.int64)
    labels: IntArray = np.zeros(len(values), dtype=np.int64)
    for column in np.round(values, 9).T:
        codes, uniques = pd.factorize(column + 0.0, use_na_sentinel=False)
        labels = renumber_labels(labels * len(uniques) + codes)
    return labels


def find_first_indices(labels: IntArray) -> IntArray:
    return np.unique(labels, return_index=True)[1]


def merge_groups_by_code(labels: IntArray, codes: IntArray) -> IntArray:
    """Merge the groups of `labels` that share a value of `codes`. Negative codes are ignored."""
    has_code = codes >= 0
    coded_labels, code_ids = labels[has_code], renumber_labels(codes[has_code])
    edges = np.column_stack([coded_labels, coded_labels[find_first_indices(code_ids)][code_ids]])
    return renumber_labels(find_components(int(labels.max()) + 1, edges)[labels])


def assign_mix_ids(
    values: FloatArray, columns: Sequence[Column], tolerance: float, codes: IntArray | None = None
) -> IntArray:
    """Return the connected components of rows linked by amounts within `tolerance` or by equal `codes`."""
    roles = np.array([column.role for column in columns])
    amounts = values[:, roles == "constituent"]
    descriptor_ids = factorize_rows(values[:, roles == "descriptor"])
    mix_ids = factorize_rows(np.column_stack([amounts, descriptor_ids]))
    if tolerance > 0 and amounts.size:
        first_indices = find_first_indices(mix_ids)
        points = np.column_stack(
            [np.nan_to_num(amounts, nan=_NAN_SENTINEL), descriptor_ids * (2 * tolerance + 1)]
        )
        mix_ids = renumber_labels(
            _cluster_points(points[first_indices], tolerance + _FLOAT_TOLERANCE)[mix_ids]
        )
    return mix_ids if codes is None else merge_groups_by_code(mix_ids, codes)


def _cluster_points(points: FloatArray, radius: float) -> IntArray:
    """Return the single-linkage cluster of each of `points`, for the Chebyshev distance `radius`."""
    if (point_count := len(points)) <= MAX_EXHAUSTIVE_POINT_COUNT:
        return find_components(
            point_count, np.argwhere(np.abs(points[:, None] - points).max(axis=2) < radius)
        )
    from scipy.spatial import KDTree

    distances, neighbors = KDTree(points).query(points, NEIGHBOR_COUNT, p=np.inf, distance_upper_bound=radius)
    point_indices, neighbor_ranks = np.nonzero(np.isfinite(distances))
    edges = np.column_stack([point_indices, neighbors[point_indices, neighbor_ranks]])
    groups = find_components(point_count, edges)
    # An edge can be missed only between two points that both have NEIGHBOR_COUNT neighbors. Any two
    # group IDs differ in some bit, so a search across each bit finds every such pair.
    saturated = np.flatnonzero(np.isfinite(distances[:, -1]))
    while len(saturated):
        labels = renumber_labels(groups[saturated])
        edge_count = len(edges)
        for bit in range(int(labels.max()).bit_length()):
            ones, zeros = saturated[labels >> bit & 1 == 1], saturated[labels >> bit & 1 == 0]
            cross_distances, cross_neighbors = KDTree(points[zeros]).query(
                points[ones], p=np.inf, distance_upper_bound=radius
            )
            is_linked = np.isfinite(cross_distances)
            edges = np.concatenate(
                [edges, np.column_stack([ones[is_linked], zeros[cross_neighbors[is_linked]]])]
            )
        if len(edges) == edge_count:
            break
        groups = find_components(point_count, edges)
        edges = np.column_stack([np.arange(point_count), find_first_indices(groups)[groups]])
    return groups


def find_components(node_count: int, edges: IntArray) -> IntArray:
    """Return the connected component of each of `node_count` nodes, given the node pairs in `edges`."""
    edges = edges[edges[:, 0] != edges[:, 1]]
    if not len(edges):
        return np.arange(node_count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array(
        (np.ones(len(edges), dtype=bool), (edges[:, 0], edges[:, 1])), shape=(node_count, node_count)
    )
    return connected_components(graph, directed=False)[1]
