"""Outlier detection, winsorizing, feature selection and encoding."""

from dataclasses import dataclass, replace

import numpy as np

from concrete_lab.config.schema.preprocessing import OutlierConfig, PreprocessingConfig
from concrete_lab.data.dataset import Dataset
from concrete_lab.preprocessing.stepwise_selection import (
    RegressionTerm,
    fit_regression_terms,
    select_stepwise,
)
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

DEFAULT_OUTLIER_FACTORS = {"sigma": 3.0, "iqr": 1.5}


def find_outliers(dataset: Dataset, config: OutlierConfig) -> BoolArray:
    """Return the mask of rows with a value outside the sigma or IQR fences."""
    numeric = {
        column.name: dataset.values[:, index]
        for index, column in enumerate(dataset.columns)
        if column.categories is None
    }
    factor = config.factor or DEFAULT_OUTLIER_FACTORS[config.method]
    is_outlier = np.zeros(len(dataset), bool)
    for name in config.columns or numeric:
        values = numeric.get(name, dataset.target)
        if len(observed := values[~np.isnan(values)]) < 2:
            continue
        if config.method == "sigma":
            low = high = observed.mean()
            scale = observed.std(ddof=1)
        else:
            low, high = np.quantile(observed, [0.25, 0.75])
            scale = high - low
        # A zero scale, as for a rarely used material, would flag every row that contains the material.
        if scale > 1e-12 * abs(high):
            is_outlier |= (values < low - factor * scale) | (values > high + factor * scale)
    return is_outlier


@dataclass(frozen=True)
class WinsorizeAndSelect:
    """Winsorizing followed by stepwise feature selection. The output is a `Dataset`, not yet encoded."""

    bounds: FloatArray | None  # 2 × columns
    selected_indices: list[int]
    terms: list[RegressionTerm]

    @classmethod
    def fit(cls, dataset: Dataset, config: PreprocessingConfig) -> WinsorizeAndSelect:
        bounds = None
        if limits := config.winsorize:
            bounds = np.repeat([[-np.inf], [np.inf]], len(dataset.columns), axis=1)
            winsorized_names = limits.columns or dataset.column_names
            for index, column in enumerate(dataset.columns):
                observed = dataset.values[~np.isnan(dataset.values[:, index]), index]
                if column.categories is None and column.name in winsorized_names and len(observed):
                    low, high = np.quantile(observed, [limits.lower, limits.upper])
                    bounds[:, index] = low if limits.lower else -np.inf, high if limits.upper < 1 else np.inf
        winsorizer = cls(bounds, list(range(len(dataset.columns))), [])
        if config.select is None:
            return winsorizer
        clipped = winsorizer.transform(dataset)
        encoder = MatrixEncoder.fit(clipped, config.impute or "median", None)
        # Drop the first level of each category: it is the reference level, absorbed by the intercept.
        is_regressor = np.isnan(encoder.category_codes) | (np.diff(encoder.input_indices, prepend=-1) == 0)
        if not is_regressor.any():
            return winsorizer
        matrix = encoder.transform(clipped)[:, is_regressor]
        feature_indices = encoder.input_indices[is_regressor]
        selected_indices = select_stepwise(matrix, dataset.target, feature_indices, config.select)
        is_selected = np.isin(feature_indices, selected_indices)
        names = tuple(np.array(encoder.names)[is_regressor][is_selected].tolist())
        return cls(
            bounds, selected_indices, fit_regression_terms(matrix[:, is_selected], dataset.target, names)
        )

    def transform(self, dataset: Dataset) -> Dataset:
        if self.bounds is not None:
            dataset = replace(dataset, values=np.clip(dataset.values, self.bounds[0], self.bounds[1]))
        if len(self.selected_indices) < len(dataset.columns):
            columns = tuple(dataset.columns[index] for index in self.selected_indices)
            dataset = replace(dataset, columns=columns, values=dataset.values[:, self.selected_indices])
        return dataset


@dataclass(frozen=True)
class MatrixEncoder:
    """Converts a `Dataset` to a numeric matrix by one-hot encoding, imputation and scaling, in that order."""

    names: tuple[str, ...]
    input_indices: IntArray  # the dataset column of each matrix column
    category_codes: FloatArray  # the category of each one-hot column; NaN for a numeric column
    fill_values: FloatArray | None = None
    offset: FloatArray | None = None
    scale: FloatArray | None = None

    @classmethod
    def fit(cls, dataset: Dataset, impute: str | None, scale: str | None) -> MatrixEncoder:
        entries: list[tuple[str, int, float]] = []
        for index, column in enumerate(dataset.columns):
            if column.categories is None:
                entries.append((column.name, index, np.nan))
                continue
            codes = np.unique(dataset.values[:, index])
            for code in codes[codes >= 0]:
                entries.append((f"{column.name}={column.categories[int(code)]}", index, float(code)))
        names, input_indices, category_codes = zip(*entries, strict=True)
        encoder = cls(names, np.array(input_indices), np.array(category_codes))
        matrix = encoder.transform(dataset)
        is_missing: BoolArray = np.isnan(matrix)
        matrix = np.where(is_missing.all(axis=0), 0.0, matrix)
        if impute:
            fill_values: FloatArray
            if impute != "median":
                fill_values = np.nanmean(matrix, axis=0)
            else:  # nanmedian is much slower than median
                fill_values = np.nanmedian(matrix, axis=0) if is_missing.any() else np.median(matrix, axis=0)
            encoder = replace(encoder, fill_values=fill_values)
            matrix = np.where(is_missing, fill_values, matrix)
        if scale is None:
            return encoder
        if scale == "standard":
            offset, divisor = np.nanmean(matrix, axis=0), np.nanstd(matrix, axis=0)
        else:
            offset = np.nanmin(matrix, axis=0)
            divisor = np.nanmax(matrix, axis=0) - offset
        return replace(encoder, offset=offset, scale=np.where(divisor > 1e-12 * abs(offset), divisor, 1.0))

    def transform(self, dataset: Dataset) -> FloatArray:
        matrix = np.take(dataset.values, self.input_indices, axis=1)
        if (is_one_hot := ~np.isnan(self.category_codes)).any():
            matrix[:, is_one_hot] = matrix[:, is_one_hot] == self.category_codes[is_one_hot]
        if self.fill_values is not None:
            matrix = np.where(np.isnan(matrix), self.fill_values, matrix)
        if self.offset is not None and self.scale is not None:
            matrix = (matrix - self.offset) / self.scale
        return matrix
