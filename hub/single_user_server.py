"""Start one learner's server. The hub runs this script under the learner's account."""

import os
import sys
from pathlib import Path

from callsheet._i18n import get_requested_language
from callsheet.course import lab, workspace

if __name__ == "__main__":
    root = Path.home() / "callsheet-workspace"
    # The host's language is that of a new workspace. After that, the learner chooses.
    is_new = not (root / workspace.MANIFEST_PATH).exists()
    workspace.sync(root, language=get_requested_language() if is_new else None)
    # A kernel's TCP ports are chosen before it binds them, so concurrent kernels collide.
    # Unix sockets cannot collide, but their paths must be short.
    os.environ["JUPYTER_RUNTIME_DIR"] = str(Path.home() / ".run")
    options = [*lab.prepare(root), "--KernelManager.transport=ipc", *sys.argv[1:]]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "jupyterhub.singleuser", *options])
