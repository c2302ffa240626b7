// The entry point: it fills the forms for the selected model, and connects them to the panels.

import { renderAnswers } from "./answers.js";
import { createElement, getElement } from "./dom.js";
import { isExampleStory, listExamples } from "./examples.js";
import { renderGraph } from "./graph.js";
import { ResultPanel } from "./panel.js";
import { UserError } from "./requests.js";
import { restoreFields, saveField, saveSettings, settings } from "./settings.js";
import { StoryEditor } from "./story.js";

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
  getElement("restore-story").hidden = !settings.replacedStory || !isExampleStory(getElement("story").value);
  questionPanel.updateStaleness();
  graphPanel.updateStaleness();
}

async function applySettings(changes, sentenceNumber) {
  saveSettings(changes);
  restoreFields();
  openMoreIfUsed();
  await storyEditor.update(sentenceNumber);
}

async function runExample({ story, sentence, relation, hint = "", prefix = "" }) {
  if (getValue("story") && !isExampleStory(settings.story)) {
    saveSettings({ replacedStory: { story: settings.story, selection: settings.selection } });
  }
  const partHints = Object.fromEntries(listInputs("part-hints").map(({ name }) => [name, ""]));
  await applySettings({ mode: "question", story, relation, hint, prefix, keywords: "", free: false, ...partHints }, sentence);
  await questionPanel.submit();
}

function setAllRelations(checked) {
  for (const input of listInputs("graph-relations")) saveField(Object.assign(input, { checked }));
  refreshPage();
}

document.addEventListener("input", ({ target }) => {
  saveField(target);
  if (target.id === "model") renderModelFields();
  refreshPage();
});
for (const [id, panel] of [["question-form", questionPanel], ["graph-form", graphPanel]]) {
  getElement(id).addEventListener("submit", (event) => {
    event.preventDefault();
    panel.submit();
  });
}
getElement("select-all").addEventListener("click", () => setAllRelations(true));
getElement("select-none").addEventListener("click", () => setAllRelations(false));
getElement("restore-story").addEventListener("click", () => applySettings({ ...settings.replacedStory, replacedStory: null }));

getElement("model").append(...config.models.map(({ name }) => new Option(name, name)));
getElement("depth").append(...Array.from({ length: config.maxDepth }, (_, index) => new Option(index + 1)));
getElement("plausibility-field").hidden = !config.hasVerifier;
if (matchMedia("(max-width: 600px)").matches) settings.view ??= "table";
restoreFields();
renderModelFields();
const [{ story, sentence }] = listExamples(getModel());
await (settings.story === undefined ? applySettings({ story }, sentence) : storyEditor.update());
