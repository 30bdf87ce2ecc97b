// The JupyterLite plugins: the course's own, on a drive and a kernel that need no server.

import { session } from "./boot.js";
import { createKernelPlugin } from "./kernel_plugin.js";
import { mergeExternalChanges } from "./notebook_changes.js";
import { createCoursePlugin } from "./plugin.js";
import { HOME_INPUT_PATTERN } from "./workspace.js";

const ANSWER_PATH_PATTERN = /^\.callsheet\/answers\//;

/** Return the plugins. `loadPackage(name)` resolves to one of JupyterLite's shared packages. */
export async function createPlugins(loadPackage) {
  const { workspace, opensFile } = session;
  const environment = {
    opensFile,
    getCachedHome: () => workspace.getCachedHome(),
    async performAction(action, fields) {
      const result = await workspace.performAction(action, fields);
      // The page is about to reload. Without storage, only its address remembers the language.
      if (action === "language") history.replaceState(history.state, "", `?lang=${fields.language}`);
      return result;
    },
  };
  return Promise.all([
    createCoursePlugin(loadPackage, environment),
    createDrivePlugin(loadPackage),
    createKernelPlugin(loadPackage, session),
    createPagePlugin(loadPackage),
  ]);
}

/** JupyterLite's own drive, with its files in the workspace's store. */
async function createDrivePlugin(loadPackage) {
  const packageNames = ["@jupyterlab/services", "@jupyterlite/services", "@jupyterlite/localforage"];
  const [services, liteServices, liteForage] = await Promise.all(packageNames.map(loadPackage));
  const { store, site } = session.workspace;

  class WorkspaceDrive extends liteServices.BrowserStorageDrive {
    /** Return the part of localForage's interface that the base class uses. */
    createDefaultStorage() {
      return {
        // JupyterLab changes the notebooks that it reads, and keeps using those that it saves.
        getItem: async (path) => structuredClone(store.models.get(path)) ?? null,
        setItem: (path, model) => store.write(new Map([[path, { ...JSON.parse(JSON.stringify(model)), path }]])),
        removeItem: (path) => store.write(new Map([[path, null]])),
        keys: async () => [...store.models.keys()],
        iterate: async (callback) => store.models.forEach(callback),
      };
    }

    /** A stored checkpoint would outlive an upgrade of its notebook, and use the quota. */
    createDefaultCheckpoints() {
      return this._localforage.createInstance({ name: "checkpoints", driver: "memoryStorageDriver" });
    }
  }

  return {
    id: "callsheet:drive",
    autoStart: true,
    provides: services.IDefaultDrive,
    requires: [liteForage.ILocalForage],
    async activate(app, { localforage }) {
      await session.workspaceOpened;
      const { baseUrl, settingsStorageDrivers } = site.jupyterConfig;
      return new WorkspaceDrive({ localforage, storageName: `JupyterLite Storage - ${baseUrl}`, storageDrivers: settingsStorageDrivers });
    },
  };
}

async function createPagePlugin(loadPackage) {
  const packageNames = ["@jupyterlab/application", "@jupyterlab/notebook"];
  const [application, notebook] = await Promise.all(packageNames.map(loadPackage));
  const { workspace, statusView } = session;

  async function activate(app, shell, notebooks) {
    mergeExternalChanges(workspace.store, notebooks);
    saveWhenHidden(notebooks);
    confirmLeavingUnsavedWork(workspace.store);
    app.restored.then(() => {
      statusView.showApplication();
      statusView.watchStorage(workspace.store, () => app.commands.execute("callsheet:show-export"));
      shell.currentChanged.connect(() => updateAddress(shell));
      updateAddress(shell);
      workspace.store.addEventListener("change", ({ detail: { previousModels } }) => {
        const changesHome = [...previousModels.keys()].some((path) => HOME_INPUT_PATTERN.test(path));
        if (changesHome) app.commands.execute("callsheet:refresh-home");
      });
    });
  }

  return { id: "callsheet:page", autoStart: true, requires: [application.ILabShell, notebook.INotebookTracker], activate };
}

/** A reload opens only the current document, so it starts one kernel and not one for each tab. */
function updateAddress(shell) {
  const { store, language } = session.workspace;
  const path = shell.currentWidget?.context?.path;
  const parameters = new URLSearchParams({ ...(path && { path }), ...(store.storageError && { lang: language }) });
  const url = Object.assign(new URL(location), { search: String(parameters).replaceAll("%2F", "/") });
  history.replaceState(history.state, "", url);
}

function saveWhenHidden(notebooks) {
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) return;
    notebooks.forEach(({ context }) => context.model.dirty && context.save().catch(console.warn));
  });
}

function confirmLeavingUnsavedWork(store) {
  addEventListener("beforeunload", (event) => {
    const hasAnswers = [...store.models.keys()].some((path) => ANSWER_PATH_PATTERN.test(path));
    if (store.storageError && hasAnswers) event.preventDefault();
  });
}
