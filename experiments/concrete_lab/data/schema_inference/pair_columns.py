"""Inference of pairs of type and amount columns, such as 'SCM type' and 'SCM content'."""

import re

import numpy as np

from concrete_lab.config.schema.dataset import DerivedColumnOptions
from concrete_lab.data.loading.derived_columns import derive_columns
from concrete_lab.data.readers.bad_cells import collect_bad_cells
from concrete_lab.data.readers.table import InputTable
from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.data.schema_inference.column_profile import ColumnProfile, filter_by_role
from concrete_lab.data.schema_inference.header_matching import (
    KNOWN_MATERIALS,
    MIN_CONFIDENCE,
    rank_materials,
    score_header_materials,
)
from concrete_lab.data.schema_inference.mass_balance import NAMED_MATERIAL
from concrete_lab.errors import InputError

GENERIC_MATERIALS = ("mineral_admixture", "admixture", "filler", "other")
MAX_TYPE_COUNT = 30
MIN_AGREEMENT = 0.8  # the fraction of the nonzero amounts that have a type
_TYPE_WORDS = re.compile(r"\b(types?|typ|kind|tipo|name)\b")


def infer_pairs(table: InputTable, profiles: list[ColumnProfile]) -> dict[str, str]:
    """Return the recipe's `pairs`, and add a constituent profile for each of their labels to `profiles`."""
    pairs = {
        type_profile: amount
        for amount in filter_by_role(profiles, "constituents")
        if amount.material in GENERIC_MATERIALS and (type_profile := _find_type_column(amount, profiles))
    }
    names = {type_profile.name: amount.name for type_profile, amount in pairs.items()}
    try:
        derived = _derive_table(table, names)
        labels_by_amount = {
            amount: _derive_table(table, {type_profile.name: amount.name}).column_names[len(table.headers) :]
            for type_profile, amount in pairs.items()
        }
    except InputError:  # a label equals a column name or has two units; the amounts remain generic
        return {}
    for name in derived.column_names[len(table.headers) :]:
        index = derived.get_column_index(name)
        amount = next(
            amount
            for amount, labels in labels_by_amount.items()
            if any(derived.get_column_index(label) == index for label in labels)
        )
        profiles.append(_profile_label(derived, name, amount))
    for profile in (*pairs, *pairs.values()):
        profile.assign_role("pairs")
    return names


def _derive_table(table: InputTable, pairs: dict[str, str]) -> InputTable:
    return collect_bad_cells(table, lambda rows: derive_columns(rows, DerivedColumnOptions(pairs=pairs)))[0]


def _make_pair_key(profile: ColumnProfile) -> list[str]:
    return patterns.AMOUNT.sub("", _TYPE_WORDS.sub("", profile.stem)).split()


def _find_type_column(amount: ColumnProfile, profiles: list[ColumnProfile]) -> ColumnProfile | None:
    """Return the text column that shares the header of `amount` or precedes it, if it names materials."""
    for profile in filter_by_role(profiles, "descriptors", "excluded"):
        if profile.is_numeric or not 0 < profile.distinct_count <= MAX_TYPE_COUNT:
            continue
        is_adjacent = not _make_pair_key(amount) and profiles.index(amount) == profiles.index(profile) + 1
        if not (is_adjacent or _make_pair_key(profile) == _make_pair_key(amount)) or not amount.typical_value:
            continue
        has_types = np.mean(profile.codes[amount.values > 0] >= 0) >= MIN_AGREEMENT
        if has_types and any(map(score_header_materials, profile.labels)):
            return profile
    return None


def _profile_label(derived: InputTable, label: str, amount: ColumnProfile) -> ColumnProfile:
    """Return the constituent that `label` names, within the material class of its `amount` column."""
    profile = ColumnProfile(derived, label, "constituents", material=amount.material, unit=amount.unit)
    kind = KNOWN_MATERIALS[amount.material].kind
    kinds = ("other", "addition") if kind == "other" else (kind,)
    scores = score_header_materials(label)
    scores = {name: score for name, score in scores.items() if KNOWN_MATERIALS[name].kind in kinds}
    if not scores or re.search(r"[&+]| and ", label):
        profile.reason, profile.alternative = f"taken to be a generic {amount.material}", NAMED_MATERIAL
        return profile
    profile.material, score = rank_materials(scores, profile.typical_value, amount.unit)[0]
    if score < MIN_CONFIDENCE:
        profile.reason, profile.alternative = f"taken to be {profile.material}", NAMED_MATERIAL
    return profile
