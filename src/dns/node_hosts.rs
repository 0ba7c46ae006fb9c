//! The key `NodeHosts`: a line for each address of each Node, among lines that people added.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::object::{Digest, Hash};

pub(crate) const KEY: &str = "NodeHosts";

/// Digests of the lines that we wrote. It tells the line of a Node that has left from a person's.
pub(crate) const ANNOTATION: &str = "manifestd.io/node-hosts";

/// One line of a hosts file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Entry {
    address: IpAddr,
    /// For a Node these are its name, and then its host name if that differs, as k3s writes them.
    names: Vec<String>,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split('#').next()?.split_whitespace();
        Some(Self {
            address: words.next()?.parse().ok()?,
            names: words.map(str::to_owned).collect(),
        })
    }

    /// Whether this line gives the address of the Node's entry to the Node's name.
    fn covers(&self, node: &Self) -> bool {
        let has_name = |name| self.names.contains(name);
        self.address == node.address && node.names.first().is_some_and(has_name)
    }

    fn digest(&self) -> Digest {
        Hash::of(self.to_string().as_bytes()).short()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.address, self.names.join(" "))
    }
}

/// A line for the Node's first address of each family, which is an internal one if there is one.
pub(crate) fn entries(node: &Value) -> Vec<Entry> {
    let Some(name) = node["metadata"]["name"].as_str() else {
        return Vec::new();
    };
    let of_type = |kind: &'static str| {
        let addresses = node["status"]["addresses"].as_array().into_iter().flatten();
        addresses
            .filter(move |item| item["type"] == kind)
            .filter_map(|item| item["address"].as_str())
    };
    let mut names = vec![name.to_owned()];
    if let Some(host_name) = of_type("Hostname").next()
        && is_host_name(host_name)
        && !host_name.eq_ignore_ascii_case(name)
    {
        names.push(host_name.to_owned());
    }
    let addresses: Vec<IpAddr> = of_type("InternalIP")
        .chain(of_type("ExternalIP"))
        .filter_map(|address| address.parse().ok())
        .collect();
    let ipv4 = addresses.iter().find(|address| address.is_ipv4());
    let ipv6 = addresses.iter().find(|address| address.is_ipv6());
    let entry = |address: &IpAddr| Entry {
        address: *address,
        names: names.clone(),
    };
    ipv4.into_iter().chain(ipv6).map(entry).collect()
}

/// The API server does not check a Node's host name, and it must stay one word of one line.
fn is_host_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    !text.is_empty() && text.chars().all(is_allowed)
}

/// What to apply to the live `config_map` so that it lists `nodes`; `None` if nothing is to be written.
pub(crate) fn update(config_map: &Value, nodes: &BTreeSet<Entry>) -> Option<Value> {
    let text = config_map["data"][KEY].as_str().unwrap_or_default();
    let metadata = &config_map["metadata"];
    let written = metadata["annotations"][ANNOTATION].as_str().map(decode);
    let wanted: BTreeSet<_> = nodes.iter().map(Entry::digest).collect();
    // k3s has rewritten what we wrote for these same Nodes. To answer would start a fight.
    if written.as_ref() == Some(&wanted) && is_written_by_k3s(config_map) {
        return None;
    }

    let (our_lines, their_lines): (Vec<_>, Vec<_>) = text
        .lines()
        .partition(|line| is_ours(line, nodes, written.as_ref()));
    let theirs: Vec<_> = their_lines
        .iter()
        .copied()
        .filter_map(Entry::parse)
        .collect();
    let present: BTreeSet<_> = our_lines.into_iter().filter_map(Entry::parse).collect();
    let needed: Vec<_> = nodes
        .iter()
        .filter(|node| !theirs.iter().any(|line| line.covers(node)))
        .collect();
    let lines_are_current =
        present.is_subset(nodes) && needed.iter().all(|node| present.contains(node));
    if lines_are_current && (written.unwrap_or_default() == wanted || is_written_by_k3s(config_map))
    {
        return None;
    }

    let mut lines: Vec<_> = needed.iter().map(|node| format!("{node}\n")).collect();
    lines.sort();
    lines.extend(their_lines.iter().map(|line| format!("{line}\n")));
    let digests: Vec<u8> = wanted.into_iter().flat_map(Digest::to_bytes).collect();
    Some(json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {
            "name": metadata["name"], "namespace": metadata["namespace"],
            "uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"],
            "annotations": {ANNOTATION: BASE64_STANDARD.encode(digests)},
        },
        "data": {KEY: lines.concat()},
    }))
}

/// Whether a line stands for a Node, and so is ours to replace. A line with a comment is a person's.
fn is_ours(line: &str, nodes: &BTreeSet<Entry>, written: Option<&BTreeSet<Digest>>) -> bool {
    if line.contains('#') {
        return false;
    }
    let Some(entry) = Entry::parse(line) else {
        return false;
    };
    match written {
        Some(written) => written.contains(&entry.digest()) || nodes.contains(&entry),
        // Before our first write, the lines for the Nodes are those of the deployer before us.
        None => {
            !entry.names.is_empty()
                && nodes
                    .iter()
                    .any(|node| node.names.starts_with(&entry.names))
        }
    }
}

fn decode(annotation: &str) -> BTreeSet<Digest> {
    BASE64_STANDARD
        .decode(annotation)
        .unwrap_or_default()
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(Digest::from_bytes)
        .collect()
}

fn is_written_by_k3s(config_map: &Value) -> bool {
    config_map["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|entry| {
            let is_k3s = entry["manager"]
                .as_str()
                .is_some_and(|name| name.starts_with("k3s") || name.starts_with("deploy@"));
            is_k3s && !entry["fieldsV1"]["f:data"][format!("f:{KEY}")].is_null()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(lines: &str) -> BTreeSet<Entry> {
        lines.lines().filter_map(Entry::parse).collect()
    }

    #[test]
    fn lines_follow_the_nodes_and_other_lines_stay() {
        let first = update(
            &json!({"data": {KEY: "# nas\n192.0.2.9 nas"}}),
            &nodes("10.0.0.2 b\n10.0.0.1 a\nfd00::1 a"),
        )
        .unwrap();
        assert_eq!(
            first["data"][KEY],
            "10.0.0.1 a\n10.0.0.2 b\nfd00::1 a\n# nas\n192.0.2.9 nas\n"
        );
        let second = update(&first, &nodes("10.0.0.7 a")).unwrap();
        assert_eq!(second["data"][KEY], "10.0.0.7 a\n# nas\n192.0.2.9 nas\n");
        assert_eq!(update(&second, &nodes("10.0.0.7 a")), None);
    }

    fn lines_of_node_a(host_name: &str) -> BTreeSet<Entry> {
        let addresses = json!([
            {"type": "InternalIP", "address": "10.0.0.1"},
            {"type": "Hostname", "address": host_name},
        ]);
        let node = json!({"metadata": {"name": "a"}, "status": {"addresses": addresses}});
        entries(&node).into_iter().collect()
    }

    #[test]
    fn a_host_name_is_listed_if_it_is_another_name() {
        assert_eq!(lines_of_node_a("edge-1"), nodes("10.0.0.1 a edge-1"));
        for host_name in ["a", "A", "", "x\n192.0.2.1 y"] {
            assert_eq!(lines_of_node_a(host_name), nodes("10.0.0.1 a"));
        }
    }

    #[test]
    fn a_line_with_a_host_name_follows_its_node() {
        let from_k3s = json!({"data": {KEY: "10.0.0.9 a edge-1\n"}});
        let without_host_name = update(&json!({}), &nodes("10.0.0.1 a")).unwrap();
        for before in [from_k3s, without_host_name] {
            let after = update(&before, &lines_of_node_a("edge-1")).unwrap();
            assert_eq!(after["data"][KEY], "10.0.0.1 a edge-1\n");
            assert_eq!(update(&after, &lines_of_node_a("edge-1")), None);
            assert_eq!(update(&after, &nodes("")).unwrap()["data"][KEY], "");
        }
    }

    #[test]
    fn a_persons_alias_for_a_node_stays() {
        let before = json!({"data": {KEY: "10.0.0.1 a printer\n"}});
        let after = update(&before, &lines_of_node_a("edge-1")).unwrap();
        assert_eq!(after["data"][KEY], "10.0.0.1 a printer\n");
    }

    #[test]
    fn no_nodes_need_no_key() {
        assert_eq!(update(&json!({"data": {}}), &BTreeSet::new()), None);
    }

    #[test]
    fn k3s_is_answered_only_when_the_nodes_change() {
        let mut config_map = update(&json!({}), &nodes("10.0.0.1 a\nfd00::1 a")).unwrap();
        config_map["data"][KEY] = "10.0.0.1 a\n".into();
        config_map["metadata"]["managedFields"] =
            json!([{"manager": "k3s", "fieldsV1": {"f:data": {"f:NodeHosts": {}}}}]);
        assert_eq!(update(&config_map, &nodes("10.0.0.1 a\nfd00::1 a")), None);
        assert_eq!(update(&config_map, &nodes("10.0.0.1 a")), None);
        assert_eq!(
            update(&config_map, &nodes("10.0.0.2 a")).unwrap()["data"][KEY],
            "10.0.0.2 a\n"
        );
    }
}
