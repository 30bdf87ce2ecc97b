"""`python3 start.py serve`, on a small site and on loopback."""

import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx
import pytest

import site_server
from support.site_server import build_serve_command, run_site_server

SCRIPT = b"export const answer = 42;\n" * 2000
FILES = {
    "index.html": b"<title>Callsheet</title>",
    "searchindex.js": b"",
    "lite/index.html": b"<title>Lite</title>",
    "lite/main.mjs": SCRIPT,
    "lite/python.wasm": b"\0asm" * 50_000,
    "lite/library.whl": b"PK" * 50_000,
    "zh/第 1 课.html": "你好".encode(),
    ".git/config": b"private",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("room") / "网站 1"
    for name, content in FILES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    (directory.parent / "outside.txt").write_text("private")
    (directory / "link.txt").symlink_to(directory.parent / "outside.txt")
    return directory


@pytest.fixture(scope="module")
def client(site):
    with (
        run_site_server(site) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("name", "media_type", "encoding"),
    [
        ("lite/main.mjs", "text/javascript", "gzip"),
        ("lite/python.wasm", "application/wasm", "gzip"),
        ("lite/library.whl", "application/octet-stream", None),
        ("zh/第 1 课.html", "text/html", "gzip"),
    ],
)
def test_a_file_has_its_media_type_and_is_compressed(client, name, media_type, encoding):
    response = client.get(f"/{name}")
    assert response.content == FILES[name]
    assert response.headers["content-type"].partition(";")[0] == media_type
    assert response.headers.get("content-encoding") == encoding


def test_a_client_without_gzip_gets_the_plain_file(client):
    response = client.get("/lite/main.mjs", headers={"accept-encoding": "identity"})
    assert response.num_bytes_downloaded == len(SCRIPT)


def test_a_directory_is_served_by_its_index(client):
    assert client.get("/").content == FILES["index.html"]
    assert client.get("/lite", follow_redirects=True).content == FILES["lite/index.html"]


@pytest.mark.parametrize("name", ["changing.js", "changing.whl"])
def test_a_second_visit_downloads_only_what_a_new_build_changed(client, site, name):
    (site / name).write_text("build 1")
    first = client.get(f"/{name}")
    assert first.headers["cache-control"] == "no-cache"
    headers = {"if-none-match": first.headers["etag"]}
    os.utime(site / name, (0, 0))
    assert client.get(f"/{name}", headers=headers).status_code == 304
    (site / name).write_text("build 2")
    assert client.get(f"/{name}", headers=headers).text == "build 2"


def test_thirty_learners_load_at_once(client):
    with ThreadPoolExecutor(30) as pool:
        responses = list(pool.map(client.get, ["/lite/python.wasm"] * 30))
    assert {response.content for response in responses} == {FILES["lite/python.wasm"]}


@pytest.mark.parametrize(
    "path", ["/../outside.txt", "/%2e%2e/outside.txt", "/link.txt", "/.git/config", "/missing"]
)
def test_nothing_outside_the_site_or_hidden_is_served(client, path):
    connection = HTTPConnection("127.0.0.1", client.base_url.port)  # httpx would resolve "..".
    connection.request("GET", path)
    assert connection.getresponse().status == 404
    connection.close()


def run_failing_command(*arguments):
    process = subprocess.run(build_serve_command(*arguments), capture_output=True, encoding="utf-8")
    assert process.returncode and "Traceback" not in process.stderr
    return process.stderr


def test_a_port_in_use_is_named(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert f"Port {port} is in use" in run_failing_command(site, port)


def test_a_directory_that_is_not_a_site_is_refused(site):
    assert "python3 start.py site" in run_failing_command(site.parent, 0)


def test_each_network_address_is_announced(monkeypatch):
    addresses = {"192.0.2.7": "Wi-Fi", "198.51.100.2": "VPN"}
    monkeypatch.setattr(site_server, "list_network_addresses", lambda: addresses)
    text = site_server.format_announcement("0.0.0.0", 8080)
    assert re.findall(r"http://(\S+):8080/ +\((.+)\)", text) == list(addresses.items())
    assert "VPN" not in site_server.format_announcement("192.0.2.7", 8080)
    addresses.clear()
    assert "on no network" in site_server.format_announcement("0.0.0.0", 8080)
