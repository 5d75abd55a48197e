// A flow's graph, and a run's progress drawn on it.

import { request } from "./api.js";
import { button, fill, h } from "./dom.js";

/** @typedef {{ state: string, note: string }} Mark */

// The one place where text is parsed as markup. The server draws it, and escapes every name in it.
const policy = globalThis.trustedTypes?.createPolicy("graph", { createHTML: (text) => text });

export class Graph {
  #canvas = h("div", { class: "canvas", tabindex: 0, role: "group", "aria-label": "Graph" });
  #source = "";
  /** @type {Map<string, SVGGElement>} */
  #figures = new Map();

  /** @param {(path: string) => void} [onPick] is told of a click on a node */
  constructor(onPick) {
    const zoom = button("Full size", () => fill(zoom, this.#canvas.classList.toggle("full") ? "Fit" : "Full size"));
    zoom.className = "quiet small";
    this.element = h("section", "graph pane", h("header", {}, h("h2", {}, "Graph"), zoom), this.#canvas);
    this.#canvas.classList.toggle("live", onPick !== undefined);
    this.#canvas.addEventListener("click", ({ target }) => {
      const path = /** @type {Element} */ (target).closest("[data-path]")?.getAttribute("data-path");
      if (path) onPick?.(path);
    });
  }

  /**
   * @param {string} path
   * @param {AbortSignal} signal
   */
  async load(path, signal) {
    const source = await (await request(path, { signal })).text();
    if (source === this.#source) return;
    this.#source = source;
    // The page allows no inline style, and has the same rules as a file.
    const bare = source.replace(/<style>[^<]*<\/style>/, "");
    const picture = new DOMParser().parseFromString(policy?.createHTML(bare) ?? bare, "image/svg+xml").documentElement;
    picture.querySelector(":scope > text")?.remove();
    fill(this.#canvas, picture);
    const figures = /** @type {NodeListOf<SVGGElement>} */ (picture.querySelectorAll("[data-path]"));
    this.#figures = new Map([...figures].map((figure) => [figure.dataset.path ?? "", figure]));
  }

  /** @param {Map<string, Mark>} marks by the path of each node that the run has reached */
  paint(marks) {
    for (const [path, figure] of this.#figures) {
      const { state, note } = marks.get(path) ?? { state: "ahead", note: "" };
      if (figure.dataset.state !== state) figure.dataset.state = state;
      if (figure.classList.contains("node")) annotate(figure, note);
    }
    const ran = (/** @type {string} */ path) => !["ahead", "skipped"].includes(marks.get(path)?.state ?? "ahead");
    // The point where edges merge, and a body's output, have no state of their own.
    const reached = (/** @type {string} */ path) => ran(path.replace(/(.):.*/, "$1"));
    for (const link of this.#canvas.querySelectorAll("[data-from]")) {
      const [from, to] = [link.getAttribute("data-from") ?? "", link.getAttribute("data-to") ?? ""];
      const fits = !link.matches(".edge") || link.matches(".error") === (marks.get(from)?.state === "failed");
      link.classList.toggle("taken", fits && reached(from) && reached(to));
    }
  }

  /** @param {string | undefined} path */
  select(path) {
    this.#canvas.querySelector(".picked")?.classList.remove("picked");
    const figure = this.#figures.get(path ?? "");
    figure?.classList.add("picked");
    if (this.#canvas.scrollHeight > this.#canvas.clientHeight) figure?.scrollIntoView({ block: "nearest" });
  }
}

/**
 * Writes a few characters above the node's right corner.
 * @param {SVGGElement} figure
 * @param {string} text
 */
function annotate(figure, text) {
  let note = figure.querySelector(":scope > .note");
  if (!note && text) {
    const shape = /** @type {SVGGraphicsElement} */ (figure.querySelector(".shape"));
    note = figure.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "text"));
    note.setAttribute("class", "note");
    note.setAttribute("x", String(shape.getBBox().width / 2 - 2));
    note.setAttribute("y", "-5");
  }
  if (note && note.textContent !== text) note.textContent = text;
}
