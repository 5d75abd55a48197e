//! What an agent is asked to do, and the policy and time limit around its rounds.

use std::cell::RefCell;
use std::rc::Rc;

use flow_ir::Param;

use super::Policy;
use super::progress::Progress;
use super::rounds::Agent;
use crate::declared::*;

pub(crate) struct Task<'a> {
    /// Of an `agent` node or a `subagent`, as are `fields`.
    pub name: &'a str,
    pub fields: args::AgentFields<'a>,
    pub model: &'a Arc<Resource>,
    pub prompt: &'a str,
    pub ty: Option<&'a Type>,
    /// See [`crate::models::Settings::complete`].
    pub complete: bool,
    /// Those of the calling agent's conversation.
    pub files: &'a [Arc<FileRef>],
    /// It is another agent's tool, and not a node's whole work.
    pub is_tool: bool,
    pub browser: Option<&'a dyn BrowserTools>,
}

/// The browser of a `webAgent`, whose actions are the agent's tools.
pub(crate) trait BrowserTools {
    /// The name, description and parameters of each.
    fn actions(&self) -> Vec<(&'static str, &'static str, Vec<Param>)>;

    /// Takes one action, and gives the page after it. The error of an action that failed has the page as its `body`.
    fn act<'a>(&'a self, cx: &'a Cx, name: &'a str, arguments: Record) -> LocalBoxFuture<'a, Res<String>>;

    /// Hears of each call, whether or not it reached the browser.
    fn record(&self, call: &results::ToolCall);

    fn has_opened_a_page(&self) -> bool;
}

impl<'a> Task<'a> {
    pub fn new(name: &'a str, fields: args::AgentFields<'a>, model: &'a Arc<Resource>, prompt: &'a str) -> Task<'a> {
        Task { name, fields, model, prompt, ty: None, complete: false, files: &[], is_tool: false, browser: None }
    }

    pub(super) fn for_subagent(
        agent: &'a Resource,
        model: Option<&'a Arc<Resource>>,
        prompt: &'a str,
    ) -> Res<Task<'a>> {
        let args::Subagent { ai, agent_fields } = args::Subagent::read(&agent.fields)?;
        let model = ai.or(model).ok_or_else(|| {
            FlowError::configuration(format!(
                "`{}` has no model; connect `ai` to it or to the node that runs it",
                agent.name
            ))
        })?;
        Ok(Task::new(&agent.name, agent_fields, model, prompt))
    }

    /// Runs the agent under its own policy, added to that of the agents around it.
    pub async fn run(&self, cx: &Cx) -> Res<results::Agent> {
        if self.ty.is_some() && self.fields.step {
            return Err(FlowError::configuration(
                "an agent with `step` may stop before its answer, so it cannot have a `<T>`",
            ));
        }
        let policy = Rc::new(Policy::for_agent(cx, &self.fields)?);
        let progress = Rc::new(RefCell::new(Progress::new(policy.pii)));
        let so_far = {
            let (policy, progress) = (policy.clone(), progress.clone());
            move || progress.borrow().to_json(&policy)
        };
        if !self.is_tool {
            cx.report_work(so_far.clone());
        }
        let cx = Policy::apply(policy.clone(), cx).collecting_warnings();
        let all = async |cx: &Cx| Agent::start(cx, self, &policy, &progress).await?.run().await;
        let result = match policy.own_max_time() {
            Some(millis) => Box::pin(cx.within(millis, all)).await,
            None => Box::pin(all(&cx)).await,
        };
        result.map_err(|mut error| {
            if let (Some(Json::Object(details)), Json::Object(so_far)) = (error.details.as_deref_mut(), so_far()) {
                details.extend(so_far);
            }
            error
        })
    }
}
