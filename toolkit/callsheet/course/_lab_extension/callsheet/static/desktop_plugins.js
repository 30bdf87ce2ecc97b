// The plugins of the desktop version, where a Jupyter server performs the home's actions.

import { _ } from "./messages.js";
import { createCoursePlugin } from "./plugin.js";

// A URL that names a file, such as a bookmark or a reloaded tab, opens that file and not the home.
const opensFile = location.pathname.includes("/tree/");

/** Return the plugins. `loadPackage(name)` resolves to one of JupyterLab's own packages. */
export async function createPlugins(loadPackage) {
  const [coreutils, services] = await Promise.all(["@jupyterlab/coreutils", "@jupyterlab/services"].map(loadPackage));

  async function performAction(action, fields) {
    const settings = services.ServerConnection.makeSettings();
    const url = coreutils.URLExt.join(settings.baseUrl, "callsheet", action);
    const init = { method: "POST", body: JSON.stringify(fields) };
    const response = await services.ServerConnection.makeRequest(url, init, settings).catch(() => null);
    if (!response?.ok && response?.status !== 400) {
      throw new Error(_("The course is not running. Start it again, then reload this page."));
    }
    const result = await response.json();
    if (!response.ok) throw new Error(result.message);
    return result;
  }

  return [await createCoursePlugin(loadPackage, { opensFile, performAction })];
}
