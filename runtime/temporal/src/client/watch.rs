//! Seeing a run through to its end, as a host of the embedded engine does with a [`flow_engine::Run`].

use std::collections::{BTreeMap, HashSet};
use std::mem::take;

use flow_engine::{Approval, Ending, Options, Status, Update};
use flow_machine::{Decision, EventKind, Res};
use flow_protocol::{ErrorType, FlowError};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Cluster;
use super::facts::End;
use super::mirror::{Mirror, Seen};

/// It stays on its thread. Dropping it does nothing to the run.
pub struct Watch {
    mirror: Mirror,
    options: Options,
    /// The requests that the watcher knows to wait.
    asking: HashSet<String>,
    inbox: UnboundedSender<Order>,
    orders: UnboundedReceiver<Order>,
    /// The next step has work without any news.
    busy: bool,
}

/// As the methods of [`flow_engine::Handle`].
pub enum Order {
    Decide(String, Decision),
    Leave,
    /// Stops watching. The run goes on.
    Stop,
}

impl Cluster {
    /// The watcher gets the events so far only if the log `is_new`.
    pub async fn watch(&self, id: &str, options: Options, is_new: bool) -> Res<Watch> {
        let (inbox, orders) = unbounded_channel();
        let mirror = Mirror::open(self, id).await?;
        let mut watch = Watch { mirror, options, asking: HashSet::new(), inbox, orders, busy: true };
        if !is_new {
            watch.tell_what_runs();
        }
        Ok(watch)
    }
}

impl Watch {
    pub fn id(&self) -> &str {
        &self.mirror.ledger.id
    }

    pub fn inbox(&self) -> UnboundedSender<Order> {
        self.inbox.clone()
    }

    /// As [`flow_engine::Engine::decide`].
    pub async fn decide(&mut self, request: Option<&str>, decision: Decision) -> Res<Approval> {
        self.mirror.decide(request, decision).await
    }

    /// Waits for news, and tells the watcher. The files in an output are fetched.
    pub async fn step(&mut self) -> Res<Option<Ending>> {
        if !take(&mut self.busy) {
            tokio::select! {
                news = self.mirror.wait() => news?,
                Some(order) = self.orders.recv() => match order {
                    Order::Decide(request, decision) => self.decide_if_open(&request, decision).await?,
                    Order::Leave => self.options.stay = false,
                    Order::Stop => return Ok(Some(Ending::Stopped)),
                },
            }
        }
        if !self.options.stay && self.mirror.status() == Status::Waiting {
            self.mirror.catch_up().await?;
        }
        for seen in take(&mut self.mirror.seen) {
            match seen {
                Seen::Event(_, event) if !self.options.events && !event.is_warning() => {}
                Seen::Event(_, event) => self.tell(Update::Event(event)),
                Seen::Progress(command, progress, _) => self.tell(Update::Progress(command, progress)),
            }
        }
        if let Some(end) = &self.mirror.ledger.end {
            return self.ending(end).await.map(Some);
        }
        self.mirror.require_replay()?;
        let mut waiting = self.mirror.approvals();
        waiting.retain(|approval| approval.verdict.is_none());
        if !self.options.stay && self.mirror.status() == Status::Waiting {
            return Ok(Some(Ending::Waiting(waiting)));
        }
        self.tell_requests(waiting);
        Ok(None)
    }

    /// Someone else may have been quicker.
    async fn decide_if_open(&mut self, request: &str, decision: Decision) -> Res<()> {
        match self.decide(Some(request), decision).await {
            Err(error) if error.error_type == ErrorType::ConfigurationError => Err(error),
            _ => Ok(()),
        }
    }

    async fn ending(&self, end: &End) -> Res<Ending> {
        match end {
            End::Finished(result) => {
                if let Ok(output) = result {
                    self.mirror.ledger.cluster.fetch_files(output).await?;
                }
                Ok(Ending::Finished(result.clone()))
            }
            End::Cancelled => Ok(Ending::Cancelled(flow_engine::cancelled_run(self.id()))),
            End::Terminated(reason) => Err(FlowError::new(
                ErrorType::Conflict,
                format!("run {} was terminated on Temporal: {reason}", self.id()),
            )),
        }
    }

    fn tell(&self, update: Update) {
        if let Some(watcher) = &self.options.watcher {
            watcher(update);
        }
    }

    fn tell_requests(&mut self, waiting: Vec<Approval>) {
        let known = std::mem::replace(&mut self.asking, waiting.iter().map(|it| it.question.id.clone()).collect());
        known.difference(&self.asking).for_each(|request| self.tell(Update::Answered(request.clone())));
        let new = waiting.into_iter().filter(|approval| !known.contains(&approval.question.id));
        new.for_each(|approval| self.tell(Update::Asking(approval)));
    }

    /// Of the events so far, only the starts of the nodes that have not ended.
    fn tell_what_runs(&mut self) {
        let mut running = BTreeMap::new();
        for seen in take(&mut self.mirror.seen) {
            let Seen::Event(_, event) = seen else { continue };
            match event.kind {
                EventKind::Started { .. } => drop(running.insert(event.node.clone(), event)),
                _ if event.kind.ends_node() => drop(running.remove(&event.node)),
                _ => {}
            }
        }
        running.into_values().for_each(|event| self.tell(Update::Resumed(event)));
    }
}
