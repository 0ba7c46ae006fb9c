//! Renders a bundled addon.

use std::sync::Arc;

use semver::Version;

use super::cache::{Cache, Rendering};
use crate::model::{
    Addon, Bundle, BundleInUse, DropIns, Facts, Origin, Standing, StoredBundle, Upgrade,
};
use crate::object::Hash;
use crate::plan::{self, BundleChoice};
use crate::settings::{Automation, Settings};
use crate::source;

/// All that one bundled addon is rendered from.
pub(super) struct Bundled<'a> {
    pub(super) name: Arc<str>,
    /// The bundle in the catalogue.
    pub(super) offered: &'a Arc<Bundle>,
    /// The bundle that this node last applied.
    pub(super) stored: Option<&'a Arc<StoredBundle>>,
    /// The version in the addon's record.
    pub(super) recorded: Option<Version>,
    pub(super) upgrades: Automation,
    pub(super) drop_ins: &'a DropIns,
    pub(super) settings: &'a Settings,
    pub(super) facts: &'a Facts,
}

impl Bundled<'_> {
    pub(super) fn addon(&self, cache: &mut Cache) -> Addon {
        let mut addon = Addon::new(
            Arc::clone(&self.name),
            Origin::MissingBundle,
            Standing::Active,
        );
        let stored_version = self
            .stored
            .map(|stored| stored.bundle.version_for(self.facts));
        let offered_version = self.offered.version_for(self.facts);
        let mut bundle = self.offered;
        match plan::choose_bundle(
            self.upgrades,
            &offered_version,
            stored_version,
            self.recorded.clone(),
        ) {
            BundleChoice::Offered => {}
            BundleChoice::Stored(reason) => {
                bundle = self.stored.map_or(bundle, |stored| &stored.bundle);
                addon.held = Some(reason);
            }
            BundleChoice::Lost(reason) => addon.standing = Standing::Frozen(reason),
        }

        let in_use = self.in_use(bundle, cache);
        match bundle.enabled(self.settings, self.facts) {
            Err(reason) if bundle.suits(self.facts) || in_use.is_opted_out => {
                addon.standing = Standing::Disabled(reason);
            }
            Err(reason) => addon.standing = Standing::Retired(reason),
            Ok(()) => self.render_into(&mut addon, bundle, cache),
        }
        addon.origin = Origin::Bundle(Box::new(in_use));
        addon
    }

    pub(super) fn render_into(&self, addon: &mut Addon, bundle: &Bundle, cache: &mut Cache) {
        match self.render(bundle, self.facts, cache) {
            Ok(rendered) => addon.rendered = rendered,
            Err(problems) => addon.fail(problems),
        }
    }

    fn in_use(&self, bundle: &Arc<Bundle>, cache: &mut Cache) -> BundleInUse {
        let stored = StoredBundle {
            bundle: Arc::clone(bundle),
            kubernetes: self.facts.kubernetes.clone(),
        };
        let upgrade = match self.stored {
            Some(before) if **before != stored => Some(self.upgrade_from(before, cache)),
            _ => None,
        };
        let defaults = Settings::default();
        let settings_hash = bundle.settings_hash(self.settings);
        BundleInUse {
            version: bundle.version_for(self.facts),
            digest: Hash::of_json(&stored).short(),
            content: Hash::of_json(bundle).short(),
            operator_input: Hash::of_json(&(self.drop_ins.hash(), settings_hash)),
            has_drop_ins: self.drop_ins.hash() != Hash::default(),
            has_settings: settings_hash != bundle.settings_hash(&defaults),
            is_on_by_default: bundle.enabled(&defaults, self.facts).is_ok(),
            is_opted_out: self.settings.disable.contains(&bundle.name),
            yields_to_distribution: bundle.is_shipped_by_distribution(self.facts)
                && !self.settings.enable.contains(&bundle.name),
            stored,
            upgrade,
        }
    }

    fn upgrade_from(&self, before: &Arc<StoredBundle>, cache: &mut Cache) -> Upgrade {
        let facts = Facts {
            kubernetes: before.kubernetes.clone(),
            ..self.facts.clone()
        };
        Upgrade {
            before: Arc::clone(before),
            version: before.bundle.version_for(&facts),
            digest: Hash::of_json(before).short(),
            intent: self.render(&before.bundle, &facts, cache).ok(),
        }
    }

    fn render(&self, bundle: &Bundle, facts: &Facts, cache: &mut Cache) -> Rendering {
        let drop_ins = self.drop_ins;
        let key = Hash::of_json(&(bundle, drop_ins.hash(), drop_ins.ciphertext_hash(), facts));
        cache.get(&self.name, key).unwrap_or_else(|| {
            let rendering =
                source::render_bundle(bundle, drop_ins, self.settings, facts).map(Arc::new);
            cache.put(&self.name, key, &rendering);
            rendering
        })
    }
}
