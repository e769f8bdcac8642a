"""The spec's air content, as a model's input or as a derating of its strengths."""

import numpy as np

from concrete_lab.config.schema.mix_design import ENTRAPPED_AIR_FRACTION, DesignSpec
from concrete_lab.data.air import MAX_ADDED_AIR, find_air_column, needs_air_derating
from concrete_lab.data.dataset import Dataset
from concrete_lab.errors import ConfigKeyError
from concrete_lab.saved_model.model import SavedModel
from concrete_lab.utils.text import make_comparison_key

MAX_AIR_FRACTION = 0.5  # an air column with larger values is in per cent


def get_air_scale(data: Dataset, index: int) -> float:
    """Return the factor from a volume fraction to the unit of the air column at `index`."""
    return 100.0 if np.nanmax(data.values[:, index]) > MAX_AIR_FRACTION else 1.0


def reconcile_air(spec: DesignSpec, data: Dataset) -> DesignSpec:
    """Return the spec with `air` taken from `inputs`, if it is given there. Raise if the two differ."""
    if (index := find_air_column(data)) is None:
        return spec
    air_key = make_comparison_key(data.column_names[index])
    for name, value in spec.inputs.items():
        if make_comparison_key(name) != air_key or isinstance(value, str):
            continue
        air = value / get_air_scale(data, index)
        if "air" in spec.model_fields_set and not np.isclose(air, spec.air):
            problem = (
                f"is {100 * air:g}%, but `air` is {100 * spec.air:g}%. Remove it; `air` sets this input."
            )
            raise ConfigKeyError(("inputs", name), problem)
        return spec.model_copy(update={"air": air})
    return spec


def get_tested_air(spec: DesignSpec, model: SavedModel) -> float:
    """Return the air fraction that the model's strengths refer to: as stated, as recorded, or entrapped."""
    if spec.tested_air is not None:
        return spec.tested_air
    data = model.data
    if (index := find_air_column(data)) is not None:
        return float(np.nanmedian(data.values[:, index])) / get_air_scale(data, index)
    # Use a non-input air column of the trials or the training table. Its minimum derates the most.
    for column in (*model.lab_conditions, *data.metadata.unused_columns):
        if column.key == "air" and column.bounds:
            return max(column.bounds[0] / 100, ENTRAPPED_AIR_FRACTION)
    return ENTRAPPED_AIR_FRACTION


def compute_added_air(spec: DesignSpec, model: SavedModel) -> float:
    """Return the percentage points of air above the tested content, or 0 if no derating applies."""
    if not needs_air_derating(model.data):
        return 0.0
    tested_air = get_tested_air(spec, model)
    added_air = round(100 * max(spec.air - tested_air, 0.0), 6)
    if added_air > MAX_ADDED_AIR:
        raise ConfigKeyError(
            ("air",),
            f"{100 * spec.air:g}% is over {MAX_ADDED_AIR:g} percentage points above `tested_air` "
            f"({100 * tested_air:g}%), too far to derate the strength. Fit a model with an input for air.",
        )
    return added_air
