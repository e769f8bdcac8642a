"""Target columns (one, or one per age) and their conversion to a specimen basis."""

import re
from dataclasses import replace

import numpy as np

from concrete_lab.config.schema.dataset import Recipe, SpecimenConfig
from concrete_lab.data.loading.columns import declare_columns, get_stated_unit, read_values
from concrete_lab.data.readers.bad_cells import parse_each
from concrete_lab.data.readers.cell_errors import BadCells, BadCellsError
from concrete_lab.data.readers.cell_grid import CellArray
from concrete_lab.data.readers.column_parsing import read_labels, read_numbers
from concrete_lab.data.readers.headers import ColumnHeader
from concrete_lab.data.readers.table import InputTable
from concrete_lab.data.units import STRENGTH_UNIT, TARGET_UNITS, get_mpa_per_unit
from concrete_lab.errors import InputError
from concrete_lab.utils.array_types import FloatArray
from concrete_lab.utils.text import format_count, format_list, format_row_ranges, make_comparison_key

NOT_STATED = "not stated"


def get_target_columns(recipe: Recipe) -> list[str]:
    return [*recipe.ages] or [recipe.target_name]


def read_target_unit(table: InputTable, recipe: Recipe) -> str:
    names = [recipe.target_name, *recipe.ages]
    return next(
        filter(None, (get_stated_unit(table, recipe, name, TARGET_UNITS) for name in names)), STRENGTH_UNIT
    )


def read_targets(table: InputTable, recipe: Recipe, names: list[str], unit: str) -> FloatArray:
    """Return the columns `names` in `unit`, flattened in the row-major order of `melt_ages`."""

    def read_target(name: str) -> FloatArray:
        column_unit = get_stated_unit(table, recipe, name, TARGET_UNITS) or unit
        factor = get_mpa_per_unit(column_unit) / get_mpa_per_unit(unit)
        return read_numbers(table, name, unit=column_unit) * factor

    try:
        return np.column_stack(parse_each(names, read_target)).ravel()
    except BadCellsError as error:
        raise BadCellsError([*error.groups, *_find_bad_inputs(table, recipe, error)]) from None


def _find_bad_inputs(table: InputTable, recipe: Recipe, error: BadCellsError) -> tuple[BadCells, ...]:
    """Return the bad inputs in the rows of `error`, which are dropped once their target is masked."""
    row_numbers = np.concatenate([group.row_numbers for group in error.groups])
    rows = table.take(np.flatnonzero(np.isin(table.row_numbers, row_numbers)))
    try:
        columns = declare_columns(table, recipe)
        read_values(rows, recipe, [column for column in columns if table.has_column(column.name)])
    except InputError as input_error:
        return input_error.groups if isinstance(input_error, BadCellsError) else ()
    return ()


def drop_unmeasured_rows(table: InputTable, target: FloatArray) -> tuple[InputTable, FloatArray]:
    """Return `table` and `target` without the rows in which `target` is NaN, noting the dropped rows."""
    indices = np.flatnonzero(~np.isnan(target))
    notes = table.notes
    if len(dropped_rows := np.setdiff1d(table.row_numbers, table.row_numbers[indices])):
        count_text = format_count(len(dropped_rows), "row")
        notes += (f"Left out {count_text} without a target ({format_row_ranges(dropped_rows)}).",)
    return replace(table.take(indices), notes=notes), target[indices]


def melt_ages(table: InputTable, recipe: Recipe, names: list[str]) -> InputTable:
    """Return `table` in long format: one row per age column in `names`, with an added age column."""
    row_indices = np.repeat(np.arange(len(table)), len(names))
    ages = np.tile([float(recipe.ages[name]) for name in names], len(table))
    return assign_column(table.take(row_indices), str(recipe.age_name), ages)


def assign_column(table: InputTable, name: str, values: FloatArray) -> InputTable:
    """Return `table` with the numeric column `name` added or replaced."""
    new_cells = values.astype(object)
    new_cells[np.isnan(values)] = ""
    if make_comparison_key(name) in map(make_comparison_key, table.column_names):
        cells = table.cells.copy()
        cells[:, table.get_column_index(name)] = new_cells
        return replace(table, cells=cells)
    return table.add_column(ColumnHeader(name, (name,)), new_cells)


def make_specimen_key(label: str) -> str:
    return re.sub(r"(?<=\d)[×*х](?=\d)", "x", make_comparison_key(label))


def read_specimen_labels(table: InputTable, specimen: SpecimenConfig) -> CellArray:
    parts = zip(*(read_labels(table, name) for name in specimen.column), strict=True)
    labels = [" ".join(filter(None, part)) or NOT_STATED for part in parts]
    first_by_key: dict[str, str] = {}
    canonical_labels = {
        label: first_by_key.setdefault(make_specimen_key(label), label) for label in dict.fromkeys(labels)
    }
    return np.array([canonical_labels[label] for label in labels], dtype=object)


def read_specimen_factors(table: InputTable, specimen: SpecimenConfig) -> FloatArray:
    """Return each row's factor to `specimen.basis`; all 1 if no basis is declared."""
    if specimen.basis is None:
        return np.ones(len(table))
    labels = read_specimen_labels(table, specimen)
    factor_by_label = {specimen.basis: 1.0} | specimen.factors
    factor_by_key = {make_specimen_key(label): factor for label, factor in factor_by_label.items()}
    factors = {label: factor_by_key.get(make_specimen_key(label)) for label in dict.fromkeys(labels)}
    if unknown_labels := [label for label, factor in factors.items() if factor is None]:
        names = format_list(f"'{label}'" for label in unknown_labels)
        problem = f"has no factor to the basis '{specimen.basis}'. Under `specimen.factors`, add {names}."
        raise table.make_cell_error(specimen.column[0], int(np.argmax(labels == unknown_labels[0])), problem)
    return np.array([factors[label] for label in labels])


def has_mixed_specimens(table: InputTable, specimen: SpecimenConfig | None) -> bool:
    """Return whether the strengths are of several geometries and are not converted to one basis."""
    return (
        specimen is not None
        and specimen.basis is None
        and len(set(read_specimen_labels(table, specimen))) > 1
    )


def resolve_specimen_basis(table: InputTable, specimen: SpecimenConfig) -> tuple[str, list[str]]:
    """Return the reference specimen of the strengths, and the notes on it."""
    labels = list(dict.fromkeys(read_specimen_labels(table, specimen)))
    if specimen.basis is not None:
        factors = format_list(f"{label} × {factor:g}" for label, factor in specimen.factors.items())
        return specimen.basis, [f"Strengths are converted to {specimen.basis}: {factors}."] if factors else []
    if len(labels) == 1:
        return labels[0], []
    basis = f"mixed specimens ({format_list(labels, 4)})"
    return basis, [f"Strengths are of {basis}, without conversion."]
