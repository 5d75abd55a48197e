//! `flow lock`

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_compiler::{Code, Compiler, LangItem, Lock, LockError, beside};
use flow_effects::{Context, Effects};
use flow_ir::{Expr, Key, LockedTool, Program, Value};
use flow_kinds::mcp_server;
use flow_machine::Evaluator;
use flow_protocol::{ListTools, McpServer};

use crate::exit::{self, Done, Stop};
use crate::running::home;
use crate::{diagnostics, sources};

/// Start each MCP server once and save its tools' schemas in flow.lock, beside the file that declares it
#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders to search for .flow files [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write nothing, and fail if a server differs from flow.lock
    #[arg(long)]
    check: bool,
}

type Servers = BTreeMap<String, Arc<[LockedTool]>>;

pub fn run(args: Args) -> Done {
    let compiler = flow_project::compiler(Path::new(""));
    let named = sources::flow_files(&args.paths)?;
    let paths: BTreeSet<Arc<str>> =
        named.iter().flat_map(|path| compiler.with_imports(&sources::name_of(path))).collect();
    let paths = Vec::from_iter(paths);
    // Other errors may be those that a new lock mends, but a syntax error can hide a server.
    if diagnostics::all(&compiler, &paths).any(|(_, diagnostic)| diagnostic.code == Code::Syntax) {
        diagnostics::print_human(&compiler, &paths, &str::to_owned);
        return Err(Stop::Reported);
    }
    let mut locks = read_locks(&compiler, &paths)?;
    let mut servers = BTreeMap::new();
    paths.iter().try_for_each(|path| declared_servers(compiler.partial_program(path), &mut servers))?;
    if servers.is_empty() {
        exit::note("These files declare no MCP server.");
    }
    for (key, tools) in crate::running::runtime::block_on(list_tools(servers))? {
        let (path, name) = Lock::place_of(&key);
        locks.entry(path).or_default().1.insert(name.to_owned(), tools);
    }

    let mut drifted = false;
    for (path, (old, new)) in locks.into_iter().filter(|(_, (old, new))| old != new) {
        changes(&old, &new).iter().for_each(|change| exit::note(exit::printable(&format!("{path}: {change}"))));
        drifted = true;
        if !args.check {
            sources::replace(Path::new(&path), &Lock { servers: new, ..Lock::default() }.to_text())?;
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

/// For each lock, its servers now, and those that stay because they belong to files that are not being locked.
fn read_locks(compiler: &Compiler, paths: &[Arc<str>]) -> Result<BTreeMap<String, (Servers, Servers)>, Stop> {
    let places: BTreeSet<String> = paths.iter().map(|path| beside(path, flow_compiler::LOCK_FILE)).collect();
    let read = |place: String| {
        let text = compiler.contents(&place).clone().map_err(LockError::Unreadable);
        let lock =
            if Path::new(&place).exists() { text.and_then(|text| Lock::parse(&text)) } else { Ok(Lock::default()) };
        let old = lock
            .map_err(|error| Stop::Usage(format!("cannot read {place}: {}. {}", error.reason(), error.help())))?
            .servers;
        let mut kept = old.clone();
        kept.retain(|name, _| {
            let file = beside(&place, name.rsplit_once('#').map_or(name, |(file, _)| file));
            Path::new(&file).exists() && !paths.contains(&file.into())
        });
        Ok((place, (old, kept)))
    };
    places.into_iter().map(read).collect()
}

fn declared_servers(program: Program, servers: &mut BTreeMap<Key, McpServer>) -> Done {
    let program = Arc::new(program);
    let in_flows = program.flows.values().flat_map(|flow| {
        let mut graphs = vec![&flow.graph];
        flow.graph.walk_nodes(&mut |node| graphs.extend(node.action.body()));
        graphs.into_iter().flat_map(|graph| &graph.lets)
    });
    let names = program.constants.keys().chain(program.flows.keys()).flat_map(|key| program.variables(key).env);
    let env = names.filter_map(|name| Some((name.clone(), std::env::var(&*name).ok()?))).collect();
    let evaluator = Evaluator::new(program.clone(), env);
    for expr in program.constants.values().map(|expr| &**expr).chain(in_flows) {
        let Expr::Resource(resource) = expr else { continue };
        if LangItem::of(&resource.kind) != Some(LangItem::Mcp) {
            continue;
        }
        let mut needs_a_run = false;
        expr.walk(&mut |part| {
            needs_a_run |= matches!(part, Expr::Param(_) | Expr::Let { .. } | Expr::Node(_) | Expr::Item { .. })
        });
        if needs_a_run {
            exit::note(format!("`{}` is left out: its fields depend on its flow's values.", resource.key));
            continue;
        }
        let unusable = |reason: &dyn std::fmt::Display| {
            Stop::Usage(format!("cannot start `{}`: {reason}. Run `flow check`.", resource.key))
        };
        if let Value::Resource(server) = evaluator.evaluate(expr, &[]).map_err(|error| unusable(&error.message))? {
            servers.insert(resource.key.clone(), mcp_server(&server).map_err(|error| unusable(&error.message))?);
        }
    }
    Ok(())
}

async fn list_tools(servers: BTreeMap<Key, McpServer>) -> Result<Vec<(Key, Arc<[LockedTool]>)>, Stop> {
    let effects = Effects::from_env(home::path());
    let mut listed = Vec::new();
    let mut outcome = Ok(());
    for (key, server) in servers {
        match effects.call(ListTools(server), &Context::new("lock")).await {
            Ok(mut tools) => {
                tools.sort_by(|a, b| a.name.cmp(&b.name));
                // Each run asks the server for the mark, and a lock without it stays as it was written.
                tools.iter_mut().for_each(|tool| tool.marked_destructive = false);
                listed.push((key, tools.into()));
            }
            Err(mut error) => {
                error.message = format!("`{key}`: {}", error.message);
                outcome = Err(Stop::Error(error));
                break;
            }
        }
    }
    effects.shutdown().await;
    outcome.map(|()| listed)
}

fn changes(old: &Servers, new: &Servers) -> Vec<String> {
    let mut found: Vec<String> = old
        .keys()
        .filter(|name| !new.contains_key(*name))
        .map(|name| format!("{name} is no longer declared"))
        .collect();
    for (server, tools) in new {
        let Some(before) = old.get(server) else {
            found.push(format!("{server} is new, with {}", exit::counted(tools.len(), "tool")));
            continue;
        };
        let find = |among: &'_ [LockedTool], name: &str| among.iter().find(|tool| tool.name == name).cloned();
        found.extend(
            before
                .iter()
                .filter(|tool| find(tools, &tool.name).is_none())
                .map(|tool| format!("{server} lost `{}`", tool.name)),
        );
        found.extend(tools.iter().filter_map(|tool| match find(before, &tool.name) {
            None => Some(format!("{server} gained `{}`", tool.name)),
            Some(known) => (known != *tool).then(|| format!("{server} changed `{}`", tool.name)),
        }));
    }
    found
}
