"""Columns that affect the target but are not model inputs: materials, age, curing and air content."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from concrete_lab.data.air import AIR_MENTION_PATTERN
from concrete_lab.data.dataset import Dataset, ObservedColumn
from concrete_lab.data.readers.column_parsing import read_labels
from concrete_lab.data.readers.table import InputTable
from concrete_lab.data.schema_inference import header_patterns
from concrete_lab.data.schema_inference.column_profile import ColumnProfile
from concrete_lab.data.schema_inference.constituent_columns import (
    infer_constituents,
    is_ratio,
)
from concrete_lab.data.schema_inference.header_matching import match_material
from concrete_lab.data.schema_inference.header_words import normalize_header
from concrete_lab.data.units import DAYS_PER_UNIT, MPA_PER_UNIT
from concrete_lab.utils.array_types import BoolArray
from concrete_lab.utils.text import format_list, make_label_key, make_name_key, truncate_text

ColumnKind = Literal["material", "age", "air", "condition"]
RELATIVE_TOLERANCE = 0.1  # around an observed range: 28 ± 2.8 days, 20 ± 2 °C
MAX_ENTRAPPED_AIR = 3.0  # % by volume; more than this is entrained
_ABSENT_LABELS = frozenset({"no", "none", "nil", "false", "n", "0"})
_BATCH_QUANTITY = re.compile(r"\b(weigh|batch|batched)\b")


@dataclass(frozen=True, eq=False)
class UnusedColumn:
    """A column that the model has no input for.

    `key` matches it to an `ObservedColumn`. `values` has one entry per row: numbers with NaN for a blank
    cell, or, in a text column, labels with None.
    """

    name: str
    key: str
    kind: ColumnKind
    values: pd.Series

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind == "f"

    def summarize_values(self) -> ObservedColumn:
        """Return the range, or the unique labels, of the non-blank cells."""
        values = self.values.dropna()
        if self.is_numeric:
            return ObservedColumn(self.key, bounds=(float(values.min()), float(values.max())))
        return ObservedColumn(self.key, labels=tuple(values.unique()))

    def get_typical_value(self) -> ObservedColumn:
        """Return the median, or the most frequent label."""
        if self.is_numeric:
            median = float(self.values.quantile(0.5, interpolation="lower"))
            return ObservedColumn(self.key, bounds=(median, median))
        return ObservedColumn(self.key, labels=(self.values.mode()[0],))

    def find_mismatches(self, observed: ObservedColumn | None) -> BoolArray:
        """Return the mask of rows whose value is not covered by the `observed` training values."""
        if not self.is_numeric:
            accepted = {*map(make_label_key, observed.labels if observed else ())}
            accepted |= _ABSENT_LABELS if self.kind in ("material", "air") else set()
            return (
                self.values.notna() & ~self.values.fillna("").map(make_label_key).isin(accepted)
            ).to_numpy()
        matches = self.values.isna()
        if self.kind in ("material", "air"):
            matches |= self.values.between(0, MAX_ENTRAPPED_AIR if self.kind == "air" else 0)
        if observed and observed.bounds:
            low, high = observed.bounds
            margin = RELATIVE_TOLERANCE * np.abs(observed.bounds)
            matches |= self.values.between(low - margin[0], high + margin[1])
        return ~matches.to_numpy()

    def describe_mismatch(self, index: int, observed: ObservedColumn | None) -> str:
        value = self.values.iloc[index]
        text = f"{value:g}" if self.is_numeric else f"'{truncate_text(value)}'"
        subject = "this material" if self.kind == "material" else "it"
        reason = f"{self.name} is {text}, and the model has no input for {subject}"
        return f"{reason} (its rows have {format_observed(observed)})" if observed else reason


def format_observed(observed: ObservedColumn) -> str:
    if observed.bounds is None:
        return format_list(observed.labels, 4)
    return " to ".join(dict.fromkeys(f"{bound:g}" for bound in observed.bounds))


def find_unused_columns(
    table: InputTable, names: Collection[str], dataset: Dataset
) -> Iterator[UnusedColumn]:
    """Yield the columns in `names` that affect the target of a model trained on `dataset`."""
    for name in names:
        profile = ColumnProfile(table, name)
        if not profile.filled_count or (kind := _classify_column(profile, dataset)) is None:
            continue
        if profile.non_numeric_count:
            labels = read_labels(table, name)
            values = pd.Series(labels, dtype=object).where(labels != "", None)
        else:
            days_per_unit = (
                DAYS_PER_UNIT[profile.find_header_unit((*DAYS_PER_UNIT,)) or "days"] if kind == "age" else 1
            )
            values = pd.Series(profile.values * days_per_unit)
        if values.notna().any():
            yield UnusedColumn(name, kind if kind in ("age", "air") else make_name_key(name), kind, values)


def _classify_column(profile: ColumnProfile, dataset: Dataset) -> ColumnKind | None:
    result_patterns = (header_patterns.STRENGTH, header_patterns.NOT_COMPRESSIVE, header_patterns.DATE)
    is_result = any(map(profile.header_matches, result_patterns))
    if (
        profile.header_matches(header_patterns.AGE)
        and not is_result
        and not profile.header_matches(header_patterns.AGE_IN_NAME)
    ):
        if dataset.age is None:
            return "age" if dataset.metadata.target_unit in MPA_PER_UNIT else None
        return "condition" if profile.header_matches(header_patterns.CONDITION) else None
    if profile.header_matches(header_patterns.CONDITION):
        return None if is_result else "condition"
    if profile.header_matches(AIR_MENTION_PATTERN):
        has_air_input = any(
            AIR_MENTION_PATTERN.search(normalize_header(name)) for name in dataset.column_names
        )
        return "air" if dataset.metadata.target_unit in MPA_PER_UNIT and not has_air_input else None
    return "material" if _is_omitted_material(profile, dataset) else None


def _is_omitted_material(profile: ColumnProfile, dataset: Dataset) -> bool:
    """Return whether `profile` is an amount that is not a total, ratio or batch mass of the inputs."""
    if profile.header_matches(_BATCH_QUANTITY) or profile.header_matches(header_patterns.WATER_RATIO):
        return False
    materials = [column.material for column in dataset.columns if column.material]
    input_materials = {material.name for material in materials} | {
        match_material(normalize_header(name)) for name in dataset.column_names
    }
    material = match_material(profile.stem)
    if profile.stem in ("recycled", "design recycled") and profile.table.has_column("assured_strength"):
        return False  # the recycled share of all materials, in the front of a mix design
    if not profile.is_numeric:
        is_named = material is not None and header_patterns.MATERIAL_NAMES[material].fullmatch(profile.stem)
        return bool(is_named) and material not in input_materials
    if is_ratio(profile) or profile.header_matches(header_patterns.TOTAL):
        is_property = any(map(profile.header_matches, (header_patterns.PROPERTY, header_patterns.OUTCOME)))
        material = material or {"fa": "fly_ash", "sf": "silica_fume"}.get(profile.stem.partition(" ")[0])
        return material not in (None, "cement", *input_materials) and not is_property
    infer_constituents([profile])
    return profile.role == "constituents"
