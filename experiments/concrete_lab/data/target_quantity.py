"""The physical quantity and unit of a target, inferred from its column name."""

import re
from typing import Literal

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.units import STRENGTH_UNIT
from concrete_lab.utils.array_types import FloatArray
from concrete_lab.utils.text import make_comparison_key, strip_accents

MAX_SLUMP_CM = 100  # no slump or slump flow reaches this in cm or inches, so larger values are in mm
_SLUMP = r"slump\w*|ausbreit\w*|setzmass|affaissement|asentamiento|revenimiento|abatimento|坍落度"
_WORKABILITY = rf"{_SLUMP}|\w*flow|flowability|spread|workab\w*|consisten\w*"
_OTHER_QUANTITIES = (
    r"\w*funnel|[lu] box|j ring|vebe|air (?:content|voids?)|^air$|density|\w*dichte|unit (?:weight|wt)|"
    r"porosity|absorption|sorptivity|shrinkage|creep|strain|chloride|rcpt|resistivity|permeability|"
    r"conductivity|diffusi\w+|carbonation|penetration|depth|upv|velocity|rebound|setting|bleeding|modulus|"
    r"^e[cm]$|loss|temperature|gwp|co2|carbon|emissions?|cost|price"
)
_STRENGTH = r"strength|stress|compress\w*|rupture|mpa|n mm2?"
_STRENGTH_NOUN = r"\w*strength\w*|\w*festigkeit|\w*强度\w*"
_RHEOLOGY = r"yield|viscosity"
_STRESS_UNIT_PATTERN = re.compile(r"[kmg]pa|[pk]si|(n|kgf?)/[mc]m[2²]", re.IGNORECASE)


def _contains_word(name: str, pattern: str) -> bool:
    separated = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[\W_]+", " ", strip_accents(name))
    return bool(re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", separated.casefold().strip()))


def is_workability_name(name: str) -> bool:
    """Return whether a column or property name refers to slump, flow or consistence."""
    return _contains_word(name, _WORKABILITY)


def infer_target_quantity(name: str, unit: str) -> Literal["strength", "slump"] | None:
    """Return the quantity of the target `name`, or None for any other, such as a permeability."""
    if _contains_word(name, _STRENGTH_NOUN):
        return None if _contains_word(name, "loss") else "strength"
    if _contains_word(name, f"{_OTHER_QUANTITIES}|{_RHEOLOGY}"):
        return None
    if is_workability_name(name):  # a flow time falls as the flow rises
        return None if unit == "s" or _contains_word(name, "time|t ?500?|s|sec") else "slump"
    return "strength" if _STRESS_UNIT_PATTERN.fullmatch(unit) else None


def resolve_target_unit(recipe: Recipe, unit: str, target: FloatArray) -> str:
    """Return `unit`, unless it is the default of MPa and the target's name rules out a strength.

    In that case, return "mm" for a slump with values above `MAX_SLUMP_CM`, and otherwise "" (unknown).
    """
    name = recipe.target_name
    is_stated = make_comparison_key(name) in map(make_comparison_key, recipe.units) or _contains_word(
        name, _STRENGTH
    )
    if unit != STRENGTH_UNIT or is_stated or not _contains_word(name, f"{_WORKABILITY}|{_OTHER_QUANTITIES}"):
        return unit
    return "mm" if _contains_word(name, _SLUMP) and target.max() > MAX_SLUMP_CM else ""
