//! The plugins in CoreDNS's own releases.

use semver::Version;

/// Plugins that every release from 1.3 on has, or had until it was retired.
const ORIGINAL: [&str; 35] = [
    "auto",
    "autopath",
    "bind",
    "cache",
    "chaos",
    "debug",
    "dnssec",
    "dnstap",
    "erratic",
    "errors",
    "etcd",
    "federation",
    "file",
    "forward",
    "health",
    "hosts",
    "import",
    "k8s_external",
    "kubernetes",
    "loadbalance",
    "log",
    "loop",
    "metadata",
    "nsid",
    "on",
    "pprof",
    "prometheus",
    "proxy",
    "reload",
    "rewrite",
    "root",
    "route53",
    "secondary",
    "template",
    "tls",
];

/// Later plugins, each with the first minor series that has it.
const ADDED: [(&str, u64); 26] = [
    ("trace", 0),
    ("whoami", 0),
    ("cancel", 5),
    ("grpc", 5),
    ("ready", 5),
    ("any", 5),
    ("acl", 6),
    ("azure", 6),
    ("bufsize", 6),
    ("clouddns", 6),
    ("sign", 6),
    ("transfer", 6),
    ("dns64", 7),
    ("geoip", 8),
    ("header", 8),
    ("local", 8),
    ("minimal", 8),
    ("tsig", 9),
    ("view", 10),
    ("timeouts", 10),
    ("multisocket", 12),
    ("quic", 12),
    ("nomad", 13),
    ("grpc_server", 13),
    ("https", 13),
    ("https3", 13),
];

fn names() -> impl Iterator<Item = &'static str> {
    ORIGINAL.into_iter().chain(ADDED.map(|(name, _)| name))
}

pub(super) fn is_known(name: &str) -> bool {
    names().any(|known| known == name)
}

/// The plugin that an unknown `name` is one slip of the finger away from.
pub(super) fn misspelt(name: &str) -> Option<&'static str> {
    names().find(|known| strsim::osa_distance(known, &name.to_ascii_lowercase()) <= 1).filter(|_| !is_known(name))
}

/// No release before this one has the plugin.
pub(super) fn not_before(name: &str) -> Option<Version> {
    ADDED.iter().find(|(known, _)| *known == name).map(|(_, minor)| Version::new(1, *minor, 0))
}

/// Whether a second use of the plugin in one server block stops CoreDNS.
pub(super) fn is_once_a_block(name: &str, version: &Version) -> bool {
    match name {
        "cache" | "errors" | "hosts" | "kubernetes" | "loop" | "prometheus" | "ready" => true,
        "forward" => *version < Version::new(1, 9, 4),
        _ => false,
    }
}
