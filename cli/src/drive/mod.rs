//! Seeing a run through to its end, for `run`, `resume`, `approve` and `reject`.

mod asking;
mod attended;
mod event_file;
mod progress;
mod signals;

use std::cell::RefCell;
use std::io::{IsTerminal, stderr, stdin};
use std::path::PathBuf;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use flow_effects::Effects;
use flow_engine::{Ending, Followed, Options, Update};
use flow_machine::Res;
use serde_json::{Value as Json, json};

use self::asking::Asker;
pub use self::asking::{describe_request, request_json, user_name};
pub use self::attended::{Attended, Opened, Steering};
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

pub struct Driver {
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

/// A run's id, and how it ended here.
pub struct Ended(String, Ending);

impl Driver {
    pub fn new(reporting: Reporting, effects: Effects, flags: String) -> Result<Driver, Stop> {
        let events = reporting.events.as_deref().map(EventFile::open).transpose()?;
        let on_terminal = stderr().is_terminal();
        Ok(Driver {
            journalled: true,
            appends: true,
            flags,
            effects,
            shows_progress: on_terminal && !reporting.quiet && !events.as_ref().is_some_and(EventFile::is_stderr),
            asks: on_terminal && stdin().is_terminal() && !reporting.no_ask,
            events: RefCell::new(events),
        })
    }

    pub fn for_new_run(self, journalled: bool) -> Driver {
        Driver { journalled, appends: false, ..self }
    }

    /// Drives the run that `open` gives, until it ends, waits for a person or a signal stops it.
    pub async fn drive(&self, open: impl AsyncFnOnce(Options) -> Res<Followed>) -> Result<Ended, Stop> {
        self.attend_to(async |options| open(options).await.map(Opened::from)).await
    }

    /// As [`Driver::drive`], wherever the run lives.
    pub async fn attend_to<R: Attended>(
        &self,
        open: impl AsyncFnOnce(Options) -> Res<Opened<R>>,
    ) -> Result<Ended, Stop> {
        let mut signals = Signals::listen()?;
        let updates = Rc::new(RefCell::new(Vec::new()));
        let sink = updates.clone();
        let options = Options {
            watcher: Some(Rc::new(move |update| sink.borrow_mut().push(update))),
            events: self.shows_progress || self.events.borrow().is_some(),
            stay: self.asks,
            alone: true,
        };
        let run = tokio::select! {
            opened = open(options) => match opened? {
                Opened::Run(run) => run,
                Opened::Ended(ended) => return Ok(ended),
            },
            signal = signals.next() => return Err(Stop::Signal(signal)),
        };
        let (id, flags) = (run.id().to_owned(), &self.flags);
        let (ending, signal) = self.attend(run, &updates, &mut signals).await;
        self.effects.shutdown().await;
        match &ending {
            _ if !self.journalled => {}
            Ok(Ending::Finished(Ok(_)) | Ending::Waiting(_) | Ending::Cancelled(_)) => {}
            Ok(Ending::Finished(Err(_))) => {
                note(format!("Run {id} failed. See `flow show {id}{flags}`, or try `flow resume {id}{flags}`."))
            }
            Ok(Ending::Stopped) if R::GOES_ON_ALONE => note(format!(
                "Run {id} goes on. To see it: flow show {id}{flags}\nTo follow it: flow resume {id}{flags}\nTo end it: flow cancel {id}{flags}"
            )),
            Err(_) if R::GOES_ON_ALONE => note(format!("To go on with run {id}: flow resume {id}{flags}")),
            Ok(Ending::Stopped) | Err(_) => note(format!("Stopped. To go on: flow resume {id}")),
        }
        match ending? {
            Ending::Stopped => Err(Stop::Signal(signal.unwrap_or(signals::INTERRUPT))),
            ending => Ok(Ended(id, ending)),
        }
    }

    async fn attend(
        &self,
        mut run: impl Attended,
        updates: &RefCell<Vec<Update>>,
        signals: &mut Signals,
    ) -> (Res<Ending>, Option<u8>) {
        let (id, handle) = (run.id().to_owned(), run.steering());
        let progress = RefCell::new(Progress::new(self.shows_progress, self.journalled.then_some(&id)));
        let (asker, mut answers) = Asker::new(&id, &self.flags, handle.clone(), self.asks);
        let asker = RefCell::new(asker);
        if let Some(events) = self.events.borrow_mut().as_mut().filter(|_| !self.appends) {
            events.clear();
        }
        let mut work = pin!(async {
            loop {
                let ending = run.step().await.transpose();
                let updates = updates.take();
                self.events.borrow_mut().iter_mut().for_each(|events| events.write(&id, &updates));
                for update in &updates {
                    progress.borrow_mut().update(update);
                    asker.borrow_mut().update(update, &mut progress.borrow_mut());
                }
                if let Some(ending) = ending {
                    return ending;
                }
            }
        });
        let mut redraws = tokio::time::interval(REDRAW);
        redraws.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut signal = None;
        let ending = loop {
            tokio::select! {
                ending = &mut work => break ending,
                _ = redraws.tick(), if self.shows_progress => progress.borrow_mut().draw(),
                Some(line) = answers.recv() => asker.borrow_mut().answer(line, &mut progress.borrow_mut()),
                next = signals.next() => match signal.replace(next) {
                    None => handle.stop(),
                    Some(_) => break Ok(Ending::Stopped),
                },
            }
        };
        progress.borrow_mut().finish();
        (ending, signal)
    }

    /// Prints the result of the command.
    pub fn print(&self, Ended(id, ending): Ended) -> Done {
        match ending {
            Ending::Finished(result) => print_json(&self.effects.files().json_with_paths(&result?)),
            Ending::Cancelled(error) => Err(error.into()),
            Ending::Waiting(approvals) => {
                note(format!("Run {id} is waiting for a person."));
                approvals.iter().for_each(|approval| note(describe_request(&id, approval, &self.flags)));
                let requests: Json =
                    approvals.iter().map(|approval| request_json(&id, approval, &self.flags)).collect();
                print_json(&json!({ "status": "waiting", "run": id, "requests": requests })).and(Err(Stop::Waiting))
            }
            Ending::Stopped => Err(Stop::Signal(signals::INTERRUPT)),
        }
    }
}
