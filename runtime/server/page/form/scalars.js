// Editors of single values. Each gives `undefined` while it is empty, and throws if it cannot be read.

import { post } from "../api.js";
import { button, fill, h, messageOf } from "../dom.js";
import { bytes } from "../format.js";
import { parse, stringify } from "../json.js";

/** @typedef {import("./fields.js").Editor} Editor */

/**
 * @param {Json | undefined} value
 * @returns {Editor}
 */
export function textEditor(value) {
  const element = h("textarea", { rows: 1 }, typeof value === "string" && value);
  // A text area turns CRLF into LF, so text that was not touched is given back as it came.
  const shown = element.value;
  return { element, read: () => (element.value === shown && shown ? value : element.value || undefined) };
}

/**
 * @param {Json | undefined} value
 * @returns {Editor}
 */
export function durationEditor(value) {
  const element = h("input", { value: typeof value === "string" && value, placeholder: "30s, 5m, 2h", class: "short" });
  return { element, read: () => element.value.trim() || undefined };
}

/**
 * It is text, since the browser's picker has no offset and would leave the zone to a guess.
 * @param {Json | undefined} value
 * @returns {Editor}
 */
export function timeEditor(value) {
  const placeholder = `${new Date().toISOString().slice(0, 16)}:00Z`;
  const element = h("input", { value: typeof value === "string" && value, placeholder, spellcheck: "false" });
  return { element, read: () => element.value.trim() || undefined };
}

/**
 * @param {Json | undefined} value
 * @returns {Editor}
 */
export function numberEditor(value) {
  const element = h("input", { value: value != null && String(value), inputmode: "decimal", class: "short" });
  const read = () => {
    const text = element.value.trim();
    if (text === "") return undefined;
    if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) || !Number.isFinite(Number(text))) {
      throw new Error("Write a number, such as 1200 or 0.5.");
    }
    return /^[-+]?\d+$/.test(text) ? BigInt(text) : Number(text);
  };
  return { element, read };
}

/**
 * @param {Json | undefined} value
 * @returns {Editor}
 */
export function boolEditor(value) {
  const element = h("input", { type: "checkbox", checked: value === true });
  return { element, read: () => element.checked };
}

/**
 * @param {Json | undefined} value
 * @param {Json[]} choices
 * @param {boolean} optional
 * @returns {Editor}
 */
export function choiceEditor(value, choices, optional) {
  const all = optional ? [undefined, ...choices] : choices;
  const label = (/** @type {Json | undefined} */ choice) =>
    choice === undefined ? "(not set)" : typeof choice === "string" && choice !== "" ? choice : stringify(choice);
  const options = all.map((choice) => h("option", { selected: choice === value }, label(choice)));
  const element = h("select", {}, options);
  return { element, read: () => all[element.selectedIndex] };
}

/**
 * @param {Json | undefined} value
 * @returns {Editor}
 */
export function jsonEditor(value) {
  const attributes = { rows: 2, class: "code", spellcheck: "false", placeholder: "Any JSON" };
  const element = h("textarea", attributes, value !== undefined && stringify(value, 2));
  const read = () => {
    try {
      return element.value.trim() === "" ? undefined : parse(element.value);
    } catch (error) {
      throw new Error(`This is not JSON: ${messageOf(error)}`);
    }
  };
  return { element, read };
}

/**
 * Files are stored as soon as they are chosen.
 * @param {StoredFile[]} files
 * @param {boolean} multiple
 * @param {Promise<unknown>[]} uploads gets each upload, for the form to wait for
 * @returns {Editor}
 */
export function fileEditor(files, multiple, uploads) {
  let [chosen, failure] = [files, ""];
  const [input, list] = [h("input", { type: "file", multiple }), h("div", "chosen")];
  const show = () => {
    const entry = (/** @type {StoredFile} */ file) => {
      const remove = () => {
        chosen = chosen.filter((other) => other !== file);
        show();
      };
      return h("div", {}, file.name, h("span", "soft", bytes(file.size)), button("Remove", remove, "link"));
    };
    fill(list, chosen.map(entry), failure && h("p", "problem", failure));
  };
  const upload = async (/** @type {File[]} */ picked) => {
    failure = "";
    for (const file of picked) {
      list.append(h("div", "soft", `Uploading ${file.name}…`));
      const body = new FormData();
      body.set("file", file);
      try {
        const stored = /** @type {StoredFile} */ (await post("files", body));
        chosen = multiple ? [...chosen, stored] : [stored];
      } catch (error) {
        failure = `${file.name} was not uploaded: ${messageOf(error)}`;
      }
      show();
    }
    input.value = "";
  };
  input.addEventListener("change", () => uploads.push(upload([...(input.files ?? [])])));
  show();
  const read = () => {
    if (failure) throw new Error("Choose the file again.");
    return multiple ? chosen : chosen[0];
  };
  return { element: h("div", "files", input, list), read };
}
