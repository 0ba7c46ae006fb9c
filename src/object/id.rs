//! An object's identity: group, kind, namespace and name. The API version is no part of it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Held as `group/kind/namespace/name`, which is cheap to clone and is also its stored form.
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
        Some(Self::new(group, object["kind"].as_str()?, namespace, metadata["name"].as_str()?))
    }

    /// The identity on a cluster: no namespace means `default`, and a cluster-scoped kind has none.
    pub(crate) fn scoped(&self, namespaced: bool) -> Self {
        match (namespaced, self.namespace().is_empty()) {
            (true, true) => Self::new(self.group(), self.kind(), "default", self.name()),
            (false, false) => Self::new(self.group(), self.kind(), "", self.name()),
            _ => self.clone(),
        }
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
        let end = self.0.match_indices('/').nth(1).map_or(self.0.len(), |(at, _)| at);
        &self.0[..end]
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.group_kind() == "/Secret"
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

/// From the stored form.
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
