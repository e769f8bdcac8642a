"""Recognition of the source column in new mixes, for a model whose recipe declares none."""

from collections.abc import Iterable

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.dataset import Dataset
from concrete_lab.data.schema_inference.header_patterns import SOURCE, SOURCE_QUALIFIER
from concrete_lab.data.schema_inference.header_words import find_unmatched_words, normalize_header
from concrete_lab.utils.text import make_name_key


def find_source_columns(headers: Iterable[str], recipe: Recipe, dataset: Dataset) -> list[str]:
    """Return `recipe.source`, or else one source header that is neither an input nor the mix ID."""
    if recipe.source:
        return list(recipe.source)
    reserved_keys = {*map(make_name_key, (*dataset.column_names, recipe.mix_id or ""))}
    candidates = [
        header
        for header in headers
        if make_name_key(header) not in reserved_keys
        and SOURCE.search(words := normalize_header(header))
        and not find_unmatched_words(words, SOURCE, SOURCE_QUALIFIER)
    ]
    # 'Laboratory' takes precedence over 'Reference', which may identify a sample.
    return sorted(candidates, key=lambda header: not header.casefold().startswith(("lab", "plant")))[:1]
