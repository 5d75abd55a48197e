//! `flow.lock`: the tools of the MCP servers declared in its folder, and their schemas as Flow types.

use std::collections::BTreeMap;
use std::sync::Arc;

use flow_ir::{Field, LockedTool, Type};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::db::{Db, File, beside};

pub const LOCK_VERSION: u32 = 1;
pub const LOCK_FILE: &str = "flow.lock";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LockError {
    Newer(u64),
    Unreadable(String),
}

impl LockError {
    pub fn reason(&self) -> String {
        match self {
            LockError::Newer(version) => {
                format!("it has version {version}, and this program reads up to {LOCK_VERSION}")
            }
            LockError::Unreadable(reason) => reason.clone(),
        }
    }

    pub fn help(&self) -> &'static str {
        match self {
            LockError::Newer(_) => "Upgrade Flow.",
            LockError::Unreadable(_) => "Restore it, or delete it and run `flow lock`.",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub version: u32,
    /// By `file#resource`, or `file#flow.resource` for one inside a flow.
    pub servers: BTreeMap<String, Arc<[LockedTool]>>,
}

impl Default for Lock {
    fn default() -> Lock {
        Lock { version: LOCK_VERSION, servers: BTreeMap::new() }
    }
}

impl Lock {
    pub fn parse(text: &str) -> Result<Lock, LockError> {
        let unreadable = |error: serde_json::Error| LockError::Unreadable(error.to_string());
        let json: Json = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(unreadable)?;
        match json["version"].as_u64() {
            Some(version) if version > u64::from(LOCK_VERSION) => Err(LockError::Newer(version)),
            _ => serde_json::from_value(json).map_err(unreadable),
        }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("a lock is plain data") + "\n"
    }

    /// The path of the lock that holds the resource with this key, and its name in there.
    pub fn place_of(resource: &str) -> (String, &str) {
        let path = resource.rsplit_once('#').map_or(resource, |(path, _)| path);
        (beside(path, LOCK_FILE), &resource[path.rfind('/').map_or(0, |slash| slash + 1)..])
    }
}

#[salsa::tracked]
fn read(db: &dyn Db, file: File) -> Result<Lock, LockError> {
    file.contents(db).as_deref().map_or(Ok(Lock::default()), Lock::parse)
}

/// The locked tools of an `mcp` resource, if it is locked.
pub(crate) fn tools<'db>(db: &'db dyn Db, resource: &str) -> Result<Option<&'db Arc<[LockedTool]>>, &'db LockError> {
    let (path, name) = Lock::place_of(resource);
    read(db, db.file(&path)).as_ref().map(|lock| lock.servers.get(name))
}

/// The fields of a call of `tool`, and whether it takes others too.
pub(crate) fn parameters(tool: &LockedTool) -> (Arc<[Field]>, bool) {
    match Schemas::new(&tool.input_schema).read(&tool.input_schema) {
        Type::Record(fields) => (fields, is_open(&tool.input_schema)),
        _ => (Arc::new([]), tool.input_schema.get("properties").is_none()),
    }
}

/// `text`, beside the fields of the tool's structured result. With none of those, its content blocks.
pub(crate) fn result(tool: &LockedTool) -> Type {
    let own = match tool.output_schema.as_ref().map(|schema| Schemas::new(schema).read(schema)) {
        Some(Type::Record(fields)) => fields.to_vec(),
        Some(other) => vec![Field::new("value", other)],
        None => vec![Field::new("content", Type::list(Type::Json))],
    };
    let text = crate::types::field(&own, "text").is_none().then(|| Field::new("text", Type::String));
    Type::record(text.into_iter().chain(own))
}

fn is_open(schema: &Json) -> bool {
    schema.get("additionalProperties").is_some_and(|others| *others != false)
}

/// What a Flow type cannot say becomes `json`. The machine validates against the schema itself.
struct Schemas<'a> {
    root: &'a Json,
    /// The references being followed, so that a recursive schema ends.
    open: Vec<&'a str>,
    parts_left: usize,
}

impl<'a> Schemas<'a> {
    fn new(root: &'a Json) -> Schemas<'a> {
        Schemas { root, open: Vec::new(), parts_left: crate::types::MAX_PARTS / 2 }
    }

    fn read(&mut self, schema: &'a Json) -> Type {
        self.parts_left = self.parts_left.saturating_sub(1);
        if self.parts_left == 0 {
            return Type::Json;
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let target = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            let Some(target) = target.filter(|_| self.open.len() < 8 && !self.open.contains(&reference)) else {
                return Type::Json;
            };
            self.open.push(reference);
            let ty = self.read(target);
            self.open.pop();
            return ty;
        }
        let constant = schema.get("const").map(std::slice::from_ref);
        if let Some(values) = constant.or(schema["enum"].as_array().map(Vec::as_slice)) {
            return union(values.iter().map(literal).collect());
        }
        if let Some(cases) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            return union(cases.iter().map(|case| self.read(case)).collect());
        }
        match &schema["type"] {
            Json::Array(names) => union(names.iter().map(|name| self.named(name, schema)).collect()),
            name => self.named(name, schema),
        }
    }

    fn named(&mut self, name: &Json, schema: &'a Json) -> Type {
        let (low, high) = (schema["minimum"].as_f64(), schema["maximum"].as_f64());
        let range = low.or(high).map(|_| (low.unwrap_or(f64::MIN), high.unwrap_or(f64::MAX)));
        match name.as_str() {
            Some("string") => Type::String,
            Some("boolean") => Type::Bool,
            Some("null") => Type::Null,
            Some("integer") => Type::Int(range.map(|(low, high)| (low.ceil() as i64, high.floor() as i64))),
            Some("number") => Type::Float(range),
            Some("array") => Type::list(flow_ir::with_stack(|| self.read(&schema["items"]))),
            Some("object") => flow_ir::with_stack(|| self.object(schema)),
            _ => Type::Json,
        }
    }

    fn object(&mut self, schema: &'a Json) -> Type {
        let is_root = std::ptr::eq(schema, self.root);
        let Some(properties) = schema["properties"].as_object() else {
            return Type::Map(Arc::new(self.read(&schema["additionalProperties"])));
        };
        if !is_root && (is_open(schema) || properties.is_empty()) {
            return Type::Map(Arc::new(Type::Json));
        }
        let is_required = |name: &str| schema["required"].as_array().is_some_and(|all| all.iter().any(|n| n == name));
        Type::record(properties.iter().map(|(name, property)| {
            let ty = self.read(property);
            let doc = property["description"].as_str().map(Into::into);
            Field { name: name.as_str().into(), ty: if is_required(name) { ty } else { ty.optional() }, doc }
        }))
    }
}

fn literal(value: &Json) -> Type {
    match value {
        Json::Null => Type::Null,
        Json::String(text) => Type::StringLiteral(text.as_str().into()),
        Json::Bool(truth) => Type::BoolLiteral(*truth),
        other => other.as_i64().map_or(Type::Json, Type::IntLiteral),
    }
}

fn union(cases: Vec<Type>) -> Type {
    if cases.is_empty() || cases.contains(&Type::Json) { Type::Json } else { Type::union(&cases) }
}
