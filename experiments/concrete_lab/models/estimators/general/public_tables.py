"""Loading the public compilations, and retraining the shipped model on them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from concrete_lab.config.loader import load_recipe
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.data.readers.download import resolve_data_file
from concrete_lab.errors import InputError
from concrete_lab.models.estimators.general.centroids import CENTROIDS_PATH, write_centroids
from concrete_lab.models.estimators.general.datasets import convert_dataset
from concrete_lab.models.estimators.general.inputs import ADDITIONS, SPECIMEN_FACTORS, Mixes
from concrete_lab.models.estimators.general.model import STATE_PATH, GeneralModel
from concrete_lab.models.estimators.general.pool import Compilation, Pool, build_pool
from concrete_lab.models.estimators.general.training import train_general_model

RECIPES = ("rac_phoeuk", "rac_fan", "scrcac", "uci", "uci_slump")
BINDERS_TARGET = "fcm. cube 150. wet curing (28 d)"
MPA_PER_PSI = 0.00689476
MIN_CURING_TEMPERATURE = 20.0  # °C; the model has no input for cold curing
# Any other addition of `binders` is a mineral admixture.
BINDERS_ADDITIONS = {
    "fly_ash_bituminous_coal": "fly_ash",
    "fly_ash_lignite(brown coal)": "fly_ash",
    "cFA": "fly_ash",
    "FA": "fly_ash",
    "GGBFS": "slag",
    "SF": "silica_fume",
}


def _load_recipe_table(name: str) -> Compilation:
    rows = load_dataset(load_recipe(name)[0])
    return Compilation(convert_dataset(rows)[0], rows.target, rows.source)


def _load_boxcrete() -> Compilation:
    """Load the concretes cured at room temperature; each set of materials is a source."""
    rows = load_dataset(load_recipe("boxcrete")[0])
    is_warm = rows.to_dict()["Temp (C)"] >= MIN_CURING_TEMPERATURE
    rows = rows.take(np.flatnonzero(is_warm & (rows.compute_mass("coarse") > 0) & (rows.target > 0)))
    strength = rows.target * MPA_PER_PSI / SPECIMEN_FACTORS["cylinder"]
    return Compilation(convert_dataset(rows)[0], strength, rows.to_dict()["Material Source"].astype(int))


def _load_binders(path: Path) -> Compilation:
    """Load `binders` without its recipe, whose `admixture` columns the model has no input for."""
    table = pd.read_csv(path, encoding="utf-8-sig").dropna(subset=BINDERS_TARGET)
    columns = {name: np.zeros(len(table)) for name in (*ADDITIONS, "superplasticizer")}
    for slot in (1, 2):
        materials = table[f"scm{slot} type"].str.strip().map(BINDERS_ADDITIONS).fillna("mineral_admixture")
        for name in ADDITIONS:
            columns[name] += np.where(materials == name, table[f"scm{slot} content (kg/m3)"], 0)
        is_superplasticizer = table[f"admixture{slot}_type"].str.startswith("SP", na=False)
        columns["superplasticizer"] += np.where(is_superplasticizer, table[f"admixture{slot}_kgm3"], 0)
    mixes = Mixes.from_columns(
        {"cement": table["cement content"], "water": table["water content (kg/m3)"], **columns}
    )
    source = pd.factorize(table["reference number"].str.strip())[0]
    return Compilation(mixes, table[BINDERS_TARGET].to_numpy() / SPECIMEN_FACTORS["cube"], source)


def resolve_public_files() -> dict[str, Path]:
    """Return the file of each public compilation, downloading it if necessary."""
    return {name: resolve_data_file(load_recipe(name)[0]) for name in (*RECIPES, "boxcrete", "binders")}


def load_public_pool() -> Pool:
    """Load all public compilations, downloading them if necessary."""
    binders_path = resolve_public_files()["binders"]
    tables = {name: _load_recipe_table(name) for name in RECIPES}
    return build_pool(tables | {"boxcrete": _load_boxcrete(), "binders": _load_binders(binders_path)})


def retrain_general_model(output_path: Path = STATE_PATH) -> GeneralModel:
    """Train on all public compilations, and write the state and, beside it, the centroids as JSON.

    Parameters
    ----------
    output_path
        By default, the state that `load_general_model` reads.
    """
    pool = load_public_pool()
    model = train_general_model(pool)
    write_centroids(pool.drop_overlapping_sources().mixes, output_path.with_name(CENTROIDS_PATH.name))
    output_path.write_text(json.dumps(model.to_state(), allow_nan=False) + "\n", encoding="utf-8")
    return model


if __name__ == "__main__":
    try:
        retrain_general_model()
    except InputError as error:
        raise SystemExit(str(error)) from None
