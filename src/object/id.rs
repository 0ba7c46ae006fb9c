//! An object's identity: group, kind, namespace and name. The API version is no part of it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The identity is held as `group/kind/namespace/name`, which is cheap to clone and is also its stored form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ObjectId(Arc<str>);

impl ObjectId {
    /// The core group and "no namespace" are both the empty string.
    pub(crate) fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self(format!("{group}/{kind}/{namespace}/{name}").into())
    }

    /// The identity as `object` spells it, or `None` without `apiVersion`, `kind` or a name.
    pub(crate) fn of(object: &Value) -> Option<Self> {
        let api_version = object["apiVersion"].as_str()?;
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let metadata = &object["metadata"];
        let namespace = metadata["namespace"].as_str().unwrap_or_default();
        Some(Self::new(
            group,
            object["kind"].as_str()?,
            namespace,
            metadata["name"].as_str()?,
        ))
    }

    /// The identity on a cluster: no namespace means `default`, and a cluster-scoped kind has none.
    pub(crate) fn scoped(&self, namespaced: bool) -> Self {
        match (namespaced, self.namespace().is_empty()) {
            (true, true) => Self::new(self.group(), self.kind(), "default", self.name()),
            (false, false) => Self::new(self.group(), self.kind(), "", self.name()),
            _ => self.clone(),
        }
    }

    /// [`Self::scoped`] without a cluster, which takes every custom kind to be namespaced.
    pub(crate) fn scoped_offline(&self) -> Self {
        self.scoped(!super::kinds::is_cluster_scoped(self.group(), self.kind()))
    }

    pub(crate) fn group(&self) -> &str {
        self.part(0)
    }

    pub(crate) fn kind(&self) -> &str {
        self.part(1)
    }

    pub(crate) fn namespace(&self) -> &str {
        self.part(2)
    }

    pub(crate) fn name(&self) -> &str {
        self.part(3)
    }

    /// `group/kind`, the key of anything that is kept for each kind.
    pub(crate) fn group_kind(&self) -> &str {
        let mut slashes = self.0.bytes().enumerate().filter(|(_, byte)| *byte == b'/');
        slashes
            .nth(1)
            .and_then(|(end, _)| self.0.get(..end))
            .unwrap_or(&self.0)
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.group_kind() == "/Secret"
    }

    /// Whether this is a CustomResourceDefinition.
    pub(crate) fn is_definition(&self) -> bool {
        self.group() == "apiextensions.k8s.io"
    }

    /// Whether this is a Job or a Pod, which may be deleted once it has run.
    pub(crate) fn runs_once(&self) -> bool {
        matches!(self.group_kind(), "batch/Job" | "/Pod")
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    fn part(&self, index: usize) -> &str {
        self.0.splitn(4, '/').nth(index).unwrap_or_default()
    }
}

impl AsRef<str> for ObjectId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

/// Reads the stored form.
impl From<String> for ObjectId {
    fn from(stored: String) -> Self {
        Self(stored.into())
    }
}

/// `Deployment kube-system/coredns`
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            "" => write!(f, "{} {}", self.kind(), self.name()),
            namespace => write!(f, "{} {namespace}/{}", self.kind(), self.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scope_decides_the_namespace() {
        let bare = ObjectId::new("apps", "Deployment", "", "web");
        assert_eq!(bare.scoped(true).to_string(), "Deployment default/web");
        assert_eq!(bare.scoped(true).scoped(false), bare);
        assert_eq!(bare.group_kind(), "apps/Deployment");
    }
}
