"""The `auto` regressor: a hierarchical Gaussian process that is monotone by construction."""

import copy
import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from concrete_lab.data.dataset import NO_SOURCE, Dataset
from concrete_lab.models.base import Details, ModelInputs, ModelSpec, TrainingData
from concrete_lab.models.estimators.auto import resolve_constraint
from concrete_lab.models.estimators.auto.constraints import (
    ColumnPlan,
    Constraint,
    describe_columns,
    plan_columns,
)
from concrete_lab.models.estimators.auto.encoder import Encoder, Recoder
from concrete_lab.models.estimators.auto.laboratories import Laboratories, fit_deviations
from concrete_lab.models.estimators.auto.observations import Observations
from concrete_lab.models.estimators.auto.process import Process, remove_sources
from concrete_lab.models.estimators.auto.target_transform import TargetTransform
from concrete_lab.models.estimators.auto.trees import TREE_COUNT, TreeEnsemble
from concrete_lab.models.estimators.monotone.kernels import NO_LABEL, Points, find_unique_rows
from concrete_lab.models.estimators.monotone.posterior import (
    predict_monotone,
    predict_unconstrained,
    sum_expansions,
)
from concrete_lab.models.portable import PortableModel
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray
from concrete_lab.utils.text import format_list

BASELINE_FRACTION = 0.8  # a source with more of the rows is the baseline for the others
MAX_TREE_WEIGHT = 0.4
HALF_TREE_WEIGHT_ROW_COUNT = 400  # the trees get half of `MAX_TREE_WEIGHT` at this many rows
MIN_TREE_ROW_COUNT = 150
MAX_KNOT_COUNT = 32  # per axis of a stored state
BATCH_SIZE = 20_000  # rows encoded at once


@dataclass(frozen=True, eq=False)
class AutoState:
    """The result of a fit. Its fields and those of its members are part of model file format 2."""

    plan: ColumnPlan
    sources: IntArray  # sorted; a source's index is its label
    transform: TargetTransform
    encoder: Encoder
    process: Process
    trees: TreeEnsemble | None
    tree_weight: float
    laboratories: Laboratories | None = None  # set by `calibrate`


def _label_sources(sources: IntArray, row_sources: IntArray) -> IntArray:
    """Return each row's index in the sorted `sources`, or NO_LABEL."""
    return np.where(np.isin(row_sources, sources), sources.searchsorted(row_sources), NO_LABEL)


class AutoRegressor(PortableModel):
    state_class = AutoState
    state: AutoState

    @classmethod
    def from_fitted(cls, spec: ModelSpec, model: Self, sample: ModelInputs) -> Self:
        return model

    def check_state(self) -> None:
        basis, trees = self.state.encoder.basis, self.state.trees
        if max(map(len, (basis.primary_knots, basis.age_knots, basis.water_knots))) > MAX_KNOT_COUNT:
            raise ValueError(f"an axis has more than {MAX_KNOT_COUNT} knots")
        if trees and trees.tree_count > TREE_COUNT:
            raise ValueError(f"tree_count exceeds {TREE_COUNT}")

    def fit(self, training: TrainingData) -> None:
        # Imported here because it needs SciPy, and predicting does not.
        from concrete_lab.models.estimators.auto import fitting

        dataset = training.dataset
        constraint: Constraint = resolve_constraint(self.params, dataset.metadata)["monotone"] or "none"
        plan = plan_columns(dataset, training.get_declared_dataset(), training.compute_features, constraint)
        if plan.excluded:
            warnings.warn(
                f"these features are not monotone in the constrained inputs, so auto excludes them: "
                f"{format_list(plan.excluded)}. Remove them, or set `monotone: false` to use them.",
                stacklevel=2,
            )
        specs, values = describe_columns(dataset, plan), dataset.values[:, list(plan.indices)]
        row_sources = np.where(self.params.get("use_source", True), dataset.source, NO_SOURCE)
        sources, counts = np.unique(row_sources.astype(np.int64), return_counts=True)
        is_unlabeled: BoolArray = sources == NO_SOURCE
        is_baseline: BoolArray = counts > np.where(is_unlabeled, 0.5, BASELINE_FRACTION) * len(dataset)
        sources, has_baseline = sources[~(is_baseline | is_unlabeled)], bool(is_baseline.any())
        labels = _label_sources(sources, row_sources)
        if not has_baseline:  # unlabeled rows form one more source, which no new row can match
            labels[labels == NO_LABEL] = len(sources)
        is_mix_column = [dataset.columns[i].role in ("constituent", "descriptor") for i in plan.indices]
        mix = find_unique_rows(np.column_stack([labels, np.nan_to_num(values[:, is_mix_column])]))[1]
        transform, response = TargetTransform.fit(dataset.target)
        recoder = Recoder.fit(specs, constraint, values)
        encoder = Encoder.fit(recoder.with_fitted_efficiencies(values, response, labels, mix), values)
        axes, context = encoder.encode_values(values)
        points, is_monotone = (
            Points(encoder.basis.expand_axes(axes), context, labels, mix),
            constraint != "none",
        )
        process = fitting.fit_process(
            Observations.from_rows(points, response),
            encoder.basis,
            encoder.context_kinds,
            has_baseline,
            is_monotone,
            np.random.default_rng(self.seed),
        )
        trees, tree_weight = None, 0.0
        # With source labels, the source terms already explain the steps between series that trees find.
        if has_baseline and len(dataset) >= MIN_TREE_ROW_COUNT:
            has_water_axis = encoder.basis.has_water_axis
            trees = TreeEnsemble.fit(axes, context, response, has_water_axis, is_monotone, self.seed % 2**31)
            tree_weight = MAX_TREE_WEIGHT * len(dataset) / (len(dataset) + HALF_TREE_WEIGHT_ROW_COUNT)
        self.state = AutoState(plan, sources, transform, encoder, process, trees, tree_weight)

    def predict(self, inputs: ModelInputs) -> FloatArray:
        dataset, laboratories = inputs.dataset, self.state.laboratories
        is_calibrated: BoolArray = np.isin(dataset.source, laboratories.sources if laboratories else [])
        predicted = np.empty(len(dataset))
        for mask, calibration in ((~is_calibrated, None), (is_calibrated, laboratories)):
            indices = np.flatnonzero(mask)
            for start in range(0, len(indices), BATCH_SIZE):
                batch = indices[start : start + BATCH_SIZE]
                predicted[batch] = self._predict_batch(dataset.take(batch), calibration)
        return predicted

    def calibrate(self, trials: Dataset) -> AutoRegressor:
        """Return a copy that predicts each source of `trials` as a new source with those results.

        `trials` has the columns of `ModelInputs.dataset` and finite targets. It replaces the trials of an
        earlier call. Predictions for other sources do not change.
        """
        state, sources = self.state, np.unique(trials.source).astype(np.int64)
        axes, points = self._encode_rows(trials, sources)
        process_part = predict_unconstrained(state.process.compute_coefficients, remove_sources(points))
        expected: FloatArray = (1 - state.tree_weight) * process_part + self._predict_tree_part(axes, points)
        residuals: FloatArray = state.transform.transform_target(trials.target) - expected
        deviations = fit_deviations(state.process.laboratory_prior, points, residuals)
        laboratories = Laboratories(sources, deviations, state.transform.extend_limits(trials.target))
        calibrated = copy.copy(self)
        calibrated.state = replace(state, laboratories=laboratories)
        return calibrated

    def get_details(self) -> Details:
        recoder, plan = self.state.encoder.recoder, self.state.plan
        names = dict.fromkeys(spec.material for spec in recoder.specs if spec.role == "addition")
        return {
            "used_source": bool(len(self.state.sources)),
            "efficiencies": dict(zip(names, recoder.efficiencies.round(2).tolist(), strict=True)),
            "monotone": plan.constraint,
            "excluded_features": list(plan.excluded),
        }

    def _encode_rows(self, dataset: Dataset, sources: IntArray) -> tuple[FloatArray, Points]:
        encoder, labels = self.state.encoder, _label_sources(sources, dataset.source)
        axes, context = encoder.encode_values(dataset.values[:, list(self.state.plan.indices)])
        return axes, Points(encoder.basis.expand_axes(axes), context, labels, np.full(len(dataset), NO_LABEL))

    def _predict_batch(self, dataset: Dataset, laboratories: Laboratories | None) -> FloatArray:
        """Predict rows that all belong to `laboratories`, or rows without calibration if that is None."""
        state, process = self.state, self.state.process
        axes, points = self._encode_rows(dataset, (laboratories or state).sources)

        def compute_coefficients(batch: Points, water_knots: FloatArray | None) -> FloatArray:
            weight = 1 - state.tree_weight
            if laboratories is None:
                return weight * process.compute_coefficients(batch, water_knots)
            new_source = process.compute_coefficients(remove_sources(batch), water_knots)
            return weight * new_source + sum_expansions(laboratories.expansions, batch, water_knots)

        order = np.argsort(points.source, kind="stable") if laboratories else process.order_points(points)
        response = self._predict_tree_part(axes, points)
        points, axes = points.take(order), axes[order]
        if state.plan.constraint == "none":
            response[order] += predict_unconstrained(compute_coefficients, points)
        else:
            response[order] += predict_monotone(compute_coefficients, points, state.encoder.basis, axes)
        return (laboratories or state).transform.invert_response(response)

    def _predict_tree_part(self, axes: FloatArray, points: Points) -> FloatArray:
        trees, weight = self.state.trees, self.state.tree_weight
        return weight * trees.predict(axes, points.context) if trees else np.zeros(len(axes))
