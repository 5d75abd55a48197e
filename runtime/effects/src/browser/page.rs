//! What the page looks like after a step: as text for the model, and as a screenshot.

use base64::prelude::{BASE64_STANDARD, Engine};
use flow_ir::FileRef;
use flow_protocol::{BrowserReply, BrowserStep, FlowError};
use serde_json::json;

use super::launch::Browser;
use crate::{CallCx, blocking};

/// The most of a page's text that is kept, and so journalled for each step.
const PAGE_BYTES: usize = 1 << 20;

pub(super) async fn observe(
    cx: &CallCx<'_>,
    browser: &Browser,
    step: &BrowserStep,
    mut reply: BrowserReply,
) -> Result<BrowserReply, FlowError> {
    let mut snapshot = browser.call(cx, "browser_snapshot", json!({})).await?;
    // A field for uploads opens a chooser, which blocks the page until it is cancelled.
    if snapshot.is_error && snapshot.text.contains("### Modal state\n- [File chooser]") {
        browser.call(cx, "browser_file_upload", json!({})).await?;
        reply.error.get_or_insert_with(|| "The page asked for a file, and you cannot upload any.".to_owned());
        snapshot = browser.call(cx, "browser_snapshot", json!({})).await?;
    }
    let end = snapshot.text.floor_char_boundary(PAGE_BYTES);
    let mut page = for_model(&snapshot.text[..end]);
    if end < snapshot.text.len() {
        page.push(format!("[The page goes on, but only its first {} MiB can be read.]", PAGE_BYTES >> 20));
    }
    // A dialog's message is the page's own text, line breaks and all, so nothing is read out of it.
    let url = page.iter().find_map(|line| line.strip_prefix("- Page URL: ")).filter(|_| !snapshot.is_error);
    let url = url.map(str::to_owned);
    let screenshot = if step.screenshot && url.is_some() { screenshot(cx, browser, step.number).await? } else { None };
    Ok(BrowserReply { url, page, screenshot, ..reply })
}

/// Leaves out what speaks of the server's own files and tools.
fn for_model(snapshot: &str) -> Vec<String> {
    if let Some((_, dialog)) = snapshot.split_once("does not handle the modal state.\n### Modal state\n") {
        let dialog = dialog.replace("browser_handle_dialog", "answerDialog");
        return dialog.lines().map(str::to_owned).collect();
    }
    let lines = snapshot.lines().take_while(|line| *line != "### Events");
    lines.filter(|line| !line.starts_with("- Console: ") && !line.starts_with("```")).map(str::to_owned).collect()
}

/// A page that cannot be drawn just now has none.
async fn screenshot(cx: &CallCx<'_>, browser: &Browser, number: u32) -> Result<Option<FileRef>, FlowError> {
    let reply = browser.call(cx, "browser_take_screenshot", json!({ "type": "png", "scale": "css" })).await?;
    let image = reply.content.iter().find_map(|block| BASE64_STANDARD.decode(block["data"].as_str()?).ok());
    let (Some(image), files) = (image, cx.shared.files.clone()) else { return Ok(None) };
    blocking(move || files.put(&format!("step-{number}.png"), &image)).await.map(Some)
}
