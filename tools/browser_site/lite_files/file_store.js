// The learner's workspace: Jupyter contents models by path, in memory and in IndexedDB.

import { encodeBase64 } from "./home.js";

const OBJECT_STORE_NAME = "files";
const textEncoder = new TextEncoder();
const strictDecoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * Reads come from memory, so the course keeps working when IndexedDB does not.
 *
 * Events: `change`, whose `detail` has `previousModels` by path and the `source` that was passed
 * to `write`; and `statuschange`, when `storageError` changes.
 */
export class FileStore extends EventTarget {
  models = new Map();
  /** Why the latest changes are only in memory, or `null`. */
  storageError = null;
  #unsavedPaths = new Set();
  #database;
  #channel;

  /** Open the database `name`. Tabs that use one `name` see each other's changes. */
  async open(name) {
    try {
      const request = indexedDB.open(name);
      request.onupgradeneeded = () => request.result.createObjectStore(OBJECT_STORE_NAME, { keyPath: "path" });
      const database = await waitForRequest(request);
      database.onversionchange = () => database.close();
      this.#channel = new BroadcastChannel(name);
      this.#channel.onmessage = ({ data: paths }) => this.#reload(database, paths).catch(console.warn);
      for (const model of await waitForRequest(getObjectStore(database).getAll())) this.models.set(model.path, model);
      this.#database = database;
    } catch (error) {
      this.#setStorageError(error);
    }
  }

  /** Apply `changes`, a map from path to model or to `null`, and store them in one transaction. */
  async write(changes, source = null) {
    for (const path of [...changes.keys()].filter((path) => changes.get(path))) {
      for (const parent of listParents(path)) {
        if (!this.models.has(parent)) changes.set(parent, createDirectoryModel(parent));
      }
    }
    for (const path of changes.keys()) this.#unsavedPaths.add(path);
    this.#apply(changes, source);
    await this.#persist();
  }

  /** Return the parsed JSON file at `path`, or `undefined` if it is absent or corrupt. */
  readJson(path) {
    try {
      return JSON.parse(strictDecoder.decode(encodeModel(this.models.get(path))));
    } catch {
      return undefined;
    }
  }

  writeJson(path, value) {
    return this.write(new Map([[path, createFileModel(path, JSON.stringify(value))]]));
  }

  /** Each write also retries the paths of earlier failed writes. */
  async #persist() {
    if (!this.#database) return;
    const savedModels = new Map([...this.#unsavedPaths].map((path) => [path, this.models.get(path)]));
    try {
      const objectStore = getObjectStore(this.#database, "readwrite");
      for (const [path, model] of savedModels) {
        if (model) objectStore.put(model);
        else objectStore.delete(path);
      }
      await commitTransaction(objectStore.transaction);
    } catch (error) {
      this.#setStorageError(error);
      return;
    }
    for (const [path, model] of savedModels) {
      if (this.models.get(path) === model) this.#unsavedPaths.delete(path);
    }
    this.#channel.postMessage([...savedModels.keys()]);
    this.#setStorageError(null);
  }

  async #reload(database, paths) {
    const objectStore = getObjectStore(database);
    const entries = await Promise.all(paths.map(async (path) => [path, await waitForRequest(objectStore.get(path))]));
    this.#apply(new Map(entries.filter(([path]) => !this.#unsavedPaths.has(path))), this.#channel);
  }

  #apply(changes, source) {
    const previousModels = new Map();
    for (const [path, model] of changes) {
      previousModels.set(path, this.models.get(path));
      if (model) this.models.set(path, model);
      else this.models.delete(path);
    }
    this.dispatchEvent(new CustomEvent("change", { detail: { previousModels, source } }));
  }

  #setStorageError(error) {
    if (error === this.storageError) return;
    this.storageError = error;
    this.dispatchEvent(new Event("statuschange"));
  }
}

/** Return the contents model of the file `path`. `content` is a string or a `Uint8Array`. */
export function createFileModel(path, content, modifiedAt = Date.now()) {
  const model = { ...createBaseModel(path, modifiedAt), type: "file", size: content.length };
  try {
    content = typeof content === "string" ? content : strictDecoder.decode(content);
  } catch {
    return { ...model, format: "base64", mimetype: "application/octet-stream", content: encodeBase64(content) };
  }
  if (path.endsWith(".ipynb")) {
    try {
      return { ...model, type: "notebook", format: "json", mimetype: "application/json", content: JSON.parse(content) };
    } catch {
      // A corrupt notebook is kept as text, so that Restore can back it up.
    }
  }
  return { ...model, format: "text", mimetype: "text/plain", content };
}

/** Return the bytes of the file `model`. */
export function encodeModel({ format, content }) {
  if (format === "base64") return Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
  return textEncoder.encode(format === "json" ? JSON.stringify(content) : content);
}

function createDirectoryModel(path) {
  return { ...createBaseModel(path, Date.now()), type: "directory", format: "json", mimetype: "", content: null, size: 0 };
}

function createBaseModel(path, modifiedAt) {
  const timestamp = new Date(modifiedAt).toISOString();
  return { name: path.split("/").at(-1), path, created: timestamp, last_modified: timestamp, writable: true };
}

function listParents(path) {
  const names = path.split("/").slice(0, -1);
  return names.map((name, index) => names.slice(0, index + 1).join("/"));
}

function getObjectStore(database, mode = "readonly") {
  return database.transaction(OBJECT_STORE_NAME, mode).objectStore(OBJECT_STORE_NAME);
}

function waitForRequest(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** Without an explicit commit, a reload aborts a transaction that awaits its own events. */
function commitTransaction(transaction) {
  return new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error ?? new Error("The transaction was aborted."));
    transaction.commit();
  });
}
