"""Trains the final networks together with one network for each inner fold, used for early stopping."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from concrete_lab.models.estimators.pinn.losses import DATA_LOSSES, compute_physics_loss
from concrete_lab.models.estimators.pinn.parameters import PinnParams
from concrete_lab.splits.folds import Split
from concrete_lab.utils.array_types import FloatArray, IntArray
from concrete_lab.utils.torch_mlp import BatchedMLP, LayerWeights, to_tensor, use_single_thread

BATCH_SIZE = 96  # rows
COLLOCATION_BATCH_SIZE = 48
VALIDATION_INTERVAL_STEPS = 25
MAX_VALIDATION_ROWS = 1000  # for each fold


@dataclass(frozen=True)
class CollocationData:
    stencil_inputs: dict[str, FloatArray]  # network inputs, by stencil point
    prior_predictions: FloatArray  # one row for each fold's prior, then one for the prior of all rows
    zero_strength: float  # a strength of 0, standardized


def train_networks(
    inputs: FloatArray,
    target: FloatArray,
    folds: Sequence[Split],
    collocation: CollocationData | None,
    params: PinnParams,
    seed: int,
) -> tuple[LayerWeights, int]:
    """Return the final networks' weights at the step with the lowest validation loss, and that step."""
    # With a separate stream for the points, `physics: 0` has the same initial weights and batches.
    rng, point_rng = np.random.default_rng(seed).spawn(2)
    train_indices = [fold.train for fold in folds] + [np.arange(len(target))] * params.networks
    network_count, final_networks = len(train_indices), slice(len(folds), None)
    networks = BatchedMLP([inputs.shape[1], *[params.width] * params.depth, 1], network_count, rng)
    optimizer = torch.optim.AdamW(
        networks.parameters,
        params.learning_rate,
        (0.9, 0.99),
        weight_decay=params.weight_decay,
        fused=True,
    )
    input_tensor, target_tensor, data_loss = to_tensor(inputs), to_tensor(target), DATA_LOSSES[params.loss]
    validation_indices, validation_mask = _sample_validation_rows(folds, network_count, rng)
    if collocation:
        points = to_tensor(list(collocation.stencil_inputs.values()))
        prior_indices = np.minimum(np.arange(network_count), len(folds))
        prior_predictions = to_tensor(collocation.prior_predictions[prior_indices])

    def take_step(batch: IntArray) -> None:
        batch_inputs = input_tensor[batch]
        if collocation:
            point_indices = point_rng.integers(points.shape[1], size=COLLOCATION_BATCH_SIZE)
            point_inputs = points[:, point_indices].flatten(0, 1).expand(network_count, -1, -1)
            batch_inputs = torch.cat([batch_inputs, point_inputs], dim=1)
        strengths = networks(batch_inputs).squeeze(2)
        loss = data_loss(strengths[:, :BATCH_SIZE] - target_tensor[batch]).mean(dim=1)
        if collocation:
            point_strengths = strengths[:, BATCH_SIZE:].split(COLLOCATION_BATCH_SIZE, dim=1)
            stencil_strengths = dict(zip(collocation.stencil_inputs, point_strengths, strict=True))
            loss = loss + compute_physics_loss(
                stencil_strengths, prior_predictions[:, point_indices], collocation.zero_strength, params
            )
        optimizer.zero_grad()
        loss.sum().backward()
        optimizer.step()
        networks.update_average()

    best_error, best_step, best_weights = np.inf, 0, None
    with use_single_thread():
        for completed_steps in range(0, params.steps, VALIDATION_INTERVAL_STEPS):
            step_count = min(VALIDATION_INTERVAL_STEPS, params.steps - completed_steps)
            batches = [rng.choice(indices, (step_count, BATCH_SIZE)) for indices in train_indices]
            for batch in np.stack(batches, axis=1):
                take_step(batch)
            predictions = networks(input_tensor[validation_indices], averaged=True).squeeze(2)
            errors = data_loss(predictions - target_tensor[validation_indices])
            if (error := float(errors[validation_mask].mean())) < best_error:
                best_error, best_step = error, completed_steps + step_count
                best_weights = networks.export_layers(final_networks)
            elif completed_steps + step_count - best_step >= params.patience:
                break
    if best_weights is None:
        raise ValueError(
            f"training diverged. Lower learning_rate={params.learning_rate:g}, or the physics weights."
        )
    return best_weights, best_step


def _sample_validation_rows(
    folds: Sequence[Split], network_count: int, rng: np.random.Generator
) -> tuple[IntArray, torch.Tensor]:
    """Return each network's validation row indices, padded with -1, and the mask of valid entries."""
    fold_indices = [rng.permutation(fold.test)[:MAX_VALIDATION_ROWS] for fold in folds]
    indices = np.full((network_count, max(map(len, fold_indices))), -1)
    for network, test_indices in enumerate(fold_indices):
        indices[network, : len(test_indices)] = test_indices
    return indices, torch.from_numpy(indices >= 0)
