"""Interventional SHAP values of the declared inputs, for any fitted model."""

from dataclasses import dataclass, replace
from functools import cache
from math import comb

import numpy as np

from concrete_lab.data.dataset import Dataset
from concrete_lab.inspection.methods.tree_shap import TreeExplainer, iter_weighted_models
from concrete_lab.models.pipeline import Predictor
from concrete_lab.utils.array_types import BoolArray, FloatArray, IntArray
from concrete_lab.utils.sampling import select_evenly_spaced

MAX_COALITION_COUNT = 512
PREDICTION_BATCH_SIZE = 20_000
VALIDATION_ROW_COUNT = 32


@dataclass(frozen=True)
class ShapExplanation:
    values: FloatArray  # rows × declared columns
    base_values: FloatArray  # the mean prediction for the background, given each row's source
    predicted: FloatArray
    is_exact: bool  # False if permutations were sampled; the values are additive either way

    @property
    def max_additivity_error(self) -> float:
        """The largest difference between a prediction and the sum of its base value and SHAP values."""
        return float(np.abs(self.base_values + self.values.sum(axis=1) - self.predicted).max())


def select_background_indices(target: FloatArray, count: int) -> IntArray:
    """Return rows at even quantiles of `target`, which estimate its mean better than a random sample."""
    return np.argsort(target, kind="stable")[select_evenly_spaced(len(target), count)]


def select_background(train: Dataset, count: int = 20) -> Dataset:
    return train.take(select_background_indices(train.target, count))


def compute_shap_values(
    predictor: Predictor,
    dataset: Dataset,
    background: Dataset,
    max_coalition_count: int = MAX_COALITION_COUNT,
) -> ShapExplanation:
    """Explain each row: exactly for trees, or if 2 ** (differing inputs) <= `max_coalition_count`."""
    values = np.zeros(dataset.values.shape)
    is_exact = True
    validation_set = background.concatenate(
        dataset.take(select_evenly_spaced(len(dataset), VALIDATION_ROW_COUNT))
    )
    for weight, model in iter_weighted_models(predictor):
        if explainer := TreeExplainer.from_fitted(model, validation_set):
            model_values = explainer.compute_shap_values(dataset, background)
        else:
            model_values, is_enumerated = _compute_coalition_shap(
                model, dataset, background, max_coalition_count
            )
            is_exact &= is_enumerated
        values += weight * model_values
    _, first_rows, source_indices = np.unique(dataset.source, return_index=True, return_inverse=True)
    background_values = np.tile(background.values, (len(first_rows), 1))
    predicted = predict_with_values(
        predictor, dataset, np.repeat(first_rows, len(background)), background_values
    )
    base_values = predicted.reshape(len(first_rows), -1).mean(axis=1)[source_indices]
    return ShapExplanation(values, base_values, predictor.predict(dataset), is_exact)


def predict_with_values(
    predictor: Predictor, dataset: Dataset, row_indices: IntArray, values: FloatArray
) -> FloatArray:
    """Predict the rows at `row_indices` with their inputs replaced by `values` and their sources kept."""
    return predictor.predict(replace(dataset.take(row_indices), values=values))


def _compute_coalition_shap(
    predictor: Predictor, dataset: Dataset, background: Dataset, max_coalition_count: int
) -> tuple[FloatArray, bool]:
    """Return model-agnostic SHAP values, and whether every coalition was enumerated."""
    values = np.zeros(dataset.values.shape)
    is_exact = True
    # One game for each pair of an explained row and a background row: (row index, players, weights).
    games: list[tuple[int, IntArray, FloatArray]] = []
    game_inputs: list[FloatArray] = []
    pending_count = 0
    for row_index, row in enumerate(dataset.values):
        for reference_index, reference in enumerate(background.values):
            # An input that is equal in both rows contributes 0, and omitting it halves the coalition count.
            players: IntArray = np.flatnonzero((row != reference) & ~(np.isnan(row) & np.isnan(reference)))
            if 2 ** len(players) <= max_coalition_count:
                coalitions, weights = _enumerate_coalitions(len(players))
            else:
                coalitions, weights = _sample_coalitions(len(players), max_coalition_count, reference_index)
                is_exact = False
            inputs = np.tile(reference, (len(coalitions), 1))
            inputs[:, players] = np.where(coalitions, row[players], reference[players])
            games.append((row_index, players, weights))
            game_inputs.append(inputs)
            pending_count += len(inputs)
        if pending_count >= PREDICTION_BATCH_SIZE or row_index == len(dataset) - 1:
            sizes = list(map(len, game_inputs))
            row_indices = np.repeat([game[0] for game in games], sizes)
            predicted = predict_with_values(predictor, dataset, row_indices, np.vstack(game_inputs))
            game_payoffs = np.split(predicted, np.cumsum(sizes)[:-1])
            for (game_row, players, weights), payoffs in zip(games, game_payoffs, strict=True):
                values[game_row, players] += payoffs @ weights
            games, game_inputs, pending_count = [], [], 0
    return values / len(background), is_exact


@cache
def _enumerate_coalitions(player_count: int) -> tuple[BoolArray, FloatArray]:
    """Return membership, and the weight of each payoff in each Shapley value, as coalitions × players."""
    coalitions = (np.arange(2**player_count)[:, None] >> np.arange(player_count) & 1).astype(bool)
    weights = np.array(
        [1 / (player_count * comb(player_count - 1, size)) for size in range(player_count)] + [0.0]
    )
    sizes = coalitions.sum(axis=1, keepdims=True)
    return coalitions, np.where(coalitions, weights[sizes - 1], -weights[sizes])


def _sample_coalitions(player_count: int, max_count: int, seed: int) -> tuple[BoolArray, FloatArray]:
    """Sample antithetic permutations, which is exact up to second-order interactions."""
    rng = np.random.default_rng([seed, player_count])
    permutation_count = max(1, max_count // (4 * (player_count + 1)))
    ranks = np.array([rng.permutation(player_count) for _ in range(permutation_count)])
    ranks = np.vstack([ranks, player_count - 1 - ranks])[:, None, :]
    sizes = np.arange(player_count + 1)[:, None]
    weights = ((ranks == sizes - 1).astype(float) - (ranks == sizes)) / len(ranks)
    return (ranks < sizes).reshape(-1, player_count), weights.reshape(-1, player_count)
