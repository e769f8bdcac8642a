"""Declared columns as scaled axes and context. Every step preserves each axis's order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from concrete_lab.models.estimators.auto.features import (
    MATERIAL_ROLES,
    ColumnSpec,
    Feature,
    Table,
    compute_material_context,
    compute_paste_context,
)
from concrete_lab.models.estimators.monotone.basis import AGE_KNOTS, Basis, compute_log_age, compute_maturity
from concrete_lab.models.estimators.monotone.efficiency import (
    MIN_MASS,
    compute_log_binder,
    fit_efficiencies,
    get_prior_efficiencies,
)
from concrete_lab.utils.array_types import FloatArray, IntArray

MAX_CATEGORY_COUNT = 30  # the most frequent categories of a column get a feature each
ACTIVATING_CEMENT = 200.0  # kg/m³
MARGIN = 1.0  # scales beyond its training range at which a feature is clipped
FENCE = 4.0  # scales beyond the 2nd and 98th percentiles at which training values are clipped
PRIMARY_KNOT_COUNT = 15
WATER_QUANTILE_COUNT = 16
DECIMALS = 6  # equal ratios of different masses must give an equal context


@dataclass(frozen=True, eq=False)
class Recoder:
    """Unscaled features. The kinds `binder`, `water`, `age`, `primary` and `secondary` form the axes."""

    specs: tuple[ColumnSpec, ...]
    constraint: str
    medians: FloatArray
    has_missing: IntArray
    log_floors: FloatArray  # positive for a column that spans orders of magnitude, and is log-transformed
    categories: tuple[FloatArray, ...]
    efficiencies: FloatArray

    @classmethod
    def fit(cls, specs: tuple[ColumnSpec, ...], constraint: str, values: FloatArray) -> Recoder:
        known = [column[np.isfinite(column)] for column in values.T]
        has_missing = np.array([len(column) < len(values) for column in known], dtype=int)
        known = [column if len(column) else np.zeros(1) for column in known]
        medians = np.array([np.median(column) for column in known])
        floors = [c.min() / 2 * (c.max() > 10 * median) for c, median in zip(known, medians, strict=True)]
        categories = []
        for spec, column in zip(specs, known, strict=True):
            codes, counts = np.unique(column if spec.role == "category" else column[:0], return_counts=True)
            categories.append(codes[np.argsort(-counts, kind="stable")[:MAX_CATEGORY_COUNT]])
        names = [spec.material for spec in Table(specs, values).sum_by_material("addition")]
        efficiencies = get_prior_efficiencies(names)
        return cls(specs, constraint, medians, has_missing, np.array(floors), tuple(categories), efficiencies)

    def impute_table(self, values: FloatArray) -> Table:
        return Table(self.specs, np.where(np.isfinite(values), values, self.medians))

    def with_fitted_efficiencies(
        self, values: FloatArray, response: FloatArray, source: IntArray, mix: IntArray
    ) -> Recoder:
        table = self.impute_table(values)
        if self.constraint == "slump" or not all(map(table.find_columns, ("water", "cement", "addition"))):
            return self
        masses = np.column_stack(
            [table.sum_masses("water"), table.sum_masses("cement"), table.stack_additions()]
        )
        maturity = compute_maturity(compute_log_age(table.sum_masses("age"))) * len(table.find_columns("age"))
        return replace(
            self, efficiencies=fit_efficiencies(self.efficiencies, masses, maturity, response, source, mix)
        )

    def compute_features(self, values: FloatArray) -> Iterator[Feature]:
        table = self.impute_table(values)
        has_binder = bool(table.find_columns("cement", "addition"))
        sign = 1 if self.constraint == "slump" else -1  # of the effect of water
        if table.find_columns("water"):
            yield Feature("water", sign * np.log(np.maximum(table.sum_masses("water"), MIN_MASS)), 0.15)
        if has_binder:
            if self.constraint != "slump":
                binder = compute_log_binder(
                    table.sum_masses("cement"), table.stack_additions(), self.efficiencies
                )
                yield Feature("binder", binder, 0.25)
                if table.find_columns("addition"):  # additions need some cement to react
                    cement = np.maximum(table.sum_masses("cement"), 0)
                    yield Feature("secondary", -np.exp(-cement / ACTIVATING_CEMENT), 0.15)
            yield from compute_material_context(table)
            yield from compute_paste_context(table)
        for index, (spec, column) in enumerate(zip(self.specs, table.values.T, strict=True)):
            if spec.role == "category":
                yield from (
                    Feature("descriptor", 1.0 * (values[:, index] == c), 0.7) for c in self.categories[index]
                )
                continue
            if self.log_floors[index] > 0 and spec.role != "age":
                floor = float(self.log_floors[index])
                column = np.log(column.clip(min=floor))
            if spec.role == "age":
                yield Feature("age", compute_log_age(column))
            elif spec.role in ("water", "cement"):
                # The axes hold totals, so one of several cements or waters gets a slope of its own.
                if spec.direction and len(table.find_columns(spec.role)) > 1:
                    yield Feature("secondary", spec.direction * column)
            elif spec.direction:
                yield Feature(
                    "primary" if spec.role == "water_ratio" else "secondary", spec.direction * column
                )
            elif not (has_binder and spec.role in MATERIAL_ROLES):
                yield Feature("descriptor", column)
            if self.has_missing[index] and not spec.direction:
                yield Feature("descriptor", 1.0 * ~np.isfinite(values[:, index]), 1.0)


def _measure_feature(feature: Feature) -> tuple[float, ...]:
    """Return the minimum, maximum, mean, standard deviation and scale, with gross errors clipped."""
    low, high = np.quantile(feature.values, [0.02, 0.98])
    reach = (
        FENCE * (feature.typical_deviation or np.clip(feature.values, low, high).std())
        if high > low
        else np.inf
    )
    values = np.clip(feature.values, low - reach, high + reach)
    return (
        values.min(),
        values.max(),
        values.mean(),
        values.std(),
        max(feature.typical_deviation, values.std()),
    )


def _place_water_knots(water: FloatArray) -> FloatArray:
    """Return quantiles, which fall on the most frequent values, and an even grid that bounds the gaps."""
    quantiles = np.quantile(water, np.linspace(0, 1, WATER_QUANTILE_COUNT), method="nearest")
    grid = np.linspace(water.min() - MARGIN, water.max() + MARGIN, WATER_QUANTILE_COUNT // 2)
    return np.unique(np.concatenate([quantiles, grid]).round(DECIMALS))


@dataclass(frozen=True, eq=False)
class Encoder:
    recoder: Recoder
    indices: IntArray  # of the features in use
    kinds: tuple[str, ...]
    bounds: FloatArray  # 2 × features, before scaling
    centers: FloatArray
    scales: FloatArray
    basis: Basis

    @classmethod
    def fit(cls, recoder: Recoder, values: FloatArray) -> Encoder:
        features = list(recoder.compute_features(values))
        is_varying = [np.ptp(item.values) > 1e-9 * np.abs(item.values).max() for item in features]
        is_ratio = np.array([item.kind in ("water", "binder") for item in features], dtype=bool)
        # Water that is constant in training still belongs to the ratio with a binder that varies.
        indices = np.flatnonzero(np.where(is_ratio, np.any(is_varying, where=is_ratio), is_varying))
        features, is_ratio = [features[index] for index in indices], is_ratio[indices]
        kinds = [feature.kind for feature in features]
        for index in [i for i, kind in enumerate(kinds) if kind == "primary"][0 if is_ratio.any() else 1 :]:
            kinds[index] = "secondary"
        statistics = np.reshape([_measure_feature(feature) for feature in features], (-1, 5))
        lowest, highest, centers, deviations, scales = statistics.T
        if is_ratio.sum() == 2:
            ratio = np.sum([features[index].values for index in np.flatnonzero(is_ratio)], axis=0)
            deviations[is_ratio], scales[is_ratio] = _measure_feature(Feature("primary", ratio, 0.3))[3:]
        # Priors are in standard deviations of the target, which is less variable if every feature is.
        scales = np.maximum(scales * (deviations / scales).max(initial=0), 1e-12)
        bounds = np.array([lowest - MARGIN * scales, highest + MARGIN * scales])
        age_knots = AGE_KNOTS[:0]
        if "age" in kinds:
            index = kinds.index("age")
            centers[index], scales[index] = 0.0, 1.0
            first, last = np.searchsorted(AGE_KNOTS, [lowest[index] - 1, highest[index] + 1])
            age_knots, bounds[:, index] = AGE_KNOTS[max(first - 1, 0) : last + 1], AGE_KNOTS[[0, -1]]
        has_water_axis = bool(is_ratio.sum() == 2)
        basis = Basis(
            np.empty(0), age_knots, kinds.count("secondary") + has_water_axis, np.zeros(1), has_water_axis
        )
        encoder = cls(recoder, indices, tuple(kinds), bounds, centers, scales, basis)
        if is_ratio.any() or "primary" in kinds:
            axes = encoder.encode_values(values)[0]
            knots = np.linspace(axes[:, 0].min() - MARGIN, axes[:, 0].max() + MARGIN, PRIMARY_KNOT_COUNT)
            basis = replace(
                basis, primary_knots=knots, water_knots=_place_water_knots(basis.get_water_axis(axes))
            )
            encoder = replace(encoder, basis=basis)
        return encoder

    def _find_features(self, *kinds: str) -> list[int]:
        return [index for index, kind in enumerate(self.kinds) if kind in kinds]

    @property
    def _context_indices(self) -> list[int]:
        axes = self._find_features("water", "binder", "primary", "age", "secondary")
        return [index for index in range(len(self.kinds)) if index not in axes]

    @property
    def context_kinds(self) -> list[str]:
        free_axes = ["free_axis"] * 2 * (self.recoder.constraint == "none")
        return ["constant", *(self.kinds[index] for index in self._context_indices), *free_axes, "water"]

    def encode_values(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the axes and the context of rows × columns `values`."""
        features = [feature.values for feature in self.recoder.compute_features(values)]
        matrix = np.reshape([features[index] for index in self.indices], (len(self.indices), len(values))).T
        matrix = (np.clip(matrix, *self.bounds) - self.centers) / self.scales
        primary = matrix[:, self._find_features("water", "binder", "primary")].sum(axis=1)
        secondary = self._find_features("water") * self.basis.has_water_axis + self._find_features(
            "secondary"
        )
        axes = np.column_stack(
            [primary, matrix[:, self._find_features("age")].sum(axis=1), matrix[:, secondary]]
        )
        free_axes = axes[:, : 2 * (self.recoder.constraint == "none")]
        context = np.column_stack(
            [
                np.ones(len(values)),
                matrix[:, self._context_indices],
                free_axes,
                self.basis.get_water_axis(axes),
            ]
        )
        return axes, context.round(DECIMALS)
