"""The `built_site` fixture: one site that the browser tests of a session share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import usb_kit

SITE_VARIABLE = "CALLSHEET_TEST_SITE"


@pytest.fixture(scope="session")
def site_project(tmp_path_factory):
    """A copy of the project, after `python3 start.py site`."""
    directory = tmp_path_factory.mktemp("project")
    usb_kit.copy_course(directory, include_solutions=True)
    subprocess.run([sys.executable, directory / "start.py", "site"], check=True)
    return directory


@pytest.fixture(scope="session")
def built_site(request):
    """The site, which tests must not change. `CALLSHEET_TEST_SITE` names one that is built."""
    if directory := os.environ.get(SITE_VARIABLE):
        return Path(directory).resolve()
    return request.getfixturevalue("site_project") / "site"
