//! From the inputs to the addons of a pass: what each declares, and where each stands.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Deserialize;

use super::pass::{Errand, Orders, Pass, Tools};
use super::session::Sight;
use super::{bundled, revisions};
use crate::cluster::{self, Serving};
use crate::object::{Hash, Manifest, ObjectId};
use crate::plan::{self, Addon, BundleInUse, Memory, Pin, Record, Slot, Standing, StoredBundle, Tracked, Upgrade};
use crate::report::SourceKind;
use crate::settings::{Automation, Settings};
use crate::source::catalogue::{Bundle, Facts};
use crate::source::{self, DropIns, Input, Problem, Rendered, Unknown};

type Addons = BTreeMap<Arc<str>, Addon>;
type Records = BTreeMap<Arc<str>, Arc<Record>>;

/// Finding any of these there already shows that someone else provides a bundled addon.
const TELLING_KINDS: [&str; 5] = ["/ConfigMap", "/Service", "apps/DaemonSet", "apps/Deployment", "apps/StatefulSet"];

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
pub(super) struct Gatherer<'a> {
    pub(super) tools: Tools<'a>,
    pub(super) orders: &'a Orders,
    pub(super) facts: &'a Facts,
    pub(super) records: &'a Records,
    pub(super) memory: &'a Memory,
    pub(super) renders: &'a mut Renders,
}

impl Gatherer<'_> {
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
        for addon in addons.values_mut() {
            let is_idle = addon.is_new && matches!(addon.standing, Standing::Disabled(_));
            if let Some(marker) = self.tools.inputs.skips.marker(&addon.name).filter(|_| !is_idle) {
                addon.standing = Standing::Skipped(format!("{marker} holds it"));
            }
        }
        self.renders.last = std::mem::take(&mut self.renders.current);
        addons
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
            now,
            upgrade,
        });
        addon
    }

    fn render(&mut self, bundle: &Bundle, drop_ins: &DropIns, facts: &Facts) -> Rendering {
        let key = Hash::of_json(&(bundle, drop_ins.hash(), facts));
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
            None => self
                .renders
                .keep(key, revisions::load(self.tools.store, self.tools.settings, &addon.name, pin.revision).await),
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

fn unknown(problems: Vec<Problem>, source: SourceKind) -> Standing {
    Standing::Unknown(Arc::new(Unknown { problems, bundled: source == SourceKind::Bundle, text: String::new() }))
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

impl Pass<'_> {
    pub(super) async fn gather(&mut self, renders: &mut Renders) -> Result<(), cluster::Error> {
        if !self.session.is_discovery_fresh {
            self.session.find_records(false).await?;
        }
        self.records = self.session.records();
        self.import_inventories();
        self.check_mounts();
        let mut facts = bundled::facts(self.session, self.tools.settings).await?;
        self.mind.memory.update_node(|node| node.facts = facts.clone());
        facts.kubernetes = self.orders.kubernetes.clone().or(facts.kubernetes);

        let (tools, orders, memory) = (self.tools, self.orders, &self.mind.memory);
        let mut addons =
            Gatherer { tools, orders, facts: &facts, records: &self.records, memory, renders }.addons().await;
        self.refresh_discovery(&addons).await?;
        let defined = self.defined_kinds(&addons);
        place(&mut addons, &self.mind.memory, |id| {
            let served = self.session.discovery.preferred(id.group_kind()).map(|resource| resource.namespaced);
            served.or_else(|| defined.get(id.group_kind()).copied())
        });
        let declared =
            addons.values().filter(|addon| !addon.is_dropped()).flat_map(|addon| &addon.slots).map(|slot| &slot.id);
        self.session.observe(declared.chain(self.mind.memory.objects.keys()).map(ObjectId::group_kind).collect()).await;

        for addon in addons.values_mut() {
            if addon.is_active()
                && addon.bundle.is_some()
                && !(orders.errand == Errand::Adopt && orders.covers(&addon.name))
            {
                self.find_foreign(addon, &facts).await?;
            }
            let (record, memory) = (self.records.get(&addon.name), self.mind.memory.addons.get(&addon.name));
            let insist = orders.insist && orders.covers(&addon.name);
            addon.consult(&tools.settings.node_name, record.map(Arc::as_ref), memory.map(Arc::as_ref), insist);
            if self.freeze.is_some() && (record.is_some() || addon.bundle.is_some()) {
                addon.claims = None;
            }
        }
        let present_owner = |id: &ObjectId| match self.session.sight(id).live().and_then(|seen| seen.owner.as_deref()) {
            Some(owner) => Some(owner.into()),
            None => self.mind.memory.objects.get(id).filter(|it| it.uid.is_some()).map(|it| Arc::clone(&it.owner)),
        };
        let is_elsewhere = |addon: &str, id: &ObjectId| {
            self.has_peers(addon)
                && self
                    .records
                    .get(addon)
                    .is_some_and(|it| it.status.inventory.iter().any(|it| it.id == *id && !it.dropped))
        };
        self.owners = plan::assign(&mut addons, present_owner, is_elsewhere);
        self.addons = Arc::new(addons);
        Ok(())
    }

    /// Takes in what the records know and the store does not: it was lost, or another node wrote.
    fn import_inventories(&mut self) {
        let (node, memory) = (&self.tools.settings.node_name, &mut self.mind.memory);
        for (name, record) in &self.records {
            let nodes = &record.spec.claims.nodes;
            if !nodes.is_empty() && !nodes.contains_key(node) && !self.tools.inputs.addons.contains_key(&**name) {
                continue;
            }
            for entry in record.status.inventory.iter().filter(|entry| entry.uid.is_some()) {
                if memory.objects.get(&entry.id).is_none_or(|tracked| tracked.uid.is_none()) {
                    memory.track(
                        &entry.id,
                        Tracked { owner: Arc::clone(name), uid: entry.uid.clone(), ..Tracked::default() },
                    );
                }
            }
        }
    }

    fn check_mounts(&mut self) {
        let (settings, roots) = (self.tools.settings, &self.tools.inputs.roots);
        let mut known = self.mind.memory.node.roots.clone();
        if known.is_empty() {
            known.insert(
                settings.dir.clone(),
                plan::recall_root(&settings.node_name, self.records.values().map(Arc::as_ref), roots),
            );
        }
        let remembered;
        (remembered, self.freeze) = plan::check_mounts(&known, roots, self.orders.is_start, self.orders.insist);
        self.mind.memory.update_node(|node| node.roots = remembered);
        if let Some(warning) = self.freeze.clone() {
            self.warn(warning);
        }
    }

    /// Reads discovery again if an object's kind was not served, and that object is due for a try.
    async fn refresh_discovery(&mut self, addons: &Addons) -> Result<(), cluster::Error> {
        self.note_arrivals().await;
        let (discovery, standstills) = (&self.session.discovery, &self.mind.timers.standstills);
        let is_due = |id: &ObjectId| {
            let waiting = [true, false].into_iter().find_map(|namespaced| standstills.get(&id.scoped(namespaced)));
            waiting.is_none_or(|standstill| standstill.is_due())
        };
        let is_wanted = |id: &ObjectId, version: Option<&str>| {
            !matches!(discovery.serving(id, version), Serving::Served(_)) && is_due(id)
        };
        let mut declared = addons.values().filter(|addon| addon.is_active()).flat_map(|addon| &addon.rendered.objects);
        let is_unserved_definition =
            |it: &Manifest| it.id.group() == "apiextensions.k8s.io" && !discovery.serves_definition(it.id.name());
        if !self.session.is_discovery_fresh
            && (declared.any(|it| is_wanted(&it.id, Some(&it.api_version)) || is_unserved_definition(it))
                || self.mind.memory.objects.keys().any(|id| is_wanted(id, None)))
        {
            self.session.rediscover().await?;
        }
        let declared = addons.values().filter(|addon| addon.is_active()).flat_map(|addon| &addon.rendered.objects);
        let tracked = self.mind.memory.objects.iter().map(|(id, tracked)| (id, &*tracked.api_version));
        let is_unavailable = |(id, version): &(&ObjectId, &str)| {
            matches!(self.session.discovery.serving(id, Some(version)), Serving::Unavailable)
                && !version.is_empty()
                && is_due(id)
        };
        let versions: BTreeSet<_> = declared
            .map(|it| (&it.id, &*it.api_version))
            .chain(tracked)
            .filter(is_unavailable)
            .map(|(_, version)| version)
            .collect();
        self.session.cluster.discover_each(&Vec::from_iter(versions), &mut self.session.discovery).await;
        Ok(())
    }

    /// Whether each kind is namespaced, for the declared CRDs. Empty unless some kind is not served.
    pub(super) fn defined_kinds(&self, addons: &Addons) -> HashMap<String, bool> {
        #[derive(Deserialize)]
        struct Definition {
            spec: Spec,
        }
        #[derive(Deserialize)]
        struct Spec {
            group: String,
            names: HashMap<String, serde_json::Value>,
            scope: String,
        }
        let declared = || addons.values().filter(|addon| addon.is_active()).flat_map(|addon| &addon.rendered.objects);
        let is_served =
            |it: &Manifest| matches!(self.session.discovery.serving(&it.id, Some(&it.api_version)), Serving::Served(_));
        if declared().all(is_served) {
            return HashMap::new();
        }
        let kinds = declared().filter(|it| it.id.group() == "apiextensions.k8s.io").filter_map(|definition| {
            let spec = serde_json::from_slice::<Definition>(definition.json()).ok()?.spec;
            Some((format!("{}/{}", spec.group, spec.names.get("kind")?.as_str()?), spec.scope == "Namespaced"))
        });
        kinds.collect()
    }

    /// Before its first apply, a bundled addon stands back from a cluster that has it already.
    async fn find_foreign(&mut self, addon: &mut Addon, facts: &Facts) -> Result<(), cluster::Error> {
        let is_marked =
            |id: &ObjectId| self.session.sight(id).live().is_some_and(|it| it.owner.as_deref() == Some(&*addon.name));
        if !addon.is_new || addon.slots.iter().any(|slot| is_marked(&slot.id)) {
            return Ok(());
        }
        let telling: Vec<_> =
            addon.slots.iter().map(|slot| &slot.id).filter(|id| TELLING_KINDS.contains(&id.group_kind())).collect();
        self.session.look_up(telling.iter().copied()).await;
        if let Some(id) = telling.iter().find(|id| matches!(self.session.sight(id), Sight::Unknown)) {
            let problem = Problem {
                file: addon.name.to_string(),
                object: Some(id.to_string()),
                message: "it cannot be read".into(),
                line: None,
            };
            addon.standing = unknown(vec![problem], addon.source);
            self.wake_at(tokio::time::Instant::now() + super::LONGEST_RECONNECT);
            return Ok(());
        }
        let found = telling.into_iter().find_map(|id| {
            let sight = self.session.sight(id);
            let seen = sight.live().filter(|seen| seen.owner.is_none())?;
            Some(match seen.deployer {
                Some(deployer) => format!(
                    "{} manages {id}; to take it over, {}, or run `manifestd adopt {}`",
                    deployer.name, deployer.release, addon.name
                ),
                None => format!(
                    "{id} was there already; `manifestd adopt {}` takes it over and keeps every difference",
                    addon.name
                ),
            })
        });
        if let Some(reason) = bundled::foreign(self, addon, facts).await?.or(found) {
            addon.standing = Standing::Foreign(reason);
        }
        Ok(())
    }
}
