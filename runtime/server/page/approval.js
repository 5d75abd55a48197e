// The cards on which a person approves or rejects.

import { post, url } from "./api.js";
import { arrange, button, h } from "./dom.js";
import { when } from "./format.js";
import { isObject } from "./json.js";
import { prose, valueView } from "./value.js";

const NAME = "flow.name";
/** Sooner than this after a card came or moved, a click was meant for what stood there before. */
const SETTLE_MS = 1000;
/** @type {WeakMap<HTMLElement, number>} */
const settling = new WeakMap();

/**
 * Keeps the card's buttons from being pressed for a moment.
 * @param {HTMLElement} card
 */
function settle(card) {
  const disable = (/** @type {string | null} */ value) => {
    for (const button of card.querySelectorAll("footer button")) button.ariaDisabled = value;
  };
  disable("true");
  clearTimeout(settling.get(card));
  settling.set(card, setTimeout(disable, SETTLE_MS, null));
}

/**
 * Takes the room of a card that is gone.
 * @param {HTMLElement} card
 */
function gap(card) {
  const element = h("p", "gap", "This request no longer waits.");
  element.style.height = `${card.getBoundingClientRect().height}px`;
  return element;
}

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
  const footer = h(
    "footer",
    {},
    button("Approve", decide("approve"), "good"),
    button("Reject", decide("reject"), "bad"),
  );
  // The second click of a double click is no second decision.
  footer.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });
  footer.append(by, comment);
  const run = linked && h("a", { href: url`#/runs/${approval.run}` }, `${approval.flow} ${approval.run}`);
  return h(
    "article",
    { class: "approval", "aria-label": `Approval in ${approval.node}` },
    h("div", "about", run, h("code", {}, approval.node), h("span", {}, "expires ", when(approval.deadline))),
    h("h2", {}, prose(approval.message)),
    details !== null && !(isObject(details) && Object.keys(details).length === 0) && valueView(details),
    footer,
  );
}

/**
 * Keeps each card while its request waits, so that what was typed into it stays. No card slides under the pointer:
 * one that goes leaves a gap until the pointer has left the list.
 */
export class Approvals {
  element = h("div", "approvals");
  /** @type {Map<string, HTMLElement>} */
  #cards = new Map();
  /** @type {Approval[]} */
  #waiting = [];
  #make;

  /**
   * @param {boolean} linked whether each card names its run
   * @param {() => unknown} onDecided
   */
  constructor(linked, onDecided) {
    this.#make = (/** @type {Approval} */ approval) => card(approval, linked, onDecided);
    this.element.addEventListener("mouseleave", () => this.#draw(false));
  }

  /** @param {Approval[]} approvals */
  show(approvals) {
    this.#waiting = approvals;
    this.#draw(this.element.matches(":hover"));
  }

  /** @param {boolean} keepsGaps */
  #draw(keepsGaps) {
    const waiting = new Map(this.#waiting.map((approval) => [`${approval.run} ${approval.id}`, approval]));
    const places = new Map([...this.#cards.values()].map((card) => [card, card.getBoundingClientRect().top]));
    for (const [key, card] of this.#cards) {
      const isGap = card.matches(".gap");
      // A resumed run can make the same request again.
      if (waiting.has(key) ? isGap : !keepsGaps) this.#cards.delete(key);
      else if (!waiting.has(key) && !isGap) this.#cards.set(key, gap(card));
    }
    // A new card goes last, so that none moves under the pointer.
    for (const [key, approval] of waiting) if (!this.#cards.has(key)) this.#cards.set(key, this.#make(approval));
    const cards = [...this.#cards.values()];
    arrange(this.element, cards);
    cards.filter((card) => places.get(card) !== card.getBoundingClientRect().top).forEach(settle);
  }
}
