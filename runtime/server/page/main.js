// The page's entry: addresses, keys and the top bar.

import { forgetToken } from "./api.js";
import { button, byId, every, fill, h, messageOf } from "./dom.js";
import { updateTimes } from "./format.js";
import { approvalsView, waitingApprovals } from "./views/approvals.js";
import { flowView } from "./views/flow.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";

/**
 * @typedef {{ section: string, parts: string[], query: URLSearchParams }} Route
 *
 * @typedef {object} Shown
 * @property {(route: Route) => boolean} [follow] takes over a new address in the same section, if it can
 * @property {(by: number) => unknown} [move] for the keys `j` and `k`
 *
 * @typedef {(main: HTMLElement, route: Route, signal: AbortSignal) => Promise<Shown>} View
 */

const THEME = "flow.theme";
const THEMES = ["auto", "light", "dark"];
const SECTIONS = new Map([
  ["f", "flows"],
  ["r", "runs"],
  ["a", "approvals"],
]);
const COUNT_MS = 3000;
const forever = new AbortController().signal;
/** @type {{ section: string, shown: Shown, leaving: AbortController }} */
let current = { section: "", shown: {}, leaving: new AbortController() };
let lastKey = "";

/** @returns {Route} */
function readRoute() {
  const [path = "", query] = location.hash.slice(2).split("?");
  const [section = "flows", ...parts] = path.split("/").filter(Boolean).map(decodeURIComponent);
  return { section, parts, query: new URLSearchParams(query) };
}

/** @param {Route} route */
function viewOf({ section, parts }) {
  if (section === "runs") return parts.length > 0 ? runView : runsView;
  if (section === "flows") return flowView;
  if (section === "approvals") return approvalsView;
  throw new Error("There is no such page.");
}

async function navigate() {
  const [main, leaving] = [byId("view"), new AbortController()];
  try {
    const route = readRoute();
    if (route.section === current.section && current.shown.follow?.(route)) return;
    current.leaving.abort();
    current = { section: route.section, shown: {}, leaving };
    for (const link of document.querySelectorAll(".top nav a")) {
      link.ariaCurrent = link.getAttribute("href") === `#/${route.section}` ? "page" : null;
    }
    main.ariaBusy = "true";
    const shown = await viewOf(route)(main, route, leaving.signal);
    if (leaving.signal.aborted) return;
    current.shown = shown;
    shown.follow?.(route);
  } catch (error) {
    if (leaving.signal.aborted) return;
    current.leaving.abort();
    current.shown = {};
    fill(main, h("div", "empty", h("p", { role: "alert" }, messageOf(error)), button("Try again", navigate)));
  }
  main.ariaBusy = null;
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  const isTyping = target instanceof Element && target.closest("input, textarea, select, dialog") !== null;
  if (key === "Escape" && isTyping && target instanceof HTMLElement && !target.closest("dialog")) target.blur();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const section = lastKey === "g" && SECTIONS.get(key);
  lastKey = key;
  if (section) location.hash = `#/${section}`;
  else if (key === "j" || key === "k") current.shown.move?.(key === "j" ? 1 : -1);
  else if (key === "/") /** @type {HTMLElement | null} */ (document.querySelector("[type=search]"))?.focus();
  else if (key === "?") showKeys();
  else return;
  event.preventDefault();
}

function showKeys() {
  /** @type {HTMLDialogElement} */ (byId("keys")).showModal();
}

/** @param {string} theme */
function setTheme(theme) {
  localStorage.setItem(THEME, theme);
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = `Theme: ${theme}`;
}

setTheme(localStorage.getItem(THEME) ?? "auto");
byId("theme").addEventListener("click", () => {
  setTheme(THEMES[THEMES.indexOf(document.documentElement.dataset.theme ?? "") + 1] ?? "auto");
});
byId("help").addEventListener("click", showKeys);
byId("forget").addEventListener("click", forgetToken);
addEventListener("keydown", press);
addEventListener("hashchange", navigate);
every(1000, forever, updateTimes);
every(COUNT_MS, forever, () => waitingApprovals(forever));
waitingApprovals(forever).catch(console.debug);
navigate();
