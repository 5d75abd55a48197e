//! The attributes before a flow or a kind. All that the compiler knows of a standard kind is said by them.

use flow_grammar::ast::{self, Attribute, ExprKind, ItemKind};
use flow_ir::{Expr, Name, ProjectUse, Rule, Signature, Sort};

use super::{Checker, Header, sort_of, standard_header};
use crate::LangItem;
use crate::cost::CostRule;
use crate::diagnostic::Code;

/// What the attributes of a standard item say, beside what is in its [`Signature`].
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Attributes {
    pub lang: Option<LangItem>,
    pub cost: Option<CostRule>,
    pub bound: Option<TypeBound>,
    /// For a node that sets none.
    pub timeout: Option<Expr>,
    /// Of a model: what its provider's own server takes in one request.
    pub max_tools: Option<usize>,
    pub max_tool_name: Option<usize>,
    /// Of a model: how often a reply that uses the provider's own tools may pause, and go on in another request.
    pub pauses: Option<usize>,
    /// Of a model: its `price` is that of an image.
    pub priced_per_image: bool,
}

/// What a `<T>` must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TypeBound {
    Labels,
    Record,
}

pub(super) fn text_of(argument: Option<&ast::Expr>) -> Option<Name> {
    match &argument?.kind {
        ExprKind::Name(name) => Some(name.clone()),
        _ => argument?.plain_text().map(Name::from),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn attribute(&mut self, attribute: &'a Attribute, signature: &mut Signature, found: &mut Attributes) {
        let name = &attribute.name;
        match (&*name.text, attribute.arguments.as_slice()) {
            _ if matches!(self.syntax.kind, ItemKind::Fn { .. }) => self.misplaced(attribute),
            ("destructive", []) => signature.destructive = true,
            ("rule", [condition, message]) if message.plain_text().is_some() => {
                let condition = self.condition(condition).0;
                signature.rules.push(Rule { condition, message: message.plain_text().unwrap_or_default().into() });
            }
            ("destructive" | "rule", _) => {
                let help = "Write `@destructive`, or `@rule(condition, \"what to do instead\")`.";
                self.report(Code::Syntax.at(name.span, "these are not this attribute's arguments").help(help));
            }
            _ if self.is_standard() && self.standard_attribute(attribute, signature, found).is_some() => {}
            _ => {
                let unknown = Code::UnknownName.at(name.span, format!("there is no `@{}`", name.text));
                self.report(unknown.suggest(&name.text, &["destructive", "rule"], "The attributes are"));
            }
        }
    }

    /// `None` if there is no such attribute, or these are not its arguments.
    fn standard_attribute(
        &mut self,
        it: &'a Attribute,
        signature: &mut Signature,
        found: &mut Attributes,
    ) -> Option<()> {
        let first = it.arguments.first();
        let field = text_of(it.arguments.get(1));
        if field.as_ref().is_some_and(|field| signature.params.iter().all(|param| param.name != *field)) {
            return None;
        }
        let mut value = || Some(self.infer(first?).expr);
        let count = |value| if let Expr::Literal(flow_ir::Value::Int(it)) = value { Some(it as usize) } else { None };
        match (&*it.name.text, text_of(first).as_deref()) {
            // `stdlib` reads these.
            ("internal", None) | ("specialist", Some(_)) => {}
            ("lang", Some(mark)) => found.lang = Some(LangItem::marked(mark)?),
            ("cost", Some(rule)) => found.cost = Some(CostRule::named(rule, field)?),
            ("bound", Some("labels")) => found.bound = Some(TypeBound::Labels),
            ("bound", Some("record")) => found.bound = Some(TypeBound::Record),
            ("project", Some("files")) => signature.project = Some(ProjectUse::Files),
            ("project", Some("ifGiven")) => signature.project = Some(ProjectUse::IfGiven(field?)),
            ("project", Some("unlessNamed")) => signature.project = Some(ProjectUse::UnlessNamed(field?)),
            ("ports", Some(field)) => signature.port_field = Some(field.into()),
            ("timeout", _) => found.timeout = Some(value()?),
            ("maxTools", _) => found.max_tools = Some(count(value()?)?),
            ("maxToolName", _) => found.max_tool_name = Some(count(value()?)?),
            ("pauses", _) => found.pauses = Some(count(value()?)?),
            ("pricedPerImage", None) => found.priced_per_image = true,
            _ => return None,
        }
        Some(())
    }

    /// A kind that could reach a model must say what it costs, or `flow check --cost` would count it as free.
    pub(super) fn require_cost(&mut self, kind: &Header) {
        let owner = kind.signature.name.split_once('.').and_then(|(owner, _)| {
            Sort::ALL.into_iter().find(|sort| sort.name() == owner).or_else(|| sort_of(standard_header(self.db, owner)))
        });
        let connectors = kind.signature.params.iter().filter_map(|param| param.ty.connector_sort());
        let may_cost = |sort| matches!(sort, Sort::Model | Sort::Memory | Sort::Agent);
        // A model's cost is counted by the kinds that call it.
        let needs_cost =
            sort_of(kind) != Some(Sort::Model) && connectors.chain(owner).chain(sort_of(kind)).any(may_cost);
        if needs_cost && kind.attributes.cost.is_none() {
            let problem = Code::InvalidConfig.at(self.syntax.name.span, "this kind has no `@cost`");
            self.report(problem.help("Name one of the rules in `cost/rules.rs`, or write `@cost(\"none\")`."));
        }
        if kind.attributes.cost.as_ref().is_some_and(CostRule::needs_ai) && kind.position("ai").is_none() {
            let problem = Code::InvalidConfig.at(self.syntax.name.span, "this kind has no field `ai`");
            self.report(problem.help("Its `@cost` counts the calls to the model in that field."));
        }
    }

    pub(super) fn misplaced(&mut self, attribute: &Attribute) {
        self.report(Code::Syntax.at(attribute.name.span, "an attribute goes before a flow"));
    }
}
