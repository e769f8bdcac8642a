"""Atomic updates of several files in one directory: all of them change, or none does.

New files, and backups of the files that they replace, are written to a staging directory. Renaming it commits
the transaction. If a file then cannot be replaced, the transaction is rolled back. If the process is killed,
the next one to lock the directory completes the transaction.
"""

import filecmp
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from concrete_lab.errors import InputError
from concrete_lab.utils.files import stage_file
from concrete_lab.utils.signals import defer_signals

_STAGING = ".concrete-writing"
_COMMITTED = ".concrete-committed"
_LOCK = ".concrete-lock"
_REPLACED, _DELETED = ".replaced", ".deleted"  # the transaction's two backup directories


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create and lock `directory`, and complete any interrupted transaction in it.

    An `OSError` in the block is raised as an `InputError`.
    """
    from filelock import FileLock

    try:
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / _LOCK):
            shutil.rmtree(directory / _STAGING, ignore_errors=True)
            if (directory / _COMMITTED).exists():
                _apply_changes(directory, [])
                _discard_transaction(directory)
            yield
    except OSError as error:
        path = Path(error.filename2 or error.filename or directory)
        path = Path(*(part for part in path.parts if part not in (_STAGING, _COMMITTED, _REPLACED, _DELETED)))
        raise InputError(
            f"Cannot write {path}: {error.strerror}. The existing files are kept. Close any program that has "
            "it open, free disk space, or choose another directory with --out."
        ) from None


def recover_directory(directory: Path) -> None:
    """Complete an interrupted transaction before a read. Without one, `directory` may be read-only."""
    if (directory / _COMMITTED).exists():
        with lock_directory(directory):
            pass


def commit_files(directory: Path, files: Mapping[str, bytes], deleted_names: Iterable[str] = ()) -> None:
    """Write `files` and delete `deleted_names` in one transaction, inside `lock_directory(directory)`.

    Names are relative to `directory`. A name that is in both arguments is written.
    """
    staging = directory / _STAGING
    try:
        for name, content in files.items():
            stage_file(staging / name, content, directory / name)
        for name in {*files, *deleted_names}:
            if (directory / name).exists():
                backup = staging / (_REPLACED if name in files else _DELETED) / name
                backup.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(directory / name, backup, follow_symlinks=False)
        with defer_signals():
            staging.rename(directory / _COMMITTED)
            changed_names: list[Path] = []
            try:
                _apply_changes(directory, changed_names)
            except OSError:
                _roll_back_changes(directory, changed_names)
                _discard_transaction(directory)
                raise
            _discard_transaction(directory)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _apply_changes(directory: Path, changed_names: list[Path]) -> None:
    """Apply the outstanding part of the committed transaction, appending each file to `changed_names`."""
    committed = directory / _COMMITTED
    for name in _list_files(committed / _DELETED):
        path = directory / name
        # After a kill, the user may have edited the file since its backup was made.
        if path.is_file() and (path.is_symlink() or filecmp.cmp(path, committed / _DELETED / name)):
            path.unlink()
            changed_names.append(name)
            _remove_empty_parents(directory, name)
    for name in _list_files(committed):
        if name.parts[0] not in (_REPLACED, _DELETED):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (committed / name).replace(directory / name)
            changed_names.append(name)


def _roll_back_changes(directory: Path, changed_names: list[Path]) -> None:
    """Undo `_apply_changes`. After a kill at any step, that function can still complete the transaction."""
    committed = directory / _COMMITTED
    for name in reversed(changed_names):
        path, deleted, replaced = directory / name, committed / _DELETED / name, committed / _REPLACED / name
        if deleted.exists(follow_symlinks=False):
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(deleted, path, follow_symlinks=False)
            continue
        path.replace(committed / name)
        if replaced.exists(follow_symlinks=False):
            replaced.replace(path)
        _remove_empty_parents(directory, name)


def _discard_transaction(directory: Path) -> None:
    # Renamed first, because a partly deleted transaction must never be completed.
    shutil.rmtree((directory / _COMMITTED).rename(directory / _STAGING), ignore_errors=True)


def _list_files(directory: Path) -> list[Path]:
    return sorted(path.relative_to(directory) for path in directory.rglob("*") if not path.is_dir())


def _remove_empty_parents(directory: Path, name: Path) -> None:
    with suppress(OSError):
        for parent in name.parents[:-1]:
            (directory / parent).rmdir()
