"""Pictures that the demos of lessons 01 to 03 share."""

from collections.abc import Mapping, Sequence

from callsheet._i18n import _
from callsheet.course import show
from callsheet.course.show._glosses import format_with_gloss
from callsheet.course.show._html import render_code
from callsheet.course.show._http_log import get_error_message
from callsheet.mock import PracticeAPI


def draw_raw_exchange(api: PracticeAPI) -> show.Picture:
    """The latest request to `api` and its response as they were sent, with no labels."""
    entry = api.log[-1]
    response = entry.response.raw if entry.response else _("Nothing.")
    return show.stack(
        show.text(entry.request.raw, _("→ Sent")), show.text(response, _("← Received"))
    )


def draw_error_table(
    api: PracticeAPI, extra_columns: Mapping[str, Sequence[str]] | None = None
) -> show.Picture:
    """Each request to `api`, with its status and any error message.

    Each of `extra_columns` has one value for each request, and precedes the other columns.
    """
    rows = []
    for index, entry in enumerate(api.log):
        request_line = f"{entry.method} {entry.target}"
        request = show.Picture(render_code(request_line), request_line)
        row = {heading: values[index] for heading, values in (extra_columns or {}).items()}
        rows.append(
            {
                **row,
                _("Request"): request,
                _("Status"): entry.status,
                _("The API said"): format_with_gloss(get_error_message(entry)),
            }
        )
    return show.table(rows)
