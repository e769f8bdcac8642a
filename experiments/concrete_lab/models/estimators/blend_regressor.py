"""A stack or an average as a single `Model`, for use as the base of an ensemble such as bagging."""

from collections.abc import Sequence

import numpy as np

from concrete_lab.models.base import Details, Model, ModelInputs, ModelSpec, Params, TrainingData
from concrete_lab.splits.folds import InnerSplitter
from concrete_lab.utils.array_types import FloatArray


def summarize_source_use(members: Sequence[Model]) -> Details:
    """Return the `used_source` detail if any of `members` used source labels, so that results report it."""
    return {"used_source": True} if any(member.get_details().get("used_source") for member in members) else {}


def get_blend_fold_count(params: Params) -> int:
    return params.get("folds", 5)


def choose_blend_splitter(params: Params, protocol_cv: InnerSplitter) -> InnerSplitter:
    """Return the splitter for a blend's out-of-fold predictions."""
    return InnerSplitter("none", shuffle=False) if params.get("inner_folds") == "file_order" else protocol_cv


class BlendRegressor(Model):
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

    def fit(self, training: TrainingData) -> None:
        strategy, params = self.spec.type.blend_strategy, self.spec.params
        assert strategy is not None
        matrix = target = None
        if strategy.needs_out_of_fold(params):
            cv = choose_blend_splitter(params, training.cv)
            folds = cv.make_folds(training.dataset, get_blend_fold_count(params))
            columns = [
                [
                    base.predict(training.take_inputs(fold.test))
                    for base in self._fit_bases(training.take(fold.train))
                ]
                for fold in folds
            ]
            matrix, target = np.hstack(columns).T, np.hstack([training.target[fold.test] for fold in folds])
        self.bases = self._fit_bases(training)
        self.blend = strategy.fit_blend(params, len(self.bases), matrix, target)

    def predict(self, inputs: ModelInputs) -> FloatArray:
        return self.blend([base.predict(inputs) for base in self.bases])

    def get_details(self) -> Details:
        return self.blend.get_details() | summarize_source_use(self.bases)

    def _fit_bases(self, training: TrainingData) -> list[Model]:
        bases = [base_spec.build() for base_spec in self.spec.bases]
        for base in bases:
            base.fit(training)
        return bases
