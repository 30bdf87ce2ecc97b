// The JupyterLab plugin: the home's tab, distinct tab titles, and saving on execution.

import { HomeView } from "./home.js";
import { _ } from "./messages.js";

const NARROW_WINDOW_QUERY = "(width < 760px)";
const SAVE_DELAY_MILLISECONDS = 500;
const NOTEBOOK_PATTERN = /^(notebooks|exercises|solutions)\/(\d\d)_\w+\.ipynb$/;

/**
 * Return the plugin. `loadPackage(name)` resolves to one of JupyterLab's own packages.
 *
 * The second argument is what differs between the desktop and the browser: `opensFile` says that
 * the URL names a document, `performAction(action, fields)` reaches Python, and the optional
 * `getCachedHome()` returns HTML to show until Python answers.
 */
export async function createCoursePlugin(loadPackage, { opensFile, performAction, getCachedHome }) {
  const [application, docmanager, notebook, rendermime, ui, widgets] = await Promise.all(
    [
      "@jupyterlab/application",
      "@jupyterlab/docmanager",
      "@jupyterlab/notebook",
      "@jupyterlab/rendermime",
      "@jupyterlab/ui-components",
      "@lumino/widgets",
    ].map(loadPackage),
  );

  function createHome(app, documentManager) {
    const findContext = (path) => documentManager.findWidget(path, null)?.context;
    const widget = new widgets.Widget();
    const view = new HomeView(widget.node, {
      performAction,
      async openDocument(path, exercise) {
        const panel = await app.commands.execute("docmanager:open", { path });
        if (exercise) await scrollToExercise(panel, exercise);
      },
      async saveDocuments() {
        const contexts = listContexts(app, documentManager).filter((context) => context.model.dirty);
        await Promise.all(contexts.map((context) => context.save()));
      },
      reloadDocument: (path) => findContext(path)?.revert(),
      switchLanguage: (language) =>
        rewriteOpenDocuments(app, documentManager, () => performAction("language", { language })),
      setTitle: (title) => (widget.title.label = title),
    });
    widget.id = "callsheet-home";
    widget.addClass("cs-home");
    widget.node.tabIndex = -1;
    widget.title.label = _("Course home");
    widget.title.icon = ui.homeIcon;
    widget.onAfterShow = () => view.refresh();
    widget.onAfterAttach = () => (getCachedHome ? view.show(getCachedHome()) : view.refresh());
    widget.onActivateRequest = async () => {
      if (!widget.node.contains(document.activeElement)) widget.node.focus();
      const focusContinue = () => document.activeElement === widget.node && widget.node.querySelector("#cs-continue")?.focus();
      focusContinue();
      await view.refresh();
      focusContinue();
    };
    return widget;
  }

  function activate(app, shell, documentManager, notebooks) {
    const home = createHome(app, documentManager);
    shell.add(home, "main", { activate: false });
    app.commands.addCommand("callsheet:refresh-home", { execute: () => home.isVisible && home.onAfterShow() });
    app.commands.addCommand("callsheet:show-export", {
      execute() {
        shell.activateById(home.id);
        home.node.querySelector("#cs-name")?.focus();
      },
    });
    // Restoring a saved layout removes the tabs that are not part of it.
    app.restored.then(() => {
      const current = shell.currentWidget;
      const [first] = shell.widgets("main");
      if (first !== home) shell.add(home, "main", { activate: false, mode: "tab-before", ref: first?.id });
      shell.activateById((opensFile && current?.id) || home.id);
      collapseSidebarsWhenNarrow(shell);
      shell.currentChanged.connect((_shell, { newValue }) => {
        const path = newValue?.context?.path;
        if (NOTEBOOK_PATTERN.test(path)) performAction("visit", { path }).catch(console.warn);
      });
    });
    labelNotebookTabs(ui.TabBarSvg.defaultRenderer);
    decodeLinkFragments(rendermime.RenderedHTMLCommon.prototype);
    notebooks.widgetAdded.connect((_tracker, panel) => serializeSaves(panel.context));
    keepPositionOnRunAll(notebook.NotebookActions);
    deferExecutionUntilReady(notebook.NotebookActions);
    saveOnExecution(notebook.NotebookActions, notebooks);
  }

  return {
    id: "callsheet:plugin",
    autoStart: true,
    requires: [application.ILabShell, docmanager.IDocumentManager, notebook.INotebookTracker],
    activate,
  };
}

function listContexts(app, documentManager) {
  const widgets = [...app.shell.widgets("main")];
  return [...new Set(widgets.map((widget) => documentManager.contextForWidget(widget)))].filter(Boolean);
}

/** Save every document, call `rewriteFiles`, and reload the page with the new files. */
async function rewriteOpenDocuments(app, documentManager, rewriteFiles) {
  const contexts = listContexts(app, documentManager);
  await Promise.all(contexts.map((context) => context.ready));
  // A running kernel would keep its language, and could change a notebook after it is saved.
  await app.serviceManager.sessions.shutdownAll();
  await Promise.all(contexts.filter((context) => context.model.dirty).map((context) => context.save()));
  await rewriteFiles();
  await Promise.allSettled(contexts.map((context) => context.revert()));
  // An unsaved document would make the browser ask before it reloads.
  for (const context of contexts) context.model.dirty = false;
  location.reload();
}

/** JupyterLab compares a link's percent-encoded fragment with headings, and misses Chinese ones. */
function decodeLinkFragments(rendererPrototype) {
  const { setFragment } = rendererPrototype;
  rendererPrototype.setFragment = function (fragment) {
    setFragment.call(this, decodeURIComponent(fragment));
  };
  document.addEventListener("click", (event) => {
    const link = event.target.closest?.(".jp-MarkdownViewer a[href^='#']");
    if (!link || event.defaultPrevented) return;
    event.preventDefault();
    const id = CSS.escape(decodeURIComponent(link.hash.slice(1)));
    link.closest(".jp-MarkdownViewer").querySelector(`[data-jupyter-id="${id}"]`)?.scrollIntoView();
  });
}

/** JupyterLab keeps a sidebar open at any width, even if no room is left for the document. */
function collapseSidebarsWhenNarrow(shell) {
  const query = matchMedia(NARROW_WINDOW_QUERY);
  const collapse = () => {
    if (!query.matches) return;
    shell.collapseLeft();
    shell.collapseRight();
  };
  query.addEventListener("change", collapse);
  collapse();
}

/** A lesson and its exercises share a file name. Setting `title.label` would rename the file. */
function labelNotebookTabs(renderer) {
  const renderLabel = renderer.renderLabel.bind(renderer);
  renderer.renderLabel = (data) => {
    const match = NOTEBOOK_PATTERN.exec(data.title.owner?.context?.path);
    if (!match) return renderLabel(data);
    const [, directory, number] = match;
    const labels = { notebooks: _("Lesson"), exercises: _("Exercises"), solutions: _("Solutions") };
    return renderLabel({ ...data, title: { label: `${number} ${labels[directory]}` } });
  };
}

/** If two saves overlap, JupyterLab takes the first for another program's and reports a conflict. */
function serializeSaves(context) {
  const save = context.save.bind(context);
  let previousSave = Promise.resolve();
  context.save = () => (previousSave = previousSave.then(save, save));
}

/** Run All would move to the last cell, away from what the learner is reading. */
function keepPositionOnRunAll(notebookActions) {
  notebookActions.runAll = (notebook, ...rest) => notebookActions.runCells(notebook, notebook.widgets, ...rest);
}

/** Until a notebook's kernel session exists, running a cell clears its output and executes nothing. */
function deferExecutionUntilReady(notebookActions) {
  for (const name of ["run", "runAll", "runAndAdvance"]) {
    const execute = notebookActions[name];
    notebookActions[name] = async (notebook, sessionContext, ...rest) => {
      if (sessionContext && !sessionContext.isReady) await sessionContext.ready;
      return execute(notebook, sessionContext, ...rest);
    };
  }
}

/** Save a notebook before one of its cells runs, and soon after, so that a stop loses nothing. */
function saveOnExecution(notebookActions, notebooks) {
  for (const [signal, delay] of [
    [notebookActions.executionScheduled, 0],
    [notebookActions.executed, SAVE_DELAY_MILLISECONDS],
  ]) {
    const timers = new WeakMap();
    signal.connect((_sender, { notebook }) => {
      const context = notebooks.find((panel) => panel.content === notebook)?.context;
      if (!context) return;
      clearTimeout(timers.get(context));
      const save = () => !context.isDisposed && context.model.dirty && context.save().catch(console.warn);
      timers.set(context, setTimeout(save, delay));
    });
  }
}

/** Scroll the notebook `panel` to the heading above the cell of `exercise`. */
async function scrollToExercise(panel, exercise) {
  await panel.context.ready;
  await panel.revealed;
  const cells = [...panel.content.model.cells];
  const index = cells.findIndex((cell) => cell.getMetadata("exercise") === exercise);
  if (index < 0) return;
  const isHeading = (cell) => cell.type === "markdown" && cell.sharedModel.source.startsWith("#");
  const headingIndex = Math.max(cells.slice(0, index).findLastIndex(isHeading), 0);
  panel.content.activeCellIndex = headingIndex;
  await panel.content.scrollToItem(headingIndex, "start");
}
