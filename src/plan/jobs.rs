//! How each Job has run. The outcome is kept for the Job's content, in the store and in the addon's
//! record, because the Job itself may be removed by its TTL.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use super::hidden::is_to_be_hidden;
use super::observed::{Observed, Seen, Sight};
use super::resolve::Desired;
use crate::model::{Memory, Tracked};
use crate::object::{Digest, Hash, Manifest, ObjectId};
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
        .flat_map(|name| {
            [
                desired.node.records.get(name),
                observed.job_records.get(name),
            ]
        })
        .flatten();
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
        if runs.is_empty() && observed.sight(id).is_deleted() {
            runs.extend(unrecorded_run(id, tracked, desired));
        }
        if let Some((_, manifest)) = desired.declared(id)
            && let Some(run) = runs.iter_mut().find(|run| run.hash == manifest.hash)
        {
            run.work.get_or_insert_with(|| work(manifest));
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

/// The run of a Job that version 0.1 has created, and that is gone. Only its uid in the inventory
/// tells of it, and that version would strip the uid of a hidden Job if it came back.
fn unrecorded_run(id: &ObjectId, tracked: Option<&Tracked>, desired: &Desired) -> Option<JobRun> {
    let tracked = tracked?;
    let uid = tracked.uid.clone()?;
    let (addon, manifest) = desired.declared(id)?;
    is_to_be_hidden(addon, manifest).then(|| JobRun {
        hash: tracked.hash.unwrap_or(manifest.hash),
        work: None,
        attempt: 1,
        uid,
        outcome: JobOutcome::Started,
        message: String::new(),
        expires: None,
    })
}

/// The content under which the declared Job has last run. A live Job takes new metadata or a new
/// TTL without running again, and so does one that is gone.
pub(crate) fn last_run_as(id: &ObjectId, desired: &Desired, memory: &Memory) -> Option<Hash> {
    let runs = memory.jobs.get(id)?;
    let (_, manifest) = desired.declared(id)?;
    let run = runs
        .iter()
        .rfind(|run| run.hash == manifest.hash || run.work == Some(work(manifest)))?;
    Some(run.hash)
}

/// See [`JobRun::work`].
fn work(manifest: &Manifest) -> Digest {
    let mut spec = manifest.value()["spec"].take();
    if let Some(fields) = spec.as_object_mut() {
        fields.remove("ttlSecondsAfterFinished");
    }
    Hash::of_json(&spec).short()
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

/// Whether a rollback brings back a Job that was pruned, and whose outcome went with it. It ran
/// when that revision was applied, and an old migration must not run over a newer one.
pub(crate) fn ran_before_rollback(
    id: &ObjectId,
    sight: &Sight,
    desired: &Desired,
    memory: &Memory,
) -> bool {
    if !is_job(id) || !sight.is_deleted() || memory.jobs.contains_key(id) {
        return false;
    }
    let Some((addon, _)) = desired.declared(id) else {
        return false;
    };
    let mut revisions = memory
        .addon(&addon.name)
        .into_iter()
        .flat_map(|memory| &memory.revisions);
    let was_applied =
        revisions.any(|head| Some(head.revision) == addon.rollback && !head.unapplied);
    // A new cluster has none of the addon's objects, and gets the Job too.
    was_applied && !memory.objects.owned_by([&addon.name]).is_empty()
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
    // A Job that is changed in place has several contents, and its latest comes last.
    let known = runs
        .iter()
        .rfind(|run| run.uid == seen.uid)
        .filter(|run| run.hash == hash);
    let next = runs.last().map_or(1, |last| last.attempt.saturating_add(1));
    let run = JobRun {
        hash,
        work: None,
        attempt: known.map_or(next, |known| known.attempt),
        uid: seen.uid.clone(),
        outcome: job.outcome,
        message: job.message.clone(),
        expires: job.expires.clone(),
    };
    merge(runs, run);
}

/// Keeps one run for each content: the later one, and of the same run the later news.
fn merge(runs: &mut Vec<JobRun>, mut run: JobRun) {
    if let Some(known) = runs.iter_mut().find(|known| known.hash == run.hash) {
        known.work = known.work.or(run.work);
        if (known.attempt, known.outcome) > (run.attempt, run.outcome) {
            return;
        }
        run.work = known.work;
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::testing::{World, id, manifest, object};

    const FAILED_AT: &str = "2026-01-01T00:00:00Z";

    fn job(version: u32) -> Value {
        let mut job = object("batch/v1", "Job", "migrate");
        job["spec"] = json!({"ttlSecondsAfterFinished": 60, "parallelism": version});
        job
    }

    /// Lets a pass see the cluster so many seconds after the Job has ended.
    fn look(world: &mut World, seconds: u64) {
        let now =
            humantime::parse_rfc3339(FAILED_AT).unwrap() + std::time::Duration::from_secs(seconds);
        let desired = world.desired();
        update_runs(&mut world.state.memory, &desired, &world.observed, now);
    }

    fn run(world: &mut World, version: u32, condition: &str) {
        let mut live = job(version);
        let condition =
            json!({"type": condition, "status": "True", "lastTransitionTime": FAILED_AT});
        live["status"] = json!({"conditions": [condition]});
        world
            .applied("db.yaml", &[job(version)])
            .see(&live, |seen| {
                seen.uid = version.to_string().into();
                seen.job = Seen::of("batch/Job", &live).job;
            });
        look(world, 0);
    }

    fn verdict(world: &World, version: u32) -> &'static str {
        let job = job(version);
        match past_run(
            &id(&job),
            manifest(&job).hash,
            world.observed.sight(&id(&job)),
            &world.state.memory,
        ) {
            None => "runs",
            Some(PastRun::Succeeded) => "succeeded",
            Some(PastRun::Failed(_)) => "failed",
            Some(PastRun::Unseen) => "unseen",
            Some(PastRun::RunAgain) => "runs again",
        }
    }

    #[test]
    fn a_job_that_is_gone_is_judged_by_how_it_was_last_seen() {
        let cases = [
            ("Complete", 1, "succeeded"),
            ("Failed", 59, "runs again"),
            ("Failed", 60, "failed"),
            ("Suspended", 60, "unseen"),
        ];
        for (condition, seconds, expected) in cases {
            let mut world = World::new();
            run(&mut world, 1, condition);
            look(world.sight(&job(1), Sight::Absent), seconds);
            assert_eq!(
                verdict(&world, 1),
                expected,
                "{condition} after {seconds} s"
            );
            assert_eq!(verdict(&world, 2), "runs");
        }
    }

    #[test]
    fn earlier_content_keeps_its_outcome_unless_it_was_cut_short() {
        for (condition, expected) in [
            ("Complete", "succeeded"),
            ("Failed", "failed"),
            ("Suspended", "runs"),
        ] {
            let mut world = World::new();
            run(&mut world, 1, condition);
            run(&mut world, 2, "Complete");
            assert_eq!(verdict(&world, 1), expected, "{condition}");
        }
    }

    #[test]
    fn a_job_of_which_no_run_was_recorded_is_unseen() {
        let mut world = World::new();
        world
            .applied("db.yaml", &[job(1)])
            .sight(&job(1), Sight::Absent);
        assert_eq!(verdict(&world, 1), "unseen");
    }

    #[test]
    fn the_later_news_of_a_run_wins_in_either_order() {
        let news = |attempt, outcome| JobRun {
            hash: Hash::default(),
            work: None,
            attempt,
            uid: "1".into(),
            outcome,
            message: String::new(),
            expires: None,
        };
        let cases = [
            [news(1, JobOutcome::Started), news(1, JobOutcome::Failed)],
            [news(1, JobOutcome::RunAgain), news(2, JobOutcome::Started)],
        ];
        for [earlier, later] in cases {
            for order in [[&earlier, &later], [&later, &earlier]] {
                let mut runs = Vec::new();
                for run in order {
                    merge(&mut runs, run.clone());
                }
                assert_eq!(runs, std::slice::from_ref(&later));
            }
        }
    }
}
