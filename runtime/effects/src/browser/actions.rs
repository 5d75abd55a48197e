//! Each action as a call of one of Playwright's tools. Nothing else of a model's reaches the server.

use std::sync::LazyLock;

use flow_protocol::{BrowserAction, BrowserReply, FlowError};
use regex::Regex;
use serde_json::{Value as Json, json};

use super::hosts::Hosts;
use super::launch::Browser;
use crate::{CallCx, net};

static REF: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(f[0-9]+)?e[0-9]+$").expect("a fixed pattern"));

/// A chain of calls on the page, with only literals for arguments.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let literal = r#"'(?:[^'\\]|\\.)*'|/(?:[^/\\\[*]|\\.)(?:[^/\\\[]|\\.)*/[a-z]*|true|false|[0-9]+"#;
    let arguments = format!(r"(?:[ {{\[]|[a-zA-Z]+:|(?:{literal})[ }}\]]*,)*(?:(?:{literal})[ }}\]]*)?");
    Regex::new(&format!(r"^await page(?:\.[a-zA-Z]+\({arguments}\))+;$")).expect("a fixed pattern")
});

/// An action that is refused or fails is an answer, for the model to read.
pub(super) async fn take(
    cx: &CallCx<'_>,
    browser: &Browser,
    hosts: &Hosts,
    action: &BrowserAction,
) -> Result<BrowserReply, FlowError> {
    let failed = |error| Ok(BrowserReply { error: Some(error), ..BrowserReply::default() });
    let (tool, mut arguments) = match as_tool(hosts, action) {
        Ok(Some(call)) => call,
        Ok(None) => return Ok(BrowserReply::default()),
        Err(reason) => return failed(reason),
    };
    arguments.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    let is_on_element = arguments.get("target").is_some();
    let reply = browser.call(cx, tool, arguments).await?;
    if reply.is_error {
        return failed(reason(&reply.text, hosts));
    }
    let code = if is_on_element { statements(&reply.text) } else { Vec::new() };
    Ok(BrowserReply { code, ..BrowserReply::default() })
}

fn as_tool(hosts: &Hosts, action: &BrowserAction) -> Result<Option<(&'static str, Json)>, String> {
    // Playwright also takes selectors here, and copies them into its code.
    let target = |given: &str| match REF.is_match(given) {
        true => Ok(given.to_owned()),
        false => Err(format!("\"{}\" is not a ref. Give one from the page, such as e12.", net::quoted(given))),
    };
    Ok(Some(match action {
        BrowserAction::Read => return Ok(None),
        BrowserAction::Navigate { url } => ("browser_navigate", json!({ "url": hosts.admit(url)?.as_str() })),
        BrowserAction::Back => ("browser_navigate_back", json!({})),
        BrowserAction::Click { r#ref } => ("browser_click", json!({ "target": target(r#ref)? })),
        BrowserAction::Hover { r#ref } => ("browser_hover", json!({ "target": target(r#ref)? })),
        BrowserAction::Type { r#ref, text, submit } => {
            ("browser_type", json!({ "target": target(r#ref)?, "text": text, "submit": submit }))
        }
        BrowserAction::Select { r#ref, options } => {
            ("browser_select_option", json!({ "target": target(r#ref)?, "values": options }))
        }
        BrowserAction::Press { key } => ("browser_press_key", json!({ "key": key })),
        BrowserAction::Wait { text: None, seconds: None } => return Err("Give `text` or `seconds`.".to_owned()),
        BrowserAction::Wait { text, seconds } => ("browser_wait_for", json!({ "text": text, "time": seconds })),
        BrowserAction::SwitchTab { index } => ("browser_tabs", json!({ "action": "select", "index": index })),
        BrowserAction::AnswerDialog { accept, text } => {
            ("browser_handle_dialog", json!({ "accept": accept, "promptText": text }))
        }
    }))
}

/// The code that opens the server's reply. There is none unless all of it is plain, since it names what a page chose.
fn statements(reply: &str) -> Vec<String> {
    let block = reply.strip_prefix("### Ran Playwright code\n```js\n").unwrap_or_default();
    let lines: Vec<String> = block.lines().take_while(|line| *line != "```").map(str::to_owned).collect();
    if lines.iter().all(|line| STATEMENT.is_match(line)) { lines } else { Vec::new() }
}

/// The first line of the server's error. The rest is a log of its tries.
fn reason(reply: &str, hosts: &Hosts) -> String {
    if reply.contains("does not handle the modal state") {
        return "A dialog is open. Answer it first, with `answerDialog`.".to_owned();
    }
    let line = reply.lines().find(|line| !line.starts_with("###")).unwrap_or_default();
    let line = net::quoted(line.trim_start_matches("Error: ").trim_start_matches("browserBackend.callTool: "));
    match line.split_once(" not found in the current page snapshot") {
        Some((what, _)) => format!("{what} is not on the page now."),
        None if hosts.are_listed() && line.contains("ERR_NAME_NOT_RESOLVED") => {
            format!("{line}: its host does not exist, or it leads to one that is not in `allowedHosts`.")
        }
        None if line.contains("ERR_SOCKS_CONNECTION_FAILED") => format!(
            "{line}: its host cannot be reached, or it leads to a private address, which only `allowedHosts` can allow."
        ),
        None => line,
    }
}
