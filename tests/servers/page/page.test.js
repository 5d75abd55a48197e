// The page, as a person uses it.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { FIRST_HALF, SECOND_HALF } from "./model.js";
import { snap, startStage, TOKEN } from "./stage.js";

/** @typedef {import("playwright-core").Page} Page */

const { model, folder, open, api, stop } = await startStage();
after(stop);

/** @type {(page: Page, name: string) => Promise<void>} */
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
/** @type {(page: Page, status: string) => Promise<void>} */
const reaches = (page, status) => page.getByRole("status", { name: "Status" }).getByText(status).waitFor();
/** @type {(page: Page, path: string, state: string) => Promise<void>} */
const lit = (page, path, state) => page.locator(`[data-path="${path}"][data-state="${state}"]`).waitFor();
/** @type {(page: Page, name: string) => import("playwright-core").Locator} */
const part = (page, name) => page.getByRole("region", { name, exact: true });
/** @type {(page: Page, name: string) => import("playwright-core").Locator} */
const field = (page, name) => page.getByLabel(name, { exact: true });
/** @type {(flow: string, input: object) => Promise<string>} */
const start = async (flow, input) => (await (await api(`flows/${flow}/runs`, input)).json()).id;

test("a run is started, watched, approved and read", async (context) => {
  const { page } = await open(context, "#/flows/support");
  await page.getByText("What the customer wrote.").waitFor();
  await field(page, "message").fill("My kettle from order A-17 arrived broken. Can I have my money back?");
  await field(page, "tone").selectOption("formal");
  await snap(page, "form");
  await press(page, "Start run");

  await Promise.all([lit(page, "read", "succeeded"), lit(page, "thanks", "skipped"), lit(page, "help", "waiting")]);
  await reaches(page, "waiting");
  const card = page.getByRole("article");
  assert.match(await card.innerText(), /refund[\s\S]*dollars\s*40[\s\S]*It arrived broken/);
  await page.getByRole("treeitem", { name: "round[1]" }).click();
  await part(page, "Details").getByText("You work for a kitchen shop. Be formal.").waitFor();
  assert.match(
    await part(page, "Details").innerText(),
    /217 in, 23 out\s*Cost\s*\$0.000996[\s\S]*findOrder[\s\S]*kettle/,
  );
  await snap(page, "approval");
  await field(page, "Your name").fill("Ana");
  await press(page, "Approve");

  await page.locator('[data-path="help"]').getByText("help").click();
  await lit(page, "help", "running");
  await page.locator(".stream").getByText(FIRST_HALF).waitFor();
  await page.reload();
  await page.locator(".stream").getByText(FIRST_HALF).waitFor();
  await page.emulateMedia({ colorScheme: "dark" });
  await snap(page, "streaming");
  model.goOn();

  await reaches(page, "succeeded");
  await page.getByRole("treeitem").first().click();
  await part(page, "Output")
    .getByText(FIRST_HALF + SECOND_HALF)
    .waitFor();
  assert.match(await part(page, "Decisions").innerText(), /approved\s*by Ana/);
  await page.locator(".stream, .approval").waitFor({ state: "detached" });
  assert.equal(await page.locator('.taken[data-from="route"]').getAttribute("data-to"), "help");
});

test("what models and users write stays text", async (context) => {
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script></textarea>';
  const id = await start("support", { message: `${markup}\u202e` });
  const { page, faults } = await open(context, "#/approvals");
  const isText = async (/** @type {import("playwright-core").Locator} */ place) => {
    await place.getByText(markup).first().waitFor();
    assert.equal(await page.locator("main img, main script").count(), 0);
  };
  await isText(page.getByRole("article"));
  await page.getByRole("article").getByText("U+202E").waitFor();
  await field(page, "Comment").fill(markup);
  await press(page, "Reject");
  await page.getByText("Nothing waits for a decision.").waitFor();

  await page.evaluate((id) => location.assign(`#/runs/${id}`), id);
  await isText(page.locator(".stream"));
  model.goOn();
  for (const name of ["Output", "Input", "Decisions"]) await isText(part(page, name));
  await page.getByRole("treeitem", { name: "round[1]" }).click();
  await isText(page.locator(".from-assistant"));
  await page.getByRole("link", { name: "Run again" }).click();
  assert.equal(await field(page, "message").inputValue(), `${markup}\u202e`);

  assert.deepEqual(faults, []);
  const inject = (/** @type {string} */ html) => document.body.insertAdjacentHTML("beforeend", html);
  await assert.rejects(page.evaluate(inject, markup), /TrustedHTML/);
  page.removeAllListeners("console");
  faults.length = 0;
});

test("the form takes every type, and shows an error at its field", async (context) => {
  const { page } = await open(context, "#/flows/order");
  await page.getByText("Takes one of everything. <b>Not bold.</b>").waitFor();
  await press(page, "Start run");
  await page
    .locator(".field", { has: field(page, "id") })
    .getByText("This needs a value.")
    .waitFor();

  await field(page, "id").fill("9007199254740993");
  await field(page, "invoice").setInputFiles({
    name: "in voice#1.txt",
    mimeType: "text/plain",
    buffer: Buffer.from("Pay €5"),
  });
  for (const count of ["1", "2", "100"]) {
    await press(page, "Add item");
    await page.keyboard.type(`sku-${count}`);
    await field(page, "count").last().fill(count);
  }
  await page.getByRole("button", { name: "Remove" }).first().click();
  await field(page, "gift").check();
  await press(page, "Add entry");
  await page.keyboard.type("a b");
  await page.keyboard.press("Tab");
  await page.keyboard.type("c");
  await field(page, "Type").selectOption({ index: 1 });
  await field(page, "phone").fill("555");
  await field(page, "Set note").check();
  await field(page, "Set reply").check();
  await field(page, "text").last().fill("Inner");
  await field(page, "extra").fill('{"any": [null]}');
  await page.keyboard.press("Control+Enter");
  await page.locator(".row").nth(1).getByText("100 is outside int(1..99)").waitFor();
  await snap(page, "form-error");
  await page.keyboard.press("Control+A");
  await page.keyboard.type("3");
  await page.keyboard.press("Control+Enter");

  await reaches(page, "succeeded");
  const sent = async () =>
    (await (await api(`runs/${page.url().split("/").at(-1)}`)).text()).match(/"input":(.*),"output"/)?.[1] ?? "";
  const first = await sent();
  const { invoice, id: _rounded, ...rest } = JSON.parse(first);
  assert.deepEqual(rest, {
    lines: [
      { sku: "sku-2", count: 2 },
      { sku: "sku-100", count: 3 },
    ],
    ...{ speed: "fast", price: 2.5, gift: true, wait: "30s", tags: { "a b": "c" }, contact: { phone: 555 } },
    ...{ note: { text: "", reply: { text: "Inner", reply: null } }, coupon: null, extra: { any: [null] } },
  });
  assert.equal(invoice.name, "in voice#1.txt");
  await part(page, "Input").getByText("9007199254740993").waitFor();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    part(page, "Output").getByText("Download").click(),
  ]);
  assert.deepEqual(
    [download.suggestedFilename(), await text(await download.createReadStream())],
    ["copy.txt", "Pay €5"],
  );

  await page.getByRole("link", { name: "Run again" }).click();
  await press(page, "Edit as JSON");
  await field(page, "Arguments").waitFor();
  await press(page, "Edit as a form");
  await press(page, "Copy as curl");
  await page.getByText("Copied").waitFor();
  assert.match(
    await page.evaluate(() => navigator.clipboard.readText()),
    /^curl '.*\/flows\/order\/runs' .*\$FLOW_TOKEN.*9007199254740993/,
  );
  await press(page, "Start run");
  await reaches(page, "succeeded");
  assert.equal(await sent(), first);
});

test("a failed run is resumed, and a waiting one cancelled", async (context) => {
  const { page } = await open(context, `#/runs/${await start("fetch", { path: "flaky" })}`);
  await lit(page, "page", "failed");
  await page.getByRole("link", { name: "Go to page" }).click();
  await part(page, "Input").getByText("/v1/flaky").waitFor();
  assert.match(await part(page, "Error").innerText(), /UPSTREAM_TOOL_ERROR[\s\S]*503/);
  await snap(page, "failed");
  await press(page, "Resume");
  await part(page, "Result").getByText("It works now").waitFor();
  await reaches(page, "succeeded");

  const id = await start("ask", { text: "Go on?" });
  await page.keyboard.type("gr");
  await page.getByRole("link", { name: id }).waitFor();
  await snap(page, "runs");
  await page.getByRole("link", { name: "waiting", exact: true }).click();
  await page.getByRole("row").nth(2).waitFor({ state: "detached" });
  await page.keyboard.type("j\n");
  page.once("dialog", (dialog) => dialog.accept());
  await press(page, "Cancel run");
  await Promise.all([reaches(page, "cancelled"), lit(page, "gate", "cancelled")]);
  assert.equal(await page.getByRole("article").count(), 0);
});

/** @type {(id: string) => Promise<string[]>} */
const verdicts = async (id) =>
  (await (await api(`runs/${id}`)).json()).approvals.map((/** @type {{ status: string }} */ { status }) => status);

/**
 * Moves the pointer to the first Approve, once it can be pressed.
 * @param {Page} page
 */
async function aim(page) {
  const approve = page.getByRole("button", { name: "Approve" }).first();
  await approve.click({ trial: true });
  await approve.hover();
}

/** @type {(page: Page, clickCount: number) => Promise<void>} */
const clickAgain = async (page, clickCount) => {
  await page.mouse.down({ clickCount });
  await page.mouse.up({ clickCount });
};

test("a double click decides one request", async (context) => {
  const [first, second] = [await start("ask", { text: "First?" }), await start("ask", { text: "Second?" })];
  context.after(() => api(`runs/${second}/cancel`, {}));
  const { page } = await open(context, "#/approvals");
  await aim(page);
  await clickAgain(page, 1);
  await page.getByText("First?").first().waitFor({ state: "detached" });
  await clickAgain(page, 2);
  await page.mouse.move(0, 0);
  await page.getByRole("button", { name: "Reject" }).click();
  await page.getByText("Nothing waits for a decision.").waitFor();
  assert.deepEqual([await verdicts(first), await verdicts(second)], [["approved"], ["rejected"]]);
});

test("a click that was meant for a request that has gone decides no other", async (context) => {
  const [first, second] = [await start("ask", { text: "First?" }), await start("ask", { text: "Second?" })];
  context.after(() => api(`runs/${second}/cancel`, {}));
  const { page } = await open(context, "#/approvals");
  await aim(page);
  await api(`runs/${first}/cancel`, {});
  await page.getByText("First?").first().waitFor({ state: "detached" });
  await clickAgain(page, 1);

  // A finger does not hover, so it may come down just as the card moves up.
  await page.clock.install();
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.mouse.move(0, 0);
  await page.getByRole("button", { name: "Approve" }).click({ force: true });
  await page.clock.resume();
  await page.getByRole("button", { name: "Reject" }).click();
  await page.getByText("Nothing waits for a decision.").waitFor();
  assert.deepEqual(await verdicts(second), ["rejected"]);
});

test("a double click, or a second press after a lost answer, starts one run", async (context) => {
  const count = async () => (await (await api("runs?flow=twice")).json()).runs.length;
  const { page, faults } = await open(context, "#/flows/twice");
  await field(page, "n").fill("1");
  // The form is still there when the second click comes.
  const loading = new Promise((done) => page.route("**/steps?*", done, { times: 1 }));
  await press(page, "Start run");
  const held = /** @type {import("playwright-core").Route} */ (await loading);
  await clickAgain(page, 2);
  await held.continue();
  await reaches(page, "succeeded");
  assert.equal(await count(), 1);

  const loseAnswer = async (/** @type {string} */ n) => {
    const lose = (/** @type {import("playwright-core").Route} */ route) => route.fetch().then(() => route.abort());
    await page.route("**/twice/runs?*", lose, { times: 1 });
    await page.getByRole("link", { name: "Run again" }).click();
    await field(page, "n").fill(n);
    await press(page, "Start run");
    await page.getByRole("alert").getByText("The server does not answer.").first().waitFor();
  };
  await loseAnswer("1");
  await press(page, "Start run");
  await reaches(page, "succeeded");
  assert.equal(await count(), 2);

  await loseAnswer("2");
  await field(page, "n").fill("21");
  await press(page, "Start run");
  await part(page, "Output").getByText("42").waitFor();
  assert.equal(await count(), 4);
  assert.deepEqual(faults.splice(0), Array(2).fill("Failed to load resource: net::ERR_FAILED"));
});

test("a large run has few rows, and is walked by keyboard", async (context) => {
  const count = Number(process.env.WIDE ?? 2000);
  const { page } = await open(context, `#/runs/${await start("wide", { count })}`);
  await page
    .locator('[data-path="each.double"]')
    .getByText(`×${count.toLocaleString("en-US")}`)
    .waitFor();
  await part(page, "Output").getByRole("button", { name: "Show more" }).waitFor();
  await page.getByRole("tree").focus();
  for (const key of ["End", "ArrowRight", "j"]) await page.keyboard.press(key);
  await part(page, "Result")
    .getByText(`${2 * (count - 1)}`)
    .waitFor();
  assert.ok((await page.locator("*").count()) < 1500);

  await page.reload();
  await page.getByRole("treeitem", { selected: true, name: "double" }).waitFor();
  await page.keyboard.type("/[77].double");
  assert.deepEqual(await page.locator("[role=treeitem] .name").allInnerTexts(), ["wide", "each", "[77]", "double"]);
});

test("the token is asked for, the theme is kept, and an edited file is followed", async (context) => {
  const { page } = await open(context, "#/runs/nothing", false);
  await field(page, "Token").fill("a-wrong-token");
  await page.keyboard.press("Enter");
  await page.getByText("The server refused that token.").waitFor();
  await field(page, "Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("nothing").waitFor();

  await press(page, "Theme: auto");
  await press(page, "Theme: light");
  await page.getByRole("link", { name: "Flows" }).click();
  await page.reload();
  await page.getByRole("link", { name: "support", exact: true }).click();
  await page.getByText("0 9 29 2 *").waitFor();
  assert.equal(await page.getByRole("link", { name: /findOrder|refund/ }).count(), 0);
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(15, 19, 25)");

  await page.getByRole("link", { name: "twice" }).click();
  await field(page, "n").fill("21");
  const file = join(folder, "shapes.flow");
  await writeFile(file, (await readFile(file, "utf8")).replace("twice(n: int)", "twice(n: int, more: bool = true)"));
  await field(page, "more").waitFor();
  assert.equal(await field(page, "n").inputValue(), "21");
  await press(page, "Forget token");
  await field(page, "Token").waitFor();
});
