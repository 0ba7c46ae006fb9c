//! The plugins in CoreDNS's own releases.

use semver::Version;

/// The plugins of CoreDNS 1.3 and earlier, retired ones among them.
#[rustfmt::skip]
const EARLY: &[&str] = &[
    "auto", "autopath", "bind", "cache", "chaos", "debug", "dnssec", "dnstap", "erratic", "errors",
    "etcd", "federation", "file", "forward", "health", "hosts", "import", "k8s_external",
    "kubernetes", "loadbalance", "log", "loop", "metadata", "nsid", "on", "pprof", "prometheus",
    "proxy", "reload", "rewrite", "root", "route53", "secondary", "template", "tls", "trace",
    "whoami",
];

/// Each later plugin, with the first release whose `plugin.cfg` lists it.
static LATER: [(&str, Version); 26] = [
    ("cancel", Version::new(1, 5, 0)),
    ("grpc", Version::new(1, 5, 0)),
    ("ready", Version::new(1, 5, 0)),
    ("any", Version::new(1, 5, 1)),
    ("azure", Version::new(1, 6, 2)),
    ("clouddns", Version::new(1, 6, 3)),
    ("sign", Version::new(1, 6, 3)),
    ("acl", Version::new(1, 6, 4)),
    ("transfer", Version::new(1, 6, 5)),
    ("bufsize", Version::new(1, 6, 6)),
    ("dns64", Version::new(1, 7, 0)),
    ("local", Version::new(1, 8, 1)),
    ("minimal", Version::new(1, 8, 4)),
    ("geoip", Version::new(1, 8, 5)),
    ("header", Version::new(1, 8, 5)),
    ("tsig", Version::new(1, 9, 4)),
    ("view", Version::new(1, 10, 0)),
    ("timeouts", Version::new(1, 10, 1)),
    ("multisocket", Version::new(1, 12, 0)),
    ("quic", Version::new(1, 12, 2)),
    ("nomad", Version::new(1, 13, 0)),
    ("grpc_server", Version::new(1, 14, 0)),
    ("https", Version::new(1, 14, 0)),
    ("https3", Version::new(1, 14, 0)),
    ("proxyproto", Version::new(1, 14, 3)),
    ("shed", Version::new(1, 14, 7)),
];

/// A later release may have plugins that are not listed here.
pub(super) const NEWEST_KNOWN: Version = Version::new(1, 14, 7);

/// The first release whose `forward` takes a host name as an upstream.
pub(super) const FORWARDS_TO_NAMES: Version = Version::new(1, 14, 4);

fn names() -> impl Iterator<Item = &'static str> {
    let later = LATER.iter().map(|(name, _)| *name);
    EARLY.iter().copied().chain(later)
}

pub(super) fn is_known(name: &str) -> bool {
    names().any(|known| known == name)
}

/// The plugin that an unknown `name` is one slip of the finger away from.
pub(super) fn misspelt(name: &str) -> Option<&'static str> {
    if is_known(name) {
        return None;
    }
    crate::suggest::within(1, name, names())
}

/// The first release that has the plugin, unless it is an early or an unknown one.
pub(super) fn first_release(name: &str) -> Option<&'static Version> {
    let (_, release) = LATER.iter().find(|(known, _)| *known == name)?;
    Some(release)
}

/// The first release that has an option, for those that the usual Corefiles have gained.
pub(super) fn first_release_of_option(plugin: &str, option: &str) -> Option<Version> {
    match (plugin, option) {
        ("cache", "serve_stale") => Some(Version::new(1, 6, 6)),
        ("forward", "max_concurrent") => Some(Version::new(1, 6, 8)),
        ("cache", "disable") => Some(Version::new(1, 9, 4)),
        ("cache", "keepttl") => Some(Version::new(1, 10, 1)),
        _ => None,
    }
}

/// Whether a second use of the plugin in one server block stops CoreDNS.
pub(super) fn is_once_a_block(name: &str, version: &Version) -> bool {
    match name {
        "cache" | "errors" | "hosts" | "kubernetes" | "loop" | "prometheus" | "ready" => true,
        "forward" => *version < Version::new(1, 9, 4),
        _ => false,
    }
}
