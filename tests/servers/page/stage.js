// `flow serve`, a stand-in model and Chromium, for the tests to share.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { startModel } from "./model.js";

export const TOKEN = "a-token-for-the-tests";
/** Only a test that has already failed waits this long. */
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 120_000);
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

export async function startStage() {
  const [model, folder] = [await startModel(), await mkdtemp(join(tmpdir(), "flow-page-"))];
  for (const file of ["support.flow", "shapes.flow"]) await cp(new URL(file, import.meta.url), join(folder, file));
  const env = { PATH: process.env.PATH, MODEL_URL: model.url, FLOW_TOKEN: TOKEN };
  const options = ["serve", "support.flow", "shapes.flow", "--listen", "127.0.0.1:0", "--watch", "--drain", "1ms"];
  const server = spawn(process.env.FLOW ?? "flow", options, { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] });
  const line = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
  const { origin } = new URL(line.value ?? assert.fail("`flow serve` did not start"));
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: QUIET });

  /**
   * A new tab. The test fails if a script throws, the policy refuses something, or a request goes elsewhere.
   * @param {import("node:test").TestContext} test
   * @param {string} address
   */
  async function open(test, address, withToken = true) {
    const context = await browser.newContext({
      viewport: { width: 1440, height: 860 },
      reducedMotion: "reduce",
      permissions: ["clipboard-read", "clipboard-write"],
    });
    context.setDefaultTimeout(PATIENCE_MS);
    if (withToken) await context.addInitScript((token) => sessionStorage.setItem("flow.token", token), TOKEN);
    const files = process.env.PAGE_FILES;
    if (files) await context.route("**/page/**", (route) => fromDisk(route, files));
    const page = await context.newPage();
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on(
      "console",
      (note) => note.type() === "error" && !note.text().includes("status of 4") && faults.push(note.text()),
    );
    page.on("request", (request) => new URL(request.url()).origin !== origin && faults.push(request.url()));
    test.after(async () => {
      await snap(page, test.name.slice(0, 24));
      await context.close();
      assert.deepEqual(faults, []);
    });
    await page.goto(`${origin}/${address}`);
    return { page, faults };
  }

  /**
   * Starts a run, or with no body reads a path.
   * @param {string} path
   * @param {object} [body]
   */
  async function api(path, body) {
    const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
    return fetch(`${origin}/${path}`, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  }

  async function stop() {
    await browser.close();
    server.kill();
    await once(server, "exit");
    model.stop();
    await rm(folder, { recursive: true });
  }
  return { model, folder, open, api, stop };
}

/**
 * With `PAGE_FILES`, a change to the page needs no new binary.
 * @param {import("playwright-core").Route} route
 * @param {string} folder
 */
function fromDisk(route, folder) {
  const name = new URL(route.request().url()).pathname.slice("/page/".length);
  return name === "diagram.css" ? route.continue() : route.fulfill({ path: join(folder, name) });
}

/**
 * With `SCREENSHOTS`, saves a picture in that folder.
 * @param {import("playwright-core").Page} page
 * @param {string} name
 */
export async function snap(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (folder)
    await page.screenshot({ path: join(folder, `${name.replaceAll(/\W+/g, "-")}.png`), animations: "disabled" });
}
