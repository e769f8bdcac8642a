"""Inference of the remaining columns: properties, conditions, outcomes and unrecognized ones."""

import re
from typing import NamedTuple

import numpy as np

from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.data.schema_inference.column_profile import (
    ColumnProfile,
    ColumnRole,
    filter_by_role,
    filter_unassigned,
)
from concrete_lab.data.schema_inference.constituent_columns import is_ratio
from concrete_lab.data.schema_inference.header_matching import (
    KNOWN_MATERIALS,
    find_unknown_words,
    is_concrete_measurement,
    is_derived_from_strength,
    match_material,
)
from concrete_lab.data.schema_inference.header_words import find_unmatched_words
from concrete_lab.data.schema_inference.mass_balance import MAIN_CONSTITUENT_RANGES, is_optional_amount
from concrete_lab.data.schema_inference.value_evidence import ValueEvidence

MAX_CATEGORY_COUNT = 50
MIN_ROWS_PER_CATEGORY = 20  # applies above 12 categories
OUTCOME_REASON = "a measured outcome, not known when the mix is designed"
FOLLOWS_TARGET_REASON = "left out: it follows the target closely, so it may be an outcome"
AS_INPUT = "an input under `descriptors`, if it is known before testing"
AS_PROPERTY = "a property of a material, under `descriptors`"
AS_OUTCOME = "remove it, if it is measured on the concrete"
_OUTCOME_PATTERNS = (patterns.OUTCOME, patterns.NOT_COMPRESSIVE, patterns.STRENGTH, patterns.DISPERSION)
_NUMBER = re.compile(r"^\W*\d{2,}(?![.,]5)")


class RoleDecision(NamedTuple):
    role: ColumnRole
    reason: str = ""
    alternative: str = ""


def infer_remaining_roles(profiles: list[ColumnProfile]) -> None:
    evidence = ValueEvidence(profiles)
    for profile in filter_unassigned(profiles):
        if profile.is_numeric:
            decision = _classify_numeric_column(profile, profiles) or _classify_by_values(profile, evidence)
        else:
            decision = _classify_text_column(profile, profiles)
        profile.assign_role(*decision)
        if decision == RoleDecision("excluded", OUTCOME_REASON) and _may_be_property(profile, evidence):
            profile.assign_role("excluded", "taken to be measured on the concrete", AS_PROPERTY)
    for profile in filter_by_role(profiles, "constituents"):
        is_doubtful = profile.alternative and profile.material not in MAIN_CONSTITUENT_RANGES
        if is_doubtful and not is_optional_amount(profile) and evidence.looks_like_outcome(profile):
            profile.assign_role(
                "excluded", FOLLOWS_TARGET_REASON, f"{profile.material}, under `constituents`"
            )
    for profile in filter_by_role(profiles, "descriptors", "conditions"):
        if reason := _find_exclusion_reason(profile):
            profile.assign_role("excluded", reason, AS_INPUT if profile.distinct_count > 1 else "")
        elif not _describes_mix(profile, evidence) and evidence.looks_like_outcome(profile):
            profile.assign_role("excluded", FOLLOWS_TARGET_REASON, AS_INPUT)


def _classify_by_values(profile: ColumnProfile, evidence: ValueEvidence) -> RoleDecision:
    """Classify a numeric column whose header is not recognized."""
    if not profile.text:
        return RoleDecision("excluded", "left out, since it has no header", AS_INPUT)
    if evidence.is_function_of_amounts(profile):
        return RoleDecision(
            "excluded", "not recognised; left out, since it follows from the amounts", AS_INPUT
        )
    # A descriptor that varies within a mix would split the mix between training and test rows.
    role: ColumnRole = "conditions" if evidence.varies_within_mixes(profile) else "descriptors"
    return RoleDecision(role, "not recognised; kept as an input", AS_OUTCOME)


def _describes_mix(profile: ColumnProfile, evidence: ValueEvidence) -> bool:
    """Return whether the header and the values agree that `profile` is a ratio, property or amount."""
    is_property = _mentions_material(profile) and profile.header_matches(patterns.PROPERTY)
    is_shared = is_property and evidence.count_mixes_per_label(profile.codes) > 1
    is_constant_input = is_shared or is_optional_amount(profile)
    return _is_mix_ratio(profile) or (is_constant_input and not evidence.varies_within_mixes(profile))


def _may_be_property(profile: ColumnProfile, evidence: ValueEvidence) -> bool:
    """Return whether a header such as 'absorption' has values that several mixes share, as a material's."""
    if profile.header_matches(patterns.HARDENED) or profile.group_words or not profile.is_numeric:
        return False
    is_ambiguous = profile.header_matches(patterns.PROPERTY) and profile.header_matches(patterns.OUTCOME)
    return (
        is_ambiguous
        and evidence.count_mixes_per_label(profile.codes) > 1
        and not evidence.varies_within_mixes(profile)
    )


def _is_mix_ratio(profile: ColumnProfile) -> bool:
    return is_ratio(profile) and (profile.header_matches(patterns.WATER_RATIO) or _mentions_material(profile))


def _exclude_by_header(profile: ColumnProfile, reason: str) -> RoleDecision:
    """Exclude `profile`, and flag it if its header also has unknown words."""
    known = [*patterns.NON_INPUT_PATTERNS, *patterns.MATERIAL_NAMES.values(), patterns.AMOUNT]
    is_in_test_group = any(pattern.search(profile.group_words) for pattern in _OUTCOME_PATTERNS)
    is_doubtful = (
        profile.distinct_count > 1 and not is_in_test_group and find_unmatched_words(profile.stem, *known)
    )
    return RoleDecision("excluded", reason, AS_INPUT if is_doubtful else "")


def _find_exclusion_reason(profile: ColumnProfile) -> str:
    if profile.distinct_count == 1 and profile.filled_count == len(profile.table):
        return "the same in every row"
    if profile.is_numeric and profile.non_numeric_count:
        return "has non-numeric cells; correct them to use it"
    if not profile.is_numeric and profile.distinct_count > _get_max_category_count(profile.filled_count):
        return f"free text, with {profile.distinct_count:,} different entries"
    return ""


def _get_max_category_count(row_count: int) -> float:
    return min(MAX_CATEGORY_COUNT, max(row_count / MIN_ROWS_PER_CATEGORY, min(row_count / 2, 12), 2))


def _mentions_material(profile: ColumnProfile) -> bool:
    has_material_name = match_material(profile.words) not in (None, "water")
    return has_material_name or profile.header_matches(patterns.AGGREGATE) or "material" in profile.words


def _classify_text_column(profile: ColumnProfile, profiles: list[ColumnProfile]) -> RoleDecision:
    if profile.header_matches(patterns.NOT_COMPRESSIVE) and not _mentions_material(profile):
        return RoleDecision("excluded", "a class, standard or remark, not a part of the mix")
    if profile.header_matches(patterns.CONDITION):
        return RoleDecision("conditions")
    if _mentions_material(profile) and not is_concrete_measurement(profile.words):
        material = match_material(profile.words)
        if (
            material
            and not find_unknown_words(profile.text, material)
            and profile.compute_match_fraction(_NUMBER) > 0.5
        ):
            return RoleDecision(
                "descriptors", "taken to be labels", f"{material}, once its cells are numbers"
            )
        return RoleDecision("descriptors")
    if profile.header_matches(patterns.OUTCOME):
        return RoleDecision("excluded", OUTCOME_REASON)
    is_identifier = profile.header_matches(patterns.IDENTIFIER, patterns.MIX_CODE, patterns.REMARK)
    if is_identifier or profile.distinct_count > 0.5 * len(profile.table):
        return RoleDecision("excluded", "an identifier or a remark")
    if any(_is_attribute_of(source, profile) for source in filter_by_role(profiles, "source")):
        return RoleDecision("excluded", "a label of the source")
    if profile.distinct_count == 1:
        return RoleDecision("excluded", "has one label only")
    return RoleDecision("excluded", "a label that is not recognised; left out", f"`source`, or {AS_INPUT}")


def _is_attribute_of(source: ColumnProfile, profile: ColumnProfile) -> bool:
    """Return whether nearly every label of `source` has one value of `profile`, as its country."""
    is_filled = profile.codes >= 0
    sources = source.filled_down_codes[is_filled]
    pair_count = len(np.unique(sources * profile.distinct_count + profile.codes[is_filled]))
    return pair_count <= 1.15 * len(np.unique(sources)) and not source.alternative


def _classify_numeric_column(profile: ColumnProfile, profiles: list[ColumnProfile]) -> RoleDecision | None:
    """Return the role of a numeric column by its header, or None if it is not recognized."""
    has_fiber = any(other.header_matches(patterns.MATERIAL_NAMES["fibre"]) for other in profiles)
    if is_derived_from_strength(profile.text):
        return RoleDecision("excluded", "computed from the strength, so it would leak the target")
    if is_concrete_measurement(profile.words):
        return RoleDecision("excluded", OUTCOME_REASON)
    if profile.stem == "wa":
        return RoleDecision("descriptors", "taken to be the water absorption of the aggregate", AS_OUTCOME)
    if profile.header_matches(patterns.SIZE):
        return RoleDecision("descriptors")
    if _mentions_material(profile) and profile.header_matches(patterns.PROPERTY):
        return RoleDecision("descriptors")
    if profile.header_matches(patterns.COMPUTED):
        return _exclude_by_header(profile, "a count, or a value computed from the mix")
    if profile.header_matches(patterns.SPECIFIED):
        return _exclude_by_header(profile, "a specified value, not a part of the mix")
    text = f"{profile.words.replace('ratio', '')} {profile.group_words}"
    if any(pattern.search(text) for pattern in _OUTCOME_PATTERNS) and not _is_mix_ratio(profile):
        return _exclude_by_header(profile, OUTCOME_REASON)
    if is_ratio(profile):
        return _classify_ratio_column(profile, profiles)
    if profile.header_matches(patterns.CONDITION):
        is_exact = not find_unmatched_words(profile.stem, *patterns.CONDITION_PATTERNS)
        return RoleDecision("conditions", *(() if is_exact else ("taken to be a condition", AS_OUTCOME)))
    if (
        has_fiber
        and profile.header_matches(patterns.FIBRE_SIZE)
        and not profile.header_matches(patterns.SPECIMEN)
    ):
        return RoleDecision("descriptors")
    identifiers = (patterns.IDENTIFIER, patterns.YEAR, patterns.SOURCE, patterns.MIX_CODE)
    if profile.header_matches(*identifiers) and not profile.has_fractional_values:
        return _exclude_by_header(profile, "an identifier")
    return None


def _classify_ratio_column(profile: ColumnProfile, profiles: list[ColumnProfile]) -> RoleDecision | None:
    if profile.header_matches(patterns.CONDITION):
        return RoleDecision("conditions")
    assigned = {other.material for other in filter_by_role(profiles, "constituents")}
    material = "water" if profile.header_matches(patterns.WATER_RATIO) else match_material(profile.words)
    first_word = profile.stem.split()[0] if profile.stem else ""
    material = material or {"fa": "fly_ash", "sf": "silica_fume", "s": "fine"}.get(first_word)
    kinds = {KNOWN_MATERIALS[name].kind for name in assigned}
    is_aggregate = profile.header_matches(patterns.AGGREGATE)
    lacks_aggregate = is_aggregate and not kinds & {"fine", "coarse"}
    if material in assigned and "cement" in kinds and not lacks_aggregate:
        reason = "follows from the amounts; `features: physical` computes such ratios"
        is_exact = not find_unmatched_words(profile.stem, *patterns.RATIO_PATTERNS)
        # 'Cement CaO (%)' is a percentage that the amounts do not give.
        return RoleDecision("excluded", reason) if is_exact else None
    if material or is_aggregate or "replac" in profile.words or "/" in profile.name:
        return RoleDecision("descriptors")
    return None
