"""`write_report` and `concrete report` on runs with failures, and on invalid input."""

import shutil
from types import SimpleNamespace

import pytest

import concrete_lab
from concrete_lab.errors import InputError
from support.toy_study import invoke_cli

FAILING_MODEL = {"type": "ridge", "params": {"alpha": -1}}


def run_with_failing_model(models, output_directory=None):
    config = {"dataset": "uci", "protocols": {"once": {"repeats": 1}}}
    with pytest.warns(UserWarning, match="broken"):
        return concrete_lab.run(
            config | {"models": models | {"broken": FAILING_MODEL}}, out=output_directory, jobs=0
        )


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    run_with_failing_model({"linear": "linear"}, directory)
    process = invoke_cli("report", directory, "--jobs", 0, cwd=directory)
    html = (directory / "report.html").read_text(encoding="utf-8")
    return SimpleNamespace(directory=directory, process=process, html=html)


@pytest.fixture
def output_directory(report, tmp_path):
    """A copy of the results and their report, which a test may modify."""
    return shutil.copytree(report.directory, tmp_path / "out")


def test_report_command_prints_page_path(report):
    assert report.process.returncode == 0
    assert report.process.stdout.strip() == str(report.directory / "report.html")


def test_report_command_rejects_unknown_model(report):
    process = invoke_cli("report", report.directory, "--model", "linaer", "--jobs", 0, cwd=report.directory)
    assert process.returncode == 2
    assert "did you mean 'linear'" in process.stderr


def test_report_lists_failures(report):
    assert "What failed" in report.html


def test_report_credits_dataset(report):
    assert "I-Cheng Yeh" in report.html


def test_write_report_is_deterministic(report, output_directory):
    assert concrete_lab.write_report(output_directory, jobs=0).read_text(encoding="utf-8") == report.html


def test_write_report_keeps_modified_page(output_directory):
    (output_directory / "report.html").write_text("user notes")
    with pytest.raises(
        InputError, match=r"will not be overwritten\. Rename or delete it, and repeat the command\.$"
    ):
        concrete_lab.write_report(output_directory, jobs=0)
    assert (output_directory / "report.html").read_text() == "user notes"


def test_write_report_rejects_modified_predictions(output_directory):
    (output_directory / "predictions.csv").write_text("saved;by;a;spreadsheet")
    with pytest.raises(InputError, match=r"predictions\.csv was changed"):
        concrete_lab.write_report(output_directory, jobs=0)


def test_write_report_rejects_unsaved_results():
    with pytest.raises(InputError, match="no output directory"):
        concrete_lab.write_report(run_with_failing_model({}))


def test_write_report_without_scores(tmp_path):
    results = run_with_failing_model({})
    results.save(tmp_path)
    assert "No model finished" in concrete_lab.write_report(results, jobs=0).read_text(encoding="utf-8")
