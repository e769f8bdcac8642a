"""Inference from the mass balance: the constituents of a mix add up to one cubic metre of concrete."""

import math

import numpy as np

from concrete_lab.data.dataset import AGGREGATE_CLASSES, BINDER_CLASSES
from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.data.schema_inference.column_profile import ColumnProfile, filter_by_role, filter_unassigned
from concrete_lab.data.schema_inference.header_matching import match_material, score_amount
from concrete_lab.data.schema_inference.value_evidence import (
    NOMINAL_MASS_KG,
    USUAL_MASS_RANGE,
    compute_positive_median,
    filter_by_kind,
    sum_masses,
)
from concrete_lab.data.units import AMOUNT_UNITS, MASS_FACTORS, MASS_UNIT
from concrete_lab.utils.array_types import FloatArray

POUND_UNIT = "lb/yd³"
POUND_TOTAL_RANGE = (3300, 4500)  # lb/yd³ of ordinary concrete
MIN_DISTINCT_FOR_BALANCE = 15
# kg/m³: the range of the typical amount in which an unrecognized column can be a missing main constituent
MAIN_CONSTITUENT_RANGES = {
    "coarse": (700, 1400),
    "fine": (500, 1000),
    "cement": (220, 600),
    "water": (130, 230),
}
UNKNOWN_MATERIAL_REASON = "an amount of a material that is not recognised"
NAMED_MATERIAL = "name the material, or define it under `materials`"


def assign_material(profile: ColumnProfile, material: str, reason: str = "", alternative: str = "") -> None:
    profile.assign_role("constituents", reason, alternative)
    profile.material, profile.unit = material, profile.find_header_unit(AMOUNT_UNITS) or ""


def infer_table_unit(named: list[ColumnProfile]) -> str | None:
    """Return the unit of the amounts that state none, or None if they are not per volume of concrete."""
    main = {
        profile: material
        for profile in named
        if (material := match_material(profile.words)) in MAIN_CONSTITUENT_RANGES
        and not profile.own_amount_unit
    }
    if main and not any(score_amount(material, profile.typical_value) for profile, material in main.items()):
        return None
    if stated := {profile.find_header_unit(MASS_FACTORS) for profile in named} - {None}:
        return POUND_UNIT if stated == {POUND_UNIT} else MASS_UNIT
    total = compute_positive_median(sum_masses(named, len(named[0].table))) if named else 0
    # Beside a mix in kg/m³, a misread property can raise the sum as well; water separates the two cases.
    waters = [profile.typical_value for profile, material in main.items() if material == "water"]
    has_metric_water = any(100 < typical < 215 for typical in waters)
    is_pounds = POUND_TOTAL_RANGE[0] < total < POUND_TOTAL_RANGE[1] and not has_metric_water
    return POUND_UNIT if is_pounds else MASS_UNIT


def compute_total_mass(profiles: list[ColumnProfile], table_unit: str | None) -> FloatArray:
    """Return each row's sum of constituent masses in kg/m³."""
    total = sum_masses(filter_by_role(profiles, "constituents"), len(profiles[0].table))
    return total * MASS_FACTORS[table_unit or MASS_UNIT]


def is_needed_for_balance(
    profile: ColumnProfile, profiles: list[ColumnProfile], table_unit: str | None
) -> bool:
    """Return whether the total mass is too low without the constituent `profile`, and nearer with it."""
    if not filter_by_kind(profiles, *AGGREGATE_CLASSES):
        return False
    is_used = profile.values > 0
    total = compute_positive_median(compute_total_mass(profiles, table_unit)[is_used])
    remainder = total - profile.typical_value * MASS_FACTORS[table_unit or MASS_UNIT]
    return remainder < NOMINAL_MASS_KG - 100 and abs(total - NOMINAL_MASS_KG) < abs(
        remainder - NOMINAL_MASS_KG
    )


def infer_unnamed_constituents(
    candidates: list[ColumnProfile], profiles: list[ColumnProfile], table_unit: str | None
) -> None:
    """Assign materials to `candidates`, whose headers name none. Each such assignment is flagged."""
    other_roles = (
        patterns.STRENGTH, patterns.NOT_COMPRESSIVE, patterns.IDENTIFIER, patterns.SOURCE, patterns.YEAR,
    )  # fmt: skip
    candidates = [
        profile
        for profile in candidates
        if profile.words and not (profile.header_matches(*other_roles) or (profile.values < 0).any())
        if 0 < profile.typical_value < 2000
    ]
    _assign_missing_main_constituents(candidates, profiles, table_unit)
    for profile in filter_unassigned(candidates):
        if not profile.non_numeric_count:
            _assign_by_variance(profile, profiles)
    for profile in filter_unassigned(candidates):
        if profile.find_header_unit(AMOUNT_UNITS) and profile.typical_value < 1500:
            assign_material(profile, "other", UNKNOWN_MATERIAL_REASON, NAMED_MATERIAL)


def _assign_missing_main_constituents(
    candidates: list[ColumnProfile], profiles: list[ColumnProfile], table_unit: str | None
) -> None:
    """Assign the columns whose magnitudes fit the missing main constituents, if the total mass then fits."""
    factor = MASS_FACTORS[table_unit or MASS_UNIT]
    selected: dict[ColumnProfile, str] = {}
    for material, (low, high) in MAIN_CONSTITUENT_RANGES.items():
        distances = {
            profile: abs(math.log((profile.typical_value * factor) ** 2 / (low * high)))
            for profile in candidates
            if profile not in selected and low <= profile.typical_value * factor <= high
        }
        is_assigned = any(other.material == material for other in filter_by_role(profiles, "constituents"))
        if distances and not is_assigned:
            selected[min(distances, key=distances.__getitem__)] = material
    total = compute_total_mass(profiles, table_unit) + factor * sum_masses(
        [*selected], len(profiles[0].table)
    )
    if USUAL_MASS_RANGE[0] <= compute_positive_median(total) <= USUAL_MASS_RANGE[1]:
        for profile, material in selected.items():
            reason = f"header not recognised; taken to be {material}, which the mass balance lacks"
            assign_material(profile, material, reason, "another material, or not an amount")


def is_optional_amount(profile: ColumnProfile) -> bool:
    """A measured outcome or a property is rarely zero, whereas a replacement series starts at zero."""
    return (
        bool((profile.values == 0).mean() > 0.1) and profile.distinct_count > 3 and profile.typical_value > 3
    )


def _assign_by_variance(profile: ColumnProfile, profiles: list[ColumnProfile]) -> None:
    """Treat `profile` as a constituent if adding it lowers the variance of the binder or total mass."""
    values: FloatArray = np.nan_to_num(profile.values)
    total = sum_masses(filter_by_role(profiles, "constituents"), len(values))
    binder = sum_masses(filter_by_kind(profiles, *BINDER_CLASSES), len(values))
    if (is_optional_amount(profile) or profile.own_amount_unit) and np.std(binder + values) < 0.95 * np.std(
        binder
    ):
        assign_material(
            profile, "mineral_admixture", "not recognised, but it replaces cement", NAMED_MATERIAL
        )
    elif profile.distinct_count >= MIN_DISTINCT_FOR_BALANCE and np.std(total + values) < 0.75 * np.std(total):
        assign_material(profile, "other", UNKNOWN_MATERIAL_REASON, NAMED_MATERIAL)
