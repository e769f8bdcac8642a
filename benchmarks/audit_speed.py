"""CPU time and peak memory of auditing 100,000 synthetic rows, each table in a new process (Unix)."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROW_COUNT = 100_000
AMOUNT_RANGES = {
    "cement": (250, 450), "fly ash": (0, 120), "slag": (0, 150), "water": (150, 200), "SP": (0, 8),
    "sand": (650, 850), "gravel": (900, 1100),
}  # fmt: skip


def make_table(mix_count: int, relative_std: float) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    mix_ids = rng.integers(0, mix_count, ROW_COUNT)
    frame = pd.DataFrame(
        {name: rng.uniform(*bounds, mix_count)[mix_ids] for name, bounds in AMOUNT_RANGES.items()}
    )
    frame *= rng.normal(1, relative_std, frame.shape)
    frame["age"] = rng.choice([7, 28, 56], ROW_COUNT)
    frame["strength"] = 100 / 7 ** (frame["water"] / frame["cement"]) + rng.normal(0, 3, ROW_COUNT)
    frame["lab"] = [f"Lab {lab_id}" for lab_id in mix_ids % 300]
    return frame.round(2)


def main() -> None:
    cases = {
        "distinct.csv": (ROW_COUNT * 10, 0), "repeated.csv": (2000, 0), "batches.csv": (40, 0.007),
        "near_twins.csv": (3, 0.001), "batches.xlsx": (40, 0.007),
    }  # fmt: skip
    with tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[1:] or cases:
            path = Path(directory, name)
            frame = make_table(*cases[name])
            (frame.to_csv if path.suffix == ".csv" else frame.to_excel)(path, index=False)
            command = [Path(sys.executable).with_name("concrete"), "audit", path, "--json"]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            cpu_seconds = usage.ru_utime + usage.ru_stime
            peak_mb = usage.ru_maxrss / 1000
            print(f"{name:16}{cpu_seconds:5.1f} s{peak_mb:6.0f} MB  exit {os.waitstatus_to_exitcode(status)}")


if __name__ == "__main__":
    main()
