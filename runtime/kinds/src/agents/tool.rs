//! One tool: what a model is told of it, how its arguments are read, and how it is called.

use std::rc::Rc;
use std::sync::Arc;

use flow_ir::{FileRef, Key, Param, Program, Record, Resource, Target, Type, Value};
use flow_protocol::{FlowError, ToolSpec};
use flow_reply::{Problems, Reader};
use serde_json::Value as Json;

use super::guardrail::Subject;
use super::mcp::{self, McpTool};
use super::skills::{self, SkillFiles};
use super::task::{self, Task};
use super::web::Browser;
use super::{mcp_arguments, policy};
use crate::memory::MemoryTool;
use crate::model::{Fields, Reply};
use crate::{Cx, Res, validate};

pub(super) struct Tool {
    pub subject: Subject,
    description: String,
    action: Action,
    /// The parameters of a flow or an agent that are not fixed.
    params: Vec<Param>,
    /// What a `toolInstance` fixed.
    bound: Record,
}

enum Action {
    Flow(Key),
    Agent(Arc<Resource>),
    Mcp(Arc<Resource>, Rc<McpTool>),
    Memory(MemoryTool),
    SkillFiles(SkillFiles),
    Browser(Rc<Browser>),
}

/// What a caller lends to a subagent.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pub model: Option<&'a Arc<Resource>>,
    pub files: &'a [Arc<FileRef>],
}

pub(super) struct Output {
    pub json: Json,
    /// The text for a model, where that is not the JSON's own.
    text: Option<String>,
    pub files: Vec<Arc<FileRef>>,
}

impl Tool {
    fn new(subject: Subject, description: Option<&str>, action: Action, params: Vec<Param>) -> Tool {
        Tool { subject, description: description.unwrap_or_default().to_owned(), action, params, bound: Record::new() }
    }

    pub fn flow(cx: &Cx, key: &Key) -> Res<Tool> {
        let signature = &cx.flow(key)?.signature;
        let (subject, params) = (Subject::flow(key, signature), signature.params.clone());
        Ok(Tool::new(subject, signature.doc.as_deref(), Action::Flow(key.clone()), params))
    }

    pub fn agent(agent: &Arc<Resource>) -> Tool {
        let doc = Some("The task, with all that is needed to do it.".into());
        let prompt = Param { name: "prompt".into(), ty: Type::String, default: None, doc };
        Tool::new(Subject::agent(agent), agent.doc.as_deref(), Action::Agent(agent.clone()), vec![prompt])
    }

    pub fn mcp(server: &Arc<Resource>, tool: &Rc<McpTool>) -> Tool {
        let action = Action::Mcp(server.clone(), tool.clone());
        Tool::new(Subject::mcp(server, &tool.described), Some(&tool.described.description), action, Vec::new())
    }

    pub fn memory(name: &str, tool: MemoryTool) -> Tool {
        let (subject, description, params) = (Subject::built_in(tool.kind(), name), tool.description(), tool.params());
        Tool::new(subject, Some(&description), Action::Memory(tool), params)
    }

    pub fn skill_files(files: SkillFiles) -> Tool {
        let subject = Subject { is_helper: true, ..Subject::built_in(skills::TOOL, skills::TOOL) };
        Tool::new(subject, Some(&files.description()), Action::SkillFiles(files), SkillFiles::params())
    }

    pub fn browser(browser: &Rc<Browser>, name: &str, description: &str, params: Vec<Param>) -> Tool {
        let subject = Subject { is_helper: true, ..Subject::built_in("webAgent", name) };
        Tool::new(subject, Some(description), Action::Browser(browser.clone()), params)
    }

    /// This tool as a `toolInstance` offers it.
    pub fn wrapped_in(mut self, program: &Program, instance: &Resource) -> Res<Tool> {
        let fields = Fields(&instance.fields);
        let invalid = |reason: String| FlowError::configuration(format!("the `with` of `{}` {reason}", instance.name));
        let with = fields.record("with").ok_or_else(|| invalid("is not a record".to_owned()))?;
        for (name, value) in with.0 {
            let value = match self.params.iter().position(|param| param.name == *name) {
                Some(position) => validate(program, value, &self.params.remove(position).ty, None)
                    .map_err(|mismatch| invalid(format!("has a wrong `{name}`: {mismatch}")))?,
                None if matches!(self.action, Action::Mcp(..)) && !self.bound.contains_key(name) => value.clone(),
                None => return Err(invalid(format!("has `{name}`, which `{}` does not take", self.subject.name))),
            };
            self.bound.insert(name.clone(), value);
        }
        if let Some(description) = fields.text("description").or(instance.doc.as_deref()) {
            description.clone_into(&mut self.description);
        }
        self.subject.wrap_in(instance);
        Ok(self)
    }

    /// Takes the secrets and connectors out of a caller's reach. Each must be fixed, or have a default.
    pub fn sealed(mut self, program: &Program) -> Res<Tool> {
        let is_closed = |param: &Param| {
            param.ty.connector_sort().is_some()
                || *program.resolve(program.resolve(&param.ty).required()) == Type::Secret
        };
        if let Some(param) = self.params.iter().find(|param| is_closed(param) && param.default.is_none()) {
            return Err(FlowError::configuration(format!(
                "the tool `{}` takes `{}: {}`, which a model cannot give; fix it with a `toolInstance`",
                self.subject.name, param.name, param.ty
            )));
        }
        self.params.retain(|param| !is_closed(param));
        Ok(self)
    }

    pub fn is_agent(&self) -> bool {
        matches!(self.action, Action::Agent(_))
    }

    pub fn spec(&self, program: &Program) -> ToolSpec {
        let parameters = match &self.action {
            Action::Mcp(_, tool) => mcp_arguments::without_bound(&tool.described.input_schema, &self.bound),
            _ => flow_reply::parameters_schema(&self.params, program),
        };
        ToolSpec { name: self.subject.name.clone(), description: self.description.clone(), parameters }
    }

    /// Reads a caller's arguments and adds the fixed ones, for which a caller's are ignored.
    pub fn read(&self, reader: &Reader, given: &Json) -> Result<Record, Problems> {
        let mut given = given.clone();
        if let Json::Object(object) = &mut given {
            object.retain(|name, _| !self.bound.contains_key(name.as_str()));
        }
        match &self.action {
            Action::Mcp(_, tool) => mcp_arguments::read(reader.program, tool, &given, &self.bound),
            _ => Ok(reader.arguments(&given, &self.params)?.into_iter().chain(self.bound.clone()).collect()),
        }
    }

    /// Guardrails judge the arguments that the tool will really get, defaults included.
    pub async fn call(&self, cx: &Cx, mut arguments: Record, caller: Caller<'_>) -> Res<Output> {
        if let Action::Flow(key) = &self.action {
            arguments = cx.run.evaluator.bind(&cx.flow(key)?.signature, arguments, None)?;
        }
        let cx = &policy::admit(cx, &self.subject, &arguments).await?;
        let result = match (self.mocked(cx, &arguments), &self.action) {
            (Some(mocked), _) => mocked,
            (None, Action::Flow(key)) => Box::pin(cx.run_flow(key, arguments, None)).await,
            (None, Action::Agent(agent)) => {
                let task = Task::for_subagent(agent, caller.model, Fields(&arguments).string("prompt"))?;
                Box::pin(task::run(cx, Task { files: caller.files, ..task })).await
            }
            (None, Action::Memory(tool)) => {
                let (json, text) = Box::pin(tool.call(cx, Fields(&arguments))).await?;
                return Ok(Output { json, text, files: Vec::new() });
            }
            (None, Action::SkillFiles(files)) => files.read(Fields(&arguments)),
            (None, Action::Browser(browser)) => {
                Box::pin(browser.act(cx, &self.subject.name, arguments)).await.map(Value::string)
            }
            (None, Action::Mcp(server, tool)) => {
                let reply = mcp::call(cx, server, &tool.described.name, arguments).await?;
                let text = Some(reply.whole_text());
                return Ok(Output {
                    json: reply.structured.unwrap_or_else(|| reply.text.into()),
                    text,
                    files: Vec::new(),
                });
            }
        }?;
        Ok(match (&self.action, Fields::of(&result)) {
            (Action::Agent(_), Some(fields)) => Output::of_agent(cx, fields),
            (Action::Mcp(..), Some(mock)) if mock.text("text").is_some_and(|text| !text.is_empty()) => {
                Output::of(mock.get("text"))
            }
            _ => Output::of(&result),
        })
    }

    /// The mock of the outermost instance that has one, or else the tool's own. A flow's is asked for when it runs.
    fn mocked(&self, cx: &Cx, arguments: &Record) -> Option<Res<Value>> {
        let item = |key: &Key| cx.mocked(|| Target::Item(key.clone()), arguments);
        self.subject.keys[1..].iter().rev().find_map(item).or_else(|| match &self.action {
            Action::Flow(_) | Action::Memory(_) | Action::SkillFiles(_) | Action::Browser(_) => None,
            Action::Agent(agent) => item(&agent.key),
            Action::Mcp(server, tool) => {
                cx.mocked(|| Target::McpTool(server.key.clone(), tool.described.name.as_str().into()), arguments)
            }
        })
    }
}

impl Output {
    fn of(value: &Value) -> Output {
        let mut files = Vec::new();
        let json = value.to_json_with(&mut |part| {
            if let Value::File(file) = part {
                files.push(file.clone());
            }
            None
        });
        Output { json, text: None, files }
    }

    /// Its caller is told if the response is not a whole answer.
    fn of_agent(cx: &Cx, result: Fields) -> Output {
        let mut warnings = result.list("warnings").iter().filter_map(Value::as_str);
        let flaw = warnings.find(|warning| Reply::FLAWS.contains(warning)).filter(|_| !cx.program().edition.is_first());
        let text = flaw.map(|flaw| format!("{}\n\n[{flaw}]", result.string("response")));
        Output { text, ..Output::of(result.get("response")) }
    }

    pub fn text(&self) -> String {
        self.text.as_deref().or(self.json.as_str()).map_or_else(|| self.json.to_string(), str::to_owned)
    }
}
