//! What Helm itself, or a Helm controller, has installed under the names of our charts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use crate::chart::UNMANAGED;
use crate::model::Addon;
use crate::object::{Manifest, ObjectId};

/// While a `HelmChart` has this finalizer, deleting it may uninstall its release.
pub(crate) const UNINSTALL_FINALIZER: &str = "wrangler.cattle.io/on-helm-chart-remove";

/// The names that belong to one chart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ChartName {
    pub(crate) helm_chart: ObjectId,
    pub(crate) release: HelmReleaseName,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HelmReleaseName {
    pub(crate) namespace: String,
    pub(crate) name: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Helm {
    releases: BTreeMap<HelmReleaseName, HelmRelease>,
    /// The live `HelmChart` objects that a controller would install or uninstall, each with its target namespace.
    pub(crate) controlled: BTreeMap<ObjectId, String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct HelmRelease {
    /// Oldest first.
    pub(crate) revisions: Vec<HelmRevision>,
    /// The objects of [`Self::revisions_in_force`], one revision after the other. Only `adopt` reads them.
    pub(crate) manifests: Vec<Manifest>,
    /// Why they could not be read.
    pub(crate) unreadable: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct HelmRevision {
    /// The Secret or ConfigMap in which Helm stores it.
    pub(crate) id: ObjectId,
    number: u64,
    /// Such as `deployed`, `failed` or `pending-upgrade`.
    pub(crate) status: String,
}

impl ChartName {
    /// The chart that has rendered a declared object.
    pub(crate) fn of(manifest: &Manifest) -> Option<Self> {
        Self::parse(
            manifest.directive("chart")?,
            manifest.directive("chart-namespace")?,
        )
    }

    /// The chart that has rendered a live object.
    pub(super) fn of_live(annotations: &Value) -> Option<Self> {
        Self::parse(
            annotations["manifestd.io/chart"].as_str()?,
            annotations["manifestd.io/chart-namespace"].as_str()?,
        )
    }

    pub(crate) fn all_of(addon: &Addon) -> BTreeSet<Self> {
        addon.rendered.objects.iter().filter_map(Self::of).collect()
    }

    fn parse(helm_chart: &str, target_namespace: &str) -> Option<Self> {
        let (namespace, name) = helm_chart.split_once('/')?;
        Some(Self {
            helm_chart: ObjectId::new("helm.cattle.io", "HelmChart", namespace, name),
            release: HelmReleaseName {
                namespace: target_namespace.into(),
                name: name.into(),
            },
        })
    }
}

impl fmt::Display for HelmReleaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Helm {
    /// Takes note of a Secret or ConfigMap that has the label `owner=helm`.
    pub(crate) fn add_revision(&mut self, id: ObjectId, labels: &Value) {
        let label = |key: &str| labels[key].as_str().unwrap_or_default();
        let Ok(number) = label("version").parse() else {
            return;
        };
        let name = HelmReleaseName {
            namespace: id.namespace().into(),
            name: label("name").into(),
        };
        let revisions = &mut self.releases.entry(name).or_default().revisions;
        revisions.push(HelmRevision {
            id,
            number,
            status: label("status").into(),
        });
        revisions.sort_by_key(|revision| revision.number);
    }

    /// The controller's `HelmChart` for `chart`. It may be in another namespace, and still have the same release.
    pub(crate) fn controlled_as(&self, chart: &ChartName) -> Option<&ObjectId> {
        let release = &chart.release;
        let (id, _) = self.controlled.iter().find(|(id, target_namespace)| {
            **id == chart.helm_chart
                || (id.name() == release.name && **target_namespace == release.namespace)
        })?;
        Some(id)
    }

    /// `None` also if only the history of an uninstalled release is left.
    pub(crate) fn release(&self, name: &HelmReleaseName) -> Option<&HelmRelease> {
        let release = self.releases.get(name)?;
        (release.revisions.last()?.status != "uninstalled").then_some(release)
    }

    pub(crate) fn release_mut(&mut self, name: &HelmReleaseName) -> Option<&mut HelmRelease> {
        self.releases.get_mut(name)
    }
}

impl HelmRelease {
    /// The last revision that was deployed, and those after it. A failed upgrade may have written
    /// any of its objects.
    pub(crate) fn revisions_in_force(&self) -> &[HelmRevision] {
        let deployed = self
            .revisions
            .iter()
            .rposition(|revision| revision.status == "deployed");
        &self.revisions[deployed.unwrap_or(0)..]
    }

    /// The revision that Helm is working on, or was when it was stopped.
    pub(crate) fn unfinished(&self) -> Option<&HelmRevision> {
        self.revisions.last().filter(|revision| {
            revision.status.starts_with("pending-") || revision.status == "uninstalling"
        })
    }

    /// What Helm may have last written to the object, oldest first.
    pub(crate) fn manifests_of(&self, id: &ObjectId) -> impl Iterator<Item = &Manifest> {
        let is_namespaced = !id.namespace().is_empty();
        self.manifests
            .iter()
            .filter(move |manifest| manifest.id.scoped(is_namespaced) == *id)
    }
}

/// The namespace of the `HelmChart`'s release, if a Helm controller would act on the object or on its deletion.
pub(crate) fn controlled_namespace(helm_chart: &Value) -> Option<&str> {
    let metadata = &helm_chart["metadata"];
    let mut finalizers = metadata["finalizers"].as_array().into_iter().flatten();
    if !metadata["annotations"][UNMANAGED].is_null()
        && !finalizers.any(|finalizer| finalizer == UNINSTALL_FINALIZER)
    {
        return None;
    }
    match helm_chart["spec"]["targetNamespace"].as_str() {
        None | Some("") => metadata["namespace"].as_str(),
        target => target,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The numbers of the revisions in force, and whether Helm has finished. The revisions count from 8.
    fn release(statuses: &[&str]) -> Option<(Vec<u64>, bool)> {
        let mut helm = Helm::default();
        for (index, status) in statuses.iter().enumerate().rev() {
            let version = (index + 8).to_string();
            helm.add_revision(
                ObjectId::new("", "Secret", "shop", &version),
                &json!({"name": "web", "version": version, "status": status}),
            );
        }
        let release = helm.release(&ChartName::parse("kube-system/web", "shop")?.release)?;
        let in_force = release.revisions_in_force().iter();
        let numbers = in_force.map(|revision| revision.number).collect();
        Some((numbers, release.unfinished().is_none()))
    }

    #[test]
    fn the_revisions_in_force_begin_with_the_deployed_one() {
        assert_eq!(release(&["superseded", "deployed"]), Some((vec![9], true)));
        assert_eq!(
            release(&["superseded", "deployed", "failed"]),
            Some((vec![9, 10], true))
        );
        assert_eq!(release(&["failed"]), Some((vec![8], true)));
        assert_eq!(
            release(&["deployed", "pending-upgrade"]),
            Some((vec![8, 9], false))
        );
        assert_eq!(release(&["superseded", "uninstalled"]), None);
    }
}
