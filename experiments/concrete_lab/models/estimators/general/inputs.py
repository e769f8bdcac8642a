"""The inputs of the general model, and their encoding."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
from numpy.typing import ArrayLike

from concrete_lab.models.estimators.monotone.basis import AGE_KNOTS, REFERENCE_AGE, Basis, compute_log_age
from concrete_lab.models.estimators.monotone.efficiency import compute_log_binder
from concrete_lab.models.estimators.monotone.kernels import Points, find_unique_rows
from concrete_lab.utils.array_types import FloatArray, IntArray

ADDITIONS = ("fly_ash", "slag", "silica_fume", "metakaolin", "mineral_admixture")
AGGREGATES = ("fine", "recycled_fine", "coarse", "recycled_coarse")
MATERIALS = ("water", "cement", *ADDITIONS, *AGGREGATES, "superplasticizer")
ADDITION_COLUMNS, AGGREGATE_COLUMNS = slice(2, 7), slice(7, 11)
ADDITION_SCALES = np.array([100.0, 150.0, 40.0, 50.0, 150.0])  # kg/m³, a common dose of each
MAX_SUPERPLASTICIZER = 20.0  # kg/m³; larger values in the public tables are unit errors
# Strength relative to an unrecorded specimen. The classes of EN 206 put cylinders at about 0.8 of cubes.
SPECIMEN_FACTORS = {None: 1.0, "cube": 1.1, "cylinder": 0.88}
REFERENCE_STRENGTH = 40.0  # MPa
RESPONSE_SCALE = 0.2  # a typical standard deviation of sqrt(strength / REFERENCE_STRENGTH)
MIN_STRENGTH = 0.1  # MPa
LOG_RATIO_SCALE = 0.3  # a typical standard deviation of ln(binder / water)
WATER_KNOTS = 2.7 * np.sinh(np.linspace(-2, 2, 25)) / np.sinh(2)  # densest at common water contents
BASIS = Basis(np.linspace(-4, 4, 17), AGE_KNOTS[2:-2], 1, WATER_KNOTS, has_water_axis=True)
CONTEXT_KINDS = (
    "constant",
    *["addition"] * len(ADDITIONS),
    *["addition_presence"] * len(ADDITIONS),
    *["recycled"] * 2,
    *["aggregate"] * 3,
    "dosage",
    "dosage_presence",
    "dosage_linear",
    "missing",
    "water",
)


@dataclass(frozen=True, eq=False)
class Mixes:
    """Rows to predict or to learn from. Use `from_columns`, which validates them."""

    masses: FloatArray  # rows × MATERIALS, kg/m³; the aggregates of a row may be NaN
    age: FloatArray  # days

    @classmethod
    def from_columns(cls, columns: Mapping[str, ArrayLike]) -> Mixes:
        """Build rows from columns named as in `MATERIALS`, plus `age`; scalars are broadcast.

        Parameters
        ----------
        columns
            `cement` and `water` are required. Other absent materials are zero, and an absent `age` is 28
            days. A row's aggregates are unknown if any of them is NaN or all are zero.
        """
        if unknown := sorted(set(columns) - {*MATERIALS, "age"}):
            raise ValueError(
                f"the general model has no input {unknown[0]!r}; use {', '.join(MATERIALS)}, age"
            )
        defaults = dict.fromkeys(MATERIALS, 0.0) | {"age": REFERENCE_AGE}
        arrays = (
            np.atleast_1d(np.asarray(columns.get(name, v), dtype=float)) for name, v in defaults.items()
        )
        table = np.column_stack(np.broadcast_arrays(*arrays))
        for name, values in zip(defaults, table.T, strict=True):
            is_required = name in ("water", "cement", "age")
            if is_required and name != "age" and name not in columns:
                raise ValueError(f"the general model requires a {name!r} column")
            must_be_positive = is_required and name != "cement"
            valid = np.isfinite(values) & (values > 0 if must_be_positive else values >= 0)
            if len(invalid := np.flatnonzero(~valid & ~(np.isnan(values) & (name in AGGREGATES)))):
                requirement = "positive" if must_be_positive else "non-negative"
                raise ValueError(
                    f"{name} must be a {requirement} number, got {values[invalid[0]]} in row {invalid[0] + 1}"
                )
        table[~(table[:, AGGREGATE_COLUMNS].sum(axis=1) > 0), AGGREGATE_COLUMNS] = np.nan
        return cls(table[:, :-1], table[:, -1])

    def __len__(self) -> int:
        return len(self.age)

    def take(self, indices: IntArray) -> Mixes:
        return Mixes(self.masses[indices], self.age[indices])

    def concatenate(self, other: Mixes) -> Mixes:
        return Mixes(np.concatenate([self.masses, other.masses]), np.concatenate([self.age, other.age]))

    def compute_mix_labels(self) -> IntArray:
        return find_unique_rows(np.nan_to_num(self.masses))[1]

    def summarize_masses(self) -> FloatArray:
        """Return water, cement, additions, fine, coarse and recycled totals, which compilations share."""
        masses = np.nan_to_num(self.masses)
        fine, recycled_fine, coarse, recycled_coarse = masses[:, AGGREGATE_COLUMNS].T
        totals = [masses[:, ADDITION_COLUMNS].sum(axis=1), fine + recycled_fine, coarse + recycled_coarse]
        return np.column_stack([masses[:, :2], *totals, recycled_fine + recycled_coarse])

    def compute_fingerprints(self) -> IntArray:
        """Return a 32-bit hash of each row's totals, rounded to 1 kg/m³."""
        rows = np.rint(self.summarize_masses()).astype("<i8")
        digests = b"".join(blake2b(row.tobytes(), digest_size=4).digest() for row in rows)
        return np.frombuffer(digests, dtype="<u4").astype(np.int64)

    def compute_domain_quantities(self) -> dict[str, FloatArray]:
        binder = np.maximum(self.masses[:, 1] + self.masses[:, ADDITION_COLUMNS].sum(axis=1), 1.0)
        derived = {"age": self.age, "binder": binder, "water_binder": self.masses[:, 0] / binder}
        return dict(zip(MATERIALS, self.masses.T, strict=True)) | derived


def get_specimen_factor(specimen: str | None) -> float:
    if specimen not in SPECIMEN_FACTORS:
        raise ValueError(f"specimen must be 'cube', 'cylinder' or None, got {specimen!r}")
    return SPECIMEN_FACTORS[specimen]


def transform_strength(strength: FloatArray) -> FloatArray:
    return (np.sqrt(strength / REFERENCE_STRENGTH) - 1) / RESPONSE_SCALE


def invert_response(response: FloatArray) -> FloatArray:
    return np.maximum(REFERENCE_STRENGTH * np.maximum(1 + RESPONSE_SCALE * response, 0) ** 2, MIN_STRENGTH)


def encode_mixes(mixes: Mixes, efficiencies: FloatArray) -> tuple[FloatArray, Points]:
    """Return the axes and points of `mixes`."""
    masses, additions = mixes.masses, mixes.masses[:, ADDITION_COLUMNS]
    log_binder = compute_log_binder(masses[:, 1], additions, efficiencies)
    binder_axis = np.clip(log_binder - np.log(360), -1.4, 1.1) / LOG_RATIO_SCALE
    water_axis = -np.log(np.clip(masses[:, 0], 80, 400) / 180) / LOG_RATIO_SCALE
    axes = np.column_stack([binder_axis + water_axis, compute_log_age(mixes.age), water_axis])
    natural_fine, recycled_fine, natural_coarse, recycled_coarse = masses[:, AGGREGATE_COLUMNS].T
    fine, coarse = natural_fine + recycled_fine, natural_coarse + recycled_coarse
    recycled = [recycled_fine / np.maximum(fine, 1) / 0.4, recycled_coarse / np.maximum(coarse, 1) / 0.4]
    aggregate = np.clip([(fine - 750) / 150, (coarse - 1000) / 170, (fine + coarse - 1750) / 130], -4, 4)
    doses = np.minimum(additions / ADDITION_SCALES, 4)
    dosage = np.minimum(masses[:, -1], MAX_SUPERPLASTICIZER) / 4
    dosages = [np.sqrt(dosage), 1 - np.exp(-8 * dosage), dosage]
    columns = [np.ones(len(mixes)), doses, 1 - np.exp(-3 * doses), *recycled, *aggregate, *dosages]
    context = np.nan_to_num(np.column_stack([*columns, np.isnan(fine), water_axis]))
    labels = np.zeros(len(mixes), dtype=int)
    return axes, Points(BASIS.expand_axes(axes), context, labels, labels)
