"""The Jupyter server extension that serves the course home and performs its actions.

Native: it needs jupyter_server.
"""

from pathlib import Path
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado import web

from callsheet.course._home import perform_action
from callsheet.course._workspace_layout import load_manifest
from callsheet.course.lab import apply_language


class HomeHandler(APIHandler):
    """`POST /callsheet/ACTION`, with the action's arguments as a JSON object."""

    auth_resource = "contents"

    @web.authenticated
    @authorized
    def post(self, action: str) -> None:
        root = Path(self.settings["server_root_dir"]).expanduser()
        try:
            result = perform_action(root, action, self.get_json_body())
            if action == "language":
                apply_language(root, load_manifest(root).language)
            self.finish(result)
        except (OSError, ValueError) as error:
            self.set_status(400)
            self.finish({"message": str(error)})


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    pattern = url_path_join(server.base_url, r"callsheet/(\w+)")
    server.web_app.add_handlers(".*", [(pattern, HomeHandler)])
