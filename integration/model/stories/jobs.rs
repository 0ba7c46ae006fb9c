//! A migration Job, and an addon that depends on it. A success never runs again, and a failure stays a failure until a
//! person deletes or resets it.

use serde_json::{Value, json};

use super::everyday::lose_store;
use crate::model::pass::apply;
use crate::model::tally::Case;
use crate::model::walk::Walk;
use crate::support::fixtures::{annotated, config_map, job, with};
use crate::support::{Behaviour, Node, eventually};

const JOB_FILE: &str = "migration.yaml";
const JOB: &str = "job/migration";
const DEPENDENT_FILE: &str = "dependent.yaml";

/// The Job's latest run, if there has been one.
#[derive(Default)]
pub(super) struct Jobs {
    run: Option<Run>,
    /// The release that the dependent has in the cluster.
    rolled_out: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
struct Run {
    release: Release,
    outcome: Outcome,
}

/// One content of the Job and of its dependent.
#[derive(Clone, Copy, Debug)]
struct Release {
    number: u32,
    ttl: Ttl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ttl {
    Unset,
    /// The Job is removed as it ends, so only a running daemon sees how.
    Zero,
    /// The Job is removed soon after a pass has seen how it ended.
    Short,
    /// The Job outlasts the walk.
    Long,
}

/// How a run ended, as far as manifestd can know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Success,
    Failure,
    Unseen,
}

impl Jobs {
    pub(super) fn step(&mut self, walk: &mut Walk, second_node: &Node) {
        let Some(run) = self.run else {
            return self.ship(walk);
        };
        let is_expiring = matches!(run.release.ttl, Ttl::Zero | Ttl::Short);
        if is_expiring {
            eventually("the TTL removes the Job", || !walk.node.exists(JOB));
        }
        self.assert_stays(walk, run, |walk| {
            apply(walk);
        });
        if !walk.node.exists(JOB) {
            match run.outcome {
                Outcome::Success => walk.count(Case::SuccessOutlivesJob),
                Outcome::Failure => walk.count(Case::FailureOutlivesJob),
                Outcome::Unseen => {}
            }
        }

        match walk.rng().u8(..10) {
            0..2 if !is_expiring && walk.node.exists(JOB) => self.delete(walk, run),
            2..4 if run.outcome != Outcome::Unseen => self.reset(walk, run),
            4 => self.assert_stays(walk, run, take_file_away_briefly),
            5 => self.assert_stays(walk, run, apply_without_store),
            6 => self.assert_stays(walk, run, |walk| visit(walk, second_node, run)),
            _ => self.ship(walk),
        }
    }

    fn ship(&mut self, walk: &mut Walk) {
        let ttls = [Ttl::Unset, Ttl::Zero, Ttl::Short, Ttl::Long];
        let release = Release {
            number: walk.chooser.new_number(),
            ttl: walk.rng().choice(ttls).unwrap(),
        };
        walk.note(format!("{release:?}"));
        self.assert_runs(walk, release, |walk| {
            walk.pause_daemon();
            walk.node.declare(JOB_FILE, &[release.job()]);
            walk.node.declare(DEPENDENT_FILE, &[release.dependent()]);
            walk.resume_daemon();
            apply(walk);
        });
    }

    fn delete(&mut self, walk: &mut Walk, run: Run) {
        walk.note("a person deletes the Job");
        let delete = |walk: &mut Walk| {
            walk.node.delete(JOB);
            apply(walk);
        };
        if run.outcome == Outcome::Failure {
            self.assert_runs(walk, run.release, delete);
            walk.count(Case::DeletedJobRunsAgain);
        } else {
            self.assert_stays(walk, run, delete);
        }
    }

    fn reset(&mut self, walk: &mut Walk, run: Run) {
        walk.note("a person resets the addon of the Job");
        let reset = |walk: &mut Walk| {
            walk.node.run(&format!("reset {JOB_FILE} --yes")).ok();
        };
        if run.outcome == Outcome::Failure {
            self.assert_runs(walk, run.release, reset);
            walk.count(Case::ResetJobRunsAgain);
        } else {
            self.assert_stays(walk, run, reset);
        }
    }

    /// Expects `start` to create a new Job, lets that Job end one way or the other, and checks what follows.
    fn assert_runs(&mut self, walk: &mut Walk, release: Release, start: impl FnOnce(&mut Walk)) {
        let old_uid = walk.node.field(JOB, "/metadata/uid");
        walk.node.hold_pods(&release.image());
        start(walk);
        assert_ne!(json!(walk.node.uid(JOB)), old_uid, "the Job did not run");
        self.assert_dependent(&walk.node);

        let (behaviour, mut outcome) = if walk.rng().bool() {
            (Behaviour::Succeeding, Outcome::Success)
        } else {
            (Behaviour::Failing, Outcome::Failure)
        };
        walk.note(format!("the Job ends in {outcome:?}"));
        let audit = walk.node.audit();
        walk.node.set_behaviour(&release.image(), behaviour);
        eventually("the Job has ended", || has_ended(&walk.node, release));
        apply(walk);

        if walk.daemon.is_none() && !walk.node.exists(JOB) {
            // On a slow machine, a short TTL may have come before that pass or after it.
            if release.ttl == Ttl::Zero || !walk.node.warnings(JOB_FILE).is_empty() {
                outcome = Outcome::Unseen;
            }
        }
        if outcome != Outcome::Failure {
            self.rolled_out = Some(release.number);
        }
        self.run = Some(Run { release, outcome });
        self.assert_dependent(&walk.node);
        assert_reported(&walk.node, outcome);
        let mut writes = audit.object_writes();
        writes.retain(|write| write.resource == "jobs");
        assert_eq!(writes, [], "the Job was written after it had started");
        walk.count(match outcome {
            Outcome::Success => Case::JobSucceeds,
            Outcome::Failure => Case::JobFails,
            Outcome::Unseen => Case::JobOutcomeUnseen,
        });
    }

    /// Expects that `event` neither runs the Job nor changes what is known of it.
    fn assert_stays(&self, walk: &mut Walk, run: Run, event: impl FnOnce(&mut Walk)) {
        without_job_writes(walk, event);
        assert_reported(&walk.node, run.outcome);
        self.assert_dependent(&walk.node);
    }

    #[track_caller]
    fn assert_dependent(&self, node: &Node) {
        let expected = self.rolled_out.map(|number| number.to_string());
        assert_eq!(node.field("cm/dependent", "/data/release"), json!(expected));
    }
}

/// Runs `event`, and fails if manifestd meanwhile writes the Job or its dependent.
pub(super) fn without_job_writes(walk: &mut Walk, event: impl FnOnce(&mut Walk)) {
    let audit = walk.node.audit();
    event(walk);
    let mut writes = audit.object_writes();
    writes.retain(|write| write.resource == "jobs" || write.name == "dependent");
    assert_eq!(writes, [], "the Job or its dependent was written");
}

#[track_caller]
fn assert_reported(node: &Node, outcome: Outcome) {
    let addon = node.addon(JOB_FILE);
    let is_unhealthy = addon["health"] == "unhealthy";
    assert_eq!(
        is_unhealthy,
        outcome == Outcome::Failure,
        "{outcome:?}: {addon}"
    );
    if outcome != Outcome::Failure {
        let has_warning = addon["warnings"] != json!([]);
        assert_eq!(
            has_warning,
            outcome == Outcome::Unseen,
            "{outcome:?}: {addon}"
        );
    }
}

fn has_ended(node: &Node, release: Release) -> bool {
    let Some(job) = node.try_get(JOB) else {
        return true;
    };
    let mut conditions = job["status"]["conditions"].as_array().into_iter().flatten();
    release.ttl != Ttl::Zero
        && conditions
            .any(|condition| condition["type"] == "Complete" || condition["type"] == "Failed")
}

/// The file is away for one pass of the daemon, which is well within `pruneAfter`.
fn take_file_away_briefly(walk: &mut Walk) {
    walk.start_daemon();
    apply(walk);
    walk.note("the Job's file is away for a moment");
    walk.node.rename(JOB_FILE, ".away");
    // This change shows when the daemon has made that pass.
    let tick = walk.chooser.new_number().to_string();
    let constant = config_map("constant", json!({"tick": tick}));
    walk.node.declare("constant.yaml", &[constant]);
    eventually("the daemon has seen the directory without the file", || {
        walk.node.field("cm/constant", "/data/tick") == tick
    });
    walk.node.rename(".away", JOB_FILE);
    apply(walk);
    walk.count(Case::JobFileReturns);
}

fn apply_without_store(walk: &mut Walk) {
    if lose_store(walk) {
        apply(walk);
        walk.check();
        walk.count(Case::OutcomeWithoutStore);
    }
}

/// The second node gets the Job's file, and drops it again.
fn visit(walk: &mut Walk, second_node: &Node, run: Run) {
    walk.note("node-b has the Job's file for a while");
    second_node.declare(JOB_FILE, &[run.release.job()]).apply();
    assert_reported(second_node, run.outcome);
    second_node.remove(JOB_FILE).apply();
    walk.count(Case::OutcomeOnSecondNode);
}

impl Release {
    fn image(self) -> String {
        format!("migration:{}", self.number)
    }

    fn job(self) -> Value {
        let seconds = match self.ttl {
            Ttl::Unset => None,
            Ttl::Zero => Some(0),
            Ttl::Short => Some(3),
            Ttl::Long => Some(86_400),
        };
        let patch = json!({"spec": {"ttlSecondsAfterFinished": seconds}});
        with(job("migration", &self.image()), patch)
    }

    fn dependent(self) -> Value {
        let object = config_map("dependent", json!({"release": self.number.to_string()}));
        annotated(object, "manifestd.io/depends-on", JOB_FILE)
    }
}
