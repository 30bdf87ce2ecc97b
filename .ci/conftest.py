import pytest

from browser_site.runtime import write_distribution
from support.browser import page
from support.built_site import built_site, site_project
from support.pyodide_kernel import PyodideKernel

__all__ = ["built_site", "page", "site_project"]


@pytest.fixture(scope="session")
def pyodide_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pyodide")
    write_distribution(directory)
    return directory


@pytest.fixture(scope="session")
def pyodide_kernel(pyodide_directory):
    with PyodideKernel(pyodide_directory) as kernel:
        yield kernel
