"""Read, update, check and compile one gettext catalog."""

import gettext
import io
import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from callsheet._atomic import write_files
from callsheet._i18n import (
    LABEL_MESSAGES_ID,
    LOCALES,
    SCRIPT_MESSAGES_ID,
    STORED_MESSAGES_ID,
    get_compiled_catalog_path,
)
from translations.extraction import extract_messages
from translations.messages import LANGUAGE, ROOT, MessageKey, MessageKind, SourceMessage
from translations.validation import find_translation_errors

CATALOG_DIRECTORY = ROOT / "translations" / LOCALES[LANGUAGE]

# Babel's own header has dates and its version, which would change every file on every update.
_HEADER = rb"""msgid ""
msgstr ""
"Language: zh_CN\n"
"Content-Type: text/plain; charset=utf-8\n"
"Plural-Forms: nplurals=1; plural=0;\n"

"""
_FIXED_DATE = datetime(2000, 1, 1, tzinfo=UTC)
_GROUP_IDS: dict[MessageKind, str] = {
    "script": SCRIPT_MESSAGES_ID,
    "label": LABEL_MESSAGES_ID,
    "stored": STORED_MESSAGES_ID,
}


class Problem(NamedTuple):
    text: str
    """The English text."""
    reason: str


class TranslationCatalog:
    """The `.po` file at `path`, beside `messages`, the English text that it must translate."""

    def __init__(self, path: Path, messages: list[SourceMessage]) -> None:
        self.path, self.messages = path, messages
        self.compiled_path = get_compiled_catalog_path(path.stem, LANGUAGE)
        self.entries = parse_catalog(path.read_bytes() if path.exists() else _HEADER)

    @classmethod
    def load(cls, name: str) -> TranslationCatalog:
        return cls(CATALOG_DIRECTORY / f"{name}.po", extract_messages(name))

    @cached_property
    def occurrences(self) -> dict[MessageKey, list[SourceMessage]]:
        groups: dict[MessageKey, list[SourceMessage]] = {}
        for message in self.messages:
            groups.setdefault(message.key, []).append(message)
        return groups

    def get_entry(self, key: MessageKey) -> Message | None:
        return self.entries.get(key[1], key[0])

    def get_translation(self, key: MessageKey) -> str:
        """Return the translation of `key`, or an empty string if it is missing or fuzzy."""
        entry = self.get_entry(key)
        return "" if entry is None or entry.fuzzy else get_entry_string(entry)

    def translate(self, text: str) -> str:
        return self.get_translation((None, text)) or text

    def find_problems(self) -> Iterator[Problem]:
        for key, messages in self.occurrences.items():
            entry = self.get_entry(key)
            if entry is None or not get_entry_string(entry):
                yield Problem(key[1], "Not translated.")
            elif entry.fuzzy:
                yield Problem(key[1], "The English text has changed (fuzzy).")
            else:
                translation = get_entry_string(entry)
                errors = [*find_translation_errors(each, translation) for each in messages]
                yield from (Problem(key[1], error) for error in dict.fromkeys(errors))
        for entry in [*self.entries, *self.entries.obsolete.values()]:
            if entry.id and get_entry_key(entry) not in self.occurrences:
                yield Problem(get_entry_key(entry)[1], "The English text is gone (obsolete).")

    def update(self) -> None:
        """Add new messages and drop obsolete ones. A changed message becomes fuzzy."""
        template = Catalog(locale=LOCALES[LANGUAGE])
        for (context, text), messages in self.occurrences.items():
            plural = next(filter(None, (message.plural for message in messages)), None)
            first = messages[0]
            comment = f"{first.origin} (label)" if first.kind == "label" else first.origin
            message_id = (text, plural) if plural else text
            template.add(message_id, context=context, auto_comments=[comment])
        # Only a translation whose English text is gone is offered for a new text.
        candidates, self.entries = self.entries, Catalog(locale=LOCALES[LANGUAGE])
        retained = {key: candidates.get(key[1], key[0]) for key in self.occurrences}
        retained = {key: each for key, each in retained.items() if each and get_entry_string(each)}
        for context, text in retained:
            candidates.delete(text, context)
        candidates.update(template, update_creation_date=False)
        for new in filter(lambda entry: entry.id, template):
            context, text = key = get_entry_key(new)
            old = retained.get(key) or candidates.get(text, context) or new
            set_entry_string(new, get_entry_string(old))
            new.user_comments = old.user_comments
            new.flags = old.flags & {"fuzzy"}  # Babel's format flags misread "100% of".
            new.previous_id = old.previous_id if old.fuzzy else []
            self.entries[new.id] = new

    def save(self) -> None:
        """Write the catalog, and compile it. A catalog with no message has no file."""
        if self.messages:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_files({self.path: serialize_catalog(self.entries)})
        else:
            self.path.unlink(missing_ok=True)
        if not self.is_compiled():
            if messages := self._build_runtime_messages():
                self.compiled_path.parent.mkdir(parents=True, exist_ok=True)
                write_files({self.compiled_path: compile_messages(messages)})
            else:
                self.compiled_path.unlink()

    def is_compiled(self) -> bool:
        """Return whether the `.mo` file holds exactly the current run-time translations."""
        path = self.compiled_path
        compiled = parse_compiled_messages(path.read_bytes()) if path.exists() else {}
        return compiled == self._build_runtime_messages()

    def _build_runtime_messages(self) -> dict[str, str]:
        """Return translations by their `.mo` key. Markdown is translated ahead of time."""
        compiled: dict[str, str] = {}
        groups: dict[str, dict[str, str]] = {}
        for message in self.messages:
            if not (translation := self.get_translation(message.key)):
                continue
            if message.kind in _GROUP_IDS:
                groups.setdefault(_GROUP_IDS[message.kind], {})[message.text] = translation
            elif message.kind == "runtime":
                prefix = f"{message.context}\x04" if message.context else ""
                suffix = "\x00" if message.plural else ""
                compiled[f"{prefix}{message.text}{suffix}"] = translation
        for group_id, group in groups.items():
            compiled[group_id] = json.dumps(group, ensure_ascii=False, sort_keys=True)
        return compiled


def parse_catalog(content: bytes) -> Catalog:
    return read_po(io.StringIO(content.decode("utf-8-sig"), newline=None), abort_invalid=True)


def serialize_catalog(entries: Catalog) -> bytes:
    file = io.BytesIO()
    write_po(file, entries, width=0, omit_header=True, include_previous=True, ignore_obsolete=True)
    return (_HEADER + file.getvalue()).rstrip() + b"\n"


def get_entry_key(entry: Message) -> MessageKey:
    return entry.context, entry.id if isinstance(entry.id, str) else entry.id[0]


def get_entry_string(entry: Message) -> str:
    """Return the translation in `entry`. Chinese has one form for every count."""
    return entry.string if isinstance(entry.string, str) else (entry.string or [""])[0]


def set_entry_string(entry: Message, translation: str) -> None:
    entry.string = (translation,) if entry.pluralizable else translation


def compile_messages(messages: Mapping[str, str]) -> bytes:
    """Return a `.mo` file. A key that ends with NUL is the singular of a plural message."""
    catalog = Catalog(
        LOCALES[LANGUAGE], creation_date=_FIXED_DATE, revision_date=_FIXED_DATE, fuzzy=False
    )
    for key, translation in messages.items():
        catalog.add(key, translation)
    file = io.BytesIO()
    write_mo(file, catalog)
    return file.getvalue()


def parse_compiled_messages(content: bytes) -> dict[str, str]:
    """The inverse of `compile_messages`, read as at run time."""
    catalog = vars(gettext.GNUTranslations(io.BytesIO(content)))["_catalog"]
    return {
        key if isinstance(key, str) else f"{key[0]}\x00": translation
        for key, translation in catalog.items()
        if key
    }
