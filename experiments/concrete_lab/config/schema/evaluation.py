"""The `comparisons:`, `intervals:` and `published:` sections."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from concrete_lab.config.schema.base import ConfigModel

IntervalMethod = Literal["conformal", "random_folds", "bootstrap"]


class ComparisonsConfig(ConfigModel):
    significance: bool = Field(
        default=True, description="Test differences between models and variants, with confidence intervals."
    )
    reference: str | None = Field(
        default=None, description="The model that the others are tested against; the best by default."
    )
    level: float = Field(default=0.95, ge=0.5, lt=1, description="Confidence level of intervals and tests.")
    ablation: bool = Field(default=False, description="Score each stack or average without each base.")
    diversity: bool = Field(default=False, description="Meta-weights, and the correlation of errors.")
    ranking: list[str] = Field(default=[], description="Metrics whose ranks are summed for each model.")
    error_bands: list[Annotated[float, Field(gt=0)]] = Field(
        default=[], max_length=100, description="Edges of bands of absolute error, in the target's unit."
    )
    shift: bool = Field(
        default=False, description="The Kolmogorov-Smirnov distance between training and test strengths."
    )

    @field_validator("error_bands")
    @classmethod
    def _sort_edges(cls, edges: list[float]) -> list[float]:
        return sorted(set(edges))


class IntervalsConfig(ConfigModel):
    levels: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        default=[0.9], min_length=1, max_length=20, description="Nominal coverage levels, such as 0.9."
    )
    methods: list[IntervalMethod] = Field(
        default=["conformal"],
        min_length=1,
        description="conformal follows the protocol. For comparison: random_folds takes its residuals from "
        "random rows, and bootstrap is the distribution of refits on resampled rows.",
    )
    folds: int = Field(default=5, ge=2, le=100, description="Inner folds that give the residuals.")
    resamples: int = Field(default=100, ge=2, le=1000, description="Refits for each bootstrap band.")


class PublishedValues(ConfigModel):
    """Values from one table or section of a paper, and the result cells to compare them with."""

    where: str = Field(description="The location in the paper, such as Table 7.")
    values: dict[str, float] = Field(min_length=1, max_length=1000, description="The values, by model.")
    tolerance: float | None = Field(
        default=None, ge=0, description="The maximum absolute difference that counts as reproduced."
    )
    quoted: bool = Field(default=False, description="Show the values without a verdict.")
    reason: str = Field(default="", description="Shown with values that differ or are quoted.")
    label: str = Field(default="", description="A name for the values; by default from metric and column.")

    variant: str | None = Field(default=None, description="By default the first that has this entry.")
    protocol: str | None = Field(default=None, description="By default the headline protocol.")
    metric: str | None = Field(default=None, description="By default the headline metric.")
    table: str = Field(default="summary", description="The result file, without .csv.")
    column: str | None = Field(
        default=None,
        description="The column of `table` to compare; by default the mean score over splits.",
    )
    by: str = Field(default="model", description="The column of `table` that holds the keys of `values`.")
    match: dict[str, str] = Field(default={}, description="Row filter: required values by column.")

    @model_validator(mode="after")
    def _check_tolerance(self) -> Self:
        if self.quoted == (self.tolerance is not None):
            raise ValueError("set either `tolerance` or `quoted: true`")
        return self
