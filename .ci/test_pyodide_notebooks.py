"""Every notebook runs under real Pyodide, and prints what it printed on the desktop."""

import json

import pytest

from browser_site.runtime_packages import DESKTOP_TAG
from callsheet.course._catalog import read_lesson_data
from support.pyodide_kernel import ROOT, WIDGET_MIME_TYPE

pytestmark = pytest.mark.xdist_group("pyodide")

DESKTOP_CELLS = {
    "15_skills": ["cell-14", "cell-16", "cell-20", "cell-22", "cell-24", "cell-26"],
    "16_mcp_and_approval": ["cell-3", "cell-5", "cell-8", "cell-10"],
    "19_drill_your_app": ["cell-27"],
}
DESKTOP_EXERCISES = {"15_skills": ["run_child"], "16_mcp_and_approval": ["look_up"]}
CHINESE_LESSONS = ("03_status_triage", "16_mcp_and_approval")


def parametrize_notebooks(directory):
    paths = sorted(ROOT.glob(f"{directory}/*.ipynb"))
    paths += [
        path for name in CHINESE_LESSONS for path in ROOT.glob(f"zh/{directory}/{name}.ipynb")
    ]
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(ROOT)))


def run_notebook(kernel, path):
    """Yield each code cell with its response. No cell may raise an exception."""
    kernel.reset(path.parent)
    for cell in json.loads(path.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            yield cell, kernel.run("".join(cell["source"]))


def normalize_outputs(outputs):
    """Return the text and HTML of `outputs`. A live widget is never saved, so it is left out."""
    contents = [output.get("data") or {"stream": output["text"]} for output in outputs]
    return [
        {name: "".join(text) for name, text in content.items()}
        for content in contents
        if WIDGET_MIME_TYPE not in content
    ]


def assert_outputs_match(cell, outputs):
    if "nbval-ignore-output" not in cell["metadata"].get("tags", ()):
        assert normalize_outputs(outputs) == normalize_outputs(cell["outputs"]), cell["id"]


def build_expected_states(path, portable_state):
    states = dict.fromkeys(read_lesson_data(path.stem)["exercises"], portable_state)
    return states | dict.fromkeys(DESKTOP_EXERCISES.get(path.stem, []), "needs-desktop")


@parametrize_notebooks("notebooks")
def test_lesson_prints_its_saved_outputs(pyodide_kernel, path):
    desktop_cells = []
    for cell, response in run_notebook(pyodide_kernel, path):
        assert response.needs_desktop == (DESKTOP_TAG in cell["metadata"].get("tags", ()))
        if response.needs_desktop:
            desktop_cells.append(cell["id"])
            label, *response.outputs = response.outputs
            expected_label = "桌面版" if path.is_relative_to(ROOT / "zh") else "its saved output"
            assert expected_label in label["data"]["text/plain"]
        assert_outputs_match(cell, response.outputs)
    assert desktop_cells == DESKTOP_CELLS.get(path.stem, [])


@parametrize_notebooks("solutions")
def test_portable_solutions_pass(pyodide_kernel, path):
    states = {}
    for cell, response in run_notebook(pyodide_kernel, path):
        states |= response.states
        if "needs-desktop" not in response.states.values():
            assert_outputs_match(cell, response.outputs)
    assert states == build_expected_states(path, "passed")


@parametrize_notebooks("exercises")
def test_starters_are_not_attempted(pyodide_kernel, path):
    states = {}
    for _cell, response in run_notebook(pyodide_kernel, path):
        assert not response.needs_desktop
        states |= response.states
    assert states == build_expected_states(path, "not-attempted")
