"""Refinement of an inferred recipe on the loaded data, and writing it as a config."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from concrete_lab.data.audit.findings import count_distinct_per_group
from concrete_lab.data.dataset import Dataset
from concrete_lab.data.groups.mix_tolerance import find_loose_rows, select_mix_tolerance
from concrete_lab.data.schema_inference.column_profile import filter_by_role
from concrete_lab.data.schema_inference.config_template import MIN_GROUP_COUNT, render_config
from concrete_lab.data.schema_inference.infer_recipe import InferredRecipe
from concrete_lab.errors import InputError
from concrete_lab.utils.files import write_atomically
from concrete_lab.utils.text import format_count

MIN_EXCLUSIVE_MIX_COUNT = 3


@dataclass(frozen=True)
class InitResult:
    path: Path  # of the config
    inferred: InferredRecipe
    data: Dataset


def write_config(inferred: InferredRecipe, output_path: Path) -> InitResult:
    """Write the config to the new file `output_path`, even if loading fails: `corrections` belong in it."""
    data: Dataset | None
    error: InputError | None
    try:
        inferred, data, error = _refine_recipe(inferred)
    except InputError as load_error:
        data, error = None, load_error
    _write_new_file(render_config(inferred, data, output_path), output_path)
    if error or data is None:
        raise InputError(f"{error} {output_path} was written, and will run once this is corrected.") from None
    return InitResult(output_path, inferred, data)


def _write_new_file(text: str, path: Path) -> None:
    write_atomically(path, text.encode(errors="backslashreplace"), overwrite=False)


def _refine_recipe(inferred: InferredRecipe) -> tuple[InferredRecipe, Dataset, InputError | None]:
    """Add `mix_tolerance` and `shared_mixes` if the data requires them. Bad cells count as missing."""
    data, error = inferred.load_valid_cells()
    if codes := filter_by_role(inferred.profiles, "mix_id"):
        if loose_count := int(find_loose_rows(data, data.mix).sum()):
            reason = (
                f"taken to be a mix code, but the amounts contradict it in {format_count(loose_count, 'row')}"
            )
            codes[0].assign_role("mix_id", reason, "no role, if the codes are reused")
    elif tolerance := data.metadata.batch_tolerance or select_mix_tolerance(data):
        inferred = _add_settings(inferred, mix_tolerance=tolerance)
        data = inferred.load_valid_cells()[0]
    group_count = len(np.unique(data.source_group))
    if data.has_sources and group_count < MIN_GROUP_COUNT <= _count_independent_sources(data):
        inferred = _add_settings(inferred, shared_mixes="drop_from_training")
        data = inferred.load_valid_cells()[0]
    return inferred, data, error


def _add_settings(inferred: InferredRecipe, **settings: object) -> InferredRecipe:
    return replace(inferred, extra_settings=inferred.extra_settings | settings)


def _count_independent_sources(data: Dataset) -> int:
    """Count the sources with at least `MIN_EXCLUSIVE_MIX_COUNT` mixes that no other source has."""
    is_exclusive = count_distinct_per_group(data.mix, data.source) == 1
    sources = np.unique(np.column_stack([data.source, data.mix])[is_exclusive], axis=0)[:, 0]
    return int(np.count_nonzero(np.bincount(sources) >= MIN_EXCLUSIVE_MIX_COUNT))
