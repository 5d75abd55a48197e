//! `flow runs`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use flow_engine::{Filter, Status, Summary, report};
use flow_ir::key_name;
use serde_json::Value as Json;

use crate::exit::{Done, note, print, print_json};
use crate::running::backend::{self, Purpose};
use crate::running::words;

/// List the runs in the journal or on a cluster, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Only runs with one of these statuses
    #[arg(long, value_delimiter = ',', value_parser = status_parser())]
    status: Vec<Status>,

    /// The most runs to list [default: 50, or all with --json]
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,

    /// Print a JSON array
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    backend: backend::Args,
}

pub fn status_parser() -> impl TypedValueParser<Value = Status> {
    PossibleValuesParser::new(Status::ALL.map(Status::name)).try_map(|name| Status::named(&name).ok_or("unknown"))
}

pub fn run(args: Args) -> Done {
    let limit = args.limit.unwrap_or(if args.json { usize::MAX } else { 50 });
    let filter = Filter { statuses: args.status, flow: None, before: None, limit: limit.saturating_add(1) };
    let (mut runs, place) = args.backend.with_service(Purpose::ExistingRuns, async |service, _| {
        Ok((service.list(filter).await?, service.location()))
    })?;
    let has_more = runs.len() > limit;
    runs.truncate(limit);
    match (args.json, runs.is_empty()) {
        (true, _) => print_json(&runs.iter().map(to_json).collect())?,
        (false, true) => note(format!("No runs to list {place}.")),
        (false, false) => print(table(&runs))?,
    }
    if has_more {
        note("There are older runs; see --limit.");
    }
    Ok(())
}

pub fn to_json(run: &Summary) -> Json {
    report::summary(run, key_name(&run.flow))
}

fn table(runs: &[Summary]) -> String {
    let header = ["ID", "STATUS", "FLOW", "STARTED", "TIME", "TOKENS", "COST"];
    let rows = runs.iter().map(|run| {
        let took = run.updated_unix_ms.saturating_sub(run.created_unix_ms).try_into().ok();
        [
            run.id.clone(),
            run.status.name().to_owned(),
            key_name(&run.flow).to_owned(),
            words::local_time(run.created_unix_ms),
            took.filter(|_| run.status.has_ended()).map(words::elapsed).unwrap_or_default(),
            run.tokens.filter(|tokens| *tokens > 0).map(|tokens| tokens.to_string()).unwrap_or_default(),
            run.cost_usd.filter(|usd| *usd > 0.0).map(words::cost).unwrap_or_default(),
        ]
    });
    words::table(header, rows)
}
