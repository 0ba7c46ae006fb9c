//! Shows the rule in [`crate::dns`] what a pass is about to do to CoreDNS, and follows its verdict.

use std::sync::Arc;

use serde_json::Value;

use super::objects::{config_map, deployment};
use super::rules::Overrides;
use crate::corefile::Mounted;
use crate::dns::{Container, CorefileStep, Situation, Verdict};
use crate::merge::Change;
use crate::model::{Addon, Memory};
use crate::object::{Digest, ObjectId, Path};
use crate::plan::object::{Author, author};
use crate::plan::request::{Operation, Request};
use crate::plan::resolve::Desired;

const NAME: &str = "coredns";
const CUSTOM: &str = "coredns-custom";

#[derive(Debug)]
pub(crate) struct CoreDns {
    pub(crate) deployment: Outlook,
    pub(crate) config: Outlook,
    /// The optional ConfigMap whose keys the Corefile imports.
    pub(crate) custom: Outlook,
}

/// One object before and after the pass.
#[derive(Debug, Default)]
pub(crate) struct Outlook {
    /// `Null` if the object is absent.
    pub(crate) live: Value,
    /// What a write would change. `None` if the object is not ours to write in this pass.
    pub(crate) changes: Option<Vec<Change>>,
    /// The object is live, and does not have the declared content yet.
    pub(crate) is_behind: bool,
}

/// The bundled addon that owns CoreDNS's Deployment, if it is being applied.
pub(crate) fn coredns_addon<'a>(desired: &'a Desired, request: &Request) -> Option<&'a Addon> {
    let (addon, _) = desired.declared(&deployment(NAME))?;
    let has_a_say = request.covers(&addon.name)
        || desired
            .owners
            .get(&config_map(CUSTOM))
            .is_some_and(|owner| request.covers(owner));
    (addon.is_active() && !addon.origin.is_file() && has_a_say).then_some(addon)
}

impl Outlook {
    /// The manifest, if the object is ours to write.
    fn declared(&self, id: &ObjectId, desired: &Desired) -> Option<Value> {
        self.changes.as_ref()?;
        desired.declared(id).map(|(_, manifest)| manifest.value())
    }

    /// The object as the pass would leave it.
    fn next(&self, id: &ObjectId, desired: &Desired) -> Value {
        if self.live.is_null() {
            return self.declared(id, desired).unwrap_or_default();
        }
        let changes = self.changes.iter().flatten();
        changes.fold(self.live.clone(), |object, change| change.made_to(object))
    }

    /// Whether another bundle, and not the operator, asks for the changes.
    fn is_upgrade(&self, id: &ObjectId, desired: &Desired, memory: &Memory) -> bool {
        let by_bundle = |(addon, manifest)| {
            !matches!(
                author(addon, manifest, memory.tracked(id)),
                Author::Operator
            )
        };
        self.is_behind && desired.declared(id).is_some_and(by_bundle)
    }
}

impl CoreDns {
    pub(super) fn guard(
        &self,
        overrides: &mut Overrides,
        addon: &Addon,
        desired: &Desired,
        memory: &Memory,
        request: &Request,
    ) {
        let Some(mut situation) = self.situation(desired, memory, request) else {
            return;
        };
        let custom = config_map(CUSTOM);
        if self.custom.changes.is_some() {
            let mounted = self.mounted(&self.custom.next(&custom, desired), desired);
            match situation.fault_with(&mounted) {
                None => situation.mounted = mounted,
                Some(fault) => {
                    let message = format!(
                        "{custom}: it was not written, since CoreDNS would not come up with it: {fault}"
                    );
                    overrides.refused.insert(custom, message);
                }
            }
        }
        follow(overrides, &addon.name, &situation, situation.judge());
    }

    /// `None` where the Deployment is someone else's, or is not shaped like ours.
    fn situation(
        &self,
        desired: &Desired,
        memory: &Memory,
        request: &Request,
    ) -> Option<Situation> {
        let (pods, config) = (deployment(NAME), config_map(NAME));
        let next = Container::of(&self.deployment.next(&pods, desired))?;
        let declared = self.deployment.declared(&pods, desired);
        let image_is_edited = match &declared {
            Some(declared) => Container::of(declared)?.image != next.image,
            // Only `coredns-custom` is being applied.
            None if self.custom.changes.is_some() => false,
            None => return None,
        };
        let is_apply = !matches!(request.operation, Operation::Adopt | Operation::Reset(_));
        let is_upgrade = self.deployment.is_upgrade(&pods, desired, memory)
            || self.config.is_upgrade(&config, desired, memory);
        let is_customised = self.config.changes.is_some()
            && desired.declared(&config).is_some_and(|(addon, manifest)| {
                addon.origin.is_file() || manifest.provenance.drop_ins != Digest::default()
            });
        Some(Situation {
            running: Container::of(&self.deployment.live),
            next,
            image_is_edited,
            is_upgrade: is_apply && is_upgrade,
            live_corefile: corefile(&self.config.live),
            next_corefile: corefile(&self.config.next(&config, desired))?,
            declared_corefile: self
                .config
                .declared(&config, desired)
                .as_ref()
                .and_then(corefile),
            is_customised,
            mounted: self.mounted(&self.custom.live, desired),
        })
    }

    /// The files that the pods would have, with `custom` as `coredns-custom`.
    fn mounted(&self, custom: &Value, desired: &Desired) -> Mounted {
        let config = self.config.next(&config_map(NAME), desired);
        files(&config, "").chain(files(custom, "custom/")).collect()
    }
}

fn corefile(config_map: &Value) -> Option<String> {
    config_map["data"]["Corefile"].as_str().map(str::to_owned)
}

/// The keys of a ConfigMap, as files in `directory`.
fn files<'a>(config_map: &'a Value, directory: &'a str) -> impl Iterator<Item = (String, String)> {
    let entries = config_map["data"].as_object().into_iter().flatten();
    entries.filter_map(move |(key, text)| {
        Some((format!("{directory}{key}"), text.as_str()?.to_owned()))
    })
}

fn follow(overrides: &mut Overrides, addon: &Arc<str>, situation: &Situation, verdict: Verdict) {
    let (pods, config) = (deployment(NAME), config_map(NAME));
    let reason = verdict.warning.clone().unwrap_or_default();
    let config_goes_first = match verdict.corefile {
        CorefileStep::Write => situation.live_corefile.as_ref() != Some(&situation.next_corefile),
        CorefileStep::Migrate(text) => {
            let rewrite = (Path::of(&["data", "Corefile"]), text.into());
            overrides.rewrites.insert(config.clone(), vec![rewrite]);
            true
        }
        CorefileStep::Hold => {
            overrides.held.insert(config.clone(), reason.clone());
            false
        }
        CorefileStep::Refuse(message) => {
            overrides
                .refused
                .insert(config.clone(), format!("{config}: {message}"));
            situation.live_corefile.is_none()
        }
    };
    if verdict.hold_deployment {
        overrides.held.insert(pods, reason);
    } else if config_goes_first {
        overrides.after.insert(pods, config);
    }
    if let Some(warning) = verdict.warning {
        overrides.warnings.insert(Arc::clone(addon), warning);
    }
    if let Some(fault) = verdict.unhealthy {
        overrides.unfit.insert(Arc::clone(addon), fault);
    }
}
