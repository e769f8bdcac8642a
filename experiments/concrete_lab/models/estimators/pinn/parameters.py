"""The parameters of `pinn`."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from concrete_lab.data.physical_laws import MONOTONIC_LAWS
from concrete_lab.models.params import ModelContext, ModelParams

LossWeight = Annotated[float, Field(ge=0, le=1e6)]


class PinnParams(ModelParams):
    model_config = ConfigDict(strict=False)  # accepts `steps: 1e3`

    loss: Literal["mse", "mae", "huber", "log_cosh"] = "huber"
    physics: LossWeight = 1.0  # multiplies the five weights below; 0 disables the physics loss
    water_weight: LossWeight = 10.0
    age_weight: LossWeight = 10.0
    slowing_weight: LossWeight = 1.0
    positive_weight: LossWeight = 1.0
    abrams_weight: LossWeight = 0.1
    width: int = Field(default=32, ge=1, le=1024)
    depth: int = Field(default=2, ge=1, le=8)
    networks: int = Field(default=3, ge=1, le=50)
    learning_rate: float = Field(default=0.005, gt=0, le=1)
    weight_decay: float = Field(default=0.05, ge=0, le=1)
    steps: int = Field(default=1000, ge=1, le=1_000_000)
    folds: int = Field(default=5, ge=2, le=20)
    patience: int = Field(default=300, ge=1)  # steps

    def check_context(self, context: ModelContext) -> None:
        if self.physics and not any(law.find_columns(context.dataset) for law in MONOTONIC_LAWS):
            raise ValueError(
                f"physics={self.physics:g} needs a water, water ratio or age column, "
                "and the dataset has none. Declare one, or set `physics: 0`."
            )
