// One run: its graph, its steps and the step that is selected, kept up to date while it goes on.

import { follow, get, hasEnded, post, url } from "../api.js";
import { Approvals } from "../approval.js";
import { button, copyButton, every, fill, h, pause, pill, refill } from "../dom.js";
import { when } from "../format.js";
import { Graph } from "../graph.js";
import { Detail } from "../run/detail.js";
import { Live } from "../run/live.js";
import { isOpen, Model, ROOT } from "../run/model.js";
import { Tree } from "../run/tree.js";

const MIN_REFRESH_MS = 100;
/** The server replays a run to give its steps, so the page rests this many times as long as that took. */
const REST = 3;
const RETRY_MS = 2000;
const TICK_MS = 100;
/** The events of a larger run that has ended are not read again for its warnings. */
const MAX_STEPS_FOR_NOTES = 2000;
const MAX_CARDS = 50;

/**
 * The name under which the run's flow is served now, if it is.
 * @param {Run} run
 * @param {AbortSignal} signal
 */
async function servedName(run, signal) {
  const { flows } = /** @type {{ flows: Flow[] }} */ (await get("flows", signal));
  const file = (/** @type {string} */ path) => path.split(/[\\/]/).at(-1);
  return flows.find((flow) => flow.name === run.flow && file(flow.file) === file(run.file))?.name;
}

/**
 * @param {Run} run
 * @param {string | undefined} served
 * @param {(action: string) => Promise<unknown>} act
 */
function heading(run, served, act) {
  const cancel = () => confirm(`Cancel run ${run.id}? It cannot be resumed.`) && act("cancel");
  return [
    h("h1", {}, served ? h("a", { href: url`#/flows/${served}` }, run.flow) : run.flow),
    h("span", { role: "status", "aria-label": "Status" }, pill(run.status)),
    h("code", "soft", run.id),
    copyButton("Copy id", () => run.id),
    h("span", "soft", "started ", when(run.startedAt)),
    h("span", "spacer"),
    ["failed", "interrupted"].includes(run.status) && button("Resume", () => act("resume"), "primary"),
    !hasEnded(run.status) && button("Cancel run", cancel),
    served && h("a", { class: "button", href: url`#/flows/${served}?from=${run.id}` }, "Run again"),
  ];
}

/** @type {import("../main.js").View} */
export async function runView(main, { parts: [id = ""] }, signal) {
  const load = async () => {
    // The steps are read last, so that a run that has ended never lacks its last ones.
    const run = /** @type {Run} */ (await get(url`runs/${id}`, signal));
    return new Model(run, await get(url`runs/${id}/steps?values=false`, signal));
  };
  let model = await load();
  let [selected, stale, refreshing, following] = [ROOT, false, false, false];

  /** @param {number | undefined} index */
  const pick = (index) =>
    index !== undefined && location.replace(url`#/runs/${id}` + (index === ROOT ? "" : `/steps/${index}`));
  const live = new Live();
  const graph = new Graph((figure) => pick(model.behind(figure)?.step.index));
  const [tree, detail] = [new Tree((index) => [select(index), pick(index)], signal), new Detail(live, signal)];
  const [header, approvals] = [h("header", "heading"), new Approvals(false, () => refresh())];
  const [served] = await Promise.all([servedName(model.run, signal), graph.load(url`runs/${id}/graph`, signal)]);

  /** @param {number} index */
  function select(index) {
    selected = index;
    const item = model.items.get(index) ?? model.root;
    tree.select(item.step.index);
    graph.select(item.figure);
    detail.show(model, item);
  }

  function show() {
    const { run } = model;
    document.title = `${run.status} · ${run.flow} · Flow`;
    const act = (/** @type {string} */ action) =>
      post(url`runs/${id}/${action}` + (action === "resume" ? "?wait=false" : "")).finally(refresh);
    refill(header, run.status, () => heading(run, served, act));
    approvals.show(model.waiting.slice(0, MAX_CARDS));
    graph.paint(model.marks());
    tree.show(model);
    detail.show(model, model.items.get(selected) ?? model.root);
    if (!hasEnded(run.status)) listen();
  }

  async function refresh() {
    stale = true;
    if (refreshing) return;
    refreshing = true;
    while (stale && !signal.aborted) {
      stale = false;
      const began = performance.now();
      try {
        model = await load();
        show();
      } catch {
        stale = true;
        await pause(RETRY_MS, signal);
      }
      await pause(Math.max(REST * (performance.now() - began), MIN_REFRESH_MS), signal);
    }
    refreshing = false;
  }

  async function listen() {
    if (following) return;
    following = true;
    live.notes = [];
    await follow(id, signal, (event) => {
      live.take(event);
      // The first token of a call may come before any event that would show the call.
      if (!hasEnded(model.run.status) && (event.type !== "node.token" || event.reset)) refresh();
    });
    following = false;
    if (!signal.aborted) detail.show(model, model.items.get(selected) ?? model.root);
  }

  fill(
    main,
    h("div", "run", header, approvals.element, h("div", "panes", graph.element, tree.element, detail.element)),
  );
  show();
  if (model.items.size <= MAX_STEPS_FOR_NOTES) listen();
  every(TICK_MS, signal, () => isOpen(model.root) && [tree.draw(), detail.tick()]);
  // Someone else may resume it, and no event tells of a call that follows a retry's wait.
  every(RETRY_MS, signal, async () => {
    if (["succeeded", "cancelled"].includes(model.run.status) || refreshing) return;
    const { status } = /** @type {Run} */ (await get(url`runs/${id}`, signal));
    if (status === "running" || status !== model.run.status) refresh();
  });
  return {
    // A link to another step of the same run changes only the selection.
    follow: ({ parts: [run, , index] }) => {
      if (run === id) select(Number(index ?? ROOT));
      return run === id;
    },
    move: (by) => tree.press(by > 0 ? "ArrowDown" : "ArrowUp"),
  };
}
