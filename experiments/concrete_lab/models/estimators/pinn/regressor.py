"""The `pinn` regressor. It stores NumPy arrays, so it predicts without PyTorch."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from concrete_lab.data.dataset import Dataset
from concrete_lab.models.base import Details, Model, ModelInputs, ModelSpec, TrainingData
from concrete_lab.models.estimators.pinn.abrams_prior import AbramsPrior
from concrete_lab.models.estimators.pinn.collocation import make_stencil, sample_collocation_points
from concrete_lab.models.estimators.pinn.input_scaling import InputScaler
from concrete_lab.models.estimators.pinn.parameters import PinnParams
from concrete_lab.splits.folds import Split
from concrete_lab.utils.array_types import FloatArray

if TYPE_CHECKING:
    from concrete_lab.models.estimators.pinn.training import CollocationData


class PinnRegressor(Model):
    def __init__(self, spec: ModelSpec) -> None:
        self.params, self.seed = PinnParams.parse(spec.params), spec.seed
        self.prior: AbramsPrior | None = None

    def fit(self, training: TrainingData) -> None:
        from concrete_lab.models.estimators.pinn.training import train_networks

        folds = training.make_inner_folds(self.params.folds)
        measured = training.dataset.take(np.flatnonzero(~training.dataset.is_synthetic))
        self.scaler = InputScaler.fit(measured)
        self.target_mean, self.target_std = float(measured.target.mean()), float(measured.target.std())
        inputs, target = self.scaler.transform(training.dataset), self._standardize(training.target)
        collocation = self._build_collocation_data(training, folds) if self.params.physics else None
        self.layers, self.step_count = train_networks(
            inputs, target, folds, collocation, self.params, self.seed
        )

    def predict(self, inputs: ModelInputs) -> FloatArray:
        scaled_inputs = self.scaler.transform(inputs.dataset)
        total = np.zeros(len(scaled_inputs))
        for network in range(self.params.networks):
            values = scaled_inputs
            for layer, (weights, biases) in enumerate(self.layers):
                # Unlike a matrix product, einsum rounds independently of the row count.
                activations = np.ascontiguousarray(values * expit(values) if layer else values)
                values = np.einsum("ri,io->ro", activations, weights[network]) + biases[network]
            total += values[:, 0]
        return self.target_mean + self.target_std * total / self.params.networks

    def get_details(self) -> Details:
        return {"steps": self.step_count} | ({"abrams": self.prior.get_details()} if self.prior else {})

    def _standardize(self, strengths: FloatArray) -> FloatArray:
        return (strengths - self.target_mean) / (self.target_std or 1.0)

    def _build_collocation_data(self, training: TrainingData, folds: list[Split]) -> CollocationData:
        from concrete_lab.models.estimators.pinn.training import CollocationData

        declared = training.get_declared_dataset()
        points = sample_collocation_points(declared, np.random.default_rng([self.seed, 1]))
        self.prior = AbramsPrior.fit(declared)
        priors = [*(AbramsPrior.fit(declared.take(fold.train)) for fold in folds), self.prior]
        return CollocationData(
            {
                name: self.scaler.transform(_compute_selected_features(stencil_points, training))
                for name, stencil_points in make_stencil(points).items()
            },
            self._standardize(np.array([prior.predict(points) for prior in priors])),
            -self.target_mean / (self.target_std or 1.0),
        )


def _compute_selected_features(points: Dataset, training: TrainingData) -> Dataset:
    """Compute the features of `points`, keeping the columns that feature selection kept in `training`."""
    values = training.compute_features(points).to_dict()
    selected = np.column_stack([values[name] for name in training.dataset.column_names])
    return replace(points, columns=training.dataset.columns, values=selected)
