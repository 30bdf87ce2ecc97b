"""Keep .venv consistent when set-up runs concurrently or was interrupted."""

import csv
import errno
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from callsheet._i18n import _


@contextmanager
def acquire_file_lock(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on `path`. The system releases it when the process exits."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        if not _try_lock(file.fileno()):
            print(_("Waiting for the set-up that is running in another window."))
            while not _try_lock(file.fileno()):
                time.sleep(0.2)
        yield


def remove_incomplete_packages(site_packages: Path) -> None:
    """Remove the metadata of partly installed packages, which uv would treat as installed."""
    for directory in site_packages.glob("*.dist-info"):
        if not _is_complete(directory):
            shutil.rmtree(directory)
    for directory in site_packages.glob("*-*.data"):  # uv fails on leftover staging files.
        shutil.rmtree(directory)


def _is_complete(directory: Path) -> bool:
    """uv adds INSTALLER to RECORD last, after it has written the package's files."""
    try:
        with (directory / "RECORD").open(encoding="utf-8", errors="replace", newline="") as record:
            names = [row[0] for row in csv.reader(record) if row]
    except FileNotFoundError:
        return False
    is_finished = f"{directory.name}/INSTALLER" in names
    return is_finished and all((directory.parent / name).exists() for name in names)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error means that the file system has no locks, which must not stop set-up.
        return error.errno not in (errno.EACCES, errno.EAGAIN)
    return True
