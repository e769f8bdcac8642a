"""Priors of `auto`, in standard deviations of the response and typical deviations of the features."""

from dataclasses import replace

from concrete_lab.models.estimators.monotone.kernels import Prior

_LENGTHS = {
    "addition": 3,
    "recycled": 8,
    "dosage": 4,
    "proportion": 4,
    "descriptor": 3,
    "free_axis": 3,
    "water": 2,
}
_SERIES_LENGTHS = {"proportion": 4, "dosage": 4, "mass": 4, "addition": 8, "descriptor": 6, "water": 2}

TREND = Prior(
    "all",
    {"constant": 1, "primary": 0.7, "curvature": 0.08, "primary_radial": 0.1, "water_slope": 0.25}
    | {"maturity": 0.5, "log_age": 0.2, "age_radial": 0.1, "primary_maturity": 0.08}
    | {"addition": 0.1, "recycled": 0.15, "dosage": 0.05, "proportion": 0.05, "nonlinear": 0.1}
    | {"descriptor": 0.25, "secondary": 0.25, ("maturity", "addition"): 0.05, ("primary", "recycled"): 0.05}
    | {("primary", "addition"): 0.05, ("maturity", "descriptor"): 0.1},
)
SHARED = Prior(
    "all",
    {"constant": 0.3, "primary": 0.1, "water_slope": 0.1, "maturity": 0.1, "log_age": 0.05}
    | {"primary_radial": 0.12, "age_radial": 0.1, "secondary": 0.15, "primary_maturity": 0.04},
    _LENGTHS | {"water": 1.2, "mass": 6},
)
# The mixes of one series have similar masses, so a peaked kernel finds series that no label names.
SERIES = Prior(
    "all",
    {"constant": 0.15, "proportional": 0.1, "primary": 0.1, "water_slope": 0.1, "primary_radial": 0.05}
    | {"addition": 0.05, "recycled": 0.06, "maturity": 0.05, "log_age": 0.02},
    _SERIES_LENGTHS,
    "exponential",
)
# They also repeat some masses exactly. Water is left out, since the projection would remove a cusp in it.
EXACT_SERIES = Prior(
    "all",
    {
        "constant": 0.3,
        "proportional": 0.2,
        "primary": 0.15,
        "recycled": 0.1,
        "maturity": 0.08,
        "log_age": 0.04,
    },
    dict.fromkeys(("proportion", "dosage", "mass", "addition", "descriptor"), 30),
    "cusp",
)
SOURCE_TREND = Prior(
    "source",
    {"constant": 0.3, "proportional": 0.3, "primary": 0.22, "water_slope": 0.2, "maturity": 0.1}
    | {"addition": 0.13, "recycled": 0.14, "dosage": 0.07, "proportion": 0.07, "nonlinear": 0.05}
    | {"descriptor": 0.1, "curvature": 0.05, "age_radial": 0.05},
)
SOURCE_CURVE = Prior(
    "source",
    {"constant": 0.3, "primary": 0.1, "water_slope": 0.15, "primary_radial": 0.12, "recycled": 0.05}
    | {"maturity": 0.05},
    _LENGTHS,
)
SOURCE_SERIES = replace(SERIES, scope="source")
BATCH = Prior("mix", {"constant": 0.06, "log_age": 0.04})
NOISE = 0.15
LOG_DEVIATION = 0.8  # prior standard deviation of the logarithm of each scale and length scale

# For a new source: one smooth surface through all sources. It also follows differences between sources
# (those that use much admixture reach higher strengths), which the process attributes to the source.
BROAD = Prior(
    "all",
    {"constant": 0.6, "primary": 0.3, "water_slope": 0.3, "maturity": 0.15, "primary_radial": 0.15},
    {"addition": 10, "mass": 10, "recycled": 12, "dosage": 5, "proportion": 5, "presence": 5}
    | {"descriptor": 5, "free_axis": 5, "water": 3},
)
# A laboratory's deviation that a mix keeps from one age to another.
LOCAL = Prior(
    "source",
    {"constant": 0.1, "log_age": 0.04},
    {kind: 0.3 for kind in _SERIES_LENGTHS if kind != "water"},
    "exponential",
)
