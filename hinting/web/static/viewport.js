// Pan and zoom for an SVG. Panning is native scrolling, so touch and the arrow keys need no code.

const [MIN_SCALE, MAX_SCALE] = [0.1, 4];
const MIN_READABLE_SCALE = 0.85;
const MARGIN = 8;

export class Viewport {
  #element;
  #svg;
  #scale = 1;
  #needsReset = false;

  constructor(element) {
    this.#element = element;
    element.addEventListener("pointerdown", ({ pointerId, button, target }) => {
      if (button !== 0 || target === element) return; // The element is the target on its scrollbars.
      element.addEventListener("pointermove", pan);
      element.setPointerCapture(pointerId);
    });
    element.addEventListener("lostpointercapture", () => element.removeEventListener("pointermove", pan));
    element.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
    // An image that is set while the element is hidden can only be fitted once it has a size.
    new ResizeObserver(() => this.#resetView()).observe(element);

    function pan({ pointerType, movementX, movementY }) {
      if (pointerType === "mouse") element.scrollBy(-movementX, -movementY);
    }
  }

  setImage(svg) {
    this.#element.replaceChildren((this.#svg = svg));
    this.#needsReset = true;
    this.#resetView();
  }

  fitWidth() {
    this.#setScale(this.#getFitScale());
  }

  /** Multiply the scale by `factor`, about a point that is relative to the element's corner. */
  zoomBy(factor, x = this.#element.clientWidth / 2, y = this.#element.clientHeight / 2) {
    const { scrollLeft, scrollTop } = this.#element;
    const previousScale = this.#scale;
    this.#setScale(previousScale * factor);
    const ratio = this.#scale / previousScale;
    this.#element.scrollTo((scrollLeft + x) * ratio - x, (scrollTop + y) * ratio - y);
  }

  /** Browsers also report a touchpad pinch as a wheel event with `ctrlKey`. */
  #handleWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = this.#element.getBoundingClientRect();
    this.zoomBy(Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
  }

  /** Fit the width as far as the text stays readable, and scroll to the first answers. */
  #resetView() {
    if (!this.#needsReset || !this.#element.clientWidth) return;
    this.#needsReset = false;
    this.#setScale(Math.max(this.#getFitScale(), MIN_READABLE_SCALE));
    const boxes = [...this.#svg.querySelectorAll(".node rect")].map((rect) => rect.getBBox());
    const rootX = boxes[0].x;
    const answer = boxes.find(({ x }) => x > rootX) ?? boxes.find(({ x }) => x < rootX) ?? boxes[0];
    const root = boxes.findLast(({ x, y }) => x === rootX && y <= answer.y);
    this.#element.scrollTo(
      (answer.x + answer.width + MARGIN) * this.#scale - this.#element.clientWidth,
      (root.y + root.height / 2) * this.#scale - this.#element.clientHeight / 2,
    );
  }

  #getFitScale() {
    return Math.min(this.#element.clientWidth / this.#svg.viewBox.baseVal.width, 1);
  }

  #setScale(scale) {
    this.#scale = Math.min(Math.max(scale, MIN_SCALE), MAX_SCALE);
    this.#svg.style.width = `${this.#svg.viewBox.baseVal.width * this.#scale}px`;
  }
}
