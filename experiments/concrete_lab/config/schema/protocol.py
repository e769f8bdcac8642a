"""An entry of `protocols:`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from concrete_lab.config.schema.base import ConfigModel, make_field_error
from concrete_lab.config.schema.dataset import Recipe

Grouping = Literal["none", "mix", "source"]
SplitKind = Literal["holdout", "kfold", "leave_one_out", "forward", "external", "fixed", "trial_mixes"]
_KEYS_BY_SPLIT: dict[SplitKind, set[str]] = {
    "holdout": {"test_size", "repeats", "stratify"},
    "kfold": {"folds", "repeats", "stratify", "shuffle", "within"},
    "leave_one_out": set(),
    "forward": {"folds"},
    "external": {"dataset"},
    "fixed": {"test_rows"},
    "trial_mixes": {"folds", "repeats", "reveal"},
}
DEFAULT_STRATUM_COUNT = 4


class ProtocolConfig(ConfigModel):
    split: SplitKind = "holdout"
    group: Grouping | None = Field(
        default=None, description="Groups that are never split. The default is mix (forward: none)."
    )
    aggregate: bool = Field(default=False, description="Average repeated tests of a mix and age first.")
    test_size: float = Field(default=0.3, gt=0, lt=1, description="The fraction of rows held out.")
    repeats: int | None = Field(default=None, ge=1, description="The default is 25 for holdout, else 1.")
    folds: int = Field(default=5, ge=2)
    stratify: bool | Annotated[int, Field(ge=2, le=100)] = Field(
        default=False, description="Stratify by target quantile: true for 4 strata, or their number."
    )
    shuffle: bool = Field(default=True, description="If false, folds are contiguous in file order.")
    within: str | None = Field(default=None, description="Use only the training set of this protocol.")
    dataset: Recipe | None = Field(default=None, description="The external test set.")
    test_rows: list[int] | None = Field(default=None, min_length=1, description="Row numbers, from 1.")
    reveal: list[Annotated[int, Field(ge=0)]] = Field(
        default=[0, 1, 2, 3, 5], min_length=1, description="Trial mix counts per held-out source."
    )

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        valid_keys = _KEYS_BY_SPLIT[self.split] | {"split", "group", "aggregate"}
        for key, field in type(self).model_fields.items():
            if key not in valid_keys and getattr(self, key) != field.default:
                raise make_field_error(key, f"has no effect with split: {self.split}; remove it")
            if key in valid_keys & {"dataset", "test_rows"} and getattr(self, key) is None:
                raise ValueError(f"split: {self.split} needs the key '{key}'")
        if not self.shuffle and (self.stratify or self.repeat_count > 1):
            raise make_field_error(
                "shuffle", "`shuffle: false` cannot be combined with `repeats` or `stratify`"
            )
        if self.split == "trial_mixes" and self.grouping != "source":
            raise make_field_error(
                "group", f"split: trial_mixes requires source, got {self.group}; remove it"
            )
        return self

    @property
    def grouping(self) -> Grouping:
        defaults: dict[str, Grouping] = {"forward": "none", "trial_mixes": "source"}
        return self.group or defaults.get(self.split, "mix")

    @property
    def repeat_count(self) -> int:
        return self.repeats or (25 if self.split == "holdout" else 1)

    @property
    def stratum_count(self) -> int:
        return DEFAULT_STRATUM_COUNT if self.stratify is True else max(1, self.stratify)
