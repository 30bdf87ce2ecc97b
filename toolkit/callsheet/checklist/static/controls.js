// The question cards, and a control for each kind of typed answer. `_controls.py` defines the values.

import { _, fillPlaceholders, getSentenceGap } from "./language.js";

const getUnknownLabel = () => _("I don't know yet");
let nextControlNumber = 0;

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Set the text of `element`, and hide it if `text` is empty. */
export function showText(element, text) {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

/** Make `children` the children of `parent`, without moving one that stays and may have focus. */
export function syncChildren(parent, children) {
  for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

export function downloadText(text, featureName, suffix) {
  const stem = featureName.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 60);
  const href = URL.createObjectURL(new Blob([text]));
  createElement("a", { href, download: (stem || "my-feature") + suffix }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Return `text` without anything shaped like a key or a password. This runs before each save, when
 * Python's more exact detection has not yet answered, or is absent. A document's link is kept.
 */
export function withholdSecrets(text) {
  const marker = "[not saved]";
  const isRandom = (run) => (run.match(/\d[a-z]|[a-z]\d/gi) ?? []).length >= 2;
  return text
    .replace(/(:\/\/[^\s/:@]{0,200}:)[^\s/@]{1,400}@/g, `$1${marker}@`)
    .replace(/((?:password|secret|token|key|密码|密钥|令牌|口令)["']?(?: ?[是为]?[:=：是为] ?| is )["'“]?)(?=[!-~]{0,99}\d)[!-~]{6,}/gi, `$1${marker}`)
    .replace(/https?:\/\/(?!\S{0,200}(?:hook|bot))[^\s?#]*|[\w+=-]{16,}/g, (run) =>
      run.includes("://") || !isRandom(run) ? run : marker,
    );
}

/** Fill `parent` with the cards of `groups`, and return each card's parts by question id. */
export function createCards(parent, groups) {
  const cards = {};
  parent.replaceChildren();
  for (const group of groups) {
    parent.append(
      createElement("h2", { className: "group" }, group.title),
      createElement("p", { className: "lead screen-only" }, group.introduction),
    );
    for (const question of group.questions) {
      const explain = (label, text) => createElement("p", {}, createElement("b", {}, label), getSentenceGap(), text);
      const parts = {
        status: createElement("span", { className: "status" }),
        explanation: createElement("div", { className: "explanation" },
          explain(_("Why it matters:"), question.harm), explain(_("For example:"), question.example)),
        facts: createElement("div", { className: "facts" }),
        controls: createElement("div", { className: "controls" }),
        results: createElement("div", { className: "facts" }),
        problems: createElement("div", { className: "problems" }),
      };
      const title = createElement("h3", {}, question.text);
      const { status, ...body } = parts;
      const element = createElement("div", { className: "card", id: `question-${question.id}` },
        createElement("div", { className: "card-title" }, title, status), ...Object.values(body));
      parent.append(element);
      cards[question.id] = { element, question, ...parts };
    }
  }
  return cards;
}

/**
 * Return a control for `field`, which calls `onChange` with each new value.
 * Its `update` takes `{value, api, is_optional, message, is_invalid}`.
 */
export function createControl(key, field, onChange) {
  const id = `control-${nextControlNumber++}`;
  const input = INPUT_BUILDERS[field.kind](field, id);
  const isGroup = !input.textBox;
  const apiName = createElement("span", { className: "api" });
  const optional = createElement("span", { className: "optional" });
  const caption = createElement(isGroup ? "legend" : "label", {}, apiName, field.label, optional);
  const hint = createElement("p", { className: "hint", id: `${id}-hint`, hidden: !field.hint }, field.hint ?? "");
  const message = createElement("p", { className: "message", id: `${id}-message`, hidden: true });
  const element = createElement(isGroup ? "fieldset" : "div", { className: `control ${field.kind}` },
    caption, ...(isGroup ? [hint, input.element] : [input.element, hint]), message);
  element.dataset.key = key;
  if (!isGroup) caption.htmlFor = input.textBox.id = id;
  (input.textBox ?? element).setAttribute("aria-describedby", `${hint.id} ${message.id}`);

  let shownJson;
  const emitValue = () => {
    const value = input.getValue();
    shownJson = JSON.stringify(value);
    onChange(value);
  };
  // The input's own listeners run first, as the event bubbles. Text that an input method is still
  // composing, such as pinyin, is not an answer yet.
  element.addEventListener("input", (event) => event.isComposing || emitValue());
  element.addEventListener("compositionend", emitValue);
  const control = {
    element,
    setValue(value) {
      input.setValue(value);
      emitValue();
    },
    update({ value = null, api = "", is_optional, message: text = "", is_invalid = false }) {
      // Replacing a secret while it is being typed would leave its tail in the box.
      const isBeingRedacted = String(value).includes("SECRET_REMOVED") && input.textBox?.matches(":focus");
      if (JSON.stringify(value) !== shownJson && !isBeingRedacted) {
        input.setValue(value);
        shownJson = JSON.stringify(value);
      }
      showText(apiName, api && _("For {api}:", { api }) + getSentenceGap());
      showText(optional, is_optional ? getSentenceGap() + _("(optional)") : "");
      const hasToken = typeof value === "string" && withholdSecrets(value) !== value;
      showText(message, text || (hasToken ? _("Part of this looks like a key or a password, so that part is not saved.") : ""));
      element.classList.toggle("invalid", is_invalid);
      for (const box of element.querySelectorAll("input[type=text]")) box.ariaInvalid = is_invalid;
    },
  };
  return control;
}

function createOption(type, name, ...label) {
  const input = createElement("input", { type, name, autocomplete: "off" });
  return { input, element: createElement("label", { className: "option" }, input, createElement("span", {}, ...label)) };
}

function createTextBox(tag, properties) {
  const textBox = createElement(tag, { autocomplete: "off", ...properties });
  return {
    textBox,
    element: textBox,
    getValue: () => (textBox.value.trim() ? textBox.value : null),
    setValue: (value) => (textBox.value = value ?? ""),
  };
}

function buildChoice(field, id) {
  const options = [...field.options, [null, getUnknownLabel()]].map(([value, label]) => {
    const prefix = typeof value === "boolean" ? [createElement("b", {}, value ? _("Yes.") : _("No.")), getSentenceGap()] : [];
    const option = createOption("radio", id, ...prefix, label);
    option.input.value = value ?? "unknown";
    return { value, ...option };
  });
  return {
    element: createElement("div", {}, ...options.map((option) => option.element)),
    getValue: () => options.find((option) => option.input.checked)?.value ?? null,
    setValue: (value) => options.forEach((option) => (option.input.checked = option.value === value)),
  };
}

function buildNumber(field) {
  const box = createTextBox("input", { type: "text", inputMode: "decimal", placeholder: getUnknownLabel() });
  return { ...box, element: createElement("div", { className: "amount" }, box.textBox, field.unit) };
}

function buildNote() {
  const box = createTextBox("textarea", { rows: 2 });
  const button = createElement("button", { type: "button", className: "link" }, _("Add a note"));
  const expand = (isExpanded) => ([button.hidden, box.textBox.hidden] = [isExpanded, !isExpanded]);
  button.addEventListener("click", () => {
    expand(true);
    box.textBox.focus();
  });
  return {
    ...box,
    element: createElement("div", {}, button, box.textBox),
    setValue(value) {
      box.setValue(value);
      expand(Boolean(value));
    },
  };
}

/** The two answers that a list or a limit has besides its values: none, and unknown. */
function buildAlternatives(field, id, clearValues) {
  const [none, unknown] = [field.none, getUnknownLabel()].map((label) => createOption("radio", id, label));
  [none.input.value, unknown.input.value] = ["none", "unknown"];
  for (const { input } of [none, unknown]) input.addEventListener("input", clearValues);
  return {
    elements: [none.element, unknown.element],
    getValue: () => (none.input.checked ? [] : null),
    setValue(value) {
      [none.input.checked, unknown.input.checked] = [value?.length === 0, value === null];
    },
  };
}

function buildItems(field, id) {
  const options = field.options.map(([value, label]) => {
    const option = createOption("checkbox", `${id}-item`, label);
    option.input.value = value;
    return option;
  });
  const getItems = () => options.filter(({ input }) => input.checked).map(({ input }) => input.value);
  const setItems = (items) => options.forEach(({ input }) => (input.checked = items.includes(input.value)));
  const alternatives = buildAlternatives(field, id, () => setItems([]));
  const list = createElement("div", { className: "item-list" }, ...options.map(({ element }) => element));
  list.addEventListener("input", () => alternatives.setValue(getItems().length ? getItems() : null));
  return {
    element: createElement("div", {}, list, ...alternatives.elements),
    getValue: () => (getItems().length ? getItems() : alternatives.getValue()),
    setValue(value) {
      setItems(value ?? []);
      alternatives.setValue(value);
    },
  };
}

function buildQuantity(field, id) {
  const defaultUnit = field.is_repeatable ? "minute" : field.units[0][0];
  const rows = createElement("div");
  const createRow = ({ amount = "", unit = defaultUnit } = {}) => {
    const isListed = field.units.some(([value]) => value === unit);
    const [count, period] = unit.split(" ");
    const units = isListed ? field.units : [...field.units, [unit, fillPlaceholders(new Map(field.unit_templates).get(period), { count })]];
    const options = units.map(([value, label]) => new Option(label, value, false, value === unit));
    return createElement("div", { className: "amount" },
      createElement("input", { type: "text", inputMode: "decimal", value: amount, ariaLabel: _("Number"), placeholder: _("Number"), autocomplete: "off" }),
      createElement("select", { ariaLabel: _("Unit"), autocomplete: "off" }, ...options));
  };
  const getRows = () =>
    [...rows.children]
      .map((row) => ({ amount: row.firstChild.value, unit: row.lastChild.value }))
      .filter((row) => row.amount.trim());
  const setRows = (values) => rows.replaceChildren(...(values.length ? values : [{}]).map(createRow));
  const alternatives = buildAlternatives(field, id, () => setRows([]));
  rows.addEventListener("input", () => alternatives.setValue(getRows().length ? getRows() : null));
  const addButton = createElement("button", { type: "button", className: "link", hidden: !field.is_repeatable },
    _("Add another limit, such as a daily quota"));
  addButton.addEventListener("click", () => rows.appendChild(createRow({ unit: "day" })).firstChild.focus());
  return {
    element: createElement("div", {}, rows, addButton, ...alternatives.elements),
    getValue: () => (getRows().length ? getRows() : alternatives.getValue()),
    setValue(value) {
      setRows(value ?? []);
      alternatives.setValue(value);
    },
  };
}

export const getNoteField = () => ({ kind: "note", label: _("Note: printed in the report, but never counted as an answer") });

const INPUT_BUILDERS = {
  choice: buildChoice,
  number: buildNumber,
  quantity: buildQuantity,
  items: buildItems,
  name: () => createTextBox("input", { type: "text" }),
  note: buildNote,
};
