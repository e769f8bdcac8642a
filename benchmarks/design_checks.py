"""The measurements reported in docs/mix-design.md.

python benchmarks/design_checks.py [time] [optimality] [coverage] [backtest]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution, linprog
from scipy.stats import norm

import concrete_lab
from concrete_lab.config.loader import load_recipe
from concrete_lab.data.loading.loader import load_dataset
from concrete_lab.mix_design.problem.cross_check import SUPPORTED_TYPES, add_selection_allowance

CLI_COMMAND = [sys.executable, "-m", "concrete_cli"]
REQUIRED_STRENGTH = 40.0  # MPa

# The simulated laboratory follows Abrams' law, A / B^(water / (cement + efficiency × slag)), plus noise.
ABRAMS_A, ABRAMS_B, SLAG_EFFICIENCY = 130.0, 9.0, 0.7
NOISE_STD = 2.5  # MPa
MATERIAL_NAMES = ["cement", "slag", "water", "coarse", "fine"]
DENSITIES = np.array([3150, 2900, 1000, 2680, 2650])
CARBON_FACTORS = np.array([0.95, 0.083, 0.001, 0.005, 0.005])
AMOUNT_BOUNDS = [(150, 450), (0, 250), (160, 200), (950, 1100), (600, 1000)]
MAX_SLAG_FRACTION, AIR_FRACTION = 0.4, 0.02
LAB_COUNT, MIX_COUNT = 10, 300

COVERAGE_SEEDS = range(2000, 2000 + LAB_COUNT)  # seeds 0 to 4 and 1000 to 1009 were used in development
MIN_MEAN_COVERAGE, MIN_LAB_COVERAGE = 0.93, 0.88
BLEND_TYPES, BLEND_BASES = ("voting", "weighted_average", "stack"), ["lightgbm", "ridge"]


def fit_auto_model(dataset, out=None):
    return concrete_lab.fit({"dataset": dataset, "models": {"auto": "auto"}}, out=out, jobs=0)


def measure_design_time(directory: Path) -> None:
    model = fit_auto_model("uci", out=directory / "uci.concrete")
    for seed in range(3):
        start_time, start_usage = time.perf_counter(), os.times()
        arguments = ["design", "uci.concrete", "uci_40mpa", "--out", "design", "--set", f"seed={seed}"]
        subprocess.run([*CLI_COMMAND, *arguments], cwd=directory, check=True, capture_output=True)
        wall_seconds = time.perf_counter() - start_time
        cpu_seconds = sum(os.times()[2:4]) - sum(start_usage[2:4])  # user and system time of child processes
        predictions = model.predict(directory / "design" / "front.csv")
        is_feasible = (predictions["lower_bound"] >= REQUIRED_STRENGTH) & predictions["in_domain"]
        print(
            f"seed {seed}: {wall_seconds:.1f} s, {cpu_seconds:.1f} CPU-s; "
            f"predict accepts {is_feasible.sum()} of {len(predictions)}; "
            f"minimum carbon {predictions['carbon'].astype(float).min():.1f}"
        )


def compute_true_strength(mixes):
    return ABRAMS_A / ABRAMS_B ** (mixes[:, 2] / (mixes[:, 0] + SLAG_EFFICIENCY * mixes[:, 1]))


def append_fine_aggregate(amounts):
    """Append the mass of fine aggregate that brings each mix to 1 m³."""
    return np.column_stack([amounts, DENSITIES[4] * (1 - AIR_FRACTION - amounts @ (1 / DENSITIES[:4]))])


def simulate_laboratory(seed: int, path: Path) -> dict:
    """Write simulated test results to `path`, and return their dataset config."""
    rng = np.random.default_rng(seed)
    binder, slag_fraction = rng.uniform(270, 520, MIX_COUNT), rng.uniform(0, 0.55, MIX_COUNT)
    water, coarse = rng.uniform(150, 210, MIX_COUNT), rng.uniform(930, 1120, MIX_COUNT)
    mixes = append_fine_aggregate(
        np.column_stack([binder * (1 - slag_fraction), binder * slag_fraction, water, coarse])
    ).round()
    measured = compute_true_strength(mixes) + rng.normal(0, NOISE_STD, MIX_COUNT)
    pd.DataFrame(mixes, columns=MATERIAL_NAMES).assign(strength=measured.round(1)).to_csv(path, index=False)
    return {
        "path": str(path),
        "target": "strength",
        "constituents": dict(zip(MATERIAL_NAMES, MATERIAL_NAMES, strict=True)),
    }


def compute_true_min_carbon(mean_strength: float) -> float:
    """Solve exactly: `mean_strength` bounds water / effective binder, which is a linear constraint."""
    max_ratio = np.log(ABRAMS_A / mean_strength) / np.log(ABRAMS_B)
    constraints = [
        [-max_ratio, -max_ratio * SLAG_EFFICIENCY, 1, 0, 0],
        [-MAX_SLAG_FRACTION, 1 - MAX_SLAG_FRACTION, 0, 0, 0],
    ]
    return linprog(
        CARBON_FACTORS, constraints, [0, 0], [1 / DENSITIES], [1 - AIR_FRACTION], AMOUNT_BOUNDS
    ).fun


def search_reference_min_carbon(model, seed: int) -> float:
    """Run SciPy's optimizer on the same model and bound, with unrounded amounts and more evaluations."""

    def compute_penalized_carbon(columns):
        mixes = append_fine_aggregate(columns.T)
        rows = model.new_rows(mixes)
        violations = [
            REQUIRED_STRENGTH - add_selection_allowance(model.estimate(rows)).lower_bound,
            model.domain.compute_violation(rows),
            mixes[:, 1] / mixes[:, :2].sum(axis=1) - MAX_SLAG_FRACTION,
            np.maximum(AMOUNT_BOUNDS[4][0] - mixes[:, 4], mixes[:, 4] - AMOUNT_BOUNDS[4][1]),
        ]
        total_violation = np.maximum(violations, 0).sum(axis=0)
        return mixes @ CARBON_FACTORS + np.where(total_violation > 0, 1000 * (1 + total_violation), 0)

    options = {"popsize": 25, "maxiter": 200, "tol": 0, "polish": False, "updating": "deferred"}
    return differential_evolution(
        compute_penalized_carbon, AMOUNT_BOUNDS[:4], vectorized=True, seed=seed, **options
    ).fun


def design_min_carbon_mix(model, seed: int) -> pd.Series:
    materials = {
        name: {"min": low, "max": high, "density": density, "carbon": carbon}
        for name, (low, high), density, carbon in zip(
            MATERIAL_NAMES, AMOUNT_BOUNDS, DENSITIES, CARBON_FACTORS, strict=True
        )
    }
    spec = {
        "strength": REQUIRED_STRENGTH,
        "air": f"{AIR_FRACTION:.0%}",
        "materials": materials,
        "objectives": ["carbon"],
        "limits": {"replacement": {"max": MAX_SLAG_FRACTION}},
        "comparable_mixes": False,  # the exact optimum has no workability constraint either
        "seed": seed,
    }
    return concrete_lab.design(model, spec).front.iloc[0]


def measure_optimality(directory: Path) -> None:
    rows = []
    for seed in range(LAB_COUNT):
        model = fit_auto_model(simulate_laboratory(seed, directory / f"lab{seed}.csv"))
        best = design_min_carbon_mix(model, seed)
        margin = best.expected_strength - best.assured_strength
        true_min_carbon = compute_true_min_carbon(REQUIRED_STRENGTH + margin)
        rows.append(
            {
                "% over other optimizer": 100 * (best.carbon / search_reference_min_carbon(model, seed) - 1),
                "% over law, same margin": 100 * (best.carbon / true_min_carbon - 1),
            }
        )
    print(pd.DataFrame(rows).agg(["mean", "max"]).T.round(2).to_string())


def measure_coverage(directory: Path, model_types=SUPPORTED_TYPES) -> None:
    """Exit with status 1 if a model type is below MIN_MEAN_COVERAGE or MIN_LAB_COVERAGE."""
    optimal_carbon = compute_true_min_carbon(REQUIRED_STRENGTH + norm.ppf(0.95) * NOISE_STD)
    failed_types = []
    for model_type in model_types:
        models = {model_type: model_type}
        if model_type in BLEND_TYPES:
            models = {name: name for name in BLEND_BASES}
            models[model_type] = {"type": model_type, "base": BLEND_BASES}
        coverages, carbon_excesses = [], []
        for seed in COVERAGE_SEEDS:
            config = {"dataset": simulate_laboratory(seed, directory / f"lab{seed}.csv"), "models": models}
            best = design_min_carbon_mix(concrete_lab.fit(config, model_type, jobs=0), seed)
            true_mean = compute_true_strength(best[MATERIAL_NAMES].to_numpy(float)[None])[0]
            coverages.append(norm.sf(best.assured_strength, true_mean, NOISE_STD))
            carbon_excesses.append(best.carbon / optimal_carbon - 1)
        print(
            f"  {model_type:<24}coverage: mean {np.mean(coverages):.1%}, worst {min(coverages):.1%}; "
            f"carbon over the optimum: mean {np.mean(carbon_excesses):.1%}",
            flush=True,
        )
        if np.mean(coverages) < MIN_MEAN_COVERAGE or min(coverages) < MIN_LAB_COVERAGE:
            failed_types.append(model_type)
    if failed_types:
        sys.exit(f"Coverage is too low for: {', '.join(failed_types)}.")


def run_coverage_case(runner) -> None:
    """The fraction of tests above the lower bound of the designed mix, for each supported model type."""
    measure_coverage(runner.directory)


def run_backtest(_directory: Path) -> None:
    """Cross-validate with 5 folds by source. Each mix counts once, with its mean 28-day strength."""
    data = load_dataset(load_recipe("rac_phoeuk")[0])
    source_order = np.random.default_rng(0).permutation(data.source_group.max() + 1)
    fold_ids = source_order[data.source_group] % 5
    frames = []
    for fold in range(5):
        row_filters = [f"{row}-{row}" for row in data.row[fold_ids != fold]]
        model = fit_auto_model({"recipe": "rac_phoeuk", "filter": row_filters})
        test = data.take(np.flatnonzero((fold_ids == fold) & (data.age == 28)))
        rows = model.new_rows(test.values)
        estimate = model.estimate(rows)
        columns = {
            "mix": test.mix,
            "source": test.source_group,
            "measured": test.target,
            "mean": estimate.predicted,
            "bound": estimate.lower_bound,
            "in_domain": model.domain.check(rows)[0],
        }
        frames.append(pd.DataFrame(columns))
    mixes = pd.concat(frames).groupby("mix").mean()
    in_domain = mixes[mixes["in_domain"] == 1]
    coverage = (in_domain["measured"] >= in_domain["bound"]).mean()
    print(f"{len(mixes)} mixes, {len(in_domain)} in the domain; {coverage:.1%} of those exceed their bound")
    for strength in (20, 25, 30, 35, 40):
        rules = {
            "bound": in_domain["bound"] >= strength,
            "bound, by under 5 MPa": in_domain["bound"].between(strength, strength + 5),
            "mean": in_domain["mean"] >= strength,
            "mean, by under 5 MPa": in_domain["mean"].between(strength, strength + 5),
        }
        for rule, accepted in rules.items():
            meets_strength = in_domain["measured"][accepted] >= strength
            print(
                f"{strength} MPa, accepted by the {rule}: {meets_strength.sum()} of {len(meets_strength)} "
                f"reach it ({meets_strength.mean():.0%}, {in_domain['source'][accepted].nunique()} sources)"
            )


CHECKS = {
    "time": measure_design_time,
    "optimality": measure_optimality,
    "coverage": measure_coverage,
    "backtest": run_backtest,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CHECKS:
        print(f"\n{name}", flush=True)
        with TemporaryDirectory() as directory:
            CHECKS[name](Path(directory))
