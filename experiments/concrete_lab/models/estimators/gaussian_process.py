"""An exact Gaussian process whose length scales and noise maximize the marginal likelihood."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from concrete_lab.models.base import Details, Model, ModelInputs, ModelSpec, ModelType, TrainingData
from concrete_lab.models.params import ModelParams
from concrete_lab.utils.array_types import FloatArray

MAX_OPTIMIZATION_ROWS = 600  # subsample for the likelihood; the final solve uses every row
MAX_ITERATIONS = 30
MAX_BLOCK_VALUES = 2_000_000  # kernel values in memory at once
INITIAL_NOISE = 0.1  # fraction of the target's variance
NOISE_BOUNDS = (1e-4, 10.0)
LOG_LENGTH_SCALE_PRIOR_STD = 1.0  # keeps a rare material from dominating the kernel


def _evaluate_rbf(squared_distances: FloatArray) -> tuple[FloatArray, FloatArray]:
    values = np.exp(-squared_distances / 2)
    return values, values


def _evaluate_matern(squared_distances: FloatArray) -> tuple[FloatArray, FloatArray]:
    distances = np.sqrt(3 * squared_distances)
    decay = np.exp(-distances)
    return (1 + distances) * decay, 3 * decay


def _evaluate_exponential(squared_distances: FloatArray) -> tuple[FloatArray, FloatArray]:
    distances = np.sqrt(squared_distances)
    values = np.exp(-distances)
    return values, values / np.where(distances > 1e-9, distances, np.inf)


def _evaluate_rational_quadratic(squared_distances: FloatArray) -> tuple[FloatArray, FloatArray]:
    values = 1 / (1 + squared_distances / 2)
    return values, values**2


# Each maps squared distances to the correlation and -2 times its derivative.
KERNELS: dict[str, Callable[[FloatArray], tuple[FloatArray, FloatArray]]] = {
    "matern": _evaluate_matern,
    "rbf": _evaluate_rbf,
    "exponential": _evaluate_exponential,
    "rational_quadratic": _evaluate_rational_quadratic,
}


class GaussianProcessParams(ModelParams):
    kernel: Literal["matern", "rbf", "exponential", "rational_quadratic"] = "exponential"
    ard: bool = True
    noise: float | None = Field(default=None, gt=0, le=NOISE_BOUNDS[1])


class GaussianProcess(Model):
    def __init__(self, spec: ModelSpec) -> None:
        params = GaussianProcessParams.parse(spec.params)
        self.kernel, self.ard, self.fixed_noise = params.kernel, params.ard, params.noise
        self.seed = spec.seed

    def fit(self, training: TrainingData) -> None:
        from scipy.linalg import cho_factor, cho_solve

        self.target_mean, self.target_scale = training.target.mean(), training.target.std() or 1.0
        self.column_names = training.column_names
        target = (training.target - self.target_mean) / self.target_scale
        # Length scales are in standard deviations, whatever `prepare.scale` is.
        stds = training.matrix.std(axis=0)
        self.input_scales = np.where(stds > 1e-12, stds, 1.0)
        subsample = np.sort(np.random.default_rng(self.seed).permutation(len(target))[:MAX_OPTIMIZATION_ROWS])
        self._optimize_hyperparameters(training.matrix[subsample] / self.input_scales, target[subsample])
        self.points = training.matrix / (self.input_scales * self.length_scales)
        covariance = np.empty((len(target), len(target)))
        for block in self._make_blocks(len(target)):
            covariance[block] = self._compute_covariance(self.points[block])
        covariance[np.diag_indices(len(target))] += self.noise
        self.dual_coefficients = cho_solve(cho_factor(covariance.T, overwrite_a=True), target)

    def predict(self, inputs: ModelInputs) -> FloatArray:
        points = inputs.matrix / (self.input_scales * self.length_scales)
        values = np.empty(len(inputs.matrix))
        for block in self._make_blocks(len(points)):
            values[block] = (self._compute_covariance(points[block]) * self.dual_coefficients).sum(axis=1)
        return self.target_mean + self.target_scale * values

    def get_details(self) -> Details:
        length_scales = np.broadcast_to(self.length_scales, len(self.column_names)).tolist()
        return {
            "lengths": dict(zip(self.column_names, length_scales, strict=True)),
            "signal": self.signal,
            "noise": self.noise,
        }

    def _make_blocks(self, row_count: int) -> list[slice]:
        step = max(1, MAX_BLOCK_VALUES // len(self.points))
        return [slice(start, start + step) for start in range(0, row_count, step)]

    def _compute_covariance(self, points: FloatArray) -> FloatArray:
        from scipy.spatial.distance import cdist

        return self.signal * KERNELS[self.kernel](cdist(points, self.points, "sqeuclidean"))[0]

    def _optimize_hyperparameters(self, matrix: FloatArray, target: FloatArray) -> None:
        from scipy.optimize import minimize

        prior_mean = np.log(2 * np.sqrt(matrix.shape[1]))
        length_scale_count = matrix.shape[1] if self.ard else 1
        noise_bounds = (self.fixed_noise, self.fixed_noise) if self.fixed_noise else NOISE_BOUNDS
        result = minimize(
            compute_negative_log_posterior,
            np.array([0.0, np.log(self.fixed_noise or INITIAL_NOISE), *[prior_mean] * length_scale_count]),
            (matrix, target, prior_mean, self.kernel),
            method="L-BFGS-B",
            jac=True,
            bounds=[(-5, 5), np.log(noise_bounds), *[(prior_mean - 6, prior_mean + 6)] * length_scale_count],
            options={"maxiter": MAX_ITERATIONS, "ftol": 1e-4},
        )
        self.signal, self.noise = np.exp(result.x[:2]).tolist()
        self.length_scales = np.exp(result.x[2:])


def compute_negative_log_posterior(
    log_params: FloatArray, matrix: FloatArray, target: FloatArray, log_length_prior_mean: float, kernel: str
) -> tuple[float, FloatArray]:
    """Return the loss per row and its gradient. `log_params` holds signal, noise and length scales."""
    from scipy.linalg import cho_solve, cholesky, lapack
    from scipy.spatial.distance import cdist

    (signal, noise), points = np.exp(log_params[:2]), matrix / np.exp(log_params[2:])
    correlation, slopes = KERNELS[kernel](cdist(points, points, "sqeuclidean"))
    factor = cholesky(signal * correlation + noise * np.eye(len(target)), lower=True, check_finite=False)
    dual_coefficients = cho_solve((factor, True), target, check_finite=False)
    inverse_lower = lapack.dpotri(factor, lower=True)[0]
    inverse: FloatArray = inverse_lower + np.tril(inverse_lower, -1).T
    covariance_gradient = inverse - np.outer(dual_coefficients, dual_coefficients)  # 2 × d(loss)/dK
    weighted = signal * covariance_gradient * slopes
    length_gradient = weighted.sum(axis=1) @ points**2 - (points * (weighted @ points)).sum(axis=0)
    z_scores = (log_params[2:] - log_length_prior_mean) / LOG_LENGTH_SCALE_PRIOR_STD
    loss = target @ dual_coefficients / 2 + np.log(factor.diagonal()).sum() + z_scores @ z_scores / 2
    gradient = np.hstack(
        [
            signal * np.vdot(covariance_gradient, correlation) / 2,
            noise * covariance_gradient.trace() / 2,
            (length_gradient if len(z_scores) > 1 else length_gradient.sum())
            + z_scores / LOG_LENGTH_SCALE_PRIOR_STD,
        ]
    )
    return loss / len(target), gradient / len(target)


TYPES = [
    ModelType(
        "gaussian_process",
        "An exact Gaussian process, on scaled inputs and target",
        GaussianProcessParams,
        GaussianProcess,
        libraries=(),
        search_space={"kernel": list(KERNELS), "ard": [True, False]},
        needs_scaling=True,
        estimate_seconds=lambda row_count, feature_count, params: (
            0.02
            + 2e-6 * min(row_count, MAX_OPTIMIZATION_ROWS) ** 2
            + 3e-8 * row_count**2
            + 1.5e-11 * row_count**3
        ),
        estimate_bytes=lambda row_count, feature_count, params: 10.0 * row_count**2,
    )
]
