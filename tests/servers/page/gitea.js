// Opens the address that `flow login` gave, signs in to Gitea as a person would, and prints the last page.

import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const args = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath, args });
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  await page.goto(process.argv[2] ?? "");
  await page.fill("#user_name", process.env.GITEA_USER ?? "");
  await page.fill("#password", process.env.GITEA_PASSWORD ?? "");
  await page.press("#password", "Enter");
  await page.click("#authorize-app");
  await page.waitForURL((url) => url.searchParams.has("code"));
  console.log(await page.innerText("body"));
} finally {
  await browser.close();
}
