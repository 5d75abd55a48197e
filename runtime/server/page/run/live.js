// What a run's events tell beyond its steps: the text of replies as it arrives, and retries and warnings.

const NOTED = [
  "node.retrying",
  "node.repairing",
  "node.warning",
  "model.retrying",
  "model.fallback",
  "agent.violation",
  "agent.tool_iteration_limit",
];
const MAX_NOTES = 500;

/**
 * @param {string} path
 * @param {string} around empty for the whole run
 */
export function isWithin(path, around) {
  return around === "" || path === around || path.startsWith(`${around}.`) || path.startsWith(`${around}[`);
}

export class Live {
  /** @type {Map<string, { node: string, text: string }>} by the scope of each call in flight */
  texts = new Map();
  /** @type {RunEvent[]} */
  notes = [];

  /** @param {RunEvent} event */
  take(event) {
    const { type, node = "", scope = node } = event;
    if (type === "node.token") {
      const before = event.reset ? "" : (this.texts.get(scope)?.text ?? "");
      this.texts.set(scope, { node, text: before + (event.text ?? "") });
    } else if (["agent.round", "model.retrying", "model.fallback"].includes(type)) {
      this.texts.delete(scope);
    } else if (["node.completed", "node.failed", "node.cancelled", "node.retrying", "node.repairing"].includes(type)) {
      for (const [own, call] of this.texts) if (call.node === node) this.texts.delete(own);
    } else if (type === "run.status" && event.status !== "running") {
      this.texts.clear();
    }
    if (NOTED.includes(type) && this.notes.length < MAX_NOTES) this.notes.push(event);
    if (type === "run.restarted") this.notes = [];
  }
}
