"""Update the Chinese catalogs and the files made from them, and list what needs translating."""

import argparse
import sys
import textwrap

from callsheet._atomic import write_files
from callsheet.course._catalog import list_lesson_names
from translations.catalogs import TranslationCatalog
from translations.documents import build_generated_files
from translations.extraction import list_catalog_names
from translations.messages import ROOT, ExtractionError


def update_catalog(name: str) -> int:
    """Update the catalog `name` and its generated files. Print and count its problems."""
    catalog = TranslationCatalog.load(name)
    catalog.update()
    was_compiled = catalog.is_compiled()
    catalog.save()
    for path, content in build_generated_files(name).items():
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_files({path: content})
            print(f"Wrote {path.relative_to(ROOT)}")
    if not was_compiled:
        prefix = f" {name[:2]}" if name in list_lesson_names() else ""
        print(f"Compiled {name}. To save new outputs: python tools/notebooks.py --lang zh{prefix}")
    problems = list(catalog.find_problems())
    if problems:
        print(f"\n{catalog.path.relative_to(ROOT)}")
    for problem in problems:
        print(f"  {problem.reason}\n    {textwrap.shorten(problem.text, 95, placeholder='…')}")
    return len(problems)


def main() -> None:
    parser = argparse.ArgumentParser("start.py translate", description=__doc__)
    parser.add_argument("prefixes", nargs="*", metavar="CATALOG", help="such as 03 or glossary")
    prefixes = tuple(parser.parse_args().prefixes) or ("",)
    all_names = list_catalog_names()
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in all_names):
            parser.error(f"No catalog starts with {prefix!r}. They are {', '.join(all_names)}.")
    try:
        problem_count = sum(update_catalog(name) for name in all_names if name.startswith(prefixes))
    except ExtractionError as error:
        sys.exit(str(error))
    if problem_count:
        sys.exit(f"\nEntries to translate or correct: {problem_count}. Then run this again.")
    print("Everything is translated.")


if __name__ == "__main__":
    main()
