//! Passes a reply's text on while it arrives: ended at a stop sequence, without secrets, and with PII as asked.

use flow_pii::StreamFilter;
use flow_protocol::ModelCall;

use crate::secrets::Secrets;
use crate::{CallCx, Context, Progress};

pub(super) struct Tokens<'a> {
    /// `None` when the call does not stream, and after a stop sequence.
    context: Option<&'a Context>,
    secrets: Secrets<'a>,
    pii: StreamFilter,
    /// Those that the server does not apply.
    stops: &'a [String],
    /// Held back since it may be the start of a stop sequence, and of a secret.
    before_stop: String,
    before_secret: String,
}

impl<'a> Tokens<'a> {
    pub fn new(cx: &'a CallCx, call: &ModelCall, stops: &'a [String]) -> Tokens<'a> {
        Tokens {
            context: call.stream.then_some(cx.context),
            secrets: cx.secrets.distinctive_only(),
            pii: StreamFilter::new(call.markers.clone(), call.redact),
            stops,
            before_stop: String::new(),
            before_secret: String::new(),
        }
    }

    pub fn push(&mut self, piece: &str) {
        if self.context.is_none() {
            return;
        }
        let mut text = std::mem::take(&mut self.before_stop) + piece;
        if let Some(position) = first_stop(&text, self.stops) {
            text.truncate(position);
            self.before_stop = text;
            return self.finish();
        }
        let may_be_stop = |start: &usize| self.stops.iter().any(|stop| stop.starts_with(&text[*start..]));
        let held = text.char_indices().map(|(start, _)| start).find(may_be_stop);
        self.before_stop = text.split_off(held.unwrap_or(text.len()));
        text.insert_str(0, &self.before_secret);
        self.before_secret = self.secrets.scrub_piece(&mut text);
        let text = self.pii.push(&text);
        self.report(text);
    }

    pub fn finish(&mut self) {
        let mut text = std::mem::take(&mut self.before_secret) + &std::mem::take(&mut self.before_stop);
        self.secrets.scrub(&mut text);
        let mut pii = std::mem::replace(&mut self.pii, StreamFilter::new(None, false));
        let text = pii.push(&text) + &pii.finish();
        self.report(text);
        self.context = None;
    }

    fn report(&self, text: String) {
        if let Some(context) = self.context.filter(|_| !text.is_empty()) {
            context.report(Progress::Token(text));
        }
    }
}

pub(super) fn first_stop(text: &str, stops: &[String]) -> Option<usize> {
    stops.iter().filter_map(|stop| text.find(stop.as_str())).min()
}
