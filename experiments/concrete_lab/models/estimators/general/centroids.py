"""Centroids of the training mixes, which describe their distribution without containing any of them."""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from concrete_lab.models.estimators.general.inputs import MATERIALS, Mixes
from concrete_lab.models.estimators.monotone.kernels import find_unique_rows, group_indices
from concrete_lab.models.estimators.monotone.state import decode_state, encode_state
from concrete_lab.utils.array_types import FloatArray

CENTROIDS_PATH = Path(__file__).with_name("centroids.json")
MIN_CLUSTER_SIZE = 8  # distinct mixes


def compute_centroids(mixes: Mixes) -> Mixes:
    """Return the means of clusters of at least `MIN_CLUSTER_SIZE` distinct mixes, at 28 days.

    A cluster's mixes contain the same materials, so that a centroid is a realistic mix. A rarer combination
    of materials has no centroid.
    """
    masses = mixes.masses[np.unique(mixes.compute_mix_labels(), return_index=True)[1]]
    # The mean dosage must include the mixes that need no superplasticizer.
    is_present = np.delete(masses, MATERIALS.index("superplasticizer"), axis=1) > 0
    scale: FloatArray = np.array(
        [column[column > 0].std() if (column > 0).any() else 0.0 for column in masses.T]
    )
    centroids = [
        cluster.mean(axis=0).round(1)
        for indices in group_indices(find_unique_rows(is_present.astype(float))[1]).values()
        for cluster in _split_clusters(masses[indices], np.maximum(scale, 1.0))
    ]
    return Mixes.from_columns(dict(zip(MATERIALS, np.transpose(centroids), strict=True)))


def _split_clusters(masses: FloatArray, scale: FloatArray) -> Iterator[FloatArray]:
    """Split `masses` recursively at the median of the material with the largest scaled variance."""
    if len(masses) >= 2 * MIN_CLUSTER_SIZE:
        column = np.nan_to_num(masses / scale).var(axis=0).argmax()
        for half in np.array_split(masses[np.argsort(masses[:, column], kind="stable")], 2):
            yield from _split_clusters(half, scale)
    elif len(masses) >= MIN_CLUSTER_SIZE:
        yield masses


def write_centroids(mixes: Mixes, path: Path = CENTROIDS_PATH) -> None:
    path.write_text(json.dumps(encode_state(compute_centroids(mixes))) + "\n", encoding="utf-8")


@cache
def load_centroids() -> Mixes:
    """Return the centroids that ship with the package."""
    return decode_state(Mixes, json.loads(CENTROIDS_PATH.read_text(encoding="utf-8")))
