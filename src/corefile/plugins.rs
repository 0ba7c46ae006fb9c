//! The plugins in CoreDNS's own releases.

use semver::Version;

/// Plugins by the first minor series that has them. Those up to 1.3 are together, retired ones among them.
const SERIES: [(u64, &str); 11] = [
    (
        0,
        "auto autopath bind cache chaos debug dnssec dnstap erratic errors etcd federation file forward health hosts",
    ),
    (
        0,
        "import k8s_external kubernetes loadbalance log loop metadata nsid on pprof prometheus proxy reload",
    ),
    (
        0,
        "rewrite root route53 secondary template tls trace whoami",
    ),
    (5, "any cancel grpc ready"),
    (6, "acl azure bufsize clouddns sign transfer"),
    (7, "dns64"),
    (8, "geoip header local minimal"),
    (9, "tsig"),
    (10, "timeouts view"),
    (12, "multisocket quic"),
    (
        13,
        "dnslkg grpc_server https https3 nomad proxyproto shed siit",
    ),
];

/// The first series that may have plugins beyond [`SERIES`].
pub(super) const UNCHARTED: Version = Version::new(1, 15, 0);

fn names() -> impl Iterator<Item = &'static str> {
    SERIES.into_iter().flat_map(|(_, names)| names.split(' '))
}

pub(super) fn is_known(name: &str) -> bool {
    names().any(|known| known == name)
}

/// The plugin that an unknown `name` is one slip of the finger away from.
pub(super) fn misspelt(name: &str) -> Option<&'static str> {
    crate::suggest::within(1, name, names()).filter(|_| !is_known(name))
}

/// No release before this one has the plugin.
pub(super) fn not_before(name: &str) -> Option<Version> {
    SERIES
        .iter()
        .find(|(_, names)| names.split(' ').any(|known| known == name))
        .map(|(minor, _)| Version::new(1, *minor, 0))
}

/// The same for the options that the usual Corefiles have gained.
pub(super) fn option_not_before(plugin: &str, option: &str) -> Option<Version> {
    let minor = match (plugin, option) {
        ("forward", "max_concurrent") | ("cache", "serve_stale") => 6,
        ("cache", "disable") => 9,
        ("cache", "keepttl") => 10,
        _ => return None,
    };
    Some(Version::new(1, minor, 0))
}

/// Whether a second use of the plugin in one server block stops CoreDNS.
pub(super) fn is_once_a_block(name: &str, version: &Version) -> bool {
    match name {
        "cache" | "errors" | "hosts" | "kubernetes" | "loop" | "prometheus" | "ready" => true,
        "forward" => *version < Version::new(1, 9, 4),
        _ => false,
    }
}
