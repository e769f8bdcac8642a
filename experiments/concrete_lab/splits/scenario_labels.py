"""The labels of generalization scenarios, which appear in results and in a saved model's output."""

from concrete_lab.utils.text import format_count

_LABELS = {
    "random_rows": "random rows",
    "new_mix": "a new mix",
    "new_source": "a new source",
    "later_batches": "later batches",
    "external": "the external set",
    "own_lab": "a new mix in the calibrated lab",
}


def format_scenario_label(kind: str, trial_mix_count: int = 0) -> str:
    suffix = f" after {format_count(trial_mix_count, 'trial mix')}" if trial_mix_count else ""
    return _LABELS[kind] + suffix
