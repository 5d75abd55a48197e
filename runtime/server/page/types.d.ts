// The shapes of the HTTP API, and the browser features that TypeScript does not know yet.

/** A whole number that a `number` cannot hold is a `bigint`. */
type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
type JsonObject = { [key: string]: Json };

interface Schema {
  type?: string | string[];
  $ref?: string;
  $defs?: Record<string, Schema>;
  title?: string;
  description?: string;
  default?: Json;
  enum?: Json[];
  const?: Json;
  anyOf?: Schema[];
  minimum?: number | bigint;
  maximum?: number | bigint;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  "x-flow-type"?: string;
}

interface Flow {
  name: string;
  file: string;
  description: string | null;
  input: Schema;
  params: { name: string; type: string; required: boolean; description: string | null }[];
  schedules: { name: string; cron: string; timezone: string }[];
}

type RunStatus = "running" | "waiting" | "interrupted" | "succeeded" | "failed" | "cancelled";

interface Summary {
  id: string;
  status: RunStatus;
  flow: string;
  file: string;
  startedAt: string;
  updatedAt: string;
  totalTokens: number;
  costUsd: number | null;
}

interface Run extends Summary {
  input: JsonObject;
  output: Json;
  error: Failure | null;
  approvals: Approval[];
}

interface Failure {
  errorType: string;
  message: string;
  node?: string | null;
  details?: Json;
}

interface Approval {
  id: string;
  run: string;
  flow: string;
  node: string;
  status: "waiting" | "approved" | "rejected" | "expired";
  message: string;
  details: Json;
  deadline: string;
  by: string | null;
  comment: string | null;
}

interface Usage {
  promptTokens: number;
  completionTokens: number;
  totalTokens: number;
  costUsd: number | null;
}

interface Step {
  index: number;
  path: string;
  name: string;
  kind?: string | null;
  status?: "unfinished" | "succeeded" | "failed" | "skipped" | "cancelled" | null;
  port?: string | null;
  startedAt: string;
  elapsedMs?: number | null;
  usage: Usage;
  input?: Json;
  result?: Json;
  error?: Failure | string | null;
  steps?: Step[];
}

interface Steps {
  steps: Step[];
  usage: Usage;
  complete: boolean;
}

type StoredFile = { id: string; name: string; mediaType: string; size: number; url: string };

type RunEvent = { type: string; node?: string; scope?: string; text?: string; reset?: boolean } & JsonObject;

interface JSON {
  parse(text: string, reviver: (key: string, value: unknown, context?: { source?: string }) => unknown): unknown;
  rawJSON?(text: string): unknown;
}

declare var trustedTypes:
  | { createPolicy(name: string, rules: { createHTML(text: string): string }): { createHTML(text: string): string } }
  | undefined;
