"""Checks of a plan's fit count, memory and run time, before any fit."""

from collections.abc import Sequence
from functools import cache

from concrete_lab.errors import ConfigKeyError
from concrete_lab.splits.splitters import count_splits
from concrete_lab.training.blend_job_builder import BlendJobBuilder
from concrete_lab.training.experiment import Experiment
from concrete_lab.training.job_builder import ModelJobBuilder
from concrete_lab.utils.memory import get_usable_memory

MAX_FIT_COUNT = 2_000_000
SLOW_FIT_SECONDS = 300


def check_fit_count(experiments: Sequence[Experiment]) -> None:
    """Reject a plan of more than `MAX_FIT_COUNT` fits, without generating any split."""
    fit_count = 0
    for experiment in experiments:
        builders, tuning = experiment.job_builders, experiment.config.tuning
        protocols = [experiment.config.protocols[name] for name in experiment.protocol_names]
        split_count = 0
        for protocol in protocols:
            reveal_count = len(protocol.reveal) if protocol.split == "trial_mixes" else 1
            split_count += count_splits(experiment.dataset, protocol) * reveal_count
        tuning_fit_count = sum(builder.trial_count for builder in builders.values()) * tuning.folds
        fit_count += split_count * count_fits([builders[name] for name in experiment.model_names])
        fit_count += tuning_fit_count * (split_count if tuning.nested else len(protocols))
        if fit_count > MAX_FIT_COUNT:
            with experiment.document.attach_source_location():
                raise ConfigKeyError(
                    ("protocols",),
                    f"the plan has at least {fit_count:,} fits; the limit is {MAX_FIT_COUNT:,}. "
                    "Use fewer repeats, variants, models or tuning trials.",
                )


def count_fits(builders: Sequence[ModelJobBuilder]) -> int:
    """Count the fits of `builders` on one split, excluding tuning."""

    @cache
    def count_model_fits(builder: ModelJobBuilder) -> int:
        if isinstance(builder, BlendJobBuilder):
            return (builder.blend_fold_count + 1) * sum(map(count_model_fits, builder.bases))
        return 1

    return sum(map(count_model_fits, builders))


def check_fit_costs(experiment: Experiment, *, is_local: bool = True) -> list[str]:
    """Return warnings about slow fits. If `is_local`, reject a fit that exceeds the usable memory."""
    row_count = max(len(split.train) for protocol in experiment.protocol_splits for split in protocol.splits)
    remedy = "Remove the model, or choose a type that scales, such as auto or lightgbm."
    warnings = []
    for name, builder in experiment.job_builders.items():
        if isinstance(builder, BlendJobBuilder):
            continue
        seconds, peak_bytes = builder.estimate_cost(row_count)
        if is_local and peak_bytes > get_usable_memory():
            raise ConfigKeyError(
                ("models", name),
                f"one fit on {row_count:,} rows needs about {peak_bytes / 1e9:,.0f} GB; "
                f"{get_usable_memory() / 1e9:,.0f} GB is available. {remedy}",
            )
        if seconds > SLOW_FIT_SECONDS:
            duration = f"{seconds / 60:,.0f} minutes"
            warnings.append(f"'{name}' may take {duration} per fit on {row_count:,} rows. {remedy}")
    return warnings
