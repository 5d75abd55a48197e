// The pane that shows one step, or the run as a whole: its figures, its input and its result.

import { get, url } from "../api.js";
import { arrange, fill, h, messageOf, pill, refill } from "../dom.js";
import { cost, count, duration } from "../format.js";
import { isObject, stringify } from "../json.js";
import { errorSection, prose, section, valueView } from "../value.js";
import { isWithin } from "./live.js";
import { promptSection, replySection } from "./messages.js";
import { elapsed } from "./model.js";

/** @typedef {import("./model.js").Item} Item */
/** @typedef {import("./model.js").Model} Model */

/** A round or an iteration shows the values of this many of its steps. */
const MAX_INNER = 8;
const MAX_STREAMS = 5;
/** The end of a reply that is still arriving. */
const STREAM_CHARS = 20_000;

/** @param {Item} item */
export function figures(item) {
  const [{ totalTokens, promptTokens, completionTokens, costUsd }, time] = [item.step.usage, elapsed(item)];
  const tokens = `${count(promptTokens)} in, ${count(completionTokens)} out`;
  const price = cost(costUsd) || (costUsd === null ? "no price" : "$0");
  const all = [
    ["Time", time !== null && duration(time)],
    ["Tokens", totalTokens > 0 && tokens],
    ["Cost", totalTokens > 0 && price],
    ["Port", item.step.port],
  ];
  return all.filter(([, value]) => value).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
}

/**
 * Without the settings that were left unset, of which an agent has dozens.
 * @param {Json} input
 */
function inputSection(input) {
  if (!isObject(input)) return section("Input", input);
  const isSet = (/** @type {Json} */ value) => value !== null && !(Array.isArray(value) && value.length === 0);
  const set = Object.entries(input).filter(([, value]) => isSet(value));
  const unset = Object.keys(input).length - set.length;
  const note = () => h("p", "soft small", `${count(unset)} more ${unset === 1 ? "is" : "are"} null or empty.`);
  return section("Input", input, () => h("div", {}, valueView(Object.fromEntries(set)), unset > 0 && note()));
}

/**
 * @param {Step} step
 * @returns {import("../dom.js").Child[]}
 */
function values({ kind, status, input = null, result = null, error }) {
  if (status === "skipped")
    return [h("p", "soft", "It was skipped: an edge into it did not fire, or its `when` was false.")];
  const isCall = kind === "model" && isObject(input) && "messages" in input;
  const ending = error
    ? errorSection(error)
    : status === "succeeded" && (isCall && isObject(result) ? replySection(result) : section("Result", result));
  // A conversation reads in order. Elsewhere the result is what one came for.
  return isCall || kind === "tool"
    ? [isCall ? promptSection(input) : section("Input", input), ending]
    : [ending, inputSection(input)];
}

/** @param {Approval} approval */
function decision({ status, by, comment, message, details }) {
  const head = h("div", {}, pill(status), by && h("span", "soft", " by ", prose(by)));
  return h(
    "div",
    "note",
    head,
    prose(message),
    details !== null && valueView(details),
    comment && h("q", {}, prose(comment)),
  );
}

/** @param {RunEvent} event */
function note({ type, run: _run, node, scope, unixMs: _time, ...fields }) {
  return h("div", "note", h("strong", {}, type), h("code", "soft", scope ?? node), valueView(fields));
}

export class Detail {
  #title = h("header");
  #figures = h("dl", "figures");
  #streams = h("div");
  #values = h("div");
  #notes = h("div");
  #body = h("div", { class: "body", tabindex: 0 }, this.#figures, this.#streams, this.#values, this.#notes);
  element = h("section", { class: "detail pane", "aria-label": "Details" }, this.#title, this.#body);
  /** @type {Map<string, HTMLElement>} */
  #streaming = new Map();
  /** @type {Item | undefined} */
  #item;
  /** The step and the state that the values are of. */
  #shown = "";
  #loading = new AbortController();
  #live;
  #signal;

  /**
   * @param {import("./live.js").Live} live
   * @param {AbortSignal} signal
   */
  constructor(live, signal) {
    this.#live = live;
    this.#signal = signal;
  }

  /**
   * @param {Model} model
   * @param {Item} item
   */
  show(model, item) {
    const { step, state } = item;
    if (this.#item?.step.index !== step.index) fill(this.#values, h("p", "soft", "Loading…"));
    this.#item = item;
    const name = item.parent ? step.path + (step.kind === "model" ? ` · ${step.name}` : "") : step.name;
    refill(this.#title, `${name} ${state}`, () => [
      h("h2", { title: name }, name),
      h("span", "soft", step.kind),
      pill(state),
    ]);
    this.tick();

    const decided = model.run.approvals.filter(({ status, node }) => status !== "waiting" && isWithin(node, step.path));
    const notes = this.#live.notes.filter(({ node = "", scope = node }) => isWithin(scope, step.path));
    refill(this.#notes, `${step.index} ${decided.length} ${notes.length}`, () => [
      decided.length > 0 &&
        h(
          "section",
          { class: "part", "aria-label": "Decisions" },
          h("h3", {}, "Decisions"),
          decided.slice(-100).map(decision),
        ),
      notes.length > 0 &&
        h("section", { class: "part", "aria-label": "Notes" }, h("h3", {}, "Retries and warnings"), notes.map(note)),
    ]);

    const inner = item.parent && !step.status ? item.children.slice(0, MAX_INNER) : [item];
    const key = stringify(
      inner.map(({ step, state, start }) => [step.index, step.status ?? state, start]).concat([[step.index]]),
    );
    if (key === this.#shown) return;
    this.#shown = key;
    this.#loading.abort();
    this.#loading = new AbortController();
    const signal = AbortSignal.any([this.#signal, this.#loading.signal]);
    this.#load(model, item, inner, signal).then(
      (parts) => signal.aborted || fill(this.#values, parts),
      (error) => {
        if (signal.aborted) return;
        this.#shown = "";
        fill(this.#values, h("p", "problem", messageOf(error)));
      },
    );
  }

  /**
   * @param {Model} model
   * @param {Item} item
   * @param {Item[]} inner the steps whose values stand for it
   * @param {AbortSignal} signal
   * @returns {Promise<import("../dom.js").Child[]>}
   */
  async #load(model, item, inner, signal) {
    const { run } = model;
    const link = (/** @type {Item} */ { step }, /** @type {string} */ text) =>
      h("a", { href: url`#/runs/${run.id}/steps/${step.index}` }, text);
    if (!item.parent) {
      const culprit = run.error?.node ? model.at(run.error.node) : undefined;
      return [
        run.error && errorSection(run.error),
        culprit && h("p", {}, link(culprit, `Go to ${culprit.step.path}`)),
        run.status === "succeeded" && section("Output", run.output),
        section("Input", run.input),
        !model.complete && h("p", "problem", "This version of Flow cannot replay the whole run, so steps are missing."),
      ];
    }
    /** @type {import("../dom.js").Child[]} */
    const parts = [];
    // One at a time, as the server replays the run for each.
    for (const each of inner) {
      const step = /** @type {Step} */ (await get(url`runs/${run.id}/steps/${each.step.index}`, signal));
      if (each !== item) parts.push(h("h3", "inner", link(each, step.name), h("span", "soft", step.kind)));
      if (step.status) parts.push(...values(step));
    }
    const left = item.step.status ? 0 : item.children.length - inner.length;
    return [...parts, left > 0 && h("p", "soft", `${count(left)} more steps are in the tree.`)];
  }

  /** Brings the time and the streamed text up to date. */
  tick() {
    const item = this.#item;
    if (!item) return;
    const shown = figures(item);
    refill(this.#figures, shown.map(({ textContent }) => textContent).join(), () => shown);
    const calls = [...this.#live.texts].filter(([scope]) => isWithin(scope, item.step.path)).slice(0, MAX_STREAMS);
    const streams = calls.map(([scope, { text }]) => {
      const element =
        this.#streaming.get(scope) ?? h("div", "message from-assistant stream", h("h4", {}, scope), h("span", "prose"));
      const body = /** @type {HTMLElement} */ (element.lastChild);
      const follows = body.scrollHeight - body.scrollTop - body.clientHeight < 30;
      refill(body, text, () => text.slice(-STREAM_CHARS));
      if (follows) body.scrollTop = body.scrollHeight;
      return /** @type {const} */ ([scope, element]);
    });
    this.#streaming = new Map(streams);
    arrange(this.#streams, [...this.#streaming.values()]);
  }
}
