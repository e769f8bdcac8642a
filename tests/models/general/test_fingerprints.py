"""Recognition of the rows and sources that a pretrained model has seen."""

from dataclasses import replace

import numpy as np
import pytest

from concrete_lab.models.estimators.general.fingerprints import compute_training_fingerprints, find_seen_rows
from concrete_lab.models.estimators.general.inputs import Mixes

RANGES = {"cement": (260, 460), "water": (150, 200), "fly_ash": (0, 80), "slag": (0, 80)}
RANGES |= {"fine": (680, 850), "coarse": (950, 1100)}


def draw_columns(count, seed):
    random = np.random.default_rng(seed)
    return {name: random.uniform(*bounds, count).round(1) for name, bounds in RANGES.items()}


COLUMNS = draw_columns(40, 0)
TRAINING = Mixes.from_columns(COLUMNS)
FINGERPRINTS = compute_training_fingerprints(TRAINING)
UNLABELED = np.full(40, -1)


@pytest.mark.parametrize("step", [1, 5, 10])
def test_find_seen_rows_matches_rounded_copy(step):
    copy = replace(TRAINING, masses=step * np.floor(TRAINING.masses / step + 0.5))
    assert find_seen_rows(FINGERPRINTS, copy, UNLABELED).all()


@pytest.mark.parametrize("changes", [{"water": COLUMNS["water"] + 17}, {"fine": 0, "coarse": 0}])
def test_find_seen_rows_matches_copy_with_other_water_or_no_aggregates(changes):
    assert find_seen_rows(FINGERPRINTS, Mixes.from_columns(COLUMNS | changes), UNLABELED).all()


def test_find_seen_rows_extends_to_other_mixes_of_labeled_source_only():
    mixes = TRAINING.take(np.arange(1)).concatenate(Mixes.from_columns(draw_columns(3, 1)))
    assert find_seen_rows(FINGERPRINTS, mixes, np.array([0, 0, 1, 1])).tolist() == [True, True, False, False]
    assert find_seen_rows(FINGERPRINTS, mixes, UNLABELED[:4]).tolist() == [True, False, False, False]


def test_find_seen_rows_ignores_single_match_in_round_numbers():
    rounded = replace(TRAINING, masses=10 * np.rint(TRAINING.masses / 10)).take(np.arange(1))
    mixes = rounded.concatenate(Mixes.from_columns(draw_columns(39, 1)))
    assert not find_seen_rows(FINGERPRINTS, mixes, np.zeros(40, dtype=int)).any()
