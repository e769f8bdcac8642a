"""File checksums and atomic file writes. `storage.transaction` extends these to several files."""

import hashlib
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from concrete_lab.errors import InputError


def compute_checksum(source: bytes | Path) -> str:
    """Return the hexadecimal SHA-256 digest of a byte string or of a file's content."""
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest()
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_checksum(path: Path, checksum: str | None) -> bool:
    """Return whether `path` is a regular file whose SHA-256 digest is `checksum`."""
    return checksum is not None and path.is_file() and compute_checksum(path) == checksum


def stage_file(staging_path: Path, content: bytes, target: Path) -> None:
    """Write `content` durably to the new file `staging_path`, with the permissions of `target`, if any."""
    staging_path.parent.mkdir(parents=True, exist_ok=True)
    with staging_path.open("xb") as file:
        if target.exists():
            shutil.copymode(target, staging_path)  # before the write, so private data is never readable
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_atomically(path: Path, content: bytes, *, overwrite: bool = True) -> None:
    """Write all of `content` to `path`, or raise InputError and leave `path` unchanged.

    Missing parent directories are created, and a symbolic link is followed. If `overwrite` is false, an
    existing `path` is an error.
    """
    target = path.resolve()
    staging_path = target.parent / f".concrete-{secrets.token_hex(8)}.part"
    temporary_paths = [staging_path]
    try:
        stage_file(staging_path, content, target)
        if not overwrite:
            path.touch(exist_ok=False)  # reserves the name; a hard link would fail on FAT and SMB volumes
            temporary_paths.append(path)
        staging_path.replace(target)
        temporary_paths.clear()
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Any existing file is unchanged. "
            "Fix the cause, or choose another path with --out."
        ) from None
    finally:
        for temporary_path in temporary_paths:
            with suppress(OSError):
                temporary_path.unlink()
