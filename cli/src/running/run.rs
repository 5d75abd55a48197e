//! `flow run`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flow_effects::Effects;
use flow_engine::{Action, NewRun, Reuse};
use flow_ir::{Key, Program, Record, key_name};

use crate::exit::{Done, Stop, note};
use crate::running::backend::{self, Purpose};
use crate::running::foreground::{Foreground, Reporting};
use crate::running::input::Input;
use crate::sources;

const EXAMPLES: &str = r#"Examples:
  flow run support.flow --set text="My order is late"
  flow run support.flow --input @ticket.json --id ticket-7
  flow run support.flow --from answer --reuse ticket-7"#;

/// Run a flow, and print its output or its Error as JSON
///
/// Each result is saved in the journal, so a run that is stopped, crashes or fails can go on with `flow resume`.
/// When the flow needs an approval, a terminal asks for it. Elsewhere the command prints what waits and exits with 3.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A .flow file, or the IR that `flow compile` wrote
    file: PathBuf,

    /// The flow to run [default: main, or the only flow]
    #[arg(long, value_name = "NAME")]
    flow: Option<String>,

    #[command(flatten)]
    input: Input,

    /// The run's id, which must be new [default: a random one]
    #[arg(long)]
    id: Option<String>,

    /// Take each result from this earlier run where the request is the same, and its arguments unless others are given
    #[arg(long, value_name = "ID", conflicts_with = "no_journal")]
    reuse: Option<String>,

    /// With --reuse: run this node again, and all that comes after it. A dotted path reaches into bodies and sub-flows
    #[arg(long, value_name = "NODE", requires = "reuse")]
    from: Option<String>,

    /// Keep no record of the run, so that it cannot be resumed
    #[arg(long)]
    no_journal: bool,

    #[command(flatten)]
    reporting: Reporting,

    #[command(flatten)]
    backend: backend::Args,
}

pub fn run(args: Args) -> Done {
    let program = Arc::new(load(&args.file, |_| {})?);
    let (backend, journalled) = (args.backend.clone(), !args.no_journal);
    backend.with_service(Purpose::NewRun { journalled }, async |service, effects| {
        let earlier = match &args.reuse {
            Some(id) => Some(service.flow_and_arguments(id).await?),
            None => None,
        };
        let new = new_run(&args, program, earlier, &effects)?;
        let foreground = Foreground::new(args.reporting, effects, backend.flags())?.for_new_run(journalled);
        foreground.run(service, Action::Start(Box::new(new))).await
    })
}

/// `earlier` is the flow and the arguments of the run that is reused.
fn new_run(
    args: &Args,
    program: Arc<Program>,
    earlier: Option<(Key, Record)>,
    effects: &Effects,
) -> Result<NewRun, Stop> {
    let (earlier_flow, earlier_arguments) = earlier.unzip();
    let flow =
        sources::choose_flow(&program, args.flow.as_deref().or(earlier_flow.as_ref().map(|flow| key_name(flow))))?;
    let signature = &program.flows.get(&flow).ok_or_else(|| Stop::Usage(format!("the IR lacks {flow}")))?.signature;
    let files = effects.files().for_program(&program, &flow_project::folder_of(&args.file));
    let arguments = args.input.read(&program, signature, earlier_arguments.unwrap_or_default(), &files)?;
    Ok(NewRun {
        id: args.id.clone(),
        source: args.file.display().to_string(),
        reuse: args.reuse.clone().map(|run| Reuse { run, from: args.from.clone() }),
        traceparent: std::env::var("TRACEPARENT").ok(),
        ..NewRun::new(program, flow, arguments)
    })
}

/// As [`sources::load_program`], with its project.
pub fn load(path: &Path, reading: impl Fn(&Path) + Send + Sync + 'static) -> Result<Program, Stop> {
    let mut program = sources::load_program(path, reading)?;
    if let Some(created) = flow_project::identify(&mut program, path).map_err(Stop::Usage)? {
        note(format!(
            "Created {}. Commit it and deploy it with the flows: their memories and schedules go by its name.",
            created.display()
        ));
    }
    Ok(program)
}
