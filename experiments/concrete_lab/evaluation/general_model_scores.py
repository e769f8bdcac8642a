"""Errors and interval coverage of the general model on sources that are held out of all training."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from concrete_lab.models.estimators.general.inputs import Mixes
from concrete_lab.models.estimators.general.model import GeneralModel
from concrete_lab.models.estimators.general.pool import Pool, assign_folds
from concrete_lab.models.estimators.general.training import draw_trial_ranks, train_general_model
from concrete_lab.models.estimators.monotone.kernels import group_indices
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray

MAX_TRIAL_COUNT = 5  # sources with more mixes than this are scored
EARLY_AGE_TRIAL_COUNTS = (0, 3)
EN_1992_FACTOR = np.exp(0.25)  # 28-day over 7-day strength for s = 0.25
Score = tuple[str, int, float, float, float]  # protocol, trial count, rows, squared error, rows covered


def _score_rows(
    model: GeneralModel, mixes: Mixes, strength: FloatArray, trials: BoolArray, tests: BoolArray
) -> tuple[float, float, float]:
    if trials.any():
        model = model.calibrate(mixes.take(np.flatnonzero(trials)), strength[trials])
    rows, measured = mixes.take(np.flatnonzero(tests)), strength[tests]
    lower, upper = model.predict_interval(rows)
    covered = (lower <= measured) & (measured <= upper)
    return len(rows), float(((model.predict(rows) - measured) ** 2).sum()), int(covered.sum())


def _score_early_age(
    model: GeneralModel, mixes: Mixes, strength: FloatArray, ranks: IntArray
) -> Iterator[Score]:
    """Predict each mix at 28 days from its own 7-day result and the trial mixes."""
    for rank in range(max(EARLY_AGE_TRIAL_COUNTS), ranks.max() + 1):
        early, late = ((ranks == rank) & (mixes.age == age) for age in (7, 28))
        if early.any() and late.any():
            errors = EN_1992_FACTOR * strength[early].mean() - strength[late]
            yield "en_1992", 0, int(late.sum()), errors @ errors, np.nan
            for count in EARLY_AGE_TRIAL_COUNTS:
                yield (
                    "from_7_days",
                    count,
                    *_score_rows(model, mixes, strength, early | (ranks < count), late),
                )


def _score_source(
    model: GeneralModel, mixes: Mixes, strength: FloatArray, draw_count: int, random: np.random.Generator
) -> Iterator[Score]:
    """Score the mixes that are no trials. Each protocol gives each of the source's rows equal weight."""
    labels = mixes.compute_mix_labels()

    def score_trials(*trial_masks: BoolArray) -> tuple[float, float, float]:
        totals = np.array([_score_rows(model, mixes, strength, mask, ~mask) for mask in trial_masks])
        row_count, squared_error, covered_count = (totals * len(mixes) / totals[:, :1]).mean(axis=0)
        return row_count, squared_error, covered_count

    yield "random", 0, *score_trials(np.zeros(len(mixes), dtype=bool))
    draws = [draw_trial_ranks(mixes, random) for _ in range(draw_count)]
    for count in range(1, MAX_TRIAL_COUNT + 1):
        yield "selected", count, *score_trials(np.isin(labels, labels[model.select_trials(mixes, count)]))
        yield "random", count, *score_trials(*(ranks < count for ranks in draws))
    yield from _score_early_age(model, mixes, strength, draws[0])


def score_sources(model: GeneralModel, pool: Pool, draw_count: int = 3, seed: int = 0) -> pd.DataFrame:
    """Return the row count, squared error and covered row count of each source, protocol and trial count.

    Parameters
    ----------
    model
        Trained without the groups of `pool`.
    pool
        The rows to score. Sources with at most `MAX_TRIAL_COUNT` mixes are skipped.
    draw_count, seed
        Number and seed of the random draws of trial mixes per source.
    """
    records: list[tuple[Any, ...]] = []
    for source, indices in group_indices(pool.source).items():
        rows, random = pool.take(indices).drop_copies(), np.random.default_rng([seed, source])
        if rows.mixes.compute_mix_labels().max() >= MAX_TRIAL_COUNT:
            scores = _score_source(model, rows.mixes, rows.strength, draw_count, random)
            records += [(pool.names[rows.compilation[0]], rows.group[0], *score) for score in scores]
    columns = ["compilation", "group", "protocol", "trial_count", "row_count", "squared_error", "covered"]
    return pd.DataFrame(records, columns=columns)


def summarize_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the pooled RMSE in MPa and coverage of 90% intervals, by compilation, protocol and trials."""
    totals = scores.groupby(["compilation", "protocol", "trial_count"]).sum(min_count=1)
    rmse, coverage = np.sqrt(totals.squared_error / totals.row_count), totals.covered / totals.row_count
    return pd.DataFrame({"rmse": rmse, "coverage": coverage, "row_count": totals.row_count.round()})


def _score_held_out(pool: Pool, tests: BoolArray, draw_count: int, seed: int) -> pd.DataFrame:
    training = pool.take(np.flatnonzero(~np.isin(pool.group, pool.group[tests])))
    return score_sources(
        train_general_model(training, seed), pool.take(np.flatnonzero(tests)), draw_count, seed
    )


def evaluate_held_out_sources(
    pool: Pool, fold_count: int = 4, draw_count: int = 3, seed: int = 0
) -> pd.DataFrame:
    """Retrain without each of `fold_count` folds of joined sources, and return `score_sources` of each."""
    folds = assign_folds(pool.group, fold_count, seed)
    return pd.concat([_score_held_out(pool, folds == fold, draw_count, seed) for fold in range(fold_count)])


def evaluate_held_out_compilations(pool: Pool, draw_count: int = 3, seed: int = 0) -> pd.DataFrame:
    """Retrain without each compilation and the sources joined to it, and return `score_sources` of each."""
    masks = (pool.compilation == index for index in range(len(pool.names)))
    return pd.concat([_score_held_out(pool, mask, draw_count, seed) for mask in masks])
