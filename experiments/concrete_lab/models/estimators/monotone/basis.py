"""Basis functions of the constrained inputs, and the projection that makes their sum monotone.

A prediction is `sum_j coefficient_j(context, source, water) * basis_j(axes)`. The axes are oriented so that
the target must not decrease along any of them, and the context depends on no constrained input. For each
row, the coefficients are computed at fixed knots of the water axis. At each knot the sum is made monotone
in the other axes; isotonic regression over the knots and linear interpolation then make it monotone in
water, and both preserve the order along the other axes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from concrete_lab.utils.array_types import FloatArray, IntArray

REFERENCE_AGE = 28.0  # days
AGE_KNOTS = np.log(np.array([0.25, 0.5, 1, 2, 3, 7, 14, 28, 56, 90, 180, 365, 1000, 3650]) / REFERENCE_AGE)
RADIAL_FUNCTION_COUNT = 5  # per grid axis
MIN_SUPPORT = 1e-15  # weight of the central water knot where no training row is near
PRODUCT_ROW_COUNT = 16  # rows of every matrix product in prediction


def compute_log_age(age: FloatArray) -> FloatArray:
    """Return ln(age / 28 days), limited to the range of `AGE_KNOTS`."""
    return np.clip(np.log(np.maximum(age, 1e-3) / REFERENCE_AGE), AGE_KNOTS[0], AGE_KNOTS[-1])


def compute_maturity(log_age: FloatArray) -> FloatArray:
    """Return a concave function of age that is zero at 28 days, like the codes' strength gain curves."""
    return 2 * (1 - np.exp(-0.35 * log_age))


def multiply_rows(rows: FloatArray, matrix: FloatArray) -> FloatArray:
    """Return `rows @ matrix` in padded batches, so that rounding does not depend on the number of rows."""
    padded = np.zeros((-(-len(rows) // PRODUCT_ROW_COUNT), PRODUCT_ROW_COUNT, len(matrix)), dtype=rows.dtype)
    padded.reshape(-1, len(matrix))[: len(rows)] = rows
    return (padded @ matrix).reshape(-1, matrix.shape[1])[: len(rows)]


def _locate_segments(knots: FloatArray, values: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each value's segment index and its fraction of that segment, constant outside the knots."""
    index = np.clip(np.searchsorted(knots, values, side="right") - 1, 0, len(knots) - 2)
    return index, np.clip((values - knots[index]) / (knots[index + 1] - knots[index]), 0, 1)


def _compute_radial_functions(knots: FloatArray) -> list[FloatArray]:
    centers, width = np.linspace(knots[0], knots[-1], RADIAL_FUNCTION_COUNT + 2, retstep=True)
    return [np.exp(-(((knots - center) / width) ** 2)) for center in centers[1:-1]]


def _accumulate_extrema(values: FloatArray, knots: FloatArray) -> FloatArray:
    """Make `values` non-decreasing along axis 0 in place, by running extrema from the knot nearest to zero.

    That knot is the center of the data, so extrapolated knots cannot change those that data support.
    """
    anchor = int(np.abs(knots).argmin())
    for knot in range(anchor + 1, len(knots)):
        np.maximum(values[knot], values[knot - 1], out=values[knot])
    for knot in range(anchor - 1, -1, -1):
        np.minimum(values[knot], values[knot + 1], out=values[knot])
    return values


def fit_isotonic(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the weighted isotonic regression of each column, by its max-min formula."""
    result, products = np.full(values.shape, -np.inf), weights * values
    for start in range(len(values)):
        means = products[start:].cumsum(axis=0) / weights[start:].cumsum(axis=0)
        np.maximum(result[start:], np.minimum.accumulate(means[::-1])[::-1], out=result[start:])
    return result


def _interpolate_rows(values: FloatArray, knots: FloatArray, positions: FloatArray) -> FloatArray:
    """Interpolate knots × ... × rows `values` at each row's position."""
    index, fraction = _locate_segments(knots, positions)
    lower, upper = (values[index + offset, ..., np.arange(len(positions))].T for offset in (0, 1))
    return lower + fraction * (upper - lower)


@dataclass(frozen=True, eq=False)
class Basis:
    """Bilinear functions on a grid of the primary axis and log age, then linear secondary axes.

    `axes` arguments have the columns: primary axis, log age, secondary axes.

    Parameters
    ----------
    primary_knots, age_knots
        Increasing grid coordinates; empty for an absent axis.
    secondary_count
        Number of secondary axes.
    water_knots
        Increasing coordinates of the water axis, along which kernels vary; a single knot if there is none.
    has_water_axis
        If True, the first secondary axis is the water axis, and the primary axis is its sum with a binder
        axis. Otherwise the primary axis takes the role of the water axis.
    """

    primary_knots: FloatArray
    age_knots: FloatArray
    secondary_count: int
    water_knots: FloatArray
    has_water_axis: bool

    @cached_property
    def _knots(self) -> list[FloatArray]:
        return [knots if len(knots) else np.arange(2.0) for knots in (self.primary_knots, self.age_knots)]

    @cached_property
    def _functions(self) -> list[tuple[str, FloatArray, FloatArray]]:
        """Each grid function's kind, and its factors at the primary and age knots."""
        primary, log_age = self._knots
        flat_primary, flat_age = np.ones(len(primary)), np.ones(len(log_age))
        maturity = compute_maturity(log_age)
        functions: list[tuple[str, FloatArray, FloatArray]] = [("constant", flat_primary, flat_age)]
        if len(self.primary_knots):
            functions += [("primary", primary, flat_age), ("curvature", primary**2 / 2, flat_age)]
            functions += [("primary_radial", f, flat_age) for f in _compute_radial_functions(primary)]
        if len(self.age_knots):
            functions += [("maturity", flat_primary, maturity), ("log_age", flat_primary, log_age)]
            functions += [("age_radial", flat_primary, f) for f in _compute_radial_functions(log_age)]
        if len(self.primary_knots) and len(self.age_knots):
            # A source with stronger materials is stronger by a factor, which is a shift along this function.
            functions.append(("proportional", 1 + 0.17 * primary, 1 + 0.17 * maturity))
            functions.append(("primary_maturity", primary, maturity))
        elif len(self.primary_knots):
            functions.append(("proportional", 1 + 0.17 * primary, flat_age))
        return functions

    @property
    def kinds(self) -> list[str]:
        """The kind of each column of `expand_axes`, by which priors refer to it."""
        linear = ["water_slope"] * self.has_water_axis + ["secondary"] * (
            self.secondary_count - self.has_water_axis
        )
        return [kind for kind, _, _ in self._functions] + linear

    def expand_axes(self, axes: FloatArray) -> FloatArray:
        """Return the value of each basis function at each row of `axes`."""
        primary, log_age = self._knots
        columns = [
            np.interp(axes[:, 0], primary, primary_factor) * np.interp(axes[:, 1], log_age, age_factor)
            for _, primary_factor, age_factor in self._functions
        ]
        return np.column_stack([*columns, axes[:, 2:]])

    def shift_water_axis(self, values: FloatArray, steps: FloatArray) -> FloatArray:
        """Return the `values` of `expand_axes` after moving each row by its step along the water axis."""
        log_age = values[:, self.kinds.index("log_age")] if len(self.age_knots) else np.zeros(len(values))
        primary = values[:, self.kinds.index("primary")] + steps
        axes = np.column_stack([primary, log_age, values[:, len(self._functions) :]])
        if self.has_water_axis:
            axes[:, 2] += steps
        return self.expand_axes(axes)

    def get_water_axis(self, axes: FloatArray) -> FloatArray:
        return axes[:, 2 if self.has_water_axis else 0]

    def evaluate_monotone(self, coefficients: FloatArray, axes: FloatArray) -> FloatArray:
        """Return each row's sum of basis functions, after making it non-decreasing along every axis.

        Parameters
        ----------
        coefficients
            Water knots × rows × (basis functions, support). The support is the density of training rows
            near that context and knot; the projection changes the sum least where it is high.
        axes
            Rows × axes.
        """
        primary, log_age = self._knots
        knot_count, water = len(self.water_knots), self.get_water_axis(axes)
        shifted = np.tile(axes, (knot_count, 1))
        shifted[:, 0] = (axes[:, 0] - water + self.water_knots[:, None]).ravel()
        support = coefficients[:, :, -1] + MIN_SUPPORT / (1 + self.water_knots[:, None] ** 2) ** 2
        coefficients = coefficients.reshape(len(shifted), coefficients.shape[2])[:, :-1]
        grid_coefficients, slopes = np.split(coefficients, [len(self._functions)], axis=1)
        grid = multiply_rows(grid_coefficients, self._node_values).T.copy()
        grid = grid.reshape(len(primary), len(log_age), len(shifted))
        if self.has_water_axis:
            _accumulate_extrema(grid, primary)
        curves = _interpolate_rows(grid, primary, shifted[:, 0])
        values = _interpolate_rows(_accumulate_extrema(curves, log_age), log_age, shifted[:, 1])
        if self.has_water_axis:  # this slope may be negative; the last step constrains the total
            values += slopes[:, 0] * np.repeat(self.water_knots, len(axes))
        first = int(self.has_water_axis)
        values += (np.maximum(slopes[:, first:], 0) * shifted[:, 2 + first :]).sum(axis=1)
        if knot_count == 1:
            return values
        values = fit_isotonic(values.reshape(knot_count, len(axes)), support)
        return _interpolate_rows(values, self.water_knots, water)

    @cached_property
    def _node_values(self) -> FloatArray:
        return np.array([np.outer(primary, age).ravel() for _, primary, age in self._functions])
