// Inside a worker: load Pyodide, and answer the requests of python_pool.js.

import { fetchText, fetchWorkspace, requireSuccess } from "./downloads.js";
import { WorkspaceMirror } from "./workspace_mirror.js";

const ACTIONS_WITH_MATERIAL = ["language", "restore"];

let pyodide;
let bridge;
let mirror;
let editionUrls;
let previousRequest = Promise.resolve();

/** JupyterLite's kernel calls this in place of Pyodide's own function. */
export async function loadPyodide() {
  await previousRequest;
  return pyodide;
}

const methods = {
  async load({ indexUrl, coreVersion, digest, packages, downloadBytes, language, workspaceUrls }) {
    const indexURL = new URL(indexUrl, location).href;
    // Only the wheels have a digest in their names. A query keeps a cache from mixing two builds.
    const versionUrl = (url) => (url.endsWith(".whl") ? url : `${url}?${/\.(mjs|wasm)$/.test(url) ? coreVersion : digest}`);
    const onCount = (count) => postMessage({ courseProgress: count / downloadBytes });
    const { restoreFetch, failure } = interceptFetch(indexURL, versionUrl, onCount);
    const [runtime, { default: createPyodideModule }] = await Promise.all(
      ["pyodide.mjs", "pyodide.asm.mjs"].map((name) => import(versionUrl(indexURL + name))),
    );
    const options = { indexURL, createPyodideModule, packages, env: { CALLSHEET_LANG: language } };
    const loading = Promise.all([runtime.loadPyodide(options), fetchText(new URL("worker_bridge.py", import.meta.url))]);
    let bridgeSource;
    // After a failed download, Pyodide's own promise never settles.
    [pyodide, bridgeSource] = await Promise.race([loading, failure]);
    restoreFetch();
    const namespace = pyodide.toPy({});
    pyodide.runPython(bridgeSource, { globals: namespace, filename: "worker_bridge.py" });
    bridge = (name, ...parameters) => namespace.get(name)(...parameters);
    mirror = new WorkspaceMirror(pyodide.FS, bridge("create_workspace"), (files) => postMessage({ courseFiles: files }));
    editionUrls = workspaceUrls;
  },

  preloadModules: () => bridge("preload_modules"),
  writeFiles: (files) => mirror.applyChanges(files),
  reportFiles: () => mirror.reportChanges(),

  async performAction(action, fields) {
    if (ACTIONS_WITH_MATERIAL.includes(action)) await installMaterial();
    try {
      const { result, message } = JSON.parse(bridge("perform_json_action", action, JSON.stringify(fields)));
      if (!result) throw new Error(message);
      return result;
    } finally {
      mirror.reportChanges();
    }
  },

  becomeKernel(directory) {
    bridge("become_kernel", directory);
    mirror.reportOnRename();
  },

  setNotebookPath: (path) => bridge("set_notebook_path", path),
};

addEventListener("message", ({ data: { courseRequest } }) => {
  if (!courseRequest) return;
  const { id, name, parameters } = courseRequest;
  previousRequest = previousRequest
    .then(() => methods[name](...parameters))
    .then(
      (result) => postMessage({ courseResponse: { id, result } }),
      (error) => postMessage({ courseResponse: { id, errorMessage: error.message ?? String(error) } }),
    );
});

/** The package has only those of the shipped notebooks that lessons read. Add the rest. */
async function installMaterial() {
  for (const [language, url] of Object.entries(editionUrls)) {
    const directory = bridge("get_edition_directory", language);
    const { files } = await fetchWorkspace(url);
    for (const [path, content] of Object.entries(files)) mirror.writeFile(`${directory}/${path}`, content);
  }
}

/**
 * Make `fetch` pass each URL below `baseUrl` through `rewriteUrl`, and call `onCount` with the total
 * bytes of those responses. `failure` rejects if one of them fails, and `restoreFetch` undoes this.
 */
function interceptFetch(baseUrl, rewriteUrl, onCount) {
  const originalFetch = fetch;
  const { promise: failure, reject } = Promise.withResolvers();
  let byteCount = 0;
  globalThis.fetch = (url, options) => {
    if (!String(url).startsWith(baseUrl)) return originalFetch(url, options);
    const responsePromise = originalFetch(rewriteUrl(String(url)), options);
    const counter = new WritableStream({ write: (chunk) => onCount((byteCount += chunk.length)) });
    responsePromise.then((response) => requireSuccess(response).clone().body.pipeTo(counter)).catch(reject);
    return responsePromise;
  };
  return { failure, restoreFetch: () => (globalThis.fetch = originalFetch) };
}
