//! Seeing a run through to its end, as a host of the embedded engine does with a [`flow_engine::Run`].

use std::collections::{BTreeMap, HashSet};
use std::mem::take;
use std::rc::Rc;

use flow_engine::{Approval, Attached, Control, Controller, Ending, Options, Status, Update};
use flow_machine::{Decision, Res};
use flow_protocol::{ErrorType, FlowError};
use futures::future::LocalBoxFuture;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Cluster;
use super::facts::End;
use super::follower::{Follower, Observed};

/// It stays on its thread. Dropping it does nothing to the run.
pub(super) struct Watch {
    pub follower: Follower,
    options: Options,
    /// The requests that the watcher knows to wait.
    asking: HashSet<String>,
    inbox: UnboundedSender<Control>,
    controls: UnboundedReceiver<Control>,
    /// The next step has work without any news.
    busy: bool,
}

impl Cluster {
    /// The watcher gets the events so far only if the log `is_new`.
    pub(super) async fn watch(&self, id: &str, options: Options, is_new: bool) -> Res<Watch> {
        let (inbox, controls) = unbounded_channel();
        let follower = Follower::open(self, id).await?;
        let mut watch = Watch { follower, options, asking: HashSet::new(), inbox, controls, busy: true };
        if !is_new {
            watch.tell_what_runs();
        }
        Ok(watch)
    }
}

impl Attached for Watch {
    fn id(&self) -> &str {
        &self.follower.reader.id
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn controller(&self) -> Controller {
        let inbox = self.inbox.clone();
        Rc::new(move |control| drop(inbox.send(control)))
    }

    fn next_step(&mut self) -> LocalBoxFuture<'_, Res<Option<Ending>>> {
        Box::pin(self.step())
    }
}

impl Watch {
    /// Waits for news, and tells the watcher. The files in an output are fetched.
    async fn step(&mut self) -> Res<Option<Ending>> {
        if !take(&mut self.busy) {
            tokio::select! {
                news = self.follower.wait() => news?,
                Some(control) = self.controls.recv() => match control {
                    Control::Decide(request, decision) => self.decide_if_open(&request, decision).await?,
                    Control::Leave => self.options.stay = false,
                    Control::Stop => return Ok(Some(Ending::Stopped)),
                },
            }
        }
        if !self.options.stay && self.follower.status() == Status::Waiting {
            self.follower.catch_up().await?;
        }
        for observed in take(&mut self.follower.observed) {
            match observed {
                Observed::Event(_, event) if !self.options.events && !event.is_warning() => {}
                Observed::Event(_, event) => self.options.tell(Update::Event(event)),
                Observed::Progress(command, progress, _) => self.options.tell(Update::Progress(command, progress)),
            }
        }
        if let Some(end) = &self.follower.reader.end {
            return self.ending(end).await.map(Some);
        }
        self.follower.require_replay()?;
        let mut waiting = self.follower.approvals();
        waiting.retain(|approval| approval.verdict.is_none());
        if !self.options.stay && self.follower.status() == Status::Waiting {
            return Ok(Some(Ending::Waiting(waiting)));
        }
        self.tell_requests(waiting);
        Ok(None)
    }

    /// Someone else may have been quicker.
    async fn decide_if_open(&mut self, request: &str, decision: Decision) -> Res<()> {
        match self.follower.decide(Some(request), decision).await {
            Err(error) if error.error_type == ErrorType::ConfigurationError => Err(error),
            _ => Ok(()),
        }
    }

    async fn ending(&self, end: &End) -> Res<Ending> {
        match end {
            End::Finished(result) => {
                if let Ok(output) = result {
                    self.follower.reader.cluster.fetch_files(output).await?;
                }
                Ok(Ending::Finished(result.clone()))
            }
            End::Cancelled => Ok(Ending::Cancelled(flow_engine::cancelled_run(self.id()))),
            End::Terminated(reason) => {
                Err(FlowError::conflict(format!("run {} was terminated on Temporal: {reason}", self.id())))
            }
        }
    }

    fn tell_requests(&mut self, waiting: Vec<Approval>) {
        let known = std::mem::replace(&mut self.asking, waiting.iter().map(|it| it.question.id.clone()).collect());
        known.difference(&self.asking).for_each(|request| self.options.tell(Update::Answered(request.clone())));
        let new = waiting.into_iter().filter(|approval| !known.contains(&approval.question.id));
        new.for_each(|approval| self.options.tell(Update::Asking(approval)));
    }

    /// Of the events so far, only the starts of the nodes that have not ended.
    fn tell_what_runs(&mut self) {
        let mut running = BTreeMap::new();
        let events = take(&mut self.follower.observed).into_iter().filter_map(|observed| match observed {
            Observed::Event(_, event) => Some(event),
            Observed::Progress(..) => None,
        });
        flow_engine::track_running(&mut running, events.collect());
        running.into_values().for_each(|event| self.options.tell(Update::Resumed(event)));
    }
}
