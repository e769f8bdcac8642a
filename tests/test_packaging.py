"""Installation of the package, without the checkout and without network access."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGED_DIRECTORIES = ("cli", "experiments", "configs")


def run_command(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build_wheel_from_sdist(source):
    run_command(sys.executable, "-m", "build", "--no-isolation", "--outdir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def create_git_repository(source):
    if not shutil.which("git"):
        pytest.skip("needs git")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "copy"]):
        run_command("git", *identity, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


def install_package(directory, make_requirement):
    """Install `make_requirement(source)` for a temporary copy of the checkout, and return the site."""
    source, site = directory / "source", directory / "site"
    for name in PACKAGED_DIRECTORIES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile", "--target", site]
    run_command(sys.executable, "-m", "pip", "install", *options, make_requirement(source))
    shutil.rmtree(source)
    return site


def list_package_files(site):
    paths = (path.relative_to(site) for path in site.glob("concrete_*/**/*"))
    return {path for path in paths if "__pycache__" not in path.parts and "dist-info" not in path.parts[0]}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install_package(tmp_path_factory.mktemp("wheel"), build_wheel_from_sdist)


def test_wheel_runs_quickstart_in_empty_directory(site, tmp_path):
    overrides = ["--set", "protocols.random.repeats=1", "--set", "protocols.grouped.repeats=1"]
    command = [site / "bin/concrete", "run", "quickstart", "--jobs", "1", *overrides]
    assert "stack" in run_command(*command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert str(site / "concrete_lab/configs") in (tmp_path / "results/quickstart/run.json").read_text()


def test_wheel_installs_only_own_packages(site):
    names = {path.name for path in site.iterdir() if "dist-info" not in path.name}
    assert names == {"bin", "concrete_cli", "concrete_lab"}


@pytest.mark.parametrize("package_path", ["experiments/concrete_lab", "cli/concrete_cli"])
def test_wheel_includes_data_files(site, package_path):
    package = ROOT / package_path
    suffixes = (".html", ".j2", ".js", ".css", ".yaml", ".json")
    expected = {path.relative_to(package.parent) for path in package.rglob("*") if path.suffix in suffixes}
    assert expected
    assert expected <= list_package_files(site)


def test_git_install_matches_wheel(site, tmp_path):
    git_site = install_package(tmp_path, create_git_repository)
    assert list_package_files(git_site) == list_package_files(site)
    assert {path.name for path in git_site.iterdir()} == {path.name for path in site.iterdir()}
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(git_site)}}
    assert "quickstart" in run_command(git_site / "bin/concrete", "list", "configs", **options)


def test_packaged_directories_have_no_symlink():
    """A clone with core.symlinks=false, as on Windows, would replace a symlink with a text file."""
    paths = [path for name in PACKAGED_DIRECTORIES for path in (ROOT / name).rglob("*")]
    assert [path for path in paths if path.is_symlink()] == []
