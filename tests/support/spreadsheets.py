"""Synthetic concrete tables, and helpers that write and load them."""

import csv

import numpy as np

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.loading.loader import load_dataset

LB_YD3_PER_KG_M3 = 1.68556
PSI_PER_MPA = 145.038


def make_lab_columns(mix_count=40, ages=(7, 28, 90), seed=0):
    """Return synthetic laboratory columns by name, with one row per mix and age."""
    rng = np.random.default_rng(seed)
    row_count = mix_count * len(ages)
    mix, age = np.repeat(np.arange(mix_count), len(ages)), np.tile(ages, mix_count)

    def draw_values(low, high, nonzero_fraction=1.0, digits=0):
        values = rng.uniform(low, high, mix_count)
        return np.where(rng.random(mix_count) < nonzero_fraction, values, 0).round(digits)[mix]

    ash, slag, fume = draw_values(40, 140, 0.6), draw_values(60, 190, 0.5), draw_values(15, 45, 0.4)
    binder = draw_values(400, 520)
    water, sand, recycled = draw_values(150, 205), draw_values(640, 860), draw_values(150, 500, 0.5)
    coarse = 2370 - binder - water - sand - recycled + draw_values(-25, 25)
    mature_strength = 125 / 14 ** (water / (binder - 0.4 * ash))
    strength = (mature_strength * age / (4 + 0.85 * age) + rng.normal(0, 1.5, row_count)).round(1)
    cast_dates = np.datetime64("2023-01-09") + np.timedelta64(6, "D") * mix
    columns = {
        "cement": binder - ash - slag - fume, "ash": ash, "slag": slag, "fume": fume, "binder": binder,
        "water": water, "sand": sand, "coarse": coarse, "recycled": recycled,
        "dose": draw_values(1, 9, 0.8, 2), "fibre": draw_values(20, 80, 0.4),
        "activator": draw_values(50, 130),
        "ratio": (water / binder).round(3), "percent": rng.choice([0, 25, 50, 100], mix_count)[mix],
        "ash_percent": (100 * ash / binder).round(1), "dose_percent": draw_values(0.3, 1.8, 0.8, 2),
        "age": age, "hours": age * 24, "strength": strength, "ksi": (strength * PSI_PER_MPA / 1000).round(2),
        "psi": (strength * PSI_PER_MPA).round(),
        "replicate": (strength + rng.normal(0, 1, row_count)).round(1),
        "early": (0.7 * strength + rng.normal(0, 1, row_count)).round(1), "kn": (strength * 22.5).round(),
        "tensile": (0.3 * strength ** (2 / 3) + rng.normal(0, 0.3, row_count)).round(2),
        "grade": rng.choice([25, 30, 40], mix_count)[mix], "slump": draw_values(50, 220),
        "air": draw_values(1, 6, 1, 1),
        "density": draw_values(2280, 2450), "warmth": rng.choice([20, 23, 40, 60], mix_count)[mix],
        "size": rng.choice([10, 16, 20], mix_count)[mix], "absorption": draw_values(0.5, 7, 1, 1),
        "number": np.arange(1, row_count + 1), "ticket": 48000 + np.cumsum(rng.integers(1, 9, row_count)),
        "mix_number": mix + 1, "year": 2005 + mix // 5,
    }  # fmt: skip
    for name in ("cement", "ash", "slag", "water", "sand", "coarse"):
        columns[f"{name}_lb"] = (columns[name] * LB_YD3_PER_KG_M3).round()
    return columns | {
        "code": [f"M{number:02}" for number in mix],
        "label": [f"S-{number}" for number in range(row_count)],
        "study": [f"Study {'ABCDEFGHIJKLMNOPQRSTUVWXYZ'[number // 5 % 26]}" for number in mix],
        "kind": rng.choice(["CEM I", "CEM II"], mix_count)[mix],
        "curing": rng.choice(["water", "air", "steam"], mix_count)[mix],
        "shape": rng.choice(["cube 150", "cylinder 150x300"], mix_count)[mix],
        "cast": cast_dates.astype(str),
        "tested": (cast_dates + np.timedelta64(1, "D") * age).astype(str),
        "remark": rng.choice(["", "", "", "honeycombed", "capped again"], row_count),
    }


def write_csv(path, columns, separator=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def write_clean_table(path, **column_overrides):
    """Write a well-formed CSV file to `path`, and return the recipe settings for it."""
    lab_columns = make_lab_columns()
    materials = {
        "cement": "cement",
        "ash": "fly_ash",
        "slag": "slag",
        "fume": "silica_fume",
        "water": "water",
        "sand": "fine",
        "coarse": "coarse",
        "recycled": "recycled_coarse",
        "dose": "superplasticizer",
    }
    columns = {name: lab_columns[name] for name in (*materials, "age", "strength")} | column_overrides
    return {"path": write_csv(path, columns), "target": "strength", "age": "age", "constituents": materials}


def make_recipe(directory, text, name="mixes.csv", **settings):
    """Write `text` to a file, and return its recipe; the default columns are cement, water and fc."""
    (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    defaults = {
        "path": directory / name,
        "target": "fc",
        "constituents": {"cement": "cement", "water": "water"},
    }
    return Recipe.model_validate(defaults | settings)


def load_dataset_from_text(directory, text, **settings):
    return load_dataset(make_recipe(directory, text, **settings))
