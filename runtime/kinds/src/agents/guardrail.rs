//! One guardrail, and the calls that it judges.

use std::sync::Arc;

use flow_ir::{Key, LockedTool, Name, Resource, Signature};
use flow_protocol::FlowError;
use regex::Regex;

use crate::Res;
use crate::model::Fields;

/// What is being called, whichever way the call was reached.
#[derive(Clone)]
pub(super) struct Subject {
    /// What its caller knows it as.
    pub name: String,
    /// Every name by which a guardrail may mean it, but those of toolsets.
    pub names: Vec<String>,
    /// Of its own resource, and of each `toolInstance` around that.
    pub keys: Vec<Key>,
    /// The server's name for it, if it is an MCP tool.
    pub mcp_tool: Option<Name>,
    pub destructive: bool,
    /// Its author says that it is destructive. An MCP tool with no hints is only taken to be.
    pub marked: bool,
    /// It is a step of something else, so `allowedTools` need not list it unless an agent also has it as a tool.
    pub is_helper: bool,
}

impl Subject {
    fn new(key: &Key, name: &str) -> Subject {
        let (names, keys) = (vec![name.to_owned()], vec![key.clone()]);
        Subject {
            name: name.to_owned(),
            names,
            keys,
            mcp_tool: None,
            destructive: false,
            marked: false,
            is_helper: false,
        }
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

    pub fn mcp(server: &Resource, tool: &LockedTool) -> Subject {
        let mut subject = Subject::new(&server.key, &(Fields(&server.fields).string("prefix") + &tool.name));
        subject.names.extend([tool.name.clone(), server.name.to_string(), format!("{}.{}", server.name, tool.name)]);
        let (destructive, marked) = (tool.destructive, tool.marked_destructive);
        Subject { mcp_tool: Some(tool.name.as_str().into()), destructive, marked, ..subject }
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
        for rule in Fields(&resource.fields).records("rules") {
            let arguments = rule.text("argumentsMatch").map(Regex::new).transpose().map_err(|error| {
                FlowError::configuration(format!("an `argumentsMatch` of `{}` is not a regex: {error}", resource.name))
            })?;
            let tool = rule.text("tool").map(str::to_owned);
            if tool.is_some() || arguments.is_some() {
                rules.push(Rule { text: rule.string("text"), tool, arguments });
            }
        }
        Ok(Guardrail { resource: resource.clone(), rules })
    }

    pub fn fields(&self) -> Fields<'_> {
        Fields(&self.resource.fields)
    }

    /// Why the call may not be made. `arguments` is compact JSON.
    pub fn objection(&self, subject: &Subject, arguments: &str) -> Option<String> {
        let fields = self.fields();
        let means_it = |name: &str| subject.names.iter().any(|own| own == name);
        let lists_it = |list| fields.list(list).iter().filter_map(|name| name.as_str()).any(means_it);
        let breaks = |rule: &&Rule| {
            rule.tool.as_deref().is_none_or(means_it)
                && rule.arguments.as_ref().is_none_or(|pattern| pattern.is_match(arguments))
        };
        let reason = if lists_it("blockedTools") {
            "it is in `blockedTools`".to_owned()
        } else if !fields.get("allowedTools").is_null() && !subject.is_helper && !lists_it("allowedTools") {
            "it is not in `allowedTools`".to_owned()
        } else if subject.destructive && self.destructive() == Some("deny") {
            "it is destructive".to_owned()
        } else {
            format!("it breaks the rule: {}", self.rules.iter().find(breaks)?.text)
        };
        Some(format!("The guardrail `{}` blocked `{}`, because {reason}", self.resource.name, subject.name))
    }

    pub fn destructive(&self) -> Option<&str> {
        self.fields().text("destructive")
    }

    /// The texts for the system prompt.
    pub fn injected(&self) -> impl Iterator<Item = &str> {
        let fields = self.fields();
        fields.records("rules").filter(move |_| fields.flag("injectRules")).filter_map(|rule| rule.text("text"))
    }
}
