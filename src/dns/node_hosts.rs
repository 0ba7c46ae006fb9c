//! The key `NodeHosts`: a line for each address of each Node, among lines that people added.

use std::collections::BTreeSet;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::object::{Digest, Hash};

pub(crate) const KEY: &str = "NodeHosts";

/// Digests of the lines that we wrote. It tells the line of a Node that has left from a person's.
pub(crate) const ANNOTATION: &str = "manifestd.io/node-hosts";

/// A Node's name and one of its addresses.
pub(crate) type Entry = (String, IpAddr);

/// The first address of each family: an internal one if there is one.
pub(crate) fn entries(node: &Value) -> Vec<Entry> {
    let of_type = |kind: &'static str| {
        let addresses = node["status"]["addresses"].as_array().into_iter().flatten();
        addresses
            .filter(move |item| item["type"] == kind)
            .filter_map(|item| item["address"].as_str()?.parse::<IpAddr>().ok())
    };
    let first = |ipv4: bool| {
        of_type("InternalIP")
            .chain(of_type("ExternalIP"))
            .find(|address| address.is_ipv4() == ipv4)
    };
    let Some(name) = node["metadata"]["name"].as_str() else {
        return Vec::new();
    };
    [true, false]
        .into_iter()
        .filter_map(first)
        .map(|address| (name.to_owned(), address))
        .collect()
}

/// What to apply to the live `config_map` so that it lists `nodes`; `None` if nothing is to be written.
pub(crate) fn update(config_map: &Value, nodes: &BTreeSet<Entry>) -> Option<Value> {
    let text = config_map["data"][KEY].as_str().unwrap_or_default();
    let metadata = &config_map["metadata"];
    let written = metadata["annotations"][ANNOTATION].as_str().map(decode);
    let wanted: BTreeSet<_> = nodes.iter().map(digest).collect();
    // k3s has rewritten what we wrote for these same Nodes. To answer would start a fight.
    if written.as_ref() == Some(&wanted) && is_written_by_k3s(config_map) {
        return None;
    }

    let is_ours = |line: &str| match (listed(line).as_slice(), &written) {
        _ if line.contains('#') => false,
        ([entry], Some(written)) => written.contains(&digest(entry)) || nodes.contains(entry),
        ([(name, _)], None) => nodes.iter().any(|(node, _)| node == name),
        _ => false,
    };
    let theirs: Vec<_> = text.lines().filter(|line| !is_ours(line)).collect();
    let covered: BTreeSet<_> = theirs.iter().flat_map(|line| listed(line)).collect();
    let present: BTreeSet<_> = text.lines().flat_map(listed).collect();
    if present == nodes | &covered
        && (written.unwrap_or_default() == wanted || is_written_by_k3s(config_map))
    {
        return None;
    }

    let mut ours: Vec<_> = nodes
        .difference(&covered)
        .map(|(name, address)| format!("{address} {name}\n"))
        .collect();
    ours.sort();
    let text: String = ours
        .into_iter()
        .chain(theirs.iter().map(|line| format!("{line}\n")))
        .collect();
    let digests: Vec<u8> = wanted.into_iter().flat_map(Digest::to_bytes).collect();
    Some(json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {
            "name": metadata["name"], "namespace": metadata["namespace"],
            "uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"],
            "annotations": {ANNOTATION: BASE64_STANDARD.encode(digests)},
        },
        "data": {KEY: text},
    }))
}

/// What one line of a hosts file says.
fn listed(line: &str) -> Vec<Entry> {
    let mut words = line
        .split('#')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    let Some(address) = words.next().and_then(|word| word.parse().ok()) else {
        return Vec::new();
    };
    words.map(|name| (name.to_owned(), address)).collect()
}

fn digest((name, address): &Entry) -> Digest {
    Hash::of(format!("{address} {name}").as_bytes()).short()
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
        lines.lines().flat_map(listed).collect()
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
