//! One node's browser as the machine knows it: the calls to it, and all that it has done so far.

use std::cell::RefCell;

use flow_ir::Param;
use flow_machine::short_hash;
use flow_protocol::{BrowserAction, BrowserCall, BrowserReply, BrowserStep};

use super::script::Script;
use super::view::View;
use crate::agents::{BrowserTools, Policy};
use crate::declared::*;

/// A browser that is lost at every step would spend the model's tokens on nothing.
const MOST_RESTARTS_IN_A_ROW: u32 = 3;
const RESTARTED: &str = "The browser was lost, and this is a new one at the last address, without cookies or anything \
    that you typed. Your action may or may not have taken effect before that. Check before you repeat it.";

pub(super) struct Browser {
    session: String,
    allowed_hosts: Option<Vec<String>>,
    start_url: Option<String>,
    takes_screenshots: bool,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// The calls that it has answered.
    calls: u32,
    restarts_in_a_row: u32,
    url: String,
    /// The last that can be opened again, unlike the browser's page for an error.
    last_web_url: Option<String>,
    screenshots: Vec<Arc<FileRef>>,
    /// Of the step that is under way.
    screenshot: Option<Arc<FileRef>>,
    /// Each with its round.
    steps: Vec<(usize, results::WebStep)>,
    view: View,
    script: Script,
}

impl Browser {
    pub(super) fn new(cx: &Cx, args: args::WebAgent) -> Browser {
        let state = State { view: View::new(args.max_page_chars as usize), ..State::default() };
        Browser {
            session: format!("{}-{}", cx.id_prefix(), short_hash(cx.key(), 8)),
            allowed_hosts: args.allowed_hosts.map(List::to_strings),
            start_url: args.start_url.map(str::to_owned),
            takes_screenshots: args.screenshots,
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
        (state.script.flags, state.screenshot) = (reply.flags, None);
        if reply.public_only {
            state.script.keep_to_public(self.start_url.as_deref());
        }
        Ok(state.view.show(reply.page, None))
    }

    async fn call_tool(&self, cx: &Cx, name: &str, arguments: Record) -> Res<String> {
        let part: Option<u64> = field(&arguments, "part")?;
        let part = (name == "read").then(|| part.map_or(1, |part| part as usize));
        let mut action = Value::Record(Arc::new(arguments)).to_json();
        action["do"] = json!(name);
        let action = serde_json::from_value(action).map_err(|error| FlowError::internal(error.to_string()))?;
        // A browser that fails is nothing that the model could mend.
        let halt = |error: &FlowError| Policy::around(cx).into_iter().for_each(|policy| policy.halt(error));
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
        self.state.borrow_mut().update(cx, action, &reply)?;
        Ok(reply)
    }

    /// Each step gets the thought of its round.
    pub(super) fn trajectory(&self, rounds: &[results::Step]) -> Vec<results::WebStep> {
        let steps = std::mem::take(&mut self.state.borrow_mut().steps);
        let thought = |round: usize| rounds.get(round - 1).map(|round| round.thought.clone()).unwrap_or_default();
        steps.into_iter().map(|(round, step)| results::WebStep { thought: thought(round), ..step }).collect()
    }

    pub(super) fn url(&self) -> Arc<str> {
        self.state.borrow().url.as_str().into()
    }

    pub(super) fn screenshots(&self) -> Vec<Arc<FileRef>> {
        self.state.borrow().screenshots.clone()
    }

    pub(super) fn script(&self) -> String {
        self.state.borrow().script.text()
    }
}

impl BrowserTools for Browser {
    fn actions(&self) -> Vec<(&'static str, &'static str, Vec<Param>)> {
        super::tools::actions()
    }

    fn act<'a>(&'a self, cx: &'a Cx, name: &'a str, arguments: Record) -> LocalBoxFuture<'a, Res<String>> {
        Box::pin(self.call_tool(cx, name, arguments))
    }

    fn record(&self, call: &results::ToolCall) {
        let state = &mut *self.state.borrow_mut();
        let step = results::WebStep {
            step: state.steps.len() as i64 + 1,
            thought: Arc::default(),
            action: call.name.clone(),
            arguments: call.arguments.clone(),
            error: call.error.as_deref().and_then(|error| error.lines().next()).map(Arc::from),
            url: state.url.as_str().into(),
            screenshot: state.screenshot.take(),
        };
        state.steps.push((call.iteration as usize, step));
    }

    fn has_opened_a_page(&self) -> bool {
        self.state.borrow().last_web_url.is_some()
    }
}

impl State {
    fn update(&mut self, cx: &Cx, action: &BrowserAction, reply: &BrowserReply) -> Res<()> {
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
            self.screenshot = Some(Arc::new(file.clone()));
            self.screenshots.extend(self.screenshot.clone());
        }
        Ok(())
    }
}
