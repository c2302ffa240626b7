// Rendering of a question's answers.

import { createElement, formatPercent } from "./dom.js";

const WORD_PATTERN = /([\p{L}\p{M}\p{N}_]+)/u;
const RULE_LABELS = { specific: "In this story", general: "In general" };

/** Return the nodes of `text`, with `hintText` marked if it is all of `text`, or else its words. */
function markHint(text, hintText) {
  if (text === hintText) return [createElement("mark", {}, text)];
  const hintWords = new Set(hintText.toLowerCase().split(WORD_PATTERN).filter((_, index) => index % 2));
  return text
    .split(WORD_PATTERN)
    .map((token) => (hintWords.has(token.toLowerCase()) ? createElement("mark", {}, token) : token));
}

function renderPlausibility({ plausibility, statement }) {
  if (plausibility === null) return [];
  const title = `A second model's estimate that “${statement}” is plausible in this story`;
  const meter = createElement("meter", { value: plausibility, ariaHidden: "true" });
  return [createElement("p", { className: "plausibility", title }, meter, `Plausibility ${formatPercent(plausibility)}`)];
}

function renderAnswer(answer, inferredPart, { hint = {}, prefix = {}, keywords = {} }) {
  const renderPart = (part) => markHint(answer.parts[part], hint[part] ?? [prefix[part], keywords[part]].join(" "));
  const rules = Object.entries(RULE_LABELS)
    .filter(([type]) => `${type}.relation` in answer.parts)
    .map(([type, label]) => {
      const connective = createElement("i", {}, ` → ${answer.parts[`${type}.relation`].toLowerCase()} → `);
      const nodes = [...renderPart(`${type}.subject`), connective, ...renderPart(`${type}.object`)];
      return createElement("p", { className: "rule" }, createElement("small", {}, label), createElement("span", {}, ...nodes));
    });
  const isParsed = inferredPart in answer.parts;
  return createElement(
    "div",
    { className: "answer" },
    createElement("p", { className: "inference", dir: "auto" }, ...(isParsed ? renderPart(inferredPart) : [answer.text])),
    ...(isParsed ? rules : [createElement("p", { className: "caption" }, "The model's output is incomplete.")]),
    ...renderPlausibility(answer),
  );
}

/** Return a notice if the model gave fewer than `requestedCount` answers. */
function renderShortfall(answerCount, requestedCount) {
  if (answerCount >= requestedCount) return [];
  const text = `The model found only ${answerCount} of the ${requestedCount} different answers that you asked for.`;
  return [createElement("p", { className: "caption shortfall" }, text)];
}

function describeHints({ hint = {}, prefix = {}, keywords = {} }, inferredPart, partLabels) {
  return [
    ...Object.entries(hint).map(([part, text]) => `“${text}”${part === inferredPart ? "" : ` as ${partLabels[part]}`}`),
    ...Object.values(prefix).map((text) => `starts with “${text}”`),
    ...Object.values(keywords).map((words) => `contains “${words.join("”, “")}”`),
  ].join("; ");
}

/** Return the nodes for `groups`: the hinted answers if `body` has a hint, then the unhinted ones. */
export function renderAnswers(groups, body, model) {
  const { question, inferredPart } = model.relations.find((relation) => relation.name === body.relation);
  const cards = groups.map((answers, index) => {
    const isHinted = index < groups.length - 1;
    const title = isHinted ? `With your hint: ${describeHints(body, inferredPart, model.partLabels)}` : "Without a hint";
    return createElement(
      "article",
      { className: isHinted ? "hinted" : "unhinted" },
      createElement("h3", {}, title),
      ...answers.map((answer) => renderAnswer(answer, inferredPart, isHinted ? body : {})),
      ...renderShortfall(answers.length, body.top),
    );
  });
  return [
    createElement("p", { className: "target" }, `Sentence ${body.sentence}: ${body.story[body.sentence - 1]}`),
    createElement("h2", {}, question),
    createElement("div", { className: "cards" }, ...cards),
    createElement("p", { className: "caption" }, `Answered by ${model.name}${body.free ? ", which could ignore hints" : ""}.`),
  ];
}
