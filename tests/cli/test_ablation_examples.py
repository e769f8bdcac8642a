import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from support.toy_study import CLI_COMMAND

DOCUMENT_PATH = Path(__file__).parents[2] / "docs" / "ablations.md"


def test_ablation_examples_print_documented_output(tmp_path):
    examples = re.findall(r"```sh\n(.*?)```", DOCUMENT_PATH.read_text(), re.DOTALL)
    # Fits run in the driver process, since starting workers would dominate the run time.
    prelude = f"""
        concrete() {{ [ "$1" != run ] || set -- "$@" --jobs 0; {shlex.join(CLI_COMMAND)} "$@"; }}
        python3() {{ {shlex.quote(sys.executable)} "$@"; }}
    """
    command = ["bash", "-euo", "pipefail", "-c", "\n".join([prelude, *examples])]
    environment = os.environ | {"COLUMNS": "200"}
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert re.search(r"lead of depth_8/tree over depth_2/tree, [\d.]+ in R², is significant", process.stdout)
    assert re.search(r"no_age/tree [\d.]+ True", process.stdout)
    assert "physical minus raw" in process.stdout
    assert re.search(r"without,value\n,0\.\d+\ntree,.*\nlinear,.*\nnear,", process.stdout)
    assert "refused with status 2" in process.stdout
    assert "no paired test" in process.stdout
