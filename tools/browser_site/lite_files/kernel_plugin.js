// JupyterLite's Pyodide kernel, in a worker that python_pool.js has already started.

import { _ } from "./messages.js";

const INTERRUPT_TIMEOUT_MILLISECONDS = 1000;

export async function createKernelPlugin(loadPackage, { workspace: { pool, site }, statusView }) {
  const packageNames = ["@jupyterlab/apputils", "@jupyterlite/services", "@jupyterlite/pyodide-kernel"];
  const [apputils, liteServices, { PyodideKernel }] = await Promise.all(packageNames.map(loadPackage));

  class CourseKernel extends PyodideKernel {
    constructor(options) {
      super(options);
      this.python = options.python;
      this.findNotebookPath = options.findNotebookPath;
    }

    initWorker({ python, location }) {
      python.request("becomeKernel", location).catch(console.warn);
      return python.worker;
    }

    async handleMessage(message) {
      pool.cancelIdleWork();
      this.python.sendFiles();
      this.python.request("setNotebookPath", this.findNotebookPath() ?? "");
      await super.handleMessage(message);
      this.python.request("reportFiles");
      pool.scheduleIdleWork();
    }
  }

  function createKernel(app, options) {
    const kernel = new CourseKernel({
      ...options,
      python: pool.takeSpare(),
      findNotebookPath: () => [...app.serviceManager.sessions.running()].find(({ kernel }) => kernel?.id === options.id)?.path,
      pyodideUrl: new URL("python_runtime.js", import.meta.url).href,
      loadPyodideOptions: { packages: site.python.packages },
      disablePyPIFallback: true,
      mountDrive: false,
    });
    const disposal = new Promise((resolve) => kernel.disposed.connect(resolve));
    const ready = kernel.ready.catch((reason) => kernel.isDisposed || Promise.reject(reason));
    statusView.trackStartup(Promise.race([kernel.python.loaded.then(() => ready), disposal])).catch(() => {});
    return kernel;
  }

  /** Without shared memory, nothing can interrupt a worker. */
  function offerRestart(app) {
    const sessionContext = app.shell.currentWidget?.sessionContext;
    setTimeout(() => {
      if (sessionContext?.session?.kernel?.status !== "busy") return;
      const actions = [{ label: _("Restart Python"), displayType: "accent", callback: () => sessionContext.restartKernel() }];
      const message = _("In the browser, only a restart stops a running cell. Your answers stay.");
      apputils.Notification.warning(message, { actions, autoClose: false });
    }, INTERRUPT_TIMEOUT_MILLISECONDS);
  }

  function activate(app, kernelSpecs) {
    const spec = { name: "python3", display_name: "Python", language: "python", argv: [], resources: {} };
    kernelSpecs.register({ spec, create: async (options) => createKernel(app, options) });
    app.commands.commandExecuted.connect((commands, { id }) => id === "notebook:interrupt-kernel" && offerRestart(app));
  }

  return { id: "callsheet:kernel", autoStart: true, requires: [liteServices.IKernelSpecs], activate };
}
