//! `flow prune`.

use std::collections::HashSet;
use std::time::Duration;

use flow_effects::Effects;
use flow_engine::{Engine, RunBuffers, Status, Summary, unix_ms};
use flow_protocol::{ErrorType, FlowError};

use crate::exit::{Done, counted, note, print, printable};
use crate::running::home;
use crate::running::runs::status_parser;
use crate::running::runtime::block_on;
use crate::running::words::parse_duration;

/// A file that is younger may be that of a run which is about to start, or which keeps no journal.
const STRAY_FILE_MS: i64 = 24 * 3600 * 1000;

/// Delete old runs, with the values, files and buffers that only they hold
///
/// Prints the id of each run that it deletes. A run that a process is working on is never deleted. Unless runs
/// are named, it also deletes the old files that no run holds, such as uploads that were never used.
#[derive(clap::Args)]
pub struct Args {
    /// Delete just these runs, whatever their age and status
    #[arg(value_name = "ID", conflicts_with_all = ["older_than", "status"])]
    ids: Vec<String>,

    /// Only runs that have not changed for this long. 0s takes all
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = parse_duration)]
    older_than: Duration,

    /// Only runs with one of these statuses
    #[arg(long, value_delimiter = ',', default_value = "succeeded,failed,cancelled", value_parser = status_parser())]
    status: Vec<Status>,

    /// Print the ids, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(args: Args) -> Done {
    let effects = Effects::from_env(home::path());
    let engine = Engine::open_existing(&home::path(), effects.clone())?;
    let age_ms = args.older_than.as_millis() as i64;
    let before = unix_ms().saturating_sub(age_ms);
    let is_due = |run: &Summary| {
        run.status != Status::Running && args.status.contains(&run.status) && run.updated_unix_ms <= before
    };
    let chosen = match args.ids.is_empty() {
        true => engine.runs(is_due, usize::MAX)?,
        false => args.ids.iter().map(|id| engine.summary(id)).collect::<Result<_, _>>()?,
    };
    if let Some(Summary { id, .. }) = chosen.iter().find(|run| run.status == Status::Running) {
        let message = format!("a process is working on run {id}; stop it with `flow cancel {id}` first");
        return Err(FlowError::new(ErrorType::Conflict, message).into());
    }
    let (ids, buffers) = match args.dry_run {
        true => (chosen.into_iter().map(|run| run.id).collect(), Vec::new()),
        false => {
            let buffers = engine.buffers(&chosen)?;
            (engine.delete(&chosen)?, buffers)
        }
    };
    // Before anything else can fail, since nothing will name these buffers again.
    let erased = if args.dry_run { Ok(()) } else { erase(&engine, &effects, buffers, &ids) };
    ids.iter().try_for_each(print)?;
    let verb = if args.dry_run { "Would delete" } else { "Deleted" };
    note(match ids.len() {
        0 => format!("No such run is older than {}; see --older-than.", flow_ir::format_duration(age_ms)),
        count => format!("{verb} {}.", counted(count, "run")),
    });
    let until = before.min(unix_ms() - STRAY_FILE_MS);
    let strays = match (args.ids.is_empty(), args.dry_run) {
        (false, _) => 0,
        (true, true) => engine.stray_files(effects.files(), until)?.len(),
        (true, false) => engine.delete_stray_files(effects.files(), until)?,
    };
    if strays > 0 {
        note(format!("{verb} {} that no run holds.", counted(strays, "file")));
    }
    erased
}

/// Removes what the deleted runs have left: first from the journal, which makes room on a full disk.
fn erase(engine: &Engine, effects: &Effects, mut buffers: Vec<RunBuffers>, deleted: &[String]) -> Done {
    let compacted = engine.compact();
    let deleted: HashSet<&String> = deleted.iter().collect();
    buffers.retain(|buffers| deleted.contains(&buffers.run));
    if !buffers.is_empty() {
        for (buffers, error) in block_on(async { Ok(RunBuffers::delete(&buffers, effects).await) })? {
            let RunBuffers { run, scope, .. } = buffers;
            let advice = format!("`flow memory forget {scope} --store …` removes them");
            note(printable(&format!("warning: the buffers of run {run} stay in their store ({error}); {advice}")));
        }
    }
    Ok(compacted?)
}
