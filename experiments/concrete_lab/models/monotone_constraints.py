"""Monotone constraints on features, derived from the physical laws of water and age."""

from concrete_lab.data.physical_laws import MONOTONIC_LAWS
from concrete_lab.models.base import TrainingData

PERTURBATION_FACTORS = (
    0.5,
    0.95,
    1.05,
    2.0,
)  # large enough to pass a formula's turning point


def compute_monotone_constraints(training: TrainingData) -> list[int]:
    """Return 1 (increasing), -1 (decreasing) or 0 (unconstrained) for each column of the matrix.

    Water and age are perturbed and the features recomputed, which covers physical and derived features too.
    """
    declared = training.get_declared_dataset()
    baseline = training.compute_features(declared)
    signs: dict[str, int] = {}
    for law in MONOTONIC_LAWS:
        for factor in PERTURBATION_FACTORS:
            deltas = training.compute_features(law.perturb_inputs(declared, factor)).values - baseline.values
            signed_deltas = deltas * law.direction * (1 if factor > 1 else -1)
            tolerance = 1e-9 * abs(baseline.values)
            for sign in (1, -1):
                for name, has_changed in zip(
                    baseline.column_names, (sign * signed_deltas > tolerance).T, strict=True
                ):
                    if (
                        has_changed.any()
                        and name in training.column_names
                        and signs.setdefault(name, sign) != sign
                    ):
                        raise ValueError(
                            f"no monotone constraint on '{name}' makes strength decrease with water and "
                            "increase with age. Remove that feature, or `monotone`."
                        )
    return [signs.get(name, 0) for name in training.column_names]
