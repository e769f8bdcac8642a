"""Time and memory of every command, through the CLI and the API, against the row count and the fit count."""

import json

import numpy as np
import pandas as pd

from benchmarks.harness import print_timing

ROW_COUNTS = (100, 1_000, 10_000, 100_000)
# Column name: material, minimum and maximum in kg/m³.
MATERIALS = {
    "cement": ("cement", 220, 450),
    "slag": ("slag", 0, 150),
    "fly_ash": ("fly_ash", 0, 120),
    "water": ("water", 145, 205),
    "superplasticizer": ("superplasticizer", 0, 9),
    "coarse_aggregate": ("coarse", 880, 1080),
    "fine_aggregate": ("fine", 640, 880),
}
# CLI arguments and the equivalent API call. {0} is an output name, and {1} the row count.
COMMAND_TEMPLATES = {
    "init mixes.csv --out {0}.yaml": "init('mixes.csv', out='{0}.yaml')",
    "audit study.yaml": "audit('study.yaml')",
    "run study.yaml --no-cache --out {0}": "run('study.yaml', out='{0}', cache=False)",
    "report {0}": "write_report('{0}')",
    "compare cli{1} api{1}": "compare(['cli{1}', 'api{1}'])",
    "fit auto.yaml --out {0}.concrete": "fit('auto.yaml', out='{0}.concrete')",
    "predict {0}.concrete mixes.csv": "load_model('{0}.concrete').predict('mixes.csv')",
    "calibrate {0}.concrete trials.csv --out lab.concrete": "calibrate('{0}.concrete', 'trials.csv')",
    "design {0}.concrete uci_40mpa --out {0}_design": "design('{0}.concrete', 'uci_40mpa')",
}


def make_synthetic_table(row_count, seed=0):
    """Return mixes at two ages each, following Abrams' law with noise and a per-laboratory factor."""
    rng = np.random.default_rng(seed)
    mix_count = row_count // 2
    table = pd.DataFrame({name: rng.uniform(*bounds, mix_count) for name, (_, *bounds) in MATERIALS.items()})
    lab_ids = rng.integers(0, max(10, int(mix_count**0.5)), mix_count)
    water_binder = table.water / (table.cement + 0.8 * table.slag + 0.4 * table.fly_ash)
    strength = 115 / 10**water_binder * rng.lognormal(0, 0.1, lab_ids.max() + 1)[lab_ids]
    table = table.assign(lab=[f"Lab {lab_id}" for lab_id in lab_ids], strength=strength)
    table = pd.concat([table.assign(age=7, strength=0.7 * strength), table.assign(age=28)])
    table = table.sort_index(kind="stable")
    return table.assign(strength=table.strength * rng.lognormal(0, 0.05, len(table))).round(1)


def prepare_study(runner, row_count, repeat_count=5, seed_count=1):
    """Write mixes.csv, and return a config that fits three model types with `seed_count` seeds each."""
    make_synthetic_table(row_count).to_csv(runner.directory / "mixes.csv", index=False)
    dataset = {
        "path": "mixes.csv",
        "target": "strength",
        "age": "age",
        "source": "lab",
        "constituents": {name: material for name, (material, *_) in MATERIALS.items()},
    }
    models = {
        f"{model_type} {seed}": {"type": model_type, "params": {"random_state": seed}}
        for model_type in ("ridge", "xgboost", "lightgbm")
        for seed in range(seed_count)
    }
    return {"dataset": dataset, "protocols": {"grouped": {"repeats": repeat_count}}, "models": models}


def run_startup_case(runner):
    """Start-up time, best of 7."""

    def measure_best_timing(*arguments):
        return min((runner.time_python(*arguments) for _ in range(7)), key=lambda timing: timing.wall_seconds)

    # Produces as many results as scrcac_leakfree, from models that are fast to fit.
    protocols = {name: {"repeats": 25, "test_size": 0.3} for name in ("a", "b", "c")}
    protocols["loso"] = {"split": "leave_one_out", "group": "source"}
    models = {f"ridge {alpha}": {"type": "ridge", "params": {"alpha": alpha}} for alpha in range(6)}
    config = prepare_study(runner, 600) | {"protocols": protocols, "models": models}
    config_path = runner.write_config("cached", config)
    runner.time_cli("run", config_path)
    import_timing = measure_best_timing("-c", "import pandas")
    print_timing("import pandas", import_timing)
    for label, arguments in (("a cached run", ["run", config_path]), ("--help", ["--help"])):
        timing = measure_best_timing("-m", "concrete_cli", *arguments)
        ratio = timing.wall_seconds / import_timing.wall_seconds
        print_timing(label, timing, note=f"{ratio:6.2f}x the time of that import")


def run_rows_case(runner):
    """Seconds (peak MB) on synthetic tables. `run` fits 3 models on 5 splits; `fit` uses `auto`."""
    print(f"  {'':<12}{'rows':>8}{'CLI':>18}{'API':>18}")
    for row_count in ROW_COUNTS:
        config = prepare_study(runner, row_count)
        runner.write_config("study", config)
        runner.write_config("auto", config | {"models": {"auto": "auto"}})
        trials = make_synthetic_table(6, seed=1).drop(columns="lab")
        trials.to_csv(runner.directory / "trials.csv", index=False)
        for cli_template, api_template in COMMAND_TEMPLATES.items():
            arguments = cli_template.format(f"cli{row_count}", row_count).split()
            code = "import concrete_lab; concrete_lab." + api_template.format(f"api{row_count}", row_count)
            # Separate caches, so that both interfaces start cold.
            runner.environment["CONCRETE_CACHE"] = str(runner.directory / "cli_cache")
            cli_timing = runner.time_cli(*arguments)
            runner.environment["CONCRETE_CACHE"] = str(runner.directory / "api_cache")
            api_timing = runner.time_python("-c", code)
            cells = [
                f"{timing.wall_seconds:.1f} ({timing.peak_mb:.0f})" for timing in (cli_timing, api_timing)
            ]
            print(f"  {arguments[0]:<12}{row_count:>8,}{cells[0]:>18}{cells[1]:>18}", flush=True)


def run_plans_case(runner):
    """Ten times the splits, and ten times the models, on 1,000 synthetic rows."""
    for repeat_count, seed_count in ((25, 1), (250, 1), (25, 10)):
        config_path = runner.write_config("plan", prepare_study(runner, 1_000, repeat_count, seed_count))
        timing = runner.time_cli("run", config_path, "--no-cache", "--json")
        fit_count = json.loads(timing.stdout)["fits"]["run"]
        note = f"({1000 * timing.wall_seconds / fit_count:.0f} ms per fit)"
        print_timing(f"{repeat_count} splits, {3 * seed_count} models", timing, note=note)
