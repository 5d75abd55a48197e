//! The salsa database: source files as inputs, read on first use through the host.

use std::sync::{Arc, Mutex, PoisonError};

use flow_ir::{Key, Name};
use rustc_hash::FxHashMap;
use salsa::Setter;

use crate::stdlib;

/// A file's text, or why it cannot be read.
pub type Contents = Result<Arc<str>, String>;

/// Reads files for the compiler, which does no I/O itself. Paths are relative to the project's root and use `/`.
pub trait Host: Send + Sync + 'static {
    /// A path that ends in `/` is a folder's. Its text has a line for each file and folder in it, the folders with a
    /// `/` after them, and none for a link.
    fn read(&self, path: &str) -> Contents;
}

impl<F: Fn(&str) -> Contents + Send + Sync + 'static> Host for F {
    fn read(&self, path: &str) -> Contents {
        self(path)
    }
}

#[salsa::input]
pub(crate) struct File {
    pub path: Arc<str>,
    pub contents: Contents,
}

/// A top-level item. One with no usable name (a test, or the second of two alike) gets a made-up one.
#[salsa::interned]
pub(crate) struct ItemId<'db> {
    #[returns(copy)]
    pub file: File,
    pub name: Name,
}

#[salsa::db]
pub(crate) trait Db: salsa::Database {
    fn file(&self, path: &str) -> File;
}

/// Checks and compiles files, and remembers its work between edits. A clone shares that work and can be sent to
/// another thread; [`Compiler::set_contents`] waits until every clone is gone.
#[salsa::db]
#[derive(Clone)]
pub struct Compiler {
    storage: salsa::Storage<Self>,
    files: Arc<Mutex<FxHashMap<Arc<str>, File>>>,
    host: Arc<dyn Host>,
}

#[salsa::db]
impl salsa::Database for Compiler {}

#[salsa::db]
impl Db for Compiler {
    fn file(&self, path: &str) -> File {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = files.get(path) {
            return *file;
        }
        let (contents, durability) = match stdlib::source(path) {
            Some(text) => (Ok(text.into()), salsa::Durability::HIGH),
            None => (self.host.read(path), salsa::Durability::LOW),
        };
        let path: Arc<str> = path.into();
        let file = File::builder(path.clone(), contents).durability(durability).new(self);
        files.insert(path, file);
        file
    }
}

impl Compiler {
    pub fn new(host: impl Host) -> Compiler {
        Compiler { storage: salsa::Storage::default(), files: Arc::default(), host: Arc::new(host) }
    }

    /// Also calls `log` with the name of each query that runs, which shows how much an edit costs.
    pub fn with_query_log(host: impl Host, log: impl Fn(String) + Send + Sync + 'static) -> Compiler {
        let storage = salsa::Storage::new(Some(Box::new(move |event: salsa::Event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                log(format!("{database_key:?}"));
            }
        })));
        Compiler { storage, ..Compiler::new(host) }
    }

    pub fn contents(&self, path: &str) -> &Contents {
        self.file(path).contents(self)
    }

    pub fn set_contents(&mut self, path: &str, contents: Contents) {
        let file = self.file(path);
        if *file.contents(self) != contents {
            drop(file.set_contents(self).to(contents));
        }
    }

    /// Reads the files as they are now, with the editor's buffers, for a compiler that tries out a change.
    pub(crate) fn snapshot(&self) -> impl Host + use<> {
        let read = |path: Arc<str>| (path.clone(), self.contents(&path).clone());
        let (files, host): (FxHashMap<_, _>, _) = (self.paths().into_iter().map(read).collect(), self.host.clone());
        move |path: &str| files.get(path).cloned().unwrap_or_else(|| host.read(path))
    }

    /// The paths that the host has been asked for.
    pub fn paths(&self) -> Vec<Arc<str>> {
        let files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        files.keys().filter(|path| !stdlib::owns(path)).cloned().collect()
    }
}

impl<'db> ItemId<'db> {
    pub(crate) fn key(self, db: &'db dyn Db) -> Key {
        key_in(self.file(db).path(db), self.name(db))
    }

    pub(crate) fn from_key(db: &'db dyn Db, key: &str) -> ItemId<'db> {
        let (path, name) = key.rsplit_once('#').unwrap_or_default();
        let path = stdlib::path_of(name).filter(|_| path == stdlib::MODULE).unwrap_or(path);
        ItemId::new(db, db.file(path), Name::from(name))
    }
}

pub(crate) fn key_in(path: &str, name: &str) -> Key {
    [if stdlib::owns(path) { stdlib::MODULE } else { path }, "#", name].concat().into()
}

/// The path of `relative`, as seen from the file at `from`.
pub fn beside(from: &str, relative: &str) -> String {
    let folder = if relative.starts_with('/') { "" } else { from.rfind('/').map_or("", |end| &from[..=end]) };
    let joined = format!("{folder}{}", relative.replace('\\', "/"));
    let mut parts: Vec<&str> = Vec::new();
    for part in joined.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if parts.pop_if(|last| part == ".." && *last != "..").is_none() {
            parts.push(part);
        }
    }
    format!("{}{}", if joined.starts_with('/') { "/" } else { "" }, parts.join("/"))
}
