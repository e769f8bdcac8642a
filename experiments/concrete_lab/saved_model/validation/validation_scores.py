"""The scores of a saved model's out-of-fold predictions."""

from typing import Any

import numpy as np

from concrete_lab.saved_model.state import SavedModelState, ValidationScenario
from concrete_lab.saved_model.uncertainty.interval_calibrator import make_unnamed_source_calibrator
from concrete_lab.stats.conformal import ConformalResiduals
from concrete_lab.stats.metrics import compute_scores


def score_scenarios(state: SavedModelState) -> list[dict[str, Any]]:
    """Return a record of scores for each scenario, including a simulated new source where one is used."""
    records = [
        _score_residuals(predictions.scenario, predictions.compute_residuals(state.data))
        for predictions in state.out_of_fold
    ]
    calibrator = make_unnamed_source_calibrator(state)
    if calibrator.scenario.kind == "new_source" and state.get_out_of_fold("new_source") is None:
        record = _score_residuals(calibrator.scenario, calibrator.residuals)
        # The simulated offsets inflate the target's variance, which would overestimate R².
        records.insert(1, record | {"r2": None, "group_noun": "simulated laboratories"})
    return records


def _score_residuals(scenario: ValidationScenario, residuals: ConformalResiduals) -> dict[str, Any]:
    scores = compute_scores(residuals.measured, residuals.predicted, metric_names=("rmse", "mae", "r2"))
    return {
        "question": str(scenario),
        **{name: None if np.isnan(values[0]) else float(values[0]) for name, values in scores.items()},
        "rows": len(residuals),
        "groups": residuals.group_count,
        "group_noun": scenario.group_noun,
    }
