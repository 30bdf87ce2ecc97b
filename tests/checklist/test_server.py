import socket

import httpx
import pytest

from callsheet.checklist import _server as server
from callsheet.checklist._form_actions import MAX_ENTRIES_BYTES
from support.review_form import run_form_server


@pytest.fixture(scope="module")
def http():
    with (
        run_form_server() as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        yield client


@pytest.mark.parametrize(
    "headers",
    [{"Host": "other.example"}, {"Origin": "https://other.example"}, {"Origin": "null"}],
)
def test_a_request_from_another_origin_is_refused(http, headers):
    assert http.post("/evaluate", json={"entries": {}}, headers=headers).status_code == 403
    assert http.post("/evaluate", json={"entries": {}}).json()["verdict"] == "gaps"


def test_a_body_past_the_limit_is_refused_with_or_without_a_content_length(http):
    body = b" " * (MAX_ENTRIES_BYTES + 1)
    assert http.post("/evaluate", content=body).status_code == 413
    assert http.post("/evaluate", content=iter([body])).status_code == 413


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b'{"entries": 1}'])
def test_a_malformed_request_gets_a_message(http, body):
    assert "Reload the page" in http.post("/evaluate", content=body).json()["detail"]


def test_localhost_redirects_to_the_origin_that_has_the_saved_reviews(http):
    response = http.get("/", headers={"Host": f"localhost:{http.base_url.port}"})
    assert response.headers["location"] == str(http.base_url)


def test_a_page_on_another_port_says_where_the_saved_reviews_are(http):
    assert (
        f"not at its usual address, http://127.0.0.1:{server.DEFAULT_PORT}/" in http.get("/").text
    )
    assert "usual address" not in server.render_form_page()


def test_each_start_uses_the_default_port_or_says_why_it_cannot(monkeypatch, capsys):
    with socket.create_server((server.HOST, 0)) as other_listener:
        port = other_listener.getsockname()[1]
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with server._create_listener(None) as listener:
            assert listener.getsockname()[1] != port
        assert "will not list the reviews that you saved" in capsys.readouterr().out
        with pytest.raises(OSError, match=f"Port {port} cannot be used"):
            server._create_listener(port)
    with server._create_listener(None) as listener:
        assert listener.getsockname()[1] == port
