//! The settings as typed values, with their defaults.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Settings {
    pub(crate) dir: PathBuf,
    pub(crate) base_dirs: Vec<PathBuf>,
    pub(crate) state_dir: PathBuf,
    /// The kubeconfigs to try, in order. The first that exists is used.
    pub(crate) kubeconfigs: Vec<PathBuf>,
    pub(crate) node_name: String,
    pub(crate) bundle_dir: Option<PathBuf>,
    pub(crate) enable: Vec<String>,
    pub(crate) disable: Vec<String>,
    pub(crate) upgrades: Automation,
    pub(crate) rollback: Automation,
    pub(crate) rollout_timeout: Duration,
    pub(crate) prune_after: Duration,
    /// `None` is `never`.
    pub(crate) recreate_after: Option<Duration>,
    pub(crate) resync: Duration,
    pub(crate) registry: Option<String>,
    pub(crate) images: BTreeMap<String, String>,
    pub(crate) vars: BTreeMap<String, String>,
    /// Whether a `%{NAME}%` that `vars` lacks fails its addon. Otherwise it is a warning.
    pub(crate) strict_vars: bool,
    /// Whether workloads roll when manifestd changes a ConfigMap or Secret that they use.
    pub(crate) restart_on_change: bool,
    pub(crate) sops_age_key_file: Option<PathBuf>,
    pub(crate) metrics_listen: Option<SocketAddr>,
    pub(crate) releases: Releases,
    pub(crate) dns: Dns,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Releases {
    /// minisign's public keys. With any, a release needs a signature from one of them.
    pub(crate) trusted_keys: Vec<String>,
    /// In `dir`, only releases and markers count.
    pub(crate) only: bool,
    /// The file of `--release`, which a command reads as if it had been dropped in.
    pub(crate) previewed: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Automation {
    Auto,
    Manual,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Dns {
    pub(crate) provider: DnsProvider,
    pub(crate) domain: String,
    pub(crate) cluster_ip: Option<IpAddr>,
    /// Each is `IP` or `IP:PORT` (`[IPv6]:PORT`), checked when the settings are read.
    pub(crate) upstreams: Vec<String>,
    pub(crate) stub_domains: BTreeMap<String, Vec<String>>,
    pub(crate) reverse_cidrs: Vec<ipnet::IpNet>,
    /// Addresses by host name.
    pub(crate) hosts: BTreeMap<String, Vec<IpAddr>>,
    pub(crate) node_local: bool,
    pub(crate) autoscaler: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum DnsProvider {
    CoreDns,
    KubeDns,
    None,
}

impl Settings {
    /// The directories of manifests, lowest first.
    pub(crate) fn roots(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        self.base_dirs.iter().chain([&self.dir])
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dir: "/var/lib/manifests".into(),
            base_dirs: vec!["/usr/lib/manifests".into(), "/etc/manifests".into()],
            state_dir: "/var/lib/manifestd".into(),
            kubeconfigs: Vec::new(),
            node_name: String::new(),
            bundle_dir: None,
            enable: Vec::new(),
            disable: Vec::new(),
            upgrades: Automation::Auto,
            rollback: Automation::Manual,
            rollout_timeout: Duration::from_secs(600),
            prune_after: Duration::from_secs(30),
            recreate_after: Some(Duration::from_secs(30)),
            resync: Duration::from_secs(300),
            registry: None,
            images: BTreeMap::new(),
            vars: BTreeMap::new(),
            strict_vars: false,
            restart_on_change: false,
            sops_age_key_file: None,
            metrics_listen: None,
            releases: Releases::default(),
            dns: Dns::default(),
        }
    }
}

impl Default for Dns {
    fn default() -> Self {
        Self {
            provider: DnsProvider::CoreDns,
            domain: "cluster.local".into(),
            cluster_ip: None,
            upstreams: Vec::new(),
            stub_domains: BTreeMap::new(),
            reverse_cidrs: Vec::new(),
            hosts: BTreeMap::new(),
            node_local: false,
            autoscaler: false,
        }
    }
}
