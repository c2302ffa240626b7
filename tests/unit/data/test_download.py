import hashlib
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from hinting.core.errors import HintingError
from hinting.data.io.download import fetch_source
from hinting.data.sources import SOURCES, GatedFiles, RemoteFile

CONTENT = b"a,b\n" * 1000
FILE = RemoteFile("set/data.csv", ("unused",), hashlib.sha256(CONTENT).hexdigest())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = {"/html": b"<html>Sign in</html>", "/truncated": CONTENT[:100]}.get(
            self.path, CONTENT
        )
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(len(CONTENT if self.path == "/truncated" else body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(scope="module")
def base_url():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_file(directory, name, content):
    (directory / name).parent.mkdir(parents=True)
    (directory / name).write_bytes(content)
    return directory


def test_fetch_source_falls_back_to_next_url(tmp_path, base_url):
    file = replace(FILE, urls=(f"{base_url}/missing", f"{base_url}/good"))
    fetch_source([file], [tmp_path / "manual"], tmp_path / "raw/set")
    assert (tmp_path / "raw/set/data.csv").read_bytes() == CONTENT


@pytest.mark.parametrize("url_path", ["missing", "html", "truncated"])
def test_fetch_source_reports_failed_download_and_cleans_up(tmp_path, base_url, url_path):
    valid_file = replace(FILE, name="set/first.csv", urls=(f"{base_url}/good",))
    failing_file = replace(FILE, urls=(f"{base_url}/{url_path}",))
    with pytest.raises(HintingError) as error:
        fetch_source([valid_file, failing_file], [tmp_path / "manual"], tmp_path / "raw/set")
    for expected in (failing_file.urls[0], FILE.sha256, str(tmp_path / "manual/set/data.csv")):
        assert expected in str(error.value)
    assert list((tmp_path / "raw").iterdir()) == []


def test_fetch_source_uses_and_verifies_mirror(tmp_path):
    manual_directory = tmp_path / "manual"
    fetch_source(
        [FILE],
        [manual_directory, write_file(tmp_path / "mirror", FILE.name, CONTENT)],
        tmp_path / "a",
    )
    assert (tmp_path / "a/data.csv").read_bytes() == CONTENT
    with pytest.raises(HintingError, match="has SHA-256"):
        fetch_source(
            [FILE],
            [manual_directory, write_file(tmp_path / "edited", FILE.name, b"x")],
            tmp_path / "b",
        )


def test_fetch_source_extracts_only_requested_member(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("inner/data.csv", CONTENT)
        archive.writestr("inner/other.csv", b"")
    checksum = hashlib.sha256((tmp_path / "set.zip").read_bytes()).hexdigest()
    fetch_source([RemoteFile("set.zip", (), checksum, "data.csv")], [tmp_path], tmp_path / "raw")
    assert [path.read_bytes() for path in (tmp_path / "raw").iterdir()] == [CONTENT]


def test_fetch_source_reports_registration_url_for_gated_files(tmp_path):
    with pytest.raises(HintingError, match="register at https://example"):
        fetch_source([GatedFiles("set/*.csv", "https://example.org")], [tmp_path], tmp_path / "raw")


@pytest.mark.parametrize(
    "source",
    ["atomic_dev_test", "glucose_dev", "glucose_test", "paracomet_gold", "paracomet_splits"],
)
def test_source_checksums_match_real_files(real_data, source):
    for file in SOURCES[source]:
        assert hashlib.sha256((real_data / file.name).read_bytes()).hexdigest() == file.sha256


@pytest.mark.parametrize("archive_format", ["zip", "tgz"])
def test_fetch_source_prevents_archive_path_traversal(tmp_path, archive_format):
    archive = tmp_path / f"mirror/a.{archive_format}"
    archive.parent.mkdir()
    names = ["../../../out.csv", str(tmp_path / "absolute.csv"), "../../member.csv"]
    if archive_format == "zip":
        with zipfile.ZipFile(archive, "w") as zip_file:
            for name in names:
                zip_file.writestr(name, "")
    else:
        with tarfile.open(archive, "w:gz") as tar_file:
            link = tarfile.TarInfo("member.csv")
            link.type, link.linkname = tarfile.SYMTYPE, str(archive)
            for entry in (link, *map(tarfile.TarInfo, names)):
                tar_file.addfile(entry)
    file = RemoteFile(
        archive.name, (), hashlib.sha256(archive.read_bytes()).hexdigest(), "member.csv"
    )
    fetch_source([file], [archive.parent], tmp_path / "raw/set")
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == {
        archive,
        tmp_path / "raw/set/member.csv",
    }
    assert (tmp_path / "raw/set/member.csv").read_bytes() == b""
