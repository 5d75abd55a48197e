//! The tools that an agent is offered: each needs a name of its own, a description, and arguments that a model can give.

use std::collections::BTreeSet;

use flow_grammar::Span;
use flow_ir::{Key, Name, Sort, Type};
use rustc_hash::FxHashSet;

use super::attributes::Attributes;
use super::bind::BoundFields;
use super::resources::find_text;
use super::{Checker, header, standard_header};
use crate::LangItem;
use crate::diagnostic::{Code, Location};
use crate::known::{Known, KnownResource};
use crate::types;

/// What an item adds to the file's check of its guardrails' tool names.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct ToolFacts {
    /// Every name that a guardrail may use for a tool that is declared or connected here.
    pub names: BTreeSet<Name>,
    /// The locked `mcp` and `openapi` resources here, each with its kind, its name and its `prefix`. Their tools may be
    /// thousands, and are listed only for a guardrail.
    pub groups: BTreeSet<(Key, Name, Name, Name)>,
    /// Some tool here cannot be named before the run.
    pub open: bool,
    /// For each guardrail declared here, the tools that it names and where.
    pub named: Vec<(Key, Name, Span)>,
    /// The guardrails that are connected here, with the tools that they name and the connector.
    pub connected: Vec<(Key, Vec<Name>, Span)>,
}

struct OfferedTool {
    name: Name,
    /// The item to document, if the tool has no description.
    undocumented: Option<Key>,
    /// A parameter that a model cannot give and nothing has fixed.
    unbound: Option<Name>,
}

pub(super) fn is_allowed(server: &KnownResource, tool: &str) -> bool {
    match server.fields.field("allow") {
        Known::List(allowed) => allowed.iter().any(|name| name.text().is_none_or(|name| name == tool)),
        _ => true,
    }
}

fn tools_named_by(fields: &Known) -> Vec<Name> {
    let (allowed, blocked, rules) = (fields.field("allowedTools"), fields.field("blockedTools"), fields.field("rules"));
    let in_rules: Vec<Known> = rules.items().unwrap_or_default().iter().map(|rule| rule.field("tool")).collect();
    let listed = [&allowed, &blocked].into_iter().flat_map(|names| names.items().unwrap_or_default());
    listed.chain(&in_rules).filter_map(Known::text).map(Name::from).collect()
}

impl Checker<'_> {
    /// For a built-in kind. What a user's flow does with its tools is checked when it runs.
    pub(super) fn check_tools(&mut self, binding: &BoundFields) {
        let mut offers = Vec::new();
        for bound in &binding.fields {
            let (ty, Some(entry)) = (&binding.header.signature.params[bound.position].ty, bound.entry) else {
                continue;
            };
            match ty.connector_sort() {
                Some(Sort::Tool | Sort::Agent) => {
                    self.note_tools(&bound.known);
                    if matches!(ty.required(), Type::List(_)) && binding.header.key.starts_with("std#") {
                        let before = offers.len();
                        self.offers(&bound.known, &mut offers);
                        self.check_offers(&offers, before, entry.key.span, &binding.known("ai"));
                    }
                }
                Some(Sort::Guardrail) => {
                    let guardrails = bound.known.items().unwrap_or_default().iter().filter_map(Known::resource);
                    self.tools
                        .connected
                        .extend(guardrails.map(|g| (g.key.clone(), tools_named_by(&g.fields), entry.key.span)));
                }
                _ => {}
            }
        }
    }

    fn check_offers(&mut self, offers: &[OfferedTool], first_new: usize, connector: Span, model: &Known) {
        let mut seen: FxHashSet<&Name> = offers[..first_new].iter().map(|offer| &offer.name).collect();
        // A provider's limits hold on its own server only.
        let hosted = model.resource().filter(|model| model.fields.field("baseUrl").is_null() == Some(true));
        let hosted = hosted.map(|model| (&model.kind, &standard_header(self.db, &model.kind).attributes));
        let problem = |code: Code, message: String| code.at(connector, message);
        for OfferedTool { name, undocumented, unbound } in &offers[first_new..] {
            if !seen.insert(name) {
                let help = "Connect it once. To tell the tools of two MCP servers apart, give one a `prefix`.";
                self.report(problem(Code::DuplicateTool, format!("two of these tools are named `{name}`")).help(help));
                continue;
            }
            if let Some(item) = undocumented {
                let missing = problem(Code::UndocumentedTool, format!("the tool `{name}` has no description"));
                let missing = missing.related(Location::Item(item.clone(), None), "write a `///` comment above this");
                self.report(missing.help("A model chooses a tool by its description."));
            }
            if let Some(param) = unbound {
                let help = format!(
                    "Fix it first: `resource bound: toolInstance {{ tool <- {name}, with: {{ {param}: … }} }}`."
                );
                self.report(
                    problem(Code::InvalidConfig, format!("a model cannot supply `{param}` of the tool `{name}`"))
                        .help(help),
                );
            }
            if let Some((kind, &Attributes { max_tool_name: Some(most), .. })) = hosted
                && name.len() > most
                && flow_grammar::is_name(name)
            {
                let message = format!("`{kind}` refuses a tool name of more than {most} characters: `{name}`");
                self.report(problem(Code::InvalidConfig, message));
            }
        }
        if let Some((kind, &Attributes { max_tools: Some(most), .. })) = hosted
            && offers.len() > most
        {
            let message = format!("`{kind}` takes at most {most} tools, and these are {}", offers.len());
            self.report(
                problem(Code::InvalidConfig, message)
                    .help("Narrow an `mcp` or an `openapi` with `allow`, or split them among subagents."),
            );
        }
    }

    /// Adds the tools that are known by name.
    fn offers(&self, known: &Known, found: &mut Vec<OfferedTool>) {
        let plain = |name: String| OfferedTool { name: name.into(), undocumented: None, unbound: None };
        let prefix_of = |server: &KnownResource| match server.fields.field("prefix") {
            prefix if prefix.is_null() == Some(true) => Some(String::new()),
            prefix => prefix.text().map(str::to_owned),
        };
        match known {
            Known::List(tools) => tools.iter().for_each(|tool| self.offers(tool, found)),
            Known::Flow(key) => found.push(self.flow_offer(key, &[])),
            Known::McpTool(server, name) => {
                found.extend(prefix_of(server).map(|prefix| plain(format!("{prefix}{name}"))))
            }
            Known::Resource(database) if database.dialect().is_some() => {
                found.extend(super::sql::TOOLS.map(|tool| plain(format!("{}_{tool}", database.name))));
            }
            Known::Resource(resource) => match resource.lang() {
                Some(LangItem::Toolset) => self.offers(&resource.fields.field("tools"), found),
                Some(LangItem::Mcp | LangItem::Openapi) => {
                    let Some(prefix) = prefix_of(resource) else { return };
                    let allow = resource.fields.field("allow");
                    let names: Vec<&str> = match (&allow, self.locked(resource)) {
                        (Known::List(allowed), _) => allowed.iter().filter_map(Known::text).collect(),
                        (_, Some(locked)) if allow.is_null() == Some(true) => locked.names(),
                        _ => Vec::new(),
                    };
                    found.extend(BTreeSet::from_iter(names).into_iter().map(|name| plain(format!("{prefix}{name}"))));
                }
                Some(LangItem::ToolInstance) => found.push(self.instance_offer(resource)),
                _ => found.push(OfferedTool {
                    undocumented: (!resource.documented).then(|| resource.key.clone()),
                    ..plain(resource.name.to_string())
                }),
            },
            _ => {}
        }
    }

    /// `fixed` holds the `with` of each `toolInstance` around the flow.
    fn flow_offer(&self, key: &Key, fixed: &[Known]) -> OfferedTool {
        let signature = &header(self.db, self.item_at(key)).signature;
        let is_private = |ty: &Type| types::holds(self.db, ty, |part| matches!(part, Type::Secret | Type::Resource(_)));
        let mut unbound = signature.params.iter().filter(|param| param.default.is_none() && is_private(&param.ty));
        let unbound = unbound.find(|param| fixed.iter().all(|with| with.field(&param.name).is_null() == Some(true)));
        let undocumented = signature.doc.is_none().then(|| key.clone());
        OfferedTool { name: signature.name.clone(), undocumented, unbound: unbound.map(|param| param.name.clone()) }
    }

    fn instance_offer(&self, instance: &KnownResource) -> OfferedTool {
        let is_described = |r: &KnownResource| r.documented || r.fields.field("description").is_null() != Some(true);
        let (mut described, mut fixed) = (is_described(instance), vec![instance.fields.field("with")]);
        let mut tool = instance.fields.field("tool");
        while let Some(inner) = tool.resource().cloned() {
            described |= is_described(&inner);
            fixed.push(inner.fields.field("with"));
            tool = inner.fields.field("tool");
        }
        let inner = if let Known::Flow(key) = &tool { Some(self.flow_offer(key, &fixed)) } else { None };
        let (undocumented, unbound) = inner.map(|inner| (inner.undocumented, inner.unbound)).unwrap_or_default();
        OfferedTool { name: instance.name.clone(), undocumented: undocumented.filter(|_| !described), unbound }
    }

    /// Records the names that guardrails may use for these tools.
    pub(super) fn note_tools(&mut self, known: &Known) {
        match known {
            Known::List(tools) => tools.iter().for_each(|tool| self.note_tools(tool)),
            Known::Flow(key) => drop(self.tools.names.insert(flow_ir::key_name(key).into())),
            Known::McpTool(server, _) => self.note_tools(&Known::Resource(server.clone())),
            Known::Resource(resource) if resource.is_lockable() => {
                let prefix = resource.fields.field("prefix");
                self.tools.open |=
                    self.locked(resource).is_none() || prefix.text().is_none() && prefix.is_null() != Some(true);
                let KnownResource { key, kind, name, .. } = &**resource;
                self.tools.groups.insert((
                    key.clone(),
                    kind.clone(),
                    name.clone(),
                    prefix.text().unwrap_or_default().into(),
                ));
                self.tools.names.insert(resource.name.clone());
            }
            Known::Resource(resource)
                if matches!(resource.lang(), Some(LangItem::Toolset | LangItem::ToolInstance | LangItem::Subagent)) =>
            {
                self.tools.names.insert(resource.name.clone());
                ["tool", "tools"].into_iter().for_each(|field| self.note_tools(&resource.fields.field(field)));
            }
            Known::Resource(database) if database.dialect().is_some() => {
                let spellings = ["", &format!("{}_", database.name), &format!("{}.", database.name)];
                let names = super::sql::TOOLS.map(|tool| spellings.map(|start| Name::from(format!("{start}{tool}"))));
                self.tools.names.extend(names.into_iter().flatten().chain([database.name.clone()]));
            }
            Known::Resource(_) | Known::Value(_) => {}
            _ => self.tools.open = true,
        }
    }

    pub(super) fn check_guardrail(&mut self, key: &Key, binding: &BoundFields) {
        for field in ["allowedTools", "blockedTools", "rules"] {
            let Some((known, entry)) = binding.written(field) else { continue };
            let names = tools_named_by(&Known::Record([(field.into(), known.clone())].into()));
            self.tools
                .named
                .extend(names.into_iter().map(|name| (key.clone(), name.clone(), find_text(&entry.value, &name).span)));
            for rule in known.items().unwrap_or_default().iter().filter(|_| field == "rules") {
                let pattern = rule.field("argumentsMatch");
                self.check_regex(&pattern, find_text(&entry.value, pattern.text().unwrap_or_default()));
            }
        }
    }
}
