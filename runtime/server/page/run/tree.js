// The steps as a tree with a timeline. Only the rows in view exist, so its size does not matter.

import { arrange, fill, h } from "../dom.js";
import { cost, count, duration } from "../format.js";
import { elapsed, isOpen, ROOT } from "./model.js";

/** @typedef {import("./model.js").Item} Item */

/** As in the style sheet. */
const ROW_HEIGHT = 26;
const INDENT = 14;
const SPARE_ROWS = 8;
/** With more brothers than this, a step starts folded unless something in it needs a look. */
const MANY = 12;

/** @param {Item} item */
function newRow({ step }) {
  const cells = {
    fold: h("span", "fold"),
    dot: h("span", { role: "img" }),
    name: h("span", "name"),
    kind: h("span", "kind"),
    tokens: h("span", "figure tokens"),
    cost: h("span", "figure cost"),
    time: h("span", "figure"),
    bar: h("span"),
  };
  const label = h("span", "label", cells.fold, cells.dot, cells.name, cells.kind);
  const attributes = { role: "treeitem", id: `step-${step.index}`, "data-index": step.index };
  const element = h("div", attributes, label, cells.tokens, cells.cost, cells.time, h("span", "track", cells.bar));
  return { element, label, cells };
}

/**
 * @param {HTMLElement} cell
 * @param {string} text
 */
function write(cell, text) {
  if (cell.textContent !== text) cell.textContent = text;
}

export class Tree {
  #filter = h("input", { type: "search", placeholder: "Filter by name, kind or status", "aria-label": "Filter steps" });
  #total = h("span", "soft");
  #sheet = h("div", "sheet");
  #port = h("div", { class: "tree", role: "tree", tabindex: 0, "aria-label": "Steps" }, this.#sheet);
  /** @type {import("./model.js").Model | undefined} */
  #model;
  /** @type {Item[]} */
  #lines = [];
  /** @type {Map<number, ReturnType<typeof newRow>>} */
  #rows = new Map();
  /** @type {Map<number, boolean>} what the user has folded or unfolded */
  #unfolded = new Map();
  #selected = ROOT;
  #onSelect;

  /**
   * @param {(index: number) => void} onSelect
   * @param {AbortSignal} signal
   */
  constructor(onSelect, signal) {
    this.#onSelect = onSelect;
    const header = h("header", {}, h("h2", {}, "Steps"), this.#total, this.#filter);
    const titles = [
      h("span", "figure tokens", "Tokens"),
      h("span", "figure cost", "Cost"),
      h("span", "figure", "Time"),
    ];
    const columns = h(
      "div",
      { class: "columns", "aria-hidden": "true" },
      h("span", "label"),
      titles,
      h("span", "track"),
    );
    this.element = h("section", "steps pane", header, columns, this.#port);
    this.#filter.addEventListener("input", () => this.#list());
    this.#filter.addEventListener("keydown", ({ key }) => ["Enter", "ArrowDown"].includes(key) && this.#port.focus());
    this.#port.addEventListener("scroll", () => this.draw());
    this.#port.addEventListener("keydown", (event) => !event.altKey && this.press(event.key) && event.preventDefault());
    this.#port.addEventListener("click", ({ target }) => {
      const element = /** @type {Element} */ (target);
      const item = this.#model?.items.get(Number(element.closest("[data-index]")?.getAttribute("data-index") ?? -1));
      if (item && element.matches(".fold")) this.#fold(item, !this.#isUnfolded(item));
      else if (item) onSelect(item.step.index);
    });
    const sizes = new ResizeObserver(() => this.draw());
    sizes.observe(this.#port);
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  /** @param {import("./model.js").Model} model */
  show(model) {
    this.#model = model;
    this.element.classList.toggle("no-tokens", model.root.step.usage.totalTokens === 0);
    this.element.classList.toggle("no-cost", !model.root.step.usage.costUsd);
    this.#list();
  }

  /**
   * Unfolds what is around the step, and scrolls to it.
   * @param {number} index
   */
  select(index) {
    this.#selected = index;
    const item = this.#model?.items.get(index);
    if (item && !this.#lines.includes(item)) {
      for (let around = item.parent; around; around = around.parent) this.#unfolded.set(around.step.index, true);
      this.#filter.value = "";
      this.#list();
    }
    const top = (item ? this.#lines.indexOf(item) : 0) * ROW_HEIGHT;
    const lowest = top + ROW_HEIGHT - this.#port.clientHeight;
    this.#port.scrollTop = Math.min(Math.max(this.#port.scrollTop, lowest), top);
    this.draw();
  }

  /**
   * Tells whether the key means anything here.
   * @param {string} key
   */
  press(key) {
    const at = this.#lines.findIndex(({ step }) => step.index === this.#selected);
    const [item, last] = [this.#lines[at], this.#lines.length - 1];
    const page = Math.floor(this.#port.clientHeight / ROW_HEIGHT);
    /** @param {Item | null | undefined} to */
    const go = (to) => to && this.#onSelect(to.step.index);
    const move = (/** @type {number} */ by) => () => go(this.#lines[Math.min(Math.max(at + by, 0), last)]);
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowDown: move(1),
      ArrowUp: move(-1),
      PageDown: move(page),
      PageUp: move(-page),
      Home: move(-Infinity),
      End: move(Infinity),
      ArrowLeft: () => item && (this.#isUnfolded(item) ? this.#fold(item, false) : go(item.parent)),
      ArrowRight: () => item && (this.#isUnfolded(item) ? go(item.children[0]) : this.#fold(item, true)),
    };
    actions[key]?.();
    return key in actions;
  }

  /** @param {Item} item */
  #isUnfolded({ step, children, parent, troubled }) {
    return (
      children.length > 0 && (this.#unfolded.get(step.index) ?? (troubled || (parent?.children.length ?? 0) <= MANY))
    );
  }

  /**
   * @param {Item} item
   * @param {boolean} unfolded
   */
  #fold(item, unfolded) {
    this.#unfolded.set(item.step.index, unfolded);
    this.#list();
  }

  #list() {
    if (!this.#model) return;
    const words = this.#filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    /** @type {Item[]} */
    const lines = [];
    /** @param {Item} item */
    const visit = (item) => {
      const { path, name, kind } = item.step;
      const text = words.length > 0 ? `${path} ${name} ${kind ?? ""} ${item.state}`.toLowerCase() : "";
      const length = lines.push(item);
      if (words.length > 0 || this.#isUnfolded(item)) item.children.forEach(visit);
      // A step that does not match stays only above one that does.
      if (item.parent && lines.length === length && !words.every((word) => text.includes(word))) lines.pop();
    };
    visit(this.#model.root);
    this.#lines = lines;
    fill(this.#total, count(this.#model.items.size - 1));
    this.#sheet.style.height = `${lines.length * ROW_HEIGHT}px`;
    this.draw();
  }

  /** Also moves the bars of unfinished steps on. */
  draw() {
    const root = this.#model?.root;
    if (!root) return;
    const first = Math.max(Math.floor(this.#port.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
    const seen = this.#lines.slice(first, first + Math.ceil(this.#port.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const share = (/** @type {number} */ ms) => `${Math.min((100 * ms) / Math.max(elapsed(root) ?? 0, 1), 100)}%`;
    const rows = seen.map((item, offset) => {
      const { step, state } = item;
      const [row, time] = [this.#rows.get(step.index) ?? newRow(item), state === "skipped" ? null : elapsed(item)];
      const { element, cells } = row;
      element.style.top = `${(first + offset) * ROW_HEIGHT}px`;
      element.className = `step ${state}`;
      element.title = step.path;
      element.ariaLevel = String(item.depth + 1);
      element.ariaSelected = String(step.index === this.#selected);
      const showsChildren = this.#lines[first + offset + 1]?.parent === item;
      element.ariaExpanded = item.children.length > 0 ? String(showsChildren) : null;
      row.label.style.paddingLeft = `${item.depth * INDENT}px`;
      cells.dot.className = `dot ${state}`;
      cells.dot.ariaLabel = state;
      write(cells.name, step.name);
      write(cells.kind, (step.kind ?? "") + (step.port ? ` → ${step.port}` : ""));
      write(cells.tokens, step.usage.totalTokens ? count(step.usage.totalTokens) : "");
      write(cells.cost, cost(step.usage.costUsd));
      write(cells.time, time === null ? "" : duration(time));
      cells.bar.className =
        time === null ? "" : `bar ${isOpen(item) || state !== "succeeded" ? state : `of-${step.kind}`}`;
      Object.assign(cells.bar.style, { left: share(item.start - root.start), width: share(time ?? 0) });
      return /** @type {const} */ ([step.index, row]);
    });
    this.#rows = new Map(rows);
    const elements = rows.map(([, row]) => row.element);
    arrange(this.#sheet, elements);
    this.#port.setAttribute("aria-activedescendant", this.#rows.has(this.#selected) ? `step-${this.#selected}` : "");
  }
}
