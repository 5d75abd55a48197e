//! The Playwright script that repeats a run. Every value in it is a literal, so text from a page or a model stays text.

use flow_protocol::{BrowserAction, PRIVATE_NETWORKS};

use crate::declared::*;

const IMPORTS: &str = "\
// Repeats a run of Flow's webAgent. Save it as run.mjs, then: npm install playwright && node run.mjs
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright';
";

const PROXY: &str = include_str!("proxy.mjs");

const SETUP: &str = "\
const installed = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable']
  .flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name)))
  .find((path) => existsSync(path));
const browser = await chromium.launch({
  executablePath: process.env.FLOW_BROWSER || installed,
  chromiumSandbox: process.getuid?.() !== 0,
  args: flags,
});
const loading = new Set();
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// A page in a new, empty profile.
async function start() {
  const context = await browser.newContext({ acceptDownloads: false });
  context.on('request', (request) => loading.add(request));
  context.on('requestfinished', (request) => loading.delete(request));
  context.on('requestfailed', (request) => loading.delete(request));
  context.on('dialog', (dialog) => {
    const answer = answers.shift();
    return answer?.accept ? dialog.accept(answer.text ?? undefined) : dialog.dismiss();
  });
  context.on('page', (tab) => tab.on('close', () => tab === page && (page = context.pages().at(-1))));
  return context.newPage();
}

// Gives what an action began up to 5 seconds to finish.
async function settle() {
  await pause(0.5);
  for (let tries = 0; loading.size > 0 && tries < 50; tries++) await pause(0.1);
  loading.clear();
}

let page = await start();
";

#[derive(Default)]
pub(super) struct Script {
    pub flags: Vec<String>,
    /// The code that keeps the browser from private networks, where it has no `allowedHosts`.
    proxy: String,
    /// For the dialogs, in order. A dialog blocks the action that opens it, so its answer cannot be a later line.
    answers: Vec<Json>,
    steps: Vec<String>,
}

impl Script {
    pub fn keep_to_public(&mut self, start_url: Option<&str>) {
        let (url, networks) = (json!(start_url), json!(PRIVATE_NETWORKS));
        self.proxy = format!("const startUrl = {url};\nconst privateNetworks = {networks};\n\n{PROXY}\n");
    }

    /// Adds an action that succeeded, and says whether the script can repeat it. `code` is Playwright's own for it.
    pub fn add(&mut self, action: &BrowserAction, code: &[String]) -> bool {
        let mut is_known = true;
        let statements = match action {
            BrowserAction::Read => return true,
            BrowserAction::AnswerDialog { accept, text } => {
                self.answers.push(json!({ "accept": accept, "text": text }));
                return true;
            }
            BrowserAction::Navigate { url } => format!("await page.goto({});", json!(url)),
            BrowserAction::Back => "await page.goBack({ waitUntil: 'commit' });".to_owned(),
            BrowserAction::Press { key } => format!("await page.keyboard.press({});", json!(key)),
            BrowserAction::Wait { text: Some(text), .. } => {
                format!("await page.getByText({}).first().waitFor();", json!(text))
            }
            BrowserAction::Wait { seconds, .. } => format!("await pause({});", seconds.unwrap_or_default()),
            BrowserAction::SwitchTab { index } => format!("page = page.context().pages()[{index}];"),
            _ if code.is_empty() => {
                is_known = false;
                "throw new Error('The element of this step has no name that a script can use.');".to_owned()
            }
            _ => code.join("\n"),
        };
        self.steps.push(statements + "\nawait settle();");
        is_known
    }

    /// The browser's page for the error is in its history, where `back` meets it.
    pub fn add_failed_visit(&mut self, url: &str) {
        self.steps.push(format!("await page.goto({}).catch(() => {{}});\nawait settle();", json!(url)));
    }

    pub fn add_restart(&mut self, url: Option<&str>) {
        self.steps
            .push("// Here the run lost its browser, and went on in a new one.\npage = await start();".to_owned());
        if let Some(url) = url {
            self.add(&BrowserAction::Navigate { url: url.to_owned() }, &[]);
        }
    }

    pub fn text(&self) -> String {
        let (flags, answers, steps) = (json!(self.flags), json!(self.answers), self.steps.join("\n\n"));
        let proxy = &self.proxy;
        format!(
            "{IMPORTS}\nconst flags = {flags:#};\nconst answers = {answers};\n{proxy}{SETUP}\n{steps}\n\nawait browser.close();\n"
        )
    }
}
