//! Calls to the browser of one `webAgent`.

use flow_ir::FileRef;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BrowserCall {
    /// Names the browser. No other node, attempt or run has the same.
    pub session: String,
    /// With none, the call never answers and keeps the browser open. Cancelling it is what closes the browser, so
    /// that happens however the node ends.
    pub step: Option<BrowserStep>,
    /// The node's `startUrl`, whose server may be on a private network.
    #[serde(default, rename = "startUrl", skip_serializing_if = "Option::is_none")]
    pub start_url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BrowserStep {
    /// Step 0 starts the browser. Any other is taken only by the browser that took the one before it.
    pub number: u32,
    pub action: BrowserAction,
    pub allowed_hosts: Option<Vec<String>>,
    pub screenshot: bool,
    /// Where a new browser goes, in place of the action, if the old one is gone.
    pub last_url: Option<String>,
}

/// All that a model can do. None of it runs code or reaches a file. Each is named as the model's tool is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "camelCase")]
pub enum BrowserAction {
    Navigate { url: String },
    Back,
    Read,
    Click { r#ref: String },
    Hover { r#ref: String },
    Type { r#ref: String, text: String, submit: Option<bool> },
    Select { r#ref: String, options: Vec<String> },
    Press { key: String },
    Wait { text: Option<String>, seconds: Option<f64> },
    SwitchTab { index: u32 },
    AnswerDialog { accept: bool, text: Option<String> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BrowserReply {
    /// Why the action failed, on one line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The browser was gone, so the action was not taken, and this is a new one at `last_url`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarted: bool,
    /// Playwright's statements for an action on an element.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub code: Vec<String>,
    /// At step 0: the flags that Chromium was started with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// At step 0: a proxy keeps it from private networks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub public_only: bool,
    /// Unknown while a dialog is open.
    pub url: Option<String>,
    /// The page as a model reads it, line by line: its address, tabs, and elements with their refs.
    pub page: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub screenshot: Option<FileRef>,
}
