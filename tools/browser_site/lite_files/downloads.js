// Download the site's own files, in the page or in a worker.

/** Return `response`, or throw if its status is not 2xx. */
export function requireSuccess(response) {
  if (!response.ok) throw new Error(`${response.url} returned status ${response.status}.`);
  return response;
}

export async function fetchText(url) {
  return requireSuccess(await fetch(url)).text();
}

/** Return a new workspace: its home's `html`, and its `files` as strings or `Uint8Array`s by path. */
export async function fetchWorkspace(url) {
  return JSON.parse(await fetchText(url), (key, value) => (Array.isArray(value) ? Uint8Array.from(value) : value));
}
