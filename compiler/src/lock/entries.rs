//! A lock as a check sees it: an index of its entries, each of which is parsed when it is first used.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use flow_ir::{ApiOperation, Field, LockedStatement, LockedTool, Type};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::scan::Scanner;
use super::{Lock, LockError, check_version};
use crate::db::{Db, File};
use crate::schema;

struct Entry<T> {
    text: Arc<str>,
    place: Range<usize>,
    parsed: OnceLock<Result<Box<T>, LockError>>,
}

impl<T: DeserializeOwned> Entry<T> {
    fn get(&self) -> Result<&T, &LockError> {
        let parse = || serde_json::from_str(&self.text[self.place.clone()]).map_err(|_| damage_in(&self.text));
        self.parsed.get_or_init(parse).as_deref()
    }
}

/// Parses the whole text, so that the message has the line.
fn damage_in(text: &str) -> LockError {
    Lock::parse(text).err().unwrap_or_else(|| LockError::Unreadable("its indentation does not match its braces".into()))
}

type Entries<T> = BTreeMap<String, Entry<T>>;

/// The fields that an operation takes, and its result.
type OperationTypes = (Arc<[Field]>, Type);

struct Operation {
    entry: Entry<ApiOperation>,
    types: OnceLock<Result<OperationTypes, LockError>>,
}

/// A [`super::LockedApi`].
#[derive(Default)]
pub(crate) struct Service {
    pub spec: Option<String>,
    pub partial: bool,
    pub server: String,
    operations: BTreeMap<String, Operation>,
    schemas: Entries<Arc<Json>>,
}

impl Service {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.operations.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.operations.contains_key(name)
    }

    pub fn operation(&self, name: &str) -> Option<&ApiOperation> {
        self.operations.get(name)?.entry.get().ok()
    }

    pub fn schema(&self, name: &str) -> Option<&Arc<Json>> {
        self.schemas.get(name)?.get().ok()
    }

    pub fn types(&self, name: &str) -> Option<Result<&OperationTypes, &LockError>> {
        let Operation { entry, types } = self.operations.get(name)?;
        let read = || {
            let (operation, damage) = (entry.get().map_err(LockError::clone)?, OnceCell::new());
            let find = |name: &str| {
                self.schemas.get(name)?.get().map_err(|error| damage.set(error.clone())).ok().map(|schema| &**schema)
            };
            let types = (schema::operation_fields(operation, &find), schema::operation_result(operation, &find));
            damage.get().cloned().map_or(Ok(types), Err)
        };
        Some(types.get_or_init(read).as_ref())
    }
}

#[derive(Default)]
struct Index {
    text: Arc<str>,
    servers: Entries<Arc<[LockedTool]>>,
    apis: BTreeMap<String, Service>,
    databases: BTreeMap<String, Entries<LockedStatement>>,
}

impl PartialEq for Index {
    fn eq(&self, other: &Index) -> bool {
        self.text == other.text
    }
}

impl Eq for Index {}

fn entry<T>(text: &Arc<str>, scanner: &mut Scanner) -> Option<Entry<T>> {
    Some(Entry { text: text.clone(), place: scanner.skip()?, parsed: OnceLock::new() })
}

fn map_of<T>(scanner: &mut Scanner, value: &dyn Fn(&mut Scanner) -> Option<T>) -> Option<BTreeMap<String, T>> {
    let mut members = Vec::new();
    scanner.object(&mut |scanner, key| value(scanner).map(|value| members.push((key, value))))?;
    Some(members.into_iter().collect())
}

fn scan_service(text: &Arc<str>, scanner: &mut Scanner) -> Option<Service> {
    let mut service = Service::default();
    scanner.object(&mut |scanner, key| {
        match key.as_str() {
            "spec" => service.spec = scanner.parse()?,
            "partial" => service.partial = scanner.parse()?,
            "server" => service.server = scanner.parse()?,
            "operations" => {
                service.operations =
                    map_of(scanner, &|it| Some(Operation { entry: entry(text, it)?, types: OnceLock::new() }))?
            }
            "schemas" => service.schemas = map_of(scanner, &|it| entry(text, it))?,
            _ => _ = scanner.skip()?,
        }
        Some(())
    })?;
    Some(service)
}

fn scan(text: &Arc<str>, trusts_indentation: bool) -> Option<Index> {
    let (mut index, mut is_readable) = (Index { text: text.clone(), ..Index::default() }, false);
    let mut scanner = Scanner::new(text, trusts_indentation);
    scanner.object(&mut |scanner, key| {
        match key.as_str() {
            "version" => is_readable = check_version(scanner.parse()?).is_ok(),
            "servers" => index.servers = map_of(scanner, &|it| entry(text, it))?,
            "apis" => index.apis = map_of(scanner, &|it| scan_service(text, it))?,
            "databases" => index.databases = map_of(scanner, &|it| map_of(it, &|it| entry(text, it)))?,
            _ => _ = scanner.skip()?,
        }
        Some(())
    })?;
    (is_readable && scanner.is_at_end()).then_some(index)
}

#[salsa::tracked]
fn index(db: &dyn Db, file: File) -> Result<Index, LockError> {
    let Ok(text) = file.contents(db) else { return Ok(Index::default()) };
    scan(text, true).or_else(|| scan(text, false)).ok_or_else(|| damage_in(text))
}

/// The lock that holds a resource, and the resource's name there.
fn index_of<'db, 'k>(db: &'db dyn Db, resource: &'k str) -> Result<(&'db Index, &'k str), &'db LockError> {
    let (path, name) = Lock::place_of(resource);
    Ok((index(db, db.file(&path)).as_ref()?, name))
}

/// The tools of an `mcp` resource, if it is locked.
pub(crate) fn tools<'db>(db: &'db dyn Db, resource: &str) -> Result<Option<&'db Arc<[LockedTool]>>, &'db LockError> {
    let (index, name) = index_of(db, resource)?;
    index.servers.get(name).map(Entry::get).transpose()
}

/// The operations of an `openapi` resource, if it is locked.
pub(crate) fn service<'db>(db: &'db dyn Db, resource: &str) -> Result<Option<&'db Service>, &'db LockError> {
    index_of(db, resource).map(|(index, name)| index.apis.get(name))
}

pub(crate) fn has_database(db: &dyn Db, resource: &str) -> bool {
    index_of(db, resource).is_ok_and(|(index, name)| index.databases.contains_key(name))
}

pub(crate) fn statement(db: &dyn Db, resource: &str, sql: &str) -> Result<Option<LockedStatement>, LockError> {
    let (index, name) = index_of(db, resource).map_err(LockError::clone)?;
    let entry = index.databases.get(name).and_then(|statements| statements.get(sql));
    entry.map(|entry| entry.get().cloned().map_err(LockError::clone)).transpose()
}
