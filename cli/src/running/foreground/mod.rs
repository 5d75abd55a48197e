//! Following a run in the foreground, for `run`, `resume`, `approve` and `reject`.

mod approvals;
mod event_file;
mod progress;
mod signals;

use std::cell::RefCell;
use std::io::{IsTerminal, stderr, stdin};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use flow_effects::Effects;
use flow_engine::{Action, Attached, Control, Ending, Followed, Options, Service, Update, Verdict, report};
use flow_machine::Res;
use flow_protocol::{ErrorType, FlowError};
use serde_json::{Value as Json, json};

use self::approvals::Asker;
pub use self::approvals::{describe_request, request_json, user_name};
use self::event_file::EventFile;
use self::progress::Progress;
pub use self::signals::Signals;
use crate::exit::{Done, Stop, note, print_json};

const REDRAW: Duration = Duration::from_millis(80);

#[derive(clap::Args)]
pub struct Reporting {
    /// Write each event to this file as a line of JSON; - is stderr
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,

    /// Show no progress on a terminal
    #[arg(long, short)]
    quiet: bool,

    /// Do not ask for approvals on a terminal: print what waits and exit with 3
    #[arg(long)]
    no_ask: bool,
}

pub struct Foreground {
    journalled: bool,
    /// To the events file, since the run has been under way before.
    appends: bool,
    /// What the commands that it prints need to find the run.
    flags: String,
    effects: Effects,
    shows_progress: bool,
    asks: bool,
    events: RefCell<Option<EventFile>>,
}

impl Foreground {
    pub fn new(reporting: Reporting, effects: Effects, flags: String) -> Result<Foreground, Stop> {
        let events = reporting.events.as_deref().map(EventFile::open).transpose()?;
        let on_terminal = stderr().is_terminal();
        Ok(Foreground {
            journalled: true,
            appends: true,
            flags,
            effects,
            shows_progress: on_terminal && !reporting.quiet && !events.as_ref().is_some_and(EventFile::is_stderr),
            asks: on_terminal && stdin().is_terminal() && !reporting.no_ask,
            events: RefCell::new(events),
        })
    }

    pub fn for_new_run(self, journalled: bool) -> Foreground {
        Foreground { journalled, appends: false, ..self }
    }

    /// Acts on a run, follows it until it ends, waits for a person or a signal stops it, and prints the result.
    pub async fn run(&self, service: &dyn Service, action: Action) -> Done {
        let mut signals = Signals::listen()?;
        let updates = Rc::new(RefCell::new(Vec::new()));
        let sink = updates.clone();
        let options = Options {
            watcher: Some(Rc::new(move |update| sink.borrow_mut().push(update))),
            events: self.shows_progress || self.events.borrow().is_some(),
            stay: self.asks,
            alone: true,
        };
        let (followed, decided) = tokio::select! {
            attached = service.attach(action, options) => attached?,
            signal = signals.next() => return Err(Stop::Signal(signal)),
        };
        let (id, ending) = match followed {
            Followed::Run(run) => (run.id().to_owned(), self.follow(run, &updates, &mut signals).await?),
            Followed::Ended(id, ending) => (id, ending),
        };
        let Some(late) = decided.filter(|approval| approval.verdict == Some(Verdict::Expired)) else {
            return self.print(&id, ending);
        };
        // The flow may handle the timeout and succeed, and that must not pass for an accepted decision.
        let message = format!(
            "request {} expired at {}, so this decision does not count; `flow show {id}{}` tells how the run went on",
            late.question.id,
            report::time(late.question.deadline_unix_ms),
            self.flags
        );
        Err(Stop::Error(FlowError { node: Some(late.node), ..FlowError::new(ErrorType::ApprovalTimeout, message) }))
    }

    /// Says how to go on with a run that has not succeeded.
    async fn follow(
        &self,
        run: Box<dyn Attached>,
        updates: &RefCell<Vec<Update>>,
        signals: &mut Signals,
    ) -> Result<Ending, Stop> {
        let (id, is_remote, flags) = (run.id().to_owned(), run.is_remote(), &self.flags);
        let (ending, signal) = self.show_progress(run, updates, signals).await;
        self.effects.shutdown().await;
        match &ending {
            _ if !self.journalled => {}
            Ok(Ending::Finished(Ok(_)) | Ending::Waiting(_) | Ending::Cancelled(_)) => {}
            Ok(Ending::Finished(Err(_))) => {
                note(format!("Run {id} failed. See `flow show {id}{flags}`, or try `flow resume {id}{flags}`."))
            }
            Ok(Ending::Stopped) if is_remote => note(format!(
                "Run {id} goes on. To see it: flow show {id}{flags}\nTo follow it: flow resume {id}{flags}\nTo end it: flow cancel {id}{flags}"
            )),
            Err(_) if is_remote => note(format!("To go on with run {id}: flow resume {id}{flags}")),
            Ok(Ending::Stopped) | Err(_) => note(format!("Stopped. To go on: flow resume {id}")),
        }
        match ending? {
            Ending::Stopped => Err(Stop::Signal(signal.unwrap_or(signals::INTERRUPT))),
            ending => Ok(ending),
        }
    }

    /// Gives the signal that stopped the run too, if one did. A second signal does not wait for the run to stop.
    async fn show_progress(
        &self,
        mut run: Box<dyn Attached>,
        updates: &RefCell<Vec<Update>>,
        signals: &mut Signals,
    ) -> (Res<Ending>, Option<u8>) {
        let (id, control) = (run.id().to_owned(), run.controller());
        let progress = RefCell::new(Progress::new(self.shows_progress, self.journalled.then_some(&id)));
        let (asker, mut answers) = Asker::new(&id, &self.flags, control.clone(), self.asks);
        let asker = RefCell::new(asker);
        if let Some(events) = self.events.borrow_mut().as_mut().filter(|_| !self.appends) {
            events.clear();
        }
        let after_step = || {
            let updates = updates.take();
            self.events.borrow_mut().iter_mut().for_each(|events| events.write(&id, &updates));
            for update in &updates {
                progress.borrow_mut().update(update);
                asker.borrow_mut().update(update, &mut progress.borrow_mut());
            }
        };
        let mut work = run.follow(&after_step);
        let mut redraws = tokio::time::interval(REDRAW);
        redraws.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut signal = None;
        let ending = loop {
            tokio::select! {
                ending = &mut work => break ending,
                _ = redraws.tick(), if self.shows_progress => progress.borrow_mut().draw(),
                Some(line) = answers.recv() => asker.borrow_mut().answer(line, &mut progress.borrow_mut()),
                next = signals.next() => match signal.replace(next) {
                    None => control(Control::Stop),
                    Some(_) => break Ok(Ending::Stopped),
                },
            }
        };
        progress.borrow_mut().finish();
        (ending, signal)
    }

    fn print(&self, id: &str, ending: Ending) -> Done {
        match ending {
            Ending::Finished(result) => print_json(&self.effects.files().json_with_paths(&result?)),
            Ending::Cancelled(error) => Err(error.into()),
            Ending::Waiting(approvals) => {
                note(format!("Run {id} is waiting for a person."));
                approvals.iter().for_each(|approval| note(describe_request(id, approval, &self.flags)));
                let requests: Json = approvals.iter().map(|approval| request_json(id, approval, &self.flags)).collect();
                print_json(&json!({ "status": "waiting", "run": id, "requests": requests })).and(Err(Stop::Waiting))
            }
            Ending::Stopped => Err(Stop::Signal(signals::INTERRUPT)),
        }
    }
}
