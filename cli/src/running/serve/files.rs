//! Loading the served files, and with `--watch` loading them again as they change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use flow_engine::Loaded;
use flow_server::{Catalog, Server};

use crate::exit::{Stop, note, printable};
use crate::running::run;
use crate::sources;

/// Polling works on every file system and with every editor, which notifications do not.
const POLL: Duration = Duration::from_millis(300);

/// When a file last changed and its length, if it exists.
type Stamp = Option<(SystemTime, u64)>;
type Stamps = BTreeMap<PathBuf, Stamp>;

pub struct Files {
    paths: Vec<PathBuf>,
    only: Vec<String>,
    loaded: BTreeMap<PathBuf, File>,
}

struct File {
    /// From the last time that it checked.
    program: Option<Loaded>,
    /// It, its imports and its lock, as they were when they were read.
    read: Stamps,
}

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len())))
}

fn load(path: &Path) -> (Result<Loaded, Stop>, Stamps) {
    let (sender, read) = mpsc::channel();
    let program = run::load(path, move |path| drop(sender.send((path.to_owned(), stamp(path)))));
    let loaded = program.and_then(|mut program| {
        // A file that has lost its last schedule still needs its project, to delete that schedule on a cluster.
        if program.project.is_none() {
            let stored = flow_project::stored_name(path).map_err(Stop::Usage)?;
            program.project =
                Some(stored.unwrap_or_else(|| flow_project::name_by_path(&flow_project::folder_of(path))).into());
        }
        Ok(Loaded { program: Arc::new(program), source: path.display().to_string() })
    });
    (loaded, read.try_iter().collect())
}

impl Files {
    pub fn new(paths: Vec<PathBuf>, only: Vec<String>) -> Files {
        Files { paths, only, loaded: BTreeMap::new() }
    }

    /// Every file must check.
    pub fn load(&mut self) -> Result<Catalog, Stop> {
        let mut failure = None;
        for path in sources::flow_files(&self.paths)? {
            let (program, read) = load(&path);
            // Each failure is told, and the last ends the command.
            let program = program.map_err(|stop| failure.replace(stop).map(Stop::report)).ok();
            self.loaded.insert(path, File { program, read });
        }
        failure.map_or_else(|| self.catalog(), Err).and_then(|catalog| match catalog.is_empty() {
            true => Err(Stop::Usage("these files have no flow to serve".to_owned())),
            false => Ok(catalog),
        })
    }

    fn catalog(&self) -> Result<Catalog, Stop> {
        let files = self.loaded.values().filter_map(|file| file.program.clone());
        Catalog::new(files.collect(), &self.only).map_err(Stop::Usage)
    }

    pub fn watch(mut self, server: Arc<Server>) {
        let runtime = tokio::runtime::Handle::current();
        let watch = move || {
            let mut before = None;
            loop {
                thread::sleep(POLL);
                // A named file is missing for a moment while some editors save it.
                let Ok(paths) = sources::flow_files(&self.paths) else { continue };
                let now = Some(self.stamps(&paths));
                // Only what has stopped changing is read, so that half a file is never served.
                if std::mem::replace(&mut before, now.clone()) == now && self.refresh(&paths) {
                    let reloaded = self.catalog().and_then(|catalog| {
                        let names = catalog.names();
                        runtime.block_on(server.reload(catalog))?;
                        note(format!("Reloaded. Serving {names}."));
                        Ok(())
                    });
                    reloaded.unwrap_or_else(|stop| complain("Nothing was reloaded", stop));
                }
            }
        };
        if let Err(error) = thread::Builder::new().stack_size(crate::running::runtime::STACK_BYTES).spawn(watch) {
            note(format!("warning: the files are not watched: {error}"));
        }
    }

    fn stamps(&self, paths: &[PathBuf]) -> Stamps {
        let read = self.loaded.values().flat_map(|file| file.read.keys());
        paths.iter().chain(read).map(|path| (path.clone(), stamp(path))).collect()
    }

    /// Gives whether any program came, went or changed.
    fn refresh(&mut self, paths: &[PathBuf]) -> bool {
        let count = self.loaded.len();
        self.loaded.retain(|path, _| paths.contains(path));
        let mut changed = self.loaded.len() < count;
        for path in paths {
            let is_fresh = |file: &File| file.read.iter().all(|(path, then)| stamp(path) == *then);
            if self.loaded.get(path).is_some_and(is_fresh) {
                continue;
            }
            let (program, read) = load(path);
            let program = program.map_err(|stop| complain(&format!("{} was not reloaded", path.display()), stop)).ok();
            changed |= program.is_some();
            let program = program.or_else(|| self.loaded.remove(path)?.program);
            self.loaded.insert(path.clone(), File { program, read });
        }
        changed
    }
}

fn complain(what: &str, stop: Stop) {
    let reason = match stop {
        Stop::Usage(message) => message,
        Stop::Error(error) => error.message,
        _ => "it has errors".to_owned(),
    };
    note(printable(&format!("{what}: {reason}.")));
}
