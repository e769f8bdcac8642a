"""Individual conditional expectation (ICE) curves for partial dependence, and range sensitivity."""

from collections.abc import Mapping

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.inspection.methods.shap_values import (
    PREDICTION_BATCH_SIZE,
    VALIDATION_ROW_COUNT,
    predict_with_values,
)
from concrete_lab.inspection.methods.sweeps import compute_typical_mix
from concrete_lab.inspection.methods.tree_shap import TreeExplainer, iter_weighted_models
from concrete_lab.models.pipeline import FittedModel, Predictor
from concrete_lab.utils.array_types import FloatArray
from concrete_lab.utils.sampling import select_evenly_spaced

type ColumnGrids = Mapping[int, FloatArray]  # by column index

SENSITIVITY_POINT_COUNT = 101
NODES_PER_PREDICTION = 40  # traversing this many nodes costs about as much as one prediction of a tree


def make_column_grid(dataset: Dataset, column_index: int, point_count: int, trim: float = 0.05) -> FloatArray:
    """Return an even grid between the quantiles `trim` and 1 - `trim`.

    A categorical column, or one with at most `point_count` distinct values, yields those values instead.
    """
    values = dataset.values[:, column_index]
    observed = values[~np.isnan(values)]
    distinct = np.unique(observed)
    if dataset.columns[column_index].categories is not None:
        return distinct[distinct >= 0]
    if len(distinct) <= point_count:
        return distinct
    low, high = np.quantile(observed, [trim, 1 - trim])
    if not low < high:
        low, high = distinct[0], distinct[-1]
    return np.linspace(low, high, point_count)


def compute_ice_curves(predictor: Predictor, dataset: Dataset, grids: ColumnGrids) -> dict[int, FloatArray]:
    """Return each column's predictions as rows × grid points. Their mean is the partial dependence."""
    point_counts = {index: len(grid) for index, grid in grids.items()}
    grid_rows = dataset.take(np.zeros(max(point_counts.values()), int))
    for index, grid in grids.items():
        grid_rows.values[:, index] = np.resize(grid, len(grid_rows))
    validation_set = grid_rows.concatenate(
        dataset.take(select_evenly_spaced(len(dataset), VALIDATION_ROW_COUNT))
    )
    predicted = predictor.predict(dataset)[:, None]
    curves = {index: np.repeat(predicted, count, axis=1) for index, count in point_counts.items()}
    for weight, model in iter_weighted_models(predictor):
        has_fast_predict = isinstance(model, FittedModel) and model.model.has_fast_predict
        explainer = None if has_fast_predict else TreeExplainer.from_fitted(model, validation_set)
        if explainer and explainer.nodes_per_tree < NODES_PER_PREDICTION * sum(point_counts.values()):
            deltas = explainer.compute_ice_deltas(dataset, grid_rows, point_counts)
        else:
            baseline = model.predict(dataset)[:, None]
            deltas = {
                index: _predict_on_grid(model, dataset, index, grids[index]) - baseline for index in grids
            }
        for index, delta in deltas.items():
            curves[index] += weight * delta
    return curves


def _predict_on_grid(
    predictor: Predictor, dataset: Dataset, column_index: int, grid: FloatArray
) -> FloatArray:
    """Return predictions as rows × grid points. Rows that differ only in this column are predicted once."""
    other_columns = np.column_stack([np.delete(dataset.values, column_index, axis=1), dataset.source])
    _, distinct_rows, inverse = np.unique(other_columns, axis=0, return_index=True, return_inverse=True)
    curves = []
    for batch in np.array_split(distinct_rows, 1 + len(distinct_rows) * len(grid) // PREDICTION_BATCH_SIZE):
        row_indices = np.repeat(batch, len(grid))
        values = dataset.values[row_indices]
        values[:, column_index] = np.tile(grid, len(batch))
        curves.append(predict_with_values(predictor, dataset, row_indices, values).reshape(-1, len(grid)))
    return np.vstack(curves)[inverse.ravel()]


def compute_range_sensitivity(predictor: Predictor, train: Dataset, column_indices: list[int]) -> FloatArray:
    """Return max - min of the predictions over each column's range, with the others at their means."""
    mean_mix = compute_typical_mix(train, np.mean)
    ranges = np.zeros(len(column_indices))
    for output_index, column_index in enumerate(column_indices):
        grid = make_column_grid(train, column_index, SENSITIVITY_POINT_COUNT, trim=0)
        if len(grid) > 1:
            if train.columns[column_index].categories is None:
                grid = np.linspace(grid[0], grid[-1], SENSITIVITY_POINT_COUNT)
            values = np.tile(mean_mix, (len(grid), 1))
            values[:, column_index] = grid
            ranges[output_index] = np.ptp(predictor.predict(train.new_rows(values)))
    return ranges
