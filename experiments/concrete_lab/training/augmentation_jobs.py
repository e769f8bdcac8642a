"""Data augmentation jobs. Their keys exclude the model and its features, so that models share them."""

from concrete_lab.config.schema.preprocessing import AugmentationConfig, PreprocessingConfig
from concrete_lab.data.dataset import Dataset
from concrete_lab.data.features import FeatureSet
from concrete_lab.errors import ConfigKeyError, InputError, require_extra
from concrete_lab.execution.job import Job
from concrete_lab.models.pipeline import Pipeline
from concrete_lab.preprocessing.augmentation.quality import AugmentationQuality, measure_quality
from concrete_lab.preprocessing.augmentation.sampling import synthesize_rows
from concrete_lab.splits.fit_task import DatasetSubset

JOB_LABEL = "augmentation"
MAX_SYNTHETIC_ROW_COUNT = 2_000_000


def build_synthesis_job(pipeline: Pipeline, subset: DatasetSubset, seed: int) -> Job:
    """Return a job that yields a `Dataset` of synthetic rows, generated from `subset` only."""
    augmentation = pipeline.config.augment
    assert augmentation is not None
    _check_augmentation(augmentation, len(subset))
    arguments = (_make_outlier_pipeline(pipeline), subset, augmentation, seed)
    seconds = 0.01 + 1e-5 * len(subset)
    if not augmentation.is_gan:
        return Job(_generate_rows, arguments, label=JOB_LABEL, estimated_seconds=seconds)
    seconds += augmentation.steps * (1.5e-3 + 1e-7 * augmentation.width**2)
    return Job(
        _generate_rows,
        arguments,
        libraries=("torch",),
        label=JOB_LABEL,
        estimated_seconds=seconds,
        estimated_bytes=4e8,
        preload_modules=("concrete_lab.utils.torch_warmup",),
    )


def build_quality_job(pipeline: Pipeline, subset: DatasetSubset, seed: int) -> Job:
    """Return a job that yields the `AugmentationQuality` of the rows generated from `subset`."""
    arguments = (_make_outlier_pipeline(pipeline), subset, build_synthesis_job(pipeline, subset, seed))
    return Job(_measure_quality, arguments, label=JOB_LABEL, estimated_seconds=0.05)


def _check_augmentation(augmentation: AugmentationConfig, row_count: int) -> None:
    if (synthetic_count := augmentation.ratio * row_count) > MAX_SYNTHETIC_ROW_COUNT:
        raise ConfigKeyError(
            ("prepare", "augment", "ratio"),
            f"ratio={augmentation.ratio:g} gives {synthetic_count:,.0f} synthetic rows; "
            f"the limit is {MAX_SYNTHETIC_ROW_COUNT:,}. Lower `ratio`.",
        )
    if augmentation.is_gan:
        try:
            require_extra("torch", "torch", f"the method {augmentation.method}")
        except InputError as error:
            raise ConfigKeyError(("prepare", "augment"), str(error)) from None


def _make_outlier_pipeline(pipeline: Pipeline) -> Pipeline:
    outliers = pipeline.config.outliers if pipeline.full_dataset is None else None
    return Pipeline(FeatureSet(()), PreprocessingConfig(outliers=outliers))


def _generate_rows(
    pipeline: Pipeline, dataset: Dataset, augmentation: AugmentationConfig, seed: int
) -> Dataset:
    return synthesize_rows(pipeline.remove_outliers(dataset), augmentation, seed)


def _measure_quality(pipeline: Pipeline, dataset: Dataset, synthetic: Dataset) -> AugmentationQuality:
    return measure_quality(pipeline.remove_outliers(dataset), synthetic)
