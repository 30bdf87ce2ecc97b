"""Run lessons and solutions, save their outputs, and generate the exercises and translations."""

import argparse
import json
from pathlib import Path
from typing import Any

from callsheet._atomic import write_files
from callsheet._i18n import LANGUAGE_NAMES, N_, _, set_process_language, use_language
from callsheet.course._notebook_runner import run_notebook
from callsheet.course._widgets.widget import WIDGET_MIME_TYPE
from notebook_format import Notebook, serialize_notebook

ROOT = Path(__file__).resolve().parents[1]
LIVE_OUTPUT_PLACEHOLDER = N_("Run this cell to get a link to your own practice API.")


def build_exercises(solutions: Notebook) -> Notebook:
    """A copy of `solutions` with no outputs and no answers.

    A code answer is replaced by the `starter` in its cell's metadata. A widget exercise, which
    has no starter, loses its `answer=` argument.
    """
    cells: list[dict[str, Any]] = []
    for cell in solutions["cells"]:
        metadata, source = dict(cell["metadata"]), "".join(cell["source"])
        if "starter" in metadata:
            starter = metadata.pop("starter").rstrip()
            separator = "\n\n\n" if "def " in starter else "\n\n"
            source = starter + separator + "".join(source.rpartition("lesson.check(")[1:])
        elif "exercise" in metadata:
            source = f'lesson.exercise("{metadata["exercise"]}")'
        if not cells:
            source = source.replace("# Solutions", "# Exercises", 1)
        cells.append(cell | {"metadata": metadata, "source": source})
        if cell["cell_type"] == "code":
            cells[-1] |= {"outputs": [], "execution_count": None}
    return solutions | {"cells": cells}


def has_widget_exercises(notebook: Notebook) -> bool:
    return any("lesson.exercise(" in "".join(cell["source"]) for cell in notebook["cells"])


def execute_notebook(path: Path) -> Notebook:
    """Run the notebook at `path`. Outputs that need its kernel, such as widgets, are left out."""
    notebook: Notebook = run_notebook(path, allow_errors=False)
    for cell in notebook["cells"]:
        if cell["cell_type"] != "code":
            continue
        outputs = [each for each in cell["outputs"] if WIDGET_MIME_TYPE not in each.get("data", ())]
        for output in outputs:
            if output.get("metadata", {}).get("live"):
                text = _(LIVE_OUTPUT_PLACEHOLDER)
                output["data"] = {"text/plain": text, "text/html": f"<p>{text}</p>"}
        cell["outputs"] = outputs
    return notebook


def regenerate_lesson(file_name: str) -> None:
    lesson_path, solutions_path, exercises_path = (
        ROOT / directory / file_name for directory in ("notebooks", "solutions", "exercises")
    )
    solutions = execute_notebook(solutions_path)
    notebooks = {
        lesson_path: execute_notebook(lesson_path),
        solutions_path: solutions,
        exercises_path: build_exercises(solutions),
    }
    write_files({path: serialize_notebook(notebook) for path, notebook in notebooks.items()})
    if has_widget_exercises(solutions):
        # A form's questions are in its preview, so these exercises are saved with their outputs.
        write_files({exercises_path: serialize_notebook(execute_notebook(exercises_path))})


def regenerate_translation(lesson_name: str) -> None:
    """Generate the Chinese notebooks from the English ones and the catalog, and run them."""
    # Imported here, because English notebooks need neither Babel nor a Markdown parser.
    from translations.catalogs import TranslationCatalog
    from translations.documents import build_generated_files
    from translations.messages import LANGUAGE

    catalog = TranslationCatalog.load(lesson_name)
    catalog.update()
    catalog.save()
    files = build_generated_files(lesson_name)
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_files(files)
    for path in (path for path in files if path.suffix == ".ipynb"):
        if path.parent.name != "exercises" or has_widget_exercises(json.loads(files[path])):
            with use_language(LANGUAGE):
                write_files({path: serialize_notebook(execute_notebook(path))})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="*", metavar="LESSON", help="such as 03; default: all")
    parser.add_argument("--lang", choices=LANGUAGE_NAMES, help="one edition; default: both")
    arguments = parser.parse_args()
    set_process_language("en")
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        if path.name.startswith(tuple(arguments.prefixes) or ""):
            if arguments.lang in (None, "en"):
                regenerate_lesson(path.name)
            if arguments.lang != "en":
                regenerate_translation(path.stem)
            print(path.stem)


if __name__ == "__main__":
    main()
