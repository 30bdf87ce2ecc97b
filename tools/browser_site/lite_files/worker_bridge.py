"""The Python functions that python_runtime.js calls. This file runs under Pyodide."""

import json
import os
from importlib import import_module
from pathlib import Path

import callsheet

WORKSPACE_ROOT = Path("/workspace")
# What the first cells of every notebook import.
PRELOADED_MODULES = (
    "pyodide_kernel",
    "callsheet.course._lesson",
    "callsheet.course._widgets.widget",
)


def create_workspace() -> str:
    WORKSPACE_ROOT.mkdir()
    return str(WORKSPACE_ROOT)


def get_edition_directory(language: str) -> str:
    """Return the directory in which the package expects the shipped notebooks of `language`."""
    material_directory = Path(callsheet.__file__).with_name("course") / "material"
    return str(material_directory if language == "en" else material_directory / language)


def preload_modules() -> None:
    for name in PRELOADED_MODULES:
        import_module(name)


def perform_json_action(action: str, arguments_json: str) -> str:
    """Perform the home's `action`, and return its `result`, or a `message` for the learner."""
    from callsheet.course._home import perform_action

    try:
        response = {"result": perform_action(WORKSPACE_ROOT, action, json.loads(arguments_json))}
    except (OSError, ValueError) as error:
        return json.dumps({"message": str(error)})
    return json.dumps(response)


def become_kernel(directory: str) -> None:
    """Prepare for JupyterLite's kernel, for a notebook in the workspace's `directory`."""
    working_directory = WORKSPACE_ROOT / directory
    working_directory.mkdir(parents=True, exist_ok=True)
    os.chdir(working_directory)


def set_notebook_path(path: str) -> None:
    os.environ["JPY_SESSION_NAME"] = str(WORKSPACE_ROOT / path)
