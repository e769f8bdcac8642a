"""Physical features of a mix, divided into constrained axes and a context that is independent of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from concrete_lab.models.estimators.monotone.efficiency import MIN_MASS
from concrete_lab.utils.array_types import FloatArray

MATERIAL_ROLES = ("cement", "addition", "water", "fine", "coarse", "admixture", "fibre", "other")
TYPICAL_BINDER = 400.0  # kg/m³; replaces the binder mass in ratios, so that they do not depend on cement
MAX_ADMIXTURE = 20.0  # kg/m³; larger values are unit errors
POTENT_ADDITIONS = ("silica_fume", "metakaolin")  # used at a third of the usual dose


@dataclass(frozen=True)
class ColumnSpec:
    role: str  # one of MATERIAL_ROLES, or age, water_ratio, descriptor or category
    direction: int  # 1 if the target may only rise with the column, -1 if only fall, else 0
    material: str = ""
    density: float = 1.0  # kg/m³
    is_recycled: bool = False


class Feature(NamedTuple):
    kind: str
    values: FloatArray
    typical_deviation: float = 0.0  # between mixes; zero if only the data can tell


@dataclass(frozen=True, eq=False)
class Table:
    """Columns without missing values."""

    specs: tuple[ColumnSpec, ...]
    values: FloatArray

    def find_columns(self, *roles: str) -> list[int]:
        return [index for index, spec in enumerate(self.specs) if spec.role in roles]

    def sum_masses(self, *roles: str) -> FloatArray:
        return sum((self.values[:, index] for index in self.find_columns(*roles)), np.zeros(len(self.values)))

    def sum_volumes(self, *roles: str) -> FloatArray:
        volumes = (self.values[:, index] / self.specs[index].density for index in self.find_columns(*roles))
        return sum(volumes, np.zeros(len(self.values)))

    def sum_by_material(self, *roles: str) -> dict[ColumnSpec, FloatArray]:
        masses: dict[ColumnSpec, FloatArray] = {}
        for index in self.find_columns(*roles):
            masses[self.specs[index]] = masses.get(self.specs[index], 0.0) + self.values[:, index]
        return masses

    def stack_additions(self) -> FloatArray:
        """Return rows × additions, in the order of `sum_by_material`."""
        return np.column_stack([self.values[:, :0], *self.sum_by_material("addition").values()])


def compute_material_context(table: Table) -> Iterator[Feature]:
    """Yield features of the unconstrained materials of a table that declares a binder."""
    for spec, mass in table.sum_by_material(*MATERIAL_ROLES).items():
        if spec.direction or spec.role in ("cement", "water"):
            continue
        if spec.role == "addition":
            share, deviation = mass / TYPICAL_BINDER, 0.07 if spec.material in POTENT_ADDITIONS else 0.2
            yield Feature("addition", share, deviation)
            # The first few percent and the last act differently from those between.
            yield Feature("nonlinear", 1 - np.exp(-2 * np.maximum(share, 0) / deviation), 0.4)
            yield Feature("nonlinear", share**2, 3 * deviation**2)
        elif spec.role == "admixture":
            yield Feature("dosage", np.sqrt(np.clip(mass, 0, MAX_ADMIXTURE) / TYPICAL_BINDER), 0.05)
            yield Feature("presence", 1.0 * (mass > 0), 1.0)
        elif spec.role in ("fine", "coarse") and spec.is_recycled:
            yield Feature("recycled", mass / np.maximum(table.sum_masses(spec.role), MIN_MASS), 0.4)
        elif spec.role in ("fibre", "other") or any(
            not other.is_recycled and other != spec for other in table.sum_by_material(spec.role)
        ):
            yield Feature("descriptor", mass)
    if table.find_columns("fine", "coarse"):
        aggregate = np.maximum(table.sum_masses("fine", "coarse"), MIN_MASS)
        yield Feature("proportion", table.sum_masses("fine") / aggregate, 0.08)
        yield Feature("proportion", table.sum_volumes("fine", "coarse"), 0.05)
        # A series that replaces aggregate keeps either its mass or its volume.
        for role in ("fine", "coarse"):
            yield Feature("mass", table.sum_masses(role), 140.0)
            yield Feature("mass", table.sum_volumes(role), 0.055)


def compute_paste_context(table: Table) -> Iterator[Feature]:
    """Yield the features of cement and water that the constraint leaves free."""
    is_free = {
        role: not any(table.specs[i].direction for i in table.find_columns(role)) for role in MATERIAL_ROLES
    }
    if is_free["cement"]:
        yield Feature(
            "proportion", np.log(np.maximum(table.sum_masses("cement", "addition"), MIN_MASS)), 0.22
        )
        yield from (Feature("mass", mass, 100.0) for mass in table.sum_by_material("cement").values())
        if is_free["water"]:
            yield Feature("proportion", table.sum_volumes(*MATERIAL_ROLES), 0.06)
