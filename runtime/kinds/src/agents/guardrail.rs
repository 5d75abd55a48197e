//! One guardrail, and the calls that it judges.

use flow_ir::{LockedTool, Signature};
use regex::Regex;

use super::openapi::Operation;
use crate::args::GuardrailDestructive as Destructive;
use crate::declared::*;

/// What is being called, whichever way the call was reached.
#[derive(Clone, Default)]
pub(super) struct Subject {
    /// What its caller knows it as.
    pub name: String,
    /// Every name by which a guardrail may mean it, but those of toolsets.
    pub names: Vec<String>,
    /// Of its own resource, and of each `toolInstance` around that.
    pub keys: Vec<Key>,
    /// The server's name for it, if it is an MCP tool or an operation.
    pub mcp_tool: Option<Name>,
    pub destructive: bool,
    /// Its author says that it is destructive. An MCP tool with no hints is only taken to be.
    pub marked: bool,
    /// It is a step of something else, so `allowedTools` need not list it unless an agent also has it as a tool.
    pub is_helper: bool,
}

impl Subject {
    fn new(key: &Key, name: &str) -> Subject {
        Subject { name: name.to_owned(), names: vec![name.to_owned()], keys: vec![key.clone()], ..Subject::default() }
    }

    pub fn flow(key: &Key, signature: &Signature) -> Subject {
        Subject {
            destructive: signature.destructive,
            marked: signature.destructive,
            ..Subject::new(key, &signature.name)
        }
    }

    pub fn agent(agent: &Resource) -> Subject {
        Subject::new(&agent.key, &agent.name)
    }

    /// A tool that an agent adds by itself, under `name`.
    pub fn built_in(kind: &str, name: &str) -> Subject {
        Subject { name: name.to_owned(), ..Subject::new(&format!("std#{kind}").into(), kind) }
    }

    pub fn mcp(server: &Resource, tool: &LockedTool) -> Res<Subject> {
        let prefix = args::Mcp::read(&server.fields)?.prefix.unwrap_or_default();
        let (destructive, marked) = (tool.destructive, tool.marked_destructive);
        Ok(Subject { destructive, marked, ..Subject::of_server(server, prefix, &tool.name) })
    }

    /// A `POST` may do anything, as an MCP tool with no hints may.
    pub fn operation(operation: &Operation) -> Res<Subject> {
        let prefix = args::Openapi::read(&operation.service.fields)?.prefix.unwrap_or_default();
        let (destructive, marked) = (!operation.is_read_only(), operation.is_destructive());
        Ok(Subject { destructive, marked, ..Subject::of_server(&operation.service, prefix, &operation.name) })
    }

    pub fn of_server(server: &Resource, prefix: &str, name: &str) -> Subject {
        let mut subject = Subject::new(&server.key, &format!("{prefix}{name}"));
        subject.names.extend([name.to_owned(), server.name.to_string(), format!("{}.{name}", server.name)]);
        Subject { mcp_tool: Some(name.into()), ..subject }
    }

    pub fn wrap_in(&mut self, instance: &Resource) {
        self.name = instance.name.to_string();
        self.names.push(self.name.clone());
        self.keys.push(instance.key.clone());
    }

    /// Whether `resource` is this, or is its server.
    pub fn comes_from(&self, resource: &Resource) -> bool {
        self.keys.contains(&resource.key)
            && (&*resource.kind != Resource::MCP_TOOL || self.mcp_tool.as_ref() == Some(&resource.name))
    }
}

pub(super) struct Guardrail {
    pub resource: Arc<Resource>,
    rules: Vec<Rule>,
}

/// A rule that blocks calls. One with only a `text` is just an instruction.
struct Rule {
    text: String,
    tool: Option<String>,
    arguments: Option<Regex>,
}

impl Guardrail {
    pub fn new(resource: &Arc<Resource>) -> Res<Guardrail> {
        let mut rules = Vec::new();
        for rule in args::Guardrail::read(&resource.fields)?.rules {
            let arguments = rule.arguments_match.map(Regex::new).transpose().map_err(|error| {
                FlowError::configuration(format!("an `argumentsMatch` of `{}` is not a regex: {error}", resource.name))
            })?;
            let tool = rule.tool.map(str::to_owned);
            if tool.is_some() || arguments.is_some() {
                rules.push(Rule { text: rule.text.to_owned(), tool, arguments });
            }
        }
        Ok(Guardrail { resource: resource.clone(), rules })
    }

    pub fn fields(&self) -> args::Guardrail<'_> {
        args::Guardrail::read(&self.resource.fields).expect("`new` has read them")
    }

    /// Why the call may not be made. `arguments` is compact JSON.
    pub fn block_reason(&self, subject: &Subject, arguments: &str) -> Option<String> {
        let fields = self.fields();
        let means_it = |name: &str| subject.names.iter().any(|own| own == name);
        let breaks = |rule: &&Rule| {
            rule.tool.as_deref().is_none_or(means_it)
                && rule.arguments.as_ref().is_none_or(|pattern| pattern.is_match(arguments))
        };
        let reason = if fields.blocked_tools.is_some_and(|blocked| blocked.iter().any(means_it)) {
            "it is in `blockedTools`".to_owned()
        } else if !subject.is_helper && fields.allowed_tools.is_some_and(|allowed| !allowed.iter().any(means_it)) {
            "it is not in `allowedTools`".to_owned()
        } else if subject.destructive && fields.destructive == Some(Destructive::Deny) {
            "it is destructive".to_owned()
        } else {
            format!("it breaks the rule: {}", self.rules.iter().find(breaks)?.text)
        };
        Some(format!("The guardrail `{}` blocked `{}`, because {reason}", self.resource.name, subject.name))
    }

    /// The texts for the system prompt.
    pub fn injected(&self) -> impl Iterator<Item = &str> {
        let fields = self.fields();
        fields.rules.iter().filter(move |_| fields.inject_rules).map(|rule| rule.text)
    }
}
