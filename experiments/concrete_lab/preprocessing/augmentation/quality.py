"""Fidelity, coverage and memorization metrics of synthetic rows against their real training rows."""

import math
from dataclasses import dataclass

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.preprocessing.transformers import MatrixEncoder
from concrete_lab.utils.array_types import FloatArray

CLUSTER_COUNT = 10
MIN_CLUSTER_FRACTION = 0.5  # of a cluster's expected synthetic row count, for it to count as covered
NEIGHBOR_COUNT = 5
NEAR_COPY_TOLERANCE = 0.05  # the maximum relative difference in any input
MAX_COVERAGE_ROWS = 2000


@dataclass(frozen=True)
class AugmentationQuality:
    """The fields are columns of augmentation.csv."""

    real: int
    synthetic: int
    marginal_distance: float
    correlation_distance: float
    mode_coverage: float
    row_coverage: float
    near_copies: int
    near_copy_share: float


def measure_quality(real: Dataset, synthetic: Dataset) -> AugmentationQuality:
    encoder = MatrixEncoder.fit(real, "median", None)
    real_inputs, synthetic_inputs = encoder.transform(real), encoder.transform(synthetic)
    metrics = _compare_distributions(
        np.column_stack([real_inputs, real.target]), np.column_stack([synthetic_inputs, synthetic.target])
    )
    copy_count = _count_near_copies(real_inputs, synthetic_inputs)
    return AugmentationQuality(len(real), len(synthetic), *metrics, copy_count, copy_count / len(synthetic))


def _compare_distributions(real: FloatArray, synthetic: FloatArray) -> tuple[float, float, float, float]:
    """Return marginal distance, correlation distance, mode coverage and row coverage."""
    from scipy.stats import ks_2samp

    if not (is_variable := np.ptp(real, axis=0) > 0).any():
        return np.nan, np.nan, np.nan, np.nan
    mean, std = real.mean(axis=0)[is_variable], real.std(axis=0)[is_variable]
    real, synthetic = (real[:, is_variable] - mean) / std, (synthetic[:, is_variable] - mean) / std
    differences = abs(_compute_rank_correlations(real) - _compute_rank_correlations(synthetic))
    return (
        float(np.mean(ks_2samp(real, synthetic, method="asymp").statistic)),
        float(differences.mean()) if len(differences) else np.nan,
        _compute_mode_coverage(real, synthetic),
        _compute_row_coverage(real, synthetic),
    )


def _compute_rank_correlations(values: FloatArray) -> FloatArray:
    """Return Spearman's correlation of each pair of columns; 0 for a constant column."""
    from scipy.stats import rankdata

    ranks = rankdata(values, axis=0) - (len(values) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-12)
    return (ranks.T @ ranks)[np.triu_indices(values.shape[1], 1)]


def _compute_mode_coverage(real: FloatArray, synthetic: FloatArray) -> float:
    from sklearn.cluster import KMeans

    cluster_count = min(CLUSTER_COUNT, len(np.unique(real, axis=0)))
    kmeans = KMeans(cluster_count, n_init=3, random_state=0).fit(real)
    expected_counts = np.bincount(kmeans.labels_, minlength=cluster_count) * len(synthetic) / len(real)
    actual_counts = np.bincount(kmeans.predict(synthetic), minlength=cluster_count)
    return float(np.mean(actual_counts >= MIN_CLUSTER_FRACTION * expected_counts))


def _compute_row_coverage(real: FloatArray, synthetic: FloatArray) -> float:
    """Return the fraction of distinct real rows with a synthetic row within their k-NN radius."""
    from scipy.spatial import KDTree

    real = np.unique(real, axis=0)
    queries = real[:: math.ceil(len(real) / MAX_COVERAGE_ROWS)]
    radii = KDTree(real).query(queries, [min(NEIGHBOR_COUNT + 1, len(real))])[0][:, 0]
    return float(np.mean(KDTree(synthetic).query(queries)[0] <= radii))


def _count_near_copies(real: FloatArray, synthetic: FloatArray) -> int:
    from scipy.spatial import KDTree

    # arcsinh acts as a signed logarithm that maps zero far from every nonzero amount.
    tree = KDTree(np.unique(np.arcsinh(1e6 * real), axis=0))
    max_distance = np.log1p(NEAR_COPY_TOLERANCE)
    distances, _ = tree.query(np.arcsinh(1e6 * synthetic), p=np.inf, distance_upper_bound=max_distance)
    return int(np.isfinite(distances).sum())
