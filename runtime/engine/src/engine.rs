//! Starting and resuming runs, and acting on those in the journal.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use flow_driver::{Downstream, Entries, PaidCall, paid_calls};
use flow_ir::{Name, Variables};
use flow_machine::{Clock, Decision, MACHINE_VERSION, Res, Start};
use flow_os::blocking;
use flow_protocol::FlowError;
use flow_telemetry::Origin;

use crate::journal::lease::Lease;
use crate::journal::runs::{self, Input, MOST_CRASHES, NewRow};
use crate::journal::{Blob, Fault, Journal, approvals, entries, programs};
use crate::new_run::{NewRun, files_in, require_secrets, run_id, variables};
use crate::replay::{end_trace, replay_in_turns, with_log};
use crate::run::Log;
use crate::tasks::{Inbox, Tasks};
use crate::watch::{Events, track_running};
use crate::{Approval, Ending, Followed, Options, Run, Status, Summary, Update, World, unix_ms};

/// How often [`Engine::follow`] looks whether the run's owner has let go.
const FOLLOW_POLL: Duration = Duration::from_millis(100);

/// Serves any number of runs, on any number of threads. A clone is the same engine.
#[derive(Clone)]
pub struct Engine {
    world: Arc<dyn World>,
    journal: Option<Arc<Journal>>,
}

enum Claim {
    Taken(Lease),
    Held,
    /// By a server, while it waits for these.
    Kept(Vec<Approval>),
    Ended(Summary),
    SetAside,
}

/// Why a run is claimed.
enum Purpose {
    /// A person asks for it, so a failed run is tried again. With the paid calls of its log.
    Resume(Vec<PaidCall>),
    Follow,
    /// A server takes it up by itself.
    Adopt,
}

pub(crate) enum Adopted {
    Run(Box<Run>),
    /// It has ended, another process has it, or it is no server's.
    Nothing,
    /// Too many servers in a row have died with it at work.
    SetAside,
}

impl Engine {
    /// Opens the journal in the folder `home`, or makes one.
    pub fn open(home: &Path, world: impl World) -> Res<Engine> {
        Ok(Engine::on(Arc::new(Journal::open(home)?.with_reserve()), world))
    }

    pub(crate) fn on(journal: Arc<Journal>, world: impl World) -> Engine {
        Engine { world: Arc::new(world), journal: Some(journal) }
    }

    /// Its runs leave no record, and cannot be resumed.
    pub fn without_journal(world: impl World) -> Engine {
        Engine { world: Arc::new(world), journal: None }
    }

    /// As [`Engine::open`], but where there is no journal it makes none, and so knows no run.
    pub fn open_existing(home: &Path, world: impl World) -> Res<Engine> {
        match Journal::exists(home) {
            true => Ok(Engine::on(Arc::new(Journal::open(home)?), world)),
            false => Ok(Engine::without_journal(world)),
        }
    }

    pub(crate) fn journal(&self) -> Option<&Arc<Journal>> {
        self.journal.as_ref()
    }

    pub(crate) fn journal_of(&self, id: &str) -> Res<&Arc<Journal>> {
        self.journal().ok_or_else(|| runs::unknown(id))
    }

    /// Records a new run. Nothing is called before its first step.
    pub async fn start(&self, new: NewRun, options: Options) -> Res<Run> {
        let NewRun { program, flow, arguments, id, source, reuse, traceparent } = new;
        let id = run_id(id)?;
        let Variables { env, secrets } = variables(&program, &flow, &arguments);
        let env = env.into_iter().filter_map(|name| Some((name.clone(), std::env::var(&*name).ok()?))).collect();
        require_secrets(&program, &flow, &arguments, &env, self.unset(secrets))?;
        let from = reuse.as_ref().and_then(|reuse| reuse.from.as_ref());
        let downstream = from.map(|node| Downstream::of(&program, &flow, node)).transpose()?;
        let mut start = Start {
            env,
            id_prefix: format!("{:016x}", rand::random::<u64>()),
            run_id: id.as_str().into(),
            clock: Clock { unix_ms: unix_ms(), running_ms: 0 },
            ..Start::new(flow_kinds::STANDARD, program, flow, arguments)
        };
        flow_telemetry::set_parent(&mut start.env, traceparent.as_deref());
        let tasks = Tasks::new(self.world.clone(), &options);
        let Some(journal) = self.journal.clone() else {
            return match reuse {
                Some(reuse) => Err(runs::unknown(&reuse.run)),
                None => Ok(Run::new(id.clone(), Events::trace(&id, start, options.events), None, options, tasks)),
            };
        };

        let (row, inbox, has_reusable) = (new_row(&id, source, &start), tasks.inbox.clone(), reuse.is_some());
        let lease = journal.write(move |db, owner| {
            let old = reuse.map(|reuse| runs::find(db, &reuse.run)).transpose()?;
            let lease = runs::create(db, owner, &row, inbox)?;
            if let Some(old) = old {
                entries::reuse(db, &old, lease.run, downstream.as_ref())?;
            }
            Ok(lease)
        });
        let lease = lease.await?;
        let log = Log { run: lease.run, lease: Some(lease), journal, has_reusable };
        Ok(Run::new(id.clone(), Events::trace(&id, start, options.events), Some(log), options, tasks))
    }

    /// Takes over a run that was interrupted, waits or failed.
    pub async fn resume(&self, id: &str, options: Options) -> Res<Run> {
        self.check_secrets(id)?;
        let paid = match self.summary(id)? {
            run if run.status == Status::Failed && (run.tokens, run.cost_usd) != (Some(0), Some(0.0)) => {
                self.replaying(id, |_, start, log| paid_calls(start, log)).await?
            }
            _ => Vec::new(),
        };
        let tasks = Tasks::new(self.world.clone(), &options);
        match self.claim(id, &tasks, Purpose::Resume(paid)).await? {
            Claim::Taken(lease) => self.restore(id, lease, options, tasks).await,
            Claim::Held | Claim::SetAside => {
                Err(FlowError::conflict(format!("another process is working on run {id}")))
            }
            Claim::Kept(_) => Err(FlowError::conflict(format!(
                "run {id} waits for a person, and its server goes on with it after the decision"
            ))),
            Claim::Ended(run) => Err(run.not_resumable()),
        }
    }

    /// Takes over a run for a server. `in_memory` is the run as it was when it began to wait here.
    pub(crate) async fn adopt(&self, id: &str, options: Options, in_memory: Option<Run>) -> Res<Adopted> {
        if let Some(run) = in_memory
            && let Some(num) = run.number()
            && let Some(lease) = self.claim_back(id, num, run.inbox()).await?
        {
            return Ok(Adopted::Run(Box::new(run.reactivate(lease, options))));
        }
        self.check_secrets(id)?;
        let tasks = Tasks::new(self.world.clone(), &options);
        Ok(match self.claim(id, &tasks, Purpose::Adopt).await? {
            Claim::Taken(lease) => Adopted::Run(Box::new(self.restore(id, lease, options, tasks).await?)),
            Claim::SetAside => Adopted::SetAside,
            Claim::Held | Claim::Kept(_) | Claim::Ended(_) => Adopted::Nothing,
        })
    }

    /// Takes over a run as soon as nobody else works on it, unless it has ended by then.
    pub async fn follow(&self, id: &str, options: Options) -> Res<Followed> {
        let tasks = Tasks::new(self.world.clone(), &options);
        loop {
            match self.claim(id, &tasks, Purpose::Follow).await? {
                Claim::Taken(lease) => return Ok(self.restore(id, lease, options, tasks).await?.into()),
                Claim::Ended(run) => {
                    let result = self.journal_of(id)?.read(|db| runs::result_of(db, &run))?;
                    let result = result.ok_or_else(|| run.not_resumable())?;
                    return Ok(Followed::Ended(run.id, Ending::Finished(result)));
                }
                Claim::Kept(waiting) => return Ok(Followed::Ended(id.to_owned(), Ending::Waiting(waiting))),
                Claim::Held | Claim::SetAside => {
                    tokio::time::sleep(FOLLOW_POLL).await;
                    while self.summary(id)?.status == Status::Running {
                        tokio::time::sleep(FOLLOW_POLL).await;
                    }
                }
            }
        }
    }

    /// Records the decision on `request`, or else on the only one that waits. The verdict is `Expired` if it came
    /// too late. A run that has an owner goes on by itself; any other needs [`Engine::follow`].
    pub async fn decide(&self, id: &str, request: Option<String>, decision: Decision) -> Res<Approval> {
        let (journal, id) = (self.journal_of(id)?, id.to_owned());
        journal.write(move |db, owner| approvals::decide(db, owner, &id, request.as_deref(), decision)).await
    }

    /// Ends a run for good. Its owner starts no further call, and drops those in flight.
    pub async fn cancel(&self, id: &str) -> Res<()> {
        let (journal, owned_id) = (self.journal_of(id)?, id.to_owned());
        let was_at_work = journal.write(move |db, owner| runs::cancel(db, owner, &owned_id)).await?;
        if !was_at_work && flow_telemetry::is_on() {
            // The run is cancelled whether or not its trace can be ended.
            drop(self.replaying(id, |run, start, log| end_trace(&run.id, start, log)).await);
        }
        Ok(())
    }

    /// Fails if this process lacks a secret that the run, should it go on here, may need.
    pub fn check_secrets(&self, id: &str) -> Res<()> {
        let journal = self.journal_of(id)?;
        let start = journal.read(|db| match runs::find(db, id)? {
            run if matches!(run.status, Status::Succeeded | Status::Cancelled) => Ok(None),
            run if run.is_owned_elsewhere(journal.home(), journal.owner_id().as_deref()) => Ok(None),
            run => runs::start_of(db, &run).map(Some),
        })?;
        start.map_or(Ok(()), |start| self.require_secrets(&start))
    }

    /// By the `env` values that the run began with.
    fn require_secrets(&self, Start { program, flow, input, env, .. }: &Start) -> Res<()> {
        require_secrets(program, flow, input, env, self.unset(variables(program, flow, input).secrets))
    }

    fn unset(&self, mut secrets: BTreeSet<Name>) -> BTreeSet<Name> {
        secrets.retain(|name| !self.world.has_secret(name));
        secrets
    }

    /// Gives `work` the run's log, on a thread that may block.
    async fn replaying<T: Send + 'static>(&self, id: &str, work: fn(&Summary, Start, Entries) -> T) -> Res<T> {
        let (engine, id) = (self.clone(), id.to_owned());
        blocking(move || engine.read_run(&id, |db, run| with_log(db, &run, |start, log| work(&run, start, log)))).await
    }

    /// `None` unless the run with the number `num` has waited for this process all along.
    async fn claim_back(&self, id: &str, num: i64, inbox: Inbox) -> Res<Option<Lease>> {
        let (journal, id) = (self.journal_of(id)?, id.to_owned());
        let claim = journal.write(move |db, owner| {
            let run = runs::find(db, &id)?;
            (run.num == num && run.waits_for(owner)).then(|| owner.take(db, num, inbox)).transpose()
        });
        claim.await
    }

    async fn claim(&self, id: &str, tasks: &Tasks, purpose: Purpose) -> Res<Claim> {
        let (journal, id, inbox) = (self.journal_of(id)?, id.to_owned(), tasks.inbox.clone());
        let claim = journal.write(move |db, owner| {
            let run = runs::find(db, &id)?;
            let mut crashes = 0;
            match run.status {
                Status::Failed if let Purpose::Resume(paid) = &purpose => match runs::result_of(db, &run)? {
                    Some(Err(error)) => entries::retry(db, &run, &error, paid)?,
                    _ => return Err(Fault::Damaged(format!("the failed run {id} has no error"))),
                },
                status if status.has_ended() => return Ok(Claim::Ended(run)),
                _ if run.is_asking() && run.is_held(owner) => {
                    let waiting = approvals::all(db, run.num)?.into_iter().filter(|it| it.verdict.is_none());
                    return Ok(Claim::Kept(waiting.collect()));
                }
                _ if run.is_held(owner) => return Ok(Claim::Held),
                _ if !matches!(purpose, Purpose::Adopt) => {}
                _ if !run.is_for_servers() => return Ok(Claim::Held),
                _ if !run.has_crashed(owner) => {}
                _ if run.crashes < MOST_CRASHES => crashes = run.crashes + 1,
                _ => return runs::set_aside(db, run.num).map(|()| Claim::SetAside),
            }
            if crashes != run.crashes {
                runs::set_crashes(db, run.num, crashes)?;
            }
            match run.status {
                Status::Failed => {}
                _ if run.machine != MACHINE_VERSION => entries::restart(db, run.num, &[])?,
                // One that was stopped may have been so for want of turns. One that waits goes on exactly as it was.
                Status::Running => runs::take_turns(db, run.num)?,
                _ => {}
            }
            owner.take(db, run.num, inbox).map(Claim::Taken)
        });
        claim.await
    }

    async fn restore(&self, id: &str, lease: Lease, options: Options, tasks: Tasks) -> Res<Run> {
        let (journal, run) = (self.journal_of(id)?.clone(), lease.run);
        loop {
            let (start, row) = self.read_run(id, |db, row| Ok((runs::start_of(db, &row)?, row)))?;
            let is_first_log = start.clock.unix_ms == row.created_unix_ms;
            self.require_secrets(&start)?;
            let (mut replay, events, trace) = Events::trace(id, start, options.events);
            let mut running = BTreeMap::new();
            let replayed = replay_in_turns(&journal, &row, &mut replay, |machine, entry| {
                track_running(&mut running, events.take());
                trace.outcome(machine, entry.command, entry.clock, &entry.outcome, Origin::Replayed);
            });
            if !replayed.await? {
                journal.write(move |db, _| entries::restart(db, run, &[])).await?;
                continue;
            }
            // Only a log that has just begun anew has events that nobody was told of.
            if let Some(watcher) = options.watcher.as_ref().filter(|_| replay.length() > 0 || is_first_log) {
                track_running(&mut running, events.take());
                running.into_values().for_each(|event| watcher(Update::Resumed(event)));
            }
            let has_reusable = journal.read(|db| entries::has_reusable(db, run))?;
            let log = Log { run, lease: Some(lease), journal, has_reusable };
            return Ok(Run::new(id.to_owned(), (replay, events, trace), Some(log), options, tasks));
        }
    }
}

fn new_row(id: &str, source: String, start: &Start) -> NewRow {
    NewRow {
        id: id.to_owned(),
        flow: start.flow.clone(),
        source,
        program: programs::blob_of(&start.program),
        input: Blob::of(&Input { arguments: start.input.clone(), env: start.env.clone() }),
        id_prefix: start.id_prefix.clone(),
        created_unix_ms: start.clock.unix_ms,
        files: files_in(start.input.values()).into_iter().cloned().collect(),
    }
}
