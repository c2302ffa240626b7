// Rendering of a graph: its picture, table and download links.

import { createElement, formatPercent, getElement } from "./dom.js";
import { Viewport } from "./viewport.js";

const TABLE_COLUMNS = {
  Sentence: (edge) => `${edge.sentence}. ${edge.sentence_text}`,
  "Earlier answer": (edge) => (edge.depth > 1 ? edge.source : undefined),
  Question: (edge) => edge.question,
  Answer: (edge) => edge.inferred_text,
  Plausibility: (edge) => edge.plausibility === undefined ? undefined : formatPercent(edge.plausibility),
};

const viewport = new Viewport(getElement("viewport"));
getElement("zoom-in").addEventListener("click", () => viewport.zoomBy(1.25));
getElement("zoom-out").addEventListener("click", () => viewport.zoomBy(0.8));
getElement("zoom-fit").addEventListener("click", () => viewport.fitWidth());

function renderTable(edges) {
  const columns = Object.entries(TABLE_COLUMNS).filter(([, getValue]) => edges.some((edge) => getValue(edge) !== undefined));
  const rows = edges
    .toSorted((a, b) => a.sentence - b.sentence || a.depth - b.depth)
    .map((edge) => {
      const cells = columns.map(([heading, getValue]) => {
        const cell = createElement("td", { dir: "auto" }, getValue(edge) ?? "");
        cell.dataset.heading = heading;
        return cell;
      });
      return createElement("tr", {}, ...cells);
    });
  const headings = createElement("tr", {}, ...columns.map(([heading]) => createElement("th", {}, heading)));
  return createElement("table", {}, createElement("thead", {}, headings), createElement("tbody", {}, ...rows));
}

/** Parse the server's SVG, and highlight every box of the node under the pointer. */
function renderImage(svgText) {
  const svg = new DOMParser().parseFromString(svgText, "image/svg+xml").documentElement;
  const boxes = svg.querySelectorAll(".node");
  svg.addEventListener("pointerover", ({ target }) => {
    const nodeIndex = target.closest(".node")?.dataset.node;
    for (const box of boxes) box.classList.toggle("highlighted", box.dataset.node === nodeIndex);
  });
  return svg;
}

/** Display `files`, the graph's exports by format, with its `caption`. */
export function renderGraph({ caption, ...files }) {
  const { edges } = JSON.parse(files.json);
  getElement("graph-summary").textContent = caption;
  getElement("edge-table").replaceChildren(renderTable(edges));
  getElement("edge-table").scrollTop = 0;
  viewport.setImage(renderImage(files.svg));
  for (const link of document.querySelectorAll("a[data-format]")) {
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob([files[link.dataset.format]], { type: link.type }));
  }
}
