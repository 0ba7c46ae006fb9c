//! A real node and the model side by side: doing the same to both, and comparing them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::actions::{Action, BUNDLED, Chooser, IN_FILES};
use super::objects::{Field, Id};
use super::promises::{Addon, Applied, BUNDLE, Damage, Effects, Memory, Model};
use crate::support::fixtures::{config_map, documents};
use crate::support::{Daemon, Node, eventually};

/// The number in an environment variable.
pub(super) fn number_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect(variable))
}

pub(crate) struct Walk {
    /// Comes first, so that it is killed before its directories go.
    pub(crate) daemon: Option<Daemon>,
    pub(crate) node: Node,
    pub(super) model: Model,
    pub(super) chooser: Chooser,
    seed: u64,
    uids: BTreeMap<Id, Value>,
    files: BTreeMap<String, String>,
    /// The bundle's major version and its text.
    release: (u32, String),
    diary: Vec<String>,
    /// What [`Self::converge`] is waiting for.
    difference: Option<String>,
    tally: BTreeMap<&'static str, usize>,
}

/// The model's side of a snapshot of the cluster.
#[derive(Default)]
pub(crate) struct Snapshot(BTreeMap<Id, Applied>, BTreeMap<Id, Value>);

impl Walk {
    /// Declares every object and applies them. `SEED` replaces the seed.
    pub(crate) fn new(node: Node, seed: u64) -> Self {
        let seed = number_from("SEED", seed);
        // With this file the directory never looks like a failed mount.
        node.declare("constant.yaml", &[config_map("constant", json!({}))]);
        let mut walk = Self {
            daemon: None,
            node,
            model: Model::default(),
            chooser: Chooser::new(seed),
            seed,
            uids: BTreeMap::new(),
            files: BTreeMap::new(),
            release: (0, String::new()),
            diary: Vec::new(),
            difference: None,
            tally: BTreeMap::new(),
        };
        for id in IN_FILES.into_iter().chain(BUNDLED) {
            walk.act(|chooser, _| Some(chooser.add(id)));
        }
        walk.write_files();
        walk.apply_and_check();
        walk
    }

    pub(crate) fn rng(&mut self) -> &mut Rng {
        &mut self.chooser.rng
    }

    /// Adds a line to what a failure prints.
    pub(crate) fn note(&mut self, line: impl Into<String>) {
        self.diary.push(line.into());
    }

    /// How often each action and each rule of the model came up.
    pub(crate) fn tally(&self) -> String {
        self.tally
            .iter()
            .map(|(what, count)| format!("{count:6} {what}\n"))
            .collect()
    }

    /// Enough changes and edits that the next pass is likely to create, update, re-create, displace and prune.
    /// A running daemon finds them all done.
    pub(crate) fn churn(&mut self) {
        self.pause_daemon();
        self.churn_unseen();
        self.resume_daemon();
    }

    /// [`Self::churn`] while the daemon is paused.
    pub(crate) fn churn_unseen(&mut self) {
        (0..20).for_each(|_| self.act(Chooser::content));
        self.act(|chooser, model| {
            Some(
                chooser
                    .relocate(model)
                    .unwrap_or(Action::Remove(Vec::new())),
            )
        });
        self.write_files();
    }

    pub(crate) fn pause_daemon(&mut self) {
        self.daemon
            .iter_mut()
            .for_each(|daemon| daemon.signal(Signal::SIGSTOP));
    }

    pub(crate) fn resume_daemon(&mut self) {
        self.daemon
            .iter_mut()
            .for_each(|daemon| daemon.signal(Signal::SIGCONT));
    }

    /// Tells the model what has happened to the store.
    pub(crate) fn store_is(&mut self, memory: Memory) {
        self.note(format!("the store is {memory:?}"));
        self.model
            .applied
            .values_mut()
            .for_each(|applied| applied.memory = memory);
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        Snapshot(self.model.applied.clone(), self.uids.clone())
    }

    /// Tells the model that the cluster has gone back in time.
    pub(crate) fn cluster_is(&mut self, snapshot: Snapshot) {
        Snapshot(self.model.applied, self.uids) = snapshot;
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
            self.difference = self.compare().err();
            self.difference.is_none()
        });
    }

    /// Draws until an action is possible, and does it. Files follow in [`Self::write_files`].
    pub(super) fn act(&mut self, mut draw: impl FnMut(&mut Chooser, &Model) -> Option<Action>) {
        let action = std::iter::repeat_with(|| draw(&mut self.chooser, &self.model))
            .flatten()
            .next()
            .unwrap();
        self.note(format!("{action:?}"));
        action.happen_in(&mut self.model);
        match action {
            Action::Edit(id, field, number) => self.edit(id, field, number),
            Action::Delete(id) => self.node.delete(&format!("{id:?}")),
            _ => {}
        }
    }

    /// As `kubectl edit` does.
    fn edit(&self, id: Id, field: Field, number: Option<u32>) {
        let mut object = self.node.get(&format!("{id:?}"));
        field.write(&mut object, number);
        let url = format!("{}?fieldManager=kubectl-edit", id.url());
        let (status, reply) = self.node.request("PUT", &url, "application/json", &object);
        assert_eq!(status, 200, "{reply}");
    }

    pub(super) fn write_files(&mut self) {
        let mut files = directory_of(&self.model);
        let bundle = files.remove(BUNDLE).unwrap();
        if bundle != self.release.1 {
            self.release = (self.release.0 + 1, bundle);
            self.node
                .bundle(BUNDLE, &format!("{}.0.0", self.release.0), &self.release.1);
        }
        for (path, text) in files
            .iter()
            .filter(|(path, text)| self.files.get(*path) != Some(text))
        {
            self.node.write(path, text);
        }
        for path in self.files.keys().filter(|path| !files.contains_key(*path)) {
            self.node.remove(path);
        }
        self.files = files;
    }

    /// Fails unless a pass has happened just as the model says, and takes the model past it.
    pub(super) fn check(&mut self) -> Effects {
        let (next, effects, uids) = self
            .compare()
            .unwrap_or_else(|difference| panic!("{difference}"));
        self.check_history(&effects);
        for what in effects.rules.iter().chain(effects.actions.values()) {
            *self.tally.entry(what).or_default() += 1;
        }
        self.note(format!("  pass: {:?}", effects.actions));
        (self.model, self.uids) = (next, uids);
        effects
    }

    fn compare(&self) -> Result<(Model, Effects, BTreeMap<Id, Value>), String> {
        let all = IN_FILES.into_iter().chain(BUNDLED);
        let objects: BTreeMap<_, _> = all
            .clone()
            .filter_map(|id| Some((id, self.node.try_get(&format!("{id:?}"))?)))
            .collect();
        let seen = objects
            .iter()
            .map(|(id, object)| (*id, id.read(object)))
            .collect();
        let uids: BTreeMap<_, _> = objects
            .iter()
            .map(|(id, it)| (*id, it["metadata"]["uid"].clone()))
            .collect();
        let (next, effects) = self.model.after_pass(&seen);
        for id in all {
            let is_new = matches!(effects.actions.get(&id), Some(&("create" | "recreate")));
            let expected = next.live(id).map(|fields| (fields, is_new));
            let found = seen
                .get(&id)
                .map(|fields| (fields, uids.get(&id) != self.uids.get(&id)));
            if found != expected {
                let (declared, applied) =
                    (self.model.declared.get(&id), self.model.applied.get(&id));
                return Err(format!(
                    "{id:?} (fields, new uid)\nexpected {expected:?}\n   found {found:?}\n\
                     declared {declared:?}\n  before {applied:?}\n{}",
                    objects.get(&id).unwrap_or(&Value::Null)
                ));
            }
        }
        Ok((next, effects, uids))
    }

    fn check_history(&self, effects: &Effects) {
        let addons: BTreeSet<Addon> = effects.saved.iter().map(|(addon, ..)| *addon).collect();
        let history = |addon| {
            (
                addon,
                self.node
                    .run(&format!("history {addon} -o json"))
                    .ok()
                    .json(),
            )
        };
        let histories: BTreeMap<_, _> = addons.into_iter().map(history).collect();
        for (addon, id, field, number) in &effects.saved {
            let revisions = histories[addon]["revisions"].as_array().unwrap();
            let saved = revisions
                .iter()
                .flat_map(|revision| revision["saved"].as_array().unwrap());
            let mut copies = saved.filter(|it| it["name"] == id.name());
            let shows = |value: &Value| match field.value(*number) {
                Value::String(text) => value.to_string().contains(&text),
                count => *value == count,
            };
            let found = copies.any(|it| {
                it["values"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|value| shows(&value["live"]))
                    || id.read(&it["body"]).get(field) == Some(number)
            });
            assert!(
                found,
                "{field:?} = {number} of {id:?} is not in the history of {addon}: {}",
                histories[addon]
            );
        }
    }
}

impl Drop for Walk {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let recent = &self.diary[self.diary.len().saturating_sub(120)..];
            eprintln!(
                "SEED={} led to this. The last steps:\n{}",
                self.seed,
                recent.join("\n")
            );
            self.difference
                .iter()
                .for_each(|difference| eprintln!("{difference}"));
        }
    }
}

/// Each file's text, and under [`BUNDLE`] the bundle's.
fn directory_of(model: &Model) -> BTreeMap<String, String> {
    let stem = |addon: Addon| {
        if addon == BUNDLE {
            format!("{BUNDLE}.yaml")
        } else {
            addon.to_owned()
        }
    };
    let mut files = BTreeMap::<String, String>::new();
    for (id, declared) in &model.declared {
        *files.entry(declared.addon.into()).or_default() +=
            &documents(&[id.manifest(&declared.base)]);
        if !declared.drop_in.is_empty() {
            let path = format!("{}.d/{}.yaml", stem(declared.addon), id.name());
            files.insert(path, documents(&[id.drop_in(&declared.drop_in)]));
        }
    }
    for (addon, damage) in &model.broken {
        let text = files.entry((*addon).into()).or_default();
        match damage {
            Damage::Garbled => text.push_str("---\nkind: [unclosed\n"),
            Damage::Emptied => text.clear(),
        }
    }
    files.extend(
        model
            .skipped
            .iter()
            .map(|addon| (format!("{}.skip", stem(addon)), String::new())),
    );
    files
}
