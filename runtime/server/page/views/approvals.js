// Every request that waits for a person.

import { get } from "../api.js";
import { Approvals } from "../approval.js";
import { byId, every, fill, h } from "../dom.js";

const REFRESH_MS = 2000;
const LIMIT = 200;

/**
 * Also sets the count in the top bar.
 * @param {AbortSignal} signal
 */
export async function waitingApprovals(signal) {
  const { approvals } = /** @type {{ approvals: Approval[] }} */ (await get(`approvals?limit=${LIMIT}`, signal));
  fill(byId("waiting"), approvals.length < LIMIT ? approvals.length : `${LIMIT}+`).hidden = approvals.length === 0;
  return approvals;
}

/** @type {import("../main.js").View} */
export async function approvalsView(main, _route, signal) {
  const none = h("p", "empty", "Nothing waits for a decision.");
  const load = async () => {
    const approvals = await waitingApprovals(signal);
    cards.show(approvals);
    none.hidden = approvals.length > 0;
  };
  const cards = new Approvals(true, () => load());
  await load();
  every(REFRESH_MS, signal, load);
  document.title = "Approvals · Flow";
  fill(main, h("div", "page narrow", h("header", "heading", h("h1", {}, "Approvals")), cards.element, none));
  return {};
}
