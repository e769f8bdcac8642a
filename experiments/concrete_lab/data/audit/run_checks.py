"""Assembly of all checks into an `AuditReport`."""

from dataclasses import replace

import numpy as np

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.audit import column_checks, duplicate_checks, group_checks, plausibility_checks
from concrete_lab.data.audit.findings import AuditReport
from concrete_lab.data.dataset import NO_SOURCE, Dataset
from concrete_lab.data.groups.mixes import assign_mix_ids
from concrete_lab.data.groups.republished import find_republished_pairs
from concrete_lab.data.loading.loader import describe_dataset

TEST_SIZES = (0.3, 0.1)


def audit_dataset(data: Dataset, recipe: Recipe) -> AuditReport:
    """Run all checks on `data`, the result of `load_dataset(recipe)`."""
    exact_mix_ids = assign_mix_ids(data.values, data.columns, tolerance=0)
    unmerged = replace(data, mix=assign_mix_ids(data.values, data.columns, recipe.mix_tolerance))
    pairs = find_republished_pairs(unmerged, recipe.mix_tolerance)
    pairs = pairs[data.mix[pairs[:, 0]] == data.mix[pairs[:, 1]]]
    notes_with_findings = set(describe_dataset(data, pairs))
    duplicate_ids = duplicate_checks.assign_duplicate_ids(data)
    replicates = duplicate_checks.ReplicateStatistics.from_dataset(data)
    leakage = tuple(group_checks.compute_expected_leakage(data, size) for size in TEST_SIZES)
    columns = column_checks.summarize_columns(data)
    findings = [
        *plausibility_checks.find_missing_constituents(data),
        *plausibility_checks.find_unit_errors(data),
        *column_checks.find_leaking_inputs(data),
        *duplicate_checks.find_copied_blocks(data, duplicate_ids),
        *duplicate_checks.find_duplicates(data, duplicate_ids),
        *duplicate_checks.report_republished(data, pairs),
        *duplicate_checks.report_replicates(data, replicates, recipe),
        *group_checks.find_near_duplicate_mixes(unmerged, exact_mix_ids, recipe),
        *group_checks.find_tight_clusters(data, recipe),
        *group_checks.find_loose_mixes(data, recipe),
        *plausibility_checks.find_implausible_mixes(data),
        *plausibility_checks.find_mixed_specimens(data),
        *group_checks.report_leakage(leakage),
        *group_checks.report_sources(data, recipe),
        *column_checks.find_outlying_values(data),
        *column_checks.find_missing_and_constant_inputs(data),
    ]
    return AuditReport(
        name=data.metadata.name,
        checksum=data.metadata.checksum,
        target=data.metadata.target,
        target_unit=data.metadata.target_unit,
        target_mean=float(data.target.mean()),
        basis=data.metadata.basis,
        rows=len(data),
        mixes=len(np.unique(data.mix)),
        exact_mixes=len(np.unique(exact_mix_ids)),
        sources=len(np.setdiff1d(data.source_group, NO_SOURCE)),
        source_labels=len(np.setdiff1d(data.source, NO_SOURCE)),
        duplicates=len(data) - len(np.unique(duplicate_ids)),
        repeated=replicates.count_groups(replicates.is_repeated),
        contradictory=replicates.count_groups(replicates.target_range > 0),
        r2_ceiling=replicates.r2_ceiling,
        leakage=leakage,
        columns=columns,
        findings=tuple(sorted(findings, key=lambda finding: finding.severity != "problem")),
        notes=tuple(note for note in data.metadata.notes if note not in notes_with_findings),
    )
