"""Translations to display beside text that stays in English in every edition.

The practice API's error bodies, and the messages that a model reads, are displayed as they were
sent. A learner who reads no English gets a gloss under them: a translation, sentence by sentence.
"""

import re

from markupsafe import Markup

from callsheet._i18n import N_, PLACEHOLDER_PATTERN, _, get_language, join_sentences
from callsheet.course.show._html import Picture, render_tag, render_text
from callsheet.course.show._labels import compile_label_pattern

_GLOSS_STYLE = "font-size:13px;margin:2px 0 4px"
_SENTENCE_SEPARATOR = r"(?<=[.?])(?<! \.\.)\s+"  # A path's `..` does not end a sentence.

# The first template that matches a whole sentence translates it. A `{message}` is glossed too.
_TEMPLATES = (
    # The practice API's errors.
    N_("Send a token in the header Authorization: Bearer <token>."),
    N_("This token is wrong or was revoked."),
    N_("Get a new one."),
    N_("This token lacks the permission {permission}."),
    N_("Ask its owner to grant it."),
    N_("There is no endpoint at {path}."),
    N_("/openapi.json lists the ones that exist."),
    N_("{path} does not take {method}."),
    N_("It takes {methods}."),
    N_("There is no order {order_no}."),
    N_("An order number is a capital A and four digits, such as A1234."),
    N_("There is no ticket {ticket_id}."),
    N_("There is no refund {refund_id}."),
    N_("GET {path} lists the ones that exist."),
    N_("You sent version {sent_version}, but order {order_no} is now at version {version}."),
    N_("Read it again, then decide whether your change still makes sense."),
    N_("Order {order_no} has {cents} cents left to refund."),
    N_("Too many requests."),
    N_("Wait, then send it again."),
    N_("Wait {seconds} s, then send it again."),
    N_("Service Unavailable."),
    N_("Latitude must be in range of -90 to 90°."),
    N_("Longitude must be in range of -180 to 180°."),
    N_("Given: {value}."),
    N_("{field}: Input should be a valid integer, unable to parse string as an integer."),
    N_("{field}: Input should be a valid integer."),
    N_("{field}: Input should be a valid string."),
    N_("{field}: Input should be greater than or equal to {minimum}."),
    N_("{field}: Input should be less than or equal to {maximum}."),
    N_("{field}: Input should be '{values}' or '{last_value}'."),
    N_("{field}: Field required."),
    N_("{field}: Extra inputs are not permitted."),
    # Changes to the shop's records.
    N_("opened ticket {ticket_id}"),
    N_("deleted ticket {ticket_id}"),
    N_("started refund {refund_id}"),
    N_("changed {fields} of ticket {ticket_id}"),
    N_("changed {fields} of order {order_no}"),
    # The router's reasons and advice.
    N_("The call succeeded (HTTP {status})."),
    N_("Use the result."),
    N_("The API refused the credential (HTTP {status})."),
    N_("The credential is not allowed to do this (HTTP {status})."),
    N_("Do not retry or change the arguments."),
    N_("Ask a person to sign in again, or to replace the key."),
    N_("Ask a person to grant access, and name the permission if the error does."),
    N_("Nothing was found at this URL (HTTP {status})."),
    N_("Check the id and the path, or search for the record."),
    N_("It may also be private."),
    N_("The request conflicts with the record's current state (HTTP {status})."),
    N_("Read the record again, and decide whether the change is still needed."),
    N_("The API rejected the input (HTTP {status})."),
    N_("Correct what the error names, then call again."),
    N_("The same request will fail again."),
    N_("A rate limit was exceeded, so the call was rejected (HTTP {status})."),
    N_("The server failed (HTTP {status})."),
    N_("Send the same request again, a few times at most, with a longer delay each time."),
    N_("Do not send it again: the write may already have happened."),
    N_("Look the record up, or ask a person to, before any new attempt."),
    N_("The API said: {message}"),
    # The client's errors and warnings.
    N_("The API has more pages, which were not read: no pagination is declared."),
    N_("The credential is missing: {variable} is not set, or is blank."),
    N_("Nothing was sent."),
    N_("A person must set {variable} in the environment, or run `callsheet login`."),
    N_("The base URL is missing: {variable} is not set."),
    N_("Set {variable} in the environment."),
    N_("The API sent no records, and the contract expects some."),
    N_("Record {record_number} on page {page_number} has no value for {field}."),
    N_("Do not read this as 'nothing new', and do not retry."),
    N_("A person must compare the API's response with the contract."),
    N_("Gave up after {count} attempts."),
    N_("Gave up after 1 attempt."),
    N_("The API asks for a wait of {seconds} s; max_wait is {max_wait} s."),
    N_("Do not retry now."),
    N_("Try again in {seconds} s or later."),
    N_("Try again later, and tell a person if it goes on failing."),
    N_("The contract allows only {methods}, and this is a {method}."),
    N_("That request was not sent."),
    N_("A person must decide whether to change the contract."),
    N_("{field}: expected a value, because it is required."),
    N_("{field}: expected one of the names {names}."),
    N_("{field}: expected one of {values}."),
    N_("Did you mean {name}?"),
    N_("{tool} needs a person's approval, and it was not given."),
    # Errors that only Parts 2 and 3 display.
    N_("A payment, a balance or a spending limit blocks the call (HTTP {status})."),
    N_("This account has no credit left."),
    N_("Check its plan and billing details."),
    N_("There is no tool named {tool}."),
    N_("{field}: expected at most {maximum}."),
    N_("{name} is not a daily variable."),
    N_("Choose from: {names}."),
    N_("The path must be the part after the base URL, with no .. and no host."),
    N_("Give a path such as {path}."),
    N_("The token endpoint rejected the request."),
    N_("invalid_grant; This refresh token is unknown, used or revoked."),
    N_("Sign in again."),
    N_("Do not retry."),
    N_("A person must sign in again, with `callsheet login`."),
    N_("Do not send it again."),
    N_(
        "This call was not sent, because an earlier write ({write_id}) has the same idempotency "
        "key and different arguments."
    ),
    N_(
        "If this is a separate action, a person must list the arguments that identify it under "
        "the operation's idempotency `from`, or give it a new intent."
    ),
    N_("OUTCOME UNKNOWN."),
    N_("The write may already have happened."),
    N_("No complete response arrived."),
    N_("({error_type})"),
    N_(
        "This call was not sent, because an earlier {tool} ({write_id}) is unsettled: it may "
        "already have happened."
    ),
    N_("{field} is over the limit of {maximum} for one call of {tool}."),
    N_("{field} is over what is left of the limit for {tool}: {remaining} of {maximum} per day."),
    N_("{tool} has NOT happened yet: it waits for a person's approval as {write_id}."),
    # The tool descriptions of shop.yaml.
    N_("Look up one order by its number, such as A1234"),
    N_("List the attempts to pay for one order, oldest first"),
    N_("List the refunds of one order"),
    N_("List the support tickets of one order"),
    N_("Open a support ticket for an order."),
    N_("Check first that none is open."),
)


def get_gloss(text: str) -> str:
    """Translate `text`. Returns "" in English, or if one of its sentences matches no template."""
    if get_language() == "en":
        return ""
    glosses = list(map(_translate_sentence, re.split(_SENTENCE_SEPARATOR, text.strip())))
    return join_sentences(*glosses) if all(glosses) else ""


def draw_gloss(text: str) -> Picture:
    """Draw the gloss of `text` as one labelled line. The picture is empty if there is no gloss."""
    if not (gloss := get_gloss(text)):
        return Picture(Markup(), "")
    caption = _(t"Translation: {gloss}")
    return Picture(render_tag("div", render_text(caption), style=_GLOSS_STYLE), caption)


def add_gloss(picture: Picture, text: str) -> Picture:
    """Return `picture`, which displays `text`, with the gloss of `text` under it."""
    gloss = draw_gloss(text)
    return Picture(picture.html + gloss.html, "\n".join(filter(None, [picture.text, gloss.text])))


def format_with_gloss(text: str, prefix: str = "") -> Picture:
    """Draw `prefix` and `text`, in which backticks mark code, above the gloss of `text`."""
    return add_gloss(Picture(render_text(prefix + text), prefix + text), text)


def _translate_sentence(sentence: str) -> str:
    for template in _TEMPLATES:
        if match := compile_label_pattern(template).fullmatch(sentence):
            names = re.findall(PLACEHOLDER_PATTERN, template)
            fields = dict(zip(names, match.groups(), strict=True))
            if message := fields.get("message"):
                fields["message"] = _translate_sentence(message) or message
            return _(template, **fields)
    return ""
