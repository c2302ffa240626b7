// Stories that an example or another tab replaced, with their questions. All tabs share the list.

import { isBasedOnExample, isExampleStory } from "./examples.js";

const STORAGE_KEY = "hinting.drafts";
const MAX_DRAFT_COUNT = 10;
const QUESTION_KEYS = ["story", "selection", "relation", "hint", "prefix", "keywords", "free"];

const readDrafts = () => JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? [];
const writeDrafts = (drafts) => localStorage.setItem(STORAGE_KEY, JSON.stringify(drafts));

/** Return the draft to restore next in a tab that displays `story`, if there is one. */
export const getNextDraft = (story) => readDrafts().find((draft) => draft.story !== story);

export const deleteDraft = ({ story }) => writeDrafts(readDrafts().filter((draft) => draft.story !== story));

/** Store the story and the question of `settings`. Edited examples rank below the user's own stories. */
export function saveDraft(settings, { isLast = false } = {}) {
  const { story = "" } = settings;
  if (!story.trim() || isExampleStory(story)) return;
  const entries = Object.entries(settings).filter(([key]) => QUESTION_KEYS.includes(key) || key.startsWith("hint:"));
  const others = readDrafts().filter((draft) => draft.story !== story).slice(0, MAX_DRAFT_COUNT - 1);
  const drafts = others.toSpliced(isLast ? others.length : 0, 0, Object.fromEntries(entries));
  writeDrafts(drafts.sort((a, b) => isBasedOnExample(a.story) - isBasedOnExample(b.story)));
}
