// The values of the named form fields, persisted in localStorage.

import { saveDraft } from "./drafts.js";

const STORAGE_KEY = "hinting.settings";

const readSettings = () => JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? {};

/** This tab's values. Another tab may have stored different ones since. */
export const settings = readSettings();

/** Store only `changes`. If they replace a story that another tab stored, it becomes a draft. */
export function saveSettings(changes) {
  const stored = readSettings();
  const isOtherStory = stored.story !== settings.story;
  Object.assign(settings, changes);
  if (isOtherStory && "story" in changes) saveDraft(stored);
  const retained = isOtherStory && !("story" in changes) ? { selection: stored.selection } : {};
  localStorage.setItem(STORAGE_KEY, JSON.stringify({ ...stored, ...changes, ...retained }));
}

if (settings.replacedStory) { // Earlier versions stored a single draft under this key.
  saveDraft(settings.replacedStory);
  saveSettings({ replacedStory: undefined });
}

export function saveField(field) {
  if (field.name) saveSettings({ [field.name]: field.type === "checkbox" ? field.checked : field.value });
}

/** Set each field to its saved value. A select without such an option retains its selection. */
export function restoreFields() {
  for (const field of document.querySelectorAll("body [name]")) {
    const value = settings[field.name];
    if (value === undefined) continue;
    if (field.type === "checkbox") field.checked = value;
    else if (field.type === "radio") field.checked = field.value === value;
    else if (!field.options || [...field.options].some((option) => option.value === value)) field.value = value;
  }
}
