// Python workers, as the page sees them. One is started ahead of need, and becomes the next kernel.

import { createFileModel, encodeModel } from "./file_store.js";

// The next spare starts once every kernel has been idle this long, so that they do not compete.
const IDLE_DELAY_MILLISECONDS = 5000;

/** A worker that runs Pyodide, with a copy of the files in `store`. See python_runtime.js. */
class PythonWorker {
  worker = new Worker(new URL("python_worker.js", import.meta.url), { type: "module" });
  #store;
  #copiedModels = new Map();
  #pendingRequests = new Map();
  #nextRequestId = 0;

  /** `options` go to the worker's `load`. `onProgress` receives the downloaded fraction. */
  constructor(store, options, onProgress) {
    this.#store = store;
    this.worker.addEventListener("message", ({ data }) => {
      if (data.courseProgress) onProgress(data.courseProgress);
      if (data.courseFiles) this.#storeFiles(data.courseFiles);
      if (data.courseResponse) this.#settleRequest(data.courseResponse);
    });
    this.worker.addEventListener("error", (event) => this.#rejectRequests(event.message ?? "The worker did not load."));
    this.loaded = this.request("load", options);
  }

  /** Call the worker's method `name` with `parameters`. Requests are handled in order. */
  request(name, ...parameters) {
    const id = this.#nextRequestId++;
    this.worker.postMessage({ courseRequest: { id, name, parameters } });
    return new Promise((resolve, reject) => this.#pendingRequests.set(id, { resolve, reject }));
  }

  /** Send the files that have changed in the store since the last call. */
  sendFiles() {
    const { models } = this.#store;
    const files = [];
    for (const path of new Set([...this.#copiedModels.keys(), ...models.keys()])) {
      const model = models.get(path);
      if (model === this.#copiedModels.get(path) || model?.type === "directory") continue;
      files.push({ path, content: model && encodeModel(model), modifiedAt: Date.parse(model?.last_modified) });
      this.#recordCopy(path, model);
    }
    if (files.length) this.request("writeFiles", files).catch(console.warn);
  }

  /** Perform an action of the course home. Its changes are in the store when this resolves. */
  async performAction(action, fields) {
    await this.loaded;
    this.sendFiles();
    return this.request("performAction", action, fields);
  }

  #storeFiles(files) {
    const changes = new Map(
      files.map(({ path, content, modifiedAt }) => [path, content && createFileModel(path, content, modifiedAt)]),
    );
    for (const [path, model] of changes) this.#recordCopy(path, model);
    this.#store.write(changes, this);
  }

  #recordCopy(path, model) {
    if (model) this.#copiedModels.set(path, model);
    else this.#copiedModels.delete(path);
  }

  #settleRequest({ id, result, errorMessage }) {
    const { resolve, reject } = this.#pendingRequests.get(id);
    this.#pendingRequests.delete(id);
    if (errorMessage === undefined) resolve(result);
    else reject(new Error(errorMessage));
  }

  #rejectRequests(errorMessage) {
    for (const id of [...this.#pendingRequests.keys()]) this.#settleRequest({ id, errorMessage });
  }
}

/** Keeps one spare worker. It performs the home's actions until a notebook takes it as its kernel. */
export class PythonPool {
  #store;
  #options;
  #statusView;
  #spare = null;
  #deferredActions = [];
  #idleTimer;

  constructor(store, options, statusView) {
    this.#store = store;
    this.#options = options;
    this.#statusView = statusView;
  }

  get hasDeferredActions() {
    return this.#deferredActions.length > 0;
  }

  /** Return the spare worker, which is started if there is none. */
  getSpare() {
    if (this.#spare) return this.#spare;
    const python = new PythonWorker(this.#store, this.#options, (fraction) => this.#statusView.setProgress(fraction));
    this.#spare = python;
    python.loaded.catch(() => {
      if (this.#spare === python) this.#spare = null;
    });
    return python;
  }

  /** Remove the spare worker from the pool, and return it. */
  takeSpare() {
    const python = this.getSpare();
    this.cancelIdleWork();
    this.#spare = null;
    return python;
  }

  async performAction(action, fields) {
    const python = this.getSpare();
    this.#sendDeferredActions(python);
    await this.#statusView.trackStartup(python.loaded);
    return python.performAction(action, fields);
  }

  /** Perform an action whose result nobody waits for: before the next action, or when idle. */
  deferAction(action, fields) {
    this.#deferredActions.push([action, fields]);
    this.scheduleIdleWork();
  }

  /** Start the spare worker, with the modules that every notebook imports, and return it. */
  prepareSpare() {
    const python = this.getSpare();
    python.request("preloadModules").catch(console.warn);
    return python;
  }

  /** Prepare the spare worker and perform the deferred actions, unless a kernel is used first. */
  scheduleIdleWork() {
    this.cancelIdleWork();
    this.#idleTimer = setTimeout(() => this.#sendDeferredActions(this.prepareSpare()), IDLE_DELAY_MILLISECONDS);
  }

  cancelIdleWork() {
    clearTimeout(this.#idleTimer);
  }

  #sendDeferredActions(python) {
    for (const [action, fields] of this.#deferredActions.splice(0)) python.performAction(action, fields).catch(console.warn);
  }
}
