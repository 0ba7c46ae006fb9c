//! The end of an adoption from Helm: what Helm and its controller keep of a chart is saved and
//! deleted, so that neither can uninstall the objects.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::change_set::{ChangeSet, ObjectResult};
use super::draft::Outcomes;
use super::marks::in_namespace;
use super::object::describe_change;
use super::observed::{ChartName, HelmRelease};
use super::request::Operation;
use super::view::View;
use crate::model::{Addon, SavedObject, Sealed};
use crate::object::{self, ObjectId};
use crate::report::{Action, Cause, Note, ObjectState, Saved};

/// What is left to do for one chart.
#[derive(Debug)]
pub(crate) struct Retirement {
    pub(crate) addon: Arc<str>,
    /// The controller's `HelmChart`. It goes first, or the controller would install the chart again.
    pub(crate) helm_chart: Option<ObjectId>,
    /// Where Helm stores the revisions, oldest first. So an adoption that is cut short still finds the newest.
    pub(crate) storage: Vec<ObjectId>,
    pub(crate) notes: Vec<Note>,
    /// The revision that what is saved is filed under.
    revision: u32,
    /// Present if the chart has encrypted values, which Helm's objects repeat in the clear.
    pub(crate) sealed: Option<Arc<Sealed>>,
}

/// `outcomes` are those of the objects, after their writes or the dry runs of those.
pub(crate) fn retirements(view: View<'_>, outcomes: &Outcomes) -> Vec<Retirement> {
    if view.request.operation != Operation::Adopt {
        return Vec::new();
    }
    let adopted = view
        .desired
        .targets(view.request)
        .filter(|addon| addon.is_active());
    let mut retirements = Vec::new();
    for addon in adopted {
        let charts = ChartName::all_of(addon);
        retirements.extend(
            charts
                .iter()
                .filter_map(|chart| retirement(addon, chart, view, outcomes)),
        );
    }
    retirements
}

fn retirement(
    addon: &Addon,
    chart: &ChartName,
    view: View<'_>,
    outcomes: &Outcomes,
) -> Option<Retirement> {
    let helm = &view.observed.helm;
    let helm_chart = helm.controlled_as(chart);
    let release = helm.release(&chart.release);
    if helm_chart.is_none() && release.is_none() {
        return None;
    }
    let mut retirement = Retirement {
        addon: Arc::clone(&addon.name),
        helm_chart: None,
        storage: Vec::new(),
        notes: Vec::new(),
        revision: view.memory().revision_number(&addon.name),
        sealed: addon.rendered.sealed.clone(),
    };

    let is_left_behind = |id: &&ObjectId| {
        let outcome = outcomes.get(*id);
        outcome.is_some_and(|outcome| outcome.state != ObjectState::Applied)
    };
    if let Some(id) = addon.owned().map(|(id, _)| id).find(is_left_behind) {
        retirement.notes.push(retirement.note(format!(
            "the Helm release {} stays, because {id} is not adopted; do not uninstall it, and run \
             `manifestd adopt {} --yes` again when that is possible",
            chart.release, addon.name
        )));
        return Some(retirement);
    }

    retirement.helm_chart = helm_chart.cloned();
    if let Some(release) = release {
        let revisions = release.revisions.iter();
        retirement.storage = revisions.map(|revision| revision.id.clone()).collect();
        for id in undeclared(release, view) {
            retirement.notes.push(retirement.note(format!(
                "the Helm release {} has {id}, which the file does not declare; it stays in the \
                 cluster until you delete it",
                chart.release
            )));
        }
    }
    Some(retirement)
}

/// The objects of the release that no addon declares.
fn undeclared(release: &HelmRelease, view: View<'_>) -> BTreeSet<ObjectId> {
    let discovery = &view.observed.discovery;
    let ids = release.manifests.iter().filter_map(|manifest| {
        let resource = discovery.preferred(manifest.id.group_kind())?;
        Some(manifest.id.scoped(resource.namespaced))
    });
    ids.filter(|id| !view.desired.owners.contains_key(id))
        .collect()
}

impl Retirement {
    /// In the order of their deletion.
    pub(crate) fn objects(&self) -> impl Iterator<Item = &ObjectId> {
        self.helm_chart.iter().chain(&self.storage)
    }

    /// What carrying it out would do.
    pub(crate) fn preview(self) -> ChangeSet {
        ChangeSet {
            objects: self.objects().map(|id| self.deleted(id)).collect(),
            notes: self.notes,
            ..ChangeSet::default()
        }
    }

    /// What to save of one of its objects.
    pub(crate) fn saved(&self, id: &ObjectId, mut live: Value) -> SavedObject {
        object::clean(&mut live, false);
        SavedObject {
            id: id.clone(),
            revision: self.revision,
            sealed: self.sealed.is_some(),
            saved: Saved {
                object: id.into(),
                reason: "adopted from Helm".into(),
                body: Some(in_namespace(live, id)),
                ..Saved::default()
            },
            metadata: None,
        }
    }

    pub(crate) fn deleted(&self, id: &ObjectId) -> ObjectResult {
        let change = describe_change(&self.addon, id, Action::Delete, vec![Cause::Adopt]);
        ObjectResult {
            change: Some(Box::new(change)),
            retry: None,
            ..ObjectResult::new(id, &self.addon, None)
        }
    }

    pub(crate) fn note(&self, message: String) -> Note {
        Note {
            addon: self.addon.to_string(),
            message,
        }
    }
}
