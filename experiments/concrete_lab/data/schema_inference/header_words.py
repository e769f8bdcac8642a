"""Tokenization of headers, including run-together, abbreviated and misspelt words."""

import re
from functools import cache, lru_cache

from concrete_lab.data.schema_inference import header_patterns as patterns
from concrete_lab.utils.text import strip_accents

# The words whose abbreviations and misspellings are recognized.
CORE_WORDS = (
    "compressive", "strength", "cement", "superplasticizer", "silica", "aggregate", "recycled", "coarse",
    "tensile", "flexural", "limestone", "metakaolin", "reference", "temperature", "water", "gravel", "sand",
    "slag", "fine", "fume", "admixture", "content", "curing", "slump", "density", "furnace", "source",
    "binder", "flyash", "absorption", "replacement", "laboratory", "dosage",
)  # fmt: skip
MAX_WORD_LENGTH = 40
_GENERATED_LETTERS = re.compile(r"^column [A-Z]{1,3}$| \[[A-Z]{1,3}\]$")
_UNIT_WORDS = re.compile(
    r"\b(kg|lbs?|l|ml|g|oz|gal) (in a )?(m|yd) 3( mixture)?\b|\bkg(m 3)?\b|\bcomponent \d\b"
)
_PATTERNS = [
    pattern
    for pattern in (*patterns.MATERIAL_NAMES.values(), *vars(patterns).values())
    if isinstance(pattern, re.Pattern) and pattern.pattern.startswith("(?<![a-z])")
]


def strip_column_letters(header: str) -> str:
    """Return `header` without the letters that the reader generates for a duplicate or empty header."""
    return _GENERATED_LETTERS.sub("", header)


@lru_cache(maxsize=4096)
def normalize_header(header: str) -> str:
    """Return `header` as lowercase unaccented words: 'FlyAsh_kg/m³' -> 'fly ash kg m 3', 'C.A.' -> 'ca'."""
    text = strip_accents(strip_column_letters(header).replace("ı", "i").replace("ł", "l"))
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[a-z])(?=[MG]Pa)", " ", text)
    text = re.sub(r"['’′]|(?<=\b[a-z])\.(?=[a-z]\b)", "", text.casefold())
    return " ".join(map(_resolve_word, re.findall(r"[^\W\d_]+|\d+|[%#]", text)))


def extract_words(header: str) -> str:
    """Return the normalized `header` without its amount unit."""
    return " ".join(_UNIT_WORDS.sub(" ", normalize_header(header)).split())


def extract_stem(header: str) -> str:
    """Return `extract_words` of `header` up to its first bracket."""
    return extract_words(re.sub(r"[(\[].*", "", header)) or extract_words(header)


def find_unmatched_words(words: str, *word_patterns: re.Pattern[str]) -> list[str]:
    """Return the alphabetic words of `words` that no match of `word_patterns` overlaps."""
    spans = [match.span() for pattern in word_patterns for match in pattern.finditer(words)]
    return [
        word[0]
        for word in re.finditer(r"[^\W\d]+", words)
        if not any(start < word.end() and word.start() < end for start, end in spans)
    ]


@cache
def _get_lexicon() -> frozenset[str]:
    sources = " ".join(re.sub(r"\\.|\[[^\]]*\]", " ", pattern.pattern) for pattern in _PATTERNS)
    return frozenset([*re.findall(r"[a-z]{3,}", sources), *CORE_WORDS, "kg"])


@lru_cache(maxsize=4096)
def _resolve_word(word: str) -> str:
    if not (word.isascii() and word.isalpha() and 3 <= len(word) <= MAX_WORD_LENGTH):
        return word
    if word in _get_lexicon():
        return word
    if corrected := next((term for term in CORE_WORDS if _is_misspelling(word, term)), None):
        return corrected
    expansions = [term for term in CORE_WORDS if _is_abbreviation(word, term)]
    is_known = _matches_vocabulary(word)
    if expansions:
        return expansions[0] if len(expansions) == 1 and not is_known else word
    # A short final part of a known word is an inflection; a long one makes a compound, as in 'coarseaggsize'.
    parts = _split_word(word)
    return " ".join(parts) if parts and (len(parts[-1]) > 3 or parts[-1] == "kg" or not is_known) else word


def _matches_vocabulary(word: str) -> bool:
    return any(pattern.search(word) for pattern in _PATTERNS)


@lru_cache(maxsize=4096)
def _split_word(word: str) -> tuple[str, ...]:
    """Return `word` as a sequence of lexicon words, longest first; () if there is none."""
    if word in _get_lexicon():
        return (word,)
    for index in range(len(word) - 2, 2, -1):
        if word[:index] in _get_lexicon() and (remainder := _split_word(word[index:])):
            return (word[:index], *remainder)
    return ()


def _is_misspelling(word: str, term: str) -> bool:
    """Return whether one edit turns `word` into `term`. Below 6 letters, substitutions give other words."""
    if word[0] != term[0] or abs(len(word) - len(term)) > 1 or len(word) < 4:
        return False
    index = next((i for i, pair in enumerate(zip(word, term, strict=False)) if pair[0] != pair[1]), None)
    if index is None:
        return len(term) > 4
    left, right = word[index:], term[index:]
    is_transposed = left[1::-1] == right[:2] and left[2:] == right[2:]
    is_substituted = len(term) > 5 and left[1:] == right[1:]
    return is_transposed or is_substituted or (len(term) > 4 and (left[1:] == right or left == right[1:]))


def _is_abbreviation(word: str, term: str) -> bool:
    return term.startswith(word) or word == term[0] + re.sub("[aeiou]", "", term[1:])
