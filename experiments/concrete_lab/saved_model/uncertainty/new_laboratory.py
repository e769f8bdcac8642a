"""The allowance for another laboratory, where the training rows have too few sources to measure it."""

from functools import cache
from statistics import NormalDist

import numpy as np

from concrete_lab.config.yaml_tree import read_tree
from concrete_lab.data.dataset import DatasetMetadata
from concrete_lab.saved_model.lab_correction import LabCorrection
from concrete_lab.stats.conformal import ConformalResiduals
from concrete_lab.utils.files import compute_checksum
from concrete_lab.utils.paths import BUNDLED_RECIPE_DIRECTORY, list_yaml_files

SIMULATED_LABORATORY_COUNT = 2000


def is_bundled_table(metadata: DatasetMetadata) -> bool:
    """Return whether `metadata` describes a bundled table, whose laboratories are never the user's."""
    checksums, unpinned_recipes = _read_bundled_identities()
    return metadata.checksum in checksums or (metadata.name, metadata.credit) in unpinned_recipes


@cache
def _read_bundled_identities() -> tuple[set[str], set[tuple[str, str]]]:
    """Return the checksums of the bundled tables, and the name and credit of recipes that pin none."""
    checksums, unpinned_recipes = set(), set()
    for name, path in list_yaml_files(BUNDLED_RECIPE_DIRECTORY).items():
        recipe = read_tree(path).to_python()
        if "sha256" in recipe:
            checksums.add(recipe["sha256"])
        elif "path" in recipe:
            checksums.add(compute_checksum(BUNDLED_RECIPE_DIRECTORY / recipe["path"]))
        else:
            unpinned_recipes.add((name, recipe["credit"]))
    return checksums, unpinned_recipes


def simulate_new_laboratories(residuals: ConformalResiduals, trial_mix_count: int = 0) -> ConformalResiduals:
    """Add a simulated laboratory offset to new-mix `residuals`, deterministically.

    Return one residual per simulated laboratory. Each of `trial_mix_count` trial mixes reduces the variance
    of the offset.
    """
    prior = LabCorrection.from_target(residuals.measured)
    precision = prior.between_labs**-2 + trial_mix_count * prior.within_lab**-2
    quantiles = (np.arange(SIMULATED_LABORATORY_COUNT) + 0.5) / SIMULATED_LABORATORY_COUNT
    offsets = np.array([NormalDist(0, precision**-0.5).inv_cdf(quantile) for quantile in quantiles])
    # Stratified sampling: each group keeps its weight, and is paired with offsets at random.
    indices = np.searchsorted(np.cumsum(residuals.weights), quantiles * residuals.group_count)
    sample = residuals.take(np.random.default_rng(0).permutation(indices))
    if prior.logarithmic:
        measured = sample.measured * np.exp(offsets)
    else:
        lower_limit = 0 if residuals.measured.min() >= 0 else -np.inf
        measured = np.maximum(sample.measured + offsets * prior.unit, lower_limit)
    laboratories = np.arange(SIMULATED_LABORATORY_COUNT)
    return ConformalResiduals(measured, sample.predicted, laboratories, laboratories)
