"""Recognition of a header's role and material, with a confidence."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from concrete_lab.data import units
from concrete_lab.data.materials import MATERIALS
from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.data.schema_inference.header_words import (
    extract_stem,
    extract_words,
    find_unmatched_words,
    strip_column_letters,
)

HeaderRole = Literal["amount", "ratio", "property", "outcome", "strength", "age", "condition"]
KNOWN_MATERIALS = MATERIALS | patterns.CUSTOM_MATERIALS
MIN_CONFIDENCE = 0.8
PARTIAL_MATCH_SCORE = 0.6  # of a header that names a material and also has unknown words
MAX_RUNNER_UP_RATIO = 0.8  # a second candidate above this fraction of the best score makes it ambiguous
NOMINAL_BINDER_KG = 400  # per m³; converts relative dosages for the range check
# The usual median of a column's nonzero amounts in kg/m³, by material or else by material class.
USUAL_AMOUNT_RANGES = {
    "cement": (120, 1100), "water": (110, 270), "fine": (150, 1900), "coarse": (150, 1500),
    "recycled_fine": (101, 1200), "recycled_coarse": (101, 1400), "fly_ash": (20, 500), "slag": (20, 500),
    "nano_particles": (0.3, 80), "silica_fume": (8, 300), "addition": (8, 400), "superplasticizer": (0.2, 60),
    "admixture": (0.01, 60), "fibre": (0.3, 250), "other": (1, 1500),
}  # fmt: skip
_SIEVE_SIZE = re.compile(r"(?<![\w.,/])(?:\d+(?:[.,]\d)? ?[-/] ?)?(\d+(?:[.,]\d+)?) ?(?:mm)?(?![\w/])")


@dataclass(frozen=True)
class HeaderMatch:
    role: HeaderRole | None = None
    material: str | None = None  # also for a ratio or property of a material
    confidence: float = 0.0  # from 0 to 1
    unit: str | None = None
    alternatives: tuple[str, ...] = ()  # other materials that the header may mean


def match_header(header: str, typical_value: float | None = None) -> HeaderMatch:
    """Return the role that `header` names. `typical_value` is the median of the column's nonzero values."""
    header = strip_column_letters(header)
    words = extract_words(header)
    unit = units.find_unit_in_header(header, units.AMOUNT_UNITS)
    scores = score_header_materials(header)
    if not unit and (patterns.RATIO.search(words) or is_quotient(header)):
        is_water_ratio = patterns.WATER_RATIO.search(words)
        return HeaderMatch("ratio", "water" if is_water_ratio else next(iter(scores), None), 1.0)
    if scores and not is_non_amount(header, typical_value or 0):
        ranking = rank_materials(scores, typical_value, unit)
        (material, score), *others = ranking
        is_ambiguous = any(other_score > MAX_RUNNER_UP_RATIO * score for _, other_score in others[:1])
        confidence = min(score, PARTIAL_MATCH_SCORE) if is_ambiguous and others[0][1] >= score else score
        if words in ("aggregate", "aggregates"):
            return HeaderMatch("amount", None, 1.0, unit, (material,))
        return HeaderMatch("amount", material, confidence, unit, tuple(name for name, _ in others))
    if patterns.TOTAL.search(words) and not is_non_amount(header, typical_value or 0):
        return HeaderMatch("amount", None, 1.0, unit)
    return _match_other_role(header, words, match_material(words))


def _match_other_role(header: str, words: str, material: str | None) -> HeaderMatch:
    if material and patterns.PROPERTY.search(words) and not is_concrete_measurement(words):
        return HeaderMatch("property", material, 1.0)
    if patterns.NOT_COMPRESSIVE.search(words) or is_derived_from_strength(header):
        return HeaderMatch("outcome", None, 1.0)
    if patterns.STRENGTH.search(words):
        return HeaderMatch("strength", None, 1.0, units.find_unit_in_header(header, units.MPA_PER_UNIT))
    if patterns.OUTCOME.search(words) or patterns.COMPUTED.search(words):
        return HeaderMatch("outcome", None, 1.0)
    if patterns.AGE.search(words) and not patterns.AGE_IN_NAME.search(words):
        return HeaderMatch("age", None, 1.0, units.find_unit_in_header(header, units.DAYS_PER_UNIT))
    if patterns.CONDITION.search(words):
        return HeaderMatch("condition", None, 1.0)
    return HeaderMatch("property", material, PARTIAL_MATCH_SCORE) if material else HeaderMatch()


def match_material(text: str) -> str | None:
    """Return the first material that the normalized `text` mentions."""
    return next((name for name, pattern in patterns.MATERIAL_NAMES.items() if pattern.search(text)), None)


def score_header_materials(header: str) -> dict[str, float]:
    """Return the header score of each material whose amount `header` may name."""
    words, stem = extract_words(header), extract_stem(header)
    material = match_material(stem) or match_material(words)
    if material is None:
        abbreviation = re.sub(r"\d+|\s", "", patterns.AMOUNT.sub("", stem))
        if abbreviation in patterns.AMBIGUOUS_ABBREVIATIONS:
            is_explained = not find_unmatched_words(
                words.replace(stem, ""), patterns.AMOUNT, patterns.QUALIFIER
            )
            scores = patterns.AMBIGUOUS_ABBREVIATIONS[abbreviation]
            return {name: score if is_explained else PARTIAL_MATCH_SCORE for name, score in scores.items()}
        material = _match_aggregate(header, words, abbreviation in ("", "mm"))
    if material is None:
        return {}
    score = PARTIAL_MATCH_SCORE if find_unknown_words(header, material) else 1.0
    # Limestone is both a powder and a crushed rock.
    return {material: score} | ({"coarse": 0.75 * score} if material == "limestone" else {})


def find_unknown_words(header: str, material: str) -> list[str]:
    """Return the words of `header` that are not part of a name for an amount of `material`."""
    kind = KNOWN_MATERIALS[material].kind
    related = [
        material,
        *({"admixture": ["admixture"], "addition": ["filler", "mineral_admixture"]}.get(kind, [])),
    ]
    word_patterns = [patterns.AMOUNT, patterns.QUALIFIER, patterns.TOTAL]
    if kind in ("fine", "coarse"):
        related += [kind, "limestone"]
        word_patterns += [patterns.AGGREGATE, re.compile(r"concrete|silica|quartz")]
    word_patterns += [patterns.MATERIAL_NAMES[name] for name in related]
    text = re.sub(r"(?i)%.*", "", header)  # the basis of a percentage is part of the unit
    return [
        word
        for word in find_unmatched_words(extract_words(text), *word_patterns)
        if material not in patterns.AMBIGUOUS_ABBREVIATIONS.get(word, ())
    ]


def _match_aggregate(header: str, words: str, is_bare_size: bool) -> str | None:
    """Return the aggregate that a generic word or a sieve size such as '0-4 mm' names."""
    sieve = _SIEVE_SIZE.search(re.sub(r"(?i)(kg|lbs?)\W*(m|yd)\W*[3³]", "", header))
    if not (patterns.AGGREGATE.search(words) or (is_bare_size and sieve)):
        return None
    has_sieve_size = sieve is not None and bool(re.search(r"\d ?mm|^[^/]*\b0 ?[-/]", header))
    is_fine = sieve is not None and has_sieve_size and float(sieve[1].replace(",", ".")) <= 5
    return "fine" if is_fine else "coarse"


def get_usual_range(material: str, unit: str | None = None) -> tuple[float, float]:
    """Return the usual range of the typical amount of `material`, in `unit` (default kg/m³)."""
    properties, unit = KNOWN_MATERIALS[material], unit or units.MASS_UNIT
    low, high = USUAL_AMOUNT_RANGES.get(material) or USUAL_AMOUNT_RANGES[properties.kind]
    factor = (units.MASS_FACTORS | units.FRACTION_FACTORS).get(unit) or (
        (units.VOLUME_FACTORS | units.BINDER_DOSAGE_FACTORS)[unit] * properties.density
    )
    factor *= NOMINAL_BINDER_KG if units.get_unit_basis(unit) else 1
    return low / factor, high / factor


def score_amount(material: str, typical_value: float, unit: str | None = None) -> float:
    """Return 1 if `typical_value` is usual for `material`, 0.5 if it is possible, and otherwise 0."""
    low, high = get_usual_range(material, unit)
    if not typical_value or low <= typical_value <= high:
        return 1.0
    return 0.5 if low / 4 <= typical_value <= 1.5 * high else 0.0


def rank_materials(
    header_scores: dict[str, float], typical_value: float | None, unit: str | None
) -> list[tuple[str, float]]:
    """Return the materials by descending product of header and value score, then by distance in range."""
    if not typical_value:
        return sorted(header_scores.items(), key=lambda item: -item[1])
    scores = {name: score * score_amount(name, typical_value, unit) for name, score in header_scores.items()}
    distances = {
        name: abs(math.log(typical_value**2 / math.prod(get_usual_range(name, unit)))) for name in scores
    }
    return sorted(scores.items(), key=lambda item: (-item[1], distances[item[0]]))


def is_quotient(header: str) -> bool:
    return bool(re.search(r"[a-z] ?/ ?[a-z]", re.sub(r"\(.*|\[.*|(kg|lbs?|oz|l) ?/.*", "", header.lower())))


def is_derived_from_strength(header: str) -> bool:
    """Return whether `header` names a function of strength, such as 'fc/cement' or 'log fc'."""
    words = extract_words(header)
    has_division = re.search(r"/|\bper\b", re.sub(r"(?i)(n|kgf?|lbs?) ?/|[(\[].*", "", header))
    is_scaled = has_division or patterns.RESCALED.search(words)
    return bool((is_scaled and patterns.STRENGTH.search(words)) or patterns.EFFICIENCY.search(words))


def is_concrete_measurement(words: str) -> bool:
    """Return whether `words` name a test of the concrete, as 'density of slag concrete' does."""
    tests = (patterns.OUTCOME, patterns.STRENGTH, patterns.NOT_COMPRESSIVE)
    return bool(patterns.HARDENED.search(words)) and any(pattern.search(words) for pattern in tests)


def is_non_amount(header: str, typical_value: float) -> bool:
    """Return whether `header` names a property, outcome or condition, whatever material it mentions."""
    words = extract_words(header)
    if re.search(r"density|dichte|unit w|specific", words) or is_concrete_measurement(words):
        return True
    if units.find_unit_in_header(header, units.MPA_PER_UNIT) or is_derived_from_strength(header):
        return True
    if patterns.COMPUTED.search(words):
        return True
    if units.find_unit_in_header(header, units.AMOUNT_UNITS) or words == "fm":
        return False
    if re.search(r"(?i)/ ?(kg|g|t)\b|°|[(\[][mµμ]m[)\]]", header):
        return True
    # 'Class F ash' and 'air entrainer' are materials, although 'class' and 'air' are not.
    is_labeled_amount = re.search(r"(class|type|size) \w", words) and typical_value > 55
    words = patterns.AMOUNT.sub("", patterns.MATERIAL_NAMES["admixture"].sub("", words))
    is_property = patterns.PROPERTY.search(words) and not is_labeled_amount
    return bool(is_property or patterns.OUTCOME.search(words) or patterns.CONDITION.search(words))
