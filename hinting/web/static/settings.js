// The values of the named form fields, persisted in localStorage.

const STORAGE_KEY = "hinting.settings";

export const settings = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? {};

export function saveSettings(changes) {
  localStorage.setItem(STORAGE_KEY, JSON.stringify(Object.assign(settings, changes)));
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
