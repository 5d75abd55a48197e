//! Matches the fields of a node or a resource to the parameters of its kind.

use flow_grammar::Span;
use flow_grammar::ast::{self, Entry, Ident};
use flow_ir::{Arguments, Expr, Name, Param, RecordItem, TemplatePart, Type};

use super::access::fields_of;
use super::attributes::TypeBound;
use super::coerce::{Wanted, Why};
use super::headers::{Header, ParamDetail};
use super::mismatch::{RETRY_HELP, with_article};
use super::{Checker, standard_header};
use crate::LangItem;
use crate::diagnostic::suggest::{as_key, listed, nearest};
use crate::diagnostic::{Code, Diagnostic, Location};
use crate::known::{self, Known};
use crate::resolve::{self, Role};
use crate::types;

/// The fields that are written for one use of a header.
pub(super) struct Given<'a, 'h> {
    pub header: &'h Header,
    pub type_argument: Option<&'h Type>,
    /// Where a missing field is reported.
    pub name: &'a Ident,
    pub entries: Vec<&'a Entry>,
    /// The record that holds the entries, if they are in one.
    pub record: Option<&'a ast::Record>,
    /// Some may be left out, or hidden by a syntax error.
    pub partial: bool,
    /// The fields that every node takes are choices too.
    pub on_node: bool,
}

impl<'a, 'h> Given<'a, 'h> {
    /// All the fields of something that is not a node, with no `<T>`.
    pub fn new(header: &'h Header, name: &'a Ident, entries: Vec<&'a Entry>, record: Option<&'a ast::Record>) -> Self {
        Given { header, type_argument: None, name, entries, record, partial: false, on_node: false }
    }
}

/// One bound field.
pub(super) struct BoundField<'a> {
    pub position: usize,
    pub expr: Expr,
    /// `None` for one from a spread.
    pub entry: Option<&'a Entry>,
    /// Nothing where the field has an error.
    pub known: Known,
}

pub(super) struct BoundFields<'a, 'h> {
    pub header: &'h Header,
    pub fields: Vec<BoundField<'a>>,
}

impl<'a> BoundFields<'a, '_> {
    pub fn get(&self, name: &str) -> Option<&BoundField<'a>> {
        self.fields.iter().find(|bound| *self.header.signature.params[bound.position].name == *name)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut BoundField<'a>> {
        let position = self.header.position(name)?;
        self.fields.iter_mut().find(|bound| bound.position == position)
    }

    /// What is known of a field that is written, and its entry.
    pub fn written(&self, name: &str) -> Option<(&Known, &'a Entry)> {
        self.get(name).and_then(|bound| Some((&bound.known, bound.entry?)))
    }

    pub fn known(&self, name: &str) -> Known {
        self.header.position(name).map_or(known::NULL, |position| self.known_at(position))
    }

    pub fn known_at(&self, position: usize) -> Known {
        let given = self.fields.iter().find(|bound| bound.position == position);
        given.map_or(&self.header.details[position].default, |bound| &bound.known).clone()
    }

    /// In the order of the parameters, so that the order of the source changes no IR.
    pub fn into_arguments(mut self) -> Arguments {
        self.fields.sort_by_key(|bound| bound.position);
        let params = &self.header.signature.params;
        self.fields.into_iter().map(|bound| (params[bound.position].name.clone(), bound.expr)).collect()
    }
}

pub(super) fn record_of(arguments: impl IntoIterator<Item = (Name, Expr)>) -> Expr {
    Expr::Record(arguments.into_iter().map(|(name, value)| RecordItem::Field(name, value)).collect())
}

pub(super) fn wrong_separator(entry: &Entry) -> Diagnostic {
    let name = &entry.key.text;
    let (message, right) = match entry.connects {
        true => (format!("`{name}` takes a value, so it is written with `:`"), ":"),
        false => (format!("`{name}` is a connector, so it is written with `<-`"), " <-"),
    };
    let edit = (Span { start: entry.key.span.end, end: entry.separator.end }, right.to_owned());
    let problem = Code::WrongWire.at(entry.separator, message).help(format!("Write `{name}{right} …`."));
    problem.safe_fix(format!("Change to `{}`", right.trim()), vec![edit])
}

/// Offers to add `entries` to a record.
pub(super) fn adding(problem: Diagnostic, record: &ast::Record, entries: Vec<String>) -> Diagnostic {
    let edit = match record.values().last() {
        Some(last) => (Span::at(last.span.end), format!(", {}", entries.join(", "))),
        None => (record.span, format!("{{ {} }}", entries.join(", "))),
    };
    problem.fix(format!("Add {}", listed(&entries, "and")), vec![edit])
}

impl<'a> Checker<'a> {
    pub(super) fn bind<'h>(&mut self, given: Given<'a, 'h>) -> BoundFields<'a, 'h> {
        self.note_given(&given);
        let header = given.header;
        let params = &header.signature.params;
        let type_of = |param: &Param| header.type_of(param, given.type_argument);
        let mut binding = BoundFields { header, fields: Vec::with_capacity(given.entries.len()) };
        let mut meant: Vec<&str> = Vec::new();
        for entry in &given.entries {
            match header.position(&entry.key.text) {
                Some(position) => {
                    binding.fields.push(self.bind_entry(header, position, &type_of(&params[position]), entry))
                }
                None => {
                    self.infer(&entry.value);
                    meant.extend(self.unknown_field(&given, entry));
                }
            }
        }
        let mut complete = !given.partial && given.record.is_none_or(|record| !record.broken);
        let spreads = given.record.into_iter().flat_map(|record| &record.items).rev();
        for item in spreads {
            let ast::RecordItem::Spread(written) = item else { continue };
            let value = self.container(written);
            if !types::has_fixed_fields(self.db, &value.ty) {
                self.refuse(written, &value, "`...` here takes a record");
                complete = false;
                continue;
            }
            for field in fields_of(self.db, &value.ty) {
                if let Some(position) = header.position(&field.name).filter(|_| binding.get(&field.name).is_none()) {
                    self.note_spread(&params[position]);
                    let part = self.field(value.clone(), &Ident { text: field.name, span: written.span, quoted: true });
                    let expr =
                        self.coerce(part, written, Wanted::new(&type_of(&params[position]), why(header, position)));
                    self.check_credentials(header, position, &expr, written);
                    let known = self.known(&expr);
                    if header.details[position].format.as_deref() == Some("command") {
                        self.check_command(&expr, &known, written);
                    }
                    let expr = as_given(&header.details[position], expr);
                    binding.fields.push(BoundField { position, known, expr, entry: None });
                }
            }
        }
        if complete {
            let is_missing = |param: &&Param| param.default.is_none() && binding.get(&param.name).is_none();
            let missing: Vec<&Param> = params.iter().filter(is_missing).collect();
            let unexplained = missing.iter().copied().filter(|param| !meant.contains(&&*param.name));
            self.report_missing(&given, unexplained.collect());
            if missing.is_empty() && meant.is_empty() {
                self.check_rules(&binding, given.name.span);
            }
        }
        binding
    }

    fn bind_entry(&mut self, header: &Header, position: usize, ty: &Type, entry: &'a Entry) -> BoundField<'a> {
        let detail = &header.details[position];
        let reported = self.diagnostics.len();
        let expr = if entry.connects != ty.connector_sort().is_some() && *ty != Type::Any && self.test.is_none() {
            self.report(wrong_separator(entry));
            self.infer(&entry.value).expr
        } else if *ty == Type::Any
            && matches!(header.attributes.lang, Some(LangItem::ToolInstance | LangItem::Schedule))
        {
            // The arguments for a tool or a scheduled flow can be checked only once that is known.
            Expr::NULL
        } else {
            self.encoding(detail.encodes, |this| this.expect(&entry.value, Wanted::new(ty, why(header, position))))
        };
        let is_literal_null = matches!(entry.value.kind, ast::ExprKind::Null);
        let known = match self.known(&expr) {
            _ if self.diagnostics.len() > reported || expr == Expr::NULL && !is_literal_null => Known::Nothing,
            Known::Nothing if !header.signature.rules.is_empty() && self.is_never_null(&entry.value) => Known::Present,
            known => known,
        };
        self.check_format(detail, &expr, &known, &entry.value);
        self.check_refusals(detail, &known, &entry.value);
        self.check_credentials(header, position, &expr, &entry.value);
        BoundField { position, expr: as_given(detail, expr), entry: Some(entry), known }
    }

    fn is_never_null(&mut self, expr: &'a ast::Expr) -> bool {
        let (value, _) = self.quietly(expr, |this| this.infer(expr));
        let has_value = self.not_null(&value);
        self.is_sure(has_value)
    }

    /// Gives the parameter that the key was likely meant as.
    fn unknown_field<'h>(&mut self, given: &Given<'a, 'h>, entry: &Entry) -> Option<&'h str> {
        let key = &entry.key;
        let signature = &given.header.signature;
        let own = signature.params.iter().map(|param| &*param.name);
        let options = standard_header(self.db, "EveryNode").signature.params.iter().filter(|_| given.on_node);
        let mut choices: Vec<&str> = own.clone().collect();
        choices.extend(options.map(|param| &*param.name));
        let alias = match &*key.text {
            "model" | "llm" => "ai",
            "system" | "instructions" => "systemPrompt",
            "if" | "condition" => "when",
            _ => &key.text,
        };
        let alias = if choices.contains(&alias) { alias } else { &key.text };
        if !given.header.broken {
            let unknown = Code::UnknownField.at(key.span, format!("`{}` has no field `{}`", signature.name, key.text));
            self.report(match alias == &*key.text {
                true if let Some(help) = instead_of_field(alias).filter(|_| given.on_node) => unknown.help(help),
                false if alias == "ai" && matches!(entry.value.kind, ast::ExprKind::String(_)) => unknown
                    .help("Declare the model, as in `resource fast: openai { name: \"…\" }`, and write `ai <- fast`."),
                false if alias == "ai" => unknown
                    .help("Did you mean `ai`?")
                    .fix("Change to `ai <-`", vec![(key.span.to(entry.separator), "ai <-".to_owned())]),
                true => unknown.suggest(alias, &choices, "It takes"),
                false => unknown
                    .help(format!("Did you mean `{alias}`?"))
                    .fix(format!("Change to `{alias}`"), vec![(key.span, alias.to_owned())]),
            });
        }
        nearest(alias, own)
    }

    fn report_missing(&mut self, given: &Given<'a, '_>, missing: Vec<&Param>) {
        let signature = &given.header.signature;
        let (connectors, fields): (Vec<&Param>, Vec<&Param>) =
            missing.into_iter().partition(|param| param.ty.connector_sort().is_some());
        let is_option = |name: &str| given.on_node && standard_header(self.db, "EveryNode").position(name).is_some();
        let key =
            |param: &Param| if is_option(&param.name) { format!("{:?}", param.name) } else { as_key(&param.name) };
        for (code, group) in [(Code::MissingConnector, connectors), (Code::MissingField, fields)] {
            let Some(first) = group.first() else { continue };
            let names = listed(group.iter().map(|param| &param.name), "and");
            let (message, entries): (String, Vec<String>) = match first.ty.connector_sort() {
                Some(sort) => (
                    format!("`{}` needs {} on {names}", signature.name, with_article(sort)),
                    group
                        .iter()
                        .map(|param| format!("{} <- {}", key(param), self.likeliest_resource(&param.ty)))
                        .collect(),
                ),
                None => (
                    format!("`{}` needs {names}", signature.name),
                    group.iter().map(|param| format!("{}: {}", key(param), self.placeholder(&param.ty))).collect(),
                ),
            };
            let mut problem = code.at(given.name.span, message).help(format!("Add {}.", listed(&entries, "and")));
            if let Some(detail) = given.header.position(&first.name).map(|position| &given.header.details[position]) {
                let note = format!("`{}` takes {}", first.name, types::shown(&first.ty));
                problem = problem.related(Location::Item(detail.declared_in.clone(), Some(first.name.clone())), note);
            }
            self.diagnostics.push(match given.record {
                Some(record) => adding(problem, record, entries),
                None => problem,
            });
        }
    }

    /// The name of something in scope that fits a connector. It reads only syntax, as that may be the current item.
    fn likeliest_resource(&self, ty: &Type) -> Name {
        let params = self.frames.first().into_iter().flat_map(|frame| frame.param_names().zip(&frame.params));
        let fitting = params.filter(|(_, own)| *own == ty).map(|(name, _)| name).next();
        let declared = || {
            let names = resolve::names_of(self.db, self.file, &[Role::Resource]).into_iter().take(100);
            names.filter(|name| self.declared_sort(name) == ty.connector_sort()).map(Name::from).next()
        };
        fitting.or_else(declared).unwrap_or_else(|| "name".into())
    }

    /// Checks the values of a call whose kind is unknown, for mistakes of their own.
    pub(super) fn check_unbound(&mut self, entries: &[&'a Entry]) {
        for entry in entries {
            self.infer(&entry.value);
        }
    }

    /// A type argument describes what comes from outside, so it is plain data.
    pub(super) fn type_argument(&mut self, call: &'a ast::Call, header: &Header) -> Option<Type> {
        let Some(written) = &call.type_argument else {
            let message = self.unmet_bound(header, &Type::Json)?;
            return Some(self.report(Code::TypeMismatch.at(call.path[0].span, message)).ty);
        };
        let ty = self.read_type(written);
        let (code, message) = if !header.generic && !header.broken {
            (Code::TypeMismatch, format!("`{}` takes no type", header.signature.name))
        } else if types::holds_secret(self.db, &ty) {
            (Code::SecretLeak, "a node's result cannot hold a secret".to_owned())
        } else if types::holds(self.db, &ty, |part| matches!(part, Type::File | Type::Resource(_))) {
            (Code::TypeMismatch, "this type is read from JSON, so it cannot hold a file or a resource".to_owned())
        } else if let Some(message) = self.unmet_bound(header, &ty) {
            (Code::TypeMismatch, message)
        } else {
            return Some(ty);
        };
        Some(self.report(code.at(written.span, message)).ty)
    }

    /// Some kinds work from the parts of their type. One that a generic flow passes on is checked during the run.
    fn unmet_bound(&self, header: &Header, ty: &Type) -> Option<String> {
        let shape = types::shape(self.db, ty);
        let (fits, wanted, example) = match header.attributes.bound? {
            TypeBound::Labels => (
                types::choices(self.db, ty).is_some() && !types::takes_null(self.db, shape),
                "its labels as a union of string literals",
                r#""invoice" | "receipt""#,
            ),
            TypeBound::Record => (matches!(shape, Type::Record(_)), "a record type", "{ id: string, amount: float }"),
        };
        let is_open = types::holds(self.db, ty, |part| matches!(part, Type::Param | Type::Any));
        let name = &header.signature.name;
        (!fits && !is_open).then(|| format!("`{name}` needs {wanted}, as in `{name}<{example}>`"))
    }
}

/// What other workflow tools have as a step's setting.
fn instead_of_field(key: &str) -> Option<&'static str> {
    Some(match key.replace('_', "").to_ascii_lowercase().as_str() {
        "retries" | "maxretries" | "retryonfail" | "maxtries" | "attempts" => RETRY_HELP,
        "needs" | "dependson" | "after" | "next" | "then" => {
            "An edge orders two nodes: write `first -> second` in the flow."
        }
        "onerror" | "continueonfail" | "continueonerror" | "catch" => {
            "An edge handles a failure: write `step.error -> handler` in the flow."
        }
        _ => return None,
    })
}

/// A URL's templates that are written in place are encoded already. Only the run can tell which others reach it.
fn as_given(detail: &ParamDetail, expr: Expr) -> Expr {
    match &expr {
        Expr::Literal(_) => expr,
        _ if detail.escapes => Expr::Html(Box::new(expr)),
        Expr::Template(parts) if matches!(parts.first(), Some(TemplatePart::Text(_))) => expr,
        _ if detail.encodes => Expr::Url(Box::new(expr)),
        _ => expr,
    }
}

fn why(header: &Header, position: usize) -> Why<'_> {
    let Param { name, ty, .. } = &header.signature.params[position];
    Why::Param { owner: &header.signature.name, name, ty, declared_in: &header.details[position].declared_in }
}
