//! What the cluster would delete together with an object: its dependents by owner reference, and
//! all that is in a Namespace or of a CRD's kind.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::leftover::{is_custom_resource, is_never_pruned_by_itself};
use crate::model::Discovery;
use crate::object::{self, ObjectId};

/// Controllers make these from their owner's template, so that saving the owner is enough.
const DERIVED: [&str; 4] = [
    "/Pod",
    "apps/ControllerRevision",
    "apps/ReplicaSet",
    "discovery.k8s.io/EndpointSlice",
];

/// The objects that are about to be deleted, which a census is taken for.
#[derive(Debug, Default)]
pub(crate) struct CensusRequest {
    uids: HashMap<ObjectId, Box<str>>,
    /// Our objects that stay.
    staying: HashSet<ObjectId>,
}

/// The metadata of one object that a deletion might take along.
#[derive(Clone, Debug)]
pub(crate) struct Listed {
    id: ObjectId,
    uid: Box<str>,
    owners: Vec<Box<str>>,
    /// The Namespace or CRD that it is in, if that is about to be deleted.
    container: Option<ObjectId>,
    is_protected: bool,
    has_finalizers: bool,
}

/// All objects that a deletion might take along.
#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    pub(crate) listed: Vec<Listed>,
    /// Kinds that could not be listed, with the cause.
    pub(crate) unlisted: Vec<(String, String)>,
}

#[derive(Debug, Default)]
pub(crate) struct Census {
    /// By the uid of each owner or container.
    dependents: HashMap<Box<str>, Vec<Listed>>,
    /// The uids of all that would be gone once every requested object is.
    going: HashSet<Box<str>>,
    staying: HashSet<ObjectId>,
    unlisted: Vec<(String, String)>,
    /// The custom resources to be deleted that own another one with a finalizer.
    pub(super) owners_of_finalizers: BTreeSet<ObjectId>,
}

/// What one deletion takes along.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Along {
    /// All of it, but for what controllers derive from it.
    pub(super) objects: Vec<ObjectId>,
    /// One of them that is never pruned by itself.
    pub(super) protected: Option<ObjectId>,
    /// One of them that an addon still has.
    pub(super) ours: Option<ObjectId>,
    /// One of them is a custom resource with a finalizer.
    needs_operator: bool,
}

/// Why an object is not deleted and created anew.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Risk {
    #[error(
        "re-creating it would also delete {0}; remove that object's owner reference, or annotate it manifestd.io/prune: \"true\""
    )]
    Protected(ObjectId),
    #[error("it is not re-created yet, because {0}")]
    Unknown(String),
}

impl CensusRequest {
    pub(crate) fn new<'a>(
        deleted: HashMap<ObjectId, Box<str>>,
        inventory: impl Iterator<Item = &'a ObjectId>,
    ) -> Self {
        let staying = inventory
            .filter(|id| !deleted.contains_key(id))
            .cloned()
            .collect();
        Self {
            uids: deleted,
            staying,
        }
    }

    /// The namespaces to list, or `None` for the whole cluster. What is in a namespace can own
    /// nothing outside of it.
    pub(crate) fn namespaces(&self) -> Option<BTreeSet<&str>> {
        let namespaces: BTreeSet<&str> = self.uids.keys().map(ObjectId::namespace).collect();
        (!namespaces.contains("")).then_some(namespaces)
    }

    /// `None` for an object that no deletion can take along.
    pub(crate) fn listed(
        &self,
        id: ObjectId,
        object: &Value,
        discovery: &Discovery,
    ) -> Option<Listed> {
        let metadata = &object["metadata"];
        let references = metadata["ownerReferences"].as_array().into_iter().flatten();
        let owners: Vec<Box<str>> = references
            .filter_map(|owner| owner["uid"].as_str())
            .map(Into::into)
            .collect();
        let namespace = ObjectId::new("", "Namespace", "", id.namespace());
        let mut containers = [Some(namespace), discovery.definition_of(id.group_kind())]
            .into_iter()
            .flatten();
        let container = containers.find(|container| self.uids.contains_key(container));
        if owners.is_empty() && container.is_none() {
            return None;
        }
        // The claim of an ephemeral volume is meant to go with its pod.
        let is_ephemeral = metadata["ownerReferences"][0]["kind"] == "Pod";
        let policy = object::allows_pruning(&metadata["annotations"]);
        Some(Listed {
            uid: metadata["uid"].as_str()?.into(),
            is_protected: !policy.unwrap_or(is_ephemeral || !is_never_pruned_by_itself(&id)),
            has_finalizers: metadata["finalizers"][0].is_string(),
            id,
            owners,
            container,
        })
    }

    pub(crate) fn census(&self, listing: Listing) -> Census {
        let Listing { listed, unlisted } = listing;
        let mut dependents: HashMap<Box<str>, Vec<Listed>> = HashMap::new();
        for object in listed {
            let container = object
                .container
                .as_ref()
                .and_then(|container| self.uids.get(container));
            for uid in object.owners.iter().chain(container) {
                dependents
                    .entry(uid.clone())
                    .or_default()
                    .push(object.clone());
            }
        }

        let mut going: HashSet<Box<str>> = self.uids.values().cloned().collect();
        let mut to_visit: Vec<Box<str>> = going.iter().cloned().collect();
        while let Some(uid) = to_visit.pop() {
            for object in dependents.get(&uid).into_iter().flatten() {
                // The garbage collector keeps an object for as long as one of its owners is left.
                let goes = object.container.is_some()
                    || object.owners.iter().all(|owner| going.contains(owner));
                if goes && going.insert(object.uid.clone()) {
                    to_visit.push(object.uid.clone());
                }
            }
        }
        let mut census = Census {
            dependents,
            going,
            staying: self.staying.clone(),
            unlisted,
            owners_of_finalizers: BTreeSet::new(),
        };
        for (id, uid) in &self.uids {
            if is_custom_resource(id) && census.along_with(uid).needs_operator {
                census.owners_of_finalizers.insert(id.clone());
            }
        }
        census
    }
}

impl Census {
    /// What goes with an object that is deleted in order to be created anew.
    pub(crate) fn lost_by_recreating(
        &self,
        id: &ObjectId,
        uid: &str,
        discovery: &Discovery,
    ) -> Result<Vec<ObjectId>, Risk> {
        if let Some(doubt) = self.doubt_about(id, discovery) {
            return Err(Risk::Unknown(doubt));
        }
        let along = self.along_with(uid);
        match along.protected {
            Some(protected) => Err(Risk::Protected(protected)),
            None => Ok(along.objects),
        }
    }

    pub(super) fn along_with(&self, uid: &str) -> Along {
        let mut along = Along::default();
        let mut visited = HashSet::from([uid]);
        let mut to_visit = vec![uid];
        while let Some(owner) = to_visit.pop() {
            for object in self.dependents.get(owner).into_iter().flatten() {
                if !self.going.contains(&object.uid) || !visited.insert(&object.uid) {
                    continue;
                }
                to_visit.push(&object.uid);
                if object.is_derived() {
                    continue;
                }
                if self.staying.contains(&object.id) {
                    along.ours.get_or_insert_with(|| object.id.clone());
                } else if object.is_protected {
                    along.protected.get_or_insert_with(|| object.id.clone());
                }
                along.needs_operator |= object.has_finalizers && is_custom_resource(&object.id);
                along.objects.push(object.id.clone());
            }
        }
        along.objects.sort();
        along
    }

    /// Why it cannot be told what deleting `id` would take along.
    pub(super) fn doubt_about(&self, id: &ObjectId, discovery: &Discovery) -> Option<String> {
        let matters = |group_kind: &str| {
            let holds_data = is_never_pruned_by_itself(&format!("{group_kind}//").into());
            holds_data
                || id.group_kind() == "/Namespace"
                || discovery.definition_of(group_kind).as_ref() == Some(id)
        };
        let (group_kind, cause) = self
            .unlisted
            .iter()
            .find(|(group_kind, _)| matters(group_kind))?;
        let kind = group_kind.rsplit('/').next().unwrap_or_default();
        Some(format!(
            "the objects of kind {kind} that may be deleted with it cannot be listed: {cause}"
        ))
    }
}

impl Listed {
    fn is_derived(&self) -> bool {
        let is_root_certificate =
            self.id.group_kind() == "/ConfigMap" && self.id.name() == "kube-root-ca.crt";
        is_root_certificate || (!self.owners.is_empty() && DERIVED.contains(&self.id.group_kind()))
    }
}
