//! What an agent is asked to do, and the policy and time limit around its rounds.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use flow_ir::{FileRef, Resource, Type, Value};
use flow_protocol::FlowError;
use serde_json::Value as Json;

use super::Policy;
use super::rounds::Agent;
use super::web::Browser;
use super::work::Work;
use crate::model::Fields;
use crate::{Cx, Res};

pub(super) struct Task<'a> {
    /// Of an `agent` node or a `subagent`, as are `fields`.
    pub name: &'a str,
    pub fields: Fields<'a>,
    pub model: &'a Arc<Resource>,
    pub prompt: String,
    pub ty: Option<&'a Type>,
    /// Those of the calling agent's conversation.
    pub files: &'a [Arc<FileRef>],
    /// It is a node's whole work, and not a tool of another agent.
    pub is_node: bool,
    /// That of a `webAgent`, whose actions are its tools.
    pub browser: Option<&'a Rc<Browser>>,
}

impl<'a> Task<'a> {
    pub fn for_subagent(agent: &'a Resource, model: Option<&'a Arc<Resource>>, prompt: String) -> Res<Task<'a>> {
        let fields = Fields(&agent.fields);
        let model = fields.resource("ai").or(model).ok_or_else(|| {
            FlowError::configuration(format!(
                "`{}` has no model; connect `ai` to it or to the node that runs it",
                agent.name
            ))
        })?;
        Ok(Task { name: &agent.name, fields, model, prompt, ty: None, files: &[], is_node: false, browser: None })
    }
}

/// Runs an agent under its own policy, added to that of the agents around it.
pub(super) async fn run(cx: &Cx, task: Task<'_>) -> Res<Value> {
    if task.ty.is_some() && task.fields.flag("step") {
        return Err(FlowError::configuration(
            "an agent with `step` may stop before its answer, so it cannot have a `<T>`",
        ));
    }
    let policy = Rc::new(Policy::for_agent(cx, task.fields)?);
    let work = Rc::new(RefCell::new(Work::new(policy.pii())));
    let so_far = {
        let (policy, work) = (policy.clone(), work.clone());
        move || Value::record(work.borrow().fields(&policy)).to_json()
    };
    if task.is_node {
        cx.report_work(so_far.clone());
    }
    let cx = cx.with_policy(policy.clone()).collecting_warnings();
    let all = async |cx: &Cx| Agent::start(cx, &task, &policy, &work).await?.run().await;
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
