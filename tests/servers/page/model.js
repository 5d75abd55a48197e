// A stand-in model that plays one support conversation, and stops in the middle of its last reply until told to go on.

import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

/** @typedef {{ stream?: boolean, messages: { role: string, content: string }[] }} Chat */

export const FIRST_HALF = "I am sorry about the kettle. I have refunded $40 for order A-17,";
export const SECOND_HALF = " and you should see it within three days.";
/** So that the timeline has bars. */
const THINKING_MS = 150;

/**
 * @param {string} name
 * @param {object} values
 */
function call(name, values) {
  const tool = { index: 0, id: name, type: "function", function: { name, arguments: JSON.stringify(values) } };
  return { tool_calls: [tool] };
}

export async function startModel() {
  const gate = new EventEmitter();
  let flakyCalls = 0;
  const server = createServer(async (request, response) => {
    if (request.url?.endsWith("/flaky"))
      return flakyCalls++ === 0 ? response.writeHead(503).end("Not now") : response.end("It works now");
    const { stream, messages } = /** @type {Chat} */ (await json(request));
    const usage = { prompt_tokens: 90 * messages.length + 37, completion_tokens: 11 + 6 * messages.length };
    await setTimeout(THINKING_MS);
    if (!stream) {
      const choices = [{ message: { role: "assistant", content: '{"topic":"refund"}' }, finish_reason: "stop" }];
      return response.setHeader("content-type", "application/json").end(JSON.stringify({ choices, usage }));
    }
    response.setHeader("content-type", "text/event-stream");
    const send = (/** @type {object} */ choice) =>
      response.write(`data: ${JSON.stringify({ choices: [choice], usage })}\n\n`);
    const asked = messages.find(({ role }) => role === "user")?.content ?? "";
    // A message with markup in it comes back in every place where a model can write.
    const echo = asked.includes("<") ? asked : "";
    const steps = [
      { content: `I will look the order up.${echo}`, ...call("findOrder", { id: "A-17" }) },
      call("refund", { id: "A-17", dollars: 40, reason: echo || "It arrived broken" }),
    ];
    const delta = steps[messages.filter(({ role }) => role === "tool").length];
    if (delta) {
      send({ delta, finish_reason: "tool_calls" });
    } else {
      for (const content of (echo + FIRST_HALF).split(/(?= )/)) send({ delta: { content } });
      await once(gate, "open");
      send({ delta: { content: SECOND_HALF }, finish_reason: "stop" });
    }
    return response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return {
    url: `http://127.0.0.1:${port}/v1`,
    goOn: () => gate.emit("open"),
    stop: () => server.close().closeAllConnections(),
  };
}
