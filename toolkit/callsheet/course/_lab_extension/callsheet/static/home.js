// The behavior of the course home. Python renders its HTML and performs its actions.

import { _, addMessages } from "./messages.js";

// Python refuses a larger file, and says why.
const MAX_IMPORT_BYTES = 20_000_001;

export class HomeView {
  /**
   * @param {HTMLElement} node Receives the home's HTML.
   * @param host The notebook application: `performAction(action, arguments)`,
   *   `openDocument(path, exercise)`, `saveDocuments()`, `reloadDocument(path)`,
   *   `switchLanguage(language)` and `setTitle(title)`.
   */
  constructor(node, host) {
    this.node = node;
    this.host = host;
    node.addEventListener("click", (event) => this.#handleClick(event));
    node.addEventListener("submit", (event) => this.#handleSubmit(event));
  }

  /** Render the home again. */
  async refresh() {
    this.node.setAttribute("aria-busy", "true");
    try {
      const { html, messages } = await this.host.performAction("render", {});
      addMessages(messages);
      this.show(html);
    } catch (error) {
      if (!this.html) this.node.textContent = error.message;
    } finally {
      this.node.removeAttribute("aria-busy");
    }
  }

  /** Display `html`, keeping the focus, and the forms with whatever is typed or chosen in them. */
  show(html) {
    if (!html || html === this.html) return;
    this.host.setTitle(_("Course home"));
    const focusedId = this.node.contains(document.activeElement) && document.activeElement.id;
    const keptElements = this.node.querySelectorAll("input, form [role=status]");
    const values = [...this.node.querySelectorAll("select")].map(({ id, value }) => [id, value]);
    this.node.innerHTML = this.html = html;
    for (const element of keptElements) this.node.querySelector(`#${element.id}`)?.replaceWith(element);
    for (const [id, value] of values) this.node.querySelector(`#${id}`).value = value;
    if (focusedId) document.getElementById(focusedId)?.focus();
  }

  #handleClick(event) {
    if (event.target.matches("[data-language][aria-pressed=false]")) {
      this.#switchLanguage(event.target.dataset.language);
    }
    const link = event.target.closest("[data-path]");
    if (!link) return;
    event.preventDefault();
    this.host.openDocument(link.dataset.path, link.dataset.exercise);
  }

  async #handleSubmit(event) {
    event.preventDefault();
    const { action } = event.target.dataset;
    const fields = Object.fromEntries(new FormData(event.target));
    const status = document.getElementById(`cs-${action}-status`);
    const handlers = { export: this.#export, import: this.#import, restore: this.#restore };
    status.textContent = _("Working…");
    try {
      await this.host.saveDocuments();
      status.textContent = (await handlers[action].call(this, fields)).message;
    } catch (error) {
      status.textContent = error.message;
    }
  }

  async #switchLanguage(language) {
    const status = document.getElementById("cs-language-status");
    const buttons = this.node.querySelectorAll("[data-language]");
    for (const button of buttons) button.disabled = true;
    status.textContent = _("Saving your work and switching the language…");
    try {
      await this.host.switchLanguage(language);
    } catch (error) {
      status.textContent = error.message;
      for (const button of buttons) button.disabled = false;
    }
  }

  async #export(fields) {
    const result = await this.host.performAction("export", fields);
    const href = URL.createObjectURL(new Blob([result.content], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href, download: result.file_name }).click();
    return result;
  }

  async #import({ file }) {
    const content = encodeBase64(new Uint8Array(await file.slice(0, MAX_IMPORT_BYTES).arrayBuffer()));
    const result = await this.host.performAction("import", { file_name: file.name, content });
    await Promise.all(result.changed_paths.map((path) => this.host.reloadDocument(path)));
    await this.refresh();
    return result;
  }

  async #restore(fields) {
    const result = await this.host.performAction("restore", fields);
    await this.host.reloadDocument(fields.path);
    await this.refresh();
    return result;
  }
}

/** `Uint8Array.toBase64` is missing from browsers that schools and offices still use. */
export function encodeBase64(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}
