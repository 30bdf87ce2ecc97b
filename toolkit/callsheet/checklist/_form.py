"""The actions of the review form, as plain calls on JSON values. They need no server."""

import re
from collections.abc import Mapping
from typing import Literal, TypedDict

from callsheet._drill_report import AppReport
from callsheet._i18n import N_, S_, get_requested_language
from callsheet._json import parse_json
from callsheet._secrets import looks_random
from callsheet._stored_text import translate_stored
from callsheet.checklist._drill import is_drill_report, validate_drill_report
from callsheet.checklist._form_sources import (
    PASTE_LABEL,
    Entries,
    FormSource,
    SourceDescription,
    build_apis,
    create_source,
    describe_source,
    list_stored_texts,
)
from callsheet.checklist._form_state import FormState
from callsheet.checklist._form_view import FormView, build_view, describe_errors
from callsheet.checklist._formatting import format_name
from callsheet.checklist._loading import LoadedInput, dump_review_file, load_content
from callsheet.checklist._page import render_page, translate_into_all
from callsheet.checklist._redaction import REPLACEMENT, ContractSanitizer
from callsheet.checklist._review import Review
from callsheet.contract import Contract, ContractError
from callsheet.contract._loading import build_contract

MAX_INPUT_BYTES = 32 * 2**20
MAX_CACHED_CHARS = 64 * 2**20
_SCRIPT_PROBLEM = N_(
    "The form could not start. It needs JavaScript and a current browser, and must be opened from "
    "a web server, not as a file."
)
_PAGE_SETTINGS = {"max_input_bytes": MAX_INPUT_BYTES, "paste_label": PASTE_LABEL}

type ExportFormat = Literal["html", "md", "yaml"]


class MissingSourcesError(LookupError):
    """The sources `source_ids` are not cached. Pass each to `restore_source`, and call again."""

    def __init__(self, source_ids: list[str]) -> None:
        super().__init__(f"The sources {source_ids} are not cached.")
        self.source_ids = source_ids


class LoadResult(TypedDict):
    """`error` is set if nothing could be read. The one source then records that."""

    sources: list[SourceDescription]
    feature_name: str
    error: str


class ReviewForm:
    """Evaluates reviews, whose entries and sources the browser stores.

    The only state here is a cache of parsed sources, so a restart loses nothing.
    """

    def __init__(self) -> None:
        self._cache: dict[str, tuple[FormSource, int]] = {}

    def load_input(self, content: bytes | str, label: str) -> LoadResult:
        """Return the sources in a paste or an upload, without secrets. No local file is read."""
        sanitizer = ContractSanitizer()
        sanitizer.scan_text(label)
        label, error = format_name(sanitizer.redact(label)), ""
        try:
            if len(content) > MAX_INPUT_BYTES:
                max_mebibytes = MAX_INPUT_BYTES >> 20
                raise ContractError(
                    f"{label}: " + S_(t"This is over the limit of {max_mebibytes} MiB.")
                )
            loaded = load_content(content, label)
        except ContractError as exception:
            # The message is stored, and may quote a key that is a token with no label.
            error = re.sub(r"\w+", _redact_random_word, str(exception))
            reason = error.removeprefix(label).lstrip(":, ")
            data = {"name": label, "skipped": {label: reason}, "review": {}}
            loaded = LoadedInput([Contract.model_validate(data)])
        descriptions = []
        items: list[Contract | AppReport] = [*loaded.contracts, *loaded.drills]
        for item in items:
            source = create_source(label, item)
            descriptions.append(describe_source(source))
            self._cache_source(source, len(descriptions[-1]["document"]))
        return {
            "sources": descriptions,
            "feature_name": loaded.feature_name,
            "error": translate_stored(error),
        }

    def restore_source(self, source_id: str, label: str, document: str) -> None:
        """Cache a source that `load_input` once returned, from its `label` and `document`."""
        if is_drill_report(data := parse_json(document)):
            source = create_source(label, validate_drill_report(data, label), source_id)
        else:
            source = create_source(
                label, build_contract(data, name=label, converted=True), source_id
            )
        self._cache_source(source, len(document))

    def evaluate_entries(self, entries: Entries) -> FormView:
        """Return what the form shows for `entries`, or raise `MissingSourcesError`."""
        sources = self._get_sources(entries)
        stored_texts = [text for source in sources for text in list_stored_texts(source)]
        return build_view(_build_state(sources, entries), stored_texts)

    def export_review(self, entries: Entries, format: ExportFormat) -> str:
        """Return the report for `entries` as `html` or `md`, or its contracts as `yaml`."""
        state = _build_state(self._get_sources(entries), entries)
        if state.errors:
            raise ContractError(describe_errors(state))
        if format == "yaml":
            return dump_review_file(state.contracts, state.feature_name, state.drills)
        return Review.from_contracts(state.contracts, state.feature_name, state.drills).render(
            format
        )

    def _get_sources(self, entries: Entries) -> list[FormSource]:
        paths = [path for path in entries if path.startswith("source/")]
        paths.sort(key=lambda path: (entries[path], path))
        source_ids = [path.removeprefix("source/") for path in paths]
        if missing_ids := [each for each in source_ids if each not in self._cache]:
            raise MissingSourcesError(missing_ids)
        for source_id in source_ids:
            self._cache[source_id] = self._cache.pop(source_id)  # Now the most recently used.
        return [self._cache[source_id][0] for source_id in source_ids]

    def _cache_source(self, source: FormSource, character_count: int) -> None:
        while sum(size for _, size in self._cache.values()) > MAX_CACHED_CHARS:
            del self._cache[next(iter(self._cache))]
        self._cache[source.id] = source, character_count


def _build_state(sources: list[FormSource], entries: Entries) -> FormState:
    drills = [source.drill for source in sources if source.drill]
    return FormState(build_apis(sources, entries), entries, drills)


def _redact_random_word(match: re.Match[str]) -> str:
    return REPLACEMENT if looks_random(match[0]) else match[0]


def render_form_page(default_url: str = "") -> str:
    """Return the form's HTML, which loads its scripts and styles from `static/`.

    `default_url` is given if the page is served at another URL, with other saved reviews.
    """
    settings = _PAGE_SETTINGS | {"requested_language": get_requested_language()}
    return render_page(
        "form.html", settings, static_path="static", default_url=default_url, is_browser=False
    )


def render_browser_form_page(static_path: str, python_settings: Mapping[str, object]) -> str:
    """Return the form's HTML for a static site, whose worker starts with `python_settings`.

    It has the controls of a blank review, which it shows until Python has loaded.
    """
    cards = ReviewForm().evaluate_entries({})["cards"]
    blank_layout = {id: card["controls"] for id, card in cards.items()}
    settings = _PAGE_SETTINGS | {"python": python_settings, "blank_layout": blank_layout}
    return render_page(
        "form.html",
        settings,
        static_path=static_path,
        default_url="",
        is_browser=True,
        script_problems=translate_into_all(_SCRIPT_PROBLEM),
    )
