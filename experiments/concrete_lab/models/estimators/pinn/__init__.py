"""`pinn`: a small neural network whose loss includes the physical laws of water and age."""

from concrete_lab.config.schema.tuning import make_range
from concrete_lab.models.base import Model, ModelSpec, ModelType, Params
from concrete_lab.models.estimators.pinn.parameters import PinnParams


def _build_regressor(spec: ModelSpec) -> Model:
    from concrete_lab.models.estimators.pinn.regressor import PinnRegressor

    return PinnRegressor(spec)


def _estimate_seconds(row_count: int, feature_count: int, params: Params) -> float:
    parsed = PinnParams.parse(params)
    weight_count = (parsed.folds + parsed.networks) * parsed.depth * parsed.width**2
    return parsed.steps * (1e-3 + 5e-8 * weight_count)


TYPES = [
    ModelType(
        "pinn",
        "A physics-informed network: strength falls with water/binder and rises with age",
        PinnParams,
        _build_regressor,
        libraries=("torch",),
        preload_modules=("concrete_lab.models.estimators.pinn.training", "concrete_lab.utils.torch_warmup"),
        optional_dependency=("torch", "torch"),
        # No `positive_weight`: its term is zero unless strengths come near zero.
        search_space={
            "water_weight": make_range(1.0, 100.0, log=True),
            "age_weight": make_range(1.0, 100.0, log=True),
            "slowing_weight": make_range(0.1, 10.0, log=True),
            "abrams_weight": make_range(0.003, 1.0, log=True),
            "learning_rate": make_range(0.003, 0.03, log=True),
            "loss": ["mse", "mae", "huber", "log_cosh"],
        },
        estimate_seconds=_estimate_seconds,
        estimate_bytes=lambda row_count, feature_count, params: 4e8 + 4e3 * row_count,
    )
]
