"""JupyterHub settings. Run as root by `python3 start.py hub`: see docs/hosting-setup.md.

Each learner is a Unix account, so the system isolates their files and processes.
"""

import compileall
import os
import shutil
import stat
import sys
from pathlib import Path
from urllib.parse import urlsplit

c = get_config()  # noqa: F821

SERVER_SCRIPT = Path(__file__).resolve().with_name("single_user_server.py")
URL = os.environ.get("CALLSHEET_HUB_URL", "http://127.0.0.1:8000")
CERTIFICATE = os.environ.get("CALLSHEET_HUB_CERT", "")
STATE_DIRECTORY = Path(os.environ.get("CALLSHEET_HUB_STATE", "/var/lib/callsheet-hub"))


def find_inaccessible_directory(*paths: Path) -> Path | None:
    """Return the first ancestor of `paths` that other accounts cannot traverse."""
    ancestors = (*path.parents for path in paths)
    return next((path for path in ancestors if not path.stat().st_mode & stat.S_IXOTH), None)


if os.geteuid() != 0:
    sys.exit("The hub starts each learner's server under their own account, so run it with sudo.")
if not shutil.which("configurable-http-proxy"):
    sys.exit("The hub needs its proxy. Run: sudo npm install -g configurable-http-proxy")
if directory := find_inaccessible_directory(SERVER_SCRIPT, Path(sys.executable).resolve()):
    sys.exit(f"Learners cannot access {directory}. Install the course and Python under /opt.")
if urlsplit(URL).scheme == "https" and not CERTIFICATE:
    sys.exit("An https address needs CALLSHEET_HUB_CERT and CALLSHEET_HUB_KEY.")
if urlsplit(URL).scheme != "https" and urlsplit(URL).hostname not in ("127.0.0.1", "localhost"):
    sys.exit("Passwords would cross the network unencrypted. Give CALLSHEET_HUB_URL as https.")

STATE_DIRECTORY.mkdir(mode=0o700, parents=True, exist_ok=True)
compileall.compile_dir(
    SERVER_SCRIPT.parents[1] / "toolkit", quiet=1
)  # Learners cannot write there.

c.JupyterHub.bind_url = URL
c.JupyterHub.ssl_cert = CERTIFICATE
c.JupyterHub.ssl_key = os.environ.get("CALLSHEET_HUB_KEY", "")
c.JupyterHub.db_url = f"sqlite:///{STATE_DIRECTORY / 'hub.sqlite'}"
c.JupyterHub.cookie_secret_file = str(STATE_DIRECTORY / "cookie_secret")
c.ConfigurableHTTPProxy.pid_file = str(STATE_DIRECTORY / "proxy.pid")
c.ConfigurableHTTPProxy.log_level = "warn"

c.JupyterHub.authenticator_class = "pam"
c.PAMAuthenticator.allowed_groups = {"callsheet"}
c.Authenticator.allow_existing_users = False  # Leaving the group ends access.

c.Spawner.cmd = [sys.executable, str(SERVER_SCRIPT)]
c.Spawner.env_keep.append("CALLSHEET_LANG")
c.Spawner.args = ["--ServerApp.log_level=ERROR", "--LabApp.log_level=ERROR"]
# All learners sign in at once, so servers start slowly.
c.Spawner.start_timeout = c.Spawner.http_timeout = 300
