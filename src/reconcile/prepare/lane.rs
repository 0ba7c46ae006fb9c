//! Limits how many requests one plan has open. Each plan has a lane of its own, so that a slow plan
//! delays no other.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::stream::{self, StreamExt};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::plan::Step;
use crate::reconcile::session::CONCURRENCY;

/// The units of a plan stop waiting for each other once nothing has finished for this long.
const PATIENCE: Duration = Duration::from_secs(2);
/// A new webhook or policy waits longer, because it could refuse a slow write for good.
const PATIENCE_OF_ADMISSION_RULES: Duration = Duration::from_secs(30);
/// Work that has run for this long makes room for other work, while fewer than `MOST_HUNG` have.
const HUNG: Duration = Duration::from_secs(5);
const MOST_HUNG: usize = 48;

pub(crate) struct Lane {
    slots: Semaphore,
    hung: Semaphore,
    last_progress: Mutex<Instant>,
}

impl Lane {
    pub(super) fn new() -> Self {
        Self {
            slots: Semaphore::new(CONCURRENCY),
            hung: Semaphore::new(MOST_HUNG),
            last_progress: Mutex::new(Instant::now()),
        }
    }

    /// Does `work` for each item, side by side, and returns the results in the order of the items.
    pub(crate) async fn each<T, Work: Future>(
        &self,
        items: Vec<T>,
        work: impl Fn(T) -> Work,
    ) -> Vec<Work::Output> {
        let mut queued = Vec::with_capacity(items.len());
        for (index, item) in items.into_iter().enumerate() {
            // A future has room for two copies of its argument, so a box takes less.
            queued.push(self.run(index, Box::new(item), &work));
        }
        // One unit asks for no more slots than there are, so that the others get their turn.
        let mut results: Vec<(usize, Work::Output)> = stream::iter(queued)
            .buffer_unordered(CONCURRENCY)
            .collect()
            .await;
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    async fn run<T, Work: Future>(
        &self,
        index: usize,
        item: Box<T>,
        work: &impl Fn(T) -> Work,
    ) -> (usize, Work::Output) {
        let slot = self.slots.acquire().await;
        // Boxed, so that work in the queue takes little memory.
        let mut running = Box::pin(work(*item));
        let result = match tokio::time::timeout(HUNG, &mut running).await {
            Ok(result) => result,
            Err(_) => {
                let _slot = self.hung.try_acquire().map_or(slot, Ok);
                running.await
            }
        };
        self.note_progress();
        (index, result)
    }

    pub(crate) fn note_progress(&self) {
        *self
            .last_progress
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    /// Resolves once nothing has finished for [`PATIENCE`].
    pub(crate) async fn stalled(&self) {
        self.no_progress_for(PATIENCE).await;
    }

    /// Resolves once `step` should no longer wait for the earlier steps of other units.
    pub(crate) async fn stalled_before(&self, step: &Step) {
        if step.adds_admission_rule() {
            self.no_progress_for(PATIENCE_OF_ADMISSION_RULES).await;
        } else {
            self.stalled().await;
        }
    }

    async fn no_progress_for(&self, patience: Duration) {
        loop {
            let last = *self
                .last_progress
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if last.elapsed() >= patience {
                return;
            }
            tokio::time::sleep_until(last + patience).await;
        }
    }
}
