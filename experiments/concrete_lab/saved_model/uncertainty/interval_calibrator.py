"""Selection of the out-of-fold residuals that calibrate an interval, and the resulting bounds."""

from dataclasses import dataclass

import numpy as np

from concrete_lab.saved_model.state import OutOfFoldPredictions, SavedModelState, ValidationScenario
from concrete_lab.saved_model.uncertainty.bounded_prediction import DEFAULT_LEVEL
from concrete_lab.saved_model.uncertainty.new_laboratory import is_bundled_table, simulate_new_laboratories
from concrete_lab.stats.conformal import ConformalResiduals, compute_min_group_count
from concrete_lab.utils.array_types import FloatArray

MIN_TRIALS_FOR_LAB_RESIDUALS = 19  # the number of trial mixes that supports a 95% one-sided bound
ALLOWANCE_NOTE = (
    "The training rows are from other laboratories, so the interval allows for the typical difference "
    "between laboratories. Calibrate the model with trial mixes to narrow it."
)


@dataclass(frozen=True)
class IntervalCalibrator:
    scenario: ValidationScenario
    residuals: ConformalResiduals
    # With too few groups, `residuals` may underestimate the error. The bounds then also cover these.
    fallback_residuals: ConformalResiduals
    notes: tuple[str, ...] = ()

    @property
    def expected_rmse(self) -> float:
        """The RMSE to expect, which is at least the fallback's while the groups are too few."""
        return max(residuals.rmse for residuals in self._select_residuals(DEFAULT_LEVEL))

    def compute_bounds(self, predicted: FloatArray, level: float, bound: float) -> FloatArray:
        """Return four rows: the interval's ends at `level`, and the one-sided bounds at `bound`."""
        intervals = np.array(
            [residuals.compute_interval(predicted, level) for residuals in self._select_residuals(level)]
        )
        one_sided = self._select_residuals(bound)
        lower = np.min([residuals.compute_lower_bound(predicted, bound) for residuals in one_sided], axis=0)
        upper = np.max([residuals.compute_upper_bound(predicted, bound) for residuals in one_sided], axis=0)
        return np.array([intervals[:, 0].min(axis=0), intervals[:, 1].max(axis=0), lower, upper])

    def format_label(self, level: float) -> str:
        if self.residuals.supports_level(level):
            return str(self.scenario)
        return f"{self.scenario} (largest error seen; too few {self.scenario.group_noun})"

    def format_warnings(self, level: float, bound: float) -> list[str]:
        noun = self.scenario.group_noun
        warnings = (
            self.residuals.format_insufficient_groups_warning(level, noun),
            self.residuals.format_insufficient_groups_warning(bound, noun, "one-sided bound"),
        )
        return list(filter(None, warnings))

    def _select_residuals(self, level: float) -> list[ConformalResiduals]:
        if self.residuals.supports_level(level):
            return [self.residuals]
        return [self.residuals, self.fallback_residuals]


def select_trial_simulation(state: SavedModelState, trial_mix_count: int) -> OutOfFoldPredictions | None:
    """Return the new-source predictions after at most `trial_mix_count` trial mixes.

    Return None if the residuals of the laboratory's own trial mixes are the better estimate.
    """
    group_counts = {
        entry: entry.compute_residuals(state.data).group_count
        for entry in state.out_of_fold
        if entry.scenario.kind == "new_source" and 0 < entry.scenario.trial_mixes <= trial_mix_count
    }
    if not group_counts or trial_mix_count >= MIN_TRIALS_FOR_LAB_RESIDUALS:
        return None
    min_count = compute_min_group_count(DEFAULT_LEVEL)
    best = max(group_counts, key=lambda entry: (group_counts[entry] >= min_count, entry.scenario.trial_mixes))
    return best if group_counts[best] >= min(trial_mix_count, min_count) else None


def make_known_source_calibrator(state: SavedModelState) -> IntervalCalibrator:
    """Return the calibrator for a source among the training rows."""
    residuals = state.known_source_residuals
    return IntervalCalibrator(state.out_of_fold[0].scenario, residuals, residuals)


def make_new_source_calibrator(state: SavedModelState) -> IntervalCalibrator:
    """Return the calibrator for a laboratory that the model has not seen."""
    simulated = simulate_new_laboratories(state.known_source_residuals)
    if predictions := state.get_out_of_fold("new_source"):
        return IntervalCalibrator(predictions.scenario, predictions.compute_residuals(state.data), simulated)
    return IntervalCalibrator(ValidationScenario(kind="new_source"), simulated, simulated, (ALLOWANCE_NOTE,))


def make_unnamed_source_calibrator(state: SavedModelState) -> IntervalCalibrator:
    """Return the calibrator for rows that name no source, before any calibration."""
    if state.get_out_of_fold("new_source") or is_bundled_table(state.data.metadata):
        return make_new_source_calibrator(state)
    return make_known_source_calibrator(state)


def make_default_calibrator(state: SavedModelState) -> IntervalCalibrator:
    """Return the calibrator for rows that name no source, or the calibrated laboratory."""
    if state.lab is None:
        return make_unnamed_source_calibrator(state)
    if not state.lab.is_new:
        return make_known_source_calibrator(state)
    trial_mix_count = len(np.unique(state.trials.mix))
    predictions = state.get_out_of_fold("own_lab") or select_trial_simulation(state, trial_mix_count)
    if predictions is None:
        return make_new_source_calibrator(state)
    simulated = simulate_new_laboratories(state.known_source_residuals, trial_mix_count)
    return IntervalCalibrator(predictions.scenario, predictions.compute_residuals(state.data), simulated)
