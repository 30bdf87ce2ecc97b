"""The course runtime. A notebook begins with `from callsheet.course import show, start`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from callsheet._i18n import Language, get_language, set_process_language

if TYPE_CHECKING:
    from callsheet.course._lesson import Lesson

__all__ = ["start"]

# httpx imports its optional command line if it can, and click and rich take most of its import
# time. A `None` entry makes that import fail, which httpx allows for.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

_lessons: dict[tuple[str, Language], Lesson] = {}


def start(name: str, *, language: str | None = None) -> Lesson:
    """Return the lesson `name`, with its own practice API. A second call resets that API.

    `language`, `en` or `zh`, becomes the language of this process. In a notebook it defaults to
    English, whatever `CALLSHEET_LANG` says, so that outputs match the text around them.
    """
    # Imported here, so that commands which use this package do not load IPython or httpx.
    from IPython.core.getipython import get_ipython

    from callsheet.course._kernel_hooks import install_hooks
    from callsheet.course._lesson import Lesson
    from callsheet.course.show._labels import set_label_catalog

    shell = get_ipython()
    if language or shell:
        set_process_language(language or "en")
    key = name, get_language()
    if key not in _lessons:
        _lessons[key] = Lesson(name)
    _lessons[key].reset()
    set_label_catalog(name)
    if shell:
        install_hooks(shell).track_lesson(name, Path.cwd())
    return _lessons[key]
