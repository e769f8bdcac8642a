"""Inference of constituent units, and exclusion of redundant constituent columns."""

import numpy as np

from concrete_lab.data.audit.column_checks import compute_max_correlation
from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.data.schema_inference.column_profile import ColumnProfile, filter_by_role
from concrete_lab.data.schema_inference.header_matching import KNOWN_MATERIALS
from concrete_lab.data.schema_inference.mass_balance import POUND_UNIT, infer_table_unit
from concrete_lab.data.schema_inference.value_evidence import compute_positive_median, sum_masses
from concrete_lab.data.units import MASS_FACTORS, MASS_UNIT, get_unit_basis, looks_like_fractions


def infer_constituent_units(profiles: list[ColumnProfile]) -> None:
    _exclude_redundant_columns(filter_by_role(profiles, "constituents"))
    constituents = filter_by_role(profiles, "constituents")
    masses = [profile for profile in constituents if profile.unit in ("", *MASS_FACTORS)]
    total = compute_positive_median(sum_masses(masses, len(profiles[0].table)))
    in_pounds = infer_table_unit(masses) == POUND_UNIT
    kinds = {KNOWN_MATERIALS[profile.material].kind for profile in masses}
    for profile in constituents:
        material = KNOWN_MATERIALS[profile.material]
        if (basis := get_unit_basis(profile.unit)) and not kinds.intersection(basis):
            profile.assign_role("descriptors")
            profile.unit = ""
        elif profile.unit.startswith("% of") and looks_like_fractions(profile.values, material):
            profile.unit = profile.unit.replace("% of", "ratio to")
            profile.unit_reason = "taken to be fractions, as a workbook stores cells that show percentages"
        elif not profile.unit and (unit := _guess_unit(profile, in_pounds)):
            profile.unit = unit
            cause = f", since a mix adds up to about {total:,.0f}" if unit == "lb/yd³" else "; check this"
            profile.unit_reason = f"taken to be in {unit}{cause}"
    for target in filter_by_role(profiles, "target", "ages"):
        if in_pounds and not target.unit and 1 < target.typical_value < 15:
            target.unit, target.unit_reason = "ksi", "taken to be in ksi, since the amounts are in pounds"


def _guess_unit(profile: ColumnProfile, in_pounds: bool) -> str:
    words = set(profile.words.split())
    is_admixture = KNOWN_MATERIALS[profile.material].kind == "admixture"
    if "oz" in words or (in_pounds and is_admixture and not words & {"lb", "lbs"}):
        return "oz/yd³" if profile.typical_value > 15 else "oz/cwt"
    is_water = profile.material == "water"
    if words & {"gal", "gallons"} or (in_pounds and is_water and profile.typical_value < 60):
        return "gal/yd³"
    if "ml" in words:
        return "ml/m³"
    if is_admixture and words & {"l", "ltr", "litres", "liters"}:
        return "l/m³"
    return "lb/yd³" if in_pounds else ""


def _exclude_redundant_columns(constituents: list[ColumnProfile]) -> None:
    """Exclude all-zero columns, design weights beside batched weights, and repeats in another unit."""
    for profile in constituents:
        peers = [
            other
            for other in filter_by_role(constituents, "constituents")
            if other.material == profile.material
        ]
        has_batched_amount = not all(other.header_matches(patterns.SPECIFIED) for other in peers)
        if not np.nan_to_num(profile.values).any():
            profile.assign_role("excluded", "never used")
        elif profile.header_matches(patterns.SPECIFIED) and has_batched_amount:
            profile.assign_role("excluded", "the design amount; the batched amount is used")
        elif profile.unit not in ("", MASS_UNIT):
            for other in (other for other in peers if other.unit != profile.unit):
                if other.stem == profile.stem or compute_max_correlation(other.values, profile.values) > 0.95:
                    profile.assign_role("excluded", f"'{other.name}' in another unit")
