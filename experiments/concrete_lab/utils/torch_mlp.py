"""Batched multilayer perceptrons in PyTorch. Only workers that train one import this module."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from concrete_lab.utils.array_types import FloatArray

LayerWeights = list[tuple[FloatArray, FloatArray]]  # weights as networks × inputs × outputs, and biases


def to_tensor(values: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(values, dtype=np.float32))


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Run the block on one thread with gradients enabled, since sums depend on the thread count."""
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(previous_thread_count)


class BatchedMLP:
    """`network_count` independent MLPs of one shape, which at this size cost little more than one.

    Weights are initialized from `rng`, so PyTorch's global generator is neither read nor advanced.
    """

    def __init__(self, layer_sizes: Sequence[int], network_count: int, rng: np.random.Generator) -> None:
        self.parameters: list[Tensor] = []
        for fan_in, fan_out in pairwise(layer_sizes):
            for row_count in (fan_in, 1):  # weight matrix, then bias
                weights = rng.uniform(-1, 1, (network_count, row_count, fan_out)) / np.sqrt(fan_in)
                self.parameters.append(to_tensor(weights).requires_grad_())
        # A moving average of the weights has lower variance than the last iterate.
        self.averaged_parameters = [parameter.detach().clone() for parameter in self.parameters]
        self._update_count = 0

    def __call__(self, inputs: Tensor, *, averaged: bool = False) -> Tensor:
        """Map `inputs` (networks × rows × inputs) to networks × rows × outputs."""
        parameters = self.averaged_parameters if averaged else self.parameters
        for layer in range(0, len(parameters), 2):
            inputs = torch.nn.functional.silu(inputs) if layer else inputs
            inputs = torch.baddbmm(parameters[layer + 1], inputs, parameters[layer])
        return inputs

    def update_average(self) -> None:
        """Update the moving average of the weights, which spans about the last tenth of the steps."""
        self._update_count += 1
        for average, parameter in zip(self.averaged_parameters, self.parameters, strict=True):
            average.lerp_(parameter.detach(), 10 / (9 + self._update_count))

    def export_layers(self, network_slice: slice) -> LayerWeights:
        arrays = [average[network_slice].numpy().astype(float) for average in self.averaged_parameters]
        return list(zip(arrays[::2], arrays[1::2], strict=True))
