//! Which bundle a bundled addon is rendered from, and what is needed to tell its changes from the operator's.

use std::sync::Arc;

use semver::Version;

use super::{Addon, Roster, Standing, StoredBundle};
use crate::model::{Bundle, DropIns, Facts, Rendered};
use crate::object::{Digest, Hash, Manifest, Problem};
use crate::report::SourceKind;
use crate::settings::{Automation, Settings};

pub(crate) type Rendering = Result<Arc<Rendered>, Vec<Problem>>;

/// [`crate::source::render_bundle`], perhaps from a cache.
pub(super) type Render<'a> = &'a mut dyn FnMut(&Bundle, &DropIns, &Facts) -> Rendering;

#[derive(Clone, Debug)]
pub(crate) struct BundleInUse {
    pub(crate) now: StoredBundle,
    pub(crate) version: Version,
    /// Of `now`: whatever changes this is not the operator's word.
    pub(crate) digest: Digest,
    /// Of the drop-ins and settings.
    pub(crate) operator: Hash,
    pub(crate) has_drop_ins: bool,
    pub(crate) has_settings: bool,
    /// It would be off but for the settings.
    pub(crate) is_opted_in: bool,
    /// It is named in `disable`.
    pub(crate) is_opted_out: bool,
    /// Of the bundle alone, for other nodes that run the same version.
    pub(crate) content: Digest,
    pub(crate) upgrade: Option<Upgrade>,
}

/// The bundle, or the version of Kubernetes, is not the one last used.
#[derive(Clone, Debug)]
pub(crate) struct Upgrade {
    pub(crate) before: Arc<StoredBundle>,
    pub(crate) version: Version,
    pub(crate) digest: Digest,
    /// The old bundle with today's drop-ins and settings: the operator's changes alone.
    pub(crate) intent: Option<Arc<Rendered>>,
}

impl Upgrade {
    pub(super) fn intent_for(&self, manifest: &Manifest) -> Option<&Manifest> {
        self.intent
            .as_ref()?
            .objects
            .iter()
            .find(|object| object.id == manifest.id)
    }
}

impl Roster<'_> {
    pub(super) fn bundled(
        &self,
        name: Arc<str>,
        offered: &Arc<Bundle>,
        drop_ins: &DropIns,
        is_new: bool,
        render: Render<'_>,
    ) -> Addon {
        let (settings, facts) = (self.settings, self.facts);
        let before = self.memory.bundles.get(&name).filter(|_| !is_new);
        let mut addon = Addon::new(name, SourceKind::Bundle, Standing::Active);

        let version = offered.version_for(facts);
        let recorded = self
            .records
            .get(&addon.name)
            .and_then(|record| record.spec.version.parse().ok());
        let running: Option<Version> =
            recorded.max(before.map(|before| before.bundle.version_for(facts)));
        let is_asked_for = self.upgrades.is_some_and(|scope| scope.covers(&addon.name));
        let mut bundle = offered;
        if let Some(running) = running.filter(|it| {
            *it < version && settings.upgrades == Automation::Manual && !is_asked_for && !is_new
        }) {
            let reason =
                format!("bundle {running} → {version} waits for `manifestd upgrade --yes`");
            match before {
                Some(before) => (bundle, addon.held) = (&before.bundle, Some(reason)),
                None => {
                    addon.standing = Standing::Frozen(format!(
                        "{reason}; bundle {running} was lost with the store, so nothing is written until then"
                    ))
                }
            }
        }

        let now = StoredBundle {
            bundle: Arc::clone(bundle),
            kubernetes: facts.kubernetes.clone(),
        };
        let upgrade = before.filter(|before| ***before != now).map(|before| {
            let facts = Facts {
                kubernetes: before.kubernetes.clone(),
                ..facts.clone()
            };
            let (version, digest) = (
                before.bundle.version_for(&facts),
                Hash::of_json(before).short(),
            );
            Upgrade {
                before: Arc::clone(before),
                version,
                digest,
                intent: render(&before.bundle, drop_ins, &facts).ok(),
            }
        });
        match bundle.enabled(settings, facts) {
            Err(reason) if bundle.suits(facts) || settings.disable.contains(&bundle.name) => {
                addon.standing = Standing::Disabled(reason)
            }
            Err(reason) => addon.standing = Standing::Retired(reason),
            Ok(()) => match render(bundle, drop_ins, facts) {
                Ok(rendered) => addon.rendered = rendered,
                Err(problems) => addon.standing = Standing::unknown(problems, SourceKind::Bundle),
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
}
