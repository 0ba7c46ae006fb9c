//! Which addons a pass must take, so that one change costs the same however many others there are.
//!
//! The scope of a pass is the addons that have changed, and those that are tied to them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash as _, Hasher};
use std::sync::Arc;

use super::observed::Observed;
use super::overrides;
use crate::model::{Addon, Addons, Inputs, Memory, Scope, Standing, names};
use crate::object::ObjectId;

/// Something through which a change to one addon can concern another.
#[derive(Hash)]
enum Tie<'a> {
    /// Both declare the object, or one has it in its inventory or restarts it.
    Object(&'a ObjectId),
    /// The addon of that name, which another depends on.
    Addon(&'a str),
    /// An addon that waits for the one of that name, or has lost an object to it.
    WaiterFor(&'a str),
    /// The overrides of the bundled addons read these addons together.
    Overrides,
    /// What one addon has dropped may wait for what another has dropped or has terminating, or for
    /// an unreadable file.
    Pruning,
}

/// Ties are kept as hashes, to save memory. Two that collide only widen a scope.
type TieHash = u64;

/// The ties that each addon had after its last pass.
#[derive(Debug, Default)]
pub(crate) struct Ties {
    /// The addons that each tie leads to.
    by_tie: BTreeSet<(TieHash, Arc<str>)>,
    by_addon: HashMap<Arc<str>, AddonTies>,
}

/// A tie leads from the addons that have it as outgoing to those that have it as incoming. If `web`
/// depends on `db`, then `Addon("db")` leads from `web` to `db`. While `web` waits,
/// `WaiterFor("db")` leads back. Most ties are both outgoing and incoming.
#[derive(Debug, Default, PartialEq)]
struct AddonTies {
    outgoing: Vec<TieHash>,
    incoming: Vec<TieHash>,
}

impl Tie<'_> {
    fn to_hash(&self) -> TieHash {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

impl Ties {
    /// The addons that have a part in an object.
    pub(crate) fn addons_of(&self, id: &ObjectId) -> impl Iterator<Item = Arc<str>> {
        self.addons_at(Tie::Object(id).to_hash())
    }

    /// The bundled addons, and the files that their overrides read.
    pub(crate) fn addons_with_overrides(&self) -> impl Iterator<Item = Arc<str>> {
        self.addons_at(Tie::Overrides.to_hash())
    }

    /// `changed`, with all addons that are tied to them. `addons` are the changed ones as they are now.
    pub(crate) fn widen(&self, changed: &Scope, addons: &Addons, memory: &Memory) -> Scope {
        let Scope::Addons(changed) = changed else {
            return Scope::All;
        };
        let mut scope = changed.clone();
        let mut to_follow: Vec<TieHash> = addons
            .values()
            .flat_map(|addon| AddonTies::of(addon).outgoing)
            .collect();
        to_follow.extend(changed.iter().flat_map(|name| self.leading_from(name)));
        if has_leftovers(addons, memory) {
            to_follow.push(Tie::Pruning.to_hash());
        }
        let mut followed = BTreeSet::new();
        while let Some(tie) = to_follow.pop() {
            if !followed.insert(tie) {
                continue;
            }
            for name in self.addons_at(tie) {
                if scope.insert(Arc::clone(&name)) {
                    to_follow.extend(self.leading_from(&name));
                }
            }
        }
        Scope::Addons(scope)
    }

    /// Takes in the addons of a pass. `is_waiting` tells whether an addon is not applied whole.
    pub(crate) fn update(
        &mut self,
        scope: &Scope,
        addons: &Addons,
        memory: &Memory,
        observed: &Observed,
        is_waiting: impl Fn(&str) -> bool,
    ) {
        let mut new: HashMap<&Arc<str>, AddonTies> = HashMap::new();
        for addon in addons.values() {
            let mut ties = AddonTies::of(addon);
            if is_waiting(&addon.name) {
                ties.incoming.extend(
                    addon
                        .depends_on()
                        .map(|name| Tie::WaiterFor(name).to_hash()),
                );
            }
            new.insert(&addon.name, ties);
        }
        let declared: BTreeSet<TieHash> = new
            .values()
            .flat_map(|ties| ties.outgoing.iter().copied())
            .collect();
        for (id, tracked) in memory.objects.in_scope(scope) {
            if let Some(ties) = new.get_mut(&tracked.owner) {
                ties.share(&Tie::Object(id));
                let is_terminating = observed
                    .live(id)
                    .is_some_and(|seen| seen.terminating.is_some());
                if is_terminating || !declared.contains(&Tie::Object(id).to_hash()) {
                    ties.share(&Tie::Pruning);
                }
            }
        }
        for (workload, restart) in &memory.restarts {
            if let Some(ties) = new.get_mut(&restart.addon) {
                ties.share(&Tie::Object(workload));
            }
        }

        let gone = self
            .by_addon
            .keys()
            .filter(|name| scope.covers(name) && !addons.contains_key(*name));
        for name in gone.cloned().collect::<Vec<_>>() {
            self.remove(&name);
        }
        for (name, ties) in new {
            self.replace(name, ties.compacted());
        }
    }

    fn replace(&mut self, name: &Arc<str>, ties: AddonTies) {
        if self.by_addon.get(name) == Some(&ties) {
            return;
        }
        self.remove(name);
        self.by_tie
            .extend(ties.incoming.iter().map(|tie| (*tie, Arc::clone(name))));
        self.by_addon.insert(Arc::clone(name), ties);
    }

    fn remove(&mut self, name: &Arc<str>) {
        for tie in self.by_addon.remove(name).unwrap_or_default().incoming {
            self.by_tie.remove(&(tie, Arc::clone(name)));
        }
    }

    fn leading_from(&self, addon: &str) -> impl Iterator<Item = TieHash> {
        self.by_addon
            .get(addon)
            .into_iter()
            .flat_map(|ties| ties.outgoing.iter().copied())
    }

    fn addons_at(&self, tie: TieHash) -> impl Iterator<Item = Arc<str>> {
        let from_tie = self.by_tie.range((tie, Arc::default())..);
        from_tie
            .take_while(move |(other, _)| *other == tie)
            .map(|(_, name)| Arc::clone(name))
    }
}

impl AddonTies {
    /// The ties that follow from what an addon declares.
    fn of(addon: &Addon) -> Self {
        let mut ties = Self::default();
        for name in [Some(&*addon.name), names::manifest_stem(&addon.name)]
            .into_iter()
            .flatten()
        {
            ties.incoming.push(Tie::Addon(name).to_hash());
            ties.outgoing.push(Tie::WaiterFor(name).to_hash());
        }
        ties.outgoing
            .extend(addon.depends_on().map(|name| Tie::Addon(name).to_hash()));
        for slot in &addon.slots {
            ties.share(&Tie::Object(&slot.id));
            if let Some(owner) = &slot.lost_to {
                ties.incoming.push(Tie::WaiterFor(owner).to_hash());
            }
        }
        if !addon.origin.is_file() || addon.slots.iter().any(|slot| overrides::reads(&slot.id)) {
            ties.share(&Tie::Overrides);
        }
        if matches!(addon.standing, Standing::Unknown(_)) {
            ties.share(&Tie::Pruning);
        }
        ties
    }

    fn share(&mut self, tie: &Tie<'_>) {
        self.outgoing.push(tie.to_hash());
        self.incoming.push(tie.to_hash());
    }

    fn compacted(mut self) -> Self {
        for ties in [&mut self.outgoing, &mut self.incoming] {
            ties.sort_unstable();
            ties.dedup();
            ties.shrink_to_fit();
        }
        self
    }
}

fn has_leftovers(addons: &Addons, memory: &Memory) -> bool {
    let declared: HashSet<&ObjectId> = addons
        .values()
        .flat_map(|addon| &addon.slots)
        .map(|slot| &slot.id)
        .collect();
    let inventory = memory.objects.owned_by(addons.keys());
    inventory.iter().any(|(id, _)| !declared.contains(id))
}

/// The addons whose inputs differ between two scans. A difference in anything else may concern all.
pub(crate) fn changed_inputs(before: &Inputs, now: &Inputs) -> Scope {
    let mounts = |inputs: &Inputs| Vec::from_iter(inputs.roots.iter().map(|root| root.identity));
    let is_alike = now.skips == before.skips
        && now.ignored == before.ignored
        && now.releases == before.releases
        && now.unlisted == before.unlisted
        && now.closed == before.closed
        && now.catalogue_problem == before.catalogue_problem
        && mounts(now) == mounts(before);
    if !is_alike {
        return Scope::All;
    }
    let changed = now.addons.iter().filter(|(name, input)| {
        before
            .addons
            .get(*name)
            .is_none_or(|earlier| !input.is_same_as(earlier))
    });
    let removed = before
        .addons
        .iter()
        .filter(|(name, _)| !now.addons.contains_key(*name));
    Scope::Addons(
        changed
            .chain(removed)
            .map(|(name, _)| name.as_str().into())
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::testing::{World, config_map, object};

    fn depending_on(addon: &str) -> Value {
        let mut object = config_map("dependent", "1");
        object["metadata"]["annotations"] = json!({"manifestd.io/depends-on": addon});
        object
    }

    fn settled_world() -> World {
        let mut world = World::new();
        world.applied(
            "a.yaml",
            &[object("v1", "Namespace", "a"), config_map("a", "1")],
        );
        world.applied("b.yaml", &[config_map("b", "1")]);
        world.applied("c.yaml", &[depending_on("b")]);
        world
    }

    /// The scope of the pass after `change` to one addon. `waiting` was not applied whole before.
    fn scope_after(
        mut world: World,
        waiting: &str,
        changed: &str,
        change: impl FnOnce(&mut World),
    ) -> String {
        let mut ties = Ties::default();
        ties.update(
            &Scope::All,
            &world.desired().addons,
            &world.state.memory,
            &Observed::default(),
            |addon| addon == waiting,
        );
        change(&mut world);
        let mut addons = world.desired().addons;
        addons.retain(|name, _| &**name == changed);
        match ties.widen(
            &Scope::Addons([changed.into()].into()),
            &addons,
            &world.state.memory,
        ) {
            Scope::All => "all".into(),
            Scope::Addons(names) => Vec::from_iter(names).join(" "),
        }
    }

    #[test]
    fn a_scope_is_the_changed_addon_and_what_is_tied_to_it() {
        let namespace = object("v1", "Namespace", "a");
        for (case, changed, objects, waiting, expected) in [
            (
                "a Namespace is no tie",
                "a.yaml",
                vec![namespace, config_map("a", "2")],
                "",
                "a.yaml",
            ),
            (
                "a new file",
                "d.yaml",
                vec![config_map("d", "1")],
                "",
                "d.yaml",
            ),
            (
                "a shared object",
                "d.yaml",
                vec![config_map("a", "1")],
                "",
                "a.yaml d.yaml",
            ),
            (
                "its dependency",
                "c.yaml",
                vec![depending_on("b")],
                "",
                "b.yaml c.yaml",
            ),
            (
                "a dependent that is applied",
                "b.yaml",
                vec![config_map("b", "2")],
                "",
                "b.yaml",
            ),
            (
                "a dependent that waits",
                "b.yaml",
                vec![config_map("b", "2")],
                "c.yaml",
                "b.yaml c.yaml",
            ),
            (
                "ties of ties",
                "a.yaml",
                vec![depending_on("")],
                "",
                "a.yaml b.yaml c.yaml",
            ),
        ] {
            let scope = scope_after(settled_world(), waiting, changed, |world| {
                world.file(changed, &objects);
            });
            assert_eq!(scope, expected, "{case}");
        }
    }

    #[test]
    fn an_addon_that_drops_a_shared_object_takes_its_rival_along() {
        let mut world = settled_world();
        world.file("d.yaml", &[config_map("a", "1")]);
        let scope = scope_after(world, "", "a.yaml", |world| {
            world.remove_file("a.yaml");
        });
        assert_eq!(scope, "a.yaml d.yaml");
    }

    #[test]
    fn addons_with_leftovers_are_pruned_together() {
        let mut world = settled_world();
        world.remove_file("a.yaml").remove_file("c.yaml");
        assert_eq!(scope_after(world, "", "a.yaml", |_| {}), "a.yaml c.yaml");
    }

    #[test]
    fn only_a_difference_in_the_addons_themselves_stays_within_them() {
        let file = || crate::model::Input::File(Arc::default());
        let before = Inputs {
            addons: [("a".into(), file()), ("b".into(), file())].into(),
            ..Inputs::default()
        };
        let mut now = before.clone();
        assert_eq!(changed_inputs(&before, &now), Scope::none());

        now.addons.remove("a");
        now.addons.insert("c".into(), file());
        assert_eq!(
            changed_inputs(&before, &now),
            Scope::Addons(["a".into(), "c".into()].into())
        );

        now.closed.push("apps".into());
        assert_eq!(changed_inputs(&before, &now), Scope::All);
    }
}
