"""The state of the pretrained model `general`, and the table schema through which it is used."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from concrete_lab.config.schema.dataset import DEFAULT_AGE_NAME, DEFAULT_TARGET_NAME, Recipe, SpecimenConfig
from concrete_lab.data.dataset import Column, Dataset, DatasetMetadata, ObservedColumn
from concrete_lab.data.groups.mixes import assign_mix_ids
from concrete_lab.data.inputs.specimens import SPECIMEN_KEY
from concrete_lab.data.materials import MATERIALS
from concrete_lab.data.units import AGE_UNIT, MASS_UNIT
from concrete_lab.models.estimators.general import inputs
from concrete_lab.models.estimators.general.datasets import convert_dataset
from concrete_lab.models.estimators.general.model import GeneralModel
from concrete_lab.utils.array_types import FloatArray, IntArray

GENERAL_MODEL_NAME = "general"
SPECIMEN_SHAPES = ("cube", "cylinder")
UNSPECIFIED_BASIS, TRIAL_BASIS = "an unspecified specimen", "the specimen of the trial results"
CREDIT = "public compilations of strength tests, which the manual credits"
_MATERIAL_NAMES = ("cement", *inputs.ADDITIONS, "water", "superplasticizer", *inputs.AGGREGATES)
COLUMNS = (
    *(Column(name, "constituent", MASS_UNIT, MATERIALS[name]) for name in _MATERIAL_NAMES),
    Column(DEFAULT_AGE_NAME, "age", AGE_UNIT),
)


class GeneralRecipe(Recipe):
    allows_unknown_aggregates = True  # some training tables do not report them


@dataclass(frozen=True, eq=False)
class GeneralTrials:
    """A laboratory's trial results. The field names are part of format 2."""

    values: FloatArray = field(default_factory=lambda: np.empty((0, len(COLUMNS))))  # rows × COLUMNS
    strength: FloatArray = field(default_factory=lambda: np.empty(0))  # MPa
    row_numbers: IntArray = field(default_factory=lambda: np.empty(0, dtype=np.int64))  # in their files


@dataclass(frozen=True, eq=False)
class GeneralState:
    """Everything that determines the model's output. The field names are part of format 2."""

    pretrained: GeneralModel  # without trials
    centroids: inputs.Mixes
    specimen: str | None = None  # of the trial results and the predictions; None if unspecified
    lab: str | None = None
    conditions: tuple[ObservedColumn, ...] = ()
    trials: GeneralTrials = field(default_factory=GeneralTrials)

    def remove_calibration(self) -> GeneralState:
        return GeneralState(self.pretrained, self.centroids)

    @property
    def basis(self) -> str:
        return self.specimen or (TRIAL_BASIS if self.lab else UNSPECIFIED_BASIS)

    @cached_property
    def recipe(self) -> Recipe:
        # Trial results on an unspecified specimen may be cubes or cylinders, so no factor applies to them.
        shapes = () if self.basis == TRIAL_BASIS else SPECIMEN_SHAPES
        factors = {
            shape: inputs.get_specimen_factor(self.specimen) / inputs.get_specimen_factor(shape)
            for shape in shapes
            if shape != self.specimen
        }
        return GeneralRecipe.model_construct(
            target=DEFAULT_TARGET_NAME,
            constituents={name: name for name in _MATERIAL_NAMES},
            age=DEFAULT_AGE_NAME,
            specimen=SpecimenConfig.model_construct(
                column=(SPECIMEN_KEY,), basis=self.basis, factors=factors
            ),
            mix_tolerance=0.0,  # as in the estimator
        )

    @cached_property
    def data(self) -> Dataset:
        """The trial results."""
        values, row_count = self.trials.values, len(self.trials.strength)
        source = np.zeros(row_count, dtype=np.int64)
        metadata = DatasetMetadata(
            GENERAL_MODEL_NAME,
            DEFAULT_TARGET_NAME,
            credit=CREDIT,
            basis=self.basis,
            source_names=(self.lab,) if self.lab else (),
        )
        return Dataset(
            COLUMNS,
            values,
            target=self.trials.strength,
            sample=np.arange(1, row_count + 1),
            row=self.trials.row_numbers,
            mix=assign_mix_ids(values, COLUMNS, tolerance=0) if row_count else source,
            source=source,
            source_group=source,
            date=np.full(row_count, np.nan),
            metadata=metadata,
        )

    @cached_property
    def centroid_rows(self) -> Dataset:
        """The centroids. Those of mixes with unreported aggregates have NaN for them."""
        quantities = self.centroids.compute_domain_quantities()
        rows = self.data.new_rows(np.column_stack([quantities[column.name] for column in COLUMNS]))
        return replace(rows, mix=rows.mix + len(self.data))

    @cached_property
    def estimator(self) -> GeneralModel:
        """The pretrained model, calibrated to the trial results."""
        if not len(self.data):
            return self.pretrained
        return self.pretrained.calibrate(convert_dataset(self.data)[0], self.data.target, self.specimen)
