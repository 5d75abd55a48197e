// A run's steps, with what the views need to know of each.

import { hasEnded } from "../api.js";
import { count, duration } from "../format.js";

/**
 * @typedef {object} Item
 * @property {Step} step
 * @property {Item | null} parent
 * @property {Item[]} children
 * @property {number} depth
 * @property {number} start
 * @property {string} state that of a run, or `skipped`
 * @property {boolean} troubled it or something inside it failed or waits
 * @property {string | undefined} figure its node in the graph, or else the nearest around it
 * @property {boolean} isFigure
 */

/** Of the states that a node has in its iterations, the graph shows the first in this order. */
const URGENCY = ["waiting", "running", "interrupted", "failed", "cancelled", "succeeded", "skipped"];
/** The index of the item that stands for the whole run. */
export const ROOT = 0;

/** @param {Item} item */
export function isOpen({ state }) {
  return state === "running" || state === "waiting";
}

/**
 * @param {Item} item
 * @returns {number | null}
 */
export function elapsed(item) {
  return isOpen(item) ? Math.max(Date.now() - item.start, 0) : (item.step.elapsedMs ?? null);
}

/** @param {Item[]} items */
function mostUrgent(items) {
  return items.reduce((best, item) => (URGENCY.indexOf(item.state) < URGENCY.indexOf(best.state) ? item : best));
}

export class Model {
  /** @type {Map<number, Item>} */
  items = new Map();
  /** @type {Map<string, Item[]>} */
  #byFigure = new Map();
  #asking;

  /**
   * @param {Run} run
   * @param {Steps} steps
   */
  constructor(run, { steps, usage, complete }) {
    this.run = run;
    this.complete = complete;
    this.waiting = hasEnded(run.status) ? [] : run.approvals.filter(({ status }) => status === "waiting");
    this.#asking = new Set(this.waiting.map(({ node }) => node));
    const startedAt = steps[0]?.startedAt ?? run.startedAt;
    const elapsedMs = Math.max(Date.parse(run.updatedAt) - Date.parse(startedAt), 0);
    this.root = this.#add(
      { index: ROOT, path: "", name: run.flow, kind: "run", startedAt, elapsedMs, usage, steps },
      null,
    );
    this.root.state = run.status;
  }

  /**
   * @param {Step} step
   * @param {Item | null} parent
   * @returns {Item}
   */
  #add(step, parent) {
    const inBody = parent?.step.name.startsWith("[") && parent.parent?.isFigure;
    const isFigure = parent !== null && (parent.parent === null || inBody === true);
    const figure = isFigure ? step.path.replaceAll(/\[\d+]/g, "") : parent?.figure;
    const [depth, start] = [parent ? parent.depth + 1 : 0, Date.parse(step.startedAt)];
    /** @type {Item} */
    const item = { step, parent, children: [], depth, start, state: "", troubled: false, figure, isFigure };
    this.items.set(step.index, item);
    item.children = (step.steps ?? []).map((child) => this.#add(child, item));
    item.state = this.#stateOf(item);
    item.troubled = ["failed", "waiting"].includes(item.state) || item.children.some(({ troubled }) => troubled);
    if (isFigure && figure) this.#byFigure.get(figure)?.push(item) ?? this.#byFigure.set(figure, [item]);
    return item;
  }

  /** @param {Item} item */
  #stateOf({ step, children }) {
    if (!step.status) return children.length > 0 ? mostUrgent(children).state : "succeeded";
    if (step.status !== "unfinished") return step.status;
    if (hasEnded(this.run.status)) return "cancelled";
    if (this.run.status === "interrupted") return "interrupted";
    const asks = this.run.status === "waiting" || this.#asking.has(step.path);
    return asks || children.some(({ state }) => state === "waiting") ? "waiting" : "running";
  }

  /** What to draw on each node of the graph. */
  marks() {
    /** @type {Map<string, import("../graph.js").Mark>} */
    const marks = new Map();
    for (const [figure, items] of this.#byFigure) {
      const item = mostUrgent(items);
      const time = item.state === "skipped" || isOpen(item) ? null : elapsed(item);
      const ran = items.filter(({ state }) => state !== "skipped").length;
      marks.set(figure, { state: item.state, note: ran > 1 ? `×${count(ran)}` : time ? duration(time) : "" });
      if (item.state === "succeeded") marks.set(`${figure}:output`, { state: "succeeded", note: "" });
    }
    if (this.run.status === "succeeded") marks.set(":output", { state: "succeeded", note: "" });
    return marks;
  }

  /**
   * The step that a click on a node of the graph leads to.
   * @param {string} figure
   */
  behind(figure) {
    const items = this.#byFigure.get(figure);
    return figure === ":output" ? this.root : items && mostUrgent(items);
  }

  /** @param {string | null | undefined} path */
  at(path) {
    return [...this.items.values()].findLast(({ step }) => step.path === path && step.kind !== "model");
  }
}
