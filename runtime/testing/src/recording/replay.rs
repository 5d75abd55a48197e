//! Answers calls from a recording, as long as they are the calls that were recorded.

use flow_effects::FileStore;
use flow_machine::{Command, Res};
use flow_protocol::{Answer, Call};

use super::request::Requests;
use super::{TestRecording, files, recorder};
use crate::failure::{Failure, difference};
use crate::host::Responder;
use crate::trace::Trace;

pub struct Replay<'a> {
    take: &'a TestRecording,
    store: &'a FileStore,
    requests: Requests,
}

impl<'a> Replay<'a> {
    pub fn new(take: &'a TestRecording, store: &'a FileStore) -> Replay<'a> {
        Replay { take, store, requests: Requests::default() }
    }
}

impl Responder for Replay<'_> {
    fn answer(&mut self, command: &Command, call: &Call, trace: &Trace) -> Result<Res<Answer>, Failure> {
        recorder::refuse_inside_destructive(command, call, trace)?;
        let (request, place) = (self.requests.describe(command, call), &command.scope);
        let Some(exchange) = self.take.calls.get(&command.key) else {
            return Err(Failure::new(format!("`{place}` makes a call that has no mock and no recording."))
                .detail(format!("{request:#}"))
                .help("Add a `mock` for it, or make the real call once with `flow test --record`."));
        };
        let again = "If the change is meant, run `flow test --record`.";
        if exchange.request != request {
            return Err(Failure::new(format!("`{place}` makes another request than the one that was recorded."))
                .detail(difference(("recorded", &exchange.request), ("now", &request)))
                .help(again));
        }
        let misfit = || Failure::new(format!("The recorded answer does not fit the call of `{place}`.")).help(again);
        let has_files = |answer: &Res<Answer>| answer.iter().all(|it| files::restore(self.store, it, &exchange.files));
        exchange.answer.clone().answer(call).filter(has_files).ok_or_else(misfit)
    }
}
