//! A run's log, read out of its history as that grows.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::identity;
use std::sync::Arc;

use flow_driver::{Entry, Fingerprint, PaidCall, Reusable, outdated_fingerprints, paid_calls};
use flow_engine::{Status, Summary};
use flow_ir::{Program, Record, Value};
use flow_machine::{Outcome, Past, Res, Start};
use flow_protocol::Answer;
use futures::future::BoxFuture;
use temporalio_common::protos::temporal::api::enums::v1::WorkflowExecutionStatus;

use super::Cluster;
use super::facts::{Cursor, End, Fact, Page, read_on};
use super::listing::summary;
use crate::progress::ProgressLog;
use crate::unix_ms;
use crate::wire::{self, Done, Head, Notes, Overview, Setup, Signal, StoredEntry};

pub struct RunReader {
    pub cluster: Cluster,
    pub id: String,
    pub queue: String,
    pub head: Head,
    pub overview: Overview,
    pub program: Arc<Program>,
    pub arguments: Record,
    pub setup: Option<Setup>,
    pub entries: Vec<Entry>,
    /// What each call streamed, until someone takes it.
    pub progress: HashMap<u64, ProgressLog>,
    /// With the time of each. The workflow has taken the first `signals_taken`.
    pub signals: Vec<(Signal, i64)>,
    pub signals_taken: usize,
    /// Why the last workflow task failed, if it did.
    pub failure: Option<String>,
    pub end: Option<End>,
    pub at: Cursor,
    started_unix_ms: i64,
    ended_unix_ms: Option<i64>,
    reusable: Vec<Reusable>,
    reusable_positions: HashMap<Fingerprint, usize>,
    /// Results that the log does not hold yet.
    results: BTreeMap<u64, Done>,
    /// Kept here, so that waiting can be cancelled and nothing is lost.
    reading: Option<BoxFuture<'static, Res<Page>>>,
}

impl RunReader {
    /// Reads all that there is now. The latest execution's input holds the log of those before it.
    pub async fn open(cluster: &Cluster, id: &str) -> Res<RunReader> {
        let info = cluster.link().describe(id, "").await?.workflow_execution_info.unwrap_or_default();
        let at = Cursor::start_of(info.execution.unwrap_or_default().run_id, false);
        let (at, facts) = read_on(cluster.clone(), id.to_owned(), at).await?;
        let mut facts = facts.into_iter();
        let Some(Fact::Started(input)) = facts.next() else { return Err(wire::damaged("it has no start")) };
        let reusable: Vec<Reusable> = wire::decode(&input.reusable)?;
        let lists: Vec<Vec<StoredEntry>> = input.log.iter().map(wire::decode).collect::<Res<_>>()?;
        let entries = lists.into_iter().flatten().map(|entry| to_entry(entry, input.head.setup.as_ref()));
        let entries = entries.collect::<Res<_>>()?;
        let mut reader = RunReader {
            cluster: cluster.clone(),
            id: id.to_owned(),
            queue: info.task_queue,
            overview: input.head.overview.clone(),
            program: input.program()?,
            arguments: wire::decode(&input.arguments)?,
            setup: input.head.setup.clone(),
            head: input.head,
            entries,
            progress: HashMap::new(),
            signals: Vec::new(),
            signals_taken: 0,
            failure: None,
            end: None,
            at,
            started_unix_ms: unix_ms(info.start_time),
            ended_unix_ms: None,
            reusable_positions: reusable.iter().enumerate().map(|(index, it)| (it.fingerprint, index)).collect(),
            reusable,
            results: BTreeMap::new(),
            reading: None,
        };
        facts.try_for_each(|fact| reader.note(fact))?;
        reader.catch_up().await?;
        Ok(reader)
    }

    /// Reads all that has happened before this call.
    pub async fn catch_up(&mut self) -> Res<()> {
        while self.end.is_none() {
            let execution = self.at.execution.clone();
            let info = self.cluster.link().describe(&self.id, &execution).await?.workflow_execution_info;
            let info = info.unwrap_or_default();
            let last = if info.status() == WorkflowExecutionStatus::Running { info.history_length } else { i64::MAX };
            while self.end.is_none() && self.at.execution == execution && self.at.event < last {
                self.read_on().await?;
            }
            if self.at.execution == execution {
                break;
            }
        }
        Ok(())
    }

    /// Waits for more of the history, for at most a minute or so. It may be cancelled.
    pub async fn read_on(&mut self) -> Res<()> {
        let start = || Box::pin(read_on(self.cluster.clone(), self.id.clone(), self.at.clone())) as BoxFuture<_>;
        let read = self.reading.get_or_insert_with(start).await;
        self.reading = None;
        let facts;
        (self.at, facts) = read?;
        facts.into_iter().try_for_each(|fact| self.note(fact))
    }

    fn note(&mut self, fact: Fact) -> Res<()> {
        match fact {
            Fact::Started(_) => {}
            Fact::Notes(notes) => self.extend(notes)?,
            Fact::Overview(overview) => self.overview = overview,
            Fact::Done(done) => drop(self.results.insert(done.command, *done)),
            Fact::Signal(signal, unix_ms) => self.signals.push((signal, unix_ms)),
            Fact::Turn => (self.signals_taken, self.failure) = (self.signals.len(), None),
            Fact::TurnFailed(reason) => self.failure = Some(reason),
            Fact::Continued(execution) => self.at = Cursor::start_of(execution, true),
            Fact::Ended(end, unix_ms) => (self.end, self.ended_unix_ms) = (Some(end), Some(unix_ms)),
        }
        Ok(())
    }

    fn extend(&mut self, Notes { setup, from, entries }: Notes) -> Res<()> {
        if from != self.entries.len() {
            return Err(wire::damaged(format!("entry {} of its log is missing", self.entries.len())));
        }
        self.setup = setup.or(self.setup.take());
        for mut entry in entries {
            let result = self.results.remove(&entry.command).map(|done| {
                self.progress.insert(done.command, done.progress);
                done.outcome
            });
            let reused = || Some(self.reusable[*self.reusable_positions.get(&entry.fingerprint?)?].outcome.clone());
            let outcome = entry.outcome.take().or(result).or_else(reused);
            let outcome = outcome.ok_or_else(|| wire::damaged("an outcome is missing"))?;
            self.entries.push(to_entry(entry.map(identity, |_| outcome), self.setup.as_ref())?);
        }
        Ok(())
    }

    pub fn start(&self) -> Option<Start> {
        let (flow, past) = (self.overview.flow.clone(), self.head.past.clone());
        Some(self.setup.as_ref()?.start(self.program.clone(), flow, self.arguments.clone(), past))
    }

    /// A run that has a decision to act on is not waiting.
    pub fn status(&self) -> Status {
        match &self.end {
            None if self.overview.waiting && self.signals_taken == self.signals.len() => Status::Waiting,
            None => Status::Running,
            Some(End::Finished(Ok(_))) => Status::Succeeded,
            Some(End::Finished(Err(_))) => Status::Failed,
            Some(End::Cancelled) => Status::Cancelled,
            Some(End::Terminated(_)) => Status::Interrupted,
        }
    }

    pub fn summary(&self) -> Summary {
        summary(self.id.clone(), self.overview.clone(), self.status(), self.started_unix_ms, self.ended_unix_ms)
    }

    pub fn result(&self) -> Option<Res<Value>> {
        match self.end.as_ref()? {
            End::Finished(result) => Some(result.clone()),
            End::Cancelled => Some(Err(flow_engine::cancelled_run(&self.id))),
            End::Terminated(_) => None,
        }
    }

    /// Ends the spans of a run that was cancelled.
    pub fn end_trace(self) {
        if let Some(start) = self.start() {
            flow_engine::end_trace(&self.id, start, &mut self.entries.into_iter());
        }
    }

    /// Gives the first release's answers from stores the fingerprints that are looked for now.
    fn renew_fingerprints(&mut self) {
        let is_old =
            |outcome: &Outcome| matches!(outcome, Outcome::Answer(Answer::Store(it)) if it.is_of_first_release());
        self.reusable.retain(|it| !is_old(&it.outcome));
        let start = self.entries.iter().any(|entry| is_old(&entry.outcome)).then(|| self.start()).flatten();
        let Some(start) = start else { return };
        for (position, _, new) in outdated_fingerprints(start, &mut self.entries.iter().cloned()) {
            self.entries[position].fingerprint = Some(new);
        }
    }

    /// For a log that begins now.
    pub fn past(&self) -> Past {
        let Past { started_unix_ms, mut breaks } = self.head.past.clone();
        breaks.extend(self.ended_unix_ms.map(|ended| (ended, flow_engine::unix_ms())));
        Past { started_unix_ms: started_unix_ms.or(self.setup.as_ref().map(|setup| setup.unix_ms)), breaks }
    }

    /// The paid calls that made this log or an earlier one fail.
    pub fn failed_calls(&self) -> Vec<PaidCall> {
        let blamed = self.blamed();
        let start = self.start().filter(|_| !blamed.is_empty());
        let paid = start.map(|start| paid_calls(start, &mut self.entries.iter().cloned())).unwrap_or_default();
        let own = paid.into_iter().filter(|call| call.fingerprint.is_some_and(|it| blamed.contains(&it)));
        self.head.failed_calls.iter().cloned().chain(own.map(|call| PaidCall { fingerprint: None, ..call })).collect()
    }

    fn blamed(&self) -> HashSet<Fingerprint> {
        let Some(End::Finished(Err(error))) = &self.end else { return HashSet::new() };
        flow_driver::blamed(error, &mut self.entries.iter().rev().cloned()).into_iter().collect()
    }

    /// All its outcomes in their order, but those that made it fail.
    pub fn into_reusable(mut self) -> Vec<Reusable> {
        self.renew_fingerprints();
        let (mut left_out, ended_unix_ms) = (self.blamed(), self.ended_unix_ms);
        let taken = self.entries.into_iter();
        let taken = taken.map(|it| (it.fingerprint, it.node, it.outcome, it.first_unix_ms.or(Some(it.clock.unix_ms))));
        let answers = self.results.into_values().filter(|done| matches!(done.outcome, Outcome::Answer(_)));
        let own = taken.chain(answers.map(|done| (done.fingerprint, done.node, done.outcome, ended_unix_ms)));
        let own = own.filter_map(|(fingerprint, node, outcome, first_unix_ms)| {
            Some(Reusable { fingerprint: fingerprint?, node, outcome, first_unix_ms })
        });
        own.chain(self.reusable).filter(|it| left_out.insert(it.fingerprint)).collect()
    }
}

fn to_entry(entry: StoredEntry, setup: Option<&Setup>) -> Res<Entry> {
    Ok(setup.ok_or_else(|| wire::damaged("its log has no start"))?.entry(entry))
}
