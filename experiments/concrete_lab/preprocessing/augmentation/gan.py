"""A conditional GAN with a standard, least-squares or WGAN-GP loss."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from concrete_lab.config.schema.preprocessing import AugmentationConfig
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray
from concrete_lab.utils.torch_mlp import BatchedMLP, to_tensor, use_single_thread

BATCH_SIZE = 128
GRADIENT_PENALTY_WEIGHT = 0.1  # the usual 10, chosen for images, over-regularizes with few columns
CRITIC_LEARNING_RATE_FACTOR = 2.0  # replaces several critic updates per generator update
MIN_NOISE_SIZE = 8  # the generator's latent dimension

type TensorFunction = Callable[[Tensor], Tensor]
# Functions of the critic's output: its loss on real rows, its loss on fake rows, and the generator's loss.
GAN_LOSSES: dict[str, tuple[TensorFunction, TensorFunction, TensorFunction]] = {
    "gan": (lambda real: softplus(-real), softplus, lambda fake: softplus(-fake)),
    "lsgan": (lambda real: (real - 1).square(), torch.square, lambda fake: (fake - 1).square()),
    "wgan_gp": (torch.neg, torch.positive, torch.neg),
}


def sample_from_gan(
    scores: FloatArray,
    is_present: BoolArray,
    conditions: FloatArray,
    template_indices: IntArray,
    config: AugmentationConfig,
    rng: np.random.Generator,
) -> FloatArray:
    """Train a GAN on `scores`, and sample one row per template with its `conditions` and presence mask."""
    column_count, hidden_sizes = scores.shape[1], [config.width] * 2
    noise_size = max(MIN_NOISE_SIZE, 2 * column_count)
    generator = BatchedMLP([noise_size + conditions.shape[1], *hidden_sizes, column_count], 1, rng)
    critic = BatchedMLP([column_count + conditions.shape[1], *hidden_sizes, 1], 1, rng)
    critic_optimizer, generator_optimizer = (
        torch.optim.Adam(network.parameters, factor * config.learning_rate, (0.5, 0.9), fused=True)
        for network, factor in ((critic, CRITIC_LEARNING_RATE_FACTOR), (generator, 1.0))
    )
    real_loss, fake_loss, generator_loss = GAN_LOSSES[config.method]
    real_tensor, mask_tensor = to_tensor(scores)[None], to_tensor(is_present)[None]
    condition_tensor = to_tensor(conditions)[None]

    def generate_batch(indices: IntArray, *, averaged: bool = False) -> Tensor:
        noise = to_tensor(rng.standard_normal((1, len(indices), noise_size)))
        generated = generator(torch.cat([noise, condition_tensor[:, indices]], dim=2), averaged=averaged)
        # The skip connection from the noise gives the output variance from the first step.
        return (generated + noise[..., :column_count]) * mask_tensor[:, indices]

    def score_batch(condition: Tensor, batch: Tensor) -> Tensor:
        return critic(torch.cat([batch, condition], dim=2))

    with use_single_thread():
        for _ in range(config.steps):
            indices = rng.integers(len(scores), size=BATCH_SIZE)
            real, fake = real_tensor[:, indices], generate_batch(indices)
            score = partial(score_batch, condition_tensor[:, indices])
            loss = real_loss(score(real)).mean() + fake_loss(score(fake.detach())).mean()
            if config.method == "wgan_gp":
                interpolated = torch.lerp(real, fake.detach(), to_tensor(rng.random((1, BATCH_SIZE, 1))))
                loss = loss + GRADIENT_PENALTY_WEIGHT * compute_gradient_penalty(score, interpolated)
            _step_optimizer(critic_optimizer, loss)
            _step_optimizer(generator_optimizer, generator_loss(score(fake)).mean())
            generator.update_average()
        with torch.no_grad():
            samples = generate_batch(template_indices, averaged=True)[0].numpy().astype(float)
    if not np.isfinite(samples).all():
        raise ValueError(f"the GAN diverged. Lower prepare.augment.learning_rate={config.learning_rate:g}.")
    return samples


def _step_optimizer(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()


def compute_gradient_penalty(critic: TensorFunction, points: Tensor) -> Tensor:
    """Return the mean of (‖∇critic‖ - 1)² over `points`."""
    (gradient,) = torch.autograd.grad(critic(points.requires_grad_()).sum(), points, create_graph=True)
    return (gradient.norm(dim=-1) - 1).square().mean()
