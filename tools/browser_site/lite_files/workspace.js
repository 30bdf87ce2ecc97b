// Create, upgrade and translate the stored workspace, and perform the course home's actions on it.

import { fetchWorkspace } from "./downloads.js";
import { createFileModel } from "./file_store.js";

const MANIFEST_PATH = ".callsheet/workspace.json";
// The digest of the notebooks that the workspace was last synchronized with.
const MATERIAL_DIGEST_PATH = ".callsheet/browser/material.json";
// `{inputs, html, language}`: the home as Python last rendered it.
const HOME_CACHE_PATH = ".callsheet/browser/home.json";
export const HOME_INPUT_PATTERN = /^\.callsheet\/(progress\/|[^/]+\.json$)/;

/** Return the language of the workspace in `store`, or `undefined` on a first visit. */
export function readLanguage(store) {
  return store.readJson(MANIFEST_PATH)?.language;
}

/** The workspace in `store`, for the build that `site` describes. `pool` runs its Python. */
export class Workspace {
  constructor(store, pool, site, language) {
    this.store = store;
    this.pool = pool;
    this.site = site;
    this.language = language;
  }

  /** Bring the workspace up to date. Only a new build, a lost file or another language needs Python. */
  async open() {
    const { store, site, language } = this;
    if (store.models.size === 0) await this.#create();
    const manifest = store.readJson(MANIFEST_PATH);
    const isComplete = manifest?.files && Object.keys(manifest.files).every((path) => store.models.has(path));
    if (!isComplete || manifest.language !== language || store.readJson(MATERIAL_DIGEST_PATH) !== site.materialDigest) {
      await this.pool.performAction("language", { language });
      store.writeJson(MATERIAL_DIGEST_PATH, site.materialDigest);
    } else if (Object.keys(manifest.upgraded).length) {
      // The home announces an upgrade for one visit.
      store.writeJson(MANIFEST_PATH, { ...manifest, upgraded: {} });
    }
  }

  /** Return the home's latest HTML, which may be out of date, without waiting for Python. */
  getCachedHome() {
    const cache = this.store.readJson(HOME_CACHE_PATH);
    return cache?.language === this.language ? cache.html : undefined;
  }

  async performAction(action, fields) {
    if (action === "visit") return this.pool.deferAction(action, fields);
    if (action !== "render") return this.pool.performAction(action, fields);
    const inputs = this.#describeHomeInputs();
    const cache = this.store.readJson(HOME_CACHE_PATH);
    if (cache?.inputs === inputs && !this.pool.hasDeferredActions) return { html: cache.html };
    const { html } = await this.pool.performAction(action, fields);
    this.store.writeJson(HOME_CACHE_PATH, { inputs, html, language: readLanguage(this.store) });
    return { html };
  }

  /** The build has run Python's `sync` on an empty directory, and rendered its home. */
  async #create() {
    const { files, html } = await fetchWorkspace(this.site.editions[this.language].workspaceUrl);
    if (this.store.models.size) return; // Another tab was faster.
    const id = crypto.randomUUID().replaceAll("-", "").slice(-16);
    files[MANIFEST_PATH] = JSON.stringify({ ...JSON.parse(files[MANIFEST_PATH]), id });
    files[MATERIAL_DIGEST_PATH] = JSON.stringify(this.site.materialDigest);
    this.store.write(new Map(Object.entries(files).map(([path, content]) => [path, createFileModel(path, content)])));
    this.store.writeJson(HOME_CACHE_PATH, { inputs: this.#describeHomeInputs(), html, language: this.language });
  }

  #describeHomeInputs() {
    const models = [...this.store.models.values()].filter(({ path }) => HOME_INPUT_PATTERN.test(path));
    const versions = models.map(({ path, last_modified }) => `${path} ${last_modified}`).sort();
    return [this.site.python.digest, this.language, ...versions].join("\n");
  }
}
