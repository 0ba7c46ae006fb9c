//! From the inputs to addons: what each declares, and whether this node means to apply it. Needs no cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::bases;
use super::pass::{Errand, Orders, Tools};
use crate::object::{Hash, Manifest, ObjectId, Problem};
use crate::plan::{Addon, BundleInUse, Memory, Pin, Slot, Standing, StoredBundle, Upgrade};
use crate::record::Record;
use crate::report::SourceKind;
use crate::settings::{Automation, Settings};
use crate::source::catalogue::{Bundle, Facts};
use crate::source::{self, DropIns, Input, Rendered, Unknown};

pub(super) type Addons = BTreeMap<Arc<str>, Addon>;

type Records = BTreeMap<Arc<str>, Arc<Record>>;

/// Renderings that the last pass used, by a hash of all that went into each.
#[derive(Default)]
pub(super) struct Renders {
    last: HashMap<Hash, Rendering>,
    current: HashMap<Hash, Rendering>,
}

type Rendering = Result<Arc<Rendered>, Vec<Problem>>;

impl Renders {
    fn recall(&mut self, key: Hash) -> Option<Rendering> {
        let rendering = self.current.get(&key).or_else(|| self.last.get(&key))?.clone();
        Some(self.keep(key, rendering))
    }

    fn keep(&mut self, key: Hash, rendering: Rendering) -> Rendering {
        self.current.entry(key).or_insert(rendering).clone()
    }
}

/// Reads the addons off the inputs. It needs no cluster, so `status` can use it while that is away.
pub(super) struct Renderer<'a> {
    pub(super) tools: Tools<'a>,
    pub(super) orders: &'a Orders,
    pub(super) facts: &'a Facts,
    pub(super) records: &'a Records,
    pub(super) memory: &'a Memory,
    pub(super) renders: &'a mut Renders,
}

impl Renderer<'_> {
    pub(super) async fn addons(mut self) -> Addons {
        let applied: BTreeSet<&str> =
            self.memory.objects.values().filter(|it| it.uid.is_some()).map(|it| &*it.owner).collect();
        let mut addons = Addons::new();
        for (name, input) in &self.tools.inputs.addons {
            let name: Arc<str> = name.as_str().into();
            let is_new = !applied.contains(&*name);
            let mut addon = match input {
                Input::File(rendered) => {
                    Addon { rendered: Arc::clone(rendered), ..Addon::new(name, SourceKind::File, Standing::Active) }
                }
                Input::Bundle { bundle, drop_ins } => self.bundled(name, bundle, drop_ins, is_new),
                Input::Unknown(unknown) => {
                    let source = if unknown.bundled { SourceKind::Bundle } else { SourceKind::File };
                    Addon::new(name, source, Standing::Unknown(Arc::clone(unknown)))
                }
            };
            if addon.is_active() {
                self.roll_back(&mut addon).await;
            }
            addons.insert(Arc::clone(&addon.name), Addon { is_new, ..addon });
        }
        for (name, source) in self.remembered() {
            addons.entry(name).or_insert_with_key(|name| Addon {
                is_new: false,
                ..Addon::new(Arc::clone(name), source, self.vanished(name, source))
            });
        }
        self.add_stand_ins(&mut addons);
        for addon in addons.values_mut() {
            let is_idle = addon.is_new && matches!(addon.standing, Standing::Disabled(_));
            if let Some(marker) = self.tools.inputs.skips.marker(&addon.name).filter(|_| !is_idle) {
                addon.standing = Standing::Skipped(format!("{marker} holds it"));
            }
        }
        self.renders.last = std::mem::take(&mut self.renders.current);
        addons
    }

    /// A fault that hides addons which this node has never seen still fails something, under its own name.
    fn add_stand_ins(&self, addons: &mut Addons) {
        let inputs = self.tools.inputs;
        let catalogue =
            inputs.catalogue_problem.iter().map(|problem| ("(bundled)".into(), SourceKind::Bundle, problem));
        let directories = inputs
            .unlisted
            .iter()
            .map(|(dir, problem)| (format!("{}/", if dir.is_empty() { "." } else { dir }), SourceKind::File, problem));
        for (name, source, problem) in catalogue.chain(directories) {
            let is_told = |it: &Addon| matches!(&it.standing, Standing::Unknown(it) if it.problems.contains(problem));
            if !addons.values().any(is_told) {
                let addon = Addon::new(name.into(), source, unknown(vec![problem.clone()], source));
                addons.insert(Arc::clone(&addon.name), addon);
            }
        }
    }

    /// Addons that this node has had, or has a marker for, whether or not they are among the inputs.
    fn remembered(&self) -> BTreeMap<Arc<str>, SourceKind> {
        let (node, inputs) = (&self.tools.settings.node_name, self.tools.inputs);
        let owners = self.memory.objects.values().map(|tracked| &tracked.owner);
        let stored = self.memory.addons.iter().filter(|(_, addon)| addon.removed.is_none()).map(|(name, _)| name);
        let recorded = self.records.iter().filter(|(name, record)| {
            let nodes = &record.spec.claims.nodes;
            nodes.is_empty() || nodes.contains_key(node) || inputs.skips.marker(name).is_some()
        });
        let mut names: Vec<_> = owners.chain(stored).chain(recorded.map(|(name, _)| name)).collect();
        names.dedup();
        let source = |name: &Arc<str>| {
            let recorded = self.records.get(name).map(|record| record.spec.source);
            recorded.or_else(|| Some(self.memory.addons.get(name)?.source)).unwrap_or_default()
        };
        names
            .into_iter()
            .filter(|name| !inputs.addons.contains_key(&***name))
            .map(|name| (Arc::clone(name), source(name)))
            .collect()
    }

    /// An addon that is not among the inputs is removed only if we could have seen it.
    fn vanished(&self, name: &str, source: SourceKind) -> Standing {
        let inputs = self.tools.inputs;
        let is_below = |dir: &str| {
            dir.is_empty() || name.strip_prefix(dir).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let problem = match source {
            SourceKind::Bundle => inputs.catalogue_problem.as_ref(),
            SourceKind::File => inputs.unlisted.iter().find(|(dir, _)| is_below(dir)).map(|(_, problem)| problem),
        };
        match (problem, source) {
            (Some(problem), _) => unknown(vec![problem.clone()], source),
            (None, SourceKind::File) => Standing::Removed,
            (None, SourceKind::Bundle) => Standing::Retired("the catalogue no longer has this addon".into()),
        }
    }

    fn bundled(&mut self, name: Arc<str>, offered: &Arc<Bundle>, drop_ins: &DropIns, is_new: bool) -> Addon {
        let (settings, facts) = (self.tools.settings, self.facts);
        let before = self.memory.bundles.get(&name).filter(|_| !is_new);
        let mut addon = Addon::new(name, SourceKind::Bundle, Standing::Active);

        let version = offered.version_for(facts);
        let recorded = self.records.get(&addon.name).and_then(|record| record.spec.version.parse().ok());
        let running: Option<semver::Version> = recorded.max(before.map(|before| before.bundle.version_for(facts)));
        let is_asked_for = self.orders.errand == Errand::Upgrade && self.orders.covers(&addon.name);
        let mut bundle = offered;
        if let Some(running) =
            running.filter(|it| *it < version && settings.upgrades == Automation::Manual && !is_asked_for && !is_new)
        {
            let reason = format!("bundle {running} → {version} waits for `manifestd upgrade --yes`");
            match before {
                Some(before) => (bundle, addon.held) = (&before.bundle, Some(reason)),
                None => {
                    addon.standing = Standing::Frozen(format!(
                        "{reason}; bundle {running} was lost with the store, so nothing is written until then"
                    ))
                }
            }
        }

        let now = StoredBundle { bundle: Arc::clone(bundle), kubernetes: facts.kubernetes.clone() };
        let upgrade = before.filter(|before| ***before != now).map(|before| {
            let facts = Facts { kubernetes: before.kubernetes.clone(), ..facts.clone() };
            let (version, digest) = (before.bundle.version_for(&facts), Hash::of_json(before).short());
            Upgrade {
                before: Arc::clone(before),
                version,
                digest,
                intent: self.render(&before.bundle, drop_ins, &facts).ok(),
            }
        });
        match bundle.enabled(settings, facts) {
            Err(reason) if bundle.suits(facts) || settings.disable.contains(&bundle.name) => {
                addon.standing = Standing::Disabled(reason)
            }
            Err(reason) => addon.standing = Standing::Retired(reason),
            Ok(()) => match self.render(bundle, drop_ins, facts) {
                Ok(rendered) => addon.rendered = rendered,
                Err(problems) => addon.standing = unknown(problems, SourceKind::Bundle),
            },
        }
        let settings_hash = bundle.settings_hash(settings);
        addon.bundle = Some(BundleInUse {
            version: bundle.version_for(facts),
            digest: Hash::of_json(&now).short(),
            operator: Hash::of_json(&(drop_ins.hash(), settings_hash)),
            has_drop_ins: drop_ins.hash() != Hash::default(),
            has_settings: settings_hash != bundle.settings_hash(&Settings::default()),
            is_opted_in: bundle.enabled(&Settings::default(), facts).is_err(),
            is_opted_out: settings.disable.contains(&bundle.name),
            content: Hash::of_json(bundle).short(),
            now,
            upgrade,
        });
        addon
    }

    fn render(&mut self, bundle: &Bundle, drop_ins: &DropIns, facts: &Facts) -> Rendering {
        let key = Hash::of_json(&(bundle, drop_ins.hash(), drop_ins.ciphertext_hash(), facts));
        self.renders.recall(key).unwrap_or_else(|| {
            self.renders.keep(key, source::render_bundle(bundle, drop_ins, self.tools.settings, facts).map(Arc::new))
        })
    }

    /// Puts an earlier revision in place of the input, for as long as that stays the same.
    async fn roll_back(&mut self, addon: &mut Addon) {
        let (memory, input) = (self.memory.addons.get(&addon.name), addon.rendered.hash);
        let pin = match self.orders.errand {
            Errand::Rollback(revision) if self.orders.covers(&addon.name) => {
                let head = memory.and_then(|memory| memory.revisions.iter().find(|head| head.revision == revision));
                head.filter(|head| head.hash != input).map(|head| Pin {
                    revision,
                    version: head.version.clone(),
                    input,
                })
            }
            _ => {
                let claim = self
                    .records
                    .get(&addon.name)
                    .and_then(|it| it.spec.claims.nodes.get(&self.tools.settings.node_name));
                if claim.is_some_and(|claim| claim.rolled_back == Some(input))
                    && memory.is_none_or(|it| it.revisions.is_empty())
                {
                    addon.standing =
                        Standing::Frozen("it was rolled back, and that holds until its input changes".into());
                }
                memory.and_then(|memory| memory.pin.clone()).filter(|pin| pin.input == input)
            }
        };
        let Some(pin) = pin else { return };
        let key = Hash::of_json(&(&addon.name, pin.revision));
        let rendering = match self.renders.recall(key) {
            Some(rendering) => rendering,
            None => match bases::load(self.tools.store, self.tools.settings, &addon.name, pin.revision).await {
                Err(problems) if problems.iter().any(|problem| problem.is_passing) => Err(problems),
                lasting => self.renders.keep(key, lasting),
            },
        };
        match rendering {
            Ok(rendered) => {
                addon.held = Some(format!("a rollback holds revision {} until its input changes", pin.revision));
                (addon.rendered, addon.pin) = (rendered, Some(pin));
            }
            Err(problems) => addon.standing = unknown(problems, addon.source),
        }
    }
}

pub(super) fn unknown(problems: Vec<Problem>, source: SourceKind) -> Standing {
    Standing::Unknown(Arc::new(Unknown { problems, bundled: source == SourceKind::Bundle, ..Unknown::default() }))
}

/// Gives each object its identity. `is_namespaced` may not know; then the inventory or the file decides.
pub(super) fn place(addons: &mut Addons, memory: &Memory, is_namespaced: impl Fn(&ObjectId) -> Option<bool>) {
    let slot = |manifest: &Manifest| {
        let id = &manifest.id;
        let tracked = || [true, false].into_iter().find(|it| memory.objects.contains_key(&id.scoped(*it)));
        Slot { id: is_namespaced(id).or_else(tracked).map_or_else(|| id.clone(), |it| id.scoped(it)), lost_to: None }
    };
    for addon in addons.values_mut() {
        addon.slots = addon.rendered.objects.iter().map(slot).collect();
    }
}
