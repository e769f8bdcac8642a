"""Alignment of an external test set with the columns and units of the training dataset."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.dataset import NO_SOURCE, Column, Dataset
from concrete_lab.data.groups.mixes import NO_CODE, assign_mix_ids, merge_groups_by_code
from concrete_lab.data.groups.republished import find_republished_pairs, merge_paired_mixes
from concrete_lab.data.groups.sources import assign_source_ids, group_sources
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.data.units import MPA_PER_UNIT, get_mpa_per_unit
from concrete_lab.errors import InputError
from concrete_lab.utils.array_types import FloatArray, IntArray
from concrete_lab.utils.text import format_list, format_row_ranges, make_comparison_key, make_label_key


def append_external_test_set(dataset: Dataset, recipe: Recipe) -> Dataset:
    """Append the rows of `recipe` to `dataset`. A mix or source that occurs in both gets one ID."""
    external = load_dataset(recipe)
    values, notes = _align_columns(dataset, external)
    source, source_names = _align_sources(dataset, external)
    external = replace(
        external,
        values=values,
        target=external.target * _get_target_conversion_factor(dataset, external),
        sample=external.sample + dataset.sample.max(),
        mix=external.mix + dataset.mix.max() + 1,
        source=source,
    )
    combined = dataset.concatenate(external)
    tolerance = max(recipe.mix_tolerance, dataset.metadata.batch_tolerance, external.metadata.batch_tolerance)
    mix = assign_mix_ids(combined.values, combined.columns, tolerance, combined.mix)
    if len(pairs := find_republished_pairs(replace(combined, mix=mix), recipe.mix_tolerance)):
        mix = merge_paired_mixes(mix, pairs)
        if len(row_numbers := np.unique(combined.row[pairs[pairs >= len(dataset)]])):
            notes.append(
                f"Rows {format_row_ranges(row_numbers)} are republished tests; each joins its original's mix."
            )
    groups = group_sources(combined.source, mix, recipe)
    if dataset.has_sources:
        training_groups = np.concatenate([dataset.source_group, np.full(len(external), NO_CODE)])
        has_source = groups != NO_SOURCE
        groups[has_source] = merge_groups_by_code(groups[has_source], training_groups[has_source])
    if dataset.metadata.basis != external.metadata.basis:
        training_basis, external_basis = (
            metadata.basis or "an unstated specimen" for metadata in (dataset.metadata, external.metadata)
        )
        notes.append(f"Its strengths are on {external_basis}, and the training table's on {training_basis}.")
    notes = [f"External set {external.metadata.name}: {note}" for note in (*external.metadata.notes, *notes)]
    metadata = replace(dataset.metadata, source_names=source_names, notes=(*dataset.metadata.notes, *notes))
    return replace(combined, mix=mix, source_group=groups, metadata=metadata)


def _get_target_conversion_factor(training: Dataset, external: Dataset) -> float:
    training_unit, external_unit = training.metadata.target_unit, external.metadata.target_unit
    if training_unit != external_unit and not {training_unit, external_unit} <= MPA_PER_UNIT.keys():
        raise InputError(
            f"The external set {external.metadata.name} has its target in {external_unit}, "
            f"not in {training_unit}."
        )
    return get_mpa_per_unit(external_unit) / get_mpa_per_unit(training_unit)


def _align_sources(training: Dataset, external: Dataset) -> tuple[IntArray, tuple[str, ...]]:
    # Inferred labels, such as S1, are unique only within their table.
    is_inferred = training.metadata.sources_inferred or external.metadata.sources_inferred
    prefix = f"{external.metadata.name} " if is_inferred else ""
    names = [prefix + name for name in external.metadata.source_names]
    default_name = external.metadata.name if training.has_sources else ""
    labels = np.array([*names, default_name], dtype=object)[external.source]
    return assign_source_ids(labels, training.metadata.source_names)


def _align_columns(training: Dataset, external: Dataset) -> tuple[FloatArray, list[str]]:
    external_values = external.to_dict()
    unmatched = list(external.columns)
    matches: dict[Column, list[Column]] = {}
    rules: list[Callable[[Column, Column], bool]] = [_has_same_name, _has_same_quantity]
    for rule in rules:
        for column in training.columns:
            if column not in matches and (
                matched := [candidate for candidate in unmatched if rule(column, candidate)]
            ):
                matches[column] = matched
                unmatched = [candidate for candidate in unmatched if candidate not in matched]
    notes: list[str] = []
    columns = []
    for column in training.columns:
        matched = matches.get(column, [])
        if column.categories is not None and matched and matched[0].categories is not None:
            columns.append(
                _recode_categories(external_values[matched[0].name], matched[0].categories, column, notes)
            )
        elif matched and column.categories is None and matched[0].categories is None:
            columns.append(np.sum([external_values[candidate.name] for candidate in matched], axis=0))
        elif not matched and column.material and column.material.kind not in ("cement", "water"):
            notes.append(f"It has no '{column.name}', which is taken as none added.")
            columns.append(np.zeros(len(external)))
        else:
            kind = "labels" if column.categories else "numbers"
            raise InputError(
                f"The external set {external.metadata.name} has no column of {kind} for '{column.name}'. "
                f"Declare one with that name or material; it has {format_list(external.column_names, 30)}."
            )
    if ignored_names := [
        f"'{candidate.name}'"
        for candidate in unmatched
        if np.nan_to_num(external_values[candidate.name]).any()
    ]:
        notes.append(f"The training table has no {format_list(ignored_names)}, so the models do not see it.")
    return np.column_stack(columns), notes


def _get_material_name(column: Column) -> str | None:
    return column.material.name if column.material else None


def _has_same_name(left: Column, right: Column) -> bool:
    """Compare the materials too, since 'FA' may be fly ash in one table and fine aggregate in another."""
    is_same_material = _get_material_name(left) == _get_material_name(right)
    return is_same_material and make_comparison_key(left.name) == make_comparison_key(right.name)


def _has_same_quantity(left: Column, right: Column) -> bool:
    return (
        left.role == right.role
        and left.role in ("constituent", "age")
        and _get_material_name(left) == _get_material_name(right)
    )


def _recode_categories(
    codes: FloatArray, labels: tuple[str, ...], column: Column, notes: list[str]
) -> FloatArray:
    code_by_key = {make_label_key(label): code for code, label in enumerate(column.categories or ())}
    if unseen_labels := [label for label in labels if make_label_key(label) not in code_by_key]:
        notes.append(
            f"The training table has no {format_list(unseen_labels)} in '{column.name}', "
            "so these count as missing."
        )
    lookup = np.array([*(code_by_key.get(make_label_key(label), np.nan) for label in labels), np.nan])
    return lookup[np.nan_to_num(codes, nan=-1).astype(int)]
