"""Inference of the age column."""

import re

import numpy as np

from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.data.schema_inference.column_profile import ColumnProfile, filter_by_role, filter_unassigned
from concrete_lab.data.schema_inference.header_words import find_unmatched_words
from concrete_lab.data.units import DAYS_PER_UNIT, MPA_PER_UNIT

NOT_THE_AGE = "an input under `conditions`"


def infer_named_age(profiles: list[ColumnProfile]) -> None:
    """Assign the best of the columns whose header names an age; the others become conditions."""
    candidates = list(filter(_has_age_header, filter_unassigned(profiles)))
    if not candidates:
        return
    scores = {profile: _score_age(profile) for profile in candidates}
    best = max(candidates, key=scores.__getitem__)
    for profile in candidates:
        if profile is not best and profile.header_matches(patterns.CONDITION):
            profile.assign_role("conditions")
        elif profile is not best:
            profile.assign_role("conditions", f"taken to be a condition; '{best.name}' is the age", "`age`")
    header_score, value_score, _ = scores[best]
    if header_score and value_score:
        best.assign_role("age")
    else:
        best.assign_role(
            "age", f"taken to be the age at testing, typically {best.typical_value:g}", NOT_THE_AGE
        )
    best.unit = best.find_header_unit(DAYS_PER_UNIT) or ""


def infer_unnamed_age(profiles: list[ColumnProfile]) -> None:
    """Assign the only column that holds the usual ages of testing, or flag an age that does not."""
    candidates = list(filter(_has_standard_ages, filter_unassigned(profiles)))
    assigned = filter_by_role(profiles, "age", "ages")
    if len(candidates) == 1 and not assigned:
        reason = "taken to be the age, since it holds the usual ages of testing"
        candidates[0].assign_role("age", reason, NOT_THE_AGE)
    elif candidates and assigned and assigned[0].role == "age" and not _has_standard_ages(assigned[0]):
        named, unnamed = assigned[0], candidates[0]
        age, other = (unnamed, named) if named.alternative else (named, unnamed)
        age.assign_role("age", "taken to be the age at testing", f"'{other.name}'")
        other.assign_role("conditions", f"taken to be a condition; '{age.name}' is the age", "`age`")


def _has_standard_ages(profile: ColumnProfile) -> bool:
    days = profile.values * DAYS_PER_UNIT[profile.find_header_unit(DAYS_PER_UNIT) or "days"]
    is_standard = np.isin(days.round(6), patterns.STANDARD_AGES)
    return bool(is_standard.sum() > 0.8 * profile.filled_count and np.isclose(days, 28).any())


def _has_age_header(profile: ColumnProfile) -> bool:
    is_time = profile.stem == "time" or (profile.stem == "t" and profile.find_header_unit(DAYS_PER_UNIT))
    if not (profile.is_numeric and (is_time or profile.header_matches(patterns.AGE))):
        return False
    has_fixed_age = re.search(r"\d", profile.stem) or profile.header_matches(patterns.AGE_IN_NAME)
    is_date = profile.header_matches(patterns.DATE) or profile.typical_value > 10_000
    if has_fixed_age or is_date or profile.find_header_unit(MPA_PER_UNIT) or "setting" in profile.words:
        return False
    return not profile.header_matches(patterns.STRENGTH) or _has_standard_ages(profile)


def _score_age(profile: ColumnProfile) -> tuple[bool, bool, bool]:
    """Return whether the header is fully recognized, the values fit, and the header has the word 'age'."""
    is_exact = not find_unmatched_words(
        profile.words, patterns.AGE, patterns.AGE_QUALIFIER, patterns.RESULT_QUALIFIER, patterns.CONDITION
    )
    days = profile.values * DAYS_PER_UNIT[profile.find_header_unit(DAYS_PER_UNIT) or "days"]
    # Every test series has some rows at a usual age, and few at a fractional one.
    fits = np.isin(days.round(6), patterns.STANDARD_AGES).sum() >= 0.5 * profile.filled_count
    return is_exact, bool(fits), "age" in profile.words.split()
