// The controls to show while Python loads: those of the review's last view, or of a blank review.
// A layout has no status, finding or verdict, since only Python can tell whether those still hold.

import { settings } from "./language.js";

/** Keep the controls of `view` with the open review of `store`. */
export function saveLayout(store, view) {
  if (!settings.blank_layout || !Object.keys(store.entries).length) return;
  const listControls = (card) => card.controls.filter((control) => !control.confirmed_value);
  const cards = Object.entries(view.cards).map(([id, card]) => [id, listControls(card)]);
  store.saveLayout(Object.fromEntries(cards));
}

/** Return the cards to show for the open review of `store`, by question id, with its answers. */
export function buildProvisionalCards(store, hasSources) {
  // A blank review's controls would store their answers under the wrong API.
  const cards = store.loadLayout() ?? (hasSources ? {} : settings.blank_layout);
  const updateControl = (control) => {
    const path = control.paths.at(-1);
    return { ...control, value: path in store.entries ? store.entries[path] : control.value, message: "", is_invalid: false };
  };
  return Object.fromEntries(Object.keys(settings.blank_layout).map((id) => {
    const controls = (cards[id] ?? []).map(updateControl);
    return [id, { status: "", facts: [], results: [], problems: [], controls }];
  }));
}
