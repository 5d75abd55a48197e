//! Says why a value does not fit, and what to do about it.

use flow_grammar::Span;
use flow_grammar::ast::{self, ExprKind};
use flow_ir::{Expr, Sort, Type};

use super::coerce::Wanted;
use super::{Checker, Typed};
use crate::diagnostic::suggest::{as_key, quoted};
use crate::diagnostic::{Code, Diagnostic};
use crate::stdlib;
use crate::types::{self, Class, Misfit, Problem};

pub(super) const CAST_HELP: &str =
    "Give JSON a type with `as`, as in `value as { id: string }`. That is checked when the flow runs.";

pub(super) const RETRY_HELP: &str = "Write `retry: { attempts: 3 }`, which counts the first try.";

pub(super) fn conversion_help(found: &Class, wanted: &Class) -> Option<&'static str> {
    Some(match (found, wanted) {
        (Class::String, Class::Int) => "To read a number from text, write `parseInt(text) ?? 0`.",
        (Class::String, Class::Float) => "To read a number from text, write `parseFloat(text) ?? 0`.",
        (Class::Float, Class::Int) => "Use `round`, `floor` or `ceil`.",
        (Class::Int | Class::Float | Class::String, Class::Duration) => {
            "A duration has a unit and no quotes, as in `30s`."
        }
        (Class::String, Class::Time) => super::times::PARSE_HELP,
        (Class::Int, Class::Time) => "For seconds since 1970, write `parseTime(\"{{ seconds }}\", \"%s\")`.",
        (Class::Time, Class::String) => "Write `formatTime(t, format)`, or `\"{{ t }}\"` for RFC 3339.",
        (Class::List(_), Class::String) => "Use `join`, or a template, which writes a list as JSON.",
        (Class::String, Class::List(_)) => "For a list of one, put `[` and `]` around it.",
        (_, Class::String) => "A template makes a string of it: `\"{{ … }}\"`.",
        _ => return None,
    })
}

/// `a.b.c`, if the expression is such a path.
pub(super) fn path_text(expr: &ast::Expr) -> Option<String> {
    match &expr.kind {
        ExprKind::Name(name) => Some(name.to_string()),
        ExprKind::Field(of, name) => Some(format!("{}.{}", path_text(of)?, as_key(&name.text))),
        _ => None,
    }
}

pub(super) fn with_article(sort: Sort) -> String {
    format!("{} {}", if matches!(sort, Sort::Agent | Sort::Oauth | Sort::Smtp) { "an" } else { "a" }, sort.name())
}

impl Checker<'_> {
    pub(super) fn leak(&self, span: Span, wanted: Wanted) -> Diagnostic {
        let leak = Code::SecretLeak.at(span, "this secret would leave as plain text").label("a secret");
        wanted
            .explained(leak)
            .help("A secret goes only to a key, a connection URL, an `http` request, or `exec`'s `env` and `input`.")
    }

    pub(super) fn mismatch(&self, value: &Typed, at: &ast::Expr, wanted: Wanted, misfit: &Misfit) -> Diagnostic {
        if let Some(sort) = wanted.ty.connector_sort().filter(|_| misfit.problem != Problem::MayBeNull) {
            return self.wrong_resource(value, at, sort);
        }
        let choices = types::choices(self.db, &misfit.wanted);
        let found = |ty: &Type| types::shown(&if choices.is_some() { ty.clone() } else { types::widen(self.db, ty) });
        let part = format!("{}{}", path_text(at).unwrap_or_default(), misfit.path);
        let expected = types::shown(wanted.ty.required());
        let new = |code: Code, message: String| code.at(at.span, message);
        let unexpected = || new(Code::TypeMismatch, format!("expected {expected}, found {}", found(&value.ty)));
        let problem = match misfit.problem {
            Problem::Secret => return self.leak(at.span, wanted),
            Problem::MissingField => {
                new(Code::TypeMismatch, format!("expected {expected}, but this has no `{}`", misfit.path))
                    .label(format!("this is {}", found(&value.ty)))
            }
            Problem::MayBeNull if misfit.found != Type::Null => {
                new(Code::MayBeAbsent, format!("`{part}` may be absent, but {expected} needs it"))
                    .label(format!("`{}` is {}", misfit.path, found(&misfit.found)))
                    .help("Give it a default with `??`, or make it optional in the expected type.")
            }
            _ if misfit.path.is_empty() => {
                self.with_advice(unexpected().label(format!("this is {}", found(&value.ty))), value, at, misfit)
            }
            _ => {
                let (found, wanted) = (found(&misfit.found), types::shown(&misfit.wanted));
                unexpected().label(format!("`{}` is {found}, not {wanted}", misfit.path))
            }
        };
        let subject = path_text(at).unwrap_or_else(|| "x".to_owned());
        let fits = |case: &Type| types::fit(self.db, case, wanted.ty).is_ok();
        wanted.explained(match super::type_tests::narrowing_test(self.db, &value.ty, &subject, fits) {
            Some(test) if path_text(at).is_some() && problem.fixes.is_empty() => {
                problem.help(format!("Only some of its cases fit. Test for one first, as in `if {test} then …`."))
            }
            _ => problem,
        })
    }

    fn with_advice(&self, problem: Diagnostic, value: &Typed, at: &ast::Expr, misfit: &Misfit) -> Diagnostic {
        if let Some(choices) = types::choices(self.db, &misfit.wanted) {
            let choices: Vec<&str> = choices.iter().map(|choice| &**choice).collect();
            return match at.plain_text() {
                Some(text) => problem.suggest_text(text, &choices, "The choices are"),
                None => problem.help(format!("To test it when the flow runs, write `… as {}`.", misfit.wanted)),
            };
        }
        let fields = super::access::fields_of(self.db, &value.ty);
        let fitting = fields.iter().find(|field| types::fit(self.db, &field.ty, &misfit.wanted).is_ok());
        let classes = (types::class(self.db, &value.ty), types::class(self.db, &misfit.wanted));
        match (types::shape(self.db, &value.ty), fitting.zip(path_text(at))) {
            _ if classes.0 == Class::Int && *misfit.wanted.required() == stdlib::named("Retry") => {
                let edits = vec![
                    (Span::at(at.span.start), "{ attempts: ".to_owned()),
                    (Span::at(at.span.end), " }".to_owned()),
                ];
                problem.help(RETRY_HELP).fix("Give it as `attempts`", edits)
            }
            _ if let Some(text) = at.plain_text().filter(|text| flow_ir::parse_duration(text).is_some())
                && classes.1 == Class::Duration =>
            {
                let help = format!("A duration has no quotes: write `{text}`.");
                problem.help(help).fix("Remove the quotes", vec![(at.span, text.to_owned())])
            }
            (Type::Json, _) => problem.help(CAST_HELP),
            (Type::File, _) => problem.help("To read a file's text, use a `readText` node."),
            (_, Some((field, path))) => {
                let key = as_key(&field.name);
                let edit = (Span::at(at.span.end), format!(".{key}"));
                problem.help(format!("Did you mean `{path}.{key}`?")).fix(format!("Add `.{key}`"), vec![edit])
            }
            (_, None) => match conversion_help(&classes.0, &classes.1) {
                Some(help) if classes.1 == Class::String && path_text(at).is_some() => {
                    let edits = vec![
                        (Span::at(at.span.start), "\"{{ ".to_owned()),
                        (Span::at(at.span.end), " }}\"".to_owned()),
                    ];
                    problem.help(help).fix("Put it in a template", edits)
                }
                Some(help) => problem.help(help),
                None => problem,
            },
        }
    }

    fn wrong_resource(&self, value: &Typed, at: &ast::Expr, wanted: Sort) -> Diagnostic {
        let subject = path_text(at).map_or("this".to_owned(), |path| format!("`{path}`"));
        let declare = format!("Connect {}, declared with `resource`.", with_article(wanted));
        let (found, help) = match (&value.expr, &value.ty) {
            (Expr::Node(_), _) if wanted == Sort::Tool => {
                ("a node".to_owned(), "To let a model call it, make it a flow.".to_owned())
            }
            (Expr::Node(_), _) => ("a node".to_owned(), format!("Nodes are joined with `->`. {declare}")),
            (_, Type::Resource(sort)) => (with_article(*sort), declare),
            (_, Type::List(item)) if item.connector_sort() == Some(wanted) => {
                ("a list".to_owned(), "Connect just one.".to_owned())
            }
            (_, other) => (types::shown(&types::widen(self.db, other)), declare),
        };
        let message = format!("this connector takes {}, but {subject} is {found}", with_article(wanted));
        Code::WrongWire.at(at.span, message).label(found).help(help)
    }

    /// Source text for a value of the type, for a fix to insert.
    pub(super) fn placeholder(&self, ty: &Type) -> String {
        match types::cases(self.db, ty).first() {
            Some(Type::String) => "\"\"".to_owned(),
            Some(Type::Int(Some((low, _)))) if *low > 0 => low.to_string(),
            Some(Type::Int(_) | Type::Float(_)) => "0".to_owned(),
            Some(Type::Bool) => "false".to_owned(),
            Some(Type::Duration) => "1s".to_owned(),
            Some(Type::Time) => quoted(flow_ir::Time::EXAMPLE),
            Some(Type::Secret) => "secret(\"NAME\")".to_owned(),
            Some(Type::List(_)) => "[]".to_owned(),
            Some(Type::Map(_) | Type::Record(_)) => "{}".to_owned(),
            Some(Type::StringLiteral(text)) => quoted(text),
            Some(literal @ (Type::IntLiteral(_) | Type::BoolLiteral(_))) => literal.to_string(),
            _ => "null".to_owned(),
        }
    }
}
