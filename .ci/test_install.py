"""Each installation method works. These tests need the package index, so only CI runs them."""

import os
import shutil
import subprocess
import sys
import zipfile

import httpx
import pytest

import usb_kit
from starter import environment
from starter.environment import LOCK_FILE, ROOT
from support.lab import run_lab_server

MATERIAL = ("notebooks", "exercises", "solutions")
CONTRACT = """\
name: feed
base_url: https://api.example.com
operations:
  releases: {method: GET, path: /releases}
"""


def run_command(*command, **options):
    return subprocess.check_output(list(map(str, command)), encoding="utf-8", **options)


def assert_serves_the_lesson(url):
    lesson_url = httpx.URL(url).copy_with(path="/api/contents/notebooks/00_start_here.ipynb")
    lesson = httpx.get(lesson_url, trust_env=False, timeout=60)
    assert lesson.json()["content"]["cells"]


@pytest.fixture(scope="module")
def uv():
    program, env = environment.prepare_installer()
    return lambda *arguments: run_command(program, *arguments, env=env)


@pytest.fixture(scope="module")
def wheel(uv, tmp_path_factory):
    """Built by way of the source archive, as a release would be."""
    directory = tmp_path_factory.mktemp("dist")
    uv("build", "-q", "--no-build-isolation", "--python", sys.executable, "-o", directory, ROOT)
    return next(directory.glob("*.whl"))


def test_the_wheel_contains_every_notebook(wheel):
    with zipfile.ZipFile(wheel) as archive:
        members = set(archive.namelist())
    for directory in MATERIAL:
        names = [f"{directory}/{path.name}" for path in (ROOT / directory).glob("*.ipynb")]
        assert names
        assert {f"callsheet/course/material/{name}" for name in names} <= members


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_runs_the_toolkit_and_its_extra_serves_lessons(origin, wheel, uv, tmp_path):
    source = wheel.as_uri() if origin == "wheel" else f"git+{ROOT.as_uri()}"
    python, callsheet = tmp_path / "env/bin/python", tmp_path / "env/bin/callsheet"
    options = {"cwd": tmp_path, "env": os.environ | {"HOME": str(tmp_path)}}
    install = ("pip", "install", "-q", "--python", python, "-c", LOCK_FILE.as_uri())
    (tmp_path / "feed.yaml").write_text(CONTRACT, encoding="utf-8")
    uv("venv", "-q", "--python", sys.executable, tmp_path / "env")

    uv(*install, f"callsheet @ {source}")
    assert "jupyter" not in uv("pip", "freeze", "--python", python)
    assert "releases" in run_command(callsheet, "tools", "feed.yaml", **options)
    assert "verdict" in run_command(callsheet, "review", "feed.yaml", "--format", "json", **options)
    run_command(python, "-c", "from callsheet import *; import callsheet.mock", **options)
    for extra, arguments in [
        ("course", ["lab"]),
        ("course", ["check", "."]),
        ("mcp", ["mcp", "feed.yaml"]),
    ]:
        result = subprocess.run(
            [callsheet, *arguments], capture_output=True, encoding="utf-8", **options
        )
        assert f"callsheet[{extra}]" in result.stderr

    uv(*install, f"callsheet[course] @ {source}")
    assert "Ready" in run_command(callsheet, "lab", "--ready", **options)
    with run_lab_server(None, command=(callsheet, "lab"), **options) as url:
        assert_serves_the_lesson(url)
    assert (tmp_path / "callsheet-workspace/exercises").is_dir()


def test_start_adds_only_what_is_needed_and_survives_a_move(tmp_path):
    original, moved = tmp_path / "my course", tmp_path / "我的 课程"
    original.mkdir()
    usb_kit.copy_course(original, include_solutions=True)
    assert "--web" in run_command(sys.executable, original / "start.py", "review", "--help")
    assert not (original / ".venv/bin/jupyter").exists()
    assert "Ready" in run_command(sys.executable, original / "start.py", "ready")
    assert not (original / ".venv/bin/playwright").exists()

    original.rename(moved)
    shutil.rmtree(moved / ".venv/installer")
    with run_lab_server(None, command=(sys.executable, moved / "start.py")) as url:
        assert_serves_the_lesson(url)
    assert not (moved / ".venv/installer").exists(), "a second start must install nothing"
    assert "review" in run_command(moved / ".venv/bin/callsheet", "--help")


@pytest.mark.parametrize("system", usb_kit.SYSTEMS)
def test_the_lock_has_wheels_for_every_learner(system, uv, monkeypatch):
    monkeypatch.chdir(ROOT)
    resolve = ["pip", "compile", "-q", *environment.build_selection_arguments(usb_kit.GROUPS)]
    resolve.append(f"--python-platform={usb_kit.SYSTEMS[system].uv_platform}")
    assert ("pywinpty" in uv(*resolve)) == (system == "windows")


def test_the_lock_has_wheels_for_the_hub(uv, monkeypatch):
    monkeypatch.chdir(ROOT)
    selection = environment.build_selection_arguments([*usb_kit.GROUPS, "hub"])
    platform = usb_kit.SYSTEMS["linux"].uv_platform
    assert "jupyterhub==" in uv("pip", "compile", "-q", *selection, f"--python-platform={platform}")


def test_a_kit_without_solutions_installs_with_no_network(tmp_path):
    offline = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "-")
    if not shutil.which("unshare") or subprocess.call([*offline, "true"]):
        pytest.skip("This machine cannot make a namespace without a network.")
    kit, python = tmp_path / "U盘 kit", f"3.{sys.version_info.minor}"
    options = ("--no-solutions", "--system=linux", f"--python={python}")
    run_command(sys.executable, ROOT / "start.py", "kit", kit, *options)
    assert not [*kit.rglob("solutions"), *kit.rglob("callsheet*.whl")]
    assert "Ready" in run_command(*offline, sys.executable, kit / "start.py", "ready")


def test_notebooks_pass_with_only_the_course_and_mcp_extras(tmp_path):
    usb_kit.copy_course(tmp_path, include_solutions=True)
    shutil.copy(ROOT / "conftest.py", tmp_path)
    assert "Ready" in run_command(sys.executable, tmp_path / "start.py", "ready")
    pytest_command = [tmp_path / ".venv/bin/python", "-m", "pytest", "-q"]
    env = environment.build_venv_env() | {"PYTHONPATH": "", "PATH": os.defpath}
    subprocess.run([*pytest_command, *MATERIAL], cwd=tmp_path, env=env, check=True)
