// Sends the form's actions to Python in a web worker. It replaces the desktop form's `backend.js`.

import { _, settings } from "./language.js";

const STALL_TIMEOUT_MS = 45_000;

/**
 * `state` is "loading", "ready" or "failed". A `change` event reports each update. While loading,
 * `progress` is from 0 to 1, and `isStalled` is set if nothing has happened for a long time.
 */
export const startup = Object.assign(new EventTarget(), { state: "loading", progress: 0, isStalled: false, detail: "" });

const pendingRequests = new Map();
let nextRequestId = 0;
let completedRequestCount = 0;
let stallTimer;
let worker;

/** Return `{isOk, text}` for `action`, or reject with a message to display. It waits for Python. */
export async function sendRequest(action, body, query) {
  const bytes = await new Blob([body]).arrayBuffer();
  if (startup.state === "failed") throw createUnavailableError();
  const id = nextRequestId++;
  return new Promise((resolve, reject) => {
    pendingRequests.set(id, { resolve, reject });
    worker.postMessage({ type: "request", id, action, bytes, query }, [bytes]);
  });
}

function createUnavailableError() {
  return new Error(_("The review's rules are not running, so this could not be done."));
}

function updateStartup(changes) {
  Object.assign(startup, { isStalled: false }, changes);
  clearTimeout(stallTimer);
  if (startup.state === "loading" && !startup.isStalled) {
    stallTimer = setTimeout(() => updateStartup({ isStalled: true }), STALL_TIMEOUT_MS);
  }
  startup.dispatchEvent(new Event("change"));
}

/** End the worker and its requests. One that had started is replaced, since the page has all state. */
function handleFailure(detail) {
  worker?.terminate();
  for (const { reject } of pendingRequests.values()) reject(createUnavailableError());
  pendingRequests.clear();
  if (startup.state === "ready" && completedRequestCount) startWorker();
  else updateStartup({ state: "failed", detail });
}

function handleMessage({ data }) {
  if (data.type === "progress" && startup.state === "loading") updateStartup({ progress: data.progress });
  if (data.type === "ready") updateStartup({ state: "ready" });
  if (data.type === "failure") handleFailure(data.detail);
  if (data.type === "response") {
    completedRequestCount += 1;
    pendingRequests.get(data.id).resolve(data);
    pendingRequests.delete(data.id);
  }
}

/** A worker from a blob inherits the page's Content-Security-Policy. One from a URL would have none. */
function startWorker() {
  completedRequestCount = 0;
  updateStartup({ state: "loading", progress: 0 });
  const source = `import ${JSON.stringify(new URL("worker.js", import.meta.url))};`;
  try {
    worker = new Worker(URL.createObjectURL(new Blob([source], { type: "text/javascript" })), { type: "module" });
  } catch (error) {
    return handleFailure(error.message);
  }
  worker.addEventListener("message", handleMessage);
  worker.addEventListener("error", (event) => handleFailure(event.message ?? "worker.js"));
  const indexUrl = new URL(settings.python.indexUrl, location.href).href;
  worker.postMessage({ type: "load", ...settings.python, indexUrl });
}

startWorker();
