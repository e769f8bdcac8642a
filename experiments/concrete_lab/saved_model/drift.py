"""The change of a model's predictions from the check predictions in its file."""

import numpy as np

from concrete_lab.saved_model.state import SavedModelState
from concrete_lab.saved_model.trained_model import TrainedModel
from concrete_lab.saved_model.validation.validation_scores import score_scenarios
from concrete_lab.utils.text import format_list

MAX_RELATIVE_DRIFT = 0.02  # of a check prediction, in target standard deviations; more forces revalidation


def measure_drift(model: TrainedModel, stored: SavedModelState) -> float | None:
    """Return the largest change of a check prediction of `stored`, or None if it is within tolerance."""
    check_rows, target = stored.check_rows, stored.data.target
    assert check_rows is not None
    drift = float(np.abs(model.predict_values(check_rows) - check_rows.target).max())
    return None if drift <= MAX_RELATIVE_DRIFT * target.std() + 1e-6 * np.abs(target).max() else drift


def format_drift(stored: SavedModelState, current: SavedModelState, drift: float, file_name: str) -> str:
    unit, installed = stored.data.metadata.target_unit, current.versions or {}
    upgrades = [
        f"{name} {version} to {installed[name]}"
        for name, version in (stored.versions or {}).items()
        if installed.get(name, version) != version
    ]
    cause = f" (changed versions: {format_list(upgrades)})" if upgrades else ""
    before, after = score_scenarios(stored)[0], score_scenarios(current)[0]
    return (
        f"{file_name}: the refit moved its predictions by up to {drift:.3g} {unit}{cause}. It was validated "
        f"again from its stored rows{' and trial results' if stored.lab else ''}: the RMSE for "
        f"{after['question']} was {before['rmse']:.3g} {unit} and is now {after['rmse']:.3g}."
    )
