"""Build the course for the browser: JupyterLite with the course home, the notebooks and Pyodide.

To build it without the rest of the site: `PYTHONPATH=tools python -m browser_site.lite DIRECTORY`.
"""

import argparse
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from bs4 import BeautifulSoup

import callsheet.course
from browser_site.runtime import KERNEL_PACKAGES, Distribution, DownloadError, write_distribution
from browser_site.runtime_downloads import RuntimeLock, compute_sha256
from callsheet._atomic import write_files
from callsheet._i18n import (
    LANGUAGE_TAGS,
    LOCALES,
    Language,
    _,
    get_script_messages,
    use_language,
)
from callsheet.course._home import render_home
from callsheet.course.workspace import MANIFEST_PATH, sync

LITE_DIRECTORY = "lite"
LAB_EXTENSIONS_DIRECTORY = Path(sysconfig.get_path("data"), "share/jupyter/labextensions")

_SOURCE_DIRECTORY = Path(__file__).with_name("lite_files")
_COURSE_EXTENSION_DIRECTORY = (
    Path(callsheet.course.__file__).with_name("_lab_extension") / "callsheet/static"
)
KERNEL_EXTENSION = "@jupyterlite/pyodide-kernel-extension"
_INCLUDED_EXTENSIONS = ("@jupyter-widgets/jupyterlab-manager", KERNEL_EXTENSION, "anywidget")
_BOOT_MODULES = (
    *("boot.js", "downloads.js", "file_store.js", "home.js", "messages.js"),
    *("python_pool.js", "status_view.js", "workspace.js"),
)
_STORAGE_DRIVERS = ["asyncStorage", "memoryStorageDriver"]
_JUPYTER_CONFIG = {
    "appName": "Callsheet",
    "appUrl": "./lab",
    "settingsUrl": "./build/schemas",
    "themesUrl": "build/themes",
    "defaultKernelName": "python3",
    "enableMemoryStorage": True,
    "settingsStorageDrivers": _STORAGE_DRIVERS,
    # The layout is not restored, because each restored notebook would start a kernel.
    "workspacesStorageDrivers": ["memoryStorageDriver"],
    "disabledExtensions": [
        # browser_plugins.js replaces these two.
        "@jupyterlite/services-extension:default-drive",
        f"{KERNEL_EXTENSION}:kernel",
        "@jupyterlite/application-extension:service-worker-manager",
        # It would not clear the workspace, which has a database of its own.
        "@jupyterlite/application-extension:clear-browser-data",
        # The home's switch sets the language. Help links open other sites in a frame.
        "@jupyterlab/translation-extension:plugin",
        "@jupyterlab/help-extension:resources",
        "@jupyterlab/apputils-extension:splash",
        "@jupyterlab/extensionmanager-extension",
    ],
    "settingsOverrides": {
        "@jupyterlab/docmanager-extension:plugin": {
            "defaultViewers": {"markdown": "Markdown Preview"},
            "autosaveInterval": 2,
        },
        # Each kernel is a worker with its own copy of Python.
        "@jupyterlab/notebook-extension:tracker": {"kernelShutdown": True},
    },
}


class LiteBuildError(Exception):
    """JupyterLite's own build failed."""


def get_lesson_url(path: str | None, language: Language) -> str:
    """Return the URL, relative to the site's root, of the workspace file `path` or of the home."""
    query = urlencode(({"path": path} if path else {}) | {"lang": language}, safe="/")
    return f"{LITE_DIRECTORY}/lab/index.html?{query}"


def build_lite(
    site_directory: Path, distribution: Distribution, material_directory: Path | None = None
) -> None:
    """Write `site_directory/lite`, which runs on `distribution`, a part of the same site.

    It has the notebooks of `material_directory`, or else the course's. Raises `LiteBuildError`.
    """
    output_directory = site_directory / LITE_DIRECTORY
    shutil.rmtree(output_directory, ignore_errors=True)
    build_jupyterlite(output_directory)
    _add_course(output_directory, distribution, material_directory)


def build_jupyterlite(output_directory: Path) -> None:
    """Write JupyterLite's own lab application, with widgets and language packs, and no content."""
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "jupyterlite_core", "build", "--apps=lab"]
        command += ["--no-sourcemaps", "--no-unused-shared-packages"]
        command += [f"--output-dir={output_directory}", "--disable-addons=report"]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if process.returncode:
        raise LiteBuildError(f"JupyterLite's build failed:\n{process.stdout}{process.stderr}")


def _add_course(
    output_directory: Path, distribution: Distribution, material_directory: Path | None
) -> None:
    """Replace JupyterLite's pages with the course's, and describe the build in site.json."""
    page_path = output_directory / "lab/index.html"
    bundle_link = BeautifulSoup(page_path.read_bytes(), "html.parser").select("#jupyter-lite-main")
    extension_path = _write_extension(output_directory)
    workspaces = {name: _build_workspace(material_directory, name) for name in LANGUAGE_TAGS}
    site = {
        "bootPath": f"{extension_path}/boot.js",
        "modulePaths": [f"{extension_path}/{name}" for name in _BOOT_MODULES],
        "bundleUrl": str(bundle_link[0]["href"]).replace("../", "./", 1),
        "jupyterConfig": _build_jupyter_config(output_directory, extension_path),
        "python": _describe_python(output_directory, distribution),
        "materialDigest": _compute_digest([each["files"] for each in workspaces.values()]),
        "editions": {
            language: _write_edition(output_directory, language, workspace)
            for language, workspace in workspaces.items()
        },
    }
    page = (_SOURCE_DIRECTORY / "index.html").read_text(encoding="utf-8")
    write_files(
        {
            output_directory / "site.json": json.dumps(site, ensure_ascii=False),
            output_directory / "index.html": (_SOURCE_DIRECTORY / "forward.html").read_bytes(),
            page_path: page.replace("<!-- requirements -->", _render_requirements()),
        }
    )


def _write_extension(output_directory: Path) -> str:
    """Write the scripts into a directory named by their digest, and return its relative path."""
    sources = [*_COURSE_EXTENSION_DIRECTORY.iterdir(), *_SOURCE_DIRECTORY.iterdir()]
    paths = {path.name: path for path in sources if path.suffix in (".js", ".css", ".py")}
    kernel_directory = LAB_EXTENSIONS_DIRECTORY / KERNEL_EXTENSION / "static"
    [paths["jupyterlite_kernel.js"]] = kernel_directory.glob("comlink.worker.*.js")
    texts = {name: path.read_text(encoding="utf-8") for name, path in paths.items()}
    extension_path = f"extensions/callsheet/{_compute_digest(texts)}"
    write_files({output_directory / extension_path / name: text for name, text in texts.items()})
    return extension_path


def _build_jupyter_config(output_directory: Path, extension_path: str) -> dict[str, Any]:
    document = json.loads((output_directory / "jupyter-lite.json").read_bytes())
    config = document["jupyter-config-data"]
    extensions = [
        each for each in config["federated_extensions"] if each["name"] in _INCLUDED_EXTENSIONS
    ]
    load_path = f"{Path(extension_path).name}/remoteEntry.js"
    extensions.append({"name": "callsheet", "load": load_path, "extension": "./browser_plugins.js"})
    return {**config, **_JUPYTER_CONFIG, "federated_extensions": extensions}


def _describe_python(output_directory: Path, distribution: Distribution) -> dict[str, object]:
    directory = distribution.core_files[0].parent.relative_to(output_directory, walk_up=True)
    package_files = [distribution.package_files[name] for name in KERNEL_PACKAGES]
    paths = [*distribution.core_files, *package_files]
    return {
        "indexUrl": f"./{directory.as_posix()}/",
        "coreVersion": RuntimeLock.load().core.version,
        "digest": distribution.digest,
        "packages": KERNEL_PACKAGES,
        # Modules are imported and not fetched, so the progress bar cannot count them.
        "downloadBytes": sum(path.stat().st_size for path in paths if path.suffix != ".mjs"),
    }


def _build_workspace(material_directory: Path | None, language: Language) -> dict[str, Any]:
    """Return the `files` of a new workspace and its home's `html`, for a first visit."""
    with tempfile.TemporaryDirectory() as directory, use_language(language):
        root = Path(directory)
        manifest = sync(root, material_directory, language=language)
        manifest.id = ""  # Each browser chooses its own.
        files = {name: _encode_file((root / name).read_bytes()) for name in manifest.files}
        files[MANIFEST_PATH] = manifest.serialize()
        return {"files": files, "html": render_home(root, is_browser=True)}


def _encode_file(content: bytes) -> str | list[int]:
    """Return `content` as a JSON value: its text, or its bytes if it is an image or the like."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return list(content)


def _write_edition(
    output_directory: Path, language: Language, workspace: Mapping[str, Any]
) -> dict[str, object]:
    path = f"workspaces/{language}.{_compute_digest(workspace)}.json"
    write_files({output_directory / path: json.dumps(workspace, ensure_ascii=False)})
    with use_language(language):
        return {
            "languageTag": LANGUAGE_TAGS[language],
            "locale": LOCALES[language],
            "workspaceUrl": f"./{path}",
            "messages": get_script_messages("course") | get_script_messages("browser"),
        }


def _render_requirements() -> str:
    """Return, in every language, what the page shows if none of its scripts can load."""
    paragraphs = []
    for language, tag in LANGUAGE_TAGS.items():
        with use_language(language):
            text = _(
                "The course could not load. It needs JavaScript and a current browser, and must "
                "be opened from a web server, not as a file. Check your connection, then reload."
            )
        paragraphs.append(f'<p lang="{tag}">{escape(text)}</p>')
    return "".join(paragraphs)


def _compute_digest(document: object) -> str:
    return compute_sha256(json.dumps(document, sort_keys=True).encode())[:12]


def main() -> None:
    parser = argparse.ArgumentParser(description="Write DIRECTORY/lite and DIRECTORY/pyodide.")
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory.resolve()
    try:
        build_lite(directory, write_distribution(directory / "pyodide"))
    except (DownloadError, LiteBuildError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
