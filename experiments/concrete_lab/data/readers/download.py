"""Resolution of a recipe's data file: its `path`, the CONCRETE_DATA directory, or a pinned download."""

import logging
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.errors import ConfigKeyError, InputError
from concrete_lab.utils.files import compute_checksum, has_checksum
from concrete_lab.utils.paths import get_cache_directory, get_data_directory

CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS = 3, 8
MAX_FILE_BYTES = 100_000_000
CHUNK_BYTES = 2**16
MAX_RETRIES = 3  # of a 5xx response
BACKOFF_FACTOR = 0.5  # seconds; the retries wait 0, 1 and 2 s


class DataUnavailableError(InputError):
    """The file is not on this machine, and cannot be downloaded."""


def resolve_data_file(recipe: Recipe) -> Path:
    """Return the local path of the data file of `recipe`, downloading it if necessary."""
    if recipe.path is not None:
        if not recipe.path.exists():
            problem = f"there is no file {recipe.path}; `path` is relative to the file that sets it"
            raise ConfigKeyError(("dataset", "path"), problem)
        return _verify_checksum(recipe.path, recipe)
    name = get_file_name(recipe)
    if (data_directory := get_data_directory()) and (data_directory / name).is_file():
        return _verify_checksum(data_directory / name, recipe)
    if recipe.url is None or recipe.sha256 is None:
        hint = f"Save your own copy under that name {_format_data_directory_hint()}."
        raise DataUnavailableError(f"{name} has no download URL. {hint} {recipe.credit}".strip())
    cached_path = get_cache_directory() / "downloads" / recipe.sha256.lower()[:16] / name
    if not has_checksum(cached_path, recipe.sha256.lower()):
        _download_file(recipe.url, recipe.sha256.lower(), cached_path)
    return cached_path


def get_file_name(recipe: Recipe) -> str:
    if recipe.path is not None:
        return recipe.path.name
    url_name = PurePosixPath(unquote(urlsplit(recipe.url or "").path).replace("\\", "/")).name
    return recipe.file or url_name.strip(".") or "data.csv"


def _format_data_directory_hint() -> str:
    directory = get_data_directory()
    return (
        f"in {directory} (CONCRETE_DATA)"
        if directory
        else "in a directory, and set CONCRETE_DATA to that directory"
    )


def _verify_checksum(path: Path, recipe: Recipe) -> Path:
    """Return `path` if it matches `recipe.sha256`, since the recipe's row numbers hold for that file only."""
    if recipe.sha256 and path.is_file() and (checksum := compute_checksum(path)) != recipe.sha256.lower():
        raise InputError(
            f"{path} is not the file that the recipe describes: its SHA-256 checksum is {checksum}, not "
            f"{recipe.sha256}. Use the original, or accept this copy with `url: null` and `sha256: null`."
        )
    return path


def _download_file(url: str, checksum: str, destination: Path) -> None:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    hint = f"Download {url} and save it as {destination.name} {_format_data_directory_hint()}."
    try:
        pooch.retrieve(
            url, f"sha256:{checksum}", destination.name, destination.parent, downloader=_stream_to_file
        )
    except OSError as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP status {status}" if status else error.strerror or "the connection failed or timed out"
        raise DataUnavailableError(f"Cannot download {destination.name}: {cause}. {hint}") from None
    except ValueError:
        raise DataUnavailableError(
            f"The download of {destination.name} does not have the pinned SHA-256 checksum {checksum}, so it "
            f"was discarded. If the file has changed, update `sha256`. Otherwise: {hint}"
        ) from None


def _stream_to_file(url: str, output_file: str, pooch: object) -> None:
    """Download `url` for pooch, retrying 5xx responses and enforcing `MAX_FILE_BYTES`."""
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    # Connection errors and timeouts are not retried, so that an offline machine fails quickly.
    retry = Retry(
        total=MAX_RETRIES,
        connect=0,
        read=0,
        other=0,
        status_forcelist=range(500, 600),
        backoff_factor=BACKOFF_FACTOR,
        respect_retry_after_header=False,
        raise_on_status=False,
    )
    with requests.Session() as session, Path(output_file).open("wb") as file:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        with session.get(
            url, stream=True, timeout=(CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS)
        ) as response:
            response.raise_for_status()
            content_length = response.headers.get("Content-Length", "")
            _check_size(url, int(content_length) if content_length.isdecimal() else 0)
            for chunk in response.iter_content(CHUNK_BYTES):
                _check_size(url, file.tell() + len(chunk))
                file.write(chunk)


def _check_size(url: str, byte_count: int) -> None:
    if byte_count > MAX_FILE_BYTES:
        raise InputError(
            f"{url} is larger than the download limit of {MAX_FILE_BYTES / 10**6:g} MB. "
            "Check `dataset.url`, or use a smaller file."
        )
