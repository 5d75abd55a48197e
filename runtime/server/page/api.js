// Requests to the server, with its token. Paths are relative, so the page also works under a proxy's prefix.

import { byId, pause } from "./dom.js";
import { isObject, parse, stringify } from "./json.js";

const TOKEN = "flow.token";
const REJOIN_MS = 1000;
/** @type {Promise<void> | null} */
let asking = null;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} body
   */
  constructor(status, body) {
    const failure = body.startsWith("{") ? parse(body) : null;
    super(isObject(failure) ? String(failure.message) : `The server answered with status ${status}.`);
    this.status = status;
    /** The place of the argument that does not fit. */
    this.path = isObject(failure) && isObject(failure.details) ? failure.details.path : null;
  }
}

/**
 * A path in which each value stays one part.
 * @param {TemplateStringsArray} texts
 * @param {(string | number)[]} values
 */
export function url(texts, ...values) {
  return String.raw({ raw: texts }, ...values.map(encodeURIComponent));
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN);
  location.reload();
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** @returns {Promise<void>} */
function askForToken() {
  const dialog = /** @type {HTMLDialogElement} */ (byId("token"));
  const form = /** @type {HTMLFormElement} */ (dialog.querySelector("form"));
  dialog.querySelector(".problem")?.toggleAttribute("hidden", !hasToken());
  dialog.showModal();
  return new Promise((done) => {
    dialog.onclose = () => asking && !dialog.open && dialog.showModal();
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN, String(new FormData(form).get("token")).trim());
      asking = null;
      form.reset();
      dialog.close();
      done();
    };
  });
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
export async function request(path, options = {}) {
  await asking;
  const token = sessionStorage.getItem(TOKEN);
  const headers = new Headers(options.headers);
  if (token !== null) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch((error) => {
    if (options.signal?.aborted) throw error;
    byId("offline").hidden = false;
    throw new Error("The server does not answer.");
  });
  byId("offline").hidden = true;
  if (response.status === 401) {
    if (token === sessionStorage.getItem(TOKEN)) asking ??= askForToken();
    return request(path, options);
  }
  byId("forget").hidden = token === null;
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/**
 * @template Answer
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export async function get(path, signal) {
  return /** @type {Answer} */ (parse(await (await request(path, { signal })).text()));
}

/**
 * @template Answer
 * @param {string} path
 * @param {Json | FormData} body
 * @param {Record<string, string>} headers
 * @returns {Promise<Answer>}
 */
export async function post(path, body = {}, headers = {}) {
  const json = { ...headers, "Content-Type": "application/json" };
  const content = body instanceof FormData ? { body, headers } : { body: stringify(body), headers: json };
  return /** @type {Answer} */ (parse(await (await request(path, { method: "POST", ...content })).text()));
}

/**
 * @param {Response} response
 * @param {(field: string, value: string) => void} take
 */
async function readFields(response, take) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const colon = line.indexOf(":");
      take(line.slice(0, Math.max(colon, 0)), line.slice(colon + 1).trim());
    }
  }
}

/**
 * Gives each event of a run until the run ends, and rejoins after a break. A browser has only six connections to a
 * server, so a hidden tab holds none.
 * @param {string} run
 * @param {AbortSignal} signal
 * @param {(event: RunEvent) => void} take
 */
export async function follow(run, signal, take) {
  let [last, ended] = ["", false];
  while (!signal.aborted && !ended) {
    if (!document.hidden) {
      const seen = new AbortController();
      document.addEventListener("visibilitychange", () => seen.abort(), { signal: seen.signal });
      let [id, data] = [last, ""];
      try {
        const path = url`runs/${run}/events` + (last && url`?after=${last}`);
        const response = await request(path, { signal: AbortSignal.any([signal, seen.signal]) });
        ended = response.status === 204;
        if (ended) take({ type: "run.status" });
        await readFields(response, (field, value) => {
          if (field === "id") id = value;
          else if (field === "data") data += value;
          else if (field === "" && value === "" && data !== "") {
            const event = /** @type {RunEvent} */ (parse(data));
            [last, data] = [id, ""];
            ended = event.type === "run.status" && hasEnded(String(event.status));
            take(event);
          }
        });
      } catch (error) {
        ended ||= error instanceof Refusal && error.status === 404;
      }
      seen.abort();
    }
    if (!ended) await pause(REJOIN_MS, signal);
  }
}

/** @param {string} status */
export function hasEnded(status) {
  return ["succeeded", "failed", "cancelled"].includes(status);
}
