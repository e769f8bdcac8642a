"""A synthetic run that stresses plots: long names with markup, 12 models, missing values, categories."""

import numpy as np
import pandas as pd

CEMENT = "Ordinary Portland cement CEM I 52.5 R, as batched at the plant (kg/m3)"
WATER = "$\\frac{water$ <b>free</b>"
ASH = "=1+1 fly ash"
CURING = "<script>alert(1)</script> curing"
STRENGTH = "Mean compressive strength of three 150 mm cubes & their $f_c$"
BEST_MODEL = "_<img src=x onerror=alert(1)> $x^$ ridge with a long name"


def write_table(path, mix_count=90):
    rng = np.random.default_rng(1)
    recycled_fraction = rng.choice([0, 0.3, 0.6], mix_count)
    table = pd.DataFrame(
        {
            CEMENT: rng.uniform(250, 450, mix_count).round(),
            WATER: rng.uniform(150, 210, mix_count).round(),
            ASH: rng.uniform(0, 100, mix_count).round(),
            "gravel": 1000 * (1 - recycled_fraction),
            "recycled_coarse_aggregate_from_demolished_pavements": 1000 * recycled_fraction,
            CURING: rng.choice(["under water at twenty degrees", "=air", "001"], mix_count),
            "slump": np.where(rng.random(mix_count) < 0.1, np.nan, rng.uniform(50, 200, mix_count).round()),
            "lab": [
                f"Laboratory of Building Materials, University number {index % 9}"
                for index in range(mix_count)
            ],
        }
    ).merge(pd.DataFrame({"age": [7, 28]}), how="cross")
    binder = table[CEMENT] + 0.4 * table[ASH]
    offset = table["lab"].str[-1].astype(int) + 4 * table[CURING].eq("001")
    table[STRENGTH] = 6 * binder / table[WATER] * np.log(table["age"]) + offset + rng.normal(0, 1, len(table))
    table.to_csv(path, index=False)
    return table


def make_recipe(path):
    constituents = {CEMENT: "cement", WATER: "water", ASH: "fly_ash", "gravel": "coarse"}
    constituents["recycled_coarse_aggregate_from_demolished_pavements"] = "recycled_coarse"
    roles = {"descriptors": [CURING, "slump"], "age": "age", "source": "lab"}
    return {"path": str(path), "target": STRENGTH, "constituents": constituents, **roles}


def make_config(path):
    tree_models = {
        f"decision_tree_with_a_very_long_descriptive_name_and_a_depth_of_{depth}": {
            "type": "decision_tree",
            "params": {"max_depth": depth},
        }
        for depth in range(1, 9)
    }
    other_models = {
        BEST_MODEL: {"type": "ridge", "tune": True},
        "forest": {"type": "random_forest", "params": {"n_estimators": 10}, "sizes": [2, 5, 10]},
        "mean": "mean",
        "=stack": {
            "type": "stack",
            "base": [BEST_MODEL, "forest", *list(tree_models)[:2]],
            "params": {"folds": 2},
        },
    }
    sweeps = {
        "by curing": {"x": CEMENT, "y": CURING},
        "map": {"x": {"replace": "cement", "with": "fly_ash"}, "y": {"vary": WATER, "high": 240}},
        "labels": {"x": CURING, "y": "age"},
    }
    analysis_names = ("data", "importance", "partial_dependence", "sensitivity", "replacements", "ablation")
    return {
        "name": "edge_cases",
        "description": "<i>not italic</i>",
        "dataset": make_recipe(path),
        "protocols": {
            "grouped": {"split": "kfold", "folds": 3},
            "random": {"repeats": 2, "group": "none"},
            "sources": {"split": "kfold", "folds": 2, "group": "source"},
            "trials": {"split": "trial_mixes", "folds": 2, "reveal": [0, 2]},
        },
        "models": tree_models | other_models,
        "tuning": {"method": "random", "trials": 3, "folds": 2},
        "intervals": {"folds": 2},
        "consistency": True,
        "analyses": dict.fromkeys(analysis_names, True)
        | {"splits": 2, "shap": {"rows": 15, "background": 4}, "learning_curve": {"shares": [0.5, 1]}}
        | {"sweeps": sweeps, "error_by": ["slump"]},
    }
