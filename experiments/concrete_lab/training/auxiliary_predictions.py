"""The row sets that a fit predicts besides its test rows, for `train_r2` and `consistency`."""

import numpy as np

from concrete_lab.config.schema.experiment import ExperimentConfig
from concrete_lab.data.dataset import Dataset
from concrete_lab.data.physical_laws import AGE_LAW, WATER_LAW, MonotonicLaw
from concrete_lab.training.fit_functions import AuxiliaryPredictionSet


def _get_training_rows(train: Dataset, test: Dataset) -> Dataset:
    return train


def _perturb_rows(law: MonotonicLaw, test: Dataset) -> Dataset:
    return law.perturb_inputs(test) if law.find_columns(test) else test.take(np.arange(0))


def _increase_water(train: Dataset, test: Dataset) -> Dataset:
    return _perturb_rows(WATER_LAW, test)


def _increase_age(train: Dataset, test: Dataset) -> Dataset:
    return _perturb_rows(AGE_LAW, test)


TRAINING_PREDICTION_SET = AuxiliaryPredictionSet("train", _get_training_rows)
CONSISTENCY_PREDICTION_SETS = (
    AuxiliaryPredictionSet(WATER_LAW.name, _increase_water),
    AuxiliaryPredictionSet(AGE_LAW.name, _increase_age),
)


def select_auxiliary_sets(config: ExperimentConfig) -> tuple[AuxiliaryPredictionSet, ...]:
    training_sets = (TRAINING_PREDICTION_SET,) if config.train_r2 else ()
    return training_sets + (CONSISTENCY_PREDICTION_SETS if config.consistency else ())
