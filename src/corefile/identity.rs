//! The keys by which two versions of a server block, directive or option are matched.

use std::collections::BTreeSet;

use super::tree::{Block, Node};

/// One zone that a server block serves, however it was spelled.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub(super) scheme: String,
    pub(super) zone: String,
    pub(super) port: String,
}

impl Address {
    fn parse(text: &str) -> Self {
        let (scheme, rest) = text.split_once("://").unwrap_or(("dns", text));
        let default_port = match scheme {
            "tls" | "quic" => "853",
            "https" | "https3" | "grpc" => "443",
            _ => "53",
        };
        // The colons of an IPv6 range come before its slash.
        let (name, port) = rest
            .rsplit_once(':')
            .filter(|(_, port)| !port.contains('/'))
            .unwrap_or((rest, default_port));
        Self {
            scheme: scheme.into(),
            zone: zone(name),
            port: port.into(),
        }
    }
}

/// A zone in lower case, without its last dot: the root zone is empty.
pub(super) fn zone(name: &str) -> String {
    name.trim_end_matches('.').to_ascii_lowercase()
}

pub(super) fn addresses(server: &Node) -> BTreeSet<Address> {
    server
        .texts()
        .map(|text| Address::parse(text.trim_end_matches(',')))
        .collect()
}

pub(super) fn is_server(node: &Node) -> bool {
    node.body.is_some() && !is_snippet(node)
}

pub(super) fn is_snippet(node: &Node) -> bool {
    node.name().starts_with('(') && node.name().ends_with(')')
}

pub(super) fn serves_root(node: &Node) -> bool {
    is_server(node)
        && addresses(node)
            .iter()
            .any(|address| address.zone.is_empty())
}

/// The index of the block that answers the cluster's queries.
pub(super) fn main_block(file: &Block) -> Option<usize> {
    let has_kubernetes = |node: &Node| {
        node.children()
            .iter()
            .any(|child| child.name() == "kubernetes")
    };
    let servers = file
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, node)| is_server(node));
    servers
        .min_by_key(|(_, node)| (!serves_root(node), !has_kubernetes(node)))
        .map(|(index, _)| index)
}

/// Identifies a node at the top of a file.
pub(super) fn server_key(node: &Node) -> String {
    if node.name() == "import" {
        node.head()
    } else {
        format!("{:?}", addresses(node))
    }
}

/// Identifies a directive in its server block.
pub(super) fn directive_key(node: &Node) -> String {
    match (forwarded_zone(node), node.name()) {
        (Some(zone), _) => format!("forward {zone}"),
        // Each of these is a rule that stands beside others of its name.
        (None, "import" | "rewrite" | "template" | "file") => node.head(),
        (None, name) => name.into(),
    }
}

/// Identifies an option in its directive.
pub(super) fn option_key(node: &Node) -> String {
    // A line of `hosts` is an address with names, and one address may have several lines.
    if node.name().parse::<std::net::IpAddr>().is_ok() {
        node.head()
    } else {
        node.name().into()
    }
}

/// The zone of a `forward`, or of the `proxy` that it replaced.
pub(super) fn forwarded_zone(node: &Node) -> Option<String> {
    matches!(node.name(), "forward" | "proxy").then(|| zone(node.args().next().unwrap_or_default()))
}
