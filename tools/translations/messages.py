"""The unit of translation, and the locations of the files that all modules here share."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from callsheet._i18n import Language

ROOT = Path(__file__).resolve().parents[2]
LANGUAGE: Language = "zh"
NOTEBOOK_DIRECTORIES = ("notebooks", "exercises", "solutions")
DOCUMENTS = {
    "glossary": Path("notebooks/glossary.md"),
    "readme": Path("README.md"),
    "guide_learning": Path("docs/learning.md"),
    "guide_review": Path("docs/review.md"),
    "guide_hosting": Path("docs/hosting.md"),
}
"""The Markdown document of each catalog that has one, relative to `ROOT`."""
CODE_SPAN = re.compile(r"(`+)(.+?)\1(?!`)", re.DOTALL)

type MessageKind = Literal["markdown", "runtime", "script", "label", "stored"]
type MessageKey = tuple[str | None, str]
"""A message's context and its singular English text."""


class SourceMessage(NamedTuple):
    text: str
    kind: MessageKind
    """`script` is shown by JavaScript, `label` is a caption in a code cell, `stored` is `S_`."""
    origin: str
    """The name of the file that holds the message."""
    plural: str | None = None
    context: str | None = None

    @property
    def key(self) -> MessageKey:
        return self.context, self.text


class ExtractionError(Exception):
    """A source file marks a message in a way that cannot be extracted."""


def has_prose(text: str) -> bool:
    """Return whether `text` has a letter outside its code spans."""
    return any(map(str.isalpha, CODE_SPAN.sub("", text)))
