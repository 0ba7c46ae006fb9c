//! Answers `history`.

use std::collections::BTreeMap;

use super::names::no_revision;
use super::state::{Engine, Role};
use crate::model::RevisionHead;
use crate::object::ObjectId;
use crate::plan::{self, Secrecy};
use crate::protocol::Error;
use crate::render::load_revision;
use crate::report::{History, Revision};

impl Engine {
    pub(super) async fn history(
        &mut self,
        addon: &str,
        only: Option<u32>,
        show_secrets: bool,
    ) -> Result<History, Error> {
        // An empty history would tell a person that nothing was saved.
        if self.role == Role::Reader
            && let Some(warning) = &self.store_warning
        {
            return Err(Error::Refused(warning.clone()));
        }
        let addon = self.find_addon(addon).await?;
        let store = &self.environment.store;
        let memory = self
            .workspace
            .state
            .memory
            .addons
            .get(&addon)
            .cloned()
            .unwrap_or_default();
        let secrecy = |id: &ObjectId, sealed: bool| {
            if show_secrets {
                Secrecy::None
            } else {
                plan::secrecy(id, sealed)
            }
        };

        let mut revisions: BTreeMap<u32, Revision> = memory
            .revisions
            .iter()
            .map(|head| (head.revision, revision(head)))
            .collect();
        let all_saved = store
            .saved(&addon)
            .await
            .map_err(|error| Error::Refused(format!("the store cannot be read: {error}")))?;
        for object in all_saved {
            let revision = revisions
                .entry(object.revision)
                .or_insert_with(|| forgotten(object.revision, &object.saved.time));
            revision.saved.push(plan::conceal_saved(
                object.saved,
                secrecy(&object.id, object.sealed),
            ));
        }
        for logged in &memory.edit_log {
            let time = logged.event.edit.time.as_deref().unwrap_or_default();
            let revision = revisions
                .entry(logged.revision)
                .or_insert_with(|| forgotten(logged.revision, time));
            revision.edits.push(logged.event.clone());
        }

        let Some(number) = only else {
            return Ok(History {
                addon: addon.to_string(),
                revisions: revisions.into_values().collect(),
            });
        };
        let mut revision = revisions
            .remove(&number)
            .ok_or_else(|| no_revision(&addon, number))?;
        if let Ok(rendered) = load_revision(store, &self.environment.settings, &addon, number).await
        {
            let is_sealed = rendered.sealed.is_some();
            let objects = rendered.documents();
            revision.objects = objects
                .map(|object| plan::conceal_object(object.value(), secrecy(&object.id, is_sealed)))
                .collect();
        }
        Ok(History {
            addon: addon.to_string(),
            revisions: vec![revision],
        })
    }
}

fn revision(head: &RevisionHead) -> Revision {
    let remark = if head.unapplied {
        " (not applied whole)"
    } else {
        ""
    };
    let release = head.release.as_ref().map(|id| format!("release {id}: "));
    Revision {
        release: head.release.clone(),
        revision: head.revision,
        time: head.time.clone(),
        version: head.version.clone(),
        causes: head.causes.clone(),
        description: format!(
            "{}{}{remark}",
            release.unwrap_or_default(),
            head.description
        ),
        ..Revision::default()
    }
}

/// A revision of which only what happened during it is left.
fn forgotten(revision: u32, time: &str) -> Revision {
    Revision {
        revision,
        time: time.into(),
        description: "its objects are no longer kept".into(),
        ..Revision::default()
    }
}
