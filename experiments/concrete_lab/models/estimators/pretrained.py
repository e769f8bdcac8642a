"""The model type `general`, declared outside its package so that predicting does not import pydantic."""

from typing import Annotated

from pydantic import Field

from concrete_lab.models.base import ModelType
from concrete_lab.models.params import ModelContext, ModelParams
from concrete_lab.models.portable import PortableModel


class GeneralParams(ModelParams):
    use_source: bool = True
    retrain_folds: Annotated[int, Field(ge=2, le=20)] | None = None

    def check_context(self, context: ModelContext) -> None:
        from concrete_lab.models.estimators.general.dataset_checks import check_dataset

        check_dataset(context.dataset, context.features, self.use_source)


def _import_regressor() -> type[PortableModel]:
    from concrete_lab.models.estimators.general.regressor import GeneralRegressor

    return GeneralRegressor


GENERAL_TYPE = ModelType(
    "general",
    "Pretrained on the public tables, and calibrated by the training rows of each source",
    GeneralParams,
    lambda spec: _import_regressor()(spec),
    get_portable_class=_import_regressor,
    libraries=(),
    estimate_seconds=lambda row_count, feature_count, params: 0.01 + 2e-4 * row_count,
    estimate_bytes=lambda row_count, feature_count, params: (
        150.0 * min(row_count, 2500) ** 2 + 1000.0 * row_count
    ),
)
TYPES = [GENERAL_TYPE]
