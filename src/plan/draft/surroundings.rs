//! Lets the units of a draft know of each other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::admission::Admission;
use super::unit_draft::{Surroundings, UnitDraft};
use crate::model::Serving;
use crate::object::ObjectId;
use crate::plan::object::Subject;
use crate::plan::prune::CensusRequest;
use crate::plan::request::ApplyMode;
use crate::plan::view::View;

pub(super) fn introduce(units: &mut [UnitDraft], view: View<'_>) {
    let subjects = units.iter().flat_map(|unit| &unit.subjects);
    let written = subjects
        .filter(|subject| subject.block.is_none() && (subject.is_change || subject.is_absent));
    let mut touched: Vec<ObjectId> = written.map(|subject| subject.id.clone()).collect();
    let definitions: HashSet<ObjectId> = touched
        .iter()
        .filter(|id| id.is_definition())
        .cloned()
        .collect();

    let dropped = units
        .iter()
        .flat_map(|unit| unit.deletions.iter().chain(&unit.droppable));
    let uids: HashMap<ObjectId, Box<str>> = dropped
        .filter_map(|dropped| {
            Some((
                dropped.leftover.id.clone(),
                dropped.leftover.seen.as_ref()?.uid.clone(),
            ))
        })
        .collect();
    touched.extend(uids.keys().cloned());
    let census = if uids.is_empty() {
        CensusRequest::default()
    } else {
        let undeleted = view
            .memory()
            .objects
            .iter()
            .filter(|(_, tracked)| !tracked.pruned);
        CensusRequest::new(uids, undeleted.map(|(id, _)| id))
    };
    let deletions = units
        .iter()
        .flat_map(|unit| &unit.deletions)
        .cloned()
        .collect();

    let surroundings = Arc::new(Surroundings {
        touched,
        deletions,
        census,
    });
    for unit in units {
        unit.surroundings = Arc::clone(&surroundings);
        if let Some(addon) = view.desired.addons.get(&unit.addon)
            && (unit.is_atomic || view.request.mode == ApplyMode::Preview)
        {
            unit.admission = Admission::of(addon);
            unit.may_install_definitions = addon
                .slots
                .iter()
                .any(|slot| matches!(slot.id.kind(), "ClusterRoleBinding" | "HelmChart"));
        }
        for subject in &mut unit.subjects {
            if let Some(definition) = awaited_definition(subject, &definitions, view) {
                Arc::make_mut(subject).definition = Some(definition);
            }
        }
    }
}

/// The declared CRD that must be written, or be served, before the subject can be.
fn awaited_definition(
    subject: &Subject,
    written: &HashSet<ObjectId>,
    view: View<'_>,
) -> Option<ObjectId> {
    let discovery = &view.observed.discovery;
    let group_kind = subject.id.group_kind();
    if let Serving::Served(_) = discovery.serving(&subject.id, Some(&subject.manifest.api_version))
    {
        return discovery
            .definition_of(group_kind)
            .filter(|definition| written.contains(definition));
    }
    let definition = &view.desired.defined_kinds.get(group_kind)?.definition;
    let is_on_its_way = written.contains(definition) || view.request.mode != ApplyMode::Write;
    is_on_its_way.then(|| definition.clone())
}
