// Building elements. Text only ever becomes text nodes, so nothing that a model or a user wrote can be markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

const TOAST_MS = 6000;
let toastTimer = 0;

/**
 * An attribute that is `false` or missing is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | number | boolean | null | undefined>} attributes or just the class
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces the children.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  const shown = children.flat().filter((child) => child !== false && child != null && child !== "");
  parent.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
  return parent;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Fills `parent` only if `key` differs from the last time, so that focus, scrolling and selected text survive.
 * @param {HTMLElement} parent
 * @param {string} key
 * @param {() => Child | Child[]} build
 */
export function refill(parent, key, build) {
  if (lastKeys.get(parent) === key) return;
  lastKeys.set(parent, key);
  fill(parent, build());
}
/** @type {WeakMap<HTMLElement, string>} */
const lastKeys = new WeakMap();

/**
 * Makes these the children, and leaves in place each that already is one.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} text */
export function toast(text) {
  const element = fill(byId("toast"), text);
  element.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => {
    element.hidden = true;
  }, TOAST_MS);
}

/**
 * It takes no press while it is disabled or `act` is at work, and shows what `act` throws.
 * @param {string} label
 * @param {() => unknown} act
 */
export function button(label, act, look = "") {
  const element = h("button", { type: "button", class: look || null }, label);
  element.addEventListener("click", async () => {
    if (element.ariaBusy || element.ariaDisabled) return;
    element.ariaBusy = "true";
    try {
      await act();
    } catch (error) {
      toast(messageOf(error));
    }
    element.ariaBusy = null;
  });
  return element;
}

/**
 * @param {string} label
 * @param {() => string | Promise<string>} text
 */
export function copyButton(label, text, look = "quiet small") {
  const element = button(
    label,
    async () => {
      if (!navigator.clipboard) throw new Error("A browser allows copying only over HTTPS or from localhost.");
      await navigator.clipboard.writeText(await text());
      element.textContent = "Copied";
      setTimeout(() => fill(element, label), 1200);
    },
    look,
  );
  return element;
}

/** @param {string} status */
export function pill(status) {
  return h("span", `pill ${status}`, status);
}

/**
 * @param {number} ms
 * @param {AbortSignal} signal ends the wait early
 * @returns {Promise<void>}
 */
export function pause(ms, signal) {
  return new Promise((done) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      done();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", end);
  });
}

/**
 * Repeats `work` while the tab can be seen. A failure is tried again in the next turn.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @param {() => unknown} work
 */
export async function every(ms, signal, work) {
  for (await pause(ms, signal); !signal.aborted; await pause(ms, signal)) {
    if (!document.hidden) await Promise.resolve().then(work).catch(console.debug);
  }
}
