// The offline checklist. It collects typed answers and lists the open questions, with no verdict.

import { createCards, createControl, createElement, downloadText, getElement, getNoteField, showText, withholdSecrets } from "./controls.js";
import { _, getChecklist, joinSentences, settings, startLanguageSwitch } from "./language.js";
import { ReviewStore } from "./reviews.js";

const FREE_TEXT_STORAGE_KEY = "callsheet-checklist";

const store = new ReviewStore("callsheet-offline-review", showAnswers);
const getValue = (key) => store.entries[`answer/${key}`] ?? null;
const getField = (key) => getChecklist().fields[key] ?? getNoteField();
let cards;

function showLanguage() {
  cards = createCards(getElement("questions"), getChecklist().groups);
  for (const [id, card] of Object.entries(cards)) {
    card.controlsByKey = new Map();
    for (const key of [...settings.keys_by_question[id], `notes.${id}`]) {
      const control = createControl(key, getField(key), (value) => {
        store.setAnswer([`answer/${key}`], value);
        showAnswers();
      });
      card.controlsByKey.set(key, control);
      card.controls.append(control.element);
    }
  }
  getElement("name").placeholder = _("my feature");
  getElement("action-status").textContent = "";
  store.showLanguage();
  showAnswers();
}

/**
 * Return the numeral in `text`, or null unless the review is sure to read it as one number of the
 * unit that `patternKey` names. 1.000 is refused, since its point may separate thousands.
 */
function findNumeral(text, patternKey) {
  const normalized = text.normalize("NFKC").replaceAll("。", ".").toLowerCase().trim().replace(/\s+/g, " ");
  const [, prefix, numeral, suffix] = normalized.match(`^${settings.quantity_pattern}$`) ?? [];
  const isNumber = /^((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?|[一二两三四五六七八九]) ?[十百千]?[万亿]?$/.test(numeral);
  const hasValidUnit = new RegExp(`^(?:${settings.unit_patterns[patternKey]})$`).test(`${prefix} ${suffix}`.trim());
  return isNumber && hasValidUnit && !/^[1-9]\d{0,2}\.\d{3}$/.test(numeral) ? numeral : null;
}

function isInvalid(key) {
  const { kind } = getField(key);
  const value = getValue(key);
  if (value === null) return false;
  if (kind === "quantity") return !value.every((row) => findNumeral(row.amount, `${key}/${row.unit}`));
  return kind === "number" && !findNumeral(value, key);
}

/** Return whether each key that applies is required. */
function getAskedKeys() {
  const keys = { ...settings.asked_keys };
  const conditions = settings.conditions.filter(({ key, value }) => {
    const answer = getValue(key);
    if (!Array.isArray(answer)) return answer === value;
    return answer.length ? answer.some((row) => row.unit === value) : value === "none";
  });
  for (const { added } of conditions) Object.assign(keys, added);
  for (const key of conditions.flatMap(({ removed }) => removed)) delete keys[key];
  return keys;
}

function describeValue(key) {
  const [field, value] = [getField(key), getValue(key)];
  const getLabel = (pairs, option) => new Map(pairs).get(option);
  if (field.kind === "choice") return getLabel(field.options, value);
  if (!Array.isArray(value)) return field.unit && /[\d十百千万亿]$/.test(value.normalize("NFKC").trim()) ? `${value} ${field.unit}` : value;
  const parts = value.map((item) => (item.unit ? `${findNumeral(item.amount, `${key}/${item.unit}`)} ${getLabel(field.units, item.unit)}` : getLabel(field.options, item)));
  return parts.join(_("; ")) || field.none;
}

function showAnswers() {
  const askedKeys = getAskedKeys();
  const isOpen = (key) => isInvalid(key) || (askedKeys[key] && getValue(key) === null);
  const [openQuestions, printedRows] = [[], []];
  for (const card of Object.values(cards)) {
    const keys = [...card.controlsByKey.keys()];
    for (const [key, control] of card.controlsByKey) {
      const [value, isNote] = [getValue(key), key.startsWith("notes.")];
      const message = isInvalid(key) ? _("Write one number in digits, such as 2500 or 2.5, in the unit beside it.") : "";
      control.update({ value, is_optional: askedKeys[key] === false, is_invalid: isInvalid(key), message });
      control.element.hidden = !(isNote || key in askedKeys || value !== null);
      if (!isOpen(key) && value === null) continue;
      const answer = isOpen(key) ? createElement("b", {}, _("Open")) : describeValue(key);
      const label = isNote ? _("Note on “{question}”", { question: card.question.text }) : getField(key).label;
      printedRows.push(createElement("tr", {}, createElement("th", { scope: "row" }, label), createElement("td", {}, answer)));
    }
    const openKeys = keys.filter(isOpen);
    if (openKeys.length) openQuestions.push(joinSentences(...openKeys.map((key) => getField(key).label)));
    card.element.hidden = !keys.some((key) => key in askedKeys || getValue(key) !== null);
    card.element.dataset.status = openKeys.length ? "open" : keys.some((key) => key in askedKeys) ? "told" : "";
    card.status.textContent = { open: _("? Open"), told: _("✓ Told") }[card.element.dataset.status] ?? "";
  }
  const name = store.entries.name?.trim() || _("our agent feature");
  showText(getElement("progress"), _("Open questions: {count}", { count: openQuestions.length }));
  showText(getElement("printed-title"), _("Checklist for {name}. Open questions: {count}", { name, count: openQuestions.length }));
  getElement("printed-rows").replaceChildren(...printedRows);
  getElement("message").value = !openQuestions.length ? _("Nothing is left to ask.") : [
    _("Hello. I am reviewing {name} before it ships. Could you answer these? “We have not decided” is a useful answer too.", { name }),
    openQuestions.map((text, index) => `${index + 1}. ${text}`).join("\n"),
    _("If you have a contract, an OpenAPI document, a Postman collection or curl commands for it, please send those as well, with every key and password removed. Thank you."),
  ].join("\n\n");
}

/** Return the answers as a contract, which the review form and `callsheet review` read. */
function buildContract() {
  const review = { notes: {} };
  for (const key of Object.values(cards).flatMap((card) => [...card.controlsByKey.keys()])) {
    const [field, value] = [getField(key), getValue(key)];
    if (value === null) continue;
    if (field.kind === "note") review.notes[key.slice("notes.".length)] = withholdSecrets(value);
    else if (field.kind === "name") review[key] = withholdSecrets(value);
    else if (field.kind !== "quantity") review[key] = value;
    else review[key] = value.map((row) => findNumeral(row.amount, `${key}/${row.unit}`) + (field.is_repeatable ? "/" : " ") + row.unit).join(", ") || "none";
  }
  return { name: withholdSecrets(store.entries.name?.trim() || "my feature"), review };
}

/** An earlier version of this page stored free text. It becomes the notes of a review. */
function importFreeTextAnswers() {
  const { answers } = JSON.parse(localStorage.getItem(FREE_TEXT_STORAGE_KEY)) ?? {};
  if (!answers) return;
  if (Object.keys(store.entries).length) store.createReview();
  for (const [id, text] of Object.entries(answers)) {
    if (text) store.setAnswer([id === "feature" ? "name" : `answer/notes.${id}`], text);
  }
  if (!store.hasUnsavedEntries) localStorage.removeItem(FREE_TEXT_STORAGE_KEY);
  showAnswers();
}

getElement("print").addEventListener("click", () => print());
getElement("save").addEventListener("click", () => {
  const invalidKey = Object.keys(getChecklist().fields).find(isInvalid);
  getElement("action-status").textContent = invalidKey ? _("Correct the answer to “{label}” first.", { label: getField(invalidKey).label }) : "";
  if (!invalidKey) downloadText(JSON.stringify(buildContract(), null, 2), buildContract().name, ".json");
});
getElement("copy").addEventListener("click", async () => {
  getElement("message").select();
  getElement("action-status").textContent = await navigator.clipboard
    .writeText(getElement("message").value)
    .then(() => _("Copied."), () => _("It is selected: copy it with the keyboard."));
});
startLanguageSwitch(showLanguage);
store.start();
importFreeTextAnswers();
