//! Finds the addon, the object or the revision that a person has typed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::state::{Engine, Purpose};
use crate::model::Scope;
use crate::object::ObjectId;
use crate::plan;
use crate::protocol::Error;
use crate::suggest::did_you_mean;

impl Engine {
    /// A bundled addon may be called by its file name too.
    pub(super) async fn find_addon(&mut self, typed: &str) -> Result<Arc<str>, Error> {
        self.scan().await;
        let present = &self.environment.inputs.addons;
        let stored = &self.workspace.state.memory.addons;
        let name = typed.trim_start_matches("./");
        let spellings = [
            typed,
            name,
            name.trim_end_matches('/'),
            name.trim_end_matches(".yaml"),
        ];
        let releases = &self.environment.inputs.releases;
        let is_offered = |name: &str| releases.values().any(|release| release.offers(name));
        if let Some(found) = spellings.into_iter().find(|name| {
            present.contains_key(*name) || stored.contains_key(*name) || is_offered(name)
        }) {
            return Ok(found.into());
        }
        let known: BTreeSet<String> = present
            .keys()
            .cloned()
            .chain(stored.keys().map(ToString::to_string))
            .collect();
        Err(Error::UnknownAddon {
            name: typed.into(),
            known: known.into_iter().collect(),
        })
    }

    /// No names mean all addons.
    pub(super) async fn find_addons(&mut self, typed: &[String]) -> Result<Scope, Error> {
        let mut names = BTreeSet::new();
        for name in typed {
            names.insert(self.find_addon(name).await?);
        }
        Ok(if names.is_empty() {
            Scope::All
        } else {
            Scope::Addons(names)
        })
    }

    /// `typed` is `KIND/NAME` or `KIND/NAMESPACE/NAME`, with the kind in any case or kubectl's short form.
    pub(super) async fn find_object(
        &mut self,
        addon: &str,
        typed: &str,
    ) -> Result<ObjectId, Error> {
        let addon = self.find_addon(addon).await?;
        let session = self.take_session(Purpose::OneRequest).await?;
        let discovery = Arc::clone(&session.discovery);
        self.session = Some(session);
        let survey = self.offline_survey().await;
        let manifests = survey
            .desired
            .addons
            .get(&addon)
            .into_iter()
            .flat_map(|addon| addon.rendered.documents());

        let (kind, name) = typed.split_once('/').unwrap_or(("", typed));
        let mut all = Vec::new();
        let mut matching = Vec::new();
        for manifest in manifests {
            let Some(resource) = discovery.preferred(manifest.id.group_kind()) else {
                continue;
            };
            let id = manifest.id.scoped(resource.namespaced);
            all.push(format!("{}/{}", id.kind(), id.name()));
            let is_named =
                id.name() == name || name.split_once('/') == Some((id.namespace(), id.name()));
            if is_named && resource.is_called(kind) && !matching.contains(&id) {
                matching.push(id);
            }
        }
        match matching.as_slice() {
            [id] => Ok(id.clone()),
            [] => {
                let hint = did_you_mean(typed, all.iter().map(String::as_str));
                Err(Error::Refused(format!(
                    "{addon} has no object {typed}{hint}"
                )))
            }
            _ => Err(Error::Refused(format!(
                "{addon} has {typed} in several namespaces; name one as KIND/NAMESPACE/NAME"
            ))),
        }
    }

    /// The revision that a rollback goes to.
    pub(super) async fn find_revision(
        &mut self,
        addon: &str,
        asked: Option<u32>,
    ) -> Result<u32, Error> {
        let found = self.find_addon(addon).await;
        if found.is_err() && self.environment.inputs.releases.contains_key(addon) {
            return Err(Error::Refused(format!(
                "{addon} is a release; add --release"
            )));
        }
        let addon = found?;
        let survey = self.offline_survey().await;
        if !survey
            .desired
            .addons
            .get(&addon)
            .is_some_and(|addon| addon.is_active())
        {
            return Err(Error::Refused(format!(
                "{addon} cannot be rolled back while it is removed, skipped or unreadable; put \
                 its file back or fix it; `manifestd history {addon} REV` shows what it declared, \
                 and what was saved"
            )));
        }
        let memory = self
            .workspace
            .state
            .memory
            .addons
            .get(&addon)
            .cloned()
            .unwrap_or_default();
        match asked {
            Some(number) if memory.revisions.iter().any(|head| head.revision == number) => {
                Ok(number)
            }
            Some(number) => Err(no_revision(&addon, number)),
            None => plan::previous_revision(&memory).ok_or_else(|| {
                Error::Refused(format!("{addon} has no earlier revision that differs"))
            }),
        }
    }
}

pub(super) fn no_revision(addon: &str, number: u32) -> Error {
    Error::Refused(format!(
        "{addon} has no revision {number}; `manifestd history {addon}` lists them"
    ))
}
