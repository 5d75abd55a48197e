//! What an engine makes its calls on.

use flow_effects::{Context, Effects};
use flow_machine::Res;
use flow_protocol::{Answer, Call};
use futures::future::BoxFuture;

/// [`Effects`] is the real one. A program that embeds Flow can wrap it to answer some calls itself.
pub trait World: Send + Sync + 'static {
    /// `key` is unique in the run. Dropping the future cancels the call.
    fn perform<'a>(&'a self, key: &'a str, call: &'a Call, context: &'a Context) -> BoxFuture<'a, Res<Answer>>;

    fn has_secret(&self, name: &str) -> bool;
}

impl World for Effects {
    fn perform<'a>(&'a self, _: &'a str, call: &'a Call, context: &'a Context) -> BoxFuture<'a, Res<Answer>> {
        Box::pin(Effects::perform(self, call, context))
    }

    fn has_secret(&self, name: &str) -> bool {
        self.require_secret(name).is_ok()
    }
}
