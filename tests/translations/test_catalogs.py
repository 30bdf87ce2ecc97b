"""Every catalog is complete, and every file made from one is current."""

import pytest

from translations.catalogs import CATALOG_DIRECTORY, TranslationCatalog
from translations.documents import EDITION_DIRECTORY, build_generated_files
from translations.extraction import list_catalog_names
from translations.messages import ROOT

ADVICE = "Run: python3 start.py translate"


@pytest.fixture(scope="module", params=list_catalog_names())
def catalog(request):
    return TranslationCatalog.load(request.param)


def test_catalog_has_no_missing_fuzzy_obsolete_or_invalid_entry(catalog):
    assert list(catalog.find_problems()) == [], ADVICE


def test_compiled_catalog_is_current(catalog):
    assert catalog.is_compiled(), ADVICE


def test_generated_files_are_current(catalog):
    files = build_generated_files(catalog.path.stem)
    stale = [path for path in files if not path.exists() or path.read_bytes() != files[path]]
    assert stale == [], ADVICE


def test_no_catalog_or_notebook_outlives_its_source():
    compiled_directory = TranslationCatalog.load("glossary").compiled_path.parent
    paths = [*CATALOG_DIRECTORY.glob("*.po"), *compiled_directory.glob("*.mo")]
    assert {path.stem for path in paths} <= set(list_catalog_names())
    for path in EDITION_DIRECTORY.glob("*/*.ipynb"):
        assert (ROOT / path.relative_to(EDITION_DIRECTORY)).exists()
