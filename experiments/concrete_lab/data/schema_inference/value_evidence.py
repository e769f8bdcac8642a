"""Evidence for a column's role from its values: mass balance, mixes, and the relation to the target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from concrete_lab.data.audit.column_checks import compute_correlation
from concrete_lab.data.dataset import BINDER_CLASSES
from concrete_lab.data.groups.mixes import factorize_rows
from concrete_lab.data.schema_inference.column_profile import ColumnProfile, filter_by_role
from concrete_lab.data.schema_inference.header_matching import KNOWN_MATERIALS, match_material
from concrete_lab.data.schema_inference.header_patterns import RATIO, WATER_RATIO
from concrete_lab.data.units import MASS_FACTORS
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

SAMPLE_BLOCK_COUNT, SAMPLE_BLOCK_LENGTH = 20, 250  # blocks keep the rows of a mix together
NOMINAL_MASS_KG = 2350  # per m³
USUAL_MASS_RANGE = (1950, 2700)  # kg/m³
OUTCOME_CORRELATION = 0.9  # with the target; 0.95 while no constituent explains the target
OUTCOME_PARTIAL_CORRELATION = 0.6  # with the target, given the constituents and the age
MIN_DEGREES_OF_FREEDOM = 10


def select_sample_indices(row_count: int) -> IntArray:
    """Return all row indices of a small table, or evenly spaced blocks of a large one."""
    if row_count <= SAMPLE_BLOCK_COUNT * SAMPLE_BLOCK_LENGTH:
        return np.arange(row_count)
    starts = np.linspace(0, row_count - SAMPLE_BLOCK_LENGTH, SAMPLE_BLOCK_COUNT).astype(np.int64)
    return (starts[:, None] + np.arange(SAMPLE_BLOCK_LENGTH)).ravel()


def filter_by_kind(profiles: list[ColumnProfile], *kinds: str) -> list[ColumnProfile]:
    """Return the constituents of the material classes `kinds`."""
    constituents = filter_by_role(profiles, "constituents")
    return [profile for profile in constituents if KNOWN_MATERIALS[profile.material].kind in kinds]


def sum_masses(constituents: list[ColumnProfile], row_count: int) -> FloatArray:
    """Return the row sums of those `constituents` that are masses, in the file's unit."""
    masses = [profile.values for profile in constituents if profile.unit in ("", *MASS_FACTORS)]
    return np.nansum([np.zeros(row_count), *masses], axis=0)


def compute_positive_median(values: FloatArray) -> float:
    positive = values[values > 0]
    return float(np.median(positive)) if len(positive) else 0.0


@dataclass(frozen=True)
class ValueEvidence:
    """Statistics of columns relative to the roles assigned so far, on a sample of the rows."""

    profiles: list[ColumnProfile]

    @cached_property
    def _indices(self) -> IntArray:
        return select_sample_indices(len(self.profiles[0].table))

    @cached_property
    def _amounts(self) -> FloatArray:
        columns = [profile.values[self._indices] for profile in filter_by_role(self.profiles, "constituents")]
        return np.nan_to_num(np.column_stack(columns)) if columns else np.empty((len(self._indices), 0))

    @cached_property
    def _targets(self) -> list[FloatArray]:
        return [profile.values[self._indices] for profile in filter_by_role(self.profiles, "target", "ages")]

    @cached_property
    def _mix_ids(self) -> IntArray:
        """One ID per distinct set of amounts and ratios. A row without any continues the mix above."""
        if codes := filter_by_role(self.profiles, "mix_id"):
            return codes[0].codes[self._indices]
        ratios = [
            profile.values[self._indices]
            for profile in self.profiles
            if profile.role in (None, "descriptors") and profile.is_numeric and profile.header_matches(RATIO)
            if profile.header_matches(WATER_RATIO) or match_material(profile.words)
        ]
        proportions: FloatArray = np.nan_to_num(np.column_stack([self._amounts, *ratios]))
        is_filled: BoolArray = proportions.any(axis=1)
        if not is_filled.any():
            return np.arange(len(self._indices))
        last_filled = np.maximum.accumulate(np.where(is_filled, np.arange(len(is_filled)), 0))
        return factorize_rows(proportions)[last_filled]

    @cached_property
    def binder_water_ratio(self) -> FloatArray:
        """The sampled binder/water ratios; NaN where either is unknown."""
        row_count = len(self.profiles[0].table)
        binder = sum_masses(filter_by_kind(self.profiles, *BINDER_CLASSES), row_count)[self._indices]
        water = sum_masses(filter_by_kind(self.profiles, "water"), row_count)[self._indices]
        return np.where(binder > 0, binder, np.nan) / np.where(water > 0, water, np.nan)

    @cached_property
    def _predictors(self) -> FloatArray:
        ages = [np.log1p(np.abs(age.values[self._indices])) for age in filter_by_role(self.profiles, "age")]
        columns = [np.ones(len(self._indices)), self._amounts, self.binder_water_ratio, *ages]
        return np.nan_to_num(np.column_stack(columns))

    def count_mixes_per_label(self, codes: IntArray) -> float:
        """Return the median number of distinct mixes among the rows that share one of `codes`."""
        rows = pd.DataFrame({"label": codes[self._indices], "mix": self._mix_ids})
        return float(rows[rows["label"] >= 0].groupby("label")["mix"].nunique().median())

    def varies_within_mixes(self, profile: ColumnProfile) -> bool:
        """Return whether `profile` has several values in one mix, so that it cannot define the mix."""
        rows = pd.DataFrame({"mix": self._mix_ids, "code": profile.codes[self._indices]})
        return bool((rows[rows["code"] >= 0].groupby("mix")["code"].nunique() > 1).any())

    def is_function_of_amounts(self, profile: ColumnProfile) -> bool:
        """Return whether `profile` is linear in the amounts, as a total, a cost or an emission is."""
        values = profile.values[self._indices]
        is_filled = ~np.isnan(values)
        mix_count = len(np.unique(self._mix_ids[is_filled]))
        if not self._amounts.size or mix_count < self._amounts.shape[1] + 5 or profile.distinct_count < 5:
            return False
        predictors = self._predictors[is_filled, : self._amounts.shape[1] + 1]
        return bool(np.std(_compute_residuals(predictors, values[is_filled])) < 0.02 * np.nanstd(values))

    def compute_target_correlation(self, values: FloatArray) -> float:
        """Return the correlation of the sampled `values` with the last target column; 0 if undefined."""
        return float(np.nan_to_num(compute_correlation(values, self._targets[-1])))

    def looks_like_outcome(self, profile: ColumnProfile) -> bool:
        """Return whether `profile` follows a target more closely than the known inputs explain."""
        values = profile.values[self._indices]
        if not profile.is_numeric or profile.distinct_count < max(6, min(12, profile.filled_count // 2)):
            return False
        return any(self._follows_target(values, target) for target in self._targets)

    def _follows_target(self, values: FloatArray, target: FloatArray) -> bool:
        is_complete: BoolArray = ~np.isnan(values + target)
        if is_complete.sum() < 6:
            return False
        threshold = OUTCOME_CORRELATION if self._amounts.size else 0.95
        if abs(compute_correlation(values, target)) > threshold:
            return True
        predictors = self._predictors[is_complete]
        has_main_inputs = not np.isnan(self.binder_water_ratio).all()
        if not has_main_inputs or len(predictors) - predictors.shape[1] < MIN_DEGREES_OF_FREEDOM:
            return False
        residuals = _compute_residuals(predictors, np.column_stack([values, target])[is_complete])
        return abs(compute_correlation(residuals[:, 0], residuals[:, 1])) > OUTCOME_PARTIAL_CORRELATION


def _compute_residuals(predictors: FloatArray, values: FloatArray) -> FloatArray:
    return values - predictors @ np.linalg.lstsq(predictors, values)[0]
