"""Overlapping compilations as one training table, with shared sources joined and copies counted once."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from concrete_lab.models.estimators.general.inputs import Mixes
from concrete_lab.models.estimators.monotone.kernels import group_indices
from concrete_lab.utils.array_types import FloatArray, IntArray

MASS_TOLERANCE = 1.5  # kg/m³; compilers round masses differently
STRENGTH_TOLERANCE = 0.06  # MPa
MIN_SHARED_RESULTS = 3  # equal results at equal cement and age that identify a study
MIN_SHARED_FRACTION = 0.25  # of the smaller source's rows, since large sources share results by chance


@dataclass(frozen=True, eq=False)
class Compilation:
    mixes: Mixes
    strength: FloatArray  # MPa, converted to an unrecorded specimen
    source: IntArray


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows of all compilations, including copies."""

    names: tuple[str, ...]
    mixes: Mixes
    strength: FloatArray
    compilation: IntArray  # index into `names`
    source: IntArray  # unique across compilations
    group: IntArray  # sources that share mixes or results, which are held out together
    original: IntArray  # rows with the same value are copies of one result

    def take(self, indices: IntArray) -> Pool:
        labels = (self.compilation, self.source, self.group, self.original)
        return Pool(
            self.names, self.mixes.take(indices), self.strength[indices], *(a[indices] for a in labels)
        )

    def drop_copies(self) -> Pool:
        return self.take(np.sort(np.unique(self.original, return_index=True)[1]))

    def drop_overlapping_sources(self) -> Pool:
        """Keep each group's rows from the compilation that has most, so that a study counts once.

        Compilations transcribe one study with different water, specimen conversions and rounding, so
        their rows cannot be matched one by one.
        """
        counts = np.zeros((self.group.max() + 1, len(self.names)))
        np.add.at(counts, (self.group, self.compilation), 1)
        return self.take(np.flatnonzero(self.compilation == counts.argmax(axis=1)[self.group]))


def _find_close_pairs(table: FloatArray) -> IntArray:
    return KDTree(table).query_pairs(1.0, p=np.inf, output_type="ndarray")


def _label_components(pairs: IntArray, count: int) -> IntArray:
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def build_pool(compilations: Mapping[str, Compilation]) -> Pool:
    """Concatenate `compilations`, and label joined sources and copied results."""
    parts = list(compilations.values())
    mixes = reduce(Mixes.concatenate, (part.mixes for part in parts))
    strength = np.concatenate([part.strength for part in parts])
    compilation = np.repeat(np.arange(len(parts)), [len(part.mixes) for part in parts])
    labels = np.column_stack([compilation, np.concatenate([part.source for part in parts])])
    source = np.unique(labels, axis=0, return_inverse=True)[1]
    masses = mixes.summarize_masses() / MASS_TOLERANCE
    results = np.column_stack([2 * mixes.age, strength / STRENGTH_TOLERANCE])
    copies = _find_close_pairs(np.column_stack([masses, results]))
    # Water is left out, because one compilation gives total water where another gives effective water.
    # Without aggregate masses, unrelated studies have equal mixes.
    complete = np.flatnonzero(masses[:, 3] + masses[:, 4] > 0)
    same_mix = source[complete[_find_close_pairs(masses[complete, 1:])]]
    matches = _find_close_pairs(np.column_stack([masses[:, 1], results]))
    links, counts = np.unique(np.sort(source[matches], axis=1), axis=0, return_counts=True)
    smaller_size = np.bincount(source)[links].min(axis=1)
    same_results = links[counts >= np.maximum(MIN_SHARED_RESULTS, MIN_SHARED_FRACTION * smaller_size)]
    group = _label_components(np.concatenate([same_mix, same_results]), int(source.max()) + 1)[source]
    original = _label_components(copies[group[copies[:, 0]] == group[copies[:, 1]]], len(strength))
    return Pool(tuple(compilations), mixes, strength, compilation, source, group, original)


def split_blocks(pool: Pool, max_size: int) -> list[IntArray]:
    """Return the rows of each source, a large one split between mixes in file order."""
    mix, blocks = pool.mixes.compute_mix_labels(), []
    for rows in group_indices(pool.source).values():
        _, first, inverse = np.unique(mix[rows], return_index=True, return_inverse=True)
        start = np.searchsorted(np.sort(first[inverse]), first[inverse])
        block_count = -(-len(rows) // max_size)
        blocks += [rows[part] for part in group_indices(start * block_count // len(rows)).values()]
    return blocks


def assign_folds(group: IntArray, fold_count: int, seed: int) -> IntArray:
    """Return each row's fold; a group lies in one fold."""
    names, inverse = np.unique(group, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(names))[inverse] % fold_count
