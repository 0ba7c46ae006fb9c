//! What is particular to each distribution: which files it applies, which are its own, and how it lets go.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::chart::CHART_KIND;
use crate::object::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Distribution {
    K3s,
    Rke2,
    K0s,
}

/// Whom a file in the distribution's directory belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Operator,
    /// The distribution ships the file, and the bundled addon of this name can replace it.
    Packaged(&'static str),
    /// The distribution ships the file, and it is tied to the distribution's release.
    Internal,
}

const K3S_PACKAGED: [(&str, &str); 4] = [
    ("coredns.yaml", "coredns"),
    ("local-storage.yaml", "local-storage"),
    ("metrics-server", "metrics-server"),
    ("runtimes.yaml", "runtimes"),
];
const K3S_INTERNAL: [&str; 5] = [
    "ccm.yaml",
    "gateway-api-crd",
    "gateway-api-crd.yaml",
    "rolebindings.yaml",
    "traefik.yaml",
];

/// Rancher's agent rewrites this directory on the clusters that it provisions.
const RANCHER: &str = "rancher";

/// How the names of RKE2's own charts begin. Operators name their `HelmChartConfig` files alike.
const RKE2_CHARTS: [&str; 3] = ["harvester-", "rancher-vsphere-", "rke2-"];

const K0S_STACKS: [&str; 17] = [
    "api-config",
    "autopilot",
    "bootstraprbac",
    "calico",
    "calico_init",
    "coredns",
    "defaultpsp",
    "etcd-member",
    "helm",
    "konnectivity",
    "kubelet",
    "kubeproxy",
    "kuberouter",
    "metrics",
    "metricserver",
    "windows",
    "worker-config",
];

impl Distribution {
    pub(crate) fn directory(self) -> &'static Path {
        Path::new(match self {
            Self::K3s => "/var/lib/rancher/k3s/server/manifests",
            Self::Rke2 => "/var/lib/rancher/rke2/server/manifests",
            Self::K0s => "/var/lib/k0s/manifests",
        })
    }

    /// Where the manifests are below its `--data-dir`.
    pub(super) fn below_data_dir(self) -> &'static str {
        if self == Self::K0s {
            "manifests"
        } else {
            "server/manifests"
        }
    }

    /// The label by which it finds the objects to prune.
    pub(super) fn label(self) -> &'static str {
        if self == Self::K0s {
            "k0s.k0sproject.io/stack"
        } else {
            "objectset.rio.cattle.io/hash"
        }
    }

    pub(super) fn has_markers(self) -> bool {
        self != Self::K0s
    }

    /// Whether it would apply a file of this relative name.
    pub(super) fn applies(self, name: &str) -> bool {
        if self == Self::K0s {
            return name.matches('/').count() == 1 && name.ends_with(".yaml");
        }
        let name = file_name(name).to_lowercase();
        !name.starts_with('.')
            && [".yaml", ".yml", ".json"]
                .iter()
                .any(|ending| name.ends_with(ending))
    }

    pub(super) fn role(self, name: &str, objects: &[ObjectId]) -> Role {
        let top = top(name);
        let is_chart = || objects.iter().any(|id| id.group_kind() == CHART_KIND);
        let is_internal = match self {
            Self::K3s => top == RANCHER || K3S_INTERNAL.contains(&top),
            Self::Rke2 => {
                top == RANCHER
                    || (top == name
                        && RKE2_CHARTS.iter().any(|start| name.starts_with(start))
                        && is_chart())
            }
            Self::K0s => K0S_STACKS.contains(&top),
        };
        match K3S_PACKAGED
            .iter()
            .find(|(entry, _)| self == Self::K3s && *entry == top)
        {
            Some((_, bundle)) => Role::Packaged(bundle),
            None if is_internal => Role::Internal,
            None => Role::Operator,
        }
    }

    /// Whether the distribution can let go of these two files only together.
    pub(super) fn binds(self, one: &str, other: &str) -> bool {
        match self {
            // It lets go of a whole stack at a time.
            Self::K0s => top(one) == top(other),
            // A marker holds every file of its name, in any directory.
            Self::K3s | Self::Rke2 => file_name(one) == file_name(other),
        }
    }

    /// Whether a field manager of this name is one of its controllers.
    pub(super) fn runs(self, manager: &str) -> bool {
        manager.starts_with("deploy@") || manager.starts_with(&self.to_string())
    }

    pub(super) fn next_steps(self, from: &Path, taken: &[&str]) -> Vec<String> {
        let mut steps = Vec::new();
        if self == Self::K0s && !taken.is_empty() {
            let stacks: BTreeSet<_> = taken.iter().map(|name| top(name)).collect();
            let stacks = Vec::from_iter(stacks).join(", ");
            steps.push(format!(
                "k0s has no markers, so move these directories out of {}, each in one piece: {stacks}. Do it at once: \
                 when an object changes in their files, k0s takes it back and resets its edits, \
                 and the move would then delete it unless you import again first.",
                from.display()
            ));
        }
        if self == Self::K3s && taken.contains(&"coredns.yaml") {
            steps.push(
                "Start k3s with `--disable coredns` (in /etc/rancher/k3s/config.yaml: `disable: [coredns]`), \
                 or it goes on writing NodeHosts. That deletes nothing once the import is done."
                    .into(),
            );
        }
        if !taken.is_empty() {
            steps.push(format!(
                "If the cluster has other {self} servers, import on each of them before any of them restarts."
            ));
        }
        steps
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::K3s => "k3s",
            Self::Rke2 => "rke2",
            Self::K0s => "k0s",
        })
    }
}

fn top(name: &str) -> &str {
    name.split_once('/').map_or(name, |(top, _)| top)
}

pub(super) fn file_name(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, last)| last)
}
