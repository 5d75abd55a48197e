// The table of runs, alone or under a flow.

import { get, hasEnded, url } from "../api.js";
import { arrange, every, fill, h, pill, refill } from "../dom.js";
import { cost, count, duration, when } from "../format.js";

const REFRESH_MS = 2000;
const STATUSES = ["running", "waiting", "succeeded", "failed", "cancelled", "interrupted"];

/**
 * @param {Summary} run
 * @param {boolean} withFlow
 */
function cells(run, withFlow) {
  const took = hasEnded(run.status) && duration(Date.parse(run.updatedAt) - Date.parse(run.startedAt));
  return [
    h("td", {}, pill(run.status)),
    h("td", "id", h("a", { href: url`#/runs/${run.id}` }, run.id)),
    withFlow && h("td", {}, run.flow, h("span", "soft", ` ${run.file}`)),
    h("td", "soft", when(run.startedAt)),
    h("td", "figure", took),
    h("td", "figure", run.totalTokens > 0 && count(run.totalTokens)),
    h("td", "figure", cost(run.costUsd)),
  ];
}

/**
 * @param {URLSearchParams} query
 * @param {boolean} withFlow
 * @param {AbortSignal} signal
 * @param {(next: string | null) => void} [onPage] is told where the next page begins
 */
export async function runTable(query, withFlow, signal, onPage) {
  const titles = ["Status", "Run", ...(withFlow ? ["Flow"] : []), "Started"].map((title) => h("th", {}, title));
  const numbers = ["Time", "Tokens", "Cost"].map((title) => h("th", "figure", title));
  const [body, none] = [h("tbody"), h("p", "empty", "No runs.")];
  const table = h("table", "runs", h("thead", {}, h("tr", {}, titles, numbers)), body);
  /** @type {Map<string, HTMLElement>} */
  let rows = new Map();
  const load = async () => {
    const { runs, next } = /** @type {{ runs: Summary[], next: string | null }} */ (await get(`runs?${query}`, signal));
    const entries = runs.map((run) => {
      const row = rows.get(run.id) ?? h("tr");
      refill(row, `${run.status} ${run.updatedAt}`, () => cells(run, withFlow));
      return /** @type {const} */ ([run.id, row]);
    });
    rows = new Map(entries);
    arrange(body, [...rows.values()]);
    [table.hidden, none.hidden] = [runs.length === 0, runs.length > 0];
    onPage?.(next);
  };
  await load();
  every(REFRESH_MS, signal, load);
  return h("div", "scrolls", table, none);
}

/**
 * Moves the focus to the next or the previous run's link.
 * @param {number} by
 */
export function moveAmongRuns(by) {
  const links = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".runs a"))];
  links[Math.max(links.indexOf(/** @type {HTMLElement} */ (document.activeElement)) + by, 0)]?.focus();
}

/** @type {import("../main.js").View} */
export async function runsView(main, { query }, signal) {
  /** @param {Record<string, string | null>} changes */
  const address = (changes) => {
    const all = Object.entries({ flow: query.get("flow"), status: query.get("status"), ...changes });
    return `#/runs?${new URLSearchParams(all.flatMap(([name, value]) => (value ? [[name, value]] : [])))}`;
  };
  const { flows } = /** @type {{ flows: Flow[] }} */ (await get("flows", signal));
  const options = flows.map(({ name }) => h("option", { selected: name === query.get("flow") }, name));
  const flow = h("select", { "aria-label": "Flow" }, h("option", { value: "" }, "All flows"), options);
  flow.addEventListener("change", () => location.assign(address({ flow: flow.value })));
  const tab = (/** @type {string | null} */ status) =>
    h("a", { href: address({ status }), "aria-current": status === query.get("status") && "true" }, status ?? "all");
  const pages = h("nav", { class: "pages", "aria-label": "Pages" });
  const table = await runTable(query, true, signal, (next) =>
    refill(pages, String(next), () => [
      query.has("before") && h("a", { class: "button", href: address({}) }, "Newest"),
      next && h("a", { class: "button", href: address({ before: next }) }, "Older"),
    ]),
  );
  const tabs = h("nav", { class: "tabs", "aria-label": "Status" }, [null, ...STATUSES].map(tab));
  document.title = "Runs · Flow";
  fill(
    main,
    h("div", "page", h("header", "heading", h("h1", {}, "Runs"), tabs, h("span", "spacer"), flow), table, pages),
  );
  return { move: moveAmongRuns };
}
