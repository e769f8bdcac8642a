"""Atomic writes of files and directories, with injected faults, and the outputs of a previous run."""

import errno
import os
import shutil
from itertools import count
from pathlib import Path

import pytest

import concrete_lab
from concrete_lab import InputError, Results, export_tables
from concrete_lab.reporting.tables.export import check_tables
from concrete_lab.storage.transaction import commit_files, lock_directory, recover_directory
from concrete_lab.utils.files import write_atomically
from support.toy_study import make_toy_config, make_toy_table

OLD_FILES = {"a.csv": b"old a", "deleted/b.csv": b"old b", "deleted/c.csv": b"old c", "z.csv": b"old z"}
NEW_FILES = {"a.csv": b"new a", "added/d.csv": b"new d", "z.csv": b"new z"}


def read_tree(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() and path.name != ".concrete-lock"]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def replace_tree(directory, files, deleted_names=()):
    with lock_directory(directory):
        commit_files(directory, files, deleted_names)


def lock_file(monkeypatch, locked_path):
    """Make renaming, replacing or deleting `locked_path` fail, as Windows does for an open file."""

    def guard_function(function):
        def call_unless_locked(*paths, **options):
            if str(locked_path) in map(str, paths):
                raise PermissionError(errno.EACCES, "Permission denied", str(locked_path))
            return function(*paths, **options)

        return call_unless_locked

    for name in ("replace", "rename", "unlink"):
        monkeypatch.setattr(os, name, guard_function(getattr(os, name)))


def raise_disk_full(descriptor):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def run_config(tmp_path):
    config = make_toy_config(tmp_path, models={"linear": "linear"})
    return lambda *overrides: concrete_lab.run(config, overrides, out=tmp_path / "out", jobs=0)


@pytest.mark.parametrize("locked_name", OLD_FILES | NEW_FILES)
def test_commit_files_rolls_back_on_locked_file(tmp_path, monkeypatch, locked_name):
    replace_tree(tmp_path, OLD_FILES)
    lock_file(monkeypatch, tmp_path / locked_name)
    with pytest.raises(InputError, match=f"{Path(locked_name).name}: Permission denied"):
        replace_tree(tmp_path, NEW_FILES, OLD_FILES)
    assert read_tree(tmp_path) == OLD_FILES


@pytest.mark.parametrize("is_locked", [False, True])
def test_recover_directory_is_atomic_after_kill_at_any_step(tmp_path, monkeypatch, is_locked):
    directory, snapshots, indices = tmp_path / "out", [], count()
    replace_tree(directory, OLD_FILES)

    def add_snapshot(function):
        def call_after_snapshot(*arguments, **options):
            snapshots.append(shutil.copytree(directory, tmp_path / str(next(indices))))
            return function(*arguments, **options)

        return call_after_snapshot

    with monkeypatch.context() as patch:
        if is_locked:
            lock_file(patch, directory / "z.csv")
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, add_snapshot(getattr(os, name)))
        if is_locked:
            with pytest.raises(InputError):
                replace_tree(directory, NEW_FILES, OLD_FILES)
        else:
            replace_tree(directory, NEW_FILES, OLD_FILES)
    assert len(snapshots) > len(OLD_FILES | NEW_FILES)
    for snapshot in snapshots:
        recover_directory(snapshot)
        shutil.rmtree(snapshot / ".concrete-writing", ignore_errors=True)
        assert read_tree(snapshot) in (OLD_FILES, NEW_FILES)


@pytest.mark.parametrize("locked_name", ["splits.csv", "run.json", "tables/scores.csv", "report.html"])
def test_run_keeps_previous_results_on_locked_file(run_config, monkeypatch, locked_name):
    results = run_config()
    results.add_files({"report.html": b"page"})
    export_tables(results)
    expected = read_tree(results.output_directory)
    lock_file(monkeypatch, results.output_directory / locked_name)
    with pytest.raises(InputError, match=Path(locked_name).name):
        run_config("seed=1")
    assert read_tree(results.output_directory) == expected


def test_export_tables_keeps_previous_export_on_locked_file(run_config, tmp_path, monkeypatch):
    directory = export_tables(run_config(), tmp_path / "paper")
    expected, results = read_tree(directory), run_config("seed=1")
    lock_file(monkeypatch, directory / "spread.tex")
    with pytest.raises(InputError, match=r"spread\.tex"):
        export_tables(results, directory)
    assert read_tree(directory) == expected


def test_init_leaves_no_file_on_full_disk(tmp_path, monkeypatch):
    make_toy_table().to_csv(tmp_path / "mixes.csv", index=False)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        concrete_lab.init(tmp_path / "mixes.csv")
    assert list(read_tree(tmp_path)) == ["mixes.csv"]


def test_write_atomically_keeps_existing_file_without_overwrite(tmp_path):
    write_atomically(tmp_path / "a", b"first", overwrite=False)
    with pytest.raises(InputError, match="File exists"):
        write_atomically(tmp_path / "a", b"second", overwrite=False)
    assert read_tree(tmp_path) == {"a": b"first"}


@pytest.mark.parametrize("is_fresh_clone", [False, True])
def test_run_updates_exported_tables(run_config, tmp_path, is_fresh_clone):
    directory = export_tables(run_config("comparisons.shift=true"))
    (directory / "notes.txt").write_bytes(b"user content")
    if is_fresh_clone:
        for path in [*directory.parent.glob("*.csv"), directory.parent / "run.json"]:
            path.unlink()
    expected = read_tree(export_tables(run_config("seed=1"), tmp_path / "expected"))
    assert read_tree(directory) == expected | {"notes.txt": b"user content"}


def test_run_keeps_and_reports_edited_table(run_config):
    directory = export_tables(run_config())
    (directory / "scores.tex").write_bytes(b"edited")
    with pytest.warns(UserWarning, match=r"scores\.tex describes the previous run"):
        run_config("seed=1")
    assert read_tree(directory) == {"scores.tex": b"edited"}


def test_run_keeps_tables_listed_in_user_manifest(run_config, tmp_path):
    checksum = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"  # of b"a"
    files = {"scores.csv": b"a", "SHA256SUMS": f"{checksum}  scores.csv\n".encode()}
    replace_tree(tmp_path / "out/tables", files)
    run_config()
    assert read_tree(tmp_path / "out/tables") == files


def test_results_save_deletes_only_outdated_tables(run_config, tmp_path):
    results = run_config()
    directory = export_tables(results)
    results.save(results.output_directory)
    assert check_tables(results) == []
    concrete_lab.run(make_toy_config(tmp_path, models={"mean": "mean"}), jobs=0).save(
        results.output_directory
    )
    assert not directory.exists()


def test_export_tables_rejects_replaced_results(run_config):
    outdated = run_config()
    run_config("seed=1")
    with pytest.raises(InputError, match="another run replaced"):
        export_tables(outdated)
    assert Results.load(outdated.output_directory).record["config"]["base"]["seed"] == 1
