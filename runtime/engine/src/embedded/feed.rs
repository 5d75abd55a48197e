//! What a run that is at work in this process tells those who listen. It never waits for them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use flow_effects::Progress;
use flow_machine::Command;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio_util::sync::CancellationToken;

use crate::tasks::Inbox;
use crate::{Notice, Position, Update, locked};

/// A listener that is further behind is dropped, and catches up from the journal.
const BACKLOG: usize = 4096;

#[derive(Default)]
pub(super) struct Feed {
    state: Mutex<State>,
    /// The run was taken up, or could not be.
    pub opened: CancellationToken,
    /// This process has let go of the run.
    pub closed: CancellationToken,
}

#[derive(Default)]
struct State {
    /// While the run is at work: its inbox, and the position of its last event.
    run: Option<(Inbox, Position)>,
    listeners: Vec<Sender<Notice>>,
    /// What each streaming call has written. Its command is dropped once it has an outcome.
    texts: BTreeMap<u64, (Weak<Command>, String)>,
}

pub(super) struct Joined {
    /// Of the last event before `notices`.
    pub position: Position,
    pub texts: Vec<Notice>,
    pub notices: Receiver<Notice>,
}

fn progress_of(command: &Command, progress: Progress, reset: bool) -> Notice {
    Notice::Progress { node: command.node.clone(), scope: command.scope.clone(), progress, reset }
}

impl Feed {
    pub fn open(&self, inbox: Inbox, position: Position) {
        locked(&self.state).run = Some((inbox, position));
        self.opened.cancel();
    }

    pub fn close(&self) {
        *locked(&self.state) = State::default();
        self.opened.cancel();
        self.closed.cancel();
    }

    pub fn inbox(&self) -> Option<Inbox> {
        locked(&self.state).run.as_ref().map(|(inbox, _)| inbox.clone())
    }

    pub fn join(&self) -> Option<Joined> {
        let mut state = locked(&self.state);
        let position = state.run.as_ref()?.1;
        let (listener, notices) = mpsc::channel(BACKLOG);
        state.listeners.retain(|listener| !listener.is_closed());
        state.listeners.push(listener);
        let texts = state.texts.values().filter_map(|(command, text)| {
            command.upgrade().map(|command| progress_of(&command, Progress::Token(text.clone()), true))
        });
        Some(Joined { position, texts: texts.collect(), notices })
    }

    pub fn tell(&self, update: Update) {
        let mut state = locked(&self.state);
        let notice = match (update, &mut state.run) {
            (Update::Event(event), Some((_, position))) => Notice::Event(position.advance(), event),
            (Update::Progress(command, progress), _) => {
                let reset = state.note(&command, &progress);
                progress_of(&command, progress, reset)
            }
            _ => return,
        };
        state.send(&notice);
    }

    pub fn send(&self, notice: &Notice) {
        locked(&self.state).send(notice);
    }
}

impl State {
    fn send(&mut self, notice: &Notice) {
        self.listeners.retain(|listener| listener.try_send(notice.clone()).is_ok());
    }

    /// Gives whether this begins the call's text.
    fn note(&mut self, command: &Arc<Command>, progress: &Progress) -> bool {
        match progress {
            Progress::Token(token) if let Some((_, text)) = self.texts.get_mut(&command.id) => text.push_str(token),
            Progress::Token(token) => {
                self.texts.retain(|_, (command, _)| command.strong_count() > 0);
                self.texts.insert(command.id, (Arc::downgrade(command), token.clone()));
                return true;
            }
            Progress::Retry { .. } | Progress::Fallback { .. } => drop(self.texts.remove(&command.id)),
            Progress::Download { .. } => {}
        }
        false
    }
}
