//! The browsers of `webAgent` nodes: one Chromium for each, behind a Playwright MCP server of its own.

mod actions;
mod hosts;
mod launch;
mod page;
mod proxy;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use flow_protocol::{BrowserAction, BrowserCall, BrowserReply, BrowserStep, ErrorType, FlowError};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::hosts::Hosts;
use self::launch::Browser;
use crate::{CallCx, locked};

/// Only the calls in flight own it, so the browser closes when the last of them is dropped.
type Slot = tokio::sync::Mutex<Option<Browser>>;

#[derive(Default)]
pub(crate) struct Browsers {
    slots: Mutex<HashMap<String, Weak<Slot>>>,
    /// A task for each browser, which closes it.
    closers: TaskTracker,
    stopping: Mutex<CancellationToken>,
}

impl Browsers {
    /// Returns once every browser has ended and its folder is gone.
    pub async fn stop(&self) {
        std::mem::take(&mut *locked(&self.stopping)).cancel();
        self.closers.close();
        self.closers.wait().await;
    }

    fn slot(&self, session: &str) -> Arc<Slot> {
        let mut slots = locked(&self.slots);
        slots.retain(|_, slot| slot.strong_count() > 0);
        let slot = slots.get(session).and_then(Weak::upgrade).unwrap_or_default();
        slots.insert(session.to_owned(), Arc::downgrade(&slot));
        slot
    }
}

pub(crate) async fn perform(cx: &CallCx<'_>, call: &BrowserCall) -> Result<BrowserReply, FlowError> {
    let slot = cx.shared.browsers.slot(&call.session);
    let Some(step) = &call.step else { return std::future::pending().await };
    let hosts = Hosts::read(step.allowed_hosts.as_deref(), call.start_url.as_deref())?;
    let mut kept = slot.lock().await;
    // Taken out, so that an error or a cancellation closes a browser whose state nobody knows.
    let (mut browser, reply) = match kept.take().filter(|browser| browser.can_take(step.number)) {
        Some(browser) => {
            let reply = actions::take(cx, &browser, &hosts, &step.action).await?;
            (browser, reply)
        }
        None if step.number == 0 => open(cx, &hosts, step).await?,
        None => reopen(cx, &hosts, step).await?,
    };
    let reply = page::observe(cx, &browser, step, reply).await?;
    browser.next_step = step.number.saturating_add(1);
    *kept = Some(browser);
    Ok(reply)
}

async fn open(cx: &CallCx<'_>, hosts: &Hosts, step: &BrowserStep) -> Result<(Browser, BrowserReply), FlowError> {
    if let BrowserAction::Navigate { url } = &step.action {
        hosts.admit(url).map_err(|reason| FlowError::validation(format!("`startUrl` cannot be opened. {reason}")))?;
    }
    let browser = Browser::start(cx, hosts).await?;
    let reply = actions::take(cx, &browser, hosts, &step.action).await?;
    match reply.error {
        Some(error) => Err(FlowError::new(ErrorType::UpstreamToolError, format!("`startUrl` did not load. {error}"))),
        None => Ok((browser, BrowserReply { flags: launch::flags(hosts), public_only: !hosts.are_listed(), ..reply })),
    }
}

/// No action is ever repeated: it may have been taken already, and it may have sent a form.
async fn reopen(cx: &CallCx<'_>, hosts: &Hosts, step: &BrowserStep) -> Result<(Browser, BrowserReply), FlowError> {
    let browser = Browser::start(cx, hosts).await?;
    let action = step.last_url.clone().map_or(BrowserAction::Read, |url| BrowserAction::Navigate { url });
    let reply = actions::take(cx, &browser, hosts, &action).await?;
    Ok((browser, BrowserReply { restarted: true, ..reply }))
}
