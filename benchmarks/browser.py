"""Measure the browser edition in Chromium, against a blank notebook in stock JupyterLite.

Both are served from loopback, gzipped, by a host that makes the browser revalidate every file.
The baseline has the packages that Pyodide's own lock names for JupyterLite's kernel, from PyPI.
"""

import argparse
import json
import statistics
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tools")]

from browser_site import runtime_downloads as downloads  # noqa: E402
from browser_site.lite import KERNEL_EXTENSION, build_jupyterlite, build_lite  # noqa: E402
from browser_site.runtime import write_distribution  # noqa: E402
from support.browser import find_browser  # noqa: E402
from support.lite import LitePage  # noqa: E402
from support.static_host import CHROMIUM_ARGUMENTS, run_static_host  # noqa: E402

MAX_TIME_RATIO = 1.5
MAX_TRANSFER_BYTES = 15_000_000
BLANK_NOTEBOOK = {
    "cells": [
        {"cell_type": "code", "id": "a", "metadata": {}, "source": "6 * 7"}
        | {"outputs": [], "execution_count": None}
    ],
    "metadata": {"kernelspec": {"name": "python", "display_name": "Python"}},
    "nbformat": 4,
    "nbformat_minor": 5,
}


def build_baseline(site_directory):
    directory = site_directory / "lite"
    build_jupyterlite(directory)
    write_stock_pyodide(directory / "pyodide")
    for name in ("files", "api/contents"):
        (directory / name).mkdir()
    (directory / "files/blank.ipynb").write_text(json.dumps(BLANK_NOTEBOOK))
    entry = {"name": "blank.ipynb", "path": "blank.ipynb", "type": "notebook", "writable": True}
    entry |= dict.fromkeys(("created", "last_modified"), "2026-01-01T00:00:00Z")
    (directory / "api/contents/all.json").write_text(json.dumps({"content": [entry]}))
    document = json.loads((directory / "jupyter-lite.json").read_bytes())
    config = document["jupyter-config-data"]
    config["contentsAllJsonFile"] = "all.json"
    config["federated_extensions"] = [
        each for each in config["federated_extensions"] if each["name"] == KERNEL_EXTENSION
    ]
    settings = config.setdefault("litePluginSettings", {})
    settings.setdefault(f"{KERNEL_EXTENSION}:kernel", {})["pyodideUrl"] = "./pyodide/pyodide.mjs"
    (directory / "jupyter-lite.json").write_text(json.dumps(document))


def write_stock_pyodide(directory):
    with tarfile.open(downloads.fetch_archives(downloads.RuntimeLock.load())["pyodide"]) as tarball:
        tarball.extractall(directory.parent / "npm", filter="data")
    (directory.parent / "npm/package").rename(directory)
    lock = json.loads((directory / "pyodide-lock.json").read_bytes())
    entries = {name.replace("_", "-"): entry for name, entry in lock["packages"].items()}
    # The stock kernel installs comm from PyPI at each start.
    entries["comm"] = entries["micropip"] | {"name": "comm", "imports": ["comm"], "depends": []}
    packages, pending = {}, ["micropip", "ipython", "jedi", "comm"]
    while pending:
        name = pending.pop().replace("_", "-")
        packages[name] = entries[name]
        pending += entries[name]["depends"]
    requirements = [
        name if name == "comm" else f"{name}=={entry['version']}"
        for name, entry in packages.items()
    ]
    downloads.download_wheels(requirements, [downloads.WASM_PLATFORM], directory)
    for path in directory.glob("*.whl"):
        name, version, *_tags = path.name.lower().split("-")
        sha256 = downloads.compute_sha256(path.read_bytes())
        packages[name.replace("_", "-")].update(file_name=path.name, version=version, sha256=sha256)
    (directory / "pyodide-lock.json").write_text(json.dumps(lock | {"packages": packages}))


@contextmanager
def open_browser(playwright, profile_directory):
    options = {"executable_path": find_browser(), "args": CHROMIUM_ARGUMENTS}
    options["viewport"] = {"width": 1280, "height": 900}
    with playwright.chromium.launch_persistent_context(profile_directory, **options) as context:
        yield context


def run_blank_notebook(tab):
    tab.page.goto(f"{tab.site_url}lite/lab/index.html?path=blank.ipynb")
    # Stock JupyterLab ignores a run until the notebook has a kernel session.
    tab.page.locator(".jp-Toolbar-kernelName", has_text="Python").wait_for()
    tab.run_all_cells()
    tab.notebook.locator(".jp-OutputArea-output", has_text="42").wait_for()


def pass_first_check(tab):
    tab.open().home.locator("#cs-exercises-00").click()
    tab.run_all_cells()
    widget = tab.notebook.locator(".cs-widget").first
    widget.locator('input[value="200"]').check()
    widget.locator("[data-action=submit]").click()
    widget.get_by_text("Passed").wait_for()


def run_lesson_00(tab):
    pass_first_check(tab)
    tab.show_home().locator("#cs-lesson-00").click()
    tab.run_all_cells()
    tab.find_cell("lesson.quiz()").locator(".cs-widget").wait_for()


def measure_visit(playwright, host, prefix, visit, profile_directory=None):
    """Return the seconds that `visit` takes, and the bytes of the response bodies."""
    with (
        tempfile.TemporaryDirectory() as empty_directory,
        open_browser(playwright, profile_directory or empty_directory) as context,
    ):
        tab = LitePage(context, host.get_url(prefix))
        host.transfers.clear()
        start_time = time.perf_counter()
        visit(tab)
        seconds = time.perf_counter() - start_time
    return seconds, sum(transfer.body_bytes for transfer in host.transfers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    run_count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as directory_name, sync_playwright() as playwright:
        directory = Path(directory_name)
        course, blank, profile = directory / "course", directory / "blank", directory / "profile"
        build_lite(course, write_distribution(course / "pyodide"))
        build_baseline(blank)
        with run_static_host({"/course/": course, "/blank/": blank}) as host:
            host.max_age_seconds = 0
            # These three visits also fill the host's cache of compressed files.
            first_bytes, second_bytes = (
                measure_visit(playwright, host, "/course/", run_lesson_00, profile)[1]
                for _visit in range(2)
            )
            _seconds, blank_bytes = measure_visit(playwright, host, "/blank/", run_blank_notebook)
            pairs = [
                (
                    measure_visit(playwright, host, "/course/", pass_first_check)[0],
                    measure_visit(playwright, host, "/blank/", run_blank_notebook)[0],
                )
                for _run in range(run_count)
            ]
    course_seconds, blank_seconds = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = course_seconds / blank_seconds
    print(
        f"Cold cache: first passed check {course_seconds:.1f} s, blank notebook's first output "
        f"{blank_seconds:.1f} s: {ratio:.2f}x (at most {MAX_TIME_RATIO}x; median of {run_count})\n"
        f"Lesson 00 and its exercises: {first_bytes / 1e6:.1f} MB (under "
        f"{MAX_TRANSFER_BYTES / 1e6:.0f} MB; the blank notebook takes {blank_bytes / 1e6:.1f} MB)\n"
        f"Second visit, after a browser restart: {second_bytes:,} bytes (none)"
    )
    sys.exit(ratio > MAX_TIME_RATIO or first_bytes >= MAX_TRANSFER_BYTES or second_bytes > 0)


if __name__ == "__main__":
    main()
