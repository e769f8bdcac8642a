"""Model inputs that are functions of the amounts, such as a column of water/cement ratios."""

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.data.features import compute_physical_features
from concrete_lab.data.formula import Formula
from concrete_lab.utils.array_types import FloatArray


def evaluate_derived_input(formula: Formula, rows: Dataset) -> FloatArray:
    return formula.evaluate(compute_physical_features(rows) | dict(rows.to_dict())).round(6)


def infer_ratio_formula(data: Dataset, column_index: int) -> Formula | None:
    """Return the physical feature that the descriptor at `column_index` duplicates, or None."""
    values = data.values[:, column_index]
    is_valid = np.isfinite(values) & (values != 0)
    if data.columns[column_index].role != "descriptor" or len(np.unique(values[is_valid])) < 3:
        return None
    for name, feature in compute_physical_features(data).items():
        for factor, formula in ((1, name), (100, f"100 * {name}")):
            if np.isclose(factor * feature[is_valid], values[is_valid], rtol=0.025).mean() >= 0.9:
                return Formula(formula, [name])
    return None
