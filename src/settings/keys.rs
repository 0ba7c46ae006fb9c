//! Every setting: its name, and how its value is read. Files, variables and flags all go through [`KEYS`].

use std::path::{Path, PathBuf};

use serde_yaml::Value;

use super::types::{Automation, DnsProvider, Settings};
use super::values::{self, Parsed, addresses, choice, extend, list, one};

/// One value, with the directory that a relative path in it starts from.
pub(super) struct Given<'a> {
    pub(super) value: &'a Value,
    pub(super) base: &'a Path,
}

type Setter = fn(&mut Settings, &Given) -> Parsed<()>;

const AUTOMATION: &[(&str, Automation)] =
    &[("auto", Automation::Auto), ("manual", Automation::Manual)];

const PROVIDERS: &[(&str, DnsProvider)] = &[
    ("coredns", DnsProvider::CoreDns),
    ("kube-dns", DnsProvider::KubeDns),
    ("none", DnsProvider::None),
];

pub(super) const SECTIONS: [&str; 4] = ["dns", "metrics", "releases", "sops"];

/// RKE's and kube-dns's spellings, with ours.
pub(super) const ALIASES: [(&str, &str); 4] = [
    ("dns.upstreamnameservers", "dns.upstreams"),
    ("dns.upstreamNameservers", "dns.upstreams"),
    ("dns.stubdomains", "dns.stubDomains"),
    ("dns.reversecidrs", "dns.reverseCIDRs"),
];

/// Name in a file, name after `MANIFESTD_`, and setter.
#[rustfmt::skip]
pub(super) const KEYS: &[(&str, &str, Setter)] = &[
    ("dir", "DIR", |s, given| set(&mut s.dir, given.path())),
    ("baseDirs", "BASE_DIRS", |s, given| set(&mut s.base_dirs, list(given.value, |word| given.resolve(word)))),
    ("stateDir", "STATE_DIR", |s, given| set(&mut s.state_dir, given.path())),
    ("kubeconfig", "KUBECONFIG", |s, given| set(&mut s.kubeconfigs, given.path().map(|path| vec![path]))),
    ("nodeName", "NODE_NAME", |s, given| set(&mut s.node_name, one(given.value, values::node_name))),
    ("bundleDir", "BUNDLE_DIR", |s, given| set(&mut s.bundle_dir, given.path())),
    ("enable", "ENABLE", |s, given| move_names(given.value, &mut s.disable, &mut s.enable)),
    ("disable", "DISABLE", |s, given| move_names(given.value, &mut s.enable, &mut s.disable)),
    ("upgrades", "UPGRADES", |s, given| set(&mut s.upgrades, choice(given.value, AUTOMATION))),
    ("rollback", "ROLLBACK", |s, given| set(&mut s.rollback, choice(given.value, AUTOMATION))),
    ("rolloutTimeout", "ROLLOUT_TIMEOUT", |s, given| set(&mut s.rollout_timeout, one(given.value, values::interval))),
    ("pruneAfter", "PRUNE_AFTER", |s, given| set(&mut s.prune_after, one(given.value, values::duration))),
    ("recreateAfter", "RECREATE_AFTER", |s, given| set(&mut s.recreate_after, one(given.value, duration_or_never))),
    ("resync", "RESYNC", |s, given| set(&mut s.resync, one(given.value, values::interval))),
    ("registry", "REGISTRY", |s, given| set(&mut s.registry, one(given.value, values::registry))),
    ("images", "IMAGES", |s, given| extend(&mut s.images, given.value, values::name, |v| one(v, values::image))),
    ("vars", "VARS", |s, given| extend(&mut s.vars, given.value, values::name, values::text)),
    ("strictVars", "STRICT_VARS", |s, given| set(&mut s.strict_vars, one(given.value, values::switch))),
    ("restartOnChange", "RESTART_ON_CHANGE", |s, given| set(&mut s.restart_on_change, one(given.value, values::switch))),
    ("sops.ageKeyFile", "SOPS_AGE_KEY_FILE", |s, given| set(&mut s.sops_age_key_file, given.path())),
    ("metrics.listen", "METRICS_LISTEN", |s, given| set(&mut s.metrics_listen, one(given.value, values::listen_address))),
    ("releases.trustedKeys", "RELEASES_TRUSTED_KEYS", |s, given| {
        set(&mut s.releases.trusted_keys, list(given.value, values::public_key))
    }),
    ("releases.only", "RELEASES_ONLY", |s, given| set(&mut s.releases.only, one(given.value, values::switch))),
    ("dns.provider", "DNS_PROVIDER", |s, given| set(&mut s.dns.provider, choice(given.value, PROVIDERS))),
    ("dns.domain", "DNS_DOMAIN", |s, given| set(&mut s.dns.domain, one(given.value, values::domain))),
    ("dns.clusterIP", "DNS_CLUSTER_IP", |s, given| set(&mut s.dns.cluster_ip, one(given.value, values::ip))),
    ("dns.upstreams", "DNS_UPSTREAMS", |s, given| set(&mut s.dns.upstreams, list(given.value, values::name_server))),
    ("dns.stubDomains", "DNS_STUB_DOMAINS", |s, given| {
        extend(&mut s.dns.stub_domains, given.value, values::domain, |v| addresses(v, values::name_server))
    }),
    ("dns.reverseCIDRs", "DNS_REVERSE_CIDRS", |s, given| set(&mut s.dns.reverse_cidrs, list(given.value, values::cidr))),
    ("dns.hosts", "DNS_HOSTS", |s, given| {
        extend(&mut s.dns.hosts, given.value, values::domain, |v| addresses(v, values::ip))
    }),
    ("dns.nodeLocal", "DNS_NODE_LOCAL", |s, given| set(&mut s.dns.node_local, one(given.value, values::switch))),
    ("dns.autoscaler", "DNS_AUTOSCALER", |s, given| set(&mut s.dns.autoscaler, one(given.value, values::switch))),
];

impl Given<'_> {
    fn path(&self) -> Parsed<PathBuf> {
        one(self.value, |word| self.resolve(word))
    }

    /// Absolute, so that a command and the daemon agree on it wherever each was started.
    fn resolve(&self, word: &str) -> Parsed<PathBuf> {
        if word.starts_with("~/") {
            return Err(format!(
                "\"~\" in {word:?} is not expanded; write the whole path"
            ));
        }
        let path = std::path::absolute(self.base.join(word))
            .map_err(|error| format!("{word:?}: {error}"))?;
        Ok(path.components().collect())
    }
}

fn set<T>(field: &mut T, value: Parsed<impl Into<T>>) -> Parsed<()> {
    *field = value?.into();
    Ok(())
}

/// `enable` and `disable` add up, and the last layer that names an addon decides.
fn move_names(value: &Value, from: &mut Vec<String>, to: &mut Vec<String>) -> Parsed<()> {
    let names = list(value, values::name)?;
    from.retain(|name| !names.contains(name));
    to.extend(names);
    to.sort();
    to.dedup();
    Ok(())
}

fn duration_or_never(word: &str) -> Parsed<Option<std::time::Duration>> {
    if word.eq_ignore_ascii_case("never") {
        return Ok(None);
    }
    values::duration(word)
        .map(Some)
        .map_err(|message| format!("{message}, nor \"never\""))
}
