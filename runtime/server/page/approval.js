// The cards on which a person approves or rejects.

import { post, url } from "./api.js";
import { arrange, button, h } from "./dom.js";
import { when } from "./format.js";
import { isObject } from "./json.js";
import { prose, valueView } from "./value.js";

const NAME = "flow.name";

/**
 * @param {Approval} approval
 * @param {boolean} linked
 * @param {() => unknown} onDecided
 */
function card(approval, linked, onDecided) {
  const comment = h("input", { placeholder: "Comment (optional)", "aria-label": "Comment", class: "grow" });
  const by = h("input", { placeholder: "Your name", "aria-label": "Your name", value: localStorage.getItem(NAME) });
  const decide = (/** @type {string} */ verdict) => async () => {
    localStorage.setItem(NAME, by.value);
    const given = Object.entries({ by: by.value.trim(), comment: comment.value.trim() }).filter(([, text]) => text);
    const path = url`runs/${approval.run}/approvals/${approval.id}/${verdict}?wait=false`;
    await post(path, Object.fromEntries(given)).finally(onDecided);
  };
  const { details } = approval;
  const run = linked && h("a", { href: url`#/runs/${approval.run}` }, `${approval.flow} ${approval.run}`);
  return h(
    "article",
    { class: "approval", "aria-label": `Approval in ${approval.node}` },
    h("div", "about", run, h("code", {}, approval.node), h("span", {}, "expires ", when(approval.deadline))),
    h("h2", {}, prose(approval.message)),
    details !== null && !(isObject(details) && Object.keys(details).length === 0) && valueView(details),
    h(
      "footer",
      {},
      button("Approve", decide("approve"), "good"),
      button("Reject", decide("reject"), "bad"),
      by,
      comment,
    ),
  );
}

/** Keeps each card while its request waits, so that what was typed into it stays. */
export class Approvals {
  element = h("div", "approvals");
  /** @type {Map<string, HTMLElement>} */
  #cards = new Map();
  #make;

  /**
   * @param {boolean} linked whether each card names its run
   * @param {() => unknown} onDecided
   */
  constructor(linked, onDecided) {
    this.#make = (/** @type {Approval} */ approval) => card(approval, linked, onDecided);
  }

  /** @param {Approval[]} approvals */
  show(approvals) {
    const waiting = new Map(approvals.map((approval) => [`${approval.run} ${approval.id}`, approval]));
    for (const key of this.#cards.keys()) if (!waiting.has(key)) this.#cards.delete(key);
    // A new card goes last, so that none moves under the pointer.
    for (const [key, approval] of waiting) if (!this.#cards.has(key)) this.#cards.set(key, this.#make(approval));
    arrange(this.element, [...this.#cards.values()]);
  }
}
