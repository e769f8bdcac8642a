"""Translates library parameters that refer to features into columns of the encoded matrix.

A config refers to a feature by name, or by its index in `features`. The library sees an unnamed matrix
in which one-hot encoding has added columns and feature selection has removed some, differently in each fold.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from concrete_lab.errors import format_unknown_name
from concrete_lab.models.base import Params, TrainingData
from concrete_lab.models.params import ModelContext

# Parameters with one value for each feature, and the value that leaves a feature unconstrained.
NEUTRAL_VALUES = {
    "monotonic_cst": 0,
    "monotone_constraints": 0,
    "feature_weights": 1,
    "first_feature_use_penalties": 0,
    "per_object_feature_penalties": 0,
}
GROUP_PARAMETERS = ("interaction_cst", "interaction_constraints")
MASK_PARAMETER = "categorical_features"
LIBRARY_KEYWORDS = (None, "", "from_dtype", "pairwise", "no_interactions")


@dataclass(frozen=True)
class FeatureColumns:
    """The feature of each column of the encoded matrix."""

    features: Sequence[str]
    column_features: Sequence[str]

    @classmethod
    def from_training(cls, training: TrainingData) -> Self:
        encoded = {
            f"{column.name}={label}": column.name
            for column in training.dataset.columns
            for label in column.categories or ()
        }
        features = (
            training.dataset.column_names if training.feature_set is None else training.feature_set.names
        )
        return cls(features, [encoded.get(name, name) for name in training.column_names])

    @classmethod
    def from_context(cls, context: ModelContext) -> Self:
        """Return the mapping for the widest matrix that a fold can have."""
        widths = {
            column.name: len(column.categories) for column in context.dataset.columns if column.categories
        }
        return cls(context.features, [name for name in context.features for _ in range(widths.get(name, 1))])

    def translate_params(self, params: Params) -> dict[str, Any]:
        """Return the entries of `params` that refer to features, rewritten as matrix column references."""
        translated: dict[str, Any] = {}
        for name, value in params.items():
            if value in LIBRARY_KEYWORDS:
                continue
            try:
                if name in NEUTRAL_VALUES:
                    translated[name] = self._expand_values(value, NEUTRAL_VALUES[name])
                elif name in GROUP_PARAMETERS:
                    translated[name] = self._expand_groups(value)
                elif name == MASK_PARAMETER:
                    translated[name] = self._build_mask(value)
            except ValueError as error:
                raise ValueError(f"{name}={value!r}: {error}") from None
        return translated

    def _expand_values(self, values: Any, neutral_value: int) -> list[Any]:
        if isinstance(values, str):
            values = _parse_values(values)
        if not isinstance(values, Mapping):
            values = dict(enumerate(_check_list(values)))
        if not all(isinstance(value, int | float) for value in values.values()):
            raise ValueError("expected a number for each feature")
        expanded = [neutral_value] * len(self.column_features)
        for value, columns in zip(values.values(), self._find_columns(list(values)), strict=True):
            for column in columns:
                expanded[column] = value
        return expanded

    def _expand_groups(self, groups: Any) -> list[list[int]] | None:
        groups = _check_list(json.loads(groups) if isinstance(groups, str) else groups)
        columns = iter(self._find_columns([item for group in groups for item in _check_list(group)]))
        expanded = [[column for _ in group for column in next(columns)] for group in groups]
        return [group for group in expanded if group] or None

    def _build_mask(self, references: Any) -> list[bool] | None:
        if not all(isinstance(reference, bool) for reference in _check_list(references)):
            references = {str(reference): True for reference in references}
        mask = [bool(value) for value in self._expand_values(references, 0)]
        return mask if any(mask) else None

    def _find_columns(self, references: Sequence[Any]) -> list[list[int]]:
        """Return the matrix columns of each feature name or index."""
        indices = [self._find_index(reference) for reference in references]
        if all(index < len(self.features) for index in indices):
            columns = list(enumerate(self.column_features))
            return [[column for column, name in columns if name == self.features[index]] for index in indices]
        # Indices beyond the features can only count one-hot columns, as the library does.
        if max(indices) >= len(self.column_features) or any(item in self.features for item in references):
            raise ValueError(f"index {max(indices)} is out of range for {len(self.features)} features")
        return [[index] for index in indices]

    def _find_index(self, reference: Any) -> int:
        if reference in self.features:
            return self.features.index(reference)
        if not str(reference).isdecimal():
            raise ValueError(format_unknown_name("feature", reference, self.features))
        return int(reference)


def _check_list(value: Any) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise ValueError(f"expected a list, not {value!r}")
    return value


def _parse_values(text: str) -> dict[str, float]:
    """Parse the boosters' string forms, "(1,0,-1)" and "0:1,2:-1"."""
    entries = [entry.rpartition(":") for entry in text.strip("()[] ").split(",") if entry.strip()]
    numbers = {key.strip() or str(index): float(value) for index, (key, _, value) in enumerate(entries)}
    return {key: int(number) if number.is_integer() else number for key, number in numbers.items()}
