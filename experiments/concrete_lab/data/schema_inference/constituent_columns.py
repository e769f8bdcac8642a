"""Inference of the constituent columns, from the product of a header score and a value score."""

import re
from itertools import pairwise

import numpy as np

from concrete_lab.data.dataset import AGGREGATE_CLASSES, BINDER_CLASSES
from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.data.schema_inference.column_profile import ColumnProfile, filter_by_role, filter_unassigned
from concrete_lab.data.schema_inference.consistency_checks import check_mass_balance
from concrete_lab.data.schema_inference.header_matching import (
    MAX_RUNNER_UP_RATIO,
    MIN_CONFIDENCE,
    PARTIAL_MATCH_SCORE,
    find_unknown_words,
    get_usual_range,
    is_non_amount,
    is_quotient,
    match_material,
    rank_materials,
    score_amount,
    score_header_materials,
)
from concrete_lab.data.schema_inference.mass_balance import (
    MAIN_CONSTITUENT_RANGES,
    assign_material,
    infer_table_unit,
    infer_unnamed_constituents,
    is_needed_for_balance,
)
from concrete_lab.data.schema_inference.value_evidence import filter_by_kind
from concrete_lab.data.units import AMOUNT_UNITS, get_unit_basis
from concrete_lab.utils.text import format_list

NOT_AN_AMOUNT = "a property or percentage, under `descriptors`"
FINENESS_MODULUS_RANGE = (1.5, 3.6)


def is_ratio(profile: ColumnProfile) -> bool:
    if profile.own_amount_unit or get_unit_basis(profile.find_header_unit(AMOUNT_UNITS) or ""):
        return False
    is_small = profile.typical_value < 20 and (
        is_quotient(profile.text) or profile.header_matches(patterns.WATER_RATIO)
    )
    has_percent_cells = profile.compute_match_fraction(re.compile("%")) > 0.5
    return is_small or profile.header_matches(patterns.RATIO) or has_percent_cells


def infer_constituents(profiles: list[ColumnProfile]) -> None:
    numeric = [
        profile
        for profile in filter_unassigned(profiles)
        if profile.is_numeric
        and not (is_ratio(profile) or is_non_amount(profile.text, profile.typical_value))
    ]
    scores = {profile: score_header_materials(profile.text) for profile in numeric}
    for previous, profile in pairwise(profiles):
        # 'Amount' after the type column 'Addition' is an amount of that addition.
        is_bare_amount = (
            profile in scores and profile.words and not patterns.AMOUNT.sub("", profile.words).strip()
        )
        if is_bare_amount and not previous.is_numeric and (material := match_material(previous.words)):
            scores[profile] = {material: 1.0}
    named = [profile for profile in numeric if scores[profile] and not _is_total(profile, numeric)]
    table_unit = infer_table_unit(named)
    # Exact names go first, since they disambiguate abbreviations and partial matches.
    for profile in sorted(named, key=lambda profile: -max(scores[profile].values())):
        _assign_best_material(profile, scores[profile], profiles, table_unit)
    for profile in filter_by_role(named, "constituents"):
        if scores[profile][profile.material] <= PARTIAL_MATCH_SCORE:
            _review_partial_match(profile, profiles, table_unit)
    for profile in filter_unassigned(numeric):
        _resolve_total(profile, profiles)
    infer_unnamed_constituents(filter_unassigned(numeric), profiles, table_unit)
    check_mass_balance(profiles, table_unit)


def _assign_best_material(
    profile: ColumnProfile,
    header_scores: dict[str, float],
    profiles: list[ColumnProfile],
    table_unit: str | None,
) -> None:
    typical, unit = profile.typical_value, profile.find_header_unit(AMOUNT_UNITS) or table_unit
    low, high = FINENESS_MODULUS_RANGE
    if profile.stem == "fm" and low < np.nanmin(profile.values) <= np.nanmax(profile.values) < high:
        profile.assign_role("descriptors", "taken to be the fineness modulus", "superplasticizer")
        return
    is_abbreviation = PARTIAL_MATCH_SCORE < max(header_scores.values()) < 1
    assigned = {other.material for other in filter_by_role(profiles, "constituents")}
    if is_abbreviation and len(header_scores) > 1:
        header_scores = {
            name: score * (0.6 if name in assigned else 1) for name, score in header_scores.items()
        }
    (material, score), *others = rank_materials(header_scores, typical, unit)
    value_score = score_amount(material, typical, unit)
    evidence = f"typically {typical:,.4g}"
    if value_score < 1 and is_abbreviation and table_unit:
        return  # 'FS' of 5 is flexural strength, and 'C' of 20 a temperature
    is_too_small = typical < get_usual_range(material, unit)[0]
    is_exact = header_scores[material] == 1
    is_unfit = value_score == 0 if is_exact or profile.own_amount_unit else value_score < 1
    if is_unfit and table_unit and (not is_exact or (is_too_small and not profile.own_amount_unit)):
        reason = f"not taken to be an amount of {material}, since it is {evidence}"
        profile.assign_role("descriptors", reason, f"{material}, with its unit under `units`")
    elif value_score < 1:
        reason = f"taken to be {material}, but {evidence} is unusual in {unit or 'kg/m³'}"
        assign_material(profile, material, reason, f"another unit, or {NOT_AN_AMOUNT}")
    elif others and others[0][1] > MAX_RUNNER_UP_RATIO * score:
        assign_material(profile, material, f"taken to be {material}, {evidence}", others[0][0])
    elif is_abbreviation and (score < MIN_CONFIDENCE or (material in assigned and len(header_scores) == 1)):
        assign_material(profile, material, f"taken to be {material}, {evidence}", "another quantity")
    else:
        assign_material(
            profile, material, f"{material}, since it is {evidence}" if others and score < 1 else ""
        )


def _review_partial_match(
    profile: ColumnProfile, profiles: list[ColumnProfile], table_unit: str | None
) -> None:
    """Decide on a header that has unknown words besides a material, such as 'Cement CaO'."""
    material = profile.material
    has_peer = any(
        other.material == material and other is not profile and not find_unknown_words(other.text, material)
        for other in filter_by_role(profiles, "constituents")
    )
    if profile.own_amount_unit and not has_peer and material not in MAIN_CONSTITUENT_RANGES:
        return
    words = format_list(f"'{word}'" for word in find_unknown_words(profile.text, material))
    # A property of a material is rarely 0.
    is_amount = (profile.values == 0).any() or profile.header_matches(patterns.AMOUNT)
    if has_peer and not (
        profile.own_amount_unit or is_amount or is_needed_for_balance(profile, profiles, table_unit)
    ):
        reason = f"taken to be a property of {material}, since another column holds the amount"
        profile.assign_role("descriptors", reason, f"more {material}, under `constituents`")
    elif not profile.alternative:
        assign_material(
            profile, material, f"taken to be {material}, despite {words or 'its unit'}", NOT_AN_AMOUNT
        )


def _is_total(profile: ColumnProfile, profiles: list[ColumnProfile]) -> bool:
    if not patterns.TOTAL.search(profile.stem):
        return False
    material = match_material(profile.words)
    if material == "mineral_admixture" and "total" not in profile.words:
        return False
    others = {match_material(other.words) for other in profiles if other is not profile}
    return material in (None, "cement") or bool(others & {material, f"recycled_{material}"})


def _resolve_total(profile: ColumnProfile, profiles: list[ColumnProfile]) -> None:
    if not profile.header_matches(patterns.TOTAL) or profile.typical_value < 50:
        return
    material = match_material(profile.words)
    is_aggregate = profile.header_matches(patterns.AGGREGATE) or material in AGGREGATE_CLASSES
    if not is_aggregate and not filter_by_kind(profiles, *BINDER_CLASSES) and profile.typical_value < 1500:
        reason = "the whole binder, since no column gives the cement alone"
        assign_material(profile, "cement", reason, "a total, under `descriptors`")
    elif filter_by_kind(profiles, *(AGGREGATE_CLASSES if is_aggregate else ("cement",))):
        profile.assign_role("excluded", "a total of other columns")
    else:
        reason = "a total whose parts are not recognised; kept as an input"
        profile.assign_role("descriptors", reason, "remove it, if its parts are constituents")
