// Shows any value. Only what is unfolded is built, so a large one costs little.

import { request, url } from "./api.js";
import { button, copyButton, fill, h } from "./dom.js";
import { bytes, count } from "./format.js";
import { isFile, isObject, stringify } from "./json.js";

const TEXT_CHARS = 3000;
const ITEMS = 100;
const PREVIEW_CHARS = 80;
const INLINE_ITEMS = 8;
const INLINE_CHARS = 30;
/** How many lines of one value start unfolded. */
const OPEN_LINES = 80;
const INLINE_IMAGE_BYTES = 10e6;
/** Characters that cannot be seen, or that reorder those around them. Joiners are left, as emoji and scripts need them. */
const UNSEEN = /((?![\t\n\r\u200c\u200d])[\p{Cc}\p{Cf}])/u;

/**
 * @param {string} text
 * @returns {(string | HTMLElement)[]}
 */
export function visible(text) {
  const code = (/** @type {string} */ char) => `U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(UNSEEN).map((part, index) => (index % 2 ? h("span", "unseen", code(part)) : part));
}

/**
 * A button that goes away once it has done its work.
 * @param {string} label
 * @param {() => unknown} act
 * @returns {HTMLElement}
 */
function once(label, act) {
  const actAndGo = async () => {
    await act();
    element.remove();
  };
  const element = button(label, actAndGo, "link");
  return element;
}

/**
 * Text that is cut, with a button for more.
 * @param {string} text
 */
export function prose(text, look = "prose") {
  const element = h("span", look);
  const show = (/** @type {number} */ start, /** @type {number} */ wanted) => {
    // Not between the halves of one character.
    const end = (text.codePointAt(wanted - 1) ?? 0) > 0xffff ? wanted + 1 : wanted;
    for (const part of visible(text.slice(start, end))) element.append(part);
    if (end >= text.length) return;
    const label = `Show more (${count(text.length - end)} characters left)`;
    element.append(once(label, () => show(end, end * 4)));
  };
  show(0, TEXT_CHARS);
  return element;
}

/** @param {StoredFile} file */
function fileView(file) {
  /** @type {Promise<string> | undefined} */
  let loaded;
  const load = () => {
    loaded ??= request(url`files/${file.id}/${file.name.split("/").at(-1) ?? ""}`).then(async (reply) =>
      URL.createObjectURL(await reply.blob()),
    );
    return loaded;
  };
  const save = button("Download", async () => h("a", { href: await load(), download: file.name }).click(), "link");
  const about = h("span", "soft", `${file.mediaType}, ${bytes(file.size)}`);
  const element = h("span", "file", h("strong", {}, visible(file.name)), about, save);
  if (/^image\/(png|jpeg|gif|webp)$/.test(file.mediaType) && file.size < INLINE_IMAGE_BYTES) {
    load().then((src) => element.append(h("img", { src, alt: file.name })), console.debug);
  } else if (file.mediaType.startsWith("audio/")) {
    const play = async () => element.append(h("audio", { src: await load(), controls: true, autoplay: true }));
    element.append(once("Play", play));
  }
  return element;
}

/** @param {Json} value */
function preview(value) {
  if (Array.isArray(value)) return `[${count(value.length)} ${value.length === 1 ? "item" : "items"}]`;
  const names = Object.keys(value ?? {}).slice(0, PREVIEW_CHARS);
  const text = names.join(", ");
  return `{ ${text.length > PREVIEW_CHARS ? `${text.slice(0, PREVIEW_CHARS)}…` : text} }`;
}

/**
 * @param {Json} value
 * @returns {[string, Json][]}
 */
function partsOf(value) {
  return typeof value !== "object" || value === null || isFile(value) ? [] : Object.entries(value);
}

/** @param {Json} value */
function isShortList(value) {
  const isShort = (/** @type {Json} */ item) => typeof item !== "object" && String(item).length <= INLINE_CHARS;
  return Array.isArray(value) && value.length <= INLINE_ITEMS && value.every(isShort);
}

/** @param {Json} value */
function leaf(value) {
  if (isFile(value)) return fileView(value);
  if (typeof value === "string") return prose(value, "string");
  return h("span", value === null || typeof value === "object" ? "soft" : "number", stringify(value));
}

/**
 * @param {[string, Json][]} parts
 * @param {{ lines: number }} room
 * @returns {HTMLElement}
 */
function list(parts, room) {
  const element = h("div", "parts");
  const show = (/** @type {number} */ start) => {
    const some = parts.slice(start, start + ITEMS);
    room.lines -= some.length;
    element.append(...some.map(([name, part]) => line(name, part, room)));
    const left = parts.length - start - ITEMS;
    if (left <= 0) return;
    const label = `Show more (${count(left)} left)`;
    element.append(once(label, () => show(start + ITEMS)));
  };
  show(0);
  return element;
}

/**
 * @param {string} name
 * @param {Json} value
 * @param {{ lines: number }} room
 */
function line(name, value, room) {
  const [key, parts] = [prose(name, "key"), partsOf(value)];
  if (parts.length === 0) return h("div", "line", key, leaf(value));
  if (isShortList(value)) {
    const items = parts.flatMap(([, item], index) => [index > 0 && ", ", leaf(item)]);
    return h("div", "line", key, h("span", {}, "[", items, "]"));
  }
  const open = parts.length <= room.lines;
  const summary = h("summary", {}, key, h("span", "preview", visible(preview(value))));
  const element = h("details", { open }, summary, open && list(parts, room));
  if (!open) element.addEventListener("toggle", () => element.append(list(parts, { lines: ITEMS })), { once: true });
  return element;
}

/** @param {Json} value */
export function valueView(value) {
  const parts = partsOf(value);
  if (typeof value === "string" && value !== "") return h("div", "value", prose(value));
  return h("div", "value", parts.length > 0 ? list(parts, { lines: OPEN_LINES }) : leaf(value));
}

/**
 * A titled value that can be copied, or seen as JSON.
 * @param {string} title
 * @param {Json} value
 * @param {() => HTMLElement} view
 */
export function section(title, value, view = () => valueView(value)) {
  const body = h("div", {}, view());
  const raw = button(
    "JSON",
    () => {
      raw.ariaPressed = String(raw.ariaPressed !== "true");
      fill(body, raw.ariaPressed === "true" ? h("div", "value", prose(stringify(value, 2), "raw")) : view());
    },
    "quiet small",
  );
  const copy = copyButton("Copy", () => (typeof value === "string" ? value : stringify(value, 2)));
  return h("section", { class: "part", "aria-label": title }, h("header", {}, h("h3", {}, title), raw, copy), body);
}

/** @param {Failure | string} error */
export function errorSection(error) {
  const failure = typeof error === "string" ? { errorType: "", message: error } : error;
  const view = () =>
    h(
      "div",
      "failure",
      h("strong", {}, failure.errorType, failure.node && h("span", "soft", ` in ${failure.node}`)),
      prose(failure.message),
      isObject(failure.details) && valueView(failure.details),
    );
  return section("Error", /** @type {Json} */ (error), view);
}
