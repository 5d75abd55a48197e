//! A whole program: the flows of one file and everything that they use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Action, ApiOperation, Expr, Field, Graph, Key, Name, SecretPart, Type, Value, is_flow_key, key_name};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// The flows declared in the compiled file, in source order.
    pub entries: Vec<Key>,
    pub flows: BTreeMap<Key, Arc<Flow>>,
    /// The built-in kinds of nodes and resources that are used, by name.
    pub kinds: BTreeMap<Name, Arc<Signature>>,
    /// Constants and top-level resources.
    pub constants: BTreeMap<Key, Arc<Expr>>,
    pub functions: BTreeMap<Key, Arc<PureFunction>>,
    pub types: BTreeMap<Key, Type>,
    /// What `flow.lock` holds for each `mcp` resource that is in it, by the resource's key.
    pub locks: BTreeMap<Key, Arc<[LockedTool]>>,
    /// The operations that are used of each `openapi` resource, by the resource's key.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub apis: BTreeMap<Key, Arc<UsedApi>>,
    /// The schedules declared in the compiled file, in source order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schedules: Vec<Schedule>,
    /// Tells its memories and schedules from those of a file of the same name in another folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<Name>,
    #[serde(default, skip_serializing_if = "Edition::is_first")]
    pub edition: Edition,
    /// It holds an [`Expr::Url`], so templates must note where they write their values.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passes_urls: bool,
    /// The same for an [`Expr::Html`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writes_html: bool,
}

/// The rules by which the machine runs a program. A run keeps its program, so when it resumes under a later Flow it
/// makes the calls that it made before, and repeats none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Edition {
    /// That of IR version 1.
    #[default]
    First,
    Second,
}

impl Edition {
    /// What the compiler writes.
    pub const LATEST: Edition = Edition::Second;

    pub fn is_first(&self) -> bool {
        *self == Edition::First
    }
}

/// Starts a flow at set times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// The resource, which is also among the program's constants.
    pub key: Key,
    /// Five fields, or six with the seconds first, of numbers, names and `* , - /`.
    pub cron: Name,
    /// As the IANA database spells it.
    pub timezone: Name,
    pub flow: Key,
    /// A record of arguments, each of its parameter's type.
    pub input: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Flow {
    pub signature: Arc<Signature>,
    pub graph: Graph,
    /// It uses values of its type `T`, and does not just pass them on in fields of its result. So where it is given no
    /// type, its body runs with `json`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_type: bool,
}

/// What a flow or a built-in kind takes and gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Signature {
    pub name: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<Name>,
    pub params: Vec<Param>,
    /// To be instantiated with the node's type argument.
    pub result: Type,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    /// Marked `@destructive` itself. What it calls is not counted here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub destructive: bool,
    /// The field of the result whose value names the port that fires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port_field: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<ProjectUse>,
}

impl Signature {
    /// One with no doc and no attributes.
    pub fn new(name: Name, params: Vec<Param>, result: Type) -> Signature {
        Signature { name, params, result, ..Signature::default() }
    }
}

/// From `@project`: when a kind keeps data under the name of a file, which another project may have too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProjectUse {
    /// It stores the paths of the files that it is given.
    Files,
    /// If this field is written.
    IfGiven(Name),
    /// Unless this field gives the data a name of its own.
    UnlessNamed(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Param {
    pub name: Name,
    #[serde(rename = "type")]
    pub ty: Type,
    /// Reads no parameter. Every parameter that may be left out has one: an optional's is `null`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Expr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<Name>,
}

/// A condition over the parameters. The checker tests it where it can, and the machine always does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub condition: Expr,
    pub message: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PureFunction {
    pub arity: u32,
    pub body: Expr,
}

/// A tool as its MCP server describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockedTool {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub input_schema: serde_json::Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<serde_json::Value>,
    /// By the server's hints, and true when it gives none.
    pub destructive: bool,
    /// The server says outright that it is destructive. Each run asks the server, so `flow.lock` does not hold this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub marked_destructive: bool,
}

/// As much of a locked [`crate::Api`] as a program needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UsedApi {
    /// As [`crate::Api::server`].
    pub server: String,
    /// All that are locked, where the resource is used whole, as in `tools <- [forge]`.
    pub operations: BTreeMap<Name, Arc<UsedOperation>>,
    /// Those that the operations' requests refer to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub schemas: crate::SharedSchemas,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UsedOperation {
    /// Its result's schema is empty: each node says what it reads of the reply.
    pub operation: ApiOperation,
    /// Its parameters and `body`.
    pub fields: Arc<[Field]>,
}

impl Program {
    /// The file's own flow with this name.
    pub fn entry(&self, name: &str) -> Result<&Key, String> {
        let found = self.entries.iter().find(|key| key_name(key) == name);
        found.ok_or_else(|| format!("there is no flow `{name}`; this file has {}", self.entry_names()))
    }

    /// As a list for a message.
    pub fn entry_names(&self) -> String {
        self.entries.iter().map(|key| key_name(key)).collect::<Vec<_>>().join(", ")
    }

    /// Whether it keeps anything under the name of one of its files, which another project may have too.
    pub fn needs_project(&self) -> bool {
        let mut needs = !self.schedules.is_empty() || self.ingests();
        for flow in &self.entries {
            self.walk_from(flow, &mut |expr| {
                let Expr::Resource(resource) = expr else { return };
                let field = |name: &str| resource.arguments.iter().find(|(own, _)| **own == *name).map(|(_, it)| it);
                let is_shared = |name: &str| match field(name) {
                    Some(Expr::Literal(Value::String(name))) => !is_flow_key(name),
                    other => matches!(other, Some(Expr::Template(_))),
                };
                needs |= match self.project_use(&resource.kind) {
                    Some(ProjectUse::UnlessNamed(name)) => !is_shared(&name),
                    Some(ProjectUse::IfGiven(name)) => field(&name).is_some(),
                    Some(ProjectUse::Files) | None => false,
                };
            });
        }
        needs
    }

    pub fn ingests(&self) -> bool {
        self.kinds.keys().any(|kind| self.project_use(kind) == Some(ProjectUse::Files))
    }

    fn project_use(&self, kind: &str) -> Option<ProjectUse> {
        match kind {
            _ if !self.edition.is_first() => self.kinds.get(kind)?.project.clone(),
            // The first edition's IR has no `@project`. No kind is ever added here.
            "session" => Some(ProjectUse::UnlessNamed("agentId".into())),
            "blackboard" => Some(ProjectUse::UnlessNamed("board".into())),
            "contextBuffer" => Some(ProjectUse::IfGiven("key".into())),
            "semanticMemory.ingest" => Some(ProjectUse::Files),
            _ => None,
        }
    }

    /// Follows names to the type that they stand for.
    pub fn resolve<'a>(&'a self, mut ty: &'a Type) -> &'a Type {
        // Bounded, so that a damaged IR with a cycle of names cannot hang.
        for _ in 0..=self.types.len() {
            match ty {
                Type::Named(key) => ty = self.types.get(key).unwrap_or(&Type::Never),
                _ => return ty,
            }
        }
        &Type::Never
    }

    /// The environment variables that a run of `flow` may read.
    pub fn variables(&self, flow: &Key) -> Variables {
        let mut found = Variables::default();
        self.walk_from(flow, &mut |expr| match expr {
            Expr::Env(name) => drop(found.env.insert(name.clone())),
            Expr::Literal(Value::Secret(secret)) => {
                for part in secret.0.iter() {
                    if let SecretPart::Variable(name) = part {
                        found.secrets.insert(name.clone());
                    }
                }
            }
            _ => {}
        });
        found
    }

    /// Calls `each` with every expression, and every part of one, that a run of `flow` may evaluate.
    pub fn walk_from<'a>(&'a self, flow: &'a Key, each: &mut dyn FnMut(&'a Expr)) {
        let mut seen = BTreeSet::new();
        let mut pending = vec![flow];
        while let Some(key) = pending.pop() {
            if !seen.insert(key) {
                continue;
            }
            let flow = self.flows.get(key);
            if let Some(flow) = flow {
                flow.graph.walk_nodes(&mut |node| {
                    if let Action::Flow { flow, .. } = &node.action {
                        pending.push(flow);
                    }
                });
            }
            let mut visit = |expr| match expr {
                &Expr::Constant(ref key) | &Expr::Apply(ref key, _) | &Expr::Flow(ref key) => pending.push(key),
                other => each(other),
            };
            if let Some(flow) = flow {
                flow.graph.walk_exprs(&mut visit);
                flow.signature.params.iter().flat_map(|param| &param.default).for_each(|expr| expr.walk(&mut visit));
            }
            let body = self.functions.get(key).map(|function| &function.body);
            self.constants.get(key).map(|expr| &**expr).into_iter().chain(body).for_each(|expr| expr.walk(&mut visit));
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Variables {
    /// Named by `env("…")`.
    pub env: BTreeSet<Name>,
    /// Named by `secret("…")`.
    pub secrets: BTreeSet<Name>,
}
