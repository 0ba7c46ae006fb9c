//! Runs jobs side by side. A job that is slow goes on in the background and delays nothing else.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::job::{Done, Job};
use crate::object::ObjectId;

pub(super) const CONCURRENCY: usize = 16;
/// How many of those may be jobs that have been slow before.
const SLOW_LANE: usize = 4;
/// A job that has run for this long makes room for another, while there is room in the lay-by.
const HUNG: Duration = Duration::from_secs(5);
const LAY_BY: usize = 48;
/// A stage is given up on once no job has finished for this long.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Runner {
    jobs: JoinSet<Done>,
    busy: HashSet<ObjectId>,
    /// The jobs that the current stage waits for.
    awaited: HashSet<ObjectId>,
    /// Results that came in between passes.
    late: Vec<Done>,
    /// For all jobs, for slow ones, and for hung ones.
    lanes: Arc<(Semaphore, Semaphore, Semaphore)>,
}

impl Default for Runner {
    fn default() -> Self {
        let (jobs, busy, awaited, late) = Default::default();
        Self {
            jobs,
            busy,
            awaited,
            late,
            lanes: Arc::new((
                Semaphore::new(CONCURRENCY),
                Semaphore::new(SLOW_LANE),
                Semaphore::new(LAY_BY),
            )),
        }
    }
}

impl Runner {
    pub(super) fn is_busy(&self, id: &ObjectId) -> bool {
        self.busy.contains(id)
    }

    /// No job runs, and no result waits.
    pub(super) fn is_idle(&self) -> bool {
        self.busy.is_empty() && self.late.is_empty()
    }

    pub(super) fn busy(&self) -> impl Iterator<Item = &ObjectId> {
        self.busy.iter()
    }

    /// Whether so many jobs are queued that no more should be made yet.
    pub(super) fn is_full(&self) -> bool {
        self.awaited.len() >= 4 * CONCURRENCY
    }

    pub(super) fn start(&mut self, job: Job, is_slow: bool) {
        self.busy.insert(job.id.clone());
        self.awaited.extend((!is_slow).then(|| job.id.clone()));
        let lanes = Arc::clone(&self.lanes);
        self.jobs.spawn(async move {
            let _slow = if is_slow {
                lanes.1.acquire().await.ok()
            } else {
                None
            };
            let permit = lanes.0.acquire().await;
            // Boxed, so that a job in the queue is small.
            let mut running = Box::pin(job.run());
            if let Ok(done) = tokio::time::timeout(HUNG, &mut running).await {
                return done;
            }
            let _permit = lanes.2.try_acquire().map_or(permit, Ok);
            running.await
        });
    }

    /// The next result of the current stage, or of an earlier one. `None` once the stage is over,
    /// or given up on.
    pub(super) async fn next(&mut self) -> Option<Done> {
        if self.awaited.is_empty() {
            return self.late.pop();
        }
        let done = tokio::time::timeout(PATIENCE, self.next_however_late())
            .await
            .ok()
            .flatten();
        if done.is_none() {
            self.awaited.clear();
        }
        done
    }

    /// `None` once every job has finished.
    pub(super) async fn next_however_late(&mut self) -> Option<Done> {
        match self.late.pop() {
            Some(done) => Some(done),
            None => self.join().await,
        }
    }

    /// Resolves when a job ends between passes. Safe to cancel.
    pub(super) async fn late_result(&mut self) {
        match self.join().await {
            Some(done) => self.late.push(done),
            None => std::future::pending().await,
        }
    }

    async fn join(&mut self) -> Option<Done> {
        let done = match self.jobs.join_next().await? {
            Ok(done) => done,
            Err(error) => std::panic::resume_unwind(error.try_into_panic().ok()?),
        };
        self.busy.remove(&done.id);
        self.awaited.remove(&done.id);
        Some(done)
    }
}
