"""Inference of the source column: a label that groups several mixes, usually in contiguous rows."""

from dataclasses import dataclass

import numpy as np

from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.data.schema_inference.column_profile import ColumnProfile, filter_unassigned
from concrete_lab.data.schema_inference.header_matching import (
    MIN_CONFIDENCE,
    PARTIAL_MATCH_SCORE,
    match_material,
)
from concrete_lab.data.schema_inference.header_words import find_unmatched_words
from concrete_lab.data.schema_inference.value_evidence import ValueEvidence

MIN_SOURCE_SCORE = 0.45
UNKNOWN_HEADER_SCORE = 0.5
MIN_CONTIGUITY = 0.8  # distinct labels per run of equal labels
MIN_MIXES_PER_SOURCE = 2  # the median; a label with fewer names a mix or a sample
MIN_ROWS_PER_SOURCE = 10  # the median; more than one mix usually has
EQUIVALENT_COUNT_RATIO = 0.85  # label counts this close are the same sources, as a citation and its DOI


@dataclass(frozen=True)
class SourceCandidate:
    profile: ColumnProfile
    header_score: float
    value_score: float

    @property
    def score(self) -> float:
        return self.header_score * self.value_score


def infer_source(profiles: list[ColumnProfile]) -> None:
    evidence = ValueEvidence(profiles)
    candidates = [
        SourceCandidate(profile, header_score, _score_values(profile, header_score, evidence))
        for profile in filter_unassigned(profiles)
        if profile.distinct_count > 1 and (header_score := _score_header(profile))
    ]
    viable = [candidate for candidate in candidates if candidate.score >= MIN_SOURCE_SCORE]
    if not viable:
        for candidate in candidates:
            if candidate.header_score == 1:
                reason = "not taken to be the source, since most of its labels have one mix"
                candidate.profile.assign_role("excluded", reason, "`source`")
        return
    best = _select_source(viable)
    rivals = [
        candidate.profile
        for candidate in viable
        if candidate.header_score >= min(best.header_score, PARTIAL_MATCH_SCORE)
        and not _is_equivalent(candidate.profile, best.profile)
    ]
    if rivals:
        reason = f"taken to be the source, with {best.profile.distinct_count:,} labels"
        best.profile.assign_role("source", reason, f"'{rivals[0].name}', with {rivals[0].distinct_count:,}")
    elif best.score < MIN_CONFIDENCE:
        reason = "taken to be the source, since each label groups several rows"
        best.profile.assign_role("source", reason, "an input under `descriptors`, or no role")
    else:
        best.profile.assign_role("source")
    for candidate in candidates:
        if candidate.profile.role is None and candidate.profile.header_matches(patterns.SOURCE):
            candidate.profile.assign_role("excluded", f"a label; '{best.profile.name}' is the source")
    _add_year(best.profile, profiles)


def _score_header(profile: ColumnProfile) -> float:
    other_roles = (patterns.AGGREGATE, patterns.CONDITION, patterns.STRENGTH, patterns.NOT_COMPRESSIVE)
    if match_material(profile.words) or "material" in profile.words or profile.header_matches(*other_roles):
        return 0.0
    if profile.is_numeric and profile.has_fractional_values:
        return 0.0
    if profile.header_matches(patterns.SOURCE):
        if not find_unmatched_words(profile.words, patterns.SOURCE, patterns.SOURCE_QUALIFIER):
            return 1.0
        return (
            UNKNOWN_HEADER_SCORE - 0.05 if profile.header_matches(patterns.MIX_CODE) else PARTIAL_MATCH_SCORE
        )
    if profile.compute_match_fraction(patterns.CITATION_CELL) > 0.7:
        return PARTIAL_MATCH_SCORE
    known_roles = (patterns.IDENTIFIER, patterns.MIX_CODE, patterns.PROPERTY, patterns.OUTCOME)
    is_unknown = not (profile.is_numeric or profile.header_matches(*known_roles))
    return UNKNOWN_HEADER_SCORE if is_unknown and profile.distinct_count > 2 else 0.0


def _score_values(profile: ColumnProfile, header_score: float, evidence: ValueEvidence) -> float:
    codes = profile.filled_down_codes
    row_count = np.median(np.unique(codes, return_counts=True)[1])
    if evidence.count_mixes_per_label(codes) < MIN_MIXES_PER_SOURCE:
        # The mixes may differ in columns that are not recognized.
        return 0.5 if row_count >= MIN_ROWS_PER_SOURCE else 0.0
    if row_count <= MIN_MIXES_PER_SOURCE:
        return 0.5  # two rows may be one mix that a misread column splits
    run_count = 1 + np.count_nonzero(np.diff(codes))
    is_contiguous = codes[0] >= 0 and profile.distinct_count >= MIN_CONTIGUITY * run_count
    # Production records interleave their plants, so an exact header needs no contiguous rows.
    return 1.0 if is_contiguous else 0.85 if header_score >= PARTIAL_MATCH_SCORE else 0.0


def _select_source(candidates: list[SourceCandidate]) -> SourceCandidate:
    """Return the best candidate. A tie goes to the coarser grouping, which cannot overstate a score."""
    best = max(
        candidates,
        key=lambda item: (item.header_score, item.profile.distinct_count > 2, -item.profile.distinct_count),
    )
    equivalents = [
        candidate
        for candidate in candidates
        if candidate.header_score == best.header_score and _is_equivalent(candidate.profile, best.profile)
    ]
    return max(
        equivalents,
        key=lambda item: (
            "doi" not in item.profile.words,
            item.profile.distinct_count,
            -len(item.profile.name),
        ),
    )


def _count_label_pairs(first: ColumnProfile, second: ColumnProfile) -> int:
    is_complete = (first.codes >= 0) & (second.codes >= 0)
    return len(np.unique((first.codes * second.distinct_count + second.codes)[is_complete]))


def _is_equivalent(first: ColumnProfile, second: ColumnProfile) -> bool:
    counts = (first.distinct_count, second.distinct_count)
    return min(counts) >= EQUIVALENT_COUNT_RATIO * max(*counts, _count_label_pairs(first, second))


def _add_year(source: ColumnProfile, profiles: list[ColumnProfile]) -> None:
    """Add a year column to the source if it separates one author's studies, not the years of one plant."""
    for profile in filter_unassigned(profiles):
        if not profile.header_matches(patterns.YEAR):
            continue
        if source.distinct_count < _count_label_pairs(source, profile) < 1.5 * source.distinct_count:
            profile.assign_role("source")
            profiles.remove(profile)
            profiles.append(profile)  # the year follows the author in a label
            return
