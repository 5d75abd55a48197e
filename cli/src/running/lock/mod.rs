//! `flow lock`

mod declared;
mod mcp;
mod openapi;
mod sql;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_compiler::{Code, Compiler, Lock, LockError, beside};
use flow_effects::Effects;

use crate::exit::{self, Done, Stop};
use crate::running::home;
use crate::{diagnostics, sources};
pub(in crate::running) use declared::{Declared, needs_a_run};

/// Save what each MCP server, API document and database offers in flow.lock, beside the file that declares it
#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders to search for .flow files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write nothing, and fail if any of them differs from flow.lock
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Done {
    let compiler = flow_project::compiler(Path::new(""));
    let named = sources::flow_files(&args.paths)?;
    let paths: BTreeSet<Arc<str>> =
        named.iter().flat_map(|path| compiler.with_imports(&sources::name_of(path))).collect();
    let paths = Vec::from_iter(paths);
    // Other errors may be those that a new lock mends, but a syntax error can hide a resource.
    if diagnostics::all(&compiler, &paths).any(|(_, diagnostic)| diagnostic.code == Code::Syntax) {
        diagnostics::print_human(&compiler, &paths, &str::to_owned);
        return Err(Stop::Reported);
    }
    let mut locks = read_locks(&compiler, &paths)?;
    let programs: Vec<Declared> = paths.iter().map(|path| Declared::of(&compiler, path)).collect();
    let mut found = describe(&programs)?;
    if found == Lock::default() {
        exit::note("These files declare no MCP server, API or SQL statement.");
    }
    for (place, (_, new)) in &mut locks {
        new.extend(found.take(&|key| {
            let (path, name) = Lock::place_of(key);
            (path == *place).then(|| name.to_owned())
        }));
    }

    let mut drifted = false;
    for (path, (old, new)) in locks.into_iter().filter(|(_, (old, new))| old != new) {
        old.changes(&new).iter().for_each(|change| exit::note(exit::printable(&format!("{path}: {change}"))));
        drifted = true;
        if !args.check {
            sources::replace(Path::new(&path), &new.to_text())?;
        }
    }
    match (drifted, args.check) {
        (true, true) => {
            exit::note("flow.lock is out of date. Run `flow lock`, and review the difference.");
            Err(Stop::Reported)
        }
        (true, false) => Ok(()),
        (false, _) => {
            exit::note("flow.lock is up to date.");
            Ok(())
        }
    }
}

/// What the resources offer now, by their keys.
fn describe(programs: &[Declared]) -> Result<Lock, Stop> {
    let mut found = Lock { apis: openapi::describe(programs)?, ..Lock::default() };
    crate::running::runtime::block_on(async {
        let effects = Effects::from_env(home::path());
        let outcome: Done = async {
            found.servers = mcp::describe(programs, &effects).await?;
            found.databases = sql::describe(programs, &effects).await?;
            Ok(())
        }
        .await;
        effects.shutdown().await;
        outcome
    })?;
    Ok(found)
}

/// Each lock as it is, and what stays of it because it belongs to files that are not being locked.
fn read_locks(compiler: &Compiler, paths: &[Arc<str>]) -> Result<BTreeMap<String, (Lock, Lock)>, Stop> {
    let places: BTreeSet<String> = paths.iter().map(|path| beside(path, flow_compiler::LOCK_FILE)).collect();
    let read = |place: String| {
        let text = compiler.contents(&place).clone().map_err(LockError::Unreadable);
        let lock =
            if Path::new(&place).exists() { text.and_then(|text| Lock::parse(&text)) } else { Ok(Lock::default()) };
        let old =
            lock.map_err(|error| Stop::Usage(format!("cannot read {place}: {}. {}", error.reason(), error.help())))?;
        let kept = old.clone().take(&|name| {
            let file = beside(&place, name.rsplit_once('#').map_or(name, |(file, _)| file));
            (Path::new(&file).exists() && !paths.contains(&file.into())).then(|| name.to_owned())
        });
        Ok((place, (old, kept)))
    };
    places.into_iter().map(read).collect()
}
