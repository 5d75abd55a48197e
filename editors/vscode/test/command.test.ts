// The commands that the extension runs, and its snippets, against the real program.

import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { execute, runArguments, testArguments } from "../src/command";
import { EXTENSION, FLOW } from "./support";

const cwd = mkdtempSync(join(tmpdir(), "flow-"));
after(() => rmSync(cwd, { recursive: true }));

async function flow(args: string[], program = FLOW): Promise<{ status: number | null; output: string }> {
  let output = "";
  const status = await execute({ program, args, cwd }, (text) => {
    output += text;
  });
  return { status, output };
}

test("names and input reach the program as they are", async () => {
  const [file, name] = ["-a $(touch made).flow", "--it's `touch made`; $HOME"];
  const tests = [`"${name}": echo { expect output == "" }`, `"${name} too": echo { expect output == "no" }`];
  writeFileSync(
    join(cwd, file),
    `flow echo(text: string = "") -> string { output: text }\ntest ${tests.join("\ntest ")}`,
  );
  assert.equal((await flow(testArguments(file, name))).status, 0);
  assert.equal((await flow(testArguments(file, `${name} too`))).status, 1);
  const { status, output } = await flow(runArguments(file, "echo", JSON.stringify({ text: name })));
  assert.equal(status, 0, output);
  assert.ok(output.includes(JSON.stringify(name)), output);
  assert.ok(!readdirSync(cwd).includes("made"));
});

test("a missing program is named", async () => {
  const { status, output } = await flow([], join(cwd, "missing"));
  assert.equal(status, null);
  assert.match(output, /Cannot start .*missing/);
});

test("every snippet checks with its defaults", async () => {
  const text = readFileSync(join(EXTENSION, "language/snippets.json"), "utf8");
  const expand = ({ body }: { body: string[] }): string => {
    const defaults = new Map<string, string>();
    return body.join("\n").replace(/\$\{(\d):([^}]*)\}|\$(\d)/g, (_, stop?: string, value = "", mirror = "") => {
      return stop ? (defaults.set(stop, value).get(stop) ?? "") : (defaults.get(mirror) ?? "");
    });
  };
  const snippets = Object.values<{ body: string[] }>(JSON.parse(text)).map(expand);
  const place = (snippet: string, index: number): string => {
    const next = snippet.includes("next") ? "node next: now {}" : "";
    const wrapped = `flow f${index}(items: [int]) -> int {\n${snippet}\n${next}\noutput: 1\n}`;
    return snippet.startsWith("node") ? wrapped : snippet.replace("{ name }", "{ imported }");
  };
  writeFileSync(join(cwd, "file.flow"), "const imported = 1");
  writeFileSync(join(cwd, "snippets.flow"), snippets.map(place).join("\n"));
  const { status, output } = await flow(["check", "snippets.flow"]);
  assert.equal(status, 0, output);
});
