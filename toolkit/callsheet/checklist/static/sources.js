// What was pasted or uploaded, once its secrets are removed: its storage, and its list of calls.

import { createElement, showText } from "./controls.js";
import { _, joinSentences } from "./language.js";

const MAX_LISTED_CALLS = 150;
const MIN_SEARCHABLE_CALLS = 8;

/** Sources never change and can be megabytes, so they are in IndexedDB, apart from the answers. */
export class SourceStore {
  #cache = new Map();
  #database;

  async getSource(id) {
    if (!this.#cache.has(id)) {
      const source = await this.#runTransaction("readonly", (store) => store.get(id)).catch(() => undefined);
      if (source) this.#cache.set(id, source);
    }
    return this.#cache.get(id);
  }

  /** Rejects if the browser cannot store `source`, which then lasts as long as the page. */
  addSource(source) {
    this.#cache.set(source.id, source);
    return this.#runTransaction("readwrite", (store) => store.put(source, source.id));
  }

  deleteSource(id) {
    this.#cache.delete(id);
    return this.#runTransaction("readwrite", (store) => store.delete(id)).catch(() => undefined);
  }

  async #runTransaction(mode, action) {
    this.#database ??= new Promise((resolve, reject) => {
      const request = indexedDB.open("callsheet-review", 1);
      request.onupgradeneeded = () => request.result.createObjectStore("sources");
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
    const transaction = (await this.#database).transaction("sources", mode);
    const request = action(transaction.objectStore("sources"));
    return new Promise((resolve, reject) => {
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    });
  }
}

/**
 * Return the panel that lists the calls of `source`. `update` shows the review's entries in it.
 * A source's text is stored in English, and `translations` has it in the current language.
 */
export function createSourcePanel(source, { translations, setEntries, removeSource }) {
  const translate = (text) => translations.get(text) ?? text;
  const title = translate(source.title);
  let entries = {};
  let rows = [];
  const calls = [
    ...source.unreadable.map(([name, reason]) => {
      const advice = _("Untick this if the feature does not use it, or once you have pasted it again.");
      const description = joinSentences(translate(reason), source.is_selectable && advice);
      return { name, description, request: "", effect: "unreadable" };
    }),
    ...source.calls,
  ];
  const getUsedPath = (call) => `used/${source.id}/${call.name}`;
  const isUsed = (call) => entries[getUsedPath(call)] ?? source.is_selected_by_default;

  const removeButton = createElement("button", { type: "button", ariaLabel: _("Remove {title}", { title }) }, _("Remove"));
  removeButton.addEventListener("click", removeSource);
  const search = createElement("input", { type: "search", placeholder: _("A word, such as refund") });
  const list = createElement("ul", { className: "calls" });
  if (!source.is_selectable) Object.assign(list, { tabIndex: 0, ariaLabel: _("Calls") });
  const count = createElement("p", { className: "hint" });
  const isLong = calls.length >= MIN_SEARCHABLE_CALLS;
  const clearButton = createElement("button", { type: "button", className: "link", hidden: !(isLong && source.is_selectable) }, _("Untick all"));
  clearButton.addEventListener("click", () => setEntries(calls.filter(isUsed).map((call) => [getUsedPath(call), false])));
  const replaced = createElement("input", { type: "checkbox" });
  replaced.addEventListener("input", () => setEntries([[`replaced/${source.id}`, replaced.checked]]));
  const origin = source.calls.length ? `${translate(source.label)} · ${translate(source.format)}` : "";
  const element = createElement("div", { className: "source" },
    createElement("div", { className: "card-title" },
      createElement("h3", {}, title, " ", createElement("small", {}, origin)), removeButton),
    createElement("div", { className: "problem", hidden: !source.has_secret },
      createElement("p", {}, _("This held a secret. It was removed and is not saved, but whoever saw it may still have it.")),
      createElement("label", { className: "option" }, replaced, _("The engineer has cancelled that secret and made a new one"))),
    createElement("label", { hidden: !isLong }, _("Search the calls"), search), list, count, clearButton);

  function createRow(call) {
    const box = createElement("input", { type: "checkbox", value: call.name, hidden: !source.is_selectable });
    box.addEventListener("input", () => setEntries([[getUsedPath(call), box.checked]]));
    const effectPath = `effect/${source.id}/${call.name}`;
    const labels = { read: _("Read"), write: _("Write"), unreadable: _("Not read") };
    let effect = createElement("span", {}, labels[call.effect]);
    if (source.is_selectable && call.is_effect_editable) {
      effect = createElement("select", { ariaLabel: _("Is {name} a read or a write?", { name: call.name }) },
        new Option(labels.read, "read"), new Option(labels.write, "write"));
      effect.addEventListener("input", () => setEntries([[effectPath, effect.value]]));
    }
    const text = createElement("span", {}, createElement("code", {}, call.request || translate(call.name)),
      createElement("small", {}, translate(call.description) || call.name));
    const row = createElement("li", {}, createElement("label", { className: "option" }, box, text), effect);
    const update = () => {
      box.checked = isUsed(call);
      effect.value = entries[effectPath] ?? call.effect;
      effect.className = `effect ${effect.value}`;
    };
    return { row, update };
  }

  function listCalls() {
    const words = search.value.normalize("NFKC").toLowerCase().split(/\s+/).filter(Boolean);
    const matches = calls.filter(({ name, request, description }) =>
      words.every((word) => `${name} ${request} ${description}`.normalize("NFKC").toLowerCase().includes(word)));
    if (words.length) matches.sort((first, second) => first.request.length - second.request.length);
    else if (isLong) matches.sort((first, second) => isUsed(second) - isUsed(first));
    rows = matches.slice(0, MAX_LISTED_CALLS).map(createRow);
    const omittedCount = matches.length - rows.length;
    list.replaceChildren(...rows.map(({ row }) => row));
    if (omittedCount) list.append(createElement("li", { className: "hint" }, _("Search to see {omittedCount} more.", { omittedCount })));
    if (words.length && !rows.length) list.append(createElement("li", { className: "hint" }, _("No call has those words.")));
    list.scrollTop = 0;
    for (const row of rows) row.update();
  }

  search.addEventListener("input", listCalls);
  return {
    element,
    update(currentEntries) {
      entries = currentEntries;
      if (!list.children.length) listCalls();
      for (const row of rows) row.update();
      replaced.checked = Boolean(entries[`replaced/${source.id}`]);
      const [usedCount, totalCount] = [calls.filter(isUsed).length, calls.length];
      const text = usedCount || source.is_selected_by_default
        ? _("{usedCount} of {totalCount} ticked. Correct “Read” or “Write” where it is wrong.", { usedCount, totalCount })
        : _("Tick the calls that the feature uses. Until then, the report covers all {totalCount}.", { totalCount });
      showText(count, source.is_selectable && totalCount ? text : "");
    },
  };
}
