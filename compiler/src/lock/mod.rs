//! `flow.lock`: what the MCP servers, web services and databases that are declared in its folder offer.
//!
//! [`Lock`] is the whole file, for those who change it. A check reads only the entries that it uses, through [`entries`].

mod drift;
mod entries;
mod scan;
mod text;

use std::collections::BTreeMap;
use std::sync::Arc;

use flow_ir::{Api, LockedStatement, LockedTool};
use serde::{Deserialize, Serialize};

use crate::db::beside;
pub(crate) use entries::{Service, has_database, service, statement, tools};

/// Version 2 added `apis` and `databases`. A lock with neither is still written as version 1.
pub const LOCK_VERSION: u32 = 2;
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

impl From<serde_json::Error> for LockError {
    fn from(error: serde_json::Error) -> LockError {
        LockError::Unreadable(error.to_string())
    }
}

/// Each section has its resources by `file#resource`, or `file#flow.resource` for one inside a flow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    pub servers: BTreeMap<String, Arc<[LockedTool]>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub apis: BTreeMap<String, LockedApi>,
    /// Each database's statements, by their text.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub databases: BTreeMap<String, BTreeMap<String, LockedStatement>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockedApi {
    /// The resource's `spec`, unless that depends on the environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<String>,
    /// The resource has an `allow`, so the document may have more operations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    #[serde(flatten)]
    pub api: Api,
}

/// A database is locked under each file that sends it statements, so that locking one file keeps those of the others.
pub fn database_key(flow: &str, database: &str) -> String {
    crate::db::key_in(flow.rsplit_once('#').map_or(flow, |(path, _)| path), flow_ir::key_name(database)).to_string()
}

/// A later version may have changed all else, so this is read first.
fn check_version(version: u64) -> Result<(), LockError> {
    if version > u64::from(LOCK_VERSION) { Err(LockError::Newer(version)) } else { Ok(()) }
}

impl Lock {
    pub fn parse(text: &str) -> Result<Lock, LockError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let text = text.trim_start_matches('\u{feff}');
        check_version(serde_json::from_str::<Versioned>(text)?.version)?;
        Ok(serde_json::from_str(text)?)
    }

    /// The path of the lock that holds the resource with this key, and its name in there.
    pub fn place_of(resource: &str) -> (String, &str) {
        let path = resource.rsplit_once('#').map_or(resource, |(path, _)| path);
        (beside(path, LOCK_FILE), &resource[path.rfind('/').map_or(0, |slash| slash + 1)..])
    }

    /// Those of its resources, of every sort.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.servers.keys().chain(self.apis.keys()).chain(self.databases.keys())
    }

    /// Removes the resources for which `new_name` gives one, and gives them under that name.
    pub fn take(&mut self, new_name: &dyn Fn(&str) -> Option<String>) -> Lock {
        fn take<T>(from: &mut BTreeMap<String, T>, new_name: &dyn Fn(&str) -> Option<String>) -> BTreeMap<String, T> {
            let names: Vec<_> = from.keys().filter_map(|old| Some((old.clone(), new_name(old)?))).collect();
            names.into_iter().filter_map(|(old, new)| Some((new, from.remove(&old)?))).collect()
        }
        Lock {
            servers: take(&mut self.servers, new_name),
            apis: take(&mut self.apis, new_name),
            databases: take(&mut self.databases, new_name),
        }
    }

    pub fn extend(&mut self, other: Lock) {
        self.servers.extend(other.servers);
        self.apis.extend(other.apis);
        self.databases.extend(other.databases);
    }
}
