"""The smoke test behind `callsheet lab --ready`.

Native: it starts a kernel.
"""

import tempfile
from importlib import import_module
from pathlib import Path

from nbclient.exceptions import CellExecutionError

from callsheet._i18n import get_language
from callsheet.course._notebook_runner import run_notebook
from callsheet.course.workspace import sync

FIRST_LESSON_PATH = "notebooks/00_start_here.ipynb"


def run_smoke_test() -> str | None:
    """Import JupyterLab, and run the first lesson in a temporary workspace. Return any error."""
    import_module("jupyterlab.labapp")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        sync(Path(directory), language=get_language())
        try:
            run_notebook(Path(directory, FIRST_LESSON_PATH), allow_errors=False, quiet=False)
        except CellExecutionError as error:
            return f"{error.ename}: {error.evalue}"
        except (RuntimeError, TimeoutError) as error:
            return str(error)
    return None
