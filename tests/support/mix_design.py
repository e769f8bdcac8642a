"""A synthetic laboratory whose strength follows a known linear law, and a design spec for its materials."""

from functools import cache

import numpy as np
import pandas as pd

import concrete_lab

MATERIAL_NAMES = ["cement", "slag", "water", "sp", "coarse", "fine"]
DENSITIES = np.array([3150, 2900, 1000, 1100, 2680, 2650])
CARBON_FACTORS = np.array([0.95, 0.083, 0.001, 1.88, 0.005, 0.005])
PRICES = np.array([0.10, 0.19, 0.002, 2.0, 0.02, 0.018])
CONSTITUENTS = dict(zip(MATERIAL_NAMES, MATERIAL_NAMES, strict=True)) | {"sp": "superplasticizer"}


def make_mix_table(mix_count=150, seed=0):
    """Return mixes at 7 and 28 days. Strength is linear in the amounts, so an LP gives the optimum."""
    rng = np.random.default_rng(seed)
    binder = rng.uniform(270, 500, mix_count)
    slag_fraction = rng.uniform(0, 0.55, mix_count) * (rng.random(mix_count) < 0.8)
    water, coarse = rng.uniform(150, 210, mix_count), rng.uniform(930, 1120, mix_count)
    dose = np.maximum(0, (195 - water) / 6 + rng.normal(0, 0.4, mix_count))
    amounts = np.column_stack([binder * (1 - slag_fraction), binder * slag_fraction, water, dose, coarse])
    fine = DENSITIES[5] * (0.98 - amounts @ (1 / DENSITIES[:5]))
    mixes = pd.DataFrame(np.column_stack([amounts, fine]).round(1), columns=MATERIAL_NAMES)
    mixes["slump"] = (3 * (mixes.water - 160) + 15 * mixes.sp + rng.normal(0, 4, mix_count)).round()
    table = pd.concat([mixes.assign(age=7), mixes.assign(age=28)], ignore_index=True)
    mean = 0.14 * table.cement + 0.1 * table.slag - 0.25 * table.water + 0.5 * table.age + 25
    return table.assign(strength=(mean + rng.normal(0, 1.5, len(table))).round(1))


def fit_table_model(table, path, model_type="ridge", **recipe):
    table.to_csv(path, index=False)
    dataset = {"path": str(path), "target": "strength", "age": "age", "constituents": CONSTITUENTS} | recipe
    dataset = {key: value for key, value in dataset.items() if value is not None}
    return concrete_lab.fit({"dataset": dataset, "models": {model_type: model_type}}, jobs=0)


@cache
def fit_default_model(directory):
    return fit_table_model(make_mix_table(), directory / "design_lab.csv")


def make_spec(**overrides):
    materials = {
        name: {"density": float(density), "carbon": float(carbon), "price": float(price)}
        for name, density, carbon, price in zip(
            MATERIAL_NAMES, DENSITIES, CARBON_FACTORS, PRICES, strict=True
        )
    }
    materials["water"] |= {"min": 160}
    materials["fine"] |= {"moisture": "5%", "absorption": "1%"}
    return {
        "strength": 40,
        "age": 28,
        "materials": materials,
        "limits": {"water_binder": {"max": 0.55}, "replacement": {"max": "40%"}},
        "search": {"population": 30, "generations": 12},
    } | overrides


def compute_design_bound(predictions):
    """Return the lower bound of a design: 1.1 times as far below the prediction as that of `predict`."""
    return (predictions.predicted - 1.1 * (predictions.predicted - predictions.lower_bound)).to_numpy()
