"""Quality metrics of the synthetic training rows of each split."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import numpy as np

from concrete_lab.evaluation.step import ResultsBuilder, RunStep, format_headline_name, make_protocol_key
from concrete_lab.preprocessing.augmentation.quality import AugmentationQuality
from concrete_lab.splits.protocol_splits import ProtocolSplits
from concrete_lab.training.augmentation_jobs import build_quality_job
from concrete_lab.training.experiment import Experiment


def plan_augmentation_quality(experiment: Experiment) -> Iterator[RunStep]:
    if (config := experiment.config.prepare.augment) is None:
        return
    for splits in experiment.protocol_splits:
        tasks = experiment.get_tasks(splits)
        jobs = [build_quality_job(experiment.pipeline, task.train, experiment.config.seed) for task in tasks]
        callback = partial(_record_quality, experiment, splits, config.method)
        yield RunStep(jobs, callback, experiment.name, splits.name, purpose="augmentation")


def _record_quality(
    experiment: Experiment,
    splits: ProtocolSplits,
    method: str,
    qualities: list[AugmentationQuality],
    output: ResultsBuilder,
) -> None:
    keys = make_protocol_key(experiment, splits)
    rows = [asdict(quality) for quality in qualities]
    for split_number, row in enumerate(rows, 1):
        output.tables["augmentation"].add_block(keys | {"split": split_number, "method": method} | row)
    if splits is experiment.headline_splits:
        mean = {column: np.mean([row[column] for row in rows]) for column in rows[0]}
        output.notes.append(
            f"Augmentation by {method} ({format_headline_name(experiment)}) adds {mean['synthetic']:,.0f} "
            f"synthetic rows to a split's {mean['real']:,.0f} training rows. They cover "
            f"{mean['mode_coverage']:.0%} of the clusters, and {mean['near_copy_share']:.0%} are near copies "
            "of real rows."
        )
