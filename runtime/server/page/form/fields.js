// Editors for any type: records, lists, maps and unions, down to single values.

import { button, fill, h, messageOf } from "../dom.js";
import { isFile, isObject } from "../json.js";
import * as scalars from "./scalars.js";
import { fits, simplify, sortOf, typeName } from "./schema.js";

/**
 * @typedef {object} Editor
 * @property {HTMLElement} element
 * @property {(path: string, reading: Reading) => Json | undefined} read
 *
 * @typedef {object} Reading
 * @property {Map<string, (message: string) => void>} places how to show a problem at each path
 * @property {boolean} failed
 * @property {boolean} [lenient] leaves out what is missing
 *
 * @typedef {object} Form
 * @property {import("./schema.js").Definitions} definitions
 * @property {Promise<unknown>[]} uploads
 * @property {number} depth
 */

/** Past these, a value is edited as JSON. */
const MAX_ROWS = 100;
const MAX_DEPTH = 12;
let ids = 0;

/**
 * An editor with its label, its description and the place for its problem.
 * @param {{ name: string, schema: Schema, required: boolean, value: Json | undefined, type?: string, bare?: boolean }} about
 * @param {Form} form
 * @returns {Editor}
 */
function field({ name, schema: written, required, value: given, type, bare }, form) {
  const { schema, nullable } = simplify(written, form.definitions);
  const value = given === undefined ? written.default : given;
  const optional = nullable || (!required && written.default === undefined);
  const sort = sortOf(schema, form.definitions);
  const make = () => editor(schema, value ?? undefined, optional, { ...form, depth: form.depth + 1 });
  const isGroup = ["union", "list", "files", "map", "record"].includes(sort);
  const inner = optional && isGroup ? switchable(name, value != null, make) : make();

  const id = `field-${ids++}`;
  const control = sort === "file" || sort === "files" ? inner.element.querySelector("input") : inner.element;
  control?.setAttribute("aria-labelledby", `${id}-name`);
  control?.setAttribute("aria-describedby", `${id}-doc ${id}-problem`);
  control?.setAttribute("id", id);
  if (control instanceof HTMLDivElement) control.role = "group";
  const problem = h("p", { class: "problem", id: `${id}-problem`, hidden: true });
  const label = h(
    "label",
    { for: id, hidden: bare },
    h("span", { class: "name", id: `${id}-name` }, name),
    h("span", "type", type ?? typeName(written, form.definitions)),
  );
  const doc = written.description && h("p", { class: "doc", id: `${id}-doc` }, written.description);
  const element = h("div", "field", label, doc, inner.element, problem);

  /** @param {string} message */
  const complain = (message) => {
    fill(problem, message).hidden = message === "";
    control?.setAttribute("aria-invalid", String(message !== ""));
  };
  element.addEventListener("input", () => complain(""));
  /** @type {Editor["read"]} */
  const read = (path, reading) => {
    complain("");
    reading.places.set(path, complain);
    try {
      const found = inner.read(path, reading);
      if (found !== undefined) return found;
      if (optional) return nullable ? null : undefined;
      if (sort === "text") return "";
      if (required && !reading.lenient) throw new Error("This needs a value.");
    } catch (error) {
      complain(messageOf(error));
      reading.failed = true;
    }
    return undefined;
  };
  return { element, read };
}

/**
 * @param {Schema} schema a simplified one
 * @param {Json | undefined} value
 * @param {boolean} optional
 * @param {Form} form
 * @returns {Editor}
 */
function editor(schema, value, optional, form) {
  const sort = sortOf(schema, form.definitions);
  const isLarge = sort !== "files" && typeof value === "object" && Object.keys(value ?? {}).length > MAX_ROWS;
  if (isLarge || form.depth > MAX_DEPTH || (value !== undefined && !fits(value, schema, form.definitions))) {
    return scalars.jsonEditor(value);
  }
  /** @type {Record<import("./schema.js").Sort, () => Editor>} */
  const editors = {
    text: () => scalars.textEditor(value),
    duration: () => scalars.durationEditor(value),
    time: () => scalars.timeEditor(value),
    number: () => scalars.numberEditor(value),
    json: () => scalars.jsonEditor(value),
    bool: () => (optional ? scalars.choiceEditor(value, [true, false], true) : scalars.boolEditor(value)),
    choice: () => scalars.choiceEditor(value, schema.enum ?? [], optional),
    file: () => scalars.fileEditor([value].filter(isFile), false, form.uploads),
    files: () => scalars.fileEditor([value].flat().filter(isFile), true, form.uploads),
    record: () => recordEditor(schema, value, form),
    union: () => unionEditor(schema.anyOf ?? [], value, form),
    list: () => rowsEditor(schema.items ?? {}, false, value, form),
    map: () => rowsEditor(/** @type {Schema} */ (schema.additionalProperties), true, value, form),
  };
  return editors[sort]();
}

/**
 * Is built when it is first switched on, which also ends a type that holds itself.
 * @param {string} name
 * @param {boolean} isOn
 * @param {() => Editor} make
 * @returns {Editor}
 */
function switchable(name, isOn, make) {
  const [box, body] = [h("input", { type: "checkbox", checked: isOn }), h("div")];
  /** @type {Editor | undefined} */
  let inner;
  const show = () => {
    if (box.checked) inner ??= make();
    fill(body, box.checked && inner?.element);
  };
  box.addEventListener("change", show);
  show();
  const element = h("div", {}, h("label", "switch", box, `Set ${name}`), body);
  return { element, read: (path, reading) => (box.checked ? inner?.read(path, reading) : undefined) };
}

/**
 * As the server writes the path of a field or a key.
 * @param {string} path
 * @param {string} name
 */
function under(path, name) {
  if (!/^[\p{L}\p{N}_]+$/u.test(name)) return `${path}[${JSON.stringify(name)}]`;
  return path === "" ? name : `${path}.${name}`;
}

/**
 * @param {Schema} schema
 * @param {Json | undefined} value
 * @param {Form} form
 * @param {Map<string, string>} [types] each field's type as it was written
 * @returns {Editor}
 */
export function recordEditor(schema, value, form, types) {
  const values = new Map(isObject(value) ? Object.entries(value) : []);
  const fields = Object.entries(schema.properties ?? {}).map(([name, part]) => {
    const required = schema.required?.includes(name) ?? false;
    return { name, ...field({ name, schema: part, required, value: values.get(name), type: types?.get(name) }, form) };
  });
  /** @type {Editor["read"]} */
  const read = (path, reading) => {
    const found = fields.map(({ name, read }) => [name, read(under(path, name), reading)]);
    return Object.fromEntries(found.filter(([, part]) => part !== undefined));
  };
  const elements = fields.map(({ element }) => element);
  return { element: h("div", "record", elements), read };
}

/**
 * @param {Schema[]} cases
 * @param {Json | undefined} value
 * @param {Form} form
 * @returns {Editor}
 */
function unionEditor(cases, value, form) {
  const first = value === undefined ? 0 : cases.findIndex((part) => fits(value, part, form.definitions));
  const options = cases.map((part, index) =>
    h("option", { selected: index === first }, typeName(part, form.definitions)),
  );
  const [select, body] = [h("select", { "aria-label": "Type" }, options), h("div")];
  /** @type {Editor[]} */
  const made = [];
  const current = () => {
    const index = select.selectedIndex;
    const about = { name: "Value", schema: cases[index] ?? {}, required: true, bare: true };
    made[index] ??= field({ ...about, value: index === first ? value : undefined }, form);
    return made[index];
  };
  const show = () => fill(body, current().element);
  select.addEventListener("change", show);
  show();
  return { element: h("div", "union", select, body), read: (path, reading) => current().read(path, reading) ?? null };
}

/**
 * A list, or with `keyed` a map.
 * @param {Schema} schema of one item
 * @param {boolean} keyed
 * @param {Json | undefined} value
 * @param {Form} form
 * @returns {Editor}
 */
function rowsEditor(schema, keyed, value, form) {
  /** @type {Set<{ key: HTMLInputElement, item: Editor }>} */
  const rows = new Set();
  const list = h("div");
  /** @type {(name: string, value?: Json) => HTMLElement} */
  const add = (name, value) => {
    const key = h("input", { value: name, placeholder: "Key", "aria-label": "Key", class: "short" });
    const row = { key, item: field({ name: "Item", schema, required: true, value, bare: true }, form) };
    const remove = button("Remove", () => [rows.delete(row), element.remove(), more.focus()], "quiet small");
    const element = h("div", "row", keyed && key, row.item.element, remove);
    rows.add(row);
    return list.appendChild(element);
  };
  const focus = (/** @type {Element} */ row) =>
    /** @type {HTMLElement} */ (row.querySelector("input, textarea, select, button")).focus();
  const more = button(keyed ? "Add entry" : "Add item", () => focus(add("")), "small");
  for (const [name, item] of Object.entries(value ?? {})) add(name, item);
  /** @type {Editor["read"]} */
  const read = (path, reading) => {
    if (!keyed) return [...rows].map(({ item }, index) => item.read(`${path}[${index}]`, reading) ?? null);
    const keys = [...rows].map(({ key }) => key.value);
    const repeated = keys.find((key, index) => keys.indexOf(key) < index);
    if (repeated !== undefined) throw new Error(`The key ${JSON.stringify(repeated)} is there twice.`);
    return Object.fromEntries(
      [...rows].map(({ key, item }) => [key.value, item.read(under(path, key.value), reading) ?? null]),
    );
  };
  return { element: h("div", "rows", list, more), read };
}
