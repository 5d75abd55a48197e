// A call to a model, as a conversation.

import { h } from "../dom.js";
import { isObject, parse } from "../json.js";
import { prose, section, valueView } from "../value.js";

/**
 * @param {string} role
 * @param {Json | undefined} text
 * @param {(HTMLElement | false)[]} more
 */
function message(role, text, ...more) {
  const body = typeof text === "string" && text !== "" && prose(text);
  return (body || more.some(Boolean)) && h("div", `message from-${role.split(" ")[0]}`, h("h4", {}, role), body, more);
}

/** @param {Json} text */
function readArguments(text) {
  try {
    return parse(String(text));
  } catch {
    return text;
  }
}

/** @param {Json | undefined} list */
function objects(list) {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** @param {JsonObject} call */
function toolCall({ name, arguments: text }) {
  return h("div", "call", prose(String(name), "name"), valueView(readArguments(text ?? null)));
}

/**
 * Only what is new since the model last spoke.
 * @param {JsonObject} input
 */
export function promptSection(input) {
  const said = (/** @type {JsonObject} */ { role, content, isError, attachments, toolImages }) => {
    const files = objects(attachments).map(({ name }) => h("div", "soft", `Attached: ${name}`));
    const images = toolImages !== undefined && h("div", "soft", `Images sent with it: ${toolImages}`);
    return message(isError ? "tool error" : String(role), content, ...files, images);
  };
  return section("Input", input, () =>
    h("div", {}, message("system", input.system), objects(input.messages).map(said)),
  );
}

/** @param {JsonObject} result */
export function replySection(result) {
  const { reasoning, response, toolCalls, finishReason } = result;
  const odd =
    !["stop", "toolCalls"].includes(String(finishReason)) && h("p", "problem", `It ended on: ${finishReason}`);
  const reply = () => message("assistant", response, ...objects(toolCalls).map(toolCall), odd);
  return section("Result", result, () => h("div", {}, message("reasoning", reasoning), reply()));
}
