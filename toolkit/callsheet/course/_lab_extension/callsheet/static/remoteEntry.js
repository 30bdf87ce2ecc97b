// A Module Federation container, written out so that the extension needs no build step.
// JupyterLab calls `init` with its shared packages, then `get` with the module that has the plugins.
(() => {
  const entryUrl = document.currentScript.src;
  let shareScope;

  async function loadSharedPackage(name) {
    const [provider] = Object.values(shareScope[name]);
    return (await provider.get())();
  }

  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB.callsheet = {
    init(scope) {
      shareScope = scope;
    },
    async get(modulePath) {
      const href = new URL("home.css", entryUrl);
      document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
      const { createPlugins } = await import(new URL(modulePath, entryUrl));
      const plugins = await createPlugins(loadSharedPackage);
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
