//! The start of a pass: the addons meet the cluster, other nodes' claims, and each other.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Deserialize;

use super::bundled;
use super::orders::{Errand, Occasion};
use super::pass::Pass;
use super::rendering::{Renderer, Renders};
use super::session::Sight;
use crate::cluster::{self, Serving};
use crate::model::Facts;
use crate::object::{Manifest, ObjectId, Problem};
use crate::plan::{self, Addon, Addons, Standing, Tracked};

/// Finding any of these there already shows that someone else provides a bundled addon.
const TELLING_KINDS: [&str; 5] = [
    "/ConfigMap",
    "/Service",
    "apps/DaemonSet",
    "apps/Deployment",
    "apps/StatefulSet",
];

impl Pass<'_> {
    pub(super) async fn gather(&mut self, renders: &mut Renders) -> Result<(), cluster::Error> {
        let is_whole = !self.orders.is_narrow();
        if is_whole && !self.session.is_discovery_fresh {
            self.session.find_records(false).await?;
        }
        self.records = self.session.records(self.orders.view());
        if is_whole {
            self.check_mounts();
            self.look_for_namesakes();
            self.import_inventories();
            let facts = bundled::facts(self.session, self.tools.settings).await?;
            self.state.memory.update_node(|node| node.facts = facts);
        }
        let mut facts = self.state.memory.node.facts.clone();
        facts.kubernetes = self.orders.kubernetes.clone().or(facts.kubernetes);

        let (tools, orders, memory) = (self.tools, self.orders, &self.state.memory);
        let mut addons = Renderer {
            tools,
            orders,
            facts: &facts,
            records: &self.records,
            memory,
            renders,
        }
        .addons()
        .await;
        if is_whole {
            self.refresh_discovery(&addons).await?;
            self.defined_kinds = self.find_defined_kinds(&addons);
        }
        plan::place(&mut addons, &self.state.memory, |id| {
            let served = self
                .session
                .discovery
                .preferred(id.group_kind())
                .map(|resource| resource.namespaced);
            served.or_else(|| self.defined_kinds.get(id.group_kind()).copied())
        });
        if is_whole {
            self.observe(&addons).await;
        }

        for addon in addons.values_mut() {
            if addon.is_active()
                && addon.bundle.is_some()
                && !(orders.errand == Errand::Adopt && orders.covers(&addon.name))
            {
                self.find_foreign(addon, &facts).await?;
            }
            let (record, memory) = (
                self.records.get(&addon.name),
                self.state.memory.addons.get(&addon.name),
            );
            let said = self.state.said.claims.get(&addon.name);
            let insist = orders.insist && orders.covers(&addon.name);
            addon.consult(
                &tools.settings.node_name,
                record.map(Arc::as_ref),
                memory.map(Arc::as_ref),
                said,
                insist,
            );
            if self.freeze.is_some() && (record.is_some() || addon.bundle.is_some()) {
                addon.claims = None;
            }
        }
        let present_owner = |id: &ObjectId| match self
            .session
            .sight(id)
            .live()
            .and_then(|seen| seen.owner.as_deref())
        {
            Some(owner) => Some(owner.into()),
            None => self
                .state
                .memory
                .objects
                .get(id)
                .filter(|it| it.uid.is_some())
                .map(|it| Arc::clone(&it.owner)),
        };
        let declared_anew = self.declared_anew(&addons);
        let is_elsewhere = |addon: &str, id: &ObjectId| {
            self.has_peers(addon)
                && !(self.namesakes.contains(addon) && declared_anew.contains(id))
                && self.records.get(addon).is_some_and(|it| {
                    it.status
                        .inventory
                        .iter()
                        .any(|it| it.id == *id && !it.dropped)
                })
        };
        self.owners = plan::assign(&mut addons, present_owner, is_elsewhere);
        self.addons = Arc::new(addons);
        Ok(())
    }

    async fn observe(&mut self, addons: &Addons) {
        let declared = addons
            .values()
            .filter(|it| !it.is_dropped())
            .flat_map(|it| &it.slots)
            .map(|slot| &slot.id);
        let kinds = declared
            .chain(self.state.memory.objects.keys())
            .map(ObjectId::group_kind)
            .collect();
        if let Some(retry) = self.session.observe(kinds).await {
            self.wake_at(retry);
        }
        self.session.observe_classes().await;
    }

    /// Takes in what the records know and the store does not: it was lost, or another node wrote.
    fn import_inventories(&mut self) {
        let (node, memory) = (&self.tools.settings.node_name, &mut self.state.memory);
        for (name, record) in self
            .records
            .iter()
            .filter(|(name, _)| !self.namesakes.contains(*name))
        {
            let nodes = &record.spec.claims.nodes;
            if !nodes.is_empty()
                && !nodes.contains_key(node)
                && !self.tools.inputs.addons.contains_key(&**name)
            {
                continue;
            }
            for entry in record
                .status
                .inventory
                .iter()
                .filter(|entry| entry.uid.is_some())
            {
                if memory
                    .objects
                    .get(&entry.id)
                    .is_none_or(|tracked| tracked.uid.is_none() && tracked.hash.is_none())
                {
                    memory.track(
                        &entry.id,
                        Tracked {
                            owner: Arc::clone(name),
                            uid: entry.uid.clone(),
                            sealed: entry.sealed,
                            ..Tracked::default()
                        },
                    );
                }
            }
        }
    }

    fn check_mounts(&mut self) {
        let (settings, roots) = (self.tools.settings, &self.tools.inputs.roots);
        let mut known = self.state.memory.node.roots.clone();
        if known.is_empty() {
            known.insert(
                settings.dir.clone(),
                plan::recall_root(
                    &settings.node_name,
                    self.records.values().map(Arc::as_ref),
                    roots,
                ),
            );
        }
        if !self.writes() {
            // A staged copy is previewed as if it stood in the directory's place.
            let is_staged = roots
                .iter()
                .any(|root| root.identity.is_some() && !known.contains_key(&root.path));
            known.retain(|path, _| !is_staged || roots.iter().any(|root| root.path == *path));
        }
        let (remembered, freeze) = plan::check_mounts(
            &known,
            roots,
            self.orders.occasion == Occasion::Start,
            self.orders.insist,
        );
        self.freeze = freeze;
        // Insisting on some addons must leave the others guarded.
        if !self.orders.insist || self.orders.covers_all() {
            self.state
                .memory
                .update_node(|node| node.roots = remembered);
        }
        if let Some(warning) = self.freeze.clone() {
            self.warn(warning);
        }
    }

    /// Reads discovery again if an object's kind was not served, and that object is due for a try.
    async fn refresh_discovery(&mut self, addons: &Addons) -> Result<(), cluster::Error> {
        self.note_arrivals().await;
        let (discovery, standstills) = (&self.session.discovery, &self.state.timers.standstills);
        let is_due = |id: &ObjectId| {
            let waiting = [true, false]
                .into_iter()
                .find_map(|namespaced| standstills.get(&id.scoped(namespaced)));
            waiting.is_none_or(|standstill| standstill.is_due())
        };
        let is_wanted = |id: &ObjectId, version: Option<&str>| {
            !matches!(discovery.serving(id, version), Serving::Served(_)) && is_due(id)
        };
        let mut declared = addons
            .values()
            .filter(|addon| addon.is_active())
            .flat_map(|addon| &addon.rendered.objects);
        if !self.session.is_discovery_fresh
            && (declared
                .any(|it| is_wanted(&it.id, Some(&it.api_version)) || discovery.awaits(&it.id))
                || self
                    .state
                    .memory
                    .objects
                    .keys()
                    .any(|id| is_wanted(id, None)))
        {
            self.session.rediscover().await?;
        }
        let declared = addons
            .values()
            .filter(|addon| addon.is_active())
            .flat_map(|addon| &addon.rendered.objects);
        let tracked = self
            .state
            .memory
            .objects
            .iter()
            .map(|(id, tracked)| (id, &*tracked.api_version));
        let is_unavailable = |(id, version): &(&ObjectId, &str)| {
            matches!(
                self.session.discovery.serving(id, Some(version)),
                Serving::Unavailable
            ) && !version.is_empty()
                && is_due(id)
        };
        let versions: BTreeSet<_> = declared
            .map(|it| (&it.id, &*it.api_version))
            .chain(tracked)
            .filter(is_unavailable)
            .map(|(_, version)| version)
            .collect();
        self.session
            .cluster
            .discover_each(&Vec::from_iter(versions), &mut self.session.discovery)
            .await;
        Ok(())
    }

    fn find_defined_kinds(&self, addons: &Addons) -> HashMap<String, bool> {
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
        let declared = || {
            addons
                .values()
                .filter(|addon| addon.is_active())
                .flat_map(|addon| &addon.rendered.objects)
        };
        let is_served = |it: &Manifest| {
            matches!(
                self.session
                    .discovery
                    .serving(&it.id, Some(&it.api_version)),
                Serving::Served(_)
            )
        };
        if declared().all(is_served) {
            return HashMap::new();
        }
        let kinds = declared()
            .filter(|it| it.id.is_definition())
            .filter_map(|definition| {
                let spec = serde_json::from_slice::<Definition>(definition.json())
                    .ok()?
                    .spec;
                Some((
                    format!("{}/{}", spec.group, spec.names.get("kind")?.as_str()?),
                    spec.scope == "Namespaced",
                ))
            });
        kinds.collect()
    }

    /// Before its first apply, a bundled addon stands back from a cluster that has it already.
    async fn find_foreign(
        &mut self,
        addon: &mut Addon,
        facts: &Facts,
    ) -> Result<(), cluster::Error> {
        let is_marked = |id: &ObjectId| {
            self.session
                .sight(id)
                .live()
                .is_some_and(|it| it.owner.as_deref() == Some(&*addon.name))
        };
        if !addon.is_new || addon.slots.iter().any(|slot| is_marked(&slot.id)) {
            return Ok(());
        }
        let telling: Vec<_> = addon
            .slots
            .iter()
            .map(|slot| &slot.id)
            .filter(|id| TELLING_KINDS.contains(&id.group_kind()))
            .collect();
        self.session.look_up(telling.iter().copied()).await;
        if let Some(id) = telling
            .iter()
            .find(|id| matches!(self.session.sight(id), Sight::Unknown))
        {
            let problem = Problem {
                object: Some(id.to_string()),
                ..Problem::of_file(&addon.name, "it cannot be read")
            };
            addon.standing = Standing::unknown(vec![problem], addon.source);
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
