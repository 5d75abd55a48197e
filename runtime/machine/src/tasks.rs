//! Running futures side by side, in an order that depends only on the order in which they were woken.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

/// Futures that are polled only when woken. Dropping the set cancels them.
pub(crate) struct Tasks<F> {
    slots: Vec<Slot<F>>,
    free: Vec<usize>,
    /// The empty box of a finished future, so that a chain of steps allocates once.
    spare: Option<Task<F>>,
    queue: Arc<Mutex<Queue>>,
}

type Task<F> = Pin<Box<Option<F>>>;
type Slot<F> = (Option<Task<F>>, Waker);

#[derive(Default)]
struct Queue {
    woken: VecDeque<usize>,
    /// Whoever waits for the set.
    owner: Option<Waker>,
}

struct SlotWaker {
    slot: usize,
    queue: Arc<Mutex<Queue>>,
}

// Only one thread ever takes the lock: `Waker` demands one all the same.
fn lock(queue: &Mutex<Queue>) -> MutexGuard<'_, Queue> {
    queue.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        let owner = {
            let mut queue = lock(&self.queue);
            queue.woken.push_back(self.slot);
            queue.owner.take()
        };
        if let Some(owner) = owner {
            owner.wake();
        }
    }
}

impl<F: Future> Tasks<F> {
    pub fn new() -> Self {
        Tasks { slots: Vec::new(), free: Vec::new(), spare: None, queue: Arc::default() }
    }

    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub fn push(&mut self, future: F) {
        let slot = self.free.pop().unwrap_or_else(|| {
            let slot = self.slots.len();
            self.slots.push((None, Arc::new(SlotWaker { slot, queue: self.queue.clone() }).into()));
            slot
        });
        self.slots[slot].0.insert(self.spare.take().unwrap_or_else(|| Box::pin(None))).set(Some(future));
        lock(&self.queue).woken.push_back(slot);
    }

    /// The result of the next future to finish, or `None` when the set is empty.
    pub fn next(&mut self) -> impl Future<Output = Option<F::Output>> {
        poll_fn(|context| flow_ir::with_stack(|| self.poll_next(context)))
    }

    fn poll_next(&mut self, context: &Context) -> Poll<Option<F::Output>> {
        if self.len() == 0 {
            return Poll::Ready(None);
        }
        loop {
            let slot = {
                let mut queue = lock(&self.queue);
                let Some(slot) = queue.woken.pop_front() else {
                    queue.owner = Some(context.waker().clone());
                    return Poll::Pending;
                };
                slot
            };
            let (held, waker) = &mut self.slots[slot];
            if let Some(task) = held
                && let Some(future) = task.as_mut().as_pin_mut()
                && let Poll::Ready(output) = future.poll(&mut Context::from_waker(waker))
            {
                task.set(None);
                self.spare = held.take();
                self.free.push(slot);
                return Poll::Ready(Some(output));
            }
        }
    }
}

/// Runs the futures at once and gives their results in order. The first error cancels the rest.
pub async fn try_join_all<T, E>(
    futures: impl IntoIterator<Item = impl Future<Output = Result<T, E>>>,
) -> Result<Vec<T>, E> {
    let mut tasks = Tasks::new();
    for (index, future) in futures.into_iter().enumerate() {
        tasks.push(async move { (index, future.await) });
    }
    let mut results: Vec<Option<T>> = std::iter::repeat_with(|| None).take(tasks.len()).collect();
    while let Some((index, result)) = tasks.next().await {
        results[index] = Some(result?);
    }
    Ok(results.into_iter().flatten().collect())
}
