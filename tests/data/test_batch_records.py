"""Plant records without mix codes, whose batch weights scatter around a few designs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import rand_score

import concrete_lab
from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.loading.loader import load_dataset

MATERIAL_NAMES = ["cement", "water", "fine", "coarse"]
DESIGN_IDS = np.arange(120) % 8


@pytest.fixture
def recipe(tmp_path):
    rng = np.random.default_rng(0)
    designs = np.array([260, 195, 900, 950]) + np.outer(DESIGN_IDS, [35, -5, -35, 15])
    table = pd.DataFrame((designs * rng.normal(1, 0.005, designs.shape)).round(1), columns=MATERIAL_NAMES)
    table["strength"] = (18 * table.cement / table.water + rng.normal(0, 2, len(table))).round(2)
    table.to_csv(tmp_path / "plant.csv", index=False)
    constituents = {name: name for name in MATERIAL_NAMES}
    return {"path": str(tmp_path / "plant.csv"), "target": "strength", "constituents": constituents}


def test_load_dataset_merges_batches_of_each_design(recipe):
    dataset = load_dataset(Recipe(**recipe))
    assert rand_score(DESIGN_IDS, dataset.mix) == 1
    assert f"within {dataset.metadata.batch_tolerance} kg/m³" in dataset.metadata.notes[-1]


def test_load_dataset_keeps_configured_tolerance(recipe):
    assert len(np.unique(load_dataset(Recipe(**recipe, mix_tolerance=0)).mix)) == len(DESIGN_IDS)


def test_run_holds_out_whole_designs(recipe):
    config = {"dataset": recipe, "protocols": {"grouped": {"repeats": 3}}, "models": {"mean": "mean"}}
    splits = concrete_lab.run(config, jobs=0).splits
    role_counts = splits.groupby([splits["split"], DESIGN_IDS[splits["row"] - 1]])["role"].nunique()
    assert role_counts.max() == 1


def test_saved_model_keeps_batch_tolerance(recipe):
    model = concrete_lab.fit({"dataset": recipe, "models": {"linear": "linear"}}, jobs=0)
    loaded = concrete_lab.load_model(model.to_bytes(), lambda message: None)
    assert loaded.data.metadata.batch_tolerance == model.data.metadata.batch_tolerance > 0
