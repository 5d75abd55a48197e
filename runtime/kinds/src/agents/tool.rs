//! One tool: what a model is told of it, how its arguments are read, and how it is called.

use std::rc::Rc;

use flow_ir::{Param, Program, Target};
use flow_protocol::{ModelReply, ToolImage, ToolSpec};
use flow_reply::{Problems, Reader};

use super::guardrail::Subject;
use super::mcp::{self, McpTool};
use super::openapi::Operation;
use super::skills::{self, SkillFiles};
use super::{BrowserTools, Task, images, mcp_arguments, operation, policy};
use crate::declared::*;
use crate::retrieval::{MemoryOutput, MemoryTool};
use crate::sql::DatabaseTool;

const DELEGATE: &str = "delegate";

pub(super) struct Tool<'a> {
    pub subject: Subject,
    description: String,
    action: Action<'a>,
    /// The parameters of a flow or an agent that are not fixed.
    params: Vec<Param>,
    /// What a `toolInstance` fixed.
    bound: Record,
}

enum Action<'a> {
    Flow(Key),
    Agent(Arc<Resource>),
    /// A copy of the agent that has this task.
    Delegate(&'a Task<'a>),
    Mcp(Arc<Resource>, Rc<McpTool>),
    Operation(Operation),
    Database(DatabaseTool),
    Memory(MemoryTool<'a>),
    SkillFiles(SkillFiles<'a>),
    Browser(&'a dyn BrowserTools),
}

/// What a caller lends to a subagent.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pub model: Option<&'a Arc<Resource>>,
    pub files: &'a [Arc<FileRef>],
}

#[derive(Default)]
pub(super) struct Output {
    pub json: Json,
    /// The text for a model, where that is not the JSON's own.
    text: Option<String>,
    pub files: Vec<Arc<FileRef>>,
    /// Those that are not among `files`.
    pub images: Vec<ToolImage>,
    /// Each after its position in the text.
    pub passages: Vec<(usize, results::Passage)>,
}

impl<'a> Tool<'a> {
    fn new(subject: Subject, description: Option<&str>, action: Action<'a>, params: Vec<Param>) -> Self {
        Tool { subject, description: description.unwrap_or_default().to_owned(), action, params, bound: Record::new() }
    }

    pub fn flow(cx: &Cx, key: &Key) -> Res<Self> {
        let signature = &cx.flow(key)?.signature;
        let (subject, params) = (Subject::flow(key, signature), signature.params.clone());
        Ok(Tool::new(subject, signature.doc.as_deref(), Action::Flow(key.clone()), params))
    }

    pub fn agent(agent: &Arc<Resource>) -> Self {
        Tool::new(Subject::agent(agent), agent.doc.as_deref(), Action::Agent(agent.clone()), prompt_params())
    }

    pub fn delegate(task: &'a Task<'a>, description: &str) -> Self {
        let subject = Subject { is_helper: true, ..Subject::built_in(DELEGATE, DELEGATE) };
        Tool::new(subject, Some(description), Action::Delegate(task), prompt_params())
    }

    pub fn mcp(server: &Arc<Resource>, tool: &Rc<McpTool>) -> Res<Self> {
        let action = Action::Mcp(server.clone(), tool.clone());
        Ok(Tool::new(Subject::mcp(server, &tool.described)?, Some(&tool.described.description), action, Vec::new()))
    }

    pub fn operation(found: Operation) -> Res<Self> {
        let (subject, description) = (Subject::operation(&found)?, operation::description(&found));
        let params = operation::params(&found)?;
        Ok(Tool::new(subject, Some(&description), Action::Operation(found), params))
    }

    pub fn database(tool: DatabaseTool) -> Self {
        let subject = Subject::of_server(&tool.database, &format!("{}_", tool.database.name), tool.operation());
        let (description, params) = (tool.description(), tool.params());
        Tool::new(subject, Some(&description), Action::Database(tool), params)
    }

    pub fn memory(name: &str, tool: MemoryTool<'a>) -> Self {
        let (subject, description, params) = (Subject::built_in(tool.kind(), name), tool.description(), tool.params());
        Tool::new(subject, Some(&description), Action::Memory(tool), params)
    }

    pub fn skill_files(files: SkillFiles<'a>) -> Self {
        let subject = Subject { is_helper: true, ..Subject::built_in(skills::TOOL, skills::TOOL) };
        Tool::new(subject, Some(&files.description()), Action::SkillFiles(files), SkillFiles::params())
    }

    pub fn browser(browser: &'a dyn BrowserTools, name: &str, description: &str, params: Vec<Param>) -> Self {
        let subject = Subject { is_helper: true, ..Subject::built_in("webAgent", name) };
        Tool::new(subject, Some(description), Action::Browser(browser), params)
    }

    /// This tool as a `toolInstance` offers it.
    pub fn wrapped_in(mut self, program: &Program, instance: &Resource) -> Res<Self> {
        let args::ToolInstance { with, description, .. } = args::ToolInstance::read(&instance.fields)?;
        let invalid = |reason: String| FlowError::configuration(format!("the `with` of `{}` {reason}", instance.name));
        let Value::Record(with) = with else { return Err(invalid("is not a record".to_owned())) };
        for (name, value) in with.iter() {
            let value = match self.params.iter().position(|param| param.name == *name) {
                Some(position) => {
                    let ty = self.params.remove(position).ty;
                    let fixed = match self.action {
                        Action::Operation(_) => operation::fixed(program, value, &ty),
                        _ => validate(program, value, &ty, None),
                    };
                    fixed.map_err(|mismatch| invalid(format!("has a wrong `{name}`: {mismatch}")))?
                }
                None if matches!(self.action, Action::Mcp(..)) && !self.bound.contains_key(name) => value.clone(),
                None => return Err(invalid(format!("has `{name}`, which `{}` does not take", self.subject.name))),
            };
            self.bound.insert(name.clone(), value);
        }
        if let Some(description) = description.or(instance.doc.as_deref()) {
            description.clone_into(&mut self.description);
        }
        self.subject.wrap_in(instance);
        Ok(self)
    }

    /// Takes the secrets and connectors out of a caller's reach. Each must be fixed, or have a default.
    pub fn without_closed_params(mut self, program: &Program) -> Res<Self> {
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

    pub fn is_operation(&self) -> bool {
        matches!(self.action, Action::Operation(_))
    }

    pub fn spec(&self, program: &Program) -> ToolSpec {
        let parameters = match &self.action {
            Action::Mcp(_, tool) => mcp_arguments::without_bound(&tool.described.input_schema, &self.bound),
            Action::Operation(_) => flow_reply::parameters_schema(&operation::renamed(&self.params), program),
            _ => flow_reply::parameters_schema(&self.params, program),
        };
        ToolSpec { name: self.subject.name.clone(), description: self.description.clone(), parameters }
    }

    /// Reads a caller's arguments and adds the fixed ones, for which a caller's are ignored.
    pub fn read(&self, reader: &Reader, given: &Json) -> Result<Record, Problems> {
        let mut given = given.clone();
        if let Json::Object(object) = &mut given {
            object.retain(|name, _| !self.bound.contains_key(name.as_str()));
            if let Action::Operation(_) = self.action {
                operation::restore_names(&self.params, object);
            }
        }
        match &self.action {
            Action::Mcp(_, tool) => mcp_arguments::read(reader.program, tool, &given, &self.bound),
            _ => Ok(reader.arguments(&given, &self.params)?.into_iter().chain(self.bound.clone()).collect()),
        }
    }

    /// Guardrails judge the arguments that the tool will really get, defaults included.
    pub async fn call(&self, cx: &Cx, mut arguments: Record, caller: Caller<'_>) -> Res<Output> {
        if let Action::Flow(key) = &self.action {
            arguments = cx.evaluator().bind(&cx.flow(key)?.signature, arguments, None)?;
        }
        let cx = &policy::admit(cx, &self.subject, &arguments).await?;
        if let Some(mock) = self.mocked(cx, &arguments) {
            return Ok(self.output_of_mock(cx, &mock?));
        }
        Ok(match &self.action {
            Action::Flow(key) => Output::of(&Box::pin(cx.run_flow(key, arguments, None)).await?),
            Action::Agent(agent) => {
                let task = Task::for_subagent(agent, caller.model, field(&arguments, "prompt")?)?;
                Box::pin(run_subagent(cx, task, caller)).await?
            }
            Action::Delegate(task) => Box::pin(delegate(cx, task, field(&arguments, "prompt")?, caller)).await?,
            Action::Memory(tool) => {
                let MemoryOutput { json, text, passages } = Box::pin(tool.call(cx, &arguments)).await?;
                Output { json, text, passages, ..Output::default() }
            }
            Action::Operation(found) => {
                let (value, text) = Box::pin(operation::call(cx, found, &arguments)).await?;
                Output { text, ..Output::of(&value) }
            }
            Action::Database(tool) => Output::of(&Box::pin(tool.call(cx, &arguments)).await?),
            Action::SkillFiles(files) => Output::of(&files.read(&arguments)?),
            Action::Browser(browser) => {
                Output::of(&Value::string(browser.act(cx, &self.subject.name, arguments).await?))
            }
            Action::Mcp(server, tool) => {
                let reply = mcp::call(cx, server, &tool.described.name, arguments).await?;
                let (text, images) = (Some(reply.whole_text()), images::in_blocks(&reply.content));
                Output {
                    json: reply.structured.unwrap_or_else(|| reply.text.into()),
                    text,
                    images,
                    ..Output::default()
                }
            }
        })
    }

    fn output_of_mock(&self, cx: &Cx, mock: &Value) -> Output {
        let Value::Record(fields) = mock else { return Output::of(mock) };
        match (&self.action, field::<&str>(fields, "text")) {
            (Action::Agent(_) | Action::Delegate(_), _) => {
                let warnings: List<&str> = field(fields, "warnings").unwrap_or_default();
                Output::of_agent(cx, fields.get("response").unwrap_or(&Value::Null), warnings.iter())
            }
            (Action::Operation(_), _) => Output::of(fields.get("value").or(fields.get("file")).unwrap_or(mock)),
            (Action::Mcp(..), Ok(text)) if !text.is_empty() => Output::of(&Value::string(text)),
            _ => Output::of(mock),
        }
    }

    /// The mock of the outermost instance that has one, or else the tool's own. A flow's is asked for when it runs.
    fn mocked(&self, cx: &Cx, arguments: &Record) -> Option<Res<Value>> {
        let item = |key: &Key| cx.mocked(|| Target::Item(key.clone()), arguments);
        self.subject.keys[1..].iter().rev().find_map(item).or_else(|| match &self.action {
            Action::Flow(_) | Action::Memory(_) | Action::SkillFiles(_) | Action::Browser(_) => None,
            Action::Operation(found) => cx.mocked(|| operation::target(found), arguments),
            Action::Database(tool) => {
                cx.mocked(|| Target::McpTool(tool.database.key.clone(), tool.operation().into()), arguments)
            }
            Action::Agent(_) | Action::Delegate(_) => item(&self.subject.keys[0]),
            Action::Mcp(server, tool) => {
                cx.mocked(|| Target::McpTool(server.key.clone(), tool.described.name.as_str().into()), arguments)
            }
        })
    }
}

fn prompt_params() -> Vec<Param> {
    vec![param("prompt", Type::String, "The task, with all that is needed to do it.")]
}

async fn run_subagent(cx: &Cx, task: Task<'_>, caller: Caller<'_>) -> Res<Output> {
    let result = Task { files: caller.files, is_tool: true, ..task }.run(cx).await?;
    Ok(Output::of_agent(cx, &Value::String(result.response), result.warnings.iter().map(|warning| &**warning)))
}

/// Runs a copy of an agent that starts afresh and does the work itself. Its guardrails come with the policy.
async fn delegate(cx: &Cx, original: &Task<'_>, prompt: &str, caller: Caller<'_>) -> Res<Output> {
    // A part of a task is no turn of the conversation.
    let boards = original.fields.memory.iter().filter(|memory| &*memory.kind == args::Blackboard::KIND);
    let boards = Vec::from_iter(boards.cloned().map(Value::Resource));
    let fields = args::AgentFields {
        memory: List::new(&boards),
        history: None,
        step: false,
        stream: false,
        mode: args::AgentFieldsMode::Single,
        guardrails: List::default(),
        stop_patterns: List::default(),
        ..original.fields
    };
    run_subagent(cx, Task::new(DELEGATE, fields, original.model, prompt), caller).await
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
        Output { json, files, ..Output::default() }
    }

    /// Its caller is told if the response is not a whole answer.
    fn of_agent<'a>(cx: &Cx, response: &Value, mut warnings: impl Iterator<Item = &'a str>) -> Output {
        let flaw =
            warnings.find(|warning| ModelReply::FLAWS.contains(warning)).filter(|_| !cx.program().edition.is_first());
        let text = flaw.map(|flaw| format!("{}\n\n[{flaw}]", response.as_str().unwrap_or_default()));
        Output { text, ..Output::of(response) }
    }

    pub fn text(&self) -> String {
        self.text.as_deref().or(self.json.as_str()).map_or_else(|| self.json.to_string(), str::to_owned)
    }
}
