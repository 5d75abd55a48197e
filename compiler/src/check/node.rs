//! One node: when it runs, what it does, and what it gives.

use flow_grammar::Span;
use flow_grammar::ast::{self, Entry, Ident};
use flow_ir::{Action, Arguments, Edge, Expr, Name, Node, Source, Type};
use indexmap::IndexSet;

use super::bind::Given;
use super::coerce::{Wanted, Why};
use super::data::Data;
use super::edges::{Ports, Switch};
use super::graph::Frame;
use super::kinds::Callee;
use super::output::Output;
use super::variables::Variable;
use super::wiring::Wiring;
use super::{Checker, Header, Outline, standard_header};
use crate::LangItem;
use crate::diagnostic::Code;
use crate::logic::Condition;
use crate::resolve::mentions::is_inside;
use crate::types::{self, Class};

/// What later nodes need to know of one that has been checked.
pub(super) struct NodeFacts {
    pub result: Type,
    pub runs: Condition,
    pub succeeds: Condition,
    pub fails: Condition,
    /// A mistake hides when it runs, so it counts as present everywhere and is checked as if nothing were absent.
    pub doubtful: bool,
    pub ports: Ports,
    pub data: Data,
    pub when: Option<Span>,
    pub edges: Vec<(Vec<(Source, Span)>, Condition)>,
}

impl NodeFacts {
    pub fn may_run(&self) -> Condition {
        if self.doubtful { Condition::ALWAYS } else { self.runs }
    }
}

struct Work {
    action: Action,
    result: Type,
    ports: Ports,
    timeout: Option<Expr>,
    keeps_file: bool,
    keeps_links: bool,
    body: Vec<Outline>,
}

impl Work {
    fn new(action: Action, result: Type) -> Work {
        Work {
            action,
            result,
            ports: Ports::Plain,
            timeout: None,
            keeps_file: false,
            keeps_links: false,
            body: Vec::new(),
        }
    }

    fn broken() -> Work {
        Work { ports: Ports::Unknown, ..Work::new(Action::Switch { on: Expr::NULL }, Type::Any) }
    }
}

/// Whether the key is one that every node takes.
pub(super) fn is_option(key: &Ident) -> bool {
    !key.quoted && matches!(&*key.text, "when" | "retry" | "timeout" | "tokenBudget" | "costLimitUsd")
}

fn take(arguments: &mut Arguments, name: &str) -> Option<Expr> {
    arguments.iter().position(|(key, _)| **key == *name).map(|position| arguments.remove(position).1)
}

fn take_entry<'a>(entries: &mut Vec<&'a Entry>, key: &str) -> Option<&'a Entry> {
    entries.iter().position(|entry| *entry.key.text == *key).map(|position| entries.remove(position))
}

impl<'a> Checker<'a> {
    pub(super) fn node(&mut self, index: usize, wiring: &Wiring, waits_for: Vec<u32>) -> (Node, Outline) {
        let level = self.frames.len() - 1;
        let syntax = self.node_syntax(level, index);
        self.frames[level].current = Some(index);
        let arrival = self.arrival(index, wiring);
        let written: Vec<&Entry> = match &syntax.action {
            ast::Action::Call(call) => call.fields.entries().collect(),
            ast::Action::For { body, .. } | ast::Action::Loop { body, .. } => {
                body.entries.iter().filter(|e| !is_inside(e)).collect()
            }
        };
        let (options, fields): (Vec<&Entry>, Vec<&Entry>) =
            written.into_iter().partition(|entry| is_option(&entry.key));
        let (mut options, fields) = (self.distinct(options.into_iter()), self.distinct(fields.into_iter()));

        let outer = self.context;
        self.context = if arrival.doubtful { Condition::NEVER } else { arrival.fired };
        self.site.data = Some(arrival.data);
        let mut doubtful = arrival.doubtful;
        let guard = take_entry(&mut options, "when");
        let when = guard.map(|entry| {
            if entry.connects {
                self.report(super::bind::wrong_separator(entry));
            }
            let reported = self.diagnostics.len();
            let (expr, truth) = self.condition(&entry.value);
            doubtful |= expr == Expr::NULL || self.has_error_since(reported);
            self.context = if doubtful { Condition::NEVER } else { self.logic.and(self.context, truth) };
            expr
        });
        let runs = self.context;
        let mut options =
            if options.is_empty() { Vec::new() } else { self.options("EveryNode", &syntax.name, options, true) };
        let work = flow_ir::with_stack(|| self.work(syntax, index, fields));
        let data = self.site.data.take().unwrap_or(Data::Unknown);
        self.context = outer;
        if doubtful || matches!(work.ports, Ports::Unknown) {
            self.note_unchecked(syntax.name.span);
        }

        let handled = wiring.handled[index];
        let works = if handled { self.logic.fresh() } else { Condition::ALWAYS };
        let (succeeds, fails) = (self.logic.and(runs, works), self.logic.and(runs, !works));
        let edge = |(sources, _): &(Vec<(Source, Span)>, _)| Edge(sources.iter().map(|(it, _)| it.clone()).collect());
        let node = Node {
            name: syntax.name.text.clone(),
            action: work.action,
            edges: arrival.edges.iter().map(edge).collect(),
            waits_for,
            handled,
            when,
            retry: take(&mut options, "retry"),
            timeout: take(&mut options, "timeout").or(work.timeout),
            token_budget: take(&mut options, "tokenBudget"),
            cost_limit_usd: take(&mut options, "costLimitUsd"),
            keeps_file: work.keeps_file,
            keeps_links: work.keeps_links,
        };
        let Work { result, ports, body, .. } = work;
        let outline = Outline { result: result.clone(), ports: ports.names().to_vec(), body };
        let (when, edges) = (guard.map(|entry| entry.value.span), arrival.edges);
        let facts = NodeFacts { result, runs, succeeds, fails, doubtful, ports, data, when, edges };
        self.frames[level].nodes[index] = Some(facts);
        (node, outline)
    }

    /// Binds entries to a group of fields in the standard library.
    fn options(&mut self, group: &str, name: &'a Ident, entries: Vec<&'a Entry>, partial: bool) -> Arguments {
        let header = standard_header(self.db, group);
        let given = Given { partial, on_node: true, ..Given::new(header, name, entries, None) };
        let mut arguments = self.bind(given).into_arguments();
        let defaults = header.signature.params.iter().filter(|_| group != "EveryNode");
        arguments.extend(defaults.filter_map(|param| Some((param.name.clone(), param.default.clone()?))));
        arguments
    }

    fn work(&mut self, syntax: &'a ast::Node, index: usize, fields: Vec<&'a Entry>) -> Work {
        let name = &syntax.name;
        match &syntax.action {
            ast::Action::Call(call) => self.call_kind(name, index, call, fields),
            ast::Action::For { binder, list, body } => {
                let (list, variables) = self.walked(binder, list);
                let concurrency = take(&mut self.options("ForOptions", name, fields, body.broken), "concurrency")
                    .unwrap_or(Expr::NULL);
                let frame = Frame::of_item(&name.text, variables, self.value_ids.fresh());
                let lowered = self.graph(frame, body, name, Output::Inferred);
                let action = Action::For { list, concurrency, body: lowered.graph };
                Work { body: lowered.outline, ..Work::new(action, Type::list(lowered.output)) }
            }
            ast::Action::Loop { state, ty: written, initial: first, body } => {
                let (initial, ty) = self.annotated(written.as_ref(), first);
                let (ty, why) = match written {
                    Some(written) => (self.storable(ty, written.span), Why::Written(written.span)),
                    None => {
                        let ty = self.state_type(super::loop_state::Loop { name, state, body }, &ty);
                        (self.storable(ty, first.span), Why::State(first.span))
                    }
                };
                let mut options = self.options("LoopOptions", name, fields, body.broken);
                let mut option = |name| take(&mut options, name).unwrap_or(Expr::NULL);
                let frame =
                    Frame::of_item(&name.text, vec![Variable::whole(state, ty.clone())], self.value_ids.fresh());
                let lowered = self.graph(frame, body, name, Output::State(Wanted::new(&ty, why)));
                let on_max = body.entries.iter().find(|entry| &*entry.key.text == "onMax");
                if let Some(entry) = on_max.filter(|_| lowered.until.is_none() && !body.broken) {
                    let problem = Code::InvalidConfig.at(entry.key.span, "`onMax` has no effect without `until`");
                    self.report(problem.help("A loop with no `until` makes `max` passes and gives the last state."));
                }
                let action = Action::Loop {
                    initial,
                    max: option("max"),
                    on_max: option("onMax"),
                    until: lowered.until,
                    body: lowered.graph,
                };
                Work { body: lowered.outline, ..Work::new(action, ty) }
            }
        }
    }

    fn call_kind(&mut self, name: &'a Ident, index: usize, call: &'a ast::Call, mut entries: Vec<&'a Entry>) -> Work {
        let Some(callee) = self.callee(&call.path) else {
            self.check_unbound(&entries);
            return Work::broken();
        };
        let (header, inherited): (&Header, _) = match &callee {
            Callee::Kind(header) | Callee::Flow(header) => (header, None),
            Callee::Operation(header, _, inherited) => (header, inherited.clone()),
            Callee::McpTool(header, _) => (header, None),
        };
        self.note_kind(&call.path, header);
        let mut type_argument = self.type_argument(call, header).or(inherited);
        let lang = header.attributes.lang;
        let is_switch = lang == Some(LangItem::Switch);
        let on = if is_switch { take_entry(&mut entries, "on") } else { None };
        let statements = match &callee {
            Callee::Operation(_, database, _) if lang == Some(LangItem::Sql) => {
                take_entry(&mut entries, super::sql::SQL)
                    .map(|entry| self.statements(entry, call, (header, database), &mut type_argument))
            }
            _ => None,
        };
        let partial = on.is_some() || statements.is_some();
        let given = Given::new(header, name, entries, Some(&call.fields));
        let binding = self.bind(Given { type_argument: type_argument.as_ref(), partial, on_node: true, ..given });
        if is_switch {
            return on.map_or_else(Work::broken, |on| self.switch(on));
        }
        self.check_tools(&binding);
        if let Some((_, entry)) = binding
            .written("step")
            .filter(|(step, _)| step.truth() == Some(true) && type_argument.is_some() && lang == Some(LangItem::Agent))
        {
            let problem = Code::InvalidConfig.at(entry.key.span, "a stepping agent cannot promise a typed `value`");
            self.report(problem.help("One round may end in tool calls. Leave out `<T>`, or `step`."));
        }
        if lang == Some(LangItem::Sql) {
            self.refuse_bound_sql(&binding, name.span);
        }
        let mut arguments = binding.into_arguments();
        arguments.splice(..0, statements.unwrap_or_default());
        let signature = &header.signature;
        let mut result = if header.generic {
            signature.result.instantiate(type_argument.as_ref())
        } else {
            signature.result.clone()
        };
        let is_http = lang == Some(LangItem::Http);
        let keeps_file = is_http && self.keep_if_read(&name.text, super::downloads::FILE, &mut result);
        let keeps_links = is_http && self.keep_if_read(&name.text, super::downloads::LINKS, &mut result);
        let ports = signature.port_field.as_ref().map_or(Ports::Plain, |field| self.field_ports(index, &result, field));
        let (kind, timeout) = (signature.name.clone(), header.attributes.timeout.clone());
        let action = match &callee {
            Callee::Kind(_) => Action::Builtin { kind, type_argument, arguments },
            Callee::Flow(header) => Action::Flow { flow: header.key.clone(), type_argument, arguments },
            Callee::Operation(_, receiver, _) => {
                arguments.insert(0, ("self".into(), receiver.clone()));
                Action::Builtin { kind, type_argument, arguments }
            }
            Callee::McpTool(header, server) => {
                arguments.extend(self.further_arguments(header, &call.fields));
                Action::McpCall { server: server.clone(), tool: kind, arguments, result: result.clone() }
            }
        };
        Work { ports, timeout, keeps_file, keeps_links, ..Work::new(action, result) }
    }

    /// The ports of a kind that takes the one named by a field of its result.
    fn field_ports(&mut self, index: usize, result: &Type, field: &Name) -> Ports {
        let ty = super::access::field_type(self.db, result, field).unwrap_or(Type::Any);
        let Some(names) = types::choices(self.db, &ty) else { return Ports::Unknown };
        let node = self.value_id(&Expr::Node(self.node_ref(self.frames.len() - 1, index)));
        let value_id = self.value_ids.field(node, field);
        Ports::Named { taken: self.cases(value_id, &names), names, switch: None }
    }

    fn switch(&mut self, entry: &'a Entry) -> Work {
        if entry.connects {
            self.report(super::bind::wrong_separator(entry));
        }
        let reported = self.diagnostics.len();
        let on = self.infer(&entry.value);
        self.demand(&on, &entry.value, false);
        let on = self.without_secret(on, &entry.value);
        let ports = match (types::class(self.db, &on.ty), types::choices(self.db, &on.ty)) {
            (Class::Bool, _) => {
                let truth = self.truth(&on);
                Ports::Named {
                    names: vec!["true".into(), "false".into()],
                    taken: vec![truth, !truth],
                    switch: Some(Switch::OnBool),
                }
            }
            (_, Some(mut names)) => {
                let value_id = self.value_id(&on.expr);
                let mut taken = self.cases(value_id, &names);
                // A case that narrowing has ruled out keeps its port, which needs no edge.
                if !self.narrowing.wider.is_empty() {
                    let wider = types::choices(self.db, &self.unnarrowed(&on.ty)).unwrap_or_default();
                    names = IndexSet::<Name>::from_iter(names.into_iter().chain(wider)).into_iter().collect();
                    taken.resize(names.len(), Condition::NEVER);
                }
                Ports::Named { taken, names, switch: Some(Switch::OnChoices) }
            }
            (Class::Vague(_), _) if on.is_error() || self.has_error_since(reported) => Ports::Unknown,
            _ => {
                let message = format!(
                    "a `switch` takes a `bool` or a union of string literals, but this is {}",
                    types::shown(&on.ty)
                );
                let help =
                    "Compare it, or give it a type such as `\"routine\" | \"urgent\"`, so that each case has a port.";
                self.report(Code::TypeMismatch.at(entry.value.span, message).help(help));
                Ports::Unknown
            }
        };
        Work { ports, ..Work::new(Action::Switch { on: on.expr }, Type::record([])) }
    }
}
