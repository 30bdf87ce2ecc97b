"""The format in which the course's notebooks are saved."""

import json
from typing import Any

NOTEBOOK_METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}

type Notebook = dict[str, Any]


def serialize_notebook(notebook: Notebook) -> str:
    """Reproducible JSON for `notebook`: sequential cell ids, and fixed metadata."""
    cells = []
    for index, cell in enumerate(notebook["cells"]):
        source = "".join(cell["source"]).splitlines(keepends=True)
        cells.append(cell | {"id": f"cell-{index}", "source": source})
    document = {"cells": cells, "metadata": NOTEBOOK_METADATA, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
