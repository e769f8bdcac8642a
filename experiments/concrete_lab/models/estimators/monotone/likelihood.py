"""Hyperparameters by the marginal likelihood of blocks that are independent given a linear trend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from concrete_lab.models.estimators.monotone.kernels import (
    JITTER,
    NO_LABEL,
    Points,
    Term,
    find_label_pairs,
)
from concrete_lab.utils.array_types import FloatArray, IntArray

DEGREES_OF_FREEDOM = 5.0  # of the Student-t noise
MEDIAN_CHI_SQUARE = 0.455
OUTLIER_THRESHOLD = 4.0  # standard deviations beyond which a row's influence stops growing


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    trend: Term  # linear, and shared by all blocks
    terms: tuple[Term, ...]
    noise: float  # standard deviation

    def to_vector(self) -> FloatArray:
        logs = [term.log_parameters for term in (self.trend, *self.terms)]
        return np.concatenate([*logs, [np.log(self.noise)]])

    def with_vector(self, vector: FloatArray) -> Hyperparameters:
        terms = (self.trend, *self.terms)
        *logs, noise = np.split(vector, np.cumsum([len(term.log_parameters) for term in terms]))
        trend, *others = (term.with_log_parameters(part) for term, part in zip(terms, logs, strict=True))
        return Hyperparameters(trend, tuple(others), float(np.exp(noise[0])))


def factorize_covariance(covariance: FloatArray) -> FloatArray:
    """Return the Cholesky factor of a matrix of which only the lower triangle is read."""
    factor, status = lapack.dpotrf(covariance.T, lower=0)
    if status:
        raise np.linalg.LinAlgError(f"the covariance is not positive definite (dpotrf returned {status})")
    return factor.T


def invert_factor(factor: FloatArray) -> FloatArray:
    return lapack.dtrtri(factor.T, lower=0)[0].T


def reweight_noise(dual: FloatArray, precision: FloatArray, variance: FloatArray) -> FloatArray:
    """Return each row's noise variance after one Student-t update from its leave-one-out error."""
    # Data that are noisier than the model as a whole are not outliers.
    dual = dual / np.sqrt(max(1.0, float(np.median(dual**2 / precision)) / MEDIAN_CHI_SQUARE))
    squared_noise = variance + variance**2 * (dual**2 - precision)
    student = (DEGREES_OF_FREEDOM * variance + squared_noise) / (DEGREES_OF_FREEDOM + 1)
    # That update converges slowly for a gross error that a flexible term can interpolate.
    excess = (dual**2 / precision / OUTLIER_THRESHOLD**2) ** 2 - 1
    return np.maximum(student, variance + excess / precision)


class _PairCache:
    """One term's feature products and context differences for the pairs of rows that it correlates."""

    def __init__(self, term: Term, points: Points, block: IntArray, row_offsets: IntArray) -> None:
        labels = points.get_labels(term.scope)
        first, second = find_label_pairs(np.where(labels == NO_LABEL, NO_LABEL, labels * len(points) + block))
        self.indices = row_offsets[first] + second
        self.multiplicity = np.where(first == second, 1, 2).astype(np.float32)
        features = np.ascontiguousarray(term.compute_features(points).T, dtype=np.float32)
        self.products = features.take(first, axis=1) * features.take(second, axis=1)
        context = np.ascontiguousarray(points.context[:, term.kernel_indices].T, dtype=np.float32)
        self.differences = np.abs(context.take(first, axis=1) - context.take(second, axis=1)) ** term.exponent

    def compute_values(self, term: Term) -> FloatArray:
        self.rates = (term.length_scales**-term.exponent).astype(np.float32)
        self.linear = (term.scales**2).astype(np.float32) @ self.products
        self.correlation = np.exp(-self.rates @ self.differences)
        return self.linear * self.correlation

    def compute_gradient(self, term: Term, sensitivity: FloatArray) -> FloatArray:
        """Return the gradient in `term.log_parameters` at the last call of `compute_values`."""
        weights = sensitivity[self.indices] * self.multiplicity * self.correlation
        scale_gradient = term.scales**2 * (self.products @ weights)
        weights *= self.linear
        return np.concatenate([scale_gradient, term.exponent / 2 * self.rates * (self.differences @ weights)])


class BlockLikelihood:
    """The negative log marginal likelihood, with the trend's coefficients integrated out.

    Parameters
    ----------
    initial
        Gives the structure of the terms.
    points, response
        The training rows.
    noise_weights
        Each row's noise variance relative to that of a single result.
    blocks
        Row indices of each block. The attributes that have one entry per row follow this order.
    """

    def __init__(
        self,
        initial: Hyperparameters,
        points: Points,
        response: FloatArray,
        noise_weights: FloatArray,
        blocks: Sequence[IntArray],
    ) -> None:
        order, self.sizes = np.concatenate(blocks), np.array([len(block) for block in blocks])
        points, self.noise_weights = points.take(order), noise_weights[order]
        self.design = np.column_stack([initial.trend.compute_features(points), response[order]])
        self.block_scales: FloatArray = np.ones(len(blocks))  # multiply each block's covariance
        self.starts, entry_starts = (
            np.cumsum(self.sizes) - self.sizes,
            np.cumsum(self.sizes**2) - self.sizes**2,
        )
        self.slices = [
            (slice(start, start + size), slice(entry, entry + size**2), size)
            for start, entry, size in zip(self.starts, entry_starts, self.sizes, strict=True)
        ]
        # All blocks' matrices lie in one flat buffer, where entry (i, j) is at row_offsets[i] + j.
        block, rows = np.repeat(np.arange(len(blocks)), self.sizes), np.arange(len(order))
        row_offsets = (
            entry_starts[block] + (rows - self.starts[block]) * self.sizes[block] - self.starts[block]
        )
        self.diagonal = row_offsets + rows
        self.caches = [_PairCache(term, points, block, row_offsets) for term in initial.terms]

    def compute_loss(self, parameters: Hyperparameters) -> tuple[float, FloatArray]:
        """Return the loss and its gradient in `parameters.to_vector()`, and store the posterior."""
        buffer = np.zeros((self.sizes**2).sum(), dtype=np.float32)
        for term, cache in zip(parameters.terms, self.caches, strict=True):
            buffer[cache.indices] += cache.compute_values(term)
        buffer[self.diagonal] *= 1 + 1e-5  # covers single-precision rounding at any magnitude
        buffer[self.diagonal] += parameters.noise**2 * self.noise_weights + JITTER
        design = self.design * np.append(parameters.trend.scales, 1)
        self.whitened, inverses = np.empty_like(design), []
        for (rows, entries, size), scale in zip(self.slices, self.block_scales, strict=True):
            inverses.append(invert_factor(factorize_covariance(scale * buffer[entries].reshape(size, size))))
            self.whitened[rows] = inverses[-1] @ design[rows]
        features, response = self.whitened[:, :-1], self.whitened[:, -1]
        trend_inverse = invert_factor(factorize_covariance(features.T @ features + np.eye(features.shape[1])))
        coefficients = trend_inverse.T @ (trend_inverse @ (response @ features))
        self.trend_coefficients = coefficients * parameters.trend.scales
        self.residual = response - features @ coefficients
        low_rank = np.column_stack([features @ trend_inverse.T, self.residual])
        self.dual = np.empty(len(design))
        for (rows, entries, _), inverse, scale in zip(self.slices, inverses, self.block_scales, strict=True):
            solved = inverse.T @ low_rank[rows]
            self.dual[rows] = solved[:, -1] * np.sqrt(scale)
            buffer[entries] = scale * (inverse.T @ inverse - solved @ solved.T).ravel()
        self.precision = np.maximum(buffer[self.diagonal] + self.dual**2, 1e-9)
        gradient = [1 - (trend_inverse**2).sum(axis=0) - coefficients**2]
        gradient += [
            c.compute_gradient(t, buffer) for t, c in zip(parameters.terms, self.caches, strict=True)
        ]
        gradient.append([parameters.noise**2 * self.noise_weights @ buffer[self.diagonal]])
        pivots = np.concatenate([inverse.diagonal() for inverse in (*inverses, trend_inverse)])
        loss = (self.residual @ self.residual + coefficients @ coefficients) / 2 - np.log(pivots).sum()
        return float(loss), np.concatenate(gradient)

    def reweight_rows(self, noise: float, base_weights: FloatArray) -> None:
        """Raise the noise of the rows that were outliers at the last call of `compute_loss`."""
        self.noise_weights = reweight_noise(self.dual, self.precision, noise**2 * base_weights) / noise**2

    def update_block_scales(self, degrees_of_freedom: float) -> None:
        """Take one expectation step of a Student-t process, from the last call of `compute_loss`."""
        squares = np.add.reduceat(self.residual**2, self.starts) * self.block_scales
        self.block_scales = (degrees_of_freedom + squares) / (degrees_of_freedom + self.sizes)

    def optimize_parameters(
        self, prior: Hyperparameters, start: Hyperparameters, prior_deviation: float, evaluation_count: int
    ) -> Hyperparameters:
        """Return the posterior mode under a log-normal prior, after about `evaluation_count` evaluations."""
        center, origin = prior.to_vector(), start.to_vector()
        step_sizes = np.full(len(center), prior_deviation / 2)
        step_sizes[-1] = 0.15  # the loss has far more curvature in the noise than in the other parameters

        def compute_objective(steps: FloatArray) -> tuple[float, FloatArray]:
            vector = origin + steps * step_sizes
            loss, gradient = self.compute_loss(prior.with_vector(vector))
            deviation = (vector - center) / prior_deviation
            return loss + deviation @ deviation / 2, (gradient + deviation / prior_deviation) * step_sizes

        result = minimize(
            compute_objective,
            np.zeros(len(center)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-8.0, 8.0)] * (len(center) - 1) + [(-16.0, 16.0)],
            options={"maxfun": evaluation_count - 1, "maxiter": evaluation_count - 1},
        )
        return prior.with_vector(origin + result.x * step_sizes)
