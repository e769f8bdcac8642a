"""Per-column statistics and checks: outliers, missing values, correlation with target and row order."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from concrete_lab.data.audit.findings import ColumnSummary, Finding, Severity, get_row_numbers
from concrete_lab.data.dataset import Dataset
from concrete_lab.data.units import to_file_units
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray
from concrete_lab.utils.text import format_count

OUTLIER_IQR_FACTOR = 3  # interquartile ranges beyond the quartiles
MIN_VALUE_COUNT = 12  # below this, quartiles and correlations are unreliable
TARGET_CORRELATION_THRESHOLD = 0.95
ROW_ORDER_CORRELATION_THRESHOLD = 0.98


def summarize_columns(data: Dataset) -> tuple[ColumnSummary, ...]:
    summaries = []
    for column, values in zip(data.columns, to_file_units(data.values, data.columns).T, strict=True):
        target = None if column.categories else data.target
        summaries.append(_summarize_column(column.name, column.role, column.unit, values, target))
    name, unit = data.metadata.target, data.metadata.target_unit
    return (*summaries, _summarize_column(name, "target", unit, data.target, data.target))


def _summarize_column(
    name: str, role: str, unit: str, values: FloatArray, target: FloatArray | None
) -> ColumnSummary:
    """Summarize `values`. For a categorical column `target` is None, and only counts are computed."""
    series = pd.Series(values).dropna()
    statistics = []
    if target is not None:
        quantiles = series.quantile([0, 0.25, 0.5, 0.75, 1])
        correlation = compute_correlation(values, target)
        statistics = [series.mean(), series.std(), *quantiles, series.skew(), series.kurt(), correlation]
    finite = [float(value) if np.isfinite(value) else None for value in statistics]
    return ColumnSummary(name, role, unit, len(series), len(values) - len(series), series.nunique(), *finite)


def compute_correlation(first: FloatArray, second: FloatArray, *, ranked: bool = False) -> float:
    """Return the Pearson (Spearman if `ranked`) correlation over complete rows; NaN for a constant."""
    pairs = pd.DataFrame({"first": first, "second": second}).dropna()
    return float((pairs.rank() if ranked else pairs).corr().to_numpy()[0, 1])


def compute_max_correlation(values: FloatArray, target: FloatArray) -> float:
    """Return the larger absolute Pearson or Spearman correlation, or 0 with too few complete rows."""
    if np.count_nonzero(~np.isnan(values + target)) < MIN_VALUE_COUNT:
        return 0.0
    correlations = [compute_correlation(values, target, ranked=ranked) for ranked in (False, True)]
    return float(np.nan_to_num(np.abs(correlations)).max())


def find_leaking_inputs(data: Dataset) -> Iterator[Finding]:
    for column, values in zip(data.columns, data.values.T, strict=True):
        if column.categories is not None or len(pd.unique(values)) < MIN_VALUE_COUNT:
            continue
        if (correlation := compute_max_correlation(values, data.target)) >= TARGET_CORRELATION_THRESHOLD:
            # In a narrow test program one constituent can determine the strength, but rarely to 0.99.
            severity: Severity = "note" if column.material and correlation < 0.99 else "problem"
            message = (
                f"'{column.name}' is highly correlated with the target ({correlation:.3f}). "
                "Unless it is known before the strength is, remove it from the inputs."
            )
            yield Finding("like_target", severity, message, column=column.name)
        correlation = abs(compute_correlation(values, data.row.astype(float), ranked=True))
        if correlation >= ROW_ORDER_CORRELATION_THRESHOLD:
            message = (
                f"'{column.name}' is correlated with the row order (rank correlation {correlation:.3f}). "
                "Unless the table is sorted by it, it is an identifier that leaks the adjacent rows."
            )
            is_counter = np.nanmedian(np.abs(np.diff(values))) == 1
            severity = "problem" if is_counter or not column.material else "note"
            yield Finding("like_row_order", severity, message, column=column.name)


def find_outlying_values(data: Dataset) -> Iterator[Finding]:
    # Zero means that a material is unused, and ages are spaced geometrically, so neither is an outlier.
    single_group = np.zeros_like(data.mix)
    columns = []
    for column, values in zip(data.columns, to_file_units(data.values, data.columns).T, strict=True):
        if column.categories is None and column.role != "age":
            used_values = np.where(values == 0, np.nan, values) if column.material else values
            columns.append((column.name, column.unit, used_values, single_group))
    age_groups = single_group if data.age is None else pd.factorize(data.age, use_na_sentinel=False)[0]
    columns.append((data.metadata.target, data.metadata.target_unit, data.target, age_groups))
    for name, unit, values, groups in columns:
        if (mask := _flag_outliers(values, groups)).any():
            rows = get_row_numbers(data, mask)
            low, high = values[mask].min(), values[mask].max()
            span = f"{low:.5g}" if low == high else f"{low:.5g} to {high:.5g}"
            message = (
                f"'{name}' has an outlier in {format_count(len(rows), 'row')} "
                f"({f'{span} {unit}'.strip()}; the median is {np.nanmedian(values):.4g})."
            )
            yield Finding("outliers", "note", message, rows, column=name)


def _flag_outliers(values: FloatArray, groups: IntArray) -> BoolArray:
    grouped = pd.Series(values).groupby(groups)
    lower, upper = (grouped.quantile(quantile).to_numpy()[groups] for quantile in (0.25, 0.75))
    # The IQR is floored at a tenth of the upper quartile, for columns that are mostly one value.
    margin = OUTLIER_IQR_FACTOR * np.maximum(upper - lower, 0.1 * np.abs(upper))
    has_enough_values = grouped.count().to_numpy()[groups] >= MIN_VALUE_COUNT
    return has_enough_values & (margin > 0) & ((values < lower - margin) | (values > upper + margin))


def find_missing_and_constant_inputs(data: Dataset) -> Iterator[Finding]:
    for column, values in zip(data.columns, data.values.T, strict=True):
        if rows := get_row_numbers(data, np.isnan(values)):
            message = f"'{column.name}' is missing in {format_count(len(rows), 'row')}."
            yield Finding("missing", "note", message, rows, column=column.name)
        elif len(data) > 1 and not np.ptp(values):
            message = f"'{column.name}' is constant, so no model can learn its effect."
            yield Finding("constant", "note", message, column=column.name)
