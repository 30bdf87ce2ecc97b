// Sends the form's actions to the local server. The browser edition replaces this file.

import { _ } from "./language.js";

/** `state` is "loading", "ready" or "failed". A `change` event reports each update. */
export const startup = Object.assign(new EventTarget(), { state: "ready" });

/** Return `{isOk, text}` for `action`, or reject with a message to display. */
export async function sendRequest(action, body, query) {
  try {
    const response = await fetch(`${action}?${new URLSearchParams(query)}`, { method: "POST", body });
    return { isOk: response.ok, text: await response.text() };
  } catch {
    throw new Error(_("The form's program is not running. Start it again: your answers are still being saved."));
  }
}
