// The served flows, and one of them with its form, its graph and its latest runs.

import { get, url } from "../api.js";
import { every, fill, h, refill } from "../dom.js";
import { RunForm } from "../form/form.js";
import { Graph } from "../graph.js";
import { stringify } from "../json.js";
import { moveAmongRuns, runTable } from "./runs.js";

/** Under `--watch`, the page follows the files this often. */
const RELOAD_MS = 2000;
const LATEST_RUNS = 8;
/** @type {Map<string, Json | undefined>} what was last typed into each flow's form */
const drafts = new Map();

/**
 * @param {Flow[]} flows
 * @param {string} current
 * @param {string} filter
 */
function index(flows, current, filter) {
  const shown = flows.filter(({ name, file }) => `${name} ${file}`.toLowerCase().includes(filter.toLowerCase()));
  return shown.flatMap(({ name, file, description }, position) => [
    file !== shown[position - 1]?.file && h("h3", { title: file }, file),
    h("a", { href: url`#/flows/${name}`, "aria-current": name === current && "true", title: description }, name),
  ]);
}

/** @param {Flow} flow */
function about({ name, file, description, schedules }) {
  const times = schedules.map(({ name, cron, timezone }) =>
    h("p", "schedule", h("span", "soft", `Schedule ${name}`), h("code", {}, cron), timezone),
  );
  return [
    h("header", "heading", h("h1", {}, name), h("span", "soft", file)),
    description && h("p", "doc", description),
    ...times,
  ];
}

/** @type {import("../main.js").View} */
export async function flowView(main, { parts: [wanted], query }, signal) {
  const load = async () => /** @type {{ flows: Flow[] }} */ (await get("flows", signal)).flows;
  let flows = await load();
  const name = wanted ?? (flows.find((flow) => flow.name === "main") ?? flows[0])?.name ?? "";
  const filter = h("input", { type: "search", placeholder: "Filter flows", "aria-label": "Filter flows" });
  const [list, head, inputs, latest] = [h("nav", { "aria-label": "Flows" }), h("div"), h("div"), h("div")];
  const graph = new Graph();
  const from = query.get("from");
  const earlier = from ? /** @type {Run} */ (await get(url`runs/${from}`, signal)).input : drafts.get(name);
  /** @type {RunForm | undefined} */
  let form;

  const showIndex = () => refill(list, stringify([flows, filter.value]), () => index(flows, name, filter.value));
  const show = async () => {
    showIndex();
    const flow = flows.find((flow) => flow.name === name);
    const missing = name ? `No flow named ${name} is served.` : "No flows are served.";
    refill(head, stringify(flow ?? null), () => (flow ? about(flow) : h("p", "empty", missing)));
    inputs.hidden = latest.hidden = graph.element.hidden = !flow;
    if (!flow) return;
    refill(inputs, stringify([flow.input, flow.params]), () => {
      form = new RunForm(flow, form ? form.draft() : earlier);
      return form.element;
    });
    await graph.load(url`flows/${name}/graph`, signal);
    if (latest.hasChildNodes()) return;
    const table = await runTable(new URLSearchParams({ flow: name, limit: `${LATEST_RUNS}` }), false, signal);
    const all = h("a", { href: url`#/runs?flow=${name}` }, "All runs");
    fill(latest, h("header", "heading", h("h2", {}, "Latest runs"), h("span", "spacer"), all), table);
  };
  await show();
  filter.addEventListener("input", showIndex);
  filter.addEventListener("keydown", ({ key }) => key === "Enter" && list.querySelector("a")?.click());
  signal.addEventListener("abort", () => drafts.set(name, form?.draft()));
  every(RELOAD_MS, signal, async () => {
    flows = await load();
    await show();
  });
  document.title = `${name} · Flow`;
  fill(main, h("div", "flow", h("aside", {}, filter, list), h("div", "about", head, inputs, latest), graph.element));
  if (from) /** @type {HTMLElement | null} */ (inputs.querySelector("[type=submit]"))?.focus();
  return { move: moveAmongRuns };
}
