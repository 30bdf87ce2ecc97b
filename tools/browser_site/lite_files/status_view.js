// What the page says outside JupyterLab: loading progress, a failed start, and a storage failure.

import { _ } from "./messages.js";

/** Controls the elements of index.html.jinja. */
export class StatusView {
  #panel = document.getElementById("cs-status");
  #message = document.getElementById("cs-status-message");
  #progress = this.#panel.querySelector("progress");
  #reloadButton = this.#panel.querySelector("button");
  #startupCount = 0;
  #isApplicationShown = false;

  constructor() {
    this.#reloadButton.addEventListener("click", () => location.reload());
    // JupyterLab only logs a script that fails to load, and would leave the progress bar up.
    const reportScript = ({ target }) => {
      if (target.tagName === "SCRIPT" && !this.#isApplicationShown) this.showError(`${target.src} did not load.`);
    };
    addEventListener("error", reportScript, { capture: true });
  }

  showLoading() {
    this.#message.textContent = _("Loading the course…");
    this.#reloadButton.textContent = _("Reload");
  }

  /** Show the downloaded `fraction` of Python. Once it is complete, the bar is indeterminate. */
  setProgress(fraction) {
    if (fraction < 1) this.#progress.value = fraction;
    else this.#progress.removeAttribute("value");
  }

  /** Uncover JupyterLab. From now on the panel is small, and appears only while Python starts. */
  showApplication() {
    this.#isApplicationShown = true;
    this.#panel.classList.add("cs-is-compact");
    this.#update();
  }

  /** Show progress until the promise `startup` resolves, or its error if it rejects. */
  async trackStartup(startup) {
    this.#startupCount++;
    queueMicrotask(() => this.#update());
    try {
      await startup;
    } catch (error) {
      this.showError(error);
      throw error;
    } finally {
      this.#startupCount--;
      this.#update();
    }
  }

  showError(error) {
    console.error(error);
    this.#panel.hidden = this.#reloadButton.hidden = false;
    this.#progress.hidden = true;
    this.#message.textContent = _(
      "The course could not start. Check your connection, then reload. Your saved work is safe. ({reason})",
      { reason: String(error.message ?? error).trim().split("\n").at(-1) },
    );
  }

  /** While `store` cannot save, say so, with a button that calls `onExport`. */
  watchStorage(store, onExport) {
    const warning = document.getElementById("cs-storage-warning");
    const button = warning.querySelector("button");
    button.textContent = _("Export progress");
    button.addEventListener("click", onExport);
    const update = () => {
      warning.hidden = !store.storageError;
      warning.querySelector("p").textContent =
        store.storageError?.name === "QuotaExceededError"
          ? _("This browser's storage is full, so your latest work is not saved. Export your progress before you close or reload this page, and import that file next time.")
          : _("This browser does not let the course store anything, so your work is not saved. Export your progress before you close or reload this page, and import that file next time.");
      document.body.style.setProperty("--cs-warning-height", `${warning.offsetHeight}px`);
      dispatchEvent(new Event("resize"));
    };
    store.addEventListener("statuschange", update);
    new ResizeObserver(update).observe(warning);
    update();
  }

  #update() {
    if (!this.#isApplicationShown || !this.#reloadButton.hidden) return;
    this.#panel.hidden = this.#startupCount === 0;
    this.#message.textContent = _("Starting Python… You can read while you wait.");
  }
}
