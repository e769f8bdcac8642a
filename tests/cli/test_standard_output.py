"""The exit status is never 0 when standard output received only a part of the data."""

import os
import subprocess

import pytest

from support.toy_study import CLI_COMMAND

resource = pytest.importorskip("resource", reason="needs POSIX resource limits")


def run_schema(stdout, unbuffered, **options):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [*CLI_COMMAND, "schema"], env=environment, stdout=stdout, stderr=subprocess.PIPE, text=True, **options
    )


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_main_reports_short_write(tmp_path, unbuffered):
    with (tmp_path / "schema.json").open("wb") as file:
        process = run_schema(file, unbuffered, preexec_fn=limit_file_size)
    assert (process.returncode, process.stderr) == (2, "Error: Input or output failed: File too large.\n")


def test_main_fails_quietly_on_closed_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    process = run_schema(write_descriptor, "1")
    os.close(write_descriptor)
    assert process.returncode != 0
    assert "Traceback" not in process.stderr


def test_main_reports_closed_standard_output():
    process = run_schema(None, "", preexec_fn=lambda: os.close(1))
    assert process.returncode == 2
    assert "standard output is closed" in process.stderr
