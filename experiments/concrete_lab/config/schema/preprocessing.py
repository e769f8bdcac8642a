"""The `prepare:` section."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from concrete_lab.config.schema.base import ConfigModel, make_field_error

InformationCriterion = Literal["aic", "aicc", "bic"]
AugmentationMethod = Literal["jitter", "gan", "lsgan", "wgan_gp"]
_GAN_KEYS = ("steps", "width", "learning_rate")


class AugmentationConfig(ConfigModel):
    method: AugmentationMethod = Field(description="Noise added to real rows, or a GAN with this loss.")
    ratio: float = Field(default=1.0, gt=0, le=100, description="Synthetic rows per real row.")
    noise: float = Field(
        default=0.02, gt=0, le=0.5, description="For jitter: the relative standard deviation of each value."
    )
    steps: int = Field(default=1000, ge=1, le=1_000_000, description="For a GAN: generator updates.")
    width: int = Field(default=64, ge=1, le=1024, description="For a GAN: units per hidden layer.")
    learning_rate: float = Field(default=0.002, gt=0, le=1, description="For a GAN's generator.")

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return {"method": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for key in ("noise",) if self.is_gan else _GAN_KEYS:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise make_field_error(key, f"has no effect with method: {self.method}; remove it")
        return self

    @property
    def is_gan(self) -> bool:
        return self.method != "jitter"


class OutlierConfig(ConfigModel):
    method: Literal["sigma", "iqr"] = "iqr"
    factor: float | None = Field(default=None, gt=0, description="The default is 3 sigma or 1.5 IQR.")
    columns: list[str] | None = Field(
        default=None, description="The default is every numeric input; the target may be named too."
    )


class WinsorizeConfig(ConfigModel):
    lower: float = Field(default=0.01, ge=0, lt=0.5, description="The lower clipping quantile.")
    upper: float = Field(default=0.99, gt=0.5, le=1, description="The upper clipping quantile.")
    columns: list[str] | None = Field(default=None, description="The default is every numeric feature.")


class PreprocessingConfig(ConfigModel):
    derived: dict[str, str] = Field(default={}, description="New columns, as formulas over the inputs.")
    outliers: OutlierConfig | None = Field(default=None, description="Remove outlying training rows.")
    winsorize: WinsorizeConfig | None = None
    impute: Literal["median", "mean"] | None = Field(
        default=None, description="By default the median, for models that do not support missing values."
    )
    scale: Literal["standard", "minmax"] | None = Field(
        default=None, description="By default, inputs are standardized for the models that need it."
    )
    select: InformationCriterion | None = Field(default=None, description="Stepwise selection of features.")
    augment: AugmentationConfig | None = Field(default=None, description="Synthetic training rows.")
    whole_table: bool = Field(
        default=False, description="Clean and select before splitting, which leaks; results are flagged."
    )
