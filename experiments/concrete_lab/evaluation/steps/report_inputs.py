"""The data that every run stores for its report: the audit, selected inputs and leakage checks."""

from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np

from concrete_lab.data.audit import audit_dataset
from concrete_lab.data.dataset import Dataset
from concrete_lab.errors import ConfigKeyError, format_unknown_name
from concrete_lab.evaluation.step import ResultsBuilder, RunStep, make_driver_step, make_protocol_key
from concrete_lab.evaluation.steps.leakage_checks import collect_inner_folds, run_leakage_checks
from concrete_lab.plotting.figure_spec import get_category_labels, get_column_unit
from concrete_lab.storage.run_record import ErrorFactor
from concrete_lab.training.experiment import Experiment
from concrete_lab.utils.text import format_row_ranges


def plan_report_inputs(experiments: Sequence[Experiment]) -> Iterator[RunStep]:
    audits: dict[str, dict[str, Any]] = {}  # by dataset key; most variants share a dataset
    for experiment in experiments:
        error_by = experiment.config.analyses.error_by if experiment.config.analyses else []
        for index, name in enumerate(error_by):
            if name not in experiment.dataset.column_names:
                message = format_unknown_name("input", name, experiment.dataset.column_names)
                with experiment.document.attach_source_location():
                    raise ConfigKeyError(("analyses", "error_by", index), message)
        yield make_driver_step(_record_report_inputs, experiment, error_by, audits)


def _record_report_inputs(
    experiment: Experiment, error_by: list[str], audits: dict[str, dict[str, Any]], output: ResultsBuilder
) -> None:
    dataset, variant = experiment.dataset, experiment.name
    if dataset.full_key not in audits:
        audit = audits[dataset.full_key] = audit_dataset(dataset, experiment.config.dataset).to_dict()
        audit["findings"] = list(map(_summarize_finding, audit["findings"]))
    output.record.setdefault("audit", {})[variant] = audits[dataset.full_key]
    factors: dict[str, ErrorFactor] = {
        column.name: {
            "name": column.name,
            "unit": get_column_unit(column),
            "labels": column.categories is not None,
        }
        for column in dataset.columns
        if column.role == "age" or column.categories is not None or column.name in error_by
    }
    output.record.setdefault("error_by", {})[variant] = list(factors.values())
    samples = _build_sample_columns(dataset, factors)
    output.tables["samples"].add_block({"variant": variant, "protocol": ""} | samples)
    for splits in experiment.protocol_splits:
        keys = make_protocol_key(experiment, splits)
        if splits.protocol.split == "external":
            external_set = splits.data.take(splits.splits[0].test)
            output.tables["samples"].add_block(keys | _build_sample_columns(external_set, factors))
        for row in run_leakage_checks(splits, collect_inner_folds(experiment, splits)):
            output.tables["leakage"].add_block(keys | row)


def _summarize_finding(finding: dict[str, Any]) -> dict[str, str]:
    # The message of a copied block already lists its rows.
    rows = finding["rows"] if finding["check"] != "copied_block" else ()
    row_text = f"{'Rows' if len(rows) > 1 else 'Row'} {format_row_ranges(rows)}." if rows else ""
    return {key: finding[key] for key in ("check", "severity", "message")} | {"rows": row_text}


def _build_sample_columns(dataset: Dataset, input_names: Container[str]) -> dict[str, Any]:
    source_names = np.array([*dataset.metadata.source_names, ""], dtype=object)
    sources = source_names[dataset.source] if dataset.has_sources else ""
    inputs = {
        f"input:{column.name}": get_category_labels(column, values) or values
        for column, values in zip(dataset.columns, dataset.values.T, strict=True)
        if column.name in input_names
    }
    return {"sample": dataset.sample, "row": dataset.row, "source": sources} | inputs
