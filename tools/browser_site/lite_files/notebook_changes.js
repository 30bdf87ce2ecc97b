// Keep each open notebook in step with what another tab, or Python, stores for it.

/** When `store` changes under an open notebook of `notebooks`, update it, unless that loses an edit. */
export function mergeExternalChanges(store, notebooks) {
  store.addEventListener("change", ({ detail: { previousModels, source } }) => {
    if (!source) return; // This tab's own save.
    notebooks.forEach(({ context }) => {
      const [base, stored] = [previousModels.get(context.path), store.models.get(context.path)];
      if (!Array.isArray(stored?.content?.cells) || !Array.isArray(base?.content?.cells)) return;
      if (!context.isReady || base.last_modified !== context.contentsModel.last_modified) return;
      if (mergeSources(context.model, readSources(base), readSources(stored))) {
        // The next save would otherwise report a conflict. JupyterLab has no public method for this.
        context._updateContentsModel(stored);
      } else if (!context.model.dirty) {
        context.revert().catch(console.warn);
      }
    });
  });
}

/**
 * Apply each change from `baseSources` to `storedSources` to the notebook `model`, and return true.
 * Return false, with nothing applied, if cells were added, removed or moved, or both sides changed one.
 */
function mergeSources(model, baseSources, storedSources) {
  if (String([...baseSources.keys()]) !== String([...storedSources.keys()])) return false;
  const cells = new Map([...model.cells].map((cell) => [cell.id, cell.sharedModel]));
  const changes = [...storedSources].filter(([id, source]) => ![baseSources.get(id), cells.get(id)?.source].includes(source));
  if (changes.some(([id]) => cells.get(id)?.source !== baseSources.get(id))) return false;
  for (const [id, source] of changes) cells.get(id).setSource(source);
  return true;
}

/** Return the source of each cell by ID. Running the last cell appends an empty one, which is omitted. */
function readSources(contentsModel) {
  const sources = contentsModel.content.cells.map(({ id, source }) => [id, [source].flat().join("")]);
  return new Map(sources.slice(0, sources.findLastIndex(([, source]) => source) + 1));
}
