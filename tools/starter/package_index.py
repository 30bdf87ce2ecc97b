"""Access the package index with the user's pip settings, which uv does not read."""

import ast
import configparser
import hashlib
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit
lazy import base64
lazy import ssl
lazy import urllib.request
lazy import zipfile

from callsheet._i18n import _

# For each pip setting: uv's equivalent variables, and the separator if the value is a list.
UV_VARIABLES = {
    "index-url": (["UV_INDEX_URL"], None),
    "extra-index-url": (["UV_EXTRA_INDEX_URL"], " "),
    "find-links": (["UV_FIND_LINKS"], ","),
    "trusted-host": (["UV_INSECURE_HOST"], " "),
    "keyring-provider": (["UV_KEYRING_PROVIDER"], None),
    "cert": (["SSL_CERT_FILE"], None),
    "client-cert": (["SSL_CLIENT_CERT"], None),
    "proxy": (["HTTP_PROXY", "HTTPS_PROXY"], None),
}


def read_lock_entry(package: str, lock_file: Path) -> str:
    """Return the lines of `lock_file` that hold the version and hashes of `package`."""
    match = re.search(rf"^{package}==(.*\\\n)*.*", lock_file.read_text(), re.MULTILINE)
    if not match:
        raise OSError(_(t"{lock_file.name} does not list {package}"))
    return match[0]


def read_pip_settings(pip: list[str], env: dict[str, str]) -> dict[str, str]:
    """Return the settings that `pip install` would take from its files and from `env`."""
    output = subprocess.check_output(
        [*pip, "config", "list"], env=env | {"PYTHONIOENCODING": "utf-8"}, encoding="utf-8"
    )
    return {
        name: ast.literal_eval(value)
        for section in ("global", "install", ":env:")
        for name, value in re.findall(rf"^{section}\.([\w-]+)=(.*)$", output, re.MULTILINE)
    }


def build_uv_env(settings: dict[str, str], env: dict[str, str]) -> dict[str, str]:
    """Return `env` with pip's `settings` added. A UV_ variable in `env` takes precedence."""
    # Like pip, trust the system's certificates and search every index. Hashes make that safe.
    uv_env = {"UV_SYSTEM_CERTS": "true", "UV_INDEX_STRATEGY": "unsafe-best-match"} | env
    if "REQUESTS_CA_BUNDLE" in env:
        settings = {"cert": env["REQUESTS_CA_BUNDLE"]} | settings
    if settings.get("keyring-provider") != "subprocess":
        settings = settings | {"keyring-provider": ""}
    for setting, (names, separator) in UV_VARIABLES.items():
        value = settings.get(setting, "").strip()
        values = value.split() if separator else [value]
        value = (separator or "").join(map(_expand_home, values))
        for name in names:
            if value and not (name.startswith("UV_") and name in env):
                uv_env[name] = value
    # uv has no variable for no-index, so the caller converts this one to an option.
    no_index = settings.get("no-index", "").lower() in ("1", "true", "yes", "on")
    uv_env["PIP_NO_INDEX"] = str(int(no_index))
    if timeout := settings.get("default-timeout") or settings.get("timeout"):
        uv_env.setdefault("UV_HTTP_TIMEOUT", str(max(30, int(float(timeout)))))
    return uv_env


def build_offline_env(wheel_directory: Path, env: dict[str, str]) -> dict[str, str]:
    """Return a copy of `env` in which pip and uv install only from `wheel_directory`."""
    return {name: value for name, value in env.items() if not name.startswith(("PIP_", "UV_"))} | {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": wheel_directory.as_uri(),
        "UV_NO_CACHE": "true",
    }


def find_pip(download_directory: Path, lock_file: Path, wheel_directory: Path) -> list[str]:
    """Return a command that runs the installed pip or, if there is none, a pip wheel."""
    option = "--disable-pip-version-check"
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", option]
    bundled_directory = Path(os.__file__).parent / "ensurepip" / "_bundled"
    directories = (wheel_directory, bundled_directory, download_directory)
    wheels = [*directory.glob("pip-*.whl") for directory in directories]
    wheel = wheels[0] if wheels else _download_pip(download_directory, lock_file)
    return [sys.executable, str(wheel / "pip"), option]


def extract_executable(wheel: Path, destination: Path) -> None:
    """Copy the script named `destination.name` from `wheel` to `destination`, atomically."""
    temporary_file = wheel.with_name(destination.name)
    with zipfile.ZipFile(wheel) as archive:
        suffix = f"scripts/{destination.name}"
        member = next(name for name in archive.namelist() if name.endswith(suffix))
        temporary_file.write_bytes(archive.read(member))
    temporary_file.chmod(0o755)
    temporary_file.replace(destination)


def _expand_home(value: str) -> str:
    return str(Path(value).expanduser()) if value.startswith("~") else value


def _download_pip(directory: Path, lock_file: Path) -> Path:
    """Download the locked pip wheel. Debian's and Ubuntu's Python include neither pip nor it."""
    entry, settings = read_lock_entry("pip", lock_file), _parse_pip_config()
    filename = f"pip-{entry.split()[0].removeprefix('pip==')}-py3-none-any.whl"
    page_url = settings.get("index-url", "https://pypi.org/simple").rstrip("/") + "/pip/"
    page = _fetch_url(page_url, settings).decode()
    link = re.search(rf"href=[\"']([^\"']*{re.escape(filename)})", page)
    content = _fetch_url(urljoin(page_url, link[1]), settings) if link else b""
    if hashlib.sha256(content).hexdigest() not in entry:
        raise OSError(_(t"the package index has no {filename} that matches {lock_file.name}"))
    (directory / "pip.tmp").write_bytes(content)
    return (directory / "pip.tmp").replace(directory / filename)


def _parse_pip_config() -> dict[str, str]:
    """Read pip's settings without running pip."""
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    files = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf"]
    parser = configparser.RawConfigParser()
    parser.read([*files, config_home / "pip/pip.conf", os.environ.get("PIP_CONFIG_FILE", "")])
    settings = [*parser.items(name) for name in ("global", "install") if name in parser]
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            settings.append((name.removeprefix("PIP_").lower(), value))
    return {name.replace("_", "-"): value for name, value in settings}


def _fetch_url(url: str, settings: dict[str, str]) -> bytes:
    parts = urlsplit(url)
    userinfo, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl() if userinfo else url)
    if userinfo:
        credentials = base64.b64encode(unquote(userinfo).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {credentials}")
    proxy = settings.get("proxy")
    context = ssl.create_default_context(cafile=settings.get("cert"))
    opener = urllib.request.build_opener(
        urllib.request.HTTPSHandler(context=context),
        urllib.request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None),
    )
    with opener.open(request, timeout=60) as response:
        return bytes(response.read())
