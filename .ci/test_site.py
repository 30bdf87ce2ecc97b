"""The static site builds, is searchable from a file URL, and drops what was removed."""

import re
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.xdist_group("site")


@pytest.fixture
def project(site_project):
    return site_project


def test_search_finds_a_status_code(project, page):
    page.goto((project / "site/search.html").as_uri() + "?q=429")
    page.get_by_text("Search finished").wait_for()
    links = page.locator("ul.search a").evaluate_all("links => links.map(link => link.pathname)")
    lessons = [
        path.stem
        for path in (project / "notebooks").glob("*.ipynb")
        if re.search(r"\b429\b", path.read_text())
    ]
    assert len(lessons) > 5
    assert [name for name in lessons if f"{project}/site/notebooks/{name}.html" not in links] == []


def test_site_is_not_written_over_other_files(project):
    command = [sys.executable, project / "start.py", "site", project]
    assert (
        "is not part of a built site"
        in subprocess.run(command, capture_output=True).stderr.decode()
    )
    assert list((project / "notebooks").glob("*.ipynb"))


def test_rebuild_removes_withdrawn_solutions(project, tmp_path):
    site = shutil.copytree(project / "site", tmp_path / "site")
    assert (site / "solutions").is_dir()
    (site / "CNAME").write_text("course.example.com")
    shutil.rmtree(project / "solutions")
    subprocess.run([sys.executable, project / "start.py", "site", site], check=True)
    assert not list(site.rglob("*solutions*"))
    assert "solutions/" not in (site / "searchindex.js").read_text()
    assert not any(b'"solutions/' in path.read_bytes() for path in site.glob("lite/workspaces/*"))
    assert (site / "CNAME").exists()
