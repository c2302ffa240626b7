// The entry point: it fills the forms for the selected model, and connects them to the panels.

import { renderAnswers } from "./answers.js";
import { createElement, getElement } from "./dom.js";
import { deleteDraft, getNextDraft, saveDraft } from "./drafts.js";
import { isBasedOnExample, listExamples } from "./examples.js";
import { renderGraph } from "./graph.js";
import { ResultPanel } from "./panel.js";
import { UserError } from "./requests.js";
import { restoreFields, saveField, saveSettings, settings } from "./settings.js";
import { StoryEditor } from "./story.js";

const MAX_PREVIEW_LENGTH = 200;

const config = await (await fetch("ui/config")).json();
const storyEditor = new StoryEditor(refreshPage);

const getValue = (id) => getElement(id).value.trim();
const getModel = (name = getElement("model").value) => config.models.find((model) => model.name === name);
const getRelation = () => getModel().relations.find(({ name }) => name === getElement("relation").value);
const listInputs = (id) => [...getElement(id).querySelectorAll("input")];

const questionPanel = new ResultPanel(getElement("question-panel"), {
  path: "ui/answers",
  buildBody: buildQuestionBody,
  async validate() {
    await storyEditor.validate();
    if (!storyEditor.sentenceNumber) throw new UserError("Choose a sentence first.");
  },
  render: (groups, body, container) => container.replaceChildren(...renderAnswers(groups, body, getModel(body.model))),
});

const graphPanel = new ResultPanel(getElement("graph-panel"), {
  path: "ui/graph",
  buildBody: buildGraphBody,
  async validate() {
    await storyEditor.validate();
    if (!buildGraphBody().relations.length) throw new UserError("Select at least one question.");
  },
  render: renderGraph,
});

function buildQuestionBody() {
  const { name, inferredPart } = getRelation();
  const partHints = listInputs("part-hints").map((input) => [input.dataset.part, input.value.trim()]);
  const keywords = getValue("keywords").split(",").map((word) => word.trim()).filter(Boolean);
  const omitEmpty = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value.length));
  return {
    model: getModel().name,
    story: storyEditor.sentences,
    sentence: storyEditor.sentenceNumber,
    relation: name,
    hint: omitEmpty({ ...Object.fromEntries(partHints), [inferredPart]: getValue("hint") }),
    prefix: omitEmpty({ [inferredPart]: getValue("prefix") }),
    keywords: omitEmpty({ [inferredPart]: keywords }),
    top: Number(getValue("top")),
    free: getElement("free").checked,
  };
}

function buildGraphBody() {
  const minPlausibility = config.hasVerifier && getValue("min-plausibility");
  return {
    model: getModel().name,
    story: storyEditor.sentences,
    about: getValue("about") || null,
    depth: Number(getValue("depth")),
    relations: listInputs("graph-relations").filter((input) => input.checked).map((input) => input.value),
    min_plausibility: minPlausibility ? Number(minPlausibility) : null,
  };
}

/** Create the fields that depend on the model, and restore their values. */
function renderModelFields() {
  const model = getModel();
  const examples = listExamples(model);
  const relationOptions = model.relations.map(
    ({ name, question }) => new Option(question, name, false, name === examples[0].relation),
  );
  const partFields = Object.entries(model.partLabels).map(([part, label]) => {
    const input = createElement("input", { name: `hint:${part}`, dir: "auto" });
    input.dataset.part = part;
    return createElement("label", { className: "field" }, `Hint for ${label}`, input);
  });
  const relationFields = model.relations.map(({ name, question }) => {
    const input = createElement("input", { type: "checkbox", name: `relation:${name}`, value: name, checked: true });
    return createElement("label", { className: "option" }, input, question);
  });
  const exampleButtons = examples.map((example) =>
    createElement("button", { type: "button", className: "chip", onclick: () => runExample(example) }, example.title),
  );
  getElement("relation").replaceChildren(...relationOptions);
  getElement("part-hints").replaceChildren(...partFields);
  getElement("graph-relations").replaceChildren(...relationFields);
  getElement("examples").replaceChildren("Examples", ...exampleButtons);
  getElement("about-help").textContent = model.isSubjectFixed
    ? "optional: ask only of the sentences that contain this name or word"
    : "optional: a person or a thing in the story";
  restoreFields();
  openMoreIfUsed();
}

function openMoreIfUsed() {
  getElement("more").open = listInputs("more").some((input) => (input.type === "checkbox" ? input.checked : input.value));
}

/** Update everything that is derived from the fields' values. */
function refreshPage() {
  for (const group of ["mode", "view"]) {
    const { value } = document.querySelector(`[name=${group}]:checked`);
    for (const element of document.querySelectorAll(`[data-${group}]`)) element.hidden = element.dataset[group] !== value;
  }
  for (const input of listInputs("part-hints")) input.parentElement.hidden = input.dataset.part === getRelation().inferredPart;
  renderRestoreButton();
  questionPanel.updateStaleness();
  graphPanel.updateStaleness();
}

function renderRestoreButton() {
  const story = getElement("story").value;
  const draft = getNextDraft(story);
  const isOwnStory = story.trim() && !isBasedOnExample(story);
  Object.assign(getElement("restore-story"), {
    hidden: !draft,
    title: draft?.story.slice(0, MAX_PREVIEW_LENGTH) ?? "",
    textContent: isOwnStory ? "Restore previous story" : "Restore my story",
  });
}

function clearErrors() {
  questionPanel.clearError();
  graphPanel.clearError();
}

/** Replace the story and the question. A hint field that `changes` omits is emptied. */
async function replaceStory(changes, sentenceNumber) {
  const partHints = Object.keys(settings).filter((key) => key.startsWith("hint:")).map((key) => [key, ""]);
  saveSettings({ hint: "", prefix: "", keywords: "", free: false, ...Object.fromEntries(partHints), ...changes });
  restoreFields();
  openMoreIfUsed();
  clearErrors();
  await storyEditor.update(sentenceNumber);
}

/** The relation is read from its field, because `settings` lacks a value that was never changed. */
const getCurrentDraft = () => ({ ...settings, relation: getElement("relation").value });

async function runExample({ title, sentence, ...fields }) {
  saveDraft(getCurrentDraft());
  await replaceStory({ mode: "question", ...fields }, sentence);
  await questionPanel.submit();
}

async function restoreDraft() {
  const draft = getNextDraft(settings.story);
  if (!draft) return renderRestoreButton();
  deleteDraft(draft);
  saveDraft(getCurrentDraft(), { isLast: true });
  await replaceStory(draft);
}

function setAllRelations(checked) {
  for (const input of listInputs("graph-relations")) saveField(Object.assign(input, { checked }));
  clearErrors();
  refreshPage();
}

document.addEventListener("input", ({ target }) => {
  saveField(target);
  if (target.id === "model") renderModelFields();
  if (target.type !== "radio") clearErrors();
  refreshPage();
});
addEventListener("storage", renderRestoreButton);
for (const [id, panel] of [["question-form", questionPanel], ["graph-form", graphPanel]]) {
  getElement(id).addEventListener("submit", (event) => {
    event.preventDefault();
    panel.submit();
  });
}
getElement("select-all").addEventListener("click", () => setAllRelations(true));
getElement("select-none").addEventListener("click", () => setAllRelations(false));
getElement("restore-story").addEventListener("click", restoreDraft);

getElement("model").append(...config.models.map(({ name }) => new Option(name, name)));
getElement("depth").append(...Array.from({ length: config.maxDepth }, (_, index) => new Option(index + 1)));
getElement("plausibility-field").hidden = !config.hasVerifier;
if (matchMedia("(max-width: 600px)").matches) settings.view ??= "table";
restoreFields();
renderModelFields();
const [{ story, sentence }] = listExamples(getModel());
await (settings.story === undefined ? replaceStory({ story }, sentence) : storyEditor.update());
