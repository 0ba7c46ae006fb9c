//! A real node and the model side by side: doing the same to both, and comparing them.

use std::collections::BTreeMap;
use std::iter;

use fastrand::Rng;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::actions::Action;
use super::chooser::Chooser;
use super::comparison::{Uids, assert_saved, assert_terminating, compare};
use super::directory::{Directory, files_of};
use super::objects::{FINALIZER, Field, Id, all_objects};
use super::promises::Effects;
use super::state::{Applied, Memory, Model, render_alike};
use super::tally::{Case, Tally};
use crate::support::fixtures::config_map;
use crate::support::{Daemon, Node, eventually};

/// The number in an environment variable.
pub(super) fn number_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

pub(crate) struct Walk {
    /// This comes first, so that the daemon is killed before its directories go.
    pub(crate) daemon: Option<Daemon>,
    pub(crate) node: Node,
    pub(super) model: Model,
    pub(super) chooser: Chooser,
    seed: u64,
    uids: Uids,
    directory: Directory,
    /// What a failure prints.
    notes: Vec<String>,
    /// The difference that [`Self::converge`] last found.
    difference: Option<String>,
    tally: Tally,
}

/// The model's side of a snapshot of the cluster.
#[derive(Default)]
pub(crate) struct Snapshot {
    applied: BTreeMap<Id, Applied>,
    uids: Uids,
}

impl Walk {
    /// Declares every object and applies them. `SEED` replaces the seed.
    pub(crate) fn new(node: Node, seed: u64) -> Self {
        let walk = Self::with_seed(node, number_from("SEED", seed));
        walk.node.assert_settled();
        walk
    }

    pub(super) fn with_seed(node: Node, seed: u64) -> Self {
        // With this file the directory never looks like a failed mount.
        node.declare("constant.yaml", &[config_map("constant", json!({}))]);
        let mut walk = Self {
            daemon: None,
            node,
            model: Model::default(),
            chooser: Chooser::new(seed),
            seed,
            uids: Uids::new(),
            directory: Directory::default(),
            notes: Vec::new(),
            difference: None,
            tally: Tally::default(),
        };
        for id in all_objects() {
            let action = walk.chooser.add(id);
            walk.perform(action);
        }
        walk.write_files();
        walk.node.apply();
        walk.check();
        walk
    }

    pub(crate) fn rng(&mut self) -> &mut Rng {
        &mut self.chooser.rng
    }

    /// Adds a line to what a failure prints.
    pub(crate) fn note(&mut self, line: impl Into<String>) {
        self.notes.push(line.into());
    }

    pub(super) fn count(&mut self, case: Case) {
        self.tally.count(case);
    }

    pub(crate) fn tally(&self) -> Tally {
        self.tally.clone()
    }

    /// Makes so many changes and edits that the next pass is likely to create, update, re-create, displace and prune.
    /// A running daemon finds them all done.
    pub(crate) fn churn(&mut self) {
        self.pause_daemon();
        self.churn_unseen();
        self.resume_daemon();
    }

    /// [`Self::churn`] while the daemon is paused.
    pub(crate) fn churn_unseen(&mut self) {
        for _ in 0..20 {
            self.act(Chooser::content);
        }
        if let Some(action) = self.chooser.relocate(&self.model) {
            self.perform(action);
        }
        self.write_files();
    }

    pub(crate) fn pause_daemon(&mut self) {
        if let Some(daemon) = &mut self.daemon {
            daemon.signal(Signal::SIGSTOP);
        }
    }

    pub(crate) fn resume_daemon(&mut self) {
        if let Some(daemon) = &mut self.daemon {
            daemon.signal(Signal::SIGCONT);
        }
    }

    pub(super) fn start_daemon(&mut self) {
        if self.daemon.is_none() {
            self.note("the daemon starts");
            self.count(Case::DaemonStarts);
            self.daemon = Some(self.node.start());
        }
    }

    pub(super) fn stop_daemon(&mut self) {
        if let Some(daemon) = self.daemon.take() {
            self.note("the daemon stops");
            daemon.stop();
        }
    }

    /// Tells the model what has happened to the store.
    pub(crate) fn store_is(&mut self, memory: Memory) {
        self.note(format!("the store is {memory:?}"));
        self.model.revisions.clear();
        for applied in self.model.applied.values_mut() {
            applied.memory = memory;
        }
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        Snapshot {
            applied: self.model.applied.clone(),
            uids: self.uids.clone(),
        }
    }

    /// Tells the model that the cluster has gone back in time.
    pub(crate) fn cluster_is(&mut self, snapshot: Snapshot) {
        self.model.applied = snapshot.applied;
        self.uids = snapshot.uids;
        self.store_is(Memory::Doubtful);
    }

    /// Runs `apply`, which must succeed and do what the model says, and a second one, which must write nothing.
    pub(crate) fn apply_and_check(&mut self) {
        self.node.apply();
        self.check();
        self.node.assert_settled();
    }

    /// Waits until the daemon has, unasked, done what the model says.
    pub(crate) fn converge(&mut self) {
        eventually("the cluster equals the model", || {
            assert!(
                self.daemon.as_mut().unwrap().is_running(),
                "the daemon has ended"
            );
            self.difference = compare(&self.node, &self.model, &self.uids).err();
            self.difference.is_none()
        });
    }

    /// Draws until an action is possible, and performs it.
    pub(super) fn act(&mut self, mut draw: impl FnMut(&mut Chooser, &Model) -> Option<Action>) {
        let mut draws = iter::repeat_with(|| draw(&mut self.chooser, &self.model)).flatten();
        let action = draws.next().unwrap();
        self.perform(action);
    }

    /// Changes the model and the cluster. Files follow in [`Self::write_files`].
    pub(super) fn perform(&mut self, action: Action) {
        self.note(format!("{action:?}"));
        self.count(action.case());
        action.happen_in(&mut self.model);
        match action {
            Action::Edit(id, field, number) => self.edit(id, field, number),
            Action::Delete(id) => self.node.delete(&id.reference()),
            Action::AddFinalizer(id) => self.set_finalizers(&id.reference(), json!([FINALIZER])),
            Action::RemoveFinalizer(id) => self.set_finalizers(&id.reference(), Value::Null),
            _ => {}
        }
    }

    /// Writes as `kubectl edit` does, and starts again if a controller has written in between.
    fn edit(&self, id: Id, field: Field, number: Option<u32>) {
        let url = format!("{}?fieldManager=kubectl-edit", id.url());
        eventually("the edit meets no conflict", || {
            let mut object = self.node.get(&id.reference());
            field.write(&mut object, number);
            let (status, reply) = self.node.request("PUT", &url, "application/json", &object);
            assert!(matches!(status, 200 | 409), "{status} {reply}");
            status == 200
        });
    }

    pub(super) fn set_finalizers(&self, object: &str, finalizers: Value) {
        let patch = json!({"metadata": {"finalizers": finalizers}});
        self.node.patch_as("some-controller", object, patch);
    }

    pub(super) fn write_files(&mut self) {
        self.unmask_changes_to_rollbacks();
        self.directory.update(&self.node, files_of(&self.model));
    }

    /// The manual does not say whether a change that a drop-in masks ends a rollback. This adds one that shows.
    fn unmask_changes_to_rollbacks(&mut self) {
        for (addon, rollback) in self.model.rollbacks.clone() {
            let input = self.model.input_of(addon);
            if input != rollback.input && render_alike(&input, &rollback.input) {
                let id = *input.keys().next().unwrap();
                let number = self.chooser.new_number();
                self.perform(Action::DropIn(id, Field::Label(0), Some(number)));
            }
        }
    }

    /// Fails unless a pass has happened just as the model says, and takes the model past it.
    pub(super) fn check(&mut self) -> Effects {
        self.check_with(None)
    }

    /// [`Self::check`] for a pass of which another node may have done a part.
    pub(super) fn check_with(&mut self, other: Option<&Node>) -> Effects {
        let agreement = compare(&self.node, &self.model, &self.uids)
            .unwrap_or_else(|difference| panic!("{difference}"));
        let effects = agreement.effects;
        self.note(format!("  pass: {:?}", effects.writes));

        let mut nodes = vec![&self.node];
        nodes.extend(other);
        assert_saved(&nodes, &effects.saved);
        for _ in &effects.saved {
            self.count(Case::SavedInHistory);
        }
        // A look at `status` costs a pass, so it is taken only when something else has happened to such an object.
        let is_news = |id: &Id| {
            self.uids.contains_key(id)
                || self.model.applied[id].last != agreement.model.applied[id].last
                || self.model.applied[id].memory == Memory::Lost
        };
        if effects.terminating.iter().any(is_news) {
            let status = self.node.status();
            for id in &effects.terminating {
                assert_terminating(&status, &id.name());
                self.count(Case::TerminatingInStatus);
            }
        }
        for rule in &effects.rules {
            self.count(*rule);
        }
        for write in effects.writes.values() {
            self.count(write.case());
        }
        self.model = agreement.model;
        self.uids = agreement.uids;
        effects
    }
}

impl Drop for Walk {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let recent = &self.notes[self.notes.len().saturating_sub(120)..];
            eprintln!(
                "SEED={} led to this. The last steps:\n{}",
                self.seed,
                recent.join("\n")
            );
            if let Some(difference) = &self.difference {
                eprintln!("{difference}");
            }
        }
    }
}
