// The front end of every widget. Python renders the markup; see controls.py for its conventions.

const SAVE_DELAY_MS = 250;
const RESPONSE_TIMEOUT_MS = 4000;
const IME_KEY_CODE = 229;

function getControls(form) {
  return [...form.elements].filter((control) => control.name);
}

function readValue(form) {
  const value = {};
  for (const control of getControls(form)) {
    if (["radio", "checkbox"].includes(control.type) && !control.checked) continue;
    const path = JSON.parse(control.name);
    const key = path.pop();
    const parent = path.reduce((object, name) => (object[name] ??= {}), value);
    if (["checkbox", "hidden"].includes(control.type)) (parent[key] ??= []).push(control.value);
    else parent[key] = control.value;
  }
  return value;
}

function writeValue(form, value) {
  const getEntry = (control) => JSON.parse(control.name).reduce((object, key) => object?.[key], value);
  for (const control of getControls(form)) {
    const entry = getEntry(control);
    if (control.type === "radio") control.checked = entry === control.value;
    else if (control.type === "checkbox") control.checked = entry?.includes(control.value) ?? false;
    else if (control.type !== "hidden") control.value = entry ?? "";
  }
  for (const list of form.querySelectorAll(".cs-steps")) {
    const inputs = [...list.querySelectorAll("input")];
    for (const name of getEntry(inputs[0]) ?? []) {
      list.append(inputs.find((input) => input.value === name).parentElement);
    }
  }
}

function updateGroups(form) {
  for (const group of form.querySelectorAll("[data-group]")) {
    const titles = [...group.closest("fieldset").querySelectorAll("input:checked")]
      .filter((input) => input.value === group.dataset.group)
      .map((input) => input.closest(".cs-card").querySelector(".cs-card-title").cloneNode(true));
    group.replaceChildren(group.firstElementChild, ...titles);
  }
}

// Moves `step` to the index of `target`. The other steps are moved, so that `step` keeps the focus.
function moveStep(step, target) {
  const list = step.parentElement;
  const steps = [...list.children];
  const [from, to] = [steps.indexOf(step), steps.indexOf(target)];
  if (to === -1 || to === from) return;
  if (to < from) step.after(...steps.slice(to, from));
  else step.before(...steps.slice(from + 1, to + 1));
  list.nextElementSibling.textContent = `${to + 1}. ${step.querySelector("span").textContent}`;
  list.dispatchEvent(new Event("change", { bubbles: true }));
}

function enableReordering(form) {
  let draggedStep = null;
  form.addEventListener("click", ({ target }) => {
    const direction = target.dataset.move;
    if (!direction) return;
    const step = target.parentElement;
    moveStep(step, direction === "up" ? step.previousElementSibling : step.nextElementSibling);
  });
  form.addEventListener("dragstart", ({ target }) => (draggedStep = target.closest?.(".cs-step")));
  form.addEventListener("dragend", () => (draggedStep = null));
  for (const type of ["dragenter", "dragover", "drop"]) {
    form.addEventListener(type, (event) => {
      if (!draggedStep) return;
      event.preventDefault();
      event.stopPropagation();
      if (type === "drop") moveStep(draggedStep, event.target.closest(".cs-step"));
    });
  }
}

// If a busy browser takes over 2 s to load this module, anywidget still renders the widget, but
// discards every later message from the kernel. The base class's handler has no such timeout.
async function bypassInitializationTimeout(model) {
  const widgetModel = await model.widget_manager?.get_model(model.get("comm_id"));
  if (!widgetModel?.comm) return;
  const basePrototype = Object.getPrototypeOf(widgetModel.constructor.prototype);
  widgetModel.comm.on_msg(basePrototype._handle_comm_msg.bind(widgetModel));
}

function render({ model, el }) {
  bypassInitializationTimeout(model).catch(console.warn);
  const root = document.createElement("div");
  root.className = "cs-widget tex2jax_ignore mathjax_ignore";
  root.lang = model.get("language_tag");
  root.innerHTML = model.get("markup");
  const form = root.querySelector("form");
  const renderedSlots = new Map();
  let saveTimer = null;
  let responseTimer = null;
  let isArrowKeyDown = false;

  function sendAction(action) {
    clearTimeout(saveTimer);
    saveTimer = null;
    root.setAttribute("aria-busy", "true");
    responseTimer ??= setTimeout(() => root.classList.add("cs-is-offline"), RESPONSE_TIMEOUT_MS);
    model.send({ action, value: readValue(form) });
  }

  function handleResponse() {
    clearTimeout(responseTimer);
    responseTimer = null;
    root.removeAttribute("aria-busy");
    root.classList.remove("cs-is-offline");
  }

  function renderState() {
    const { slots, invalid_path: invalidPath } = model.get("state");
    for (const slot of root.querySelectorAll("[data-slot]")) {
      const html = slots[slot.dataset.slot] ?? "";
      if (renderedSlots.get(slot) !== html) slot.innerHTML = html;
      renderedSlots.set(slot, html);
    }
    for (const element of root.querySelectorAll("[data-field-path]")) {
      element.classList.toggle("cs-invalid", element.dataset.fieldPath === invalidPath);
    }
  }

  const isTyped = (control) => ["text", "textarea"].includes(control.type);

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    if (!isTyped(target)) return;
    clearTimeout(saveTimer);
    saveTimer = setTimeout(() => sendAction("change"), SAVE_DELAY_MS);
  });
  form.addEventListener("change", ({ target }) => {
    updateGroups(form);
    sendAction(form.dataset.submitOn === "change" && !isTyped(target) ? "submit" : "change");
  });
  form.addEventListener("click", ({ target }) => {
    const action = target.closest("[data-action]")?.dataset.action;
    if (action) sendAction(action);
    // An arrow key also clicks a radio button, but must not reveal a quiz option's explanation.
    const isQuizOption = form.dataset.submitOn === "click" && target.type === "radio";
    if (isQuizOption && !isArrowKeyDown) sendAction("submit");
  });
  form.addEventListener("keyup", () => (isArrowKeyDown = false));
  form.addEventListener("pointerdown", () => (isArrowKeyDown = false));
  form.addEventListener("keydown", (event) => {
    // An input method's Enter confirms its text. Safari reports that only by the key code.
    const isComposing = event.isComposing || event.keyCode === IME_KEY_CODE;
    const isShortcut = event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter");
    if (isShortcut && !isComposing && event.target.type !== "textarea") return;
    // The notebook would take any other key as a command, such as `d d` to delete the cell.
    event.stopPropagation();
    isArrowKeyDown = event.key.startsWith("Arrow");
    if (isComposing || event.target.tagName !== "INPUT") return;
    const isQuizSpace = event.key === " " && form.dataset.submitOn === "click";
    if (event.key === "Enter" || (isQuizSpace && event.target.checked)) {
      event.preventDefault();
      sendAction("submit");
    }
  });
  enableReordering(form);

  writeValue(form, model.get("state").value);
  updateGroups(form);
  renderState();
  model.on("change:state", renderState);
  model.on("msg:custom", handleResponse);
  el.append(root);

  return () => {
    if (saveTimer) sendAction("change");
    clearTimeout(responseTimer);
  };
}

export default { render };
