"""Checks of the assigned roles against each other, which flag the columns whose values contradict them."""

from itertools import permutations

import numpy as np

from concrete_lab.data.dataset import AGGREGATE_CLASSES, BINDER_CLASSES
from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.data.schema_inference.column_profile import ColumnProfile, filter_by_role
from concrete_lab.data.schema_inference.header_matching import KNOWN_MATERIALS, match_material, score_amount
from concrete_lab.data.schema_inference.mass_balance import (
    MAIN_CONSTITUENT_RANGES,
    POUND_UNIT,
    compute_total_mass,
    is_needed_for_balance,
    is_optional_amount,
)
from concrete_lab.data.schema_inference.value_evidence import (
    USUAL_MASS_RANGE,
    compute_positive_median,
    filter_by_kind,
    sum_masses,
)
from concrete_lab.data.units import MASS_FACTORS, MASS_UNIT, TARGET_UNITS
from concrete_lab.utils.array_types import FloatArray


def check_mass_balance(profiles: list[ColumnProfile], table_unit: str | None) -> None:
    """Exclude or flag the constituents that are totals, percentages or repeats of others."""
    for profile in filter_by_role(profiles, "constituents"):
        if _is_sum_of_others(profile, profiles) and not is_needed_for_balance(profile, profiles, table_unit):
            profile.assign_role("excluded", "equals the sum of other columns", "an amount of its own")
        elif _looks_like_percentage(profile, profiles) and not profile.alternative:
            profile.reason = f"taken to be a mass of {profile.material}, but it fits a replacement series"
            profile.alternative = "`% of binder`, under `units`"
    _flag_exchanged_headers(filter_by_role(profiles, "constituents"), table_unit)
    for profile in filter_by_kind(profiles, "coarse"):
        if profile.stem in ("aggregate", "aggregates", "agg") and not filter_by_kind(profiles, "fine"):
            profile.reason, profile.alternative = "all the aggregate, counted as coarse", "fine"
    waters = [profile for profile in filter_by_kind(profiles, "water") if profile.typical_value > 110]
    waters = [profile for profile in waters if not profile.header_matches(patterns.SPECIFIED)]
    for profile in waters[1:]:
        is_concurrent = np.mean((profile.values > 0) & (waters[0].values > 0)) > 0.5
        if is_concurrent and profile.unit == waters[0].unit:
            reason = f"not added to '{waters[0].name}', since each is as large as the whole water"
            profile.assign_role("descriptors", reason, "the water, instead of the other column")


def _is_sum_of_others(profile: ColumnProfile, profiles: list[ColumnProfile]) -> bool:
    kind = KNOWN_MATERIALS[profile.material].kind
    for kinds in ((kind,), AGGREGATE_CLASSES, BINDER_CLASSES):
        parts = [
            other
            for other in filter_by_kind(profiles, *kinds)
            if other is not profile and other.typical_value
        ]
        if kind in kinds and len(parts) > 1 and profile.typical_value:
            differences = np.abs(sum_masses(parts, len(profile.table)) - np.nan_to_num(profile.values))
            if np.mean(differences <= 0.005 * profile.typical_value) > 0.95:
                return True
    return False


def _looks_like_percentage(profile: ColumnProfile, profiles: list[ColumnProfile]) -> bool:
    """Return whether the binder is more nearly constant if the addition `profile` is a percentage of it."""
    if profile.unit or KNOWN_MATERIALS[profile.material].kind != "addition":
        return False
    values: FloatArray = np.nan_to_num(profile.values)
    others = [other for other in filter_by_kind(profiles, *BINDER_CLASSES) if other is not profile]
    remainder = sum_masses(others, len(values))
    is_known = remainder > 0
    if not (0 < values.max() < 100 and is_known.any()):
        return False
    as_percentage = np.std(np.log(remainder[is_known] / (1 - values[is_known] / 100)))
    return bool(as_percentage < 0.8 * np.std(np.log(remainder[is_known] + np.abs(values[is_known]))))


def find_table_doubts(profiles: list[ColumnProfile]) -> list[str]:
    """Return the flags on the constituents as a whole: a missing main material or an implausible total."""
    has_ratio = any(
        profile.header_matches(patterns.WATER_RATIO) for profile in filter_by_role(profiles, "descriptors")
    )
    doubts = [
        f"no {kind} column was found; if there is one, add it under `constituents`"
        for kind in ("cement", "water")
        if not filter_by_kind(profiles, kind) and not (kind == "water" and has_ratio)
    ]
    constituents = filter_by_role(profiles, "constituents")
    if not doubts and not has_ratio and filter_by_kind(profiles, *AGGREGATE_CLASSES):
        in_pounds = any(profile.unit == POUND_UNIT for profile in constituents)
        total = compute_positive_median(compute_total_mass(profiles, POUND_UNIT if in_pounds else None))
        if not USUAL_MASS_RANGE[0] <= total <= USUAL_MASS_RANGE[1]:
            doubts.append(
                f"the constituents add up to {total:,.0f} kg/m³; check for a missing one or another unit"
            )
    return doubts


def _flag_exchanged_headers(constituents: list[ColumnProfile], table_unit: str | None) -> None:
    """Flag a plausible column if exchanging its header with an implausible one makes both plausible."""

    def fits(header: ColumnProfile, values: ColumnProfile) -> bool:
        return score_amount(header.material, values.typical_value, header.unit or table_unit) == 1

    main = [profile for profile in constituents if profile.material in MAIN_CONSTITUENT_RANGES]
    for unusual, profile in permutations(filter(lambda profile: profile.typical_value, main), 2):
        is_exchanged = not fits(unusual, unusual) and fits(unusual, profile) and fits(profile, unusual)
        if is_exchanged and not profile.alternative:
            profile.reason = f"taken to be {profile.material}, but its values also fit '{unusual.name}'"
            profile.alternative = unusual.material


def flag_possible_amounts(profiles: list[ColumnProfile]) -> None:
    """Flag the columns that their headers rule out as amounts, if their values look like one."""
    constituents = filter_by_role(profiles, "constituents")
    factor = MASS_FACTORS[
        POUND_UNIT if any(other.unit == POUND_UNIT for other in constituents) else MASS_UNIT
    ]
    has_ratio = any(profile.header_matches(patterns.WATER_RATIO) for profile in profiles)
    confirmed = {profile.material for profile in constituents if not profile.alternative}
    missing = [name for name in ("cement", "water") if name not in confirmed and not has_ratio]
    binder = sum_masses(filter_by_kind(profiles, *BINDER_CLASSES), len(profiles[0].table))
    for profile in filter_by_role(profiles, "excluded", "descriptors", "conditions"):
        is_redundant = match_material(profile.words) in confirmed or profile.header_matches(patterns.RATIO)
        if profile.alternative or is_redundant or not profile.is_numeric or profile.is_row_counter:
            continue
        fitting = [
            name
            for name in missing
            if MAIN_CONSTITUENT_RANGES[name][0]
            <= factor * profile.typical_value
            <= MAIN_CONSTITUENT_RANGES[name][1]
        ]
        if is_optional_amount(profile) and not profile.find_header_unit(TARGET_UNITS):
            # A slump can be 0 as well, so a column with an outcome's header must also replace cement.
            replaces_cement = np.std(binder + np.nan_to_num(profile.values)) < 0.9 * np.std(binder)
            is_measured = profile.header_matches(patterns.OUTCOME, patterns.DISPERSION, patterns.CONDITION)
            if material := match_material(profile.words):
                fitting.append(material)
            elif replaces_cement or (profile.role == "excluded" and not is_measured):
                fitting.append("an addition")
        if fitting:
            profile.reason = f"not an amount by its header, but its values fit {fitting[0]}"
            profile.alternative = f"{fitting[0]}, under `constituents`"
