// The reviews that this browser keeps, and the controls that choose between them.
//
// Each entry has a localStorage key of its own, so two tabs never overwrite each other's answers.
// The URL's fragment names the open review, so that Reload and Back return to it.

import { getElement, showText, withholdSecrets } from "./controls.js";
import { _ } from "./language.js";

const withholdSecretsInJson = (key, item) => (typeof item === "string" ? withholdSecrets(item) : item);

export class ReviewStore {
  /** `onChange` is called when another review is opened, or another tab changes this one. */
  constructor(prefix, onChange, onDelete = () => {}) {
    Object.assign(this, { prefix, onChange, onDelete, id: null, entries: {}, hasUnsavedEntries: false, hasStorageProblem: false });
  }

  /** Open the review that the URL names, or else the last one, and follow later changes. */
  start() {
    addEventListener("hashchange", () => this.#openFromUrl());
    addEventListener("pageshow", (event) => event.persisted && this.#openFromUrl());
    addEventListener("storage", (event) => this.#applyStorageEvent(event));
    addEventListener("beforeunload", (event) => this.hasUnsavedEntries && event.preventDefault());
    getElement("name").addEventListener("input", ({ target }) => {
      this.setAnswer(["name"], target.value);
      this.onChange();
    });
    getElement("reviews").addEventListener("change", ({ target }) => this.#navigate(target.value));
    getElement("new-review").addEventListener("click", () => {
      this.createReview();
      getElement("name").focus();
    });
    getElement("delete-review").addEventListener("click", () => this.#deleteReview());
    this.#openFromUrl();
  }

  createReview() {
    this.#navigate(createReviewId());
  }

  /** Store `value` at `path`, or remove the entry if `value` is undefined. */
  setEntry(path, value, replacer) {
    const key = `${this.prefix}/${this.id}/${path}`;
    if (value === undefined) delete this.entries[path];
    else this.entries[path] = value;
    this.#useStorage((storage) => {
      if (value === undefined) storage.removeItem(key);
      else storage.setItem(key, JSON.stringify(value, replacer));
    }, { isWrite: true });
    if (path.endsWith("name")) this.#showReviews();
  }

  /** Store what a person typed at each of `paths`, less anything that looks like a secret. */
  setAnswer(paths, value) {
    for (const path of paths) this.setEntry(path, value, withholdSecretsInJson);
  }

  /** Keep `layout` beside the open review. It is a cache, so other tabs are not told of it. */
  saveLayout(layout) {
    const replacer = (key, item) => (key === "value" ? withholdSecretsInJson(key, item) : item);
    this.#useStorage((storage) => storage.setItem(this.#layoutKey, JSON.stringify(layout, replacer)));
  }

  loadLayout() {
    return this.#readKey(this.#layoutKey);
  }

  get #layoutKey() {
    return `${this.prefix}:layout:${this.id}`;
  }

  /** Show the list of reviews and any storage problem again, in the current language. */
  showLanguage() {
    if (this.id) this.#showReviews();
    if (this.hasStorageProblem) this.#showStorageProblem();
  }

  #showStorageProblem() {
    this.hasStorageProblem = true;
    showText(getElement("storage-problem"), _("This browser is not saving your answers. Save them as a file before you close the page."));
  }

  reportProblem() {
    this.hasUnsavedEntries = true;
    this.#showStorageProblem();
  }

  #useStorage(action, { isWrite = false } = {}) {
    try {
      return action(localStorage);
    } catch {
      this.#showStorageProblem();
      this.hasUnsavedEntries ||= isWrite;
    }
  }

  #listKeys(prefix) {
    return this.#useStorage((storage) => Object.keys(storage).filter((key) => key.startsWith(prefix))) ?? [];
  }

  #readKey(key) {
    return this.#useStorage((storage) => JSON.parse(storage.getItem(key)));
  }

  #listReviewIds() {
    return [...new Set(this.#listKeys(`${this.prefix}/`).map((key) => key.split("/")[1]))].sort();
  }

  #navigate(id) {
    if (this.hasUnsavedEntries && !confirm(_("These answers are not saved. Leave them?"))) return this.#showReviews();
    history.pushState(null, "", `#review-${id}`);
    this.#openFromUrl();
  }

  #openFromUrl() {
    const [, idInUrl] = location.hash.match(/^#review-(\w+)$/) ?? [];
    const ids = this.#listReviewIds();
    const lastId = this.#readKey(`${this.prefix}:last`);
    const id = idInUrl ?? (ids.includes(lastId) ? lastId : ids.at(-1)) ?? lastId ?? createReviewId();
    history.replaceState(null, "", `#review-${id}`);
    if (id !== this.id || !this.hasUnsavedEntries) {
      const prefix = `${this.prefix}/${id}/`;
      const entries = this.#listKeys(prefix).map((key) => [key.slice(prefix.length), this.#readKey(key)]);
      Object.assign(this, { id, entries: Object.fromEntries(entries), hasUnsavedEntries: false });
    }
    this.#useStorage((storage) => storage.setItem(`${this.prefix}:last`, JSON.stringify(id)));
    this.#showReviews();
    this.onChange();
  }

  #applyStorageEvent({ key }) {
    if (key === null) return this.#openFromUrl();
    const prefix = `${this.prefix}/${this.id}/`;
    if (key.startsWith(prefix)) {
      // Events can arrive late, so the stored value is read again.
      const json = this.#useStorage((storage) => storage.getItem(key)) ?? null;
      if (json === null) delete this.entries[key.slice(prefix.length)];
      else this.entries[key.slice(prefix.length)] = JSON.parse(json);
      this.onChange();
    }
    this.#showReviews();
  }

  #deleteReview() {
    if (!confirm(_("Delete this review and its answers from this browser?"))) return;
    this.onDelete(this.entries);
    for (const key of [...this.#listKeys(`${this.prefix}/${this.id}/`), ...this.#listKeys(this.#layoutKey)]) localStorage.removeItem(key);
    this.hasUnsavedEntries = false;
    history.replaceState(null, "", `#review-${this.#listReviewIds().at(-1) ?? createReviewId()}`);
    this.#openFromUrl();
  }

  #showReviews() {
    const ids = [...new Set([...this.#listReviewIds(), this.id])].sort();
    const options = ids.map((id, index) => {
      const read = (path) => (id === this.id ? this.entries[path] : this.#readKey(`${this.prefix}/${id}/${path}`));
      const name = read("name")?.trim() || read("default_name") || _("Review {number}", { number: index + 1 });
      return new Option(name, id, false, id === this.id);
    });
    getElement("reviews").replaceChildren(...options);
    const nameBox = getElement("name");
    if (nameBox.value !== (this.entries.name ?? "")) nameBox.value = this.entries.name ?? "";
  }
}

/** Ids sort by creation time. */
function createReviewId() {
  return Date.now().toString(36) + Math.random().toString(36).slice(2, 6);
}
