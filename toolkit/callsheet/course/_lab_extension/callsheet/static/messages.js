// Translate the extension's text. Python sends the translations with the home's HTML.

const messages = {};

export function addMessages(translations) {
  Object.assign(messages, translations);
}

/** Translate `text`, and fill each `{name}` placeholder from `fields`. */
export function _(text, fields = {}) {
  return (messages[text] ?? text).replaceAll(/\{(\w+)\}/g, (placeholder, name) => fields[name] ?? placeholder);
}
