//! Which kinds a cluster serves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::object::{ObjectId, is_built_in};

/// A kind in one API version.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Resource {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
    pub(crate) short_names: Vec<String>,
    /// Its objects are stored, and can be listed and deleted.
    pub(crate) is_deletable: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Discovery {
    /// The versions of each `group/kind`, with the preferred one first.
    kinds: BTreeMap<String, Vec<Arc<Resource>>>,
    /// Groups that did not answer. Their kinds are unknown, not gone.
    pub(crate) stale: BTreeSet<String>,
    /// The API versions of those groups.
    pub(crate) stale_versions: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Serving {
    Served(Arc<Resource>),
    Unavailable,
    /// Holds the other API versions in which the kind is served.
    NotServed(Vec<String>),
}

impl Resource {
    pub(crate) fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
            short_names: Vec::new(),
            is_deletable: true,
        }
    }

    pub(crate) fn definitions() -> Self {
        Self::new(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "customresourcedefinitions",
            false,
        )
    }

    pub(crate) fn storage_classes() -> Self {
        Self::new("storage.k8s.io/v1", "StorageClass", "storageclasses", false)
    }

    pub(crate) fn secrets() -> Self {
        Self::new("v1", "Secret", "secrets", true)
    }

    pub(crate) fn services() -> Self {
        Self::new("v1", "Service", "services", true)
    }

    /// Whether kubectl would take `typed` for this kind.
    pub(crate) fn is_called(&self, typed: &str) -> bool {
        let typed = typed.split('.').next().unwrap_or_default();
        [&self.kind, &self.plural]
            .into_iter()
            .chain(&self.short_names)
            .any(|name| name.eq_ignore_ascii_case(typed))
    }

    pub(crate) fn group(&self) -> &str {
        group_of(&self.api_version)
    }
}

/// The core group's name is empty.
pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').unwrap_or_default().0
}

impl Discovery {
    /// Whether the object's kind is served in `api_version`. `None` stands for the preferred version.
    pub(crate) fn serving(&self, id: &ObjectId, api_version: Option<&str>) -> Serving {
        let versions = self
            .kinds
            .get(id.group_kind())
            .map(Vec::as_slice)
            .unwrap_or_default();
        match versions
            .iter()
            .find(|resource| api_version.is_none_or(|wanted| resource.api_version == wanted))
        {
            Some(resource) => Serving::Served(Arc::clone(resource)),
            None if self.stale.contains(id.group()) => Serving::Unavailable,
            None => Serving::NotServed(
                versions
                    .iter()
                    .map(|resource| resource.api_version.clone())
                    .collect(),
            ),
        }
    }

    pub(crate) fn preferred(&self, group_kind: &str) -> Option<&Arc<Resource>> {
        self.kinds.get(group_kind)?.first()
    }

    /// Each served API as Helm's Capabilities spell it: `apps/v1`, and `apps/v1/Deployment`.
    pub(crate) fn apis(&self) -> BTreeSet<String> {
        let mut apis = self.stale_versions.clone();
        for resource in self.kinds.values().flatten() {
            apis.insert(format!("{}/{}", resource.api_version, resource.kind));
            apis.insert(resource.api_version.clone());
        }
        apis
    }

    /// Whether the CRD named `plural.group` is established.
    pub(crate) fn serves_definition(&self, name: &str) -> bool {
        let (plural, group) = name.split_once('.').unwrap_or_default();
        self.kinds
            .values()
            .flatten()
            .any(|resource| resource.plural == plural && resource.group() == group)
    }

    /// Whether `id` is a CRD that is not established.
    pub(crate) fn awaits(&self, id: &ObjectId) -> bool {
        id.is_definition() && !self.serves_definition(id.name())
    }

    /// The CRD that a served kind would come from. `None` for a built-in kind.
    pub(crate) fn definition_of(&self, group_kind: &str) -> Option<ObjectId> {
        let resource = self
            .preferred(group_kind)
            .filter(|resource| !is_built_in(resource.group()))?;
        let name = format!("{}.{}", resource.plural, resource.group());
        Some(ObjectId::new(
            "apiextensions.k8s.io",
            "CustomResourceDefinition",
            "",
            &name,
        ))
    }

    /// Every kind whose objects a deletion could take along. Events are not worth keeping.
    pub(crate) fn deletable_kinds(&self) -> impl Iterator<Item = &Arc<Resource>> {
        let preferred = self.kinds.values().filter_map(|versions| versions.first());
        preferred.filter(|resource| {
            resource.is_deletable
                && !matches!(
                    (resource.group(), resource.kind.as_str()),
                    ("" | "events.k8s.io", "Event")
                )
        })
    }

    pub(crate) fn add(&mut self, resource: Resource) {
        self.kinds
            .entry(format!("{}/{}", resource.group(), resource.kind))
            .or_default()
            .push(resource.into());
    }
}
