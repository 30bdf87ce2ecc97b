"""Notebooks run behind a proxy on a closed port, to prove that they need no network."""

import os
import socket

import pytest

os.environ.pop("CALLSHEET_LANG", None)  # Tests expect English unless they choose a language.


@pytest.fixture(autouse=True)
def restore_language():
    """`--lang` and `start` set the language of the whole process."""
    yield
    os.environ.pop("CALLSHEET_LANG", None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """nbval starts a notebook's kernel here, and the kernel inherits these variables."""
    if item.path.suffix != ".ipynb":
        return (yield)
    with pytest.MonkeyPatch.context() as patch, socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
            patch.setenv(name, f"http://127.0.0.1:{unused_socket.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy", "CALLSHEET_MODEL"):
            patch.delenv(name, raising=False)
        return (yield)
