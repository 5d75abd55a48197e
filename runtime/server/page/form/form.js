// The form that starts a run.

import { hasToken, post, Refusal, url } from "../api.js";
import { button, copyButton, fill, h, messageOf } from "../dom.js";
import { isFile, isObject, stringify } from "../json.js";
import { recordEditor } from "./fields.js";
import { jsonEditor } from "./scalars.js";

/** @typedef {import("./fields.js").Reading} Reading */

/**
 * A request names a stored file by its id and name alone.
 * @param {Json} value
 * @returns {Json}
 */
function forRequest(value) {
  if (isFile(value)) return { id: value.id, name: value.name };
  if (Array.isArray(value)) return value.map(forRequest);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, forRequest(part)]));
}

/**
 * Its key is kept until the run is known, so that asking again after a lost answer gives the same run.
 * @param {string} flow
 * @param {Json} values
 * @returns {Promise<Run>}
 */
async function startOnce(flow, values) {
  const place = `flow.start.${flow}`;
  const earlier = sessionStorage.getItem(place);
  const key = earlier ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(place, key);
  try {
    const run = /** @type {Run} */ (await post(url`flows/${flow}/runs?wait=false`, values, { "Idempotency-Key": key }));
    sessionStorage.removeItem(place);
    return run;
  } catch (error) {
    if (earlier === null || !(error instanceof Refusal && error.status === 409)) throw error;
    // The key belongs to a run with other arguments.
    sessionStorage.removeItem(place);
    return startOnce(flow, values);
  }
}

/** @param {string} text */
function shellWord(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

export class RunForm {
  #flow;
  #editor;
  /** @type {Promise<unknown>[]} */
  #uploads = [];
  #body = h("div");
  #problem = h("p", { class: "problem", role: "alert", hidden: true });
  #mode = button("Edit as JSON", () => this.#switchMode(), "quiet");
  #start = h("button", { type: "submit", class: "primary" }, "Start run");
  #isJson = false;

  /**
   * @param {Flow} flow
   * @param {Json | undefined} values
   */
  constructor(flow, values) {
    this.#flow = flow;
    this.#editor = this.#show(values);
    const curl = copyButton("Copy as curl", () => this.#curl(), "quiet");
    const actions = h("footer", {}, this.#start, h("span", "spacer"), this.#mode, curl);
    this.element = h("form", { class: "start", novalidate: true }, this.#body, this.#problem, actions);
    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      if (!this.#start.ariaBusy) this.#submit();
    });
    this.element.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) this.element.requestSubmit();
    });
  }

  /** What has been filled in so far. */
  draft() {
    try {
      return this.#editor.read("", { places: new Map(), failed: false, lenient: true });
    } catch {
      return undefined;
    }
  }

  /** @param {Json | undefined} values */
  #show(values) {
    const { input, params } = this.#flow;
    const form = { definitions: input.$defs ?? {}, uploads: this.#uploads, depth: 0 };
    const types = new Map(params.map(({ name, type }) => [name, type]));
    const editor = this.#isJson ? jsonEditor(values ?? {}) : recordEditor(input, values, form, types);
    editor.element.ariaLabel = this.#isJson ? "Arguments" : null;
    fill(this.#body, editor.element, params.length === 0 && h("p", "soft", "This flow takes no arguments."));
    return editor;
  }

  /** @param {Reading} reading */
  async #read(reading = { places: new Map(), failed: false }) {
    await Promise.all(this.#uploads);
    this.#problem.hidden = true;
    const values = this.#editor.read("", reading) ?? {};
    if (reading.failed) throw new Error("Some fields need another look.");
    return values;
  }

  async #switchMode() {
    const values = await this.#read({ places: new Map(), failed: false, lenient: true });
    this.#isJson = !this.#isJson;
    this.#mode.textContent = this.#isJson ? "Edit as a form" : "Edit as JSON";
    this.#editor = this.#show(values);
  }

  async #curl() {
    const address = new URL(url`flows/${this.#flow.name}/runs`, location.href).href;
    const token = hasToken() ? ' -H "Authorization: Bearer $FLOW_TOKEN"' : "";
    return `curl ${shellWord(address)}${token} --json ${shellWord(stringify(forRequest(await this.#read())))}`;
  }

  async #submit() {
    /** @type {Reading} */
    const reading = { places: new Map(), failed: false };
    this.#start.ariaBusy = "true";
    try {
      const run = await startOnce(this.#flow.name, forRequest(await this.#read(reading)));
      // The button stays busy, since the form is shown until the run's page has loaded.
      location.hash = url`#/runs/${run.id}`;
    } catch (error) {
      const path = error instanceof Refusal && typeof error.path === "string" ? error.path : "";
      const around = [...reading.places].findLast(
        ([place]) => path.startsWith(place) && /^($|[.[])/.test(path.slice(place.length)),
      );
      if (around) around[1](messageOf(error).replace(`\`${around[0]}\`: `, ""));
      else fill(this.#problem, messageOf(error)).hidden = false;
      const wrong = this.element.querySelector("[aria-invalid=true]");
      /** @type {HTMLElement | null} */ (wrong?.querySelector("input, textarea, select") ?? wrong)?.focus();
      this.#start.ariaBusy = null;
    }
  }
}
