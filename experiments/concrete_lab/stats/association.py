"""Model-free measures of association between the inputs and the target."""

import numpy as np

from concrete_lab.utils.array_types import FloatArray

MAX_DISTANCE_CORRELATION_ROWS = 3000  # time and memory are quadratic in the row count
MAX_MUTUAL_INFORMATION_ROWS = 20_000
ASSOCIATION_MEASURES = ("pearson", "spearman", "mutual_information", "distance_correlation")


def compute_associations(
    values: FloatArray, target: FloatArray, *, is_categorical: bool, seed: int
) -> dict[str, float]:
    """Return each measure over the non-missing `values`. Pearson and Spearman are NaN for a category."""
    from scipy.stats import rankdata
    from sklearn.feature_selection import mutual_info_regression

    is_observed = ~np.isnan(values)
    values, target = values[is_observed], target[is_observed]
    measures = dict.fromkeys(ASSOCIATION_MEASURES, np.nan)
    if len(values) < 4 or not (np.ptp(values) and np.ptp(target)):
        return measures
    if not is_categorical:
        measures["pearson"] = np.corrcoef(values, target)[0, 1]
        measures["spearman"] = np.corrcoef(rankdata(values), rankdata(target))[0, 1]
    order = np.random.default_rng(seed).permutation(len(values))
    indices = np.sort(order[:MAX_MUTUAL_INFORMATION_ROWS])
    if not is_categorical or len(np.unique(values[indices])) < len(indices):
        measures["mutual_information"] = mutual_info_regression(
            values[indices, None], target[indices], discrete_features=is_categorical, random_state=seed
        )[0]
    indices = np.sort(order[:MAX_DISTANCE_CORRELATION_ROWS])
    measures["distance_correlation"] = compute_distance_correlation(
        values[indices], target[indices], is_categorical=is_categorical
    )
    return measures


def compute_distance_correlation(
    values: FloatArray, target: FloatArray, *, is_categorical: bool = False
) -> float:
    """Return Székely, Rizzo and Bakirov's (2007) statistic. Distinct categories are at distance 1."""
    first, second = (np.abs(np.subtract.outer(array, array)) for array in (values, target))
    if is_categorical:
        first = np.sign(first)
    for distances in (first, second):
        distances -= distances.mean(axis=0)
        distances -= distances.mean(axis=1, keepdims=True)
    scale = np.sqrt(np.vdot(first, first) * np.vdot(second, second))
    return float(np.sqrt(max(np.vdot(first, second), 0) / scale)) if scale else np.nan


def compute_clustered_correlations(values: FloatArray) -> tuple[list[int], FloatArray]:
    """Return the columns' hierarchical clustering order and their pairwise-complete Pearson matrix."""
    import pandas as pd
    from scipy.cluster.hierarchy import leaves_list, linkage

    matrix = pd.DataFrame(values).corr().to_numpy()
    if len(matrix) < 3:
        return list(range(len(matrix))), matrix
    distances = np.clip(1 - np.abs(np.nan_to_num(matrix)), 0, 1)[np.triu_indices(len(matrix), 1)]
    return leaves_list(linkage(distances, "average", optimal_ordering=True)).tolist(), matrix
