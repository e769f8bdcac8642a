"""Interval coverage of models fitted on `uci`, on the laboratories of the other public datasets."""

import numpy as np
import pandas as pd

import concrete_lab
from concrete_lab.config.loader import load_study
from concrete_lab.training.experiment import Experiment

DATASET_NAMES = ("rac_phoeuk", "rac_fan", "scrcac", "uci_slump")
TRIAL_MIX_COUNTS = (1, 3)
DEFAULT_AGE_DAYS = 28


def load_comparable_rows(dataset_name, model):
    """Return the dataset's rows that contain only the materials of `model`, under its column names."""
    study = load_study({"dataset": dataset_name, "models": {"mean": "mean"}})
    data = Experiment(study.variants[0]).dataset
    masses = {column.material.name: data.to_dict()[column.name] for column in data.columns if column.material}
    columns = {column.name: column.material.name for column in model.data.columns if column.material}
    table = pd.DataFrame({name: masses.get(material, 0.0) for name, material in columns.items()})
    table["age"] = DEFAULT_AGE_DAYS if data.age is None else data.age
    table = table.assign(strength=data.target, mix=data.mix, laboratory=data.source_group)
    other_mass = sum(
        (mass for name, mass in masses.items() if name not in columns.values()), np.zeros(len(data))
    )
    table = table[other_mass == 0].dropna()
    return table.assign(laboratory=dataset_name + table.laboratory.astype(str))


def print_coverage(label, predictions, expected_rmse):
    """Print the coverage of the interval and the lower bound, weighting laboratories equally."""
    measured = predictions.strength
    by_laboratory = pd.DataFrame(
        {
            "covered": measured.between(predictions.lower, predictions.upper),
            "below_bound": measured < predictions.lower_bound,
            "squared_error": (measured - predictions.predicted) ** 2,
        }
    ).groupby(predictions.laboratory.to_numpy())
    means = by_laboratory.mean().mean()
    print(
        f"  {label:<28}{by_laboratory.ngroups:>4} laboratories: 90% interval covers {means.covered:.0%}, "
        f"{means.below_bound:.0%} under the 5% bound, RMSE {means.squared_error**0.5:.1f} MPa "
        f"(reported {expected_rmse:.1f})",
        flush=True,
    )


def predict_rows(model, rows):
    predictions = model.predict(rows.drop(columns=["mix", "laboratory"]))
    return predictions.assign(laboratory=rows.laboratory.to_numpy())


def measure_calibrated_coverage(model, table, trial_mix_count):
    rng = np.random.default_rng(0)
    predictions, expected_errors = [], []
    for _, rows in table.groupby("laboratory"):
        if rows.mix.nunique() > trial_mix_count:
            is_trial = rows.mix.isin(rng.choice(rows.mix.unique(), trial_mix_count, replace=False))
            trials = rows[is_trial].drop(columns=["mix", "laboratory"])
            # Confirm every row, so that the outlier check excludes no laboratory.
            calibration = concrete_lab.calibrate(model, trials, confirm=range(1, len(trials) + 1))
            predictions.append(predict_rows(calibration.model, rows[~is_trial]))
            expected_errors.append(calibration.after or np.nan)
    label = f"{model.model_name}, {trial_mix_count} trial mixes"
    print_coverage(
        label, pd.concat(predictions, ignore_index=True), np.mean(np.square(expected_errors)) ** 0.5
    )


def run_new_laboratory_case(_runner):
    """Models fitted on uci, tested on other laboratories' mixes without recycled aggregate."""
    for model_type in ("auto", "lightgbm"):
        model = concrete_lab.fit({"dataset": "uci", "models": {model_type: model_type}})
        table = pd.concat([load_comparable_rows(name, model) for name in DATASET_NAMES], ignore_index=True)
        expected_rmse = next(row["rmse"] for row in model.validation if row["question"] == "a new source")
        print_coverage(f"{model_type}, no trials", predict_rows(model, table), expected_rmse)
    # Calibrate only lightgbm: its correction is fast, whereas `auto` refits for each laboratory.
    for trial_mix_count in TRIAL_MIX_COUNTS:
        measure_calibrated_coverage(model, table, trial_mix_count)
