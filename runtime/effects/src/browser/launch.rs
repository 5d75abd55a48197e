//! Finding, starting and closing a browser and its server.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flow_ir::Secret;
use flow_mcp::Server;
use flow_protocol::{FlowError, McpReply, McpServer};
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tokio_util::sync::DropGuard;

use super::hosts::Hosts;
use super::proxy::Proxy;
use crate::files::io_error;
use crate::{CallCx, blocking, locked, mcp, net};

const SERVER_SETTING: &str = "FLOW_PLAYWRIGHT_MCP";
const SERVERS: [&str; 2] = ["playwright-mcp", "./node_modules/.bin/playwright-mcp"];
const BROWSER_SETTING: &str = "FLOW_BROWSER";
const BROWSERS: [&str; 6] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
];
/// They keep Chromium from contacting its maker.
const QUIET: [&str; 6] = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
/// How long an element has to become usable.
const ACTION_LIMIT_MS: u64 = 15_000;
/// Longer than any of Playwright's own limits, so only a server that hangs meets it.
const CALL_LIMIT: Duration = Duration::from_secs(180);
/// Chromium is not in the server's process group, so the server gets time to close it.
const CLOSE_LIMIT: Duration = Duration::from_secs(5);

/// Dropping it closes it.
pub(super) struct Browser {
    server: Arc<dyn Server>,
    pub next_step: u32,
    _open: DropGuard,
    _proxy: Option<Proxy>,
}

impl Browser {
    pub async fn start(cx: &CallCx<'_>, hosts: &Hosts) -> Result<Browser, FlowError> {
        let proxy = match hosts {
            Hosts::Public(start) => Some(Proxy::start(start.clone()).await),
            Hosts::Listed(_) => None,
        };
        let proxy = proxy.transpose().map_err(|error| io_error("Cannot start the browser's proxy", &error))?;
        let mut flags = flags(hosts);
        flags.extend(proxy.as_ref().map(|proxy| format!("--proxy-server=socks5://{}", proxy.address)));
        let (folder, server) = blocking(move || prepare(&flags)).await?;
        let server = mcp::Address::new(cx, &server)?.connect(cx).await?;
        let browsers = &cx.shared.browsers;
        let ending = locked(&browsers.stopping).child_token();
        let browser =
            Browser { server: server.clone(), next_step: 0, _open: ending.clone().drop_guard(), _proxy: proxy };
        browsers.closers.spawn(async move {
            ending.cancelled().await;
            server.close(CLOSE_LIMIT).await;
            _ = tokio::task::spawn_blocking(move || drop(folder)).await;
        });
        // The server launches Chromium for its first call.
        let launched = browser.call(cx, "browser_snapshot", json!({})).await?;
        if launched.is_error {
            return Err(FlowError::configuration(format!(
                "The browser did not start. Set {BROWSER_SETTING} to a Chromium or Chrome that works. Playwright says: {}",
                net::quoted(launched.text.trim_start_matches("### Error"))
            )));
        }
        Ok(browser)
    }

    pub fn can_take(&self, step: u32) -> bool {
        self.next_step == step && self.server.is_open()
    }

    pub async fn call(&self, cx: &CallCx<'_>, tool: &str, arguments: Json) -> Result<McpReply, FlowError> {
        Ok(mcp::reply(cx, self.server.call(tool, arguments, CALL_LIMIT, &cx.secrets).await?))
    }
}

pub(super) fn flags(hosts: &Hosts) -> Vec<String> {
    QUIET.into_iter().map(str::to_owned).chain(hosts.flags()).collect()
}

/// Makes the folder that takes all that the server and the browser write, and gives the command that starts them.
fn prepare(flags: &[String]) -> Result<(TempDir, McpServer), FlowError> {
    let (server, browser) = programs()?;
    let unwritable = |error| io_error("Cannot make a folder for the browser", &error);
    let folder = tempfile::Builder::new().prefix("flow-browser-").tempdir().map_err(unwritable)?;
    flow_os::private::restrict(folder.path());
    let text = |path: &Path| path.display().to_string();
    let settings = json!({
        "browser": {
            "browserName": "chromium",
            "isolated": true,
            "launchOptions": {
                "executablePath": text(&browser),
                "headless": true,
                // Chromium refuses to start its sandbox as root.
                "chromiumSandbox": !is_owned_by_root(folder.path()),
                "args": flags,
            },
            "contextOptions": { "acceptDownloads": false },
        },
        "outputDir": text(&folder.path().join("output")),
        "snapshot": { "mode": "none" },
        "timeouts": { "action": ACTION_LIMIT_MS, "idle": 0 },
        "webmcp": false,
    });
    let path = folder.path().join("settings.json");
    std::fs::write(&path, settings.to_string()).map_err(unwritable)?;
    let command = vec![text(&server), "--config".to_owned(), text(&path)];
    let places = ["TMPDIR", "TEMP", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"];
    let env = places.map(|name| (name.to_owned(), Secret::text(text(folder.path())))).into();
    Ok((folder, McpServer::Stdio { command, env }))
}

/// The server and the browser. The error names all that is missing.
fn programs() -> Result<(PathBuf, PathBuf), FlowError> {
    let node = find("node").ok_or("Install Node.js 20 or later, and put `node` on PATH.".to_owned());
    let server =
        choose(SERVER_SETTING, &SERVERS, "Install Playwright's MCP server with `npm install -g @playwright/mcp`");
    let browser = choose(BROWSER_SETTING, &BROWSERS, "Install Chromium or Chrome, as with `apt install chromium`");
    match (node, server, browser) {
        (Ok(_), Ok(server), Ok(browser)) => Ok((server, browser)),
        (node, server, browser) => {
            let missing: Vec<String> = [node, server, browser].into_iter().filter_map(Result::err).collect();
            Err(FlowError::configuration(format!("`webAgent` cannot start its browser. {}", missing.join(" "))))
        }
    }
}

fn choose(setting: &str, usual: &[&str], advice: &str) -> Result<PathBuf, String> {
    match env::var(setting).ok().filter(|program| !program.is_empty()) {
        Some(program) => find(&program).ok_or_else(|| format!("{setting} names `{program}`, which does not exist.")),
        None => {
            usual.iter().find_map(|name| find(name)).ok_or_else(|| format!("{advice}, or set {setting} to its path."))
        }
    }
}

/// A name is looked for on PATH, and a path is taken as it is.
fn find(program: &str) -> Option<PathBuf> {
    let folders = match Path::new(program).components().count() {
        1 => env::split_paths(&env::var_os("PATH")?).collect(),
        _ => vec![PathBuf::new()],
    };
    let endings: &[&str] = if cfg!(windows) { &[".exe", ".cmd", ""] } else { &[""] };
    let mut paths =
        folders.iter().flat_map(|folder| endings.iter().map(move |end| folder.join(format!("{program}{end}"))));
    std::path::absolute(paths.find(|path| path.is_file())?).ok()
}

#[cfg(unix)]
fn is_owned_by_root(path: &Path) -> bool {
    path.metadata().is_ok_and(|facts| std::os::unix::fs::MetadataExt::uid(&facts) == 0)
}

#[cfg(not(unix))]
fn is_owned_by_root(_: &Path) -> bool {
    false
}
