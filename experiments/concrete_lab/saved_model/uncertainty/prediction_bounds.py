"""The selection of each row's interval from its source and its distance to that source's mixes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from concrete_lab.data.dataset import NO_SOURCE, Dataset
from concrete_lab.saved_model.state import SavedModelState
from concrete_lab.saved_model.uncertainty.applicability_domain import ApplicabilityDomain
from concrete_lab.saved_model.uncertainty.bounded_prediction import BoundedPrediction
from concrete_lab.saved_model.uncertainty.interval_calibrator import (
    IntervalCalibrator,
    make_default_calibrator,
    make_known_source_calibrator,
    make_new_source_calibrator,
    make_unnamed_source_calibrator,
)
from concrete_lab.saved_model.uncertainty.source_proximity import SourceProximity
from concrete_lab.utils.array_types import BoolArray, FloatArray

OWN_LABORATORY_NOTE = (
    "The interval is for the laboratory of the training rows, which name too few sources to hold one out. "
    "For another laboratory, calibrate the model with trial mixes."
)
REMOTE_MIX_LABEL = "a mix far from its source's tested mixes"


@dataclass(frozen=True, eq=False)
class BoundsEstimator:
    """The intervals and one-sided bounds of a saved model."""

    state: SavedModelState
    domain: ApplicabilityDomain

    def estimate_bounds(
        self, rows: Dataset, predicted: FloatArray, level: float, bound: float
    ) -> BoundedPrediction:
        """Return `predicted` with an interval at `level` and one-sided bounds at `bound`.

        A source index in `rows` beyond the model's sources denotes an unknown laboratory.
        """
        lab = self.state.lab
        is_default = np.isin(rows.source, [NO_SOURCE, lab.source if lab else NO_SOURCE])
        is_new = rows.source >= len(self.state.data.metadata.source_names)
        is_known = ~is_default & ~is_new
        bounds, labels = np.empty((4, len(rows))), np.empty(len(rows), dtype=object)
        warnings: list[str] = []
        notes: list[str] = []
        for calibrator, mask in zip(self._calibrators, (is_default, is_new, is_known), strict=True):
            if mask.any():
                bounds[:, mask] = calibrator.compute_bounds(predicted[mask], level, bound)
                labels[mask] = calibrator.format_label(level)
                warnings += calibrator.format_warnings(level, bound)
                notes += calibrator.notes
        remoteness = self._compute_remoteness(rows, is_default, is_known)
        if (is_remote := remoteness > 0).any():
            narrow = bounds[:, is_remote]
            wide = self._remote_calibrator.compute_bounds(predicted[is_remote], level, bound)
            outward: FloatArray = np.array([[-1.0], [1.0], [-1.0], [1.0]])
            excess: FloatArray = outward * (wide - narrow)
            widening: FloatArray = excess.clip(min=0)
            bounds[:, is_remote] = narrow + outward * widening * remoteness[is_remote]
            labels[np.flatnonzero(is_remote)[widening.any(axis=0)]] = REMOTE_MIX_LABEL
        if lab is None and is_default.any() and self._calibrators[0].scenario.kind != "new_source":
            notes.append(OWN_LABORATORY_NOTE)
        lower, upper, lower_bound, upper_bound = bounds
        unique_notes = tuple(dict.fromkeys(warnings + notes))
        return BoundedPrediction(
            predicted, lower, upper, lower_bound, upper_bound, labels, unique_notes, not warnings
        )

    def _compute_remoteness(self, rows: Dataset, is_default: BoolArray, is_known: BoolArray) -> FloatArray:
        remoteness, lab = np.zeros(len(rows)), self.state.lab
        if is_known.any():
            known_rows, radius = rows.take(np.flatnonzero(is_known)), self._proximity.get_radius()
            remoteness[is_known] = self._proximity.compute_remoteness(known_rows, known_rows.source, radius)
        if lab is not None and is_default.any():
            scenario = self._calibrators[0].scenario
            if scenario.kind == "own_lab":
                # A few trial mixes may lie close together, and one has no distance at all.
                radius = max(self._proximity.get_radius(lab.source), self.domain.radius)
            else:
                radius = self._proximity.get_radius(trial_mix_count=scenario.trial_mixes)
            lab_rows = rows.take(np.flatnonzero(is_default))
            sources = np.full(len(lab_rows), lab.source)
            remoteness[is_default] = self._proximity.compute_remoteness(lab_rows, sources, radius)
        return remoteness

    @cached_property
    def _calibrators(self) -> list[IntervalCalibrator]:
        """The calibrators for rows with no source, an unknown source and a known source."""
        factories = (make_default_calibrator, make_new_source_calibrator, make_known_source_calibrator)
        return [make_calibrator(self.state) for make_calibrator in factories]

    @cached_property
    def _remote_calibrator(self) -> IntervalCalibrator:
        return self._calibrators[1] if self.state.lab else make_unnamed_source_calibrator(self.state)

    @cached_property
    def _proximity(self) -> SourceProximity:
        return SourceProximity(self.state.data, self.domain)
