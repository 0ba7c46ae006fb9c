//! A second node, which has one of the first node's files and misses most of its revisions.
//!
//! The model has no rules for it: once a revision has reached both, the cluster must be as a single node would leave it.

use crate::model::actions::Action;
use crate::model::directory::{Directory, Files, files_of, marker_of};
use crate::model::objects::SHARED;
use crate::model::pass::{apply, checked_pass};
use crate::model::state::{Model, SHARED_FILE};
use crate::model::tally::Case;
use crate::model::walk::Walk;
use crate::support::Node;

pub(super) struct SecondNode {
    node: Node,
    directory: Directory,
}

impl SecondNode {
    pub(super) fn join(walk: &Walk) -> Self {
        let mut second = Self {
            node: Node::on(&walk.node, "node-b"),
            directory: Directory::default(),
        };
        second.receive(&walk.model);
        second.apply_without_writes();
        second
    }

    pub(super) fn node(&self) -> &Node {
        &self.node
    }

    pub(super) fn step(&mut self, walk: &mut Walk) {
        if walk.model.is_skipped(SHARED_FILE) {
            return self.remove_marker(walk);
        }
        match walk.rng().u8(..10) {
            0..2 => self.apply_own_copy(walk),
            2 => self.catch_up(walk),
            3 => self.put_marker(walk),
            _ => self.get_revision_first(walk),
        }
    }

    fn apply_own_copy(&self, walk: &mut Walk) {
        walk.note("node-b applies the copy that it has");
        self.apply_without_writes();
        if self.lags(&walk.model) {
            walk.count(Case::LaggingNodeWritesNothing);
        }
    }

    fn catch_up(&mut self, walk: &mut Walk) {
        walk.note("node-b catches up");
        self.receive(&walk.model);
        self.apply_without_writes();
        assert_eq!(self.node.addon(SHARED_FILE)["state"], "applied");
        walk.count(Case::SecondNodeCatchesUp);
    }

    fn get_revision_first(&mut self, walk: &mut Walk) {
        let has_missed_one = self.lags(&walk.model);
        let mut meets_edit = false;
        for _ in 0..walk.rng().u8(1..=3) {
            let id = walk.rng().choice(SHARED).unwrap();
            let field = *walk.rng().choice(id.fields()).unwrap();
            if walk.rng().bool() {
                let edited = walk.chooser.value(field);
                walk.perform(Action::Edit(id, field, edited));
                meets_edit = true;
            }
            if walk.rng().u8(..4) > 0 {
                let declared = walk.chooser.value(field);
                walk.perform(Action::Change(id, field, declared));
            }
        }
        // A new label in a drop-in makes sure that the revision differs from both nodes' copies.
        let id = walk.rng().choice(SHARED).unwrap();
        let number = walk.chooser.new_number();
        walk.perform(Action::DropIn(id, id.fields()[0], Some(number)));

        walk.note("that reaches node-b, and then node-a");
        self.receive(&walk.model);
        self.node.apply();
        walk.pause_daemon();
        walk.write_files();
        walk.resume_daemon();
        self.check_both(walk);
        walk.count(Case::RevisionReachesSecondNodeFirst);
        if has_missed_one && meets_edit {
            walk.count(Case::LaggingNodeMeetsEdit);
        }
    }

    fn put_marker(&self, walk: &mut Walk) {
        walk.note("node-b gets a marker");
        self.node.write(&marker_of(SHARED_FILE), "");
        self.apply_without_writes();
        walk.model.markers_of_second_node.insert(SHARED_FILE);
        checked_pass(walk);
        assert_eq!(walk.node.addon(SHARED_FILE)["state"], "skipped");
        walk.count(Case::SecondNodesMarker);
    }

    fn remove_marker(&self, walk: &mut Walk) {
        walk.note("node-b loses its marker");
        self.node.remove(&marker_of(SHARED_FILE)).apply();
        walk.model.markers_of_second_node.remove(SHARED_FILE);
        self.check_both(walk);
    }

    /// Lets the first node have its turn, checks the outcome, and expects the second node to leave it so.
    fn check_both(&self, walk: &mut Walk) {
        apply(walk);
        walk.check_with(Some(&self.node));
        self.apply_without_writes();
    }

    fn receive(&mut self, model: &Model) {
        self.directory.update(&self.node, shared_files(model));
    }

    fn lags(&self, model: &Model) -> bool {
        *self.directory.files() != shared_files(model)
    }

    #[track_caller]
    fn apply_without_writes(&self) {
        let audit = self.node.audit();
        self.node.apply();
        assert_eq!(audit.object_writes(), [], "node-b has written");
    }
}

/// The shared file and its drop-ins.
fn shared_files(model: &Model) -> Files {
    let mut files = files_of(model);
    files.retain(|path, _| path.starts_with(SHARED_FILE));
    files
}
