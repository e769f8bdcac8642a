"""The recipe keys `labels`, `pairs` and `replicates`, which rewrite columns and derive new ones."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from concrete_lab.config.schema.dataset import DerivedColumnOptions, Recipe
from concrete_lab.data import units
from concrete_lab.data.loading.columns import attach_config_key, get_header_unit, get_stated_unit
from concrete_lab.data.loading.type_columns import read_type_labels
from concrete_lab.data.materials import resolve_materials
from concrete_lab.data.readers.bad_cells import parse_each
from concrete_lab.data.readers.cell_grid import CellArray
from concrete_lab.data.readers.column_parsing import read_numbers
from concrete_lab.data.readers.headers import ColumnHeader
from concrete_lab.data.readers.number_parsing import MASKED_CELL
from concrete_lab.data.readers.table import InputTable
from concrete_lab.errors import InputError
from concrete_lab.utils.array_types import BoolArray, FloatArray
from concrete_lab.utils.text import format_count, format_list, make_label_key, make_name_key, normalize_cell

MAX_PAIR_LABEL_COUNT = 200
OPTIONAL_CLASSES = ("addition", "admixture", "fibre", "other")


def check_derivation_columns(table: InputTable, recipe: Recipe) -> None:
    """Check that `table` has every column that `labels`, `pairs` and `replicates` name."""
    names_by_key = {
        **{("labels", name): (name,) for name in recipe.labels},
        **{("pairs", name): (name, amount_name) for name, amount_name in recipe.pairs.items()},
        **{("replicates", name): names for name, names in recipe.replicates.items()},
    }
    for keys, names in names_by_key.items():
        with attach_config_key(*keys):
            for name in names:
                table.get_column_index(name)


def derive_columns(table: InputTable, options: DerivedColumnOptions) -> InputTable:
    """Apply `labels`, and add the columns of `pairs` and `replicates` whose source columns `table` has."""
    for name in filter(table.has_column, options.labels):
        table = _map_labels(table, name, options)
    table = _spread_pairs(table, options)
    for name, specimen_names in options.replicates.items():
        if present_names := [*filter(table.has_column, specimen_names)]:
            table = _average_replicates(table, name, present_names, options)
    return table


def list_pair_labels(table: InputTable, pairs: Mapping[str, str]) -> list[str]:
    """Return the names of the columns that `pairs` (type column: amount column) derive from `table`."""
    derived = _spread_pairs(table, DerivedColumnOptions(pairs=dict(pairs)))
    return derived.column_names[len(table.headers) :]


def add_absent_labels(table: InputTable, recipe: Recipe) -> InputTable:
    """Add a column of zeros for each material of `recipe` that no type column of new mixes names."""
    if not any(map(table.has_column, recipe.pairs)):
        return table
    materials = resolve_materials(recipe)
    derived_keys = {make_name_key(header.name) for header in table.headers if header.is_derived}
    classes = {
        *OPTIONAL_CLASSES,
        *(material.kind for name, material in materials.items() if make_name_key(name) in derived_keys),
    }
    names = [name for name in materials if materials[name].kind in classes and not table.has_column(name)]
    zeros = np.where(_find_filled_rows(table, recipe), np.array(0.0, dtype=object), "")
    for name in names:
        table = _add_column(table, name, "", zeros)
    return (
        table.add_note(f"No row names {format_list(map(repr, names), 20)}: taken as 0.") if names else table
    )


def _map_labels(table: InputTable, name: str, options: DerivedColumnOptions) -> InputTable:
    replacement_by_key = {make_label_key(label): value for label, value in options.labels[name].items()}
    codes, uniques = pd.factorize(table.get_column(name))
    changes = []
    for code, count in enumerate(np.bincount(codes).tolist()):
        if (key := make_label_key(text := normalize_cell(uniques[code]))) in replacement_by_key:
            value = replacement_by_key[key]
            uniques[code] = "n/a" if value is None else value
            changes.append(f"'{text}' as '{normalize_cell(uniques[code])}' ({format_count(count, 'row')})")
    if not changes:
        return table
    cells = table.cells.copy()
    cells[:, table.get_column_index(name)] = uniques[codes]
    return replace(table, cells=cells).add_note(f"In '{name}', read {format_list(changes)}.")


def _get_present_pairs(table: InputTable, options: DerivedColumnOptions) -> list[tuple[str, str]]:
    """Return the pairs of which `table` has a column. Reading the other column fails if it is absent."""
    return [pair for pair in options.pairs.items() if any(map(table.has_column, pair))]


def _find_filled_rows(table: InputTable, options: DerivedColumnOptions) -> BoolArray:
    columns = [table.get_column(name) for pair in _get_present_pairs(table, options) for name in pair]
    return (np.column_stack(columns) != "").any(axis=1)


def _spread_pairs(table: InputTable, options: DerivedColumnOptions) -> InputTable:
    """Add a column for each label of the type columns, with the sum of the amounts beside that label."""
    pairs = _get_present_pairs(table, options)
    if not pairs:
        return table
    entries = [
        (type_name, amount_name, str(label), indices)
        for type_name, amount_name in pairs
        for label, indices in pd.Series(0, read_type_labels(table, type_name))
        .groupby(level=0)
        .indices.items()
    ]
    if len(entries) > MAX_PAIR_LABEL_COUNT:
        raise InputError(
            f"{table.origin}: the type columns of `pairs` have {len(entries):,} labels, and the limit is "
            f"{MAX_PAIR_LABEL_COUNT}. Merge them with `labels`."
        )
    results = parse_each(entries, lambda entry: _read_amounts(table.take(entry[3]), options, *entry[:3]))
    columns: dict[str, tuple[str, str, FloatArray]] = {}
    for (_, amount_name, label, indices), (name, amounts) in zip(entries, results, strict=True):
        if name and (label or amounts.any() or isinstance(options, Recipe)):
            unit = get_header_unit(table, amount_name, units.AMOUNT_UNITS) or ""
            unit = unit or ("%" if "%" in table.get_header_text(amount_name) else "")
            _, first_unit, total = columns.setdefault(_make_key(name), (name, unit, np.zeros(len(table))))
            if (first_unit or units.MASS_UNIT) != (unit or units.MASS_UNIT):
                raise InputError(
                    f"{table.origin}: '{name}' has amounts in {first_unit or units.MASS_UNIT} and in "
                    f"{unit or units.MASS_UNIT}. Give it another name in one type column with `labels`."
                )
            total[indices] += amounts
    is_filled = _find_filled_rows(table, options)
    for name, unit, total in columns.values():
        # Rows with empty pairs stay blank, so that `fill_down` recognizes them.
        cells = np.where(np.isnan(total), "n/a", np.where(is_filled, total.astype(object), ""))
        table = _add_column(table, name, unit, cells)
    return table


def _make_key(label: str) -> str:
    return make_name_key(make_label_key(label))


def _read_amounts(
    rows: InputTable, options: DerivedColumnOptions, type_name: str, amount_name: str, label: str
) -> tuple[str, FloatArray]:
    """Return the derived column's name ("" if it is not an input), and the amounts of `label` in `rows`."""
    name = label or f"unnamed {type_name}"
    if isinstance(options, Recipe):
        name = {_make_key(declared): declared for declared in options.input_names}.get(_make_key(name), "")
    unit = _get_declared_unit(rows, options, name, units.AMOUNT_UNITS)
    unit = unit or get_header_unit(rows, amount_name, units.AMOUNT_UNITS) or ""
    amounts = read_numbers(rows, amount_name, blank_value=0.0, unit=unit or units.MASS_UNIT)
    if (is_negative := amounts < 0).any():
        raise rows.make_bad_cells_error(amount_name, is_negative, "is negative.")
    if label:
        amounts[rows.get_column(amount_name) == ""] = np.nan
    else:
        amounts = np.nan_to_num(amounts)  # 'n/a' beside no type means that nothing was added
    if not name and (is_used := (amounts != 0) & (rows.get_column(type_name) != MASKED_CELL)).any():
        if label:
            problem = "is not a declared input. Declare it under `constituents`, or rename it with `labels`."
            raise rows.make_bad_cells_error(type_name, is_used, problem)
        problem = f"has no type in '{type_name}'. Add one, or declare the constituent 'unnamed {type_name}'."
        raise rows.make_bad_cells_error(amount_name, is_used, problem)
    return name, amounts


def _get_declared_unit(
    table: InputTable, options: DerivedColumnOptions, name: str, valid_units: tuple[str, ...]
) -> str | None:
    return get_stated_unit(table, options, name, valid_units) if isinstance(options, Recipe) else None


def _average_replicates(
    table: InputTable, name: str, specimen_names: list[str], options: DerivedColumnOptions
) -> InputTable:
    header_units = {get_header_unit(table, specimen, units.TARGET_UNITS) for specimen in specimen_names}
    if len(header_units := header_units - {None}) > 1:
        raise InputError(f"{table.origin}: the `replicates` of '{name}' differ in unit. Use one unit.")
    header_unit = next(iter(header_units), None) or ""
    unit = _get_declared_unit(table, options, name, units.TARGET_UNITS) or header_unit or units.STRENGTH_UNIT
    columns = parse_each(specimen_names, lambda specimen: read_numbers(table, specimen, unit=unit))
    mean = pd.DataFrame(np.column_stack(columns)).mean(axis=1).to_numpy()
    table = _add_column(table, name, header_unit, np.where(np.isnan(mean), "", mean.astype(object)))
    return table.add_note(f"'{name}' is the mean of {format_list(map(repr, specimen_names))}.")


def _add_column(table: InputTable, name: str, unit: str, cells: CellArray) -> InputTable:
    if make_name_key(name) in map(make_name_key, table.column_names):
        raise InputError(
            f"{table.origin} has a column '{name}', and `pairs` or `replicates` derive another of that name. "
            "Rename or remove one of them."
        )
    levels = (f"({unit})", name) if unit else (name,)
    return table.add_column(ColumnHeader(name, levels, is_derived=True), cells)
