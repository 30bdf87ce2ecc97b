// The review form. It collects and stores answers; every rule, sum and verdict comes from Python.

import { sendRequest, startup } from "./backend.js";
import { createCards, createControl, createElement, downloadText, getElement, getNoteField, showText, syncChildren } from "./controls.js";
import { _, fillPlaceholders, getChecklist, joinSentences, language, settings, startLanguageSwitch } from "./language.js";
import { buildProvisionalCards, saveLayout } from "./layout.js";
import { ReviewStore } from "./reviews.js";
import { SourceStore, createSourcePanel } from "./sources.js";

const TYPING_DELAY_MS = 120;
const RETRY_DELAY_MS = 1500;
const getVerdictLabels = () => ({ ready: _("✓ Ready"), gaps: _("? Gaps"), blocked: _("✕ Blocked"), none: _("No verdict") });
const getStatusLabels = () => ({
  observed: _("✓ Observed"), enforced: _("✓ Enforced"), told: _("✓ Told"), open: _("? Open"),
  should_fix: _("! Should fix"), blocks: _("✕ Blocks"), not_applicable: _("Does not apply"),
});
const getPendingPasteMessage = () => _("What you pasted is not in the review yet. Press “Add to the review”, or clear the box.");

const sourceStore = new SourceStore();
const store = new ReviewStore("callsheet-review", scheduleRefresh, (entries) =>
  listSourceIds(entries).forEach((id) => sourceStore.deleteSource(id)));
const samplePanel = getElement("sample-panel");
const controls = new Map();
const sourcePanels = new Map();
const pendingPastes = new Set();
let cards;
let sourceTranslations = new Map();
let shownReviewId = null;
let shownStartupState = startup.state;
let revision = 0;
let refreshTimer;
let pendingLoadCount = 0;
let unreadablePaste = "";
let sampleSize = null;

/** Return the result of `action` (`_form_actions.py`), or `{missing_sources}`. Throws a message. */
async function callAction(action, body, query = {}) {
  const { isOk, text } = await sendRequest(action, body, { ...query, lang: language });
  const result = await new Response(text).json().catch(() => undefined);
  if ((isOk && result !== undefined) || result?.missing_sources) return result;
  throw new Error(result?.detail ?? _("The form's program could not answer that."));
}

function listSourceIds(entries = store.entries) {
  const paths = Object.keys(entries).filter((path) => path.startsWith("source/"));
  return paths.sort((first, second) => entries[first] - entries[second]).map((path) => path.slice("source/".length));
}

/** Call `action` with the entries. After a restart, first give Python the sources that it lacks. */
async function callWithEntries(action, extraArguments = {}) {
  const pastedText = getElement("pasted").value.trim();
  if (action === "export" && startup.state !== "ready") throw new Error(describeStartup());
  if (action === "export" && pendingLoadCount) throw new Error(_("Reading what you added…"));
  if (action === "export" && pastedText && pastedText !== unreadablePaste) throw new Error(getPendingPasteMessage());
  const body = JSON.stringify({ entries: store.entries, ...extraArguments });
  let result = await callAction(action, body);
  if (!result.missing_sources) return result;
  for (const id of result.missing_sources) {
    const source = await sourceStore.getSource(id);
    if (!source) throw new Error(_("This browser lost something that you added. Remove it, and add it again."));
    await callAction("restore", JSON.stringify({ id, label: source.label, document: source.document }));
  }
  result = await callAction(action, body);
  if (result.missing_sources) throw new Error(_("This review is too large. Remove a document from it."));
  return result;
}

// The verdict, the report and the cards.

function scheduleRefresh(delay = TYPING_DELAY_MS) {
  revision += 1;
  document.body.dataset.state = "stale";
  if (shownReviewId !== store.id) resetPage();
  // The last verdict was for other answers. The style sheet hides the rest of it.
  Object.assign(getElement("verdict"), { className: "none", textContent: startup.state === "ready" ? _("Checking…") : _("No verdict") });
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(refreshView, controls.size ? delay : 0);
}

/** Clear everything that belongs to the review that was open before. */
function resetPage() {
  shownReviewId = store.id;
  clearControls();
  for (const id of ["pasted", "sample"]) getElement(id).value = "";
  showSample(null);
}

function clearControls() {
  controls.clear();
  sourcePanels.clear();
  sourceTranslations = new Map();
  getElement("steps").append(Object.assign(samplePanel, { hidden: true }));
  cards = createCards(getElement("questions"), getChecklist().groups);
  for (const id of ["load-problem", "export-problem"]) showText(getElement(id), "");
  getElement("load-status").textContent = listSourceIds().length ? "" : _("Have nothing? Go straight to the questions.");
  showVerdict(null, _("Loading…"), "");
}

function showLanguage() {
  getElement("name").placeholder = _("my feature");
  getElement("sample-preview").ariaLabel = _("What the model would read");
  getElement("report-panel").ariaLabel = _("The report");
  store.showLanguage();
  if (!shownReviewId) return;
  clearControls();
  scheduleRefresh();
  measureSample();
}

async function refreshView() {
  const requestedRevision = revision;
  try {
    await showSources();
    if (requestedRevision !== revision) return;
    if (startup.state !== "ready") return showProvisionalView();
    const view = await callWithEntries("evaluate");
    if (requestedRevision !== revision) return;
    if (JSON.stringify([...sourceTranslations]) !== JSON.stringify(Object.entries(view.translations))) {
      sourceTranslations = new Map(Object.entries(view.translations));
      sourcePanels.clear();
      await showSources();
      if (requestedRevision !== revision) return;
    }
    showView(view);
  } catch (error) {
    if (requestedRevision !== revision) return;
    showVerdict(null, error.message, "");
    document.body.dataset.state = "failed";
    refreshTimer = setTimeout(refreshView, RETRY_DELAY_MS);
  }
}

function showView(view) {
  // What is being read may have been added before these answers, which `confirmed/` would deny.
  for (const [path, value] of Object.entries(view.updates)) {
    if (path.startsWith("answer/")) store.setAnswer([path], value);
    else if (!(pendingLoadCount && path.startsWith("confirmed/"))) store.setEntry(path, value);
  }
  const defaultName = listSourceIds().length ? view.default_name : undefined;
  if (store.entries.default_name !== defaultName) store.setEntry("default_name", defaultName);
  getElement("name").placeholder = view.default_name;
  for (const [id, card] of Object.entries(view.cards)) showCard(cards[id], card);
  saveLayout(store, view);
  const pastedText = getElement("pasted").value.trim();
  if (pendingLoadCount) showVerdict(null, _("Reading what you added…"), "");
  else if (pastedText && pastedText !== unreadablePaste) showVerdict(null, getPendingPasteMessage(), "");
  else showVerdict(view.verdict, view.summary, view.report_html);
  document.body.dataset.state = pendingLoadCount ? "loading" : "current";
}

function showVerdict(verdict, summary, reportHtml) {
  getElement("verdict").className = verdict ?? "none";
  showText(getElement("verdict"), getVerdictLabels()[verdict ?? "none"]);
  showText(getElement("summary"), summary);
  // Python escaped the report, as it does the one that is downloaded.
  if (reportHtml) getElement("report").innerHTML = reportHtml;
  else getElement("report").replaceChildren(createElement("p", { className: "lead" }, joinSentences(_("No verdict."), summary)));
}

// While Python loads in the browser edition.

function showProvisionalView() {
  const provisionalCards = buildProvisionalCards(store, listSourceIds().length > 0);
  for (const [id, card] of Object.entries(provisionalCards)) showCard(cards[id], card);
  showVerdict(null, describeStartup(), "");
  document.body.dataset.state = startup.state;
}

function describeStartup() {
  if (startup.state === "failed") return _("The review's rules did not load. Check your connection, then reload.");
  if (startup.isStalled) return _("The rules are slow to load. Keep answering, or check your connection and reload.");
  if (startup.progress === 1) return _("Starting the rules… You can answer meanwhile.");
  // Steps of 10% keep a screen reader from announcing every chunk.
  return _("Loading the rules: {percent}%. You can answer meanwhile.", { percent: Math.floor(startup.progress * 10) * 10 });
}

function showStartup() {
  Object.assign(getElement("startup-progress"), { hidden: startup.state !== "loading", value: startup.progress * 0.9 });
  getElement("startup-problem").hidden = startup.state !== "failed";
  getElement("startup-detail").textContent = startup.detail;
  if (startup.state !== "ready") showVerdict(null, describeStartup(), "");
  if (startup.state !== shownStartupState) scheduleRefresh(0);
  shownStartupState = startup.state;
}

// Cards and their controls.

function showCard(card, view) {
  const isAsked = view.controls.some((control) => !control.key.startsWith("notes.") || control.value);
  card.element.dataset.status = view.status;
  card.element.classList.toggle("compact", !isAsked);
  card.element.hidden = view.status === "not_applicable" && !isAsked;
  card.status.textContent = getStatusLabels()[view.status] ?? "";
  for (const part of ["facts", "results"]) card[part].replaceChildren(...view[part].map((text) => createElement("p", {}, text)));
  card.problems.replaceChildren(...view.problems.map((text) => createElement("p", { className: "problem" }, text)));
  const elements = view.controls.map((control) => showControl(card, control));
  const sizeIndex = view.controls.findLastIndex((control) => control.key === "response_chars");
  if (sizeIndex >= 0) elements.splice(sizeIndex + 1, 0, Object.assign(samplePanel, { hidden: false }));
  syncChildren(card.controls, elements);
}

function showControl(card, view) {
  const id = `${card.question.id} ${view.paths[0]}`;
  if (!controls.has(id)) {
    const storeValue = (value) => {
      store.setAnswer(controls.get(id).view.paths, value);
      scheduleRefresh();
    };
    const field = getChecklist().fields[view.key] ?? getNoteField();
    controls.set(id, view.confirmed_value ? createConfirmation() : createControl(view.key, field, storeValue));
  }
  const control = Object.assign(controls.get(id), { view });
  control.update(view);
  return control.element;
}

function createConfirmation() {
  const message = createElement("p");
  const button = createElement("button", { type: "button" }, _("My answers hold for these writes too"));
  const control = {
    element: createElement("div", { className: "control message" }, message, button),
    update: (view) => showText(message, view.message),
  };
  button.addEventListener("click", () => setEntries([[control.view.paths[0], control.view.confirmed_value]]));
  return control;
}

function setEntries(pairs) {
  for (const [path, value] of pairs) store.setEntry(path, value);
  scheduleRefresh();
}

// Pastes and uploads.

async function showSources() {
  const ids = listSourceIds();
  for (const id of ids.filter((id) => !sourcePanels.has(id))) {
    const lostSource = { id, title: _("Something that this browser lost"), calls: [], unreadable: [] };
    const source = (await sourceStore.getSource(id)) ?? lostSource;
    sourcePanels.set(id, sourcePanels.get(id) ?? createSourcePanel(source, { translations: sourceTranslations, setEntries, removeSource: () => removeSource(id) }));
  }
  const panels = listSourceIds().map((id) => sourcePanels.get(id)).filter(Boolean);
  for (const panel of panels) panel.update(store.entries);
  syncChildren(getElement("sources"), panels.map((panel) => panel.element));
}

function removeSource(id) {
  if (!confirm(_("Remove these calls from the review?"))) return;
  setEntries(Object.keys(store.entries).filter((path) => path.split("/")[1] === id).map((path) => [path, undefined]));
  sourceStore.deleteSource(id);
  showText(getElement("load-problem"), "");
  getElement("load-status").textContent = "";
  getElement("pasted").focus();
}

/** Record the writes that the answers so far were given for, which no refresh may have done yet. */
async function recordConfirmedWrites() {
  const reviewId = store.id;
  // A review that cannot be evaluated must still take a replacement for its input.
  const view = await callWithEntries("evaluate").catch(() => ({ updates: {} }));
  for (const [path, value] of Object.entries(view.updates)) {
    if (path.startsWith("confirmed/") && store.id === reviewId) store.setEntry(path, value);
  }
}

/** Add the calls in `content` to the review. Return "added", "unreadable" or "failed". */
async function addInput(content, label) {
  const reviewId = store.id;
  const isEvaluated = document.body.dataset.state === "current";
  pendingLoadCount += 1;
  scheduleRefresh();
  try {
    if (startup.state === "loading") getElement("load-status").textContent = _("This will be read as soon as the rules have loaded.");
    if (!isEvaluated) await recordConfirmedWrites();
    const body = new Blob([content]).slice(0, settings.max_input_bytes + 1); // Enough to be refused.
    const { sources, feature_name, error } = await callAction("load", body, { label });
    if (store.id !== reviewId) throw new Error(_("Another review was opened while this was being read. Add it again."));
    for (const source of sources) {
      await sourceStore.addSource(source).catch(() => store.reportProblem());
      const positions = listSourceIds().map((id) => store.entries[`source/${id}`]);
      store.setEntry(`source/${source.id}`, Math.max(0, ...positions) + 1);
    }
    if (feature_name && !store.entries.name) store.setAnswer(["name"], feature_name);
    const callCount = sources.reduce((total, source) => total + source.calls.length, 0);
    getElement("load-status").textContent = error ? "" : _("✓ Calls added: {callCount}. Paste more to add them to this review.", { callCount });
    showText(getElement("load-problem"), error);
    return error ? "unreadable" : "added";
  } catch (error) {
    getElement("load-status").textContent = "";
    showText(getElement("load-problem"), error.message);
    return "failed";
  } finally {
    pendingLoadCount -= 1;
    scheduleRefresh();
  }
}

async function addPastedText() {
  const box = getElement("pasted");
  const text = box.value;
  if (!text.trim() || text.trim() === unreadablePaste || pendingPastes.has(text)) return box.focus();
  const pasteNumber = (store.entries.paste_count ?? 0) + 1;
  store.setEntry("paste_count", pasteNumber);
  pendingPastes.add(text);
  const outcome = await addInput(text, fillPlaceholders(settings.paste_label, { paste_number: pasteNumber }));
  pendingPastes.delete(text);
  unreadablePaste = outcome === "unreadable" ? text.trim() : "";
  if (outcome === "added" && box.value === text) box.value = ""; // It may hold a secret.
}

// The sample response.

async function measureSample() {
  const text = getElement("sample").value;
  try {
    const sample = text.trim() ? await callAction("sample", JSON.stringify({ text })) : null;
    if (text === getElement("sample").value) showSample(sample);
  } catch (error) {
    getElement("sample-size").textContent = error.message;
  }
}

/** A size that a person typed is kept. A button offers to replace it. */
function showSample(sample) {
  getElement("sample-size").textContent = sample?.summary ?? "";
  showText(getElement("sample-preview"), sample?.preview ?? "");
  const size = sample && String(sample.character_count);
  const targets = [...controls.values()].filter(({ view, element }) => view.key === "response_chars" && element.isConnected);
  const buttons = (sample ? targets : []).flatMap((control) => {
    const typedSize = control.element.querySelector("input").value;
    if (targets.length === 1 && ["", sampleSize].includes(typedSize)) {
      control.setValue(size);
      sampleSize = size;
      return [];
    }
    const label = control.view.api ? _("Use this size for {api}", { api: control.view.api }) : _("Use this size instead");
    return createElement("button", { type: "button", onclick: () => control.setValue(size) }, label);
  });
  if (!sample) sampleSize = null;
  getElement("sample-actions").replaceChildren(...buttons);
}

// Exports.

async function exportReview(format) {
  try {
    const text = await callWithEntries("export", { format });
    downloadText(text, store.entries.name || getElement("name").placeholder, format === "yaml" ? ".yaml" : `-${_("review")}.${format}`);
    showText(getElement("export-problem"), "");
  } catch (error) {
    showText(getElement("export-problem"), error.message);
  }
}

getElement("add").addEventListener("click", addPastedText);
getElement("pasted").addEventListener("input", () => scheduleRefresh());
getElement("file").addEventListener("change", async ({ target }) => {
  for (const file of [...target.files]) await addInput(file, file.name);
  target.value = ""; // The same file can then be chosen again.
});
getElement("sample").addEventListener("input", measureSample);
getElement("questions").addEventListener("focusout", ({ target }) => target.matches("textarea, .name input") && scheduleRefresh());
getElement("show-report").addEventListener("click", () => {
  getElement("report-panel").focus({ preventScroll: true });
  getElement("report-panel").scrollIntoView();
});
getElement("print").addEventListener("click", () => refreshView().then(() => print()));
for (const button of document.querySelectorAll("[data-export]")) {
  button.addEventListener("click", () => exportReview(button.dataset.export));
}
addEventListener("beforeunload", (event) => pendingLoadCount && event.preventDefault());
getElement("script-problem")?.remove();
startLanguageSwitch(showLanguage);
store.start();
if (settings.python) {
  startup.addEventListener("change", showStartup);
  showStartup();
}
