// Start the page: open the stored workspace, then load Python and JupyterLab side by side.

import { FileStore } from "./file_store.js";
import { addMessages } from "./messages.js";
import { PythonPool } from "./python_pool.js";
import { StatusView } from "./status_view.js";
import { readLanguage, Workspace } from "./workspace.js";

/** What browser_plugins.js needs: `workspace`, `workspaceOpened`, `statusView` and `opensFile`. */
export const session = {};

/** Start the build that `site` describes. Its URLs are relative to `rootUrl`. */
export async function startSite(site, rootUrl) {
  const statusView = new StatusView();
  try {
    site = resolveUrls(site, rootUrl);
    adaptPlatform();
    const parameters = new URLSearchParams(location.search);
    const store = new FileStore();
    await store.open(`Callsheet workspace ${rootUrl.pathname}`);
    const language = selectLanguage(site, [parameters.get("lang"), readLanguage(store), ...navigator.languages]);
    const edition = site.editions[language];
    document.documentElement.lang = edition.languageTag;
    addMessages(edition.messages);
    statusView.showLoading();

    const workspaceUrls = Object.fromEntries(Object.entries(site.editions).map(([name, { workspaceUrl }]) => [name, workspaceUrl]));
    const pool = new PythonPool(store, { ...site.python, language, workspaceUrls }, statusView);
    const workspace = new Workspace(store, pool, site, language);
    const workspaceOpened = workspace.open();
    statusView.trackStartup(pool.prepareSpare().loaded).catch(() => {});
    Object.assign(session, { workspace, workspaceOpened, statusView, opensFile: parameters.has("path") });
    loadJupyterLab(site, edition.locale);
    await workspaceOpened;
  } catch (error) {
    statusView.showError(error);
  }
}

/** Return the language of the first of `tags` that `site` has an edition for. */
function selectLanguage(site, tags) {
  const languages = tags.map((tag) => tag?.toLowerCase().split(/[-_]/)[0]);
  return languages.find((language) => Object.hasOwn(site.editions, language)) ?? "en";
}

/** Return a copy of `site` in which each `./…` value of a `…Url` key is an absolute path. */
function resolveUrls(site, rootUrl) {
  const resolveUrl = (key, value) =>
    key.endsWith("Url") && value.startsWith("./") ? new URL(value, rootUrl).pathname : value;
  return JSON.parse(JSON.stringify(site), resolveUrl);
}

function adaptPlatform() {
  // anywidget and the kernel call this function, which exists only in a secure context.
  crypto.randomUUID ??= () =>
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replaceAll("x", () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16));
  // On a host that isolates the page, the kernel would expect another kind of worker.
  Object.defineProperty(globalThis, "crossOriginIsolated", { value: false });
}

function loadJupyterLab({ jupyterConfig, bundleUrl }, locale) {
  jupyterConfig.settingsOverrides["@jupyterlab/translation-extension:plugin"] = { locale };
  document.getElementById("jupyter-config-data").textContent = JSON.stringify(jupyterConfig);
  document.head.append(Object.assign(document.createElement("script"), { src: bundleUrl }));
}
