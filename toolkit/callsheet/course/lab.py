"""JupyterLab configured for a learner: the course home, one kernel and no pop-ups.

Native: it runs a Jupyter server.
"""

import json
import os
import secrets
import shutil
import sysconfig
from pathlib import Path

from filelock import FileLock
from jupyter_core.paths import jupyter_runtime_dir

from callsheet._atomic import write_files
from callsheet._i18n import LOCALES, Language, _, set_process_language
from callsheet.course._kernel_spec import TRANSPORT_ENCRYPTION, CourseKernelSpecManager
from callsheet.course._workspace_layout import STATE_DIRECTORY, load_manifest

AUTOSAVE_INTERVAL_SECONDS = 10
PORT_LOCK_TIMEOUT_SECONDS = 120

_EXTENSIONS_DIRECTORY = Path(__file__).with_name("_lab_extension")
_LOCALE_SETTINGS_PATH = (
    "lab/user-settings/@jupyterlab/translation-extension/plugin.jupyterlab-settings"
)
_SETTINGS_OVERRIDES = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension:plugin": {
        "defaultViewers": {"markdown": "Markdown Preview"},
        "autosaveInterval": AUTOSAVE_INTERVAL_SECONDS,
    },
}


def prepare(root: Path) -> list[str]:
    """Configure this process for the workspace `root`, and return its Jupyter server's options."""
    config_directory = _get_config_directory(root)
    config_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    server_config = {
        "ServerApp": {
            "jpserver_extensions": {"callsheet.course._home_server": True},
            "terminado_settings": _build_terminal_settings(),
        },
        "LabApp": {"extra_labextensions_path": [str(_EXTENSIONS_DIRECTORY)]},
    }
    _write_if_changed(config_directory / "overrides.json", _SETTINGS_OVERRIDES)
    _write_if_changed(config_directory / "jupyter_server_config.json", server_config)
    apply_language(root, load_manifest(root).language)
    # The user's own configuration, such as a public address or a password, must not apply.
    os.environ["JUPYTER_CONFIG_DIR"] = str(config_directory)
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    os.chdir(root)  # A terminal starts in the server's working directory.
    kernel_manager = CourseKernelSpecManager
    return [
        f"--ServerApp.root_dir={root}",
        f"--ServerApp.kernel_spec_manager_class={kernel_manager.__module__}.{kernel_manager.__name__}",
        f"--MappingKernelManager.transport_encryption={TRANSPORT_ENCRYPTION}",
        "--ServerApp.default_url=/lab",
        f"--LabApp.app_settings_dir={config_directory}",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--LanguageServerManager.autodetect=False",
    ]


def apply_language(root: Path, language: Language) -> None:
    """Use `language` in new kernels and terminals, and in JupyterLab's menus after a reload."""
    set_process_language(language)
    path = _get_config_directory(root) / _LOCALE_SETTINGS_PATH
    _write_if_changed(path, {"locale": LOCALES[language]})


def serve(root: Path, *, port: int, open_browser: bool) -> None:
    """Serve the workspace `root` on loopback until Ctrl+C, on `port` or else on a free port.

    With `open_browser`, the course home opens in the default browser.
    """
    options = prepare(root)
    from jupyterlab.labapp import LabApp  # It reads JUPYTER_CONFIG_DIR on import.

    # Jupyter selects a free port long before it binds it, so two starts could select the same one.
    runtime_directory = Path(jupyter_runtime_dir())
    runtime_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    port_lock = FileLock(runtime_directory / "callsheet.lock", timeout=PORT_LOCK_TIMEOUT_SECONDS)
    port_lock.acquire()
    token = secrets.token_hex(24)
    server = LabApp.initialize_server(
        [
            *options,
            "--ServerApp.ip=127.0.0.1",
            f"--ServerApp.port={port}",
            f"--IdentityProvider.token={token}",
            "--ServerApp.allow_root=True",
            "--ServerApp.answer_yes=True",
            "--ServerApp.log_level=ERROR",
            "--LabApp.log_level=ERROR",
        ]
    )
    server.open_browser = open_browser
    # A browser installed as a snap, as on Ubuntu, cannot read Jupyter's runtime directory.
    server.browser_open_file = str(_get_config_directory(root) / f"open-{server.port}.html")
    url = f"http://127.0.0.1:{server.port}/lab?token={token}"
    if port not in (0, server.port):
        print(_(t"Port {port} is taken."))
    message = _(t"The course is at:\n\n{url}\n\nKeep this window open. Ctrl+C stops it.")
    # These callbacks run once the port is bound and the server responds.
    server.io_loop.add_callback(port_lock.release)
    server.io_loop.add_callback(print, message, flush=True)
    server.start()


def _get_config_directory(root: Path) -> Path:
    return root / STATE_DIRECTORY / "jupyter"


def _build_terminal_settings() -> dict[str, list[str]]:
    """When its output is redirected, Jupyter starts a login shell, which resets `PATH`."""
    if os.name == "nt":
        return {}
    return {"shell_command": [os.environ.get("SHELL") or shutil.which("bash") or "sh"]}


def _write_if_changed(path: Path, document: object) -> None:
    content = json.dumps(document, indent=1).encode()
    if not path.exists() or path.read_bytes() != content:
        write_files({path: content})
