// A result panel: it runs one request at a time, and shows its progress, error and staleness.

import { getElement } from "./dom.js";
import { describeError, streamEvents } from "./requests.js";

export class ResultPanel {
  #element;
  #options;
  #controller;
  #renderedBody;

  /**
   * `options.validate()` throws if the inputs are incomplete, `options.buildBody()` returns the
   * request for `options.path`, and `options.render(result, body, container)` displays a result.
   */
  constructor(element, options) {
    this.#element = element;
    this.#options = options;
    element.prepend(getElement("status-template").content.cloneNode(true));
    this.#find(".status button").addEventListener("click", () => {
      this.#controller.abort();
      this.#find(".stopped").hidden = false;
    });
  }

  /** Send the current inputs. A pending request is aborted, which stops its work on the server. */
  async submit() {
    this.#controller?.abort();
    const controller = (this.#controller = new AbortController());
    const { path, validate, buildBody } = this.#options;
    this.#find(".error").textContent = this.#find(".warning").textContent = "";
    this.#find(".stopped").hidden = this.#find(".placeholder").hidden = true;
    this.#showProgress({ text: "Waiting for the model" });
    this.#scrollIntoView();
    let hasResult = false;
    try {
      await validate();
      const body = buildBody();
      for await (const { progress, warning, result } of streamEvents(path, body, controller.signal)) {
        if (progress) this.#showProgress(progress);
        if (warning) this.#find(".warning").textContent = warning;
        if (!result) continue;
        this.#showResult(result, body);
        if (!hasResult) this.#scrollToTop();
        hasResult = true;
      }
    } catch (error) {
      if (!controller.signal.aborted) this.#find(".error").textContent = describeError(error);
    }
    if (controller === this.#controller) this.#find(".status").hidden = true;
  }

  /** Remove the error, which may not apply to changed inputs. */
  clearError() {
    if (!this.#find(".error").textContent) return;
    this.#find(".error").textContent = "";
    this.#find(".placeholder").hidden = !this.#find(".result").hidden;
  }

  updateStaleness() {
    const isStale = this.#renderedBody && this.#renderedBody !== JSON.stringify(this.#options.buildBody());
    this.#find(".stale").hidden = !isStale;
  }

  #find(selector) {
    return this.#element.querySelector(selector);
  }

  #showProgress({ text, fraction }) {
    this.#find(".status").hidden = false;
    this.#find(".status span").textContent = `${text}…`;
    if (fraction !== undefined) this.#find("progress").value = fraction;
    else this.#find("progress").removeAttribute("value");
  }

  #showResult(result, body) {
    const container = this.#find(".result");
    container.hidden = false;
    this.#options.render(result, body, container);
    this.#renderedBody = JSON.stringify(body);
    this.updateStaleness();
  }

  /** Show the start of a new result, whether the panel or the document is scrolled. */
  #scrollToTop() {
    this.#element.scrollTop = 0;
    if (this.#element.getBoundingClientRect().top < 0) this.#element.scrollIntoView();
    else this.#scrollIntoView();
  }

  /** In the single-column layout the panel is below the inputs. */
  #scrollIntoView() {
    this.#element.scrollIntoView({ block: "nearest" });
  }
}
