// The TextMate grammar, run by the library that VS Code uses.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { createOnigScanner, createOnigString, loadWASM } from "vscode-oniguruma";
import { INITIAL, parseRawGrammar, Registry } from "vscode-textmate";
import { EXTENSION, REPOSITORY } from "./support";

const path = join(EXTENSION, "language/flow.tmLanguage.json");
const wasm = readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"));
const loaded = new Registry({
  onigLib: loadWASM(wasm).then(() => ({ createOnigScanner, createOnigString })),
  loadGrammar: async () => parseRawGrammar(readFileSync(path, "utf8"), path),
}).loadGrammar("source.flow");

/** Each token's text and innermost scope, and whether all that was opened was closed. */
async function tokenize(source: string): Promise<{ tokens: [string, string][]; closed: boolean }> {
  const grammar = await loaded;
  assert.ok(grammar);
  const tokens: [string, string][] = [];
  let stack = INITIAL;
  for (const line of source.split("\n")) {
    const result = grammar.tokenizeLine(line, stack);
    for (const { startIndex, endIndex, scopes } of result.tokens) {
      tokens.push([line.slice(startIndex, endIndex).trim(), scopes.at(-1) ?? ""]);
    }
    stack = result.ruleStack;
  }
  return { tokens, closed: stack.depth === 1 };
}

const CASES: [string, Record<string, string>][] = [
  [
    "/// Doc\nflow f(n: int(1..5)) -> T {}",
    {
      "/// Doc": "comment.line.documentation",
      flow: "storage",
      f: "entity.name.function",
      int: "support.type",
      "5": "constant.numeric",
      T: "entity.name.type",
    },
  ],
  [
    "node a: llm { ai <- fast, timeout: 30s }",
    { node: "storage", llm: "entity.name.function", "<-": "keyword.control.wire", "30s": "constant.numeric" },
  ],
  ['use { a as b } from "./x.flow"', { as: "keyword.operator", b: "variable" }],
  ["fn f() { let a = x not in c, output: a }", { let: "storage", not: "keyword", output: "keyword" }],
  ["node a: for x in xs {}", { for: "keyword.control", in: "keyword.control" }],
  [
    "{ type: a.flow, if: node }",
    {
      type: "variable.other.property",
      flow: "variable.other.property",
      if: "variable.other.property",
      node: "variable.other",
    },
  ],
  [
    '"Hi {{ data.name ?? "you" }}!"',
    { Hi: "string", data: "variable.language", "??": "keyword.operator", you: "string", "!": "string" },
  ],
  ['"{{ toJson({ a: { b: 1 }}) }} after"', { "1": "constant.numeric", after: "string" }],
  [
    '"""\n{% if n % 2 == 0 %}even{% endif %}\n"quoted" // text\n"""',
    {
      if: "keyword.control",
      "%": "keyword.operator",
      even: "string",
      endif: "keyword.control",
      '"quoted" // text': "string",
    },
  ],
  ['"\\{{ a \\q"', { "\\{": "constant.character.escape", "{ a": "string", "\\q": "invalid" }],
  ['r"{{ a }}\\" + b', { "{{ a }}\\": "string.quoted.raw", b: "variable" }],
  ['"open\nlet a = 1', { let: "storage" }],
  ['"open {{ hole"\nlet a = 1', { let: "storage" }],
  [
    'test "it": f { mock a.error: {}, expect true }',
    { test: "storage", mock: "keyword", expect: "keyword", true: "constant.language" },
  ],
];

for (const [source, expected] of CASES) {
  test(JSON.stringify(source), async () => {
    const { tokens, closed } = await tokenize(source);
    for (const [text, scope] of Object.entries(expected)) {
      const found = tokens.find(([token]) => token === text)?.[1];
      assert.ok(found?.startsWith(scope), `${text} is ${found}, not ${scope}`);
    }
    assert.ok(closed);
  });
}

test("the examples and the standard library leave nothing open or invalid", async () => {
  const inFolder = (folder: string): string[] => readdirSync(folder).map((name) => join(folder, name));
  const folders = ["examples", "compiler/std"].map((folder) => join(REPOSITORY, folder));
  const files = folders.flatMap(inFolder).filter((file) => /\w\.flow$/.test(file));
  assert.ok(files.length > 0);
  for (const file of files) {
    const { tokens, closed } = await tokenize(readFileSync(file, "utf8"));
    assert.ok(closed && !tokens.some(([, scope]) => scope.startsWith("invalid")), file);
  }
});
