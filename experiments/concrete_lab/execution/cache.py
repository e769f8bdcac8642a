"""LRU disk cache of job results. A missing or corrupt entry is a cache miss."""

import hashlib
import os
import pickle
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from concrete_lab.errors import InputError
from concrete_lab.utils.paths import get_cache_directory

DEFAULT_LIMIT_MB = 2000
TRIM_TARGET_FRACTION = 0.8  # fraction of the size limit that remains in use after eviction
_CHECKSUM_BYTES = 32
_ENTRY_NAME_PATTERN = re.compile(r"[0-9a-f]{32}(\.\d+\.part)?")


@dataclass(frozen=True)
class CacheUsage:
    directory: Path
    entry_count: int
    size_bytes: int
    limit_bytes: int


class DiskCache:
    def __init__(self, *, enabled: bool = True) -> None:
        self.directory = get_cache_directory() / "fits"
        self.limit_bytes = _read_limit_bytes()
        self.warning_message: str | None = None  # set when the cache is unusable
        self._bytes_since_trim = 0
        self._is_enabled = enabled and self._check_permissions()

    def get(self, key: str) -> Any:
        """Return the value of `key`, or None if the entry is missing or fails its checksum."""
        if not self._is_enabled:
            return None
        path = self.directory / key
        try:
            content = memoryview(path.read_bytes())
        except OSError:
            return None
        if content[:_CHECKSUM_BYTES] != _compute_entry_checksum(key, content[_CHECKSUM_BYTES:]):
            return None
        with suppress(OSError):
            os.utime(path)  # eviction is ordered by modification time
        return pickle.loads(content[_CHECKSUM_BYTES:])

    def put(self, key: str, value: Any) -> None:
        if not self._is_enabled:
            return
        payload = pickle.dumps(value, protocol=5)
        if len(payload) > self.limit_bytes / 4:
            return
        temporary_path = self.directory / f"{key}.{os.getpid()}.part"
        try:
            self.directory.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.directory.mkdir(0o700, exist_ok=True)
            descriptor = os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            with os.fdopen(descriptor, "wb") as file:
                file.writelines([_compute_entry_checksum(key, payload), payload])
            temporary_path.replace(self.directory / key)
        except OSError as error:
            if not isinstance(error, FileNotFoundError):  # a concurrent deletion of the cache is harmless
                self.warning_message = (
                    f"Fits could not be cached in {self.directory}: {error.strerror}. "
                    "Free disk space, or set CONCRETE_CACHE to a writable directory."
                )
            with suppress(OSError):
                temporary_path.unlink()
            return
        self._bytes_since_trim += len(payload)
        if self._bytes_since_trim > self.limit_bytes * (1 - TRIM_TARGET_FRACTION):
            self.trim()

    def trim(self) -> None:
        """Evict the least recently used entries if writes have taken the cache over its size limit."""
        if not self._bytes_since_trim:
            return
        self._bytes_since_trim = 0
        entries = sorted(self._list_entries())
        total_bytes = sum(size for _, size, _ in entries)
        if total_bytes > self.limit_bytes:
            while total_bytes > self.limit_bytes * TRIM_TARGET_FRACTION:
                _, size, path = entries.pop(0)
                total_bytes -= size
                with suppress(OSError):
                    Path(path).unlink()

    def get_usage(self) -> CacheUsage:
        entries = self._list_entries()
        total_bytes = sum(size for _, size, _ in entries)
        return CacheUsage(self.directory.parent, len(entries), total_bytes, self.limit_bytes)

    def clear(self) -> None:
        """Delete all entries. Other files in the directory are kept."""
        for _, _, path in self._list_entries():
            Path(path).unlink(missing_ok=True)

    def _list_entries(self) -> list[tuple[float, int, str]]:
        """Return the modification time, size in bytes and path of each entry."""
        entries = []
        with suppress(OSError), os.scandir(self.directory) as listing:
            for entry in listing:
                with suppress(OSError):
                    if _ENTRY_NAME_PATTERN.fullmatch(entry.name) and entry.is_file():
                        entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        return entries

    def _check_permissions(self) -> bool:
        """Return whether only this user can write to the cache. Unpickling an entry can execute code."""
        with suppress(OSError):
            status = self.directory.stat()
            if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
                self.warning_message = (
                    f"The cache {self.directory} is disabled because other users can write to it. "
                    "Delete it, or set CONCRETE_CACHE to a private directory."
                )
        return self.warning_message is None


def _compute_entry_checksum(key: str, payload: bytes | memoryview) -> bytes:
    checksum = hashlib.sha256(key.encode())
    checksum.update(payload)
    return checksum.digest()


def _read_limit_bytes() -> int:
    megabytes = os.environ.get("CONCRETE_CACHE_MB") or str(DEFAULT_LIMIT_MB)
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", megabytes):
        raise InputError(f"CONCRETE_CACHE_MB must be a number of megabytes, such as 2000, got '{megabytes}'.")
    return int(float(megabytes) * 1e6)
