//! Keeps keys and passwords out of the IR and the journal, which hold every literal and all that `env(…)` reads.

use flow_grammar::ast::{self, ExprKind, Operator};
use flow_ir::{BinaryOp, Expr, ListItem, Name, Property, RecordItem, SecretPart, TemplatePart, Type, Value};

use super::{Checker, Header, Lowered, checked};
use crate::diagnostic::Code;
use crate::{stdlib, types};

/// What local servers' manuals give as a key, where any will do.
const DUMMIES: [&str; 10] =
    ["", "ollama", "lm-studio", "none", "empty", "dummy", "unused", "not-needed", "sk-no-key-required", "test"];
/// A shorter word is no key, unless its field says so.
const KEY_BYTES: usize = 16;
/// Constants that each hold the last one twice would take for ever to follow.
const MAX_STEPS: usize = 10_000;

/// How sure it is that a place holds a credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Credential {
    /// It takes secrets among other things, so only a variable's name or a password in a URL can tell.
    Possible,
    /// Its name or its type says so.
    Guessed,
    /// `@credential(url)`: a URL that usually has a password in it.
    Connection,
    /// `@credential`
    Key,
}

enum Exposed {
    Variable(Name),
    Text,
}

/// Whether a name such as `X-Api-Key`, `clientSecret` or `GITHUB_TOKEN` is that of a credential.
pub(crate) fn names_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    let keys = ["apikey", "accesskey", "secretkey", "privatekey", "subscriptionkey"];
    let is_cursor = ends_with(&["pagetoken", "nexttoken", "synctoken", "continuationtoken"]);
    ends_with(&keys) || ends_with(&["authorization", "cookie", "password", "secret", "token"]) && !is_cursor
}

fn has_password(url: &str) -> bool {
    let authority = url.split_once("://").and_then(|(_, rest)| rest.split(['/', '?', ' ']).next());
    let user = authority.and_then(|authority| authority.rsplit_once('@')).map(|(user, _)| user);
    user.and_then(|user| user.split_once(':')).is_some_and(|(_, password)| !password.is_empty())
}

fn is_exposed(text: &str, credential: Credential) -> bool {
    let looks_like_key =
        |word: &str| word.len() >= KEY_BYTES && word.contains(|c: char| c.is_ascii_digit()) && !word.contains("://");
    match credential {
        Credential::Key => !DUMMIES.iter().any(|dummy| text.eq_ignore_ascii_case(dummy)),
        Credential::Guessed => has_password(text) || text.split_whitespace().any(looks_like_key),
        Credential::Connection | Credential::Possible => has_password(text),
    }
}

impl Checker<'_> {
    /// Checks the value of one field of a node or a resource.
    pub(super) fn check_credentials(&mut self, header: &Header, position: usize, expr: &Expr, at: &ast::Expr) {
        let param = &header.signature.params[position];
        let is_standard = header.key.split_once('#').is_some_and(|(module, _)| module == stdlib::MODULE);
        let credential = match header.details[position].credential {
            Some(credential) => credential,
            // Most of a request's URL is settings and data.
            None if header.details[position].encodes => return,
            None if !is_standard && *param.ty.required() == Type::Secret => Credential::Guessed,
            None if types::holds(self.db, &param.ty, |part| matches!(part, Type::Secret | Type::SecretJson)) => {
                Credential::Possible
            }
            None if !is_standard && self.becomes_credential(header, position) => Credential::Guessed,
            None => return,
        };
        self.check_credential(expr, at, credential, if is_standard { &header.signature.name } else { "" }, &param.name);
    }

    /// Looks into another flow's body, so only for a parameter whose name suggests it.
    fn becomes_credential(&self, header: &Header, position: usize) -> bool {
        let name = &header.signature.params[position].name;
        (names_credential(name) || name.to_ascii_lowercase().ends_with("key"))
            && flow_ir::with_stack(|| checked(self.db, self.item_at(&header.key)))
                .credentials
                .contains(&(position as u32))
    }

    /// `kind` and `field` name the variable that is suggested.
    pub(super) fn check_credential(
        &mut self,
        expr: &Expr,
        at: &ast::Expr,
        credential: Credential,
        kind: &str,
        field: &str,
    ) {
        if self.test.is_some() {
            return;
        }
        let mut search = CredentialSearch { checker: self, steps_left: MAX_STEPS, params: Vec::new() };
        let context = CallContext { level: self.frames.len().saturating_sub(1), call: None, lets: None };
        let (found, params) = (search.value(expr, &[], credential, context), search.params);
        self.credentials.extend(params);
        let (message, variable, written) = match found {
            None => return,
            Some(Exposed::Variable(name)) => {
                let written = find(at, &|part| reads_variable(part, &name));
                (format!("`env` would put the value of {name} in the journal"), name.to_string(), written)
            }
            Some(Exposed::Text) => {
                let written =
                    find(at, &|part| part.plain_text().is_some_and(|text| is_exposed(text, Credential::Guessed)));
                let message = "this credential would be in the compiled program and the journal".to_owned();
                (message, variable_for(kind, field), written)
            }
        };
        let secret = format!("secret({variable:?})");
        let is_whole = matches!(credential, Credential::Key | Credential::Connection);
        let span = written.map(|part| part.span).or(is_whole.then_some(at.span));
        let problem = Code::ExposedCredential
            .at(span.unwrap_or(at.span), message)
            .help(format!("Write `{secret}`, and keep the value in the environment variable {variable}."));
        self.remarks.push(match span {
            Some(span) => problem.fix(format!("Change to `{secret}`"), vec![(span, secret.clone())]),
            None => problem,
        });
    }
}

/// `OPENAI_API_KEY` for the `apiKey` of `openai`.
fn variable_for(kind: &str, field: &str) -> String {
    let words = field.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
    match (kind, field) {
        (_, "headers" | "env" | "query" | "body" | "form" | "multipart") => "API_KEY".to_owned(),
        _ => format!("{kind}_{}", String::from_iter(words)).trim_start_matches('_').to_uppercase(),
    }
}

/// `env("NAME")`, with its default if it has one.
fn reads_variable(expr: &ast::Expr, name: &str) -> bool {
    match &expr.kind {
        ExprKind::Binary(Operator::Coalesce, first, _) => reads_variable(first, name),
        ExprKind::Call(function, arguments) => {
            &*function.text == "env" && arguments.first().and_then(ast::Expr::plain_text) == Some(name)
        }
        _ => false,
    }
}

pub(super) fn find<'e>(expr: &'e ast::Expr, is_it: &dyn Fn(&ast::Expr) -> bool) -> Option<&'e ast::Expr> {
    let mut pending = vec![expr];
    while let Some(part) = pending.pop() {
        if is_it(part) {
            return Some(part);
        }
        part.kind.for_each_child(&mut |child| pending.push(child));
    }
    None
}

/// What the names in an expression mean.
#[derive(Clone, Copy)]
struct CallContext<'s> {
    /// Of its graph.
    level: usize,
    /// Inside a function: the arguments, and the scope that they are in.
    call: Option<(&'s [Expr], &'s CallContext<'s>)>,
    /// Inside a function's block: its `let` values.
    lets: Option<&'s [Expr]>,
}

/// Follows a value back to where its text comes from.
struct CredentialSearch<'c, 'a> {
    checker: &'c Checker<'a>,
    steps_left: usize,
    /// The parameters of the checked flow that it comes from.
    params: Vec<u32>,
}

impl CredentialSearch<'_, '_> {
    /// Of `expr`, only the part at `path` is wanted. `None` there is any item or field.
    fn value(
        &mut self,
        expr: &Expr,
        path: &[Option<&str>],
        credential: Credential,
        context: CallContext,
    ) -> Option<Exposed> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        flow_ir::with_stack(|| self.follow(expr, path, credential, context))
    }

    fn follow(
        &mut self,
        expr: &Expr,
        path: &[Option<&str>],
        credential: Credential,
        context: CallContext,
    ) -> Option<Exposed> {
        let checker = self.checker;
        let lowered = |key: &str| &checked(checker.db, checker.item_at(key)).lowered;
        let mut any = |parts: &[&Expr]| parts.iter().find_map(|part| self.value(part, path, credential, context));
        match expr {
            Expr::Env(name) => {
                (credential != Credential::Possible || names_credential(name)).then(|| Exposed::Variable(name.clone()))
            }
            Expr::Literal(Value::String(text)) => is_exposed(text, credential).then_some(Exposed::Text),
            Expr::Literal(Value::Secret(secret)) if let [SecretPart::Text(text)] = &*secret.0 => {
                is_exposed(text, credential).then_some(Exposed::Text)
            }
            Expr::Convert(inner, _) | Expr::Cast(inner, _) => any(&[inner]),
            Expr::Index(of, key) => {
                let name = if let Expr::Literal(Value::String(name)) = &**key { Some(&**name) } else { None };
                self.value(of, &[&[name][..], path].concat(), credential, context)
            }
            Expr::Call(function, arguments) if function.has(Property::KeepsText) => any(&[arguments.first()?]),
            Expr::Call(function, arguments) if function.has(Property::KeepsPieces) => {
                self.value(arguments.first()?, path, credential.of_piece(), context)
            }
            Expr::Binary(BinaryOp::Coalesce, first, second) | Expr::If { then: first, otherwise: second, .. } => {
                any(&[first, second])
            }
            Expr::List(items) => items.iter().find_map(|item| match (item, path) {
                (ListItem::One(item), [None, rest @ ..]) => self.value(item, rest, credential, context),
                (ListItem::One(item) | ListItem::Spread(item), _) => self.value(item, path, credential, context),
            }),
            Expr::Binary(BinaryOp::Add, first, second) => {
                [first, second].into_iter().find_map(|part| self.value(part, path, credential.of_piece(), context))
            }
            Expr::Template(parts) => self.template(parts, credential, context),
            Expr::Field(of, name) => self.value(of, &[&[Some(&**name)][..], path].concat(), credential, context),
            Expr::Record(items) => items.iter().find_map(|item| match (item, path.split_first()) {
                (RecordItem::Spread(more), _) => self.value(more, path, credential, context),
                (RecordItem::Field(name, value), Some((Some(wanted), rest))) if **name == **wanted => {
                    self.value(value, rest, credential, context)
                }
                (RecordItem::Field(..), Some((Some(_), _))) => None,
                (RecordItem::Field(_, value), Some((None, rest @ [_, ..]))) => {
                    self.value(value, rest, credential, context)
                }
                (RecordItem::Field(name, value), _) => {
                    let credential = if names_credential(name) { Credential::Guessed } else { credential };
                    self.value(value, &[], credential, context)
                }
            }),
            Expr::Block { lets, output, .. } => {
                self.value(output, path, credential, CallContext { lets: Some(lets.as_slice()), ..context })
            }
            Expr::Let { index, .. } if let Some(lets) = context.lets => any(&[lets.get(*index as usize)?]),
            Expr::Let { up, index } => {
                let level = context.level.checked_sub(*up as usize)?;
                let value = &checker.frames.get(level)?.values.get(*index as usize)?.expr;
                self.value(value, path, credential, CallContext { level, call: None, lets: None })
            }
            Expr::Constant(key) if let Lowered::Value(value) = lowered(key) => any(&[value]),
            Expr::Apply(key, arguments) if let Lowered::Function(function) = lowered(key) => {
                let inside =
                    CallContext { level: context.level, call: Some((arguments.as_slice(), &context)), lets: None };
                self.value(&function.body, path, credential, inside)
            }
            Expr::Param(index) => match context.call {
                Some((arguments, outer)) => self.value(arguments.get(*index as usize)?, path, credential, *outer),
                None => {
                    self.params.extend((credential != Credential::Possible).then_some(*index));
                    None
                }
            },
            _ => None,
        }
    }

    fn template(&mut self, parts: &[TemplatePart], credential: Credential, context: CallContext) -> Option<Exposed> {
        parts.iter().enumerate().find_map(|(index, part)| {
            // What stands between `user:` and `@` is a password.
            let is_password = matches!(
                (index.checked_sub(1).map(|before| &parts[before]), parts.get(index + 1)),
                (Some(TemplatePart::Text(before)), Some(TemplatePart::Text(after)))
                    if before.ends_with(':') && after.starts_with('@')
            );
            let own = if is_password { Credential::Key } else { credential.of_piece() };
            flow_ir::with_stack(|| match part {
                TemplatePart::Text(text) => is_exposed(text, own).then_some(Exposed::Text),
                TemplatePart::Value(value) | TemplatePart::Encoded(value) => self.value(value, &[], own, context),
                TemplatePart::If { then, otherwise, .. } => {
                    self.template(then, credential, context).or_else(|| self.template(otherwise, credential, context))
                }
                TemplatePart::For { body, .. } => self.template(body, credential, context),
            })
        })
    }
}

impl Credential {
    /// A piece of a key may be only a prefix, and one of a URL only its host.
    fn of_piece(self) -> Credential {
        match self {
            Credential::Key | Credential::Guessed => Credential::Guessed,
            Credential::Connection | Credential::Possible => Credential::Possible,
        }
    }
}
