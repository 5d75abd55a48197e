//! What one document may cost.

use std::cell::Cell;
use std::time::Instant;

use crate::{Options, Unreadable};

/// The most bytes of operations in a document. A drawing counts each time that it is used, and each font for
/// what it holds: many can share one long list of widths.
const WORK_LIMIT: usize = 512 << 20;

pub(super) struct Budget {
    work: Cell<usize>,
    is_over: Box<dyn Fn() -> bool + Send>,
}

impl Budget {
    pub fn new(deadline: Instant, options: &Options) -> Budget {
        let is_cancelled = options.is_cancelled.clone();
        let is_over = move || Instant::now() >= deadline || is_cancelled.as_ref().is_some_and(|it| it());
        Budget { work: Cell::new(0), is_over: Box::new(is_over) }
    }

    pub fn spend(&self, work: usize) -> Result<(), Unreadable> {
        self.work.set(self.work.get().saturating_add(work));
        self.check()
    }

    /// Fails once the work or the time is used up, or nobody waits for the result.
    pub fn check(&self) -> Result<(), Unreadable> {
        if self.work.get() > WORK_LIMIT || (self.is_over)() { Err(Unreadable::TooComplex) } else { Ok(()) }
    }
}
