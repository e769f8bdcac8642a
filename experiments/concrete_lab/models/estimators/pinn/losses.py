"""Loss terms. Strengths are standardized, and each term has one value for each network."""

import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.nn.functional import huber_loss, relu, softplus

from concrete_lab.models.estimators.pinn.collocation import AGE_STEP, WATER_STEP
from concrete_lab.models.estimators.pinn.parameters import PinnParams

# Slopes are per unit of log water or log age. Without these margins, the slope would fluctuate around zero
# wherever the data contradict the law.
MIN_WATER_SLOPE = 0.2
MIN_AGE_SLOPE = 0.05

# Elementwise. The smooth losses agree for small errors, so one set of weights suits them all.
DATA_LOSSES: dict[str, Callable[[Tensor], Tensor]] = {
    "mse": lambda error: error.square(),
    "mae": lambda error: error.abs(),
    "huber": lambda error: 2 * huber_loss(error, torch.zeros_like(error), reduction="none"),
    "log_cosh": lambda error: 2 * (error + softplus(-2 * error) - math.log(2)),
}


def compute_physics_loss(
    strengths: Mapping[str, Tensor], prior: Tensor, zero_strength: float, params: PinnParams
) -> Tensor:
    """Return the penalty for `strengths` at each stencil point. `zero_strength` is 0 after standardizing."""
    center = strengths["center"]
    loss = params.abrams_weight * (center - prior).square() + params.positive_weight * relu(
        zero_strength - center
    )
    if "water_step" in strengths:
        slope = (strengths["water_step"] - center) / math.log(WATER_STEP)
        loss = loss + params.water_weight * relu(slope + MIN_WATER_SLOPE)
    if "age_step" in strengths:
        first_slope = (strengths["age_step"] - center) / math.log(AGE_STEP)
        second_slope = (strengths["double_age_step"] - strengths["age_step"]) / math.log(AGE_STEP)
        loss = loss + params.age_weight * relu(MIN_AGE_SLOPE - first_slope)
        # The second step spans AGE_STEP times as many days as the first.
        loss = loss + params.slowing_weight * relu(second_slope / AGE_STEP - first_slope)
    return params.physics * loss.mean(dim=1)
