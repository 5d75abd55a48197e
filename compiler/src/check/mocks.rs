//! What a `mock` or a `callsOf` names, and the value of a mock.

use flow_grammar::ast::{self, Ident};
use flow_ir::{Action, Expr, Field, Graph, Key, Mock, Name, Port, RecordItem, Sort, Target, Type, Value};

use super::coerce::{Wanted, Why};
use super::test_block::Part;
use super::{Checker, Header, Lowered, Outline, checked, header, standard_header, summary};
use crate::LangItem;
use crate::diagnostic::Code;
use crate::known::{self, Known};
use crate::resolve::{self, Binding, Role};
use crate::{stdlib, types};

pub(super) struct Found {
    pub target: Target,
    /// A record of what one call is given.
    pub inputs: Type,
    result: Type,
    pub ports: Vec<Name>,
    /// The field of the result that names the port.
    port_field: Option<Name>,
}

fn inputs_of(header: &Header, argument: Option<&Type>) -> Type {
    let field = |param: &flow_ir::Param| Field::new(param.name.clone(), param.ty.instantiate_param(argument));
    Type::record(header.signature.params.iter().map(field))
}

impl Found {
    fn new(target: Target, inputs: Type, result: Type) -> Found {
        Found { target, inputs, result, ports: Vec::new(), port_field: None }
    }
}

impl<'a> Checker<'a> {
    /// What the start of `path` names, and the rest of the path.
    pub(super) fn target<'p>(&mut self, path: &'p [Ident]) -> Option<(Found, &'p [Ident])> {
        self.note_target(path);
        let test = self.test.as_ref()?;
        let (flow, outline) = (test.flow?, test.outline);
        let (first, rest) = path.split_first().filter(|_| !path.iter().any(Ident::is_missing))?;
        if let Some(found) = self.node_target(&flow.graph, outline, path, Vec::new()) {
            return Some(found);
        }
        let local = |graph: &Graph| {
            graph.lets.iter().find(|value| matches!(value, Expr::Resource(r) if r.name == first.text)).cloned()
        };
        let known = match (local(&flow.graph), resolve::lookup(self.db, self.file, &first.text)) {
            (Some(resource), _) => known::evaluate(self.db, &resource, &|leaf| self.known_constant(leaf)),
            (_, Some(Binding::Item(Role::Flow, key))) => Known::Flow(key),
            (_, Some(Binding::Item(Role::Resource | Role::Constant, key))) => {
                summary(self.db, self.item_at(&key)).known.clone()
            }
            (_, Some(Binding::Broken)) => return None,
            _ if self.may_be_unread(&first.text) => return None,
            _ => {
                let items = resolve::candidates(self.db, self.file, &[Role::Resource, Role::Flow]);
                let choices: Vec<&str> = flow.graph.nodes.iter().map(|node| &*node.name).chain(items).collect();
                let unknown =
                    Code::UnknownName.at(first.span, format!("there is no node, tool or model named `{}`", first.text));
                self.report(unknown.suggest(&first.text, &choices, "There are"));
                return None;
            }
        };
        match (known, rest.split_first()) {
            (Known::Resource(server), Some((tool, rest))) if server.is_lockable() => {
                if self.locked(&server).is_some() || server.is(LangItem::Openapi) {
                    self.locked_callee(&server, tool, Code::UnknownName)?;
                }
                Some((self.item_target(&Known::McpTool(server, tool.text.clone()))?, rest))
            }
            (Known::Resource(database), Some((operation, rest))) if database.dialect().is_some() => {
                Some((self.database_target(&database.key, operation)?, rest))
            }
            (Known::Flow(ref key), _) if let Some(found) = self.node_in_flow(key, rest) => Some(found),
            (Known::Nothing, _) => None,
            (known, _) => {
                let found = self.item_target(&known);
                if found.is_none() {
                    let problem = Code::TypeMismatch.at(first.span, format!("`{}` is never called itself", first.text));
                    self.report(problem.help(
                        "Name a node, a model, a flow, a subagent, or one tool of a server as in `files.read_file`.",
                    ));
                }
                Some((found?, rest))
            }
        }
    }

    /// For nodes and for agents' calls. The rows of a mock are fitted to each node's own type.
    fn database_target(&mut self, database: &Key, operation: &Ident) -> Option<Found> {
        let rows = Field::new("rows", Type::list(Type::Json));
        let result = match &*operation.text {
            "query" => Type::record([rows]),
            "execute" => Type::record([Field::new("count", Type::INT), rows]),
            "schema" => Type::String,
            other => {
                let unknown = Code::UnknownName.at(operation.span, format!("a database has no operation `{other}`"));
                self.report(unknown.suggest(other, &super::sql::MOCKED, "It has"));
                return None;
            }
        };
        let target = Target::McpTool(database.clone(), operation.text.clone());
        Some(Found::new(target, Type::Map(Type::Json.into()), result))
    }

    /// An expression of the tested flow may read its `let` values, which are not in the test's scope.
    fn known_constant(&self, expr: &Expr) -> Known {
        if let Expr::Constant(_) = expr { self.known(expr) } else { Known::Nothing }
    }

    /// A node of the flow `key`, wherever that is called.
    fn node_in_flow<'p>(&self, key: &Key, path: &'p [Ident]) -> Option<(Found, &'p [Ident])> {
        // `refund.error` is the flow's own failure, also if it has a node of that name.
        if matches!(path, [port] if !port.quoted && &*port.text == "error") {
            return None;
        }
        let super::Checked { lowered: Lowered::Flow(flow), outline, .. } = checked(self.db, self.item_at(key)) else {
            return None;
        };
        let (found, rest) = self.node_target(&flow.graph, outline, path, Vec::new())?;
        let names = path[..path.len() - rest.len()].iter().map(|name| name.text.clone()).collect();
        Some((Found { target: Target::NodeIn(key.clone(), names), ..found }, rest))
    }

    fn node_target<'p>(
        &self,
        graph: &Graph,
        outline: &[Outline],
        path: &'p [Ident],
        mut names: Vec<Name>,
    ) -> Option<(Found, &'p [Ident])> {
        let (first, rest) = path.split_first()?;
        let (node, outline) = graph.nodes.iter().zip(outline).find(|(node, _)| node.name == first.text)?;
        names.push(first.text.clone());
        let inside = match &node.action {
            Action::For { body, .. } | Action::Loop { body, .. } => Some((body, &*outline.body)),
            Action::Flow { flow, .. } if !rest.is_empty() => match checked(self.db, self.item_at(flow)) {
                super::Checked { lowered: Lowered::Flow(flow), outline, .. } => Some((&flow.graph, &**outline)),
                _ => None,
            },
            _ => None,
        };
        if let Some(deeper) = inside.and_then(|(graph, outline)| self.node_target(graph, outline, rest, names.clone()))
        {
            return Some(deeper);
        }
        let (inputs, port_field) = match &node.action {
            Action::Builtin { kind, type_argument, .. } => {
                let header = standard_header(self.db, kind);
                (inputs_of(header, type_argument.as_ref()), header.signature.port_field.clone())
            }
            Action::Flow { flow, type_argument, .. } => {
                (inputs_of(header(self.db, self.item_at(flow)), type_argument.as_ref()), None)
            }
            Action::McpCall { server, tool, .. } => {
                let server = self.known_constant(server).resource().cloned();
                let found = server.and_then(|server| self.item_target(&Known::McpTool(server, tool.clone())));
                (found.map_or(Type::Map(Type::Json.into()), |found| found.inputs), None)
            }
            _ => (Type::record([]), None),
        };
        let found = Found::new(Target::Node(names), inputs, outline.result.instantiate(None));
        Some((Found { ports: outline.ports.clone(), port_field, ..found }, rest))
    }

    fn item_target(&self, known: &Known) -> Option<Found> {
        let any_arguments = || Type::Map(Type::Json.into());
        match known {
            Known::Flow(key) => {
                let header = header(self.db, self.item_at(key));
                let result = header.signature.result.instantiate(None);
                Some(Found::new(Target::Item(key.clone()), inputs_of(header, None), result))
            }
            Known::McpTool(server, name) => {
                let (inputs, result) = match self.locked_header(server, name) {
                    Some(header) => (inputs_of(&header, None), header.signature.result.clone()),
                    None => (any_arguments(), Type::record([Field::new("text", Type::String)])),
                };
                Some(Found::new(Target::McpTool(server.key.clone(), name.clone()), inputs, result))
            }
            Known::Resource(resource) => {
                let target = Target::Item(resource.key.clone());
                match (resource.lang(), super::kinds::sort_of(standard_header(self.db, &resource.kind))?) {
                    (_, Sort::Model) => {
                        Some(Found::new(target, stdlib::named("ModelCall"), stdlib::named("MockReply")))
                    }
                    (_, Sort::Agent) => {
                        let result =
                            standard_header(self.db, LangItem::AgentRun.kind()).signature.result.instantiate(None);
                        Some(Found::new(target, Type::record([Field::new("prompt", Type::String)]), result))
                    }
                    (_, Sort::Guardrail) => {
                        let approval = &standard_header(self.db, LangItem::Approval.kind()).signature;
                        let inputs =
                            Type::record([Field::new("tool", Type::String), Field::new("arguments", Type::Json)]);
                        let ports = vec!["approved".into(), "rejected".into()];
                        Some(Found {
                            ports,
                            port_field: approval.port_field.clone(),
                            ..Found::new(target, inputs, approval.result.clone())
                        })
                    }
                    (Some(LangItem::ToolInstance), _) => Some(match self.item_target(&resource.fields.field("tool")) {
                        Some(inner) => Found { target, ..inner },
                        None => Found::new(target, any_arguments(), Type::Json),
                    }),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    pub(super) fn mock(&mut self, mock: &'a ast::Mock) -> Option<Mock> {
        let (found, rest) = self.target(&mock.path)?;
        let (port, ty) = match rest {
            [] if found.ports.is_empty() => (Port::Success, found.result),
            [port] if !port.quoted && &*port.text == "error" => (Port::Error, stdlib::named("Error")),
            [port] if found.ports.contains(&port.text) => (Port::Case(port.text.clone()), found.result),
            _ => {
                let choices: Vec<&str> = found.ports.iter().map(|port| &**port).chain(["error"]).collect();
                let last = rest.first().or(mock.path.last())?;
                let message = if rest.is_empty() {
                    format!("a mock of `{}` must name a port", last.text)
                } else {
                    format!("there is no port or inner node `{}`", last.text)
                };
                if found.result != Type::Any {
                    self.report(Code::UnknownPort.at(last.span, message).suggest(
                        &last.text,
                        &choices,
                        "The ports are",
                    ));
                }
                return None;
            }
        };
        let mut value = match &ty {
            Type::Record(fields) if ty == standard_header(self.db, LangItem::Now.kind()).signature.result => {
                let loosened = |field: &Field| match field.ty {
                    Type::Time => Field { ty: Type::Time.optional(), ..field.clone() },
                    _ => field.clone(),
                };
                let given = Type::record(fields.iter().map(loosened));
                super::times::with_mocked_time(self.expect(&mock.value, Wanted::new(&given, Why::Plain)))
            }
            _ => self.expect(&mock.value, Wanted::new(&ty, Why::Plain)),
        };
        if let (Port::Case(case), Some(field)) = (&port, found.port_field) {
            value = Expr::Record(vec![
                RecordItem::Spread(value),
                RecordItem::Field(field, Expr::Literal(Value::String(case.clone()))),
            ]);
        }
        let span = mock.path.first()?.span.to(mock.path.last()?.span).range();
        Some(Mock { target: found.target, port, value, ty, span })
    }

    /// The value of a field that a record literal leaves out, if it may.
    pub(super) fn left_out(&self, ty: &Type) -> Option<Expr> {
        match self.test.as_ref().map(|test| test.part) {
            _ if matches!(ty, Type::Optional(_) | Type::Null | Type::Any) => Some(Expr::NULL),
            Some(Part::Mock) => self.empty(ty, &mut types::MAX_PARTS.clone()).map(Expr::Literal),
            _ => None,
        }
    }

    /// A file has no empty value.
    fn empty(&self, ty: &Type, parts_left: &mut usize) -> Option<Value> {
        *parts_left = parts_left.checked_sub(1)?;
        Some(match types::shape(self.db, ty) {
            Type::String => Value::string(""),
            Type::StringLiteral(text) => Value::String(text.clone()),
            Type::Int(range) => {
                Value::Int(range.map_or(0, |(low, high)| if low == i64::MIN { high.min(0) } else { low }))
            }
            Type::IntLiteral(number) => Value::Int(*number),
            Type::Float(range) => {
                Value::Float(range.map_or(0.0, |(low, high)| if low == f64::MIN { high.min(0.0) } else { low }))
            }
            Type::Bool => Value::Bool(false),
            Type::BoolLiteral(truth) => Value::Bool(*truth),
            Type::Duration => Value::Duration(0),
            Type::Time => Value::Time(flow_ir::Time::UNIX_EPOCH),
            Type::List(_) => Value::list([]),
            Type::Map(_) => Value::Record(Default::default()),
            Type::Union(cases) => flow_ir::with_stack(|| self.empty(cases.first()?, parts_left))?,
            Type::Record(fields) => {
                let field = |field: &Field| {
                    Some((field.name.clone(), flow_ir::with_stack(|| self.empty(&field.ty, parts_left))?))
                };
                Value::record(fields.iter().map(field).collect::<Option<Vec<_>>>()?)
            }
            Type::File | Type::Secret | Type::Resource(_) => return None,
            _ => Value::Null,
        })
    }
}
