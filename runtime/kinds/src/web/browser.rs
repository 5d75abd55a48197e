//! One node's browser as the machine knows it: the calls to it, and all that it has done so far.

use std::cell::RefCell;
use std::sync::Arc;

use flow_ir::{Record, Value};
use flow_protocol::{BrowserAction, BrowserCall, BrowserReply, BrowserStep, FlowError};
use serde_json::json;

use super::script::Script;
use super::view::View;
use crate::model::Fields;
use crate::scope::short_hash;
use crate::{Cx, Res};

/// A browser that is lost at every step would spend the model's tokens on nothing.
const MOST_RESTARTS_IN_A_ROW: u32 = 3;
const RESTARTED: &str = "The browser was lost, and this is a new one at the last address, without cookies or anything \
    that you typed. Your action may or may not have taken effect before that. Check before you repeat it.";

pub(in crate::agent) struct Browser {
    session: String,
    allowed_hosts: Option<Vec<String>>,
    start_url: Option<String>,
    takes_screenshots: bool,
    state: RefCell<State>,
}

struct State {
    /// The calls that it has answered.
    calls: u32,
    restarts_in_a_row: u32,
    url: String,
    /// The last that can be opened again, unlike the browser's page for an error.
    last_web_url: Option<String>,
    screenshots: Vec<Value>,
    /// Of the step that is under way.
    screenshot: Value,
    /// Each with its round.
    steps: Vec<(usize, Vec<(&'static str, Value)>)>,
    view: View,
    script: Script,
}

impl Browser {
    pub(super) fn new(cx: &Cx, fields: Fields) -> Browser {
        let state = State {
            calls: 0,
            restarts_in_a_row: 0,
            url: String::new(),
            last_web_url: None,
            screenshots: Vec::new(),
            screenshot: Value::Null,
            steps: Vec::new(),
            view: View::new(fields.number("maxPageChars").unwrap_or(usize::MAX)),
            script: Script::default(),
        };
        Browser {
            session: format!("{}-{}", cx.run.seed, short_hash(cx.scope.key(), 8)),
            allowed_hosts: fields.strings("allowedHosts"),
            start_url: fields.text("startUrl").map(str::to_owned),
            takes_screenshots: fields.flag("screenshots"),
            state: RefCell::new(state),
        }
    }

    /// Keeps the browser open until it is dropped. It ends only if the host fails.
    pub(super) async fn hold(&self, cx: &Cx) -> FlowError {
        cx.call(self.call(None)).await.err().unwrap_or_else(FlowError::wrong_outcome)
    }

    /// Starts the browser, and gives its first page.
    pub(super) async fn open(&self, cx: &Cx) -> Res<String> {
        let action = self.start_url.clone().map_or(BrowserAction::Read, |url| BrowserAction::Navigate { url });
        let reply = self.take(cx, &action).await?;
        let state = &mut *self.state.borrow_mut();
        (state.script.flags, state.screenshot) = (reply.flags, Value::Null);
        if reply.public_only {
            state.script.keep_to_public(self.start_url.as_deref());
        }
        Ok(state.view.show(reply.page, None))
    }

    /// Takes one action, and gives the page after it. The error of an action that failed has the page as its `body`.
    pub async fn act(&self, cx: &Cx, name: &str, arguments: Record) -> Res<String> {
        let part = (name == "read").then(|| Fields(&arguments).number("part").unwrap_or(1));
        let mut action = Value::Record(Arc::new(arguments)).to_json();
        action["do"] = json!(name);
        let action = serde_json::from_value(action).map_err(|error| FlowError::internal(error.to_string()))?;
        // A browser that fails is nothing that the model could mend.
        let halt = |error: &FlowError| cx.policy().into_iter().for_each(|policy| policy.halt(error));
        let reply = self.take(cx, &action).await.inspect_err(halt)?;
        let (error, part) = if reply.restarted { (Some(RESTARTED.to_owned()), Some(1)) } else { (reply.error, part) };
        let page = self.state.borrow_mut().view.show(reply.page, part);
        match error {
            Some(error) => Err(FlowError::validation(error).with_details(json!({ "body": page }))),
            None => Ok(page),
        }
    }

    fn call(&self, step: Option<BrowserStep>) -> BrowserCall {
        BrowserCall { session: self.session.clone(), step, start_url: self.start_url.clone() }
    }

    async fn take(&self, cx: &Cx, action: &BrowserAction) -> Res<BrowserReply> {
        let step = BrowserStep {
            number: self.state.borrow().calls,
            action: action.clone(),
            allowed_hosts: self.allowed_hosts.clone(),
            screenshot: self.takes_screenshots && *action != BrowserAction::Read,
            last_url: self.state.borrow().last_web_url.clone(),
        };
        let reply = cx.retrying(|| cx.call(self.call(Some(step.clone())))).await?;
        self.state.borrow_mut().learn(cx, action, &reply)?;
        Ok(reply)
    }

    /// Adds a step for an entry of the agent's `toolsCalled`, whether or not the call reached the browser.
    pub fn note(&self, round: usize, called: &Value) {
        let Some(called) = Fields::of(called) else { return };
        let state = &mut *self.state.borrow_mut();
        let error = called.text("error").and_then(|error| error.lines().next());
        let step = vec![
            ("step", Value::Int(state.steps.len() as i64 + 1)),
            ("action", called.get("name").clone()),
            ("arguments", called.get("arguments").clone()),
            ("error", error.map(Value::string).unwrap_or_default()),
            ("url", Value::string(state.url.as_str())),
            ("screenshot", std::mem::take(&mut state.screenshot)),
        ];
        state.steps.push((round, step));
    }

    /// `thoughts` has one for each round.
    pub(super) fn trajectory(&self, thoughts: Vec<String>) -> Vec<Value> {
        let steps = std::mem::take(&mut self.state.borrow_mut().steps);
        let thought = |round: usize| Value::string(thoughts.get(round - 1).map_or("", String::as_str));
        let record =
            |(round, step): (usize, Vec<_>)| Value::record(step.into_iter().chain([("thought", thought(round))]));
        steps.into_iter().map(record).collect()
    }

    pub fn has_opened_a_page(&self) -> bool {
        self.state.borrow().last_web_url.is_some()
    }

    pub(super) fn url(&self) -> Value {
        Value::string(self.state.borrow().url.as_str())
    }

    pub(super) fn screenshots(&self) -> Value {
        Value::list(self.state.borrow().screenshots.iter().cloned())
    }

    pub(super) fn script(&self) -> String {
        self.state.borrow().script.text()
    }
}

impl State {
    fn learn(&mut self, cx: &Cx, action: &BrowserAction, reply: &BrowserReply) -> Res<()> {
        self.calls += 1;
        self.restarts_in_a_row = if reply.restarted { self.restarts_in_a_row + 1 } else { 0 };
        if self.restarts_in_a_row >= MOST_RESTARTS_IN_A_ROW {
            let message = format!(
                "the browser was lost {MOST_RESTARTS_IN_A_ROW} times in a row; all steps of a `webAgent` must reach one process"
            );
            return Err(FlowError::configuration(message));
        }
        let has_moved = reply.url.as_ref().is_some_and(|url| *url != self.url);
        match (action, &reply.error) {
            _ if reply.restarted => {
                cx.warn("The browser was lost, and the run went on in a new one, without its cookies or typed text.");
                self.script.add_restart(self.last_web_url.as_deref());
            }
            (BrowserAction::Navigate { url }, Some(error)) if has_moved || error.starts_with("net::") => {
                self.script.add_failed_visit(url)
            }
            (_, Some(_)) => {}
            (_, None) => {
                if !self.script.add(action, &reply.code) {
                    cx.warn("`generatedScript` stops at a step whose element has no name that a script can use.");
                }
            }
        }
        if let Some(url) = &reply.url {
            self.url.clone_from(url);
            self.last_web_url = Some(url.clone()).filter(|url| url.starts_with("http")).or(self.last_web_url.take());
        }
        if let Some(file) = &reply.screenshot {
            self.screenshot = Value::File(Arc::new(file.clone()));
            self.screenshots.push(self.screenshot.clone());
        }
        Ok(())
    }
}
