// The story's sentences, and the selected one, which is tracked across edits.

import { getElement } from "./dom.js";
import { UserError, describeError, streamEvents } from "./requests.js";
import { saveSettings, settings } from "./settings.js";

const DEBOUNCE_MILLISECONDS = 200;
const MAX_OPTION_LENGTH = 120;

const getSentenceKey = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "") || text;

/**
 * Return the index in `sentences` of the selected sentence, or -1 if it is gone.
 * `selection` has its index, and the sentences of the last story that contained it.
 */
function findSelection(selection, sentences) {
  const [oldKeys, keys] = [selection.sentences, sentences].map((texts) => texts.map(getSentenceKey));
  const isEditedInPlace =
    keys.length === oldKeys.length && keys.every((key, index) => index === selection.index || key === oldKeys[index]);
  if (isEditedInPlace) return selection.index;
  const getDistance = (index) => Math.abs(index - selection.index);
  const matches = [...keys.keys()].filter((index) => keys[index] === oldKeys[selection.index]);
  return matches.sort((a, b) => getDistance(a) - getDistance(b))[0] ?? -1;
}

function isNewStory(selection, sentences) {
  const oldKeys = new Set(selection.sentences.map(getSentenceKey));
  return sentences.length > 0 && !sentences.some((text) => oldKeys.has(getSentenceKey(text)));
}

export class StoryEditor {
  sentences = [];
  #select = getElement("sentence");
  #controller;
  #timer;
  #isCurrent = false;
  #onChange;

  /** `onChange` is called after the sentences or the selection change. */
  constructor(onChange) {
    this.#onChange = onChange;
    getElement("story").addEventListener("input", () => {
      this.#invalidate();
      this.#timer = setTimeout(() => this.update(), DEBOUNCE_MILLISECONDS);
    });
    this.#select.addEventListener("input", () => this.#selectSentence(this.sentenceNumber - 1, ""));
  }

  /** The selected sentence's number, from 1, or 0 if there is none. */
  get sentenceNumber() {
    return Number(this.#select.value);
  }

  /** Split the story on the server, and select sentence `sentenceNumber` or the tracked one. */
  async update(sentenceNumber) {
    this.#invalidate();
    const { signal } = (this.#controller = new AbortController());
    const story = getElement("story").value;
    let [sentences, message] = [[], ""];
    try {
      if (story.trim()) for await (const event of streamEvents("ui/sentences", { story }, signal)) sentences = event.result;
    } catch (error) {
      if (!signal.aborted) message = describeError(error);
    }
    if (signal.aborted) return;
    this.sentences = sentences;
    this.#isCurrent = !message;
    getElement("story-error").textContent = message;
    this.#renderOptions();
    if (sentenceNumber) this.#selectSentence(sentenceNumber - 1, "");
    else this.#trackSelection();
    this.#onChange();
  }

  /** Apply any pending edit, and throw if the story has no sentences. */
  async validate() {
    if (!this.#isCurrent) await this.update();
    if (!this.sentences.length) throw new UserError(getElement("story-error").textContent || "Enter a story first.");
  }

  #invalidate() {
    this.#isCurrent = false;
    this.#controller?.abort();
    clearTimeout(this.#timer);
  }

  #renderOptions() {
    const options = this.sentences.map((text, index) => {
      const label = text.length > MAX_OPTION_LENGTH ? `${text.slice(0, MAX_OPTION_LENGTH)}…` : text;
      return new Option(`${index + 1}. ${label}`, index + 1);
    });
    const placeholder = Object.assign(new Option("Choose a sentence", 0), { hidden: true });
    this.#select.replaceChildren(placeholder, ...options);
  }

  #trackSelection() {
    const selection = settings.selection ?? { index: 0, sentences: this.sentences };
    const index = this.sentences.length ? findSelection(selection, this.sentences) : -1;
    if (index >= 0) this.#selectSentence(index, "");
    else if (isNewStory(selection, this.sentences)) this.#selectSentence(0, "This is a new story, so sentence 1 is selected.");
    else this.#selectSentence(-1, `Sentence ${selection.index + 1}, which you chose, is no longer in the story.`);
  }

  /** An `index` of -1 retains the saved selection, so that an undo restores it. */
  #selectSentence(index, notice) {
    this.#select.value = index + 1;
    getElement("sentence-notice").textContent = this.sentences.length ? notice : "";
    if (index >= 0) saveSettings({ selection: { index, sentences: this.sentences } });
  }
}
