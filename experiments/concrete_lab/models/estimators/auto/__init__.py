"""`auto`: a monotone hierarchical Gaussian process that learns from the training table alone."""

from typing import Literal

from concrete_lab.data.dataset import DatasetMetadata
from concrete_lab.data.target_quantity import infer_target_quantity
from concrete_lab.models.base import RECOMMENDED_PRIORITY, ModelType, Params
from concrete_lab.models.params import ModelParams
from concrete_lab.models.portable import PortableModel


class AutoParams(ModelParams):
    use_source: bool = True
    monotone: Literal[True, False, "strength", "slump"] = True


def resolve_constraint(params: Params, metadata: DatasetMetadata) -> Params:
    """Replace `monotone: true` by the target's quantity, or by False if it is no strength or slump."""
    monotone = params.get("monotone", True)
    if monotone not in ("strength", "slump"):
        monotone = bool(monotone) and (infer_target_quantity(metadata.target, metadata.target_unit) or False)
    return {**params, "monotone": monotone}


def _import_regressor() -> type[PortableModel]:
    from concrete_lab.models.estimators.auto.regressor import AutoRegressor

    return AutoRegressor


TYPES = [
    ModelType(
        "auto",
        "Recommended: a monotone Gaussian process on physical features that adapts to each source",
        AutoParams,
        lambda spec: _import_regressor()(spec),
        libraries=("lightgbm",),
        priority=RECOMMENDED_PRIORITY,
        accepts_missing=True,
        can_calibrate=True,
        get_portable_class=_import_regressor,
        resolve_params=resolve_constraint,
        estimate_seconds=lambda row_count, feature_count, params: (
            0.03 + 2e-4 * min(row_count, 1200) + 1.2e-4 * row_count
        ),
        estimate_bytes=lambda row_count, feature_count, params: (
            60.0 * min(row_count, 1200) ** 2 + 1000.0 * row_count * feature_count
        ),
    )
]
