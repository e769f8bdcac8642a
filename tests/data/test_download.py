import gzip
import hashlib
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from concrete_lab.config.schema.dataset import Recipe
from concrete_lab.data.readers import download
from concrete_lab.data.readers.download import DataUnavailableError, resolve_data_file
from concrete_lab.errors import InputError

CONTENT = b"cement,fc\n300,30\n"
LARGE_CONTENT = CONTENT * 10_500  # 178,500 bytes: several chunks


@pytest.fixture
def server(empty_cache, monkeypatch):
    monkeypatch.delenv("CONCRETE_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "BACKOFF_FACTOR", 0)
    request_paths, teardown_event = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            request_paths.append(self.path)
            if self.path == "/timeout":
                teardown_event.wait(10)
                return
            if self.path.startswith("/large"):
                self.send_large_content()
                return
            statuses = {
                "/not_found": 404,
                "/unavailable": 503,
                "/flaky": 502 if len(request_paths) < 3 else 200,
            }
            self.send_response(statuses.get(self.path, 200))
            self.send_header("Content-Length", str(10**9 if self.path == "/huge" else len(CONTENT)))
            self.end_headers()
            self.wfile.write({"/truncated": CONTENT[:5], "/changed": CONTENT.upper()}.get(self.path, CONTENT))

        def send_large_content(self):
            body = gzip.compress(LARGE_CONTENT) if self.path == "/large/gzip" else LARGE_CONTENT
            self.send_response(200)
            if self.path == "/large/gzip":
                self.send_header("Content-Encoding", "gzip")
            if self.path == "/large/chunked":
                self.send_header("Transfer-Encoding", "chunked")
                chunks = [*(body[start : start + 85] for start in range(0, len(body), 85)), b""]
                body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
            elif self.path != "/large/unsized":
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with suppress(ConnectionError):  # the client disconnects at its limit
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        http_server.request_paths = request_paths
        yield http_server
        teardown_event.set()
        http_server.shutdown()


def make_url_recipe(port, path, content=CONTENT):
    pinned = {"url": f"http://127.0.0.1:{port}{path}", "sha256": hashlib.sha256(content).hexdigest()}
    return Recipe(**pinned, file="mixes.csv", target="fc", constituents={"cement": "cement"})


def test_download_is_cached(server, capfd):
    recipe = make_url_recipe(server.server_port, "/ok")
    assert resolve_data_file(recipe).read_bytes() == resolve_data_file(recipe).read_bytes() == CONTENT
    assert len(server.request_paths) == 1
    assert capfd.readouterr() == ("", "")


def test_download_replaces_corrupt_cache_entry(server, capfd):
    recipe = make_url_recipe(server.server_port, "/ok")
    resolve_data_file(recipe).write_bytes(b"corrupt")
    assert resolve_data_file(recipe).read_bytes() == CONTENT
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/not_found", "HTTP status 404"),
        ("/truncated", "connection failed"),
        ("/changed", "checksum"),
        ("/timeout", "timed out"),
    ],
)
def test_download_failure_reports_cause_without_partial_file(server, empty_cache, monkeypatch, path, cause):
    monkeypatch.setattr(download, "READ_TIMEOUT_SECONDS", 0.2 if path == "/timeout" else 10)
    with pytest.raises(
        DataUnavailableError, match=rf"{cause}.*{path} and save it as mixes.csv.*CONCRETE_DATA"
    ):
        resolve_data_file(make_url_recipe(server.server_port, path))
    assert not [entry for entry in empty_cache.rglob("*") if entry.is_file()]
    assert len(server.request_paths) == 1


@pytest.mark.parametrize("transfer", ["sized", "unsized", "chunked", "gzip"])
def test_download_limit_counts_bytes(server, empty_cache, monkeypatch, transfer):
    recipe = make_url_recipe(server.server_port, f"/large/{transfer}", LARGE_CONTENT)
    monkeypatch.setattr(download, "MAX_FILE_BYTES", len(LARGE_CONTENT) - 1)
    with pytest.raises(InputError, match="larger than the download limit"):
        resolve_data_file(recipe)
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]
    monkeypatch.setattr(download, "MAX_FILE_BYTES", len(LARGE_CONTENT))
    assert resolve_data_file(recipe).read_bytes() == LARGE_CONTENT


def test_download_limit_applies_to_content_length(server):
    with pytest.raises(InputError, match="larger than the download limit of 100 MB"):
        resolve_data_file(make_url_recipe(server.server_port, "/huge"))


def test_download_retries_server_errors(server):
    assert resolve_data_file(make_url_recipe(server.server_port, "/flaky")).read_bytes() == CONTENT
    assert len(server.request_paths) == 3


def test_download_fails_after_max_retries(server):
    with pytest.raises(DataUnavailableError, match="HTTP status 503"):
        resolve_data_file(make_url_recipe(server.server_port, "/unavailable"))
    assert len(server.request_paths) == 1 + download.MAX_RETRIES


@pytest.mark.usefixtures("server")
def test_download_connection_refused_error_names_url():
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        with pytest.raises(DataUnavailableError, match=r"Download http://127.*set CONCRETE_DATA"):
            resolve_data_file(make_url_recipe(unlistened_socket.getsockname()[1], "/ok"))


def test_data_directory_takes_precedence_over_download(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CONCRETE_DATA", str(tmp_path))
    (tmp_path / "mixes.csv").write_bytes(CONTENT)
    assert resolve_data_file(make_url_recipe(server.server_port, "/ok")) == tmp_path / "mixes.csv"
    assert not server.request_paths


def test_data_directory_file_checksum_is_verified(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CONCRETE_DATA", str(tmp_path))
    (tmp_path / "mixes.csv").write_bytes(CONTENT + b"1,2\n")
    with pytest.raises(InputError, match="is not the file that the recipe describes"):
        resolve_data_file(make_url_recipe(server.server_port, "/ok"))
    assert not server.request_paths


def test_download_module_does_not_import_pandas():
    code = "import sys, concrete_lab.data.readers.download; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
