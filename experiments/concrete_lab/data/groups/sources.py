"""The source (study, lab or plant) of each row, and the groups of sources that are held out together."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.dataset import NO_SOURCE
from concrete_lab.data.groups.mixes import (
    factorize_rows,
    find_first_indices,
    merge_groups_by_code,
    renumber_labels,
)
from concrete_lab.data.readers.cell_grid import CellArray
from concrete_lab.data.readers.number_parsing import casefold_cell
from concrete_lab.data.readers.table import InputTable
from concrete_lab.utils.array_types import IntArray
from concrete_lab.utils.text import format_count, format_list, normalize_cell, strip_accents, truncate_text

UNNAMED_SOURCE = "(unnamed)"
DITTO_MARKS = frozenset(
    ["", '"', "''", "”", "〃", "ditto", "idem", "ibid", "ibid.", "same", "as above", "-do-"]
)
MAX_LISTED_MERGES = 20


def make_source_key(label: str) -> str:
    """Return a key that equates 'Kou et al. 2007' and 'kou et al , 2007', but not 'Lab 1.1' and 'Lab 11'."""
    text = strip_accents(label).casefold().replace("&", "and")
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(re.findall(r"[^\W_]+|\+", text))) or text


def read_source_labels(table: InputTable, recipe: Recipe) -> CellArray:
    """Return each row's source label, or "" if none is declared. Blank cells are forward-filled."""
    if recipe.source_blocks:
        starts = sorted(recipe.source_blocks)
        blocks = np.array([recipe.source_blocks[start] for start in starts], dtype=object)
        return blocks[np.searchsorted(starts, table.row_numbers, side="right") - 1]
    if not recipe.source:
        return np.full(len(table), "", dtype=object)
    parts = pd.DataFrame(
        {index: _parse_source_cells(table.get_column(name)) for index, name in enumerate(recipe.source)}
    )
    # Later columns, such as the year, are forward-filled only within one value of the first column.
    first_part = parts[0].ffill().fillna(UNNAMED_SOURCE)
    parts = parts.groupby(assign_source_ids(first_part.to_numpy())[0]).ffill()
    parts[0] = first_part
    texts = parts.fillna("").to_numpy()
    codes = factorize_rows(np.column_stack([pd.factorize(column)[0] for column in texts.T]))
    return np.array([" ".join(filter(None, row)) for row in texts[find_first_indices(codes)]], dtype=object)[
        codes
    ]


def _parse_source_cells(cells: CellArray) -> pd.Series[str]:
    codes, uniques = pd.factorize(cells)
    texts = [None if casefold_cell(cell) in DITTO_MARKS else normalize_cell(cell) for cell in uniques]
    return pd.Series(np.array(texts, dtype=object)[codes], dtype="str")


def assign_source_ids(labels: CellArray, known_names: Sequence[str] = ()) -> tuple[IntArray, tuple[str, ...]]:
    """Return each row's source ID, and the names: `known_names`, then new ones as first spelled."""
    names = list(known_names)
    id_by_key = {"": NO_SOURCE} | {make_source_key(name): source_id for source_id, name in enumerate(names)}
    codes, uniques = pd.factorize(labels)
    source_ids = []
    for label in uniques:
        if (key := make_source_key(label)) not in id_by_key:
            id_by_key[key] = len(names)
            names.append(label)
        source_ids.append(id_by_key[key])
    return np.array(source_ids, dtype=np.int64)[codes], tuple(names)


def group_sources(source: IntArray, mix: IntArray, recipe: Recipe) -> IntArray:
    """Return each row's source group. Sources that share a mix are merged under `merge_sources`."""
    groups, has_source = source.copy(), source != NO_SOURCE
    if has_source.any() and recipe.shared_mixes == "merge_sources":
        groups[has_source] = merge_groups_by_code(renumber_labels(source[has_source]), mix[has_source])
    return groups


def describe_source_merges(
    source: IntArray, groups: IntArray, mix: IntArray, names: Sequence[str]
) -> list[str]:
    rows = pd.DataFrame({"source": source, "group": groups, "mix": mix})
    rows = rows[source != NO_SOURCE].drop_duplicates()
    shared_rows = rows[rows.duplicated("mix", keep=False)]
    if len(shared_rows) and rows["group"].nunique() == rows["source"].nunique():
        mixes = format_count(shared_rows["mix"].nunique(), "mix")
        return [
            f"Several sources share {mixes}; while a source is held out, its mixes are dropped from training."
        ]
    notes = []
    for _, members in shared_rows.groupby("group"):
        source_list = format_list(
            f"'{truncate_text(names[source_id])}'" for source_id in members["source"].unique()
        )
        mixes = format_count(members["mix"].nunique(), "mix")
        notes.append(f"Sources {source_list} share {mixes} and are held out together.")
    if len(notes) > MAX_LISTED_MERGES:
        notes[MAX_LISTED_MERGES:] = [
            f"So are {len(notes) - MAX_LISTED_MERGES} further groups; the audit lists them."
        ]
    return notes
