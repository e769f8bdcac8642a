"""Measurement of the time and memory of whole processes, including start-up."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from concrete_lab.data.readers.download import resolve_data_file

ROOT = Path(__file__).parents[1]
ALTERNATIVES_DIRECTORY = ROOT / "benchmarks/alternatives"


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float  # resident memory of the largest process
    stdout: str


class BenchmarkRunner:
    """Runs the commands of one case in `directory`, with an initially empty cache."""

    def __init__(self, directory):
        self.directory = directory
        self.environment = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
        self.environment |= {"CONCRETE_CACHE": str(directory / "cache"), "PYTHONPATH": str(ROOT)}

    def prefetch_data(self, recipe):
        """Download the data file of `recipe` if needed, so that the download is not timed."""
        self.environment["CONCRETE_DATA"] = str(resolve_data_file(recipe).absolute().parent)

    def time_command(self, *command):
        stdout_path, stderr_path = self.directory / "stdout", self.directory / "stderr"
        with stdout_path.open("w") as stdout, stderr_path.open("w") as stderr:
            start_time = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.directory,
                env=self.environment,
                stdout=stdout,
                stderr=stderr,
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall_seconds = time.perf_counter() - start_time
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{command} failed:\n{stderr_path.read_text()[-3000:]}")
        peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return Timing(wall_seconds, usage.ru_utime + usage.ru_stime, peak_mb, stdout_path.read_text())

    def time_python(self, *arguments):
        return self.time_command(sys.executable, *arguments)

    def time_cli(self, *arguments):
        return self.time_python("-m", "concrete_cli", *arguments)

    def write_config(self, name, config):
        path = self.directory / f"{name}.yaml"
        path.write_text(json.dumps(config))
        return path


def print_timing(label, timing, baseline=None, note=""):
    """Print `timing`, and its ratio to `baseline`, the timing of `concrete` on the same work."""
    ratio = f"{timing.wall_seconds / baseline.wall_seconds:6.2f}x concrete's time" if baseline else ""
    usage = f"{timing.wall_seconds:8.2f} s {timing.cpu_seconds:8.1f} CPU-s {timing.peak_mb:6.0f} MB"
    print(f"  {label:<34}{usage} {ratio} {note}".rstrip(), flush=True)
