"""Measure a sample response, and preview what a model would be shown of it."""

from typing import TypedDict

from callsheet._i18n import _, join_sentences
from callsheet._json import dump_json, parse_json
from callsheet.checklist._redaction import ContractSanitizer
from callsheet.shrinker import shrink

DEFAULT_BUDGET = 4000  # The default of a Toolbox.


class SampleMeasurement(TypedDict):
    character_count: int
    summary: str
    preview: str


def measure_sample(text: str) -> SampleMeasurement:
    """Return the size of `text` as it was sent, whitespace included, and a trimmed preview."""
    character_count = len(text)
    sentences = [_(t"Characters in this response: {character_count:,}.")]
    if character_count <= DEFAULT_BUDGET:
        preview = text
        sentences.append(_("That is small enough for the model to read whole."))
    else:
        try:
            payload = parse_json(text)
        except ValueError, RecursionError:
            payload = text
        trimmed = shrink(payload, DEFAULT_BUDGET)
        preview = trimmed if isinstance(trimmed, str) else dump_json(trimmed)
        trimmed_count = len(preview)
        sentences.append(_(t"Trimmed as Callsheet would, the model reads these {trimmed_count:,}."))
    sanitizer = ContractSanitizer()
    sanitizer.scan_text(preview)
    return {
        "character_count": character_count,
        "summary": join_sentences(*sentences),
        "preview": sanitizer.redact(preview),
    }
