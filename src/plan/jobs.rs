//! How each Job has run. The outcome is kept for the Job's content, in the store and in the addon's
//! record, because the Job itself may be removed by its TTL.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use super::observed::{Observed, Seen, Sight};
use super::resolve::Desired;
use crate::model::{Memory, Tracked};
use crate::object::{Hash, ObjectId};
use crate::record::{JobOutcome, JobRun};

/// How many contents of one Job are remembered.
const RUNS_KEPT: usize = 20;

/// What is known of a Job's declared content, where the live Job does not show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PastRun<'a> {
    Succeeded,
    Failed(&'a str),
    /// The Job was created and is gone, and nobody saw how it ended.
    Unseen,
    /// The Job failed, and a person has deleted it.
    RunAgain,
}

pub(crate) fn is_job(id: &ObjectId) -> bool {
    id.group_kind() == "batch/Job"
}

/// Adds to `memory` what the records and the live Jobs show.
pub(crate) fn update_runs(
    memory: &mut Memory,
    desired: &Desired,
    observed: &Observed,
    now: SystemTime,
) {
    let records = desired
        .addons
        .keys()
        .filter_map(|name| desired.node.records.get(name));
    let mut recorded: HashMap<&ObjectId, Vec<&JobRun>> = HashMap::new();
    for entry in records
        .flat_map(|record| &record.status.inventory)
        .filter(|entry| !entry.runs.is_empty())
    {
        recorded.entry(&entry.id).or_default().extend(&entry.runs);
    }

    for id in observed.objects.keys().filter(|id| is_job(id)) {
        let before = memory
            .jobs
            .get(id)
            .map(|runs| runs.as_slice())
            .unwrap_or_default();
        let mut runs = before.to_vec();
        for run in recorded.get(id).into_iter().flatten() {
            merge(&mut runs, JobRun::clone(run));
        }
        let tracked = memory.tracked(id);
        let uid = tracked.and_then(|tracked| tracked.uid.as_ref());
        let finished = observed
            .finished_jobs
            .get(id)
            .filter(|seen| Some(&seen.uid) == uid);
        for seen in [finished, observed.sight(id).live()].into_iter().flatten() {
            observe(&mut runs, seen, tracked);
        }
        if matches!(observed.sight(id), Sight::Absent)
            && let Some(last) = runs.last_mut()
            && was_deleted_by_a_person(last, now)
        {
            last.outcome = JobOutcome::RunAgain;
        }
        if runs != before {
            memory.jobs.insert(id.clone(), Arc::new(runs));
        }
    }
}

/// `None` if the live Job speaks for itself, or if this content is yet to run.
pub(crate) fn past_run<'a>(
    id: &ObjectId,
    content: Hash,
    sight: &Sight,
    memory: &'a Memory,
) -> Option<PastRun<'a>> {
    if !is_job(id) {
        return None;
    }
    let tracked = memory.tracked(id);
    let runs = memory
        .jobs
        .get(id)
        .map(|runs| runs.as_slice())
        .unwrap_or_default();
    let ended = runs
        .iter()
        .filter(|run| run.hash == content)
        .find_map(|run| match run.outcome {
            JobOutcome::Succeeded => Some(PastRun::Succeeded),
            JobOutcome::Failed => Some(PastRun::Failed(&run.message)),
            JobOutcome::Started | JobOutcome::RunAgain => None,
        });
    if !sight.is_deleted() {
        let has_other_content = sight
            .live()
            .and_then(|seen| content_of(seen, tracked))
            .is_some_and(|live| live != content);
        return if has_other_content { ended } else { None };
    }
    if ended.is_some() {
        return ended;
    }
    let Some(last) = runs.last().filter(|last| last.hash == content) else {
        // Version 0.1 recorded no runs, and removes them from a record that it writes.
        let was_created = tracked.is_some_and(|tracked| {
            let is_same_content = tracked.hash.map_or(runs.is_empty(), |hash| hash == content);
            tracked.uid.is_some() && is_same_content
        });
        return was_created.then_some(PastRun::Unseen);
    };
    Some(if last.outcome == JobOutcome::RunAgain {
        PastRun::RunAgain
    } else {
        PastRun::Unseen
    })
}

/// The hash of the manifest that a live Job was made from.
fn content_of(seen: &Seen, tracked: Option<&Tracked>) -> Option<Hash> {
    match tracked {
        Some(tracked) if tracked.mark.is_some() && tracked.mark == seen.hash => tracked.hash,
        _ => seen.hash,
    }
}

fn observe(runs: &mut Vec<JobRun>, seen: &Seen, tracked: Option<&Tracked>) {
    let (Some(job), Some(hash)) = (&seen.job, content_of(seen, tracked)) else {
        return;
    };
    let known = runs
        .iter()
        .find(|run| run.hash == hash && run.uid == seen.uid);
    let next = runs.last().map_or(1, |last| last.attempt.saturating_add(1));
    let run = JobRun {
        hash,
        attempt: known.map_or(next, |known| known.attempt),
        uid: seen.uid.clone(),
        outcome: job.outcome,
        message: job.message.clone(),
        expires: job.expires.clone(),
    };
    merge(runs, run);
}

/// Keeps one run for each content: the later one, and of the same run the later news.
fn merge(runs: &mut Vec<JobRun>, run: JobRun) {
    let is_later = |known: &JobRun| {
        known.hash == run.hash && (known.attempt, known.outcome) > (run.attempt, run.outcome)
    };
    if runs.iter().any(is_later) {
        return;
    }
    runs.retain(|known| known.hash != run.hash);
    runs.push(run);
    runs.sort_by_key(|run| (run.attempt, run.hash));
    runs.drain(..runs.len().saturating_sub(RUNS_KEPT));
}

/// A failed Job that is gone before its TTL has run out was not removed by the cluster.
fn was_deleted_by_a_person(run: &JobRun, now: SystemTime) -> bool {
    let has_time_left =
        |expires: &String| humantime::parse_rfc3339(expires).is_ok_and(|expires| now < expires);
    run.outcome == JobOutcome::Failed && run.expires.as_ref().is_none_or(has_time_left)
}
