//! A file means to us what it means to kubectl, which these tests ask.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::generator;
use crate::support::fixtures::deployment;
use crate::support::{Node, corpus};

/// What kubectl accepts and we refuse, as `docs/directory.md` lists it.
const KNOWN_REFUSALS: [&str; 3] = [
    "is ambiguous",
    "not base64 of UTF-8 text",
    "may contain only spaces",
];

type Objects = BTreeMap<String, Value>;

fn object(name: &str, spec: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: T\nmetadata:\n  name: {name}\nspec:{spec}")
}

/// By kind, namespace and name, with nothing of their metadata. A null field is no field, and past 63 bits all numbers are floats.
fn by_name(objects: impl IntoIterator<Item = Value>) -> Objects {
    fn normalise(value: &mut Value) {
        match value {
            Value::Object(map) => {
                map.retain(|_, child| !child.is_null());
                map.values_mut().for_each(normalise);
            }
            Value::Number(number) if !number.is_i64() => *value = json!(number.as_f64()),
            Value::Array(items) => items.iter_mut().for_each(normalise),
            _ => {}
        }
    }
    let entry = |mut object: Value| {
        let metadata = object["metadata"].take();
        let namespace = metadata["namespace"]
            .as_str()
            .filter(|namespace| *namespace != "default")
            .unwrap_or_default();
        object["status"] = Value::Null;
        normalise(&mut object);
        let [kind, name] =
            [&object["kind"], &metadata["name"]].map(|field| field.as_str().unwrap());
        (format!("{kind}/{namespace}/{name}"), object)
    };
    objects.into_iter().map(entry).collect()
}

/// The objects of those files that kubectl can read.
fn kubectl_reads(node: &Node, path: &Path) -> Objects {
    let output = node.try_kubectl(&format!(
        "annotate --local -R -f {} read=yes -o json",
        path.display()
    ));
    assert!(!output.stdout.is_empty(), "{}", output.stderr);
    by_name(
        serde_json::Deserializer::from_str(&output.stdout)
            .into_iter()
            .map(Result::unwrap),
    )
}

/// And what we say of the other files.
fn we_read(node: &Node) -> (Objects, String) {
    let output = node.run("render -o json");
    (
        by_name(output.json()["items"].as_array().unwrap().clone()),
        output.stderr,
    )
}

#[track_caller]
fn assert_printed_yaml_reads_back(node: &Node, ours: &Objects) {
    node.put(&node.path("printed.yaml"), node.run("render").stdout);
    let again = kubectl_reads(node, &node.path("printed.yaml"));
    for (name, object) in ours {
        assert_eq!(again.get(name), Some(object), "{name}");
    }
}

/// `YAML_CASES=20000` looks further.
#[test]
fn generated_yaml_means_the_same_and_prints_back_the_same() {
    let count = std::env::var("YAML_CASES").map_or(3000, |count| count.parse().unwrap());
    let kinds = [
        generator::scalars,
        generator::scalars,
        generator::scalars,
        generator::block_strings,
        generator::anchors_and_merges,
    ];
    let specs: Vec<_> = (0..count)
        .map(|seed| kinds[seed % kinds.len()](&mut fastrand::Rng::with_seed(seed as u64)))
        .collect();
    let node = Node::new();
    for (seed, spec) in specs.iter().enumerate() {
        node.write(
            &format!("case-{seed}.yaml"),
            object(&format!("c{seed}"), spec),
        );
    }
    let theirs = kubectl_reads(&node, &node.dir());
    let (ours, refusals) = we_read(&node);
    assert!(
        theirs.len() > count / 2,
        "kubectl read only {}",
        theirs.len()
    );

    let differences = specs.iter().enumerate().filter_map(|(seed, spec)| {
        let expected = theirs.get(&format!("T//c{seed}"))?;
        let file = format!("case-{seed}.yaml:");
        let found = match ours.get(&format!("T//c{seed}")) {
            Some(found) => Some(found).filter(|found| *found != expected)?["spec"].to_string(),
            None => refusals
                .lines()
                .find(|line| line.contains(&file))
                .unwrap()
                .into(),
        };
        let known = KNOWN_REFUSALS.iter().any(|cause| found.contains(cause));
        (!known).then(|| {
            format!(
                "{spec:?}\n    kubectl: {}\n    we: {found}",
                expected["spec"]
            )
        })
    });
    let differences: Vec<_> = differences.collect();
    assert!(
        differences.is_empty(),
        "{} differences:\n{}",
        differences.len(),
        differences.join("\n")
    );
    assert!(
        ours.len() > theirs.len() * 9 / 10,
        "only {} of {} were read",
        ours.len(),
        theirs.len()
    );
    assert_printed_yaml_reads_back(&node, &ours);
}

#[test]
fn files_as_they_are_really_saved_mean_the_same() {
    let text = |name: &str| object(name, "\n  script: |\n    café\n    two\n  mode: 0644\n");
    let json = |name: &str| json!({"apiVersion": "example.com/v1", "kind": "T", "metadata": {"name": name}, "spec": [1.0]});
    let list = |items: Value| json!({"apiVersion": "v1", "kind": "List", "items": items});
    let utf16 = |name: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{}", text(name).replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let files = [
        (text("crlf-1") + "---\n" + &text("crlf-2")).replace('\n', "\r\n"),
        format!("\u{feff}---\n{}", text("bom")),
        format!("---\n---\n# nothing\n--- # note\n{}...\n---#note\n{}---\n", text("empty-1"), text("empty-2")),
        format!(
            "---\n# Source: chart/templates/off.yaml\n\n\n---\n# Source: chart/templates/on.yaml\n{}",
            text("helm")
        ),
        format!("{}{:#}\n{}", json("json-1"), json("json-2"), json("json-3")),
        format!("{}\n---\n{}", json("mixed-1"), text("mixed-2")),
        "{apiVersion: example.com/v1, kind: T, metadata: {name: flow}, spec: [yes,],}".into(),
        format!("{}{}", list(json!([json("item-1"), json("item-2")])), list(json!([]))),
        json!({"apiVersion": "example.com/v1", "kind": "TList", "items": [{"metadata": {"name": "kindless"}}]})
            .to_string(),
        text("no-final-break").trim_end().into(),
    ];
    let node = Node::new();
    let encoded = [
        utf16("little", u16::to_le_bytes),
        utf16("big", u16::to_be_bytes),
    ];
    for (index, bytes) in files
        .into_iter()
        .map(String::into_bytes)
        .chain(encoded)
        .enumerate()
    {
        node.write(&format!("{index}.yaml"), bytes);
    }
    let (ours, refusals) = we_read(&node);
    assert_eq!((ours.len(), refusals.as_str()), (18, ""));
    assert_eq!(ours, kubectl_reads(&node, &node.dir()));

    // kubectl opens one level only.
    node.write(
        "nested.json",
        list(json!([list(json!([json("nested")]))])).to_string(),
    );
    assert!(we_read(&node).0.contains_key("T//nested"));
}

#[test]
fn the_output_of_kubectl_get_applies_and_settles() {
    let node = Node::new();
    node.kubectl_with("apply -f -", deployment("web", "web:1").to_string());
    node.kubectl("create configmap exported --from-literal on=yes --from-literal mode=0644");
    node.write(
        "export.yaml",
        node.kubectl("get deploy/web cm/exported -o yaml --show-managed-fields"),
    );
    node.delete("deploy/web");
    node.delete("cm/exported");

    node.apply();
    assert_eq!(
        node.field("cm/exported", "/data"),
        json!({"on": "yes", "mode": "0644"})
    );
    assert_eq!(node.container("deploy/web", "web")["image"], "web:1");
    node.assert_settled();
}

#[test]
#[ignore = "needs TEST_CORPUS"]
fn corpus_means_the_same_and_prints_back_the_same() {
    let node = Node::new();
    node.set("dir", corpus("bundles"));
    let without_secrets = |objects: Objects| {
        objects
            .into_values()
            .filter(|object| object["kind"] != "Secret")
            .collect::<Vec<_>>()
    };
    let (ours, refusals) = we_read(&node);
    assert_eq!((ours.len(), refusals.as_str()), (194, ""));
    assert_printed_yaml_reads_back(&node, &ours);
    // We move stringData into data, and kubectl leaves that to the server.
    assert!(without_secrets(ours) == without_secrets(kubectl_reads(&node, &corpus("bundles"))));
}
