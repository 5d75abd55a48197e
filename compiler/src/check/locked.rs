//! What `flow.lock` lets a flow call: the tools of an `mcp` resource, and the operations of an `openapi`.

use flow_grammar::ast::Ident;
use flow_ir::{Expr, Field, Key, LockedTool, Name, Param, Sort, Type};

use super::bind::BoundFields;
use super::resources::find_text;
use super::tools::is_allowed;
use super::{Checker, Header, Typed};
use crate::db::Db;
use crate::diagnostic::suggest::as_key;
use crate::diagnostic::{Code, Diagnostic};
use crate::known::{Known, KnownResource};
use crate::lock::{self, LockError, Service};
use crate::{LangItem, schema};

const LOCK_SERVER: &str = "Run `flow lock`, which starts the server once and saves its tools' schemas.";
const LOCK_SERVICE: &str = "Run `flow lock`, which reads the API document and saves its operations.";

#[derive(Clone, Copy)]
pub(crate) enum Locked<'a> {
    Server(&'a [LockedTool]),
    Service(&'a Service),
}

impl<'a> Locked<'a> {
    pub fn of(db: &'a dyn Db, kind: Option<LangItem>, key: &str) -> Result<Option<Locked<'a>>, &'a LockError> {
        Ok(match kind {
            Some(LangItem::Mcp) => lock::tools(db, key)?.map(|tools| Locked::Server(tools)),
            Some(LangItem::Openapi) => lock::service(db, key)?.map(Locked::Service),
            _ => None,
        })
    }

    pub fn names(self) -> Vec<&'a str> {
        match self {
            Locked::Server(tools) => tools.iter().map(|tool| tool.name.as_str()).collect(),
            Locked::Service(service) => service.names().collect(),
        }
    }

    pub fn has(self, name: &str) -> bool {
        match self {
            Locked::Server(tools) => tools.iter().any(|tool| tool.name == name),
            Locked::Service(service) => service.has(name),
        }
    }

    /// In the words of the server or the service.
    pub fn doc(self, name: &str) -> Option<String> {
        let doc = match self {
            Locked::Server(tools) => tools.iter().find(|tool| tool.name == name)?.description.clone(),
            Locked::Service(service) => {
                let operation = service.operation(name)?;
                let deprecated = if operation.deprecated { " **Deprecated.**" } else { "" };
                format!("`{}`{deprecated}\n\n{}", operation.route(), operation.description).trim_end().to_owned()
            }
        };
        (!doc.is_empty()).then_some(doc)
    }

    /// The parameters and the result of one tool or operation of the resource `key`.
    pub fn header(self, key: &Key, name: &str) -> Option<Header> {
        let (fields, is_open, result) = match self {
            Locked::Server(tools) => {
                let tool = tools.iter().find(|tool| tool.name == name)?;
                let (fields, is_open) = schema::tool_parameters(tool);
                (fields, is_open, schema::tool_result(tool))
            }
            Locked::Service(service) => {
                let (fields, result) = service.types(name)?.ok()?;
                (fields.clone(), false, result.clone())
            }
        };
        let header = Header::plain(key.clone(), name.into(), fields.iter().map(param_of).collect(), result);
        // Any other argument is taken as it is, just as one that a syntax error may hide is.
        Some(Header { broken: is_open, ..header })
    }

    /// For the resource `owner`, which lacks `name`.
    fn lacks(self, owner: &str, name: &str, shown: &str) -> (String, Option<String>) {
        let Locked::Service(service) = self else {
            return (format!("the server `{owner}` has no tool `{shown}`"), None);
        };
        let is_route = |own: &&str| service.operation(own).is_some_and(|operation| operation.route() == name);
        let by_route = name.contains(" /").then(|| service.names().find(is_route)).flatten();
        let help = match by_route {
            Some(own) => Some(format!("It has an `operationId`, so its name is `{}`.", as_key(own))),
            None => service
                .partial
                .then(|| "`flow.lock` has only what `allow` named. Add it there, and run `flow lock`.".into()),
        };
        (format!("`{owner}` has no operation `{shown}` in `flow.lock`"), help)
    }
}

pub(super) fn param_of(field: &Field) -> Param {
    Param {
        name: field.name.clone(),
        ty: field.ty.clone(),
        default: matches!(field.ty, Type::Optional(_) | Type::Null).then_some(Expr::NULL),
        doc: field.doc.clone(),
    }
}

fn unreadable(name: &Ident, error: &LockError) -> Diagnostic {
    Code::InvalidConfig.at(name.span, format!("cannot read `flow.lock`: {}", error.reason())).help(error.help())
}

impl<'a> Checker<'a> {
    /// A lock that cannot be read is reported at the resource's declaration.
    pub(super) fn locked(&self, resource: &KnownResource) -> Option<Locked<'a>> {
        Locked::of(self.db, resource.lang(), &resource.key).ok().flatten()
    }

    pub(super) fn locked_header(&self, resource: &KnownResource, name: &str) -> Option<Header> {
        self.locked(resource)?.header(&resource.key, name)
    }

    /// As [`Checker::locked_header`] for a name in the source, which is reported if it cannot be called.
    pub(super) fn locked_callee(&mut self, resource: &KnownResource, name: &Ident, code: Code) -> Option<Header> {
        let problem = match Locked::of(self.db, resource.lang(), &resource.key).ok()? {
            // Its declaration has the error.
            None if resource.is(LangItem::Openapi) => return None,
            None => Code::InvalidConfig
                .at(name.span, format!("the tools of `{}` are not in `flow.lock`", resource.name))
                .help(LOCK_SERVER),
            Some(locked) if !locked.has(&name.text) => {
                let is_awaited = resource.is(LangItem::Openapi)
                    && resource
                        .fields
                        .field("allow")
                        .items()
                        .unwrap_or_default()
                        .iter()
                        .any(|it| it.text() == Some(&*name.text));
                if is_awaited {
                    return None;
                }
                let (message, help) = locked.lacks(&resource.name, &name.text, &as_key(&name.text));
                match help {
                    Some(help) => code.at(name.span, message).help(help).or_nearest(&name.text, locked.names(), as_key),
                    None => code.at(name.span, message).suggest(&name.text, &locked.names(), "In `flow.lock` it has"),
                }
            }
            Some(_) if !is_allowed(resource, &name.text) => {
                code.at(name.span, format!("the `allow` of `{}` leaves out `{}`", resource.name, name.text))
            }
            Some(Locked::Service(service)) if let Some(Err(error)) = service.types(&name.text) => {
                unreadable(name, error)
            }
            Some(locked) => return locked.header(&resource.key, &name.text),
        };
        self.report(problem);
        None
    }

    /// `server.tool` as a value. Without a lock, any name of an MCP server's is taken on trust until the run.
    pub(super) fn locked_tool(&mut self, of: &Typed, name: &Ident) -> Option<Typed> {
        if of.ty != Type::Resource(Sort::Tool) || !name.quoted && matches!(&*name.text, "name" | "description") {
            return None;
        }
        let known = self.known(&of.expr);
        let resource = known.resource().filter(|resource| resource.is_lockable())?;
        if self.locked(resource).is_some() && self.locked_callee(resource, name, Code::UnknownField).is_none() {
            return Some(Typed::error());
        }
        Some(Typed { expr: Expr::McpTool(Box::new(of.expr.clone()), name.text.clone()), ..of.clone() })
    }

    /// Checks the declaration of an `mcp` or an `openapi` against the lock.
    pub(super) fn check_locked(&mut self, key: &Key, name: &Ident, binding: &BoundFields) {
        self.offer_allowed(key, binding);
        let kind = binding.header.attributes.lang;
        let allow = binding.written("allow").filter(|(allowed, _)| allowed.is_null() != Some(true));
        let locked = match Locked::of(self.db, kind, key) {
            Ok(Some(locked)) => locked,
            Err(error) => return self.diagnostics.push(unreadable(name, error)),
            Ok(None) if kind == Some(LangItem::Openapi) => {
                let message = format!("the operations of `{}` are not in `flow.lock`", name.text);
                return self.diagnostics.push(Code::InvalidConfig.at(name.span, message).help(LOCK_SERVICE));
            }
            Ok(None) => {
                let message = format!("these names are not checked, because `{}` is not in `flow.lock`", name.text);
                let unchecked =
                    allow.map(|(_, entry)| Code::UnlockedServer.at(entry.key.span, message).help(LOCK_SERVER));
                return self.remarks.extend(unchecked);
            }
        };
        if let Locked::Service(service) = locked
            && let Some(reason) = staleness(service, binding)
        {
            let stale =
                Code::InvalidConfig.at(name.span, format!("`flow.lock` is out of date for `{}`: {reason}", name.text));
            return self.diagnostics.push(stale.help("Run `flow lock`."));
        }
        let Some((allowed, entry)) = allow else { return };
        for wrong in allowed.items().unwrap_or_default().iter().filter_map(Known::text).filter(|it| !locked.has(it)) {
            let (message, help) = locked.lacks(&name.text, wrong, wrong);
            let unknown = Code::UnknownName.at(find_text(&entry.value, wrong).span, message);
            self.report(match (locked, help) {
                // The document may well have it, however like a locked name it is.
                (Locked::Service(service), _) if service.partial => {
                    unknown.help("`allow` has changed. Run `flow lock`.")
                }
                (_, Some(help)) => unknown.help(help),
                _ => unknown.suggest_text(wrong, &locked.names(), "In `flow.lock` it has"),
            });
        }
    }
}

fn staleness(service: &Service, binding: &BoundFields) -> Option<String> {
    match (&service.spec, binding.known("spec").text().map(Name::from)) {
        (Some(locked), Some(written)) if **locked != *written => Some(format!("it was locked from `{locked}`")),
        _ if service.partial && binding.known("allow").is_null() == Some(true) => {
            Some("it has only the operations that an earlier `allow` named".to_owned())
        }
        _ => None,
    }
}
