"""Console output of `concrete init`."""

import shlex

from concrete_cli.console import print_definition_list, print_text
from concrete_lab.data.schema_inference.config_writer import InitResult
from concrete_lab.utils.text import format_count, format_list

ROLE_GROUPS = {
    "Target": ("target", "ages"),
    "Constituents": ("constituents",),
    "Types, amounts": ("pairs",),
    "Other inputs": ("descriptors", "conditions"),
    "Age": ("age",),
    "Source": ("source",),
    "Mix code": ("mix_id",),
    "Dates": ("date", "test_date"),
    "Specimen": ("specimen",),
    "Left out": ("excluded",),
}


def show_init_result(result: InitResult) -> None:
    dataset, inferred = result.data, result.inferred
    size = f"{format_count(len(dataset), 'row')}, {format_count(len(set(dataset.mix)), 'mix')}"
    print_text(f"Wrote {result.path}: {size}, target in {dataset.metadata.target_unit}.\n", soft_wrap=True)
    items = []
    for label, roles in ROLE_GROUPS.items():
        if names := [f"'{profile.name}'" for profile in inferred.profiles if profile.role in roles]:
            items.append((label, format_list(names, 20)))
    for label, lines in (("Please check", inferred.guesses), ("Notes", dataset.metadata.notes)):
        if lines:
            items.append((label, "\n".join(lines)))
    print_definition_list(items)
    config = shlex.quote(str(result.path))
    print_text(f"\nNext: concrete audit {config}\n      concrete run {config}", soft_wrap=True)
