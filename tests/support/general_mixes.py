"""Seeded mixes of one cubic metre and a laboratory's results, for tests of the shipped model."""

import numpy as np
import pandas as pd

from concrete_lab.data.materials import MATERIALS
from concrete_lab.saved_model.general_state import COLUMNS


def make_mixes(count, seed=0, age=28):
    rng = np.random.default_rng(seed)
    binder, water = rng.uniform(300, 460, count), rng.uniform(155, 200, count)
    slag = binder * rng.choice([0, 0.3], count)
    paste = {"cement": binder - slag, "slag": slag, "water": water, "superplasticizer": (200 - water) / 8}
    aggregate = 2660 * (0.98 - sum(mass / MATERIALS[name].density for name, mass in paste.items()))
    frame = pd.DataFrame(paste | {"fine": 0.43 * aggregate, "coarse": 0.57 * aggregate, "age": age})
    return frame.round(1).reindex(columns=[column.name for column in COLUMNS], fill_value=0.0)


def add_strength(mixes, level=1.0):
    """Return `mixes` with strengths by Abrams' law and the age curve of EN 1992, times `level`."""
    ratio = mixes["water"] / (mixes["cement"] + 0.9 * mixes["slag"])
    growth = np.exp(0.25 * (1 - np.sqrt(28 / mixes["age"])))
    return mixes.assign(strength=(level * 135 / 12**ratio * growth).round(1))
