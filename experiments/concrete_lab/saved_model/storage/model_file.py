"""The container of a model file: a ZIP archive whose members are read with size limits."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from concrete_lab.errors import InputError

FORMAT, FORMAT_VERSION = "concrete-lab model", 2
HEADER_MEMBER = "model.json"
MAX_FILE_BYTES = 350_000_000
MAX_HEADER_BYTES = 8_000_000
MAX_MEMBER_COUNT = 100
_DIRECTORY_ENTRY_SIGNATURE = b"PK\x01\x02"
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    RuntimeError,
)

ModelFile = Path | bytes


def format_file_name(file: ModelFile) -> str:
    return "The model file" if isinstance(file, bytes) else str(file)


def make_corrupt_file_error(file: ModelFile, cause: str) -> InputError:
    return InputError(
        f"{format_file_name(file)} is corrupt or is not a saved model ({cause[:200].rstrip('.')}). "
        "Copy it again, or create one with `concrete fit`."
    )


def require(condition: object, problem: str) -> None:
    """Raise `ValueError` unless `condition` is true. `open_archive` reports it as a corrupt file."""
    if not condition:
        raise ValueError(problem)


def build_archive(header: Mapping[str, Any], tables: Mapping[str, bytes]) -> bytes:
    document = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, **header}, indent=1)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {HEADER_MEMBER: document.encode() + b"\n", **tables}.items():
            # Binary floats barely compress. Level 1 is several times as fast as the default on tables.
            method = zipfile.ZIP_STORED if name.endswith(".bin") else zipfile.ZIP_DEFLATED
            # ZipInfo defaults to a fixed date, so equal models give identical files.
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
    return file.getvalue()


@contextmanager
def open_archive(file: ModelFile) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    """Yield the parsed header and the archive. Raise `InputError` if `file` is corrupt or too new."""
    content = _read_file_bytes(file)
    try:
        member_count = content.count(_DIRECTORY_ENTRY_SIGNATURE)
        require(member_count <= MAX_MEMBER_COUNT, f"more than {MAX_MEMBER_COUNT} archive members")
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            header = json.loads(read_member(archive, HEADER_MEMBER, MAX_HEADER_BYTES))
            require(header["format"] == FORMAT and header["format_version"] >= 1, "unknown format")
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{format_file_name(file)} was written by a newer release: its format_version is "
                    f"{header['format_version']}, and the maximum supported is {FORMAT_VERSION}. "
                    "Upgrade concrete-lab."
                )
            yield header, archive
    except ValidationError as error:
        first_error = error.errors()[0]
        raise make_corrupt_file_error(
            file, f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}"
        ) from None
    except _CORRUPTION_ERRORS as error:
        raise make_corrupt_file_error(file, str(error)) from None


def read_member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    require(name in archive.namelist(), f"{name} is missing")
    entry = archive.getinfo(name)
    # Only these two methods decompress with bounded memory.
    require(
        entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED),
        f"{name} uses ZIP compression method {entry.compress_type}; only stored and deflate are supported",
    )
    require(entry.file_size <= max_bytes, f"{name} exceeds the limit of {max_bytes // 10**6} MB")
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)


def is_saved_model(path: Path) -> bool:
    try:
        with open_archive(path):
            return True
    except InputError:
        return False


def _read_file_bytes(file: ModelFile) -> bytes:
    try:
        if isinstance(file, Path) and not file.is_file():
            raise InputError(f"{file}: no such file. Pass a model file written by `concrete fit`.")
        if (len(file) if isinstance(file, bytes) else file.stat().st_size) > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_BYTES // 10**6} MB"
            raise InputError(f"{format_file_name(file)} exceeds the limit of {limit} for a saved model.")
        return file if isinstance(file, bytes) else file.read_bytes()
    except OSError as error:
        raise InputError(f"{format_file_name(file)} cannot be read: {error.strerror}.") from None
