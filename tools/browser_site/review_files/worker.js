// The web worker in which Pyodide runs the form's actions (`_form_actions.py`).

const PYTHON_SOURCE = `
from callsheet.checklist._form import ReviewForm
from callsheet.checklist._form_actions import run_action

form = ReviewForm()
form.evaluate_entries({})  # Fails here, and not at the first answer, if a package is missing.
lambda action, body, query: run_action(form, action, body.to_bytes(), query.to_py())
`;

const { promise: pythonFunction, resolve: setPythonFunction } = Promise.withResolvers();

function reportFailure(error) {
  postMessage({ type: "failure", detail: String(error?.message ?? error).trim().split("\n").at(-1) });
}

async function loadPython({ indexUrl, fileUrls, packages, downloadBytes }) {
  const getFileUrl = (url) => indexUrl + (fileUrls[url.slice(indexUrl.length)] ?? url.slice(indexUrl.length));
  const originalFetch = fetch;
  let byteCount = 0;
  // Pyodide only logs a failed download or instantiation, and then never settles.
  globalThis.fetch = async (url, options) => {
    const response = await originalFetch(getFileUrl(String(url)), options).catch(() => null);
    if (!response?.ok) {
      reportFailure(`${url}: ${response?.status ?? "no response"}`);
      throw new Error(`Could not download ${url}.`);
    }
    const write = (chunk) => postMessage({ type: "progress", progress: Math.min((byteCount += chunk.length) / downloadBytes, 1) });
    response.clone().body.pipeTo(new WritableStream({ write })).catch(reportFailure);
    return response;
  };
  const { instantiateStreaming } = WebAssembly;
  WebAssembly.instantiateStreaming = (...parameters) => {
    const instance = instantiateStreaming(...parameters);
    instance.catch(reportFailure);
    return instance;
  };
  const [{ loadPyodide }, { default: createPyodideModule }] = await Promise.all(
    ["pyodide.mjs", "pyodide.asm.mjs"].map((name) => import(getFileUrl(indexUrl + name))),
  );
  const pyodide = await loadPyodide({ indexURL: indexUrl, createPyodideModule, packages });
  globalThis.fetch = originalFetch;
  setPythonFunction(pyodide.runPython(PYTHON_SOURCE));
  postMessage({ type: "ready" });
}

async function handleRequest({ id, action, bytes, query }) {
  const runAction = await pythonFunction;
  try {
    const response = runAction(action, bytes, query);
    postMessage({ type: "response", id, isOk: response.status_code === 200, text: response.body });
    response.destroy();
  } catch (error) {
    if (error.name !== "PythonError") throw error; // Any other error leaves Pyodide unusable.
    console.error(error.message);
    postMessage({ type: "response", id, isOk: false, text: "" });
  }
}

addEventListener("message", ({ data }) => (data.type === "load" ? loadPython(data) : handleRequest(data)).catch(reportFailure));
