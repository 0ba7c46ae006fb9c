//! Drop-ins, and their capture.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::object::{Origin, Provenance};
use crate::yaml;

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: front}}
spec:
  replicas: 1
  template:
    spec:
      containers:
      - name: web
        image: web:1
        args: [a, b]
        env: [{name: A, value: a}, {name: B, value: b}]
        ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]
";
const CONTAINER: &str = "/spec/template/spec/containers/0";

fn documents(text: &str) -> Vec<Value> {
    yaml::read(text.as_bytes())
        .unwrap()
        .into_iter()
        .map(|document| document.value)
        .collect()
}

fn web() -> Value {
    documents(WEB).remove(0)
}

fn overlay(objects: Vec<Value>, drop_ins: Vec<Value>) -> Result<Vec<Target>, String> {
    let origin = Origin {
        file: "10.yaml".into(),
        path: None,
        line: 1,
    };
    let target = |value| Target {
        value,
        origin: Origin::default(),
        provenance: Provenance::default(),
    };
    let mut objects = objects.into_iter().map(target).collect();
    let drop_ins: Result<Vec<_>, _> = drop_ins
        .into_iter()
        .map(|d| DropIn::from_document(d, origin.clone()))
        .collect();
    apply(
        &mut objects,
        &drop_ins.map_err(|problem| problem.to_string())?,
    )
    .map_err(|problems| problems[0].to_string())?;
    Ok(objects)
}

fn patched(objects: &str, drop_ins: &str) -> Result<Vec<Value>, String> {
    Ok(overlay(documents(objects), documents(drop_ins))?
        .into_iter()
        .map(|target| target.value)
        .collect())
}

fn container_drop_in(fields: &str) -> String {
    format!(
        "kind: Deployment\nmetadata: {{name: web}}\nspec: {{template: {{spec: {{containers: [{{{fields}}}]}}}}}}"
    )
}

fn container_after(fields: &str) -> Value {
    patched(WEB, &container_drop_in(&format!("name: web, {fields}"))).unwrap()[0]
        .pointer(CONTAINER)
        .unwrap()
        .clone()
}

#[test]
fn keyed_lists_merge_in_place_and_others_are_replaced() {
    let container = container_after("args: [c], env: [{name: C, value: c}, {name: A, value: z}]");
    assert_eq!(
        (&container["image"], &container["args"]),
        (&json!("web:1"), &json!(["c"]))
    );
    assert_eq!(
        container["env"],
        documents("[{name: A, value: z}, {name: B, value: b}, {name: C, value: c}]")[0]
    );
}

#[test]
fn ports_of_one_number_differ_by_protocol() {
    let ports = &container_after(
        "ports: [{containerPort: 53, name: t}, {containerPort: 53, protocol: UDP, name: u}]",
    )["ports"];
    assert_eq!(
        (&ports[0]["name"], &ports[1]["name"], &ports[2]),
        (&json!("u"), &json!("t"), &Value::Null)
    );
}

#[test]
fn null_and_directives_remove_and_replace() {
    assert_eq!(container_after("args: null").get("args"), None);
    assert_eq!(
        container_after("env: [{name: A, $patch: delete}]")["env"],
        json!([{"name": "B", "value": "b"}])
    );
    assert_eq!(
        container_after("env: [{$patch: replace}, {name: C}]")["env"],
        json!([{"name": "C"}])
    );
    assert_eq!(
        container_after("$patch: replace, image: x"),
        json!({"name": "web", "image": "x"})
    );
    assert_eq!(
        patched(
            WEB,
            "{kind: Deployment, metadata: {name: web}, $patch: delete}"
        ),
        Ok(Vec::new())
    );
    let replaced = patched(
        WEB,
        "{kind: Deployment, metadata: {name: web}, $patch: replace, spec: {}}",
    );
    assert_eq!(
        replaced,
        Ok(documents(
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {}}"
        ))
    );
}

#[test]
fn lists_of_a_custom_resource_are_replaced() {
    let object =
        "{apiVersion: x.example/v1, kind: X, metadata: {name: x}, spec: {volumes: [{name: a}]}}";
    let after = patched(
        object,
        "{kind: X, metadata: {name: x}, spec: {volumes: [{name: b}]}}",
    )
    .unwrap();
    assert_eq!(after[0]["spec"]["volumes"], json!([{"name": "b"}]));
}

#[test]
fn a_secrets_key_is_one_key_in_either_spelling() {
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: old, b: old}}";
    let after = patched(
        secret,
        "{kind: Secret, metadata: {name: s}, data: {a: bmV3, b: null}}",
    )
    .unwrap();
    assert_eq!(
        (&after[0]["stringData"], &after[0]["data"]),
        (&json!({}), &json!({"a": "bmV3"}))
    );
}

#[test]
fn only_matched_objects_record_a_drop_in() {
    let objects = documents(&format!(
        "{WEB}---\n{{apiVersion: v1, kind: Service, metadata: {{name: web}}}}"
    ));
    let drop_in = "{target: {kind: Deployment, name: web, namespace: default}, patch: [{op: remove, path: /spec/replicas}]}";
    let after = overlay(objects, documents(drop_in)).unwrap();
    assert_eq!(after[0].value["spec"].get("replicas"), None);
    assert_ne!(after[0].provenance, Provenance::default());
    assert_eq!(after[1].provenance, Provenance::default());
}

#[test]
fn mistakes_are_named() {
    let operation =
        |op: &str| format!("{{target: {{kind: Deployment, name: web}}, patch: [{{{op}}}]}}");
    for (drop_in, expected) in [
        (
            "{kind: Deployment, metadata: {name: wbe}}".into(),
            "no Deployment wbe; the nearest is Deployment default/web",
        ),
        (
            "{kind: Deployment, metadata: {name: web, namespace: x}}".into(),
            "no Deployment x/web; the nearest is",
        ),
        (
            "{apiVersion: v1, kind: Deployment, metadata: {name: web}}".into(),
            "with apiVersion apps/v1",
        ),
        (
            "{spec: {replicas: 2}}".into(),
            "10.yaml:1: a drop-in is a partial object",
        ),
        (
            "{target: {kind: Deployment, nmae: web}}".into(),
            r#"unknown field target.nmae (did you mean "name"?)"#,
        ),
        (
            container_drop_in("name: wbe, tty: true"),
            r#"there is no container "wbe""#,
        ),
        (
            container_drop_in("image: x"),
            "each item of .spec.template.spec.containers needs its name",
        ),
        (
            container_drop_in("name: web, env: {A: b}"),
            "containers[web].env is a list",
        ),
        (
            container_drop_in("name: web, $patch: remove"),
            "must be delete, replace or merge",
        ),
        (
            container_drop_in("name: web, args: [{$patch: delete}]"),
            "args is replaced as a whole",
        ),
        (
            operation("op: replace, path: /spec/replica, value: 2"),
            r#"no /spec/replica (did you mean "replicas"?)"#,
        ),
        (
            operation("op: add, path: spec.replicas, value: 2"),
            "operation 1 needs a path such as",
        ),
        (
            operation("op: remove, path: /kind"),
            "leaves the object without",
        ),
    ] {
        let message = patched(WEB, &drop_in).unwrap_err();
        assert!(message.contains(expected), "{drop_in}: {message}");
    }
    let twins = ["a", "b"].map(|n| {
        format!("{{apiVersion: v1, kind: Service, metadata: {{name: s, namespace: {n}}}}}")
    });
    let message = patched(
        &twins.join("\n---\n"),
        "{kind: Service, metadata: {name: s}}",
    )
    .unwrap_err();
    assert!(
        message.ends_with("both Service a/s and Service b/s match; give the drop-in a namespace"),
        "{message}"
    );
}

#[test]
fn a_capture_names_only_what_was_edited() {
    let mut edited = web();
    edited["metadata"].as_object_mut().unwrap().remove("labels");
    edited.pointer_mut(CONTAINER).unwrap()["env"] = json!([{"name": "B", "value": "z"}]);
    let expected = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: null}}
spec: {template: {spec: {containers: [{name: web, env: [{name: A, $patch: delete}, {name: B, value: z}]}]}}}";
    assert_eq!(
        capture(&[(web(), edited)], &[web()]).documents,
        documents(expected)
    );
}

#[test]
fn a_corefile_is_captured_as_a_fragment() {
    let with = |text| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"Corefile": text}});
    let declared = with(".:53 {\n    cache 30\n}\n");
    let edited = with(".:53 {\n    cache 60\n}\n");
    let edits = [(declared.clone(), edited.clone())];
    let captured = capture(&edits, std::slice::from_ref(&declared));
    assert!(captured.documents.is_empty());
    let mut objects = overlay(vec![declared.clone()], Vec::new()).unwrap();
    apply(
        &mut objects,
        &[DropIn::corefile(
            captured.fragment.unwrap(),
            Origin::default(),
        )],
    )
    .unwrap();
    assert_eq!(objects[0].value, edited);
    // With two Corefiles a fragment could not say which it is for.
    assert_eq!(
        capture(&edits, &[declared.clone(), declared]).fragment,
        None
    );
}

fn any_deployment() -> impl Strategy<Value = Value> {
    use prop::collection::{btree_map, vec};
    let env = vec(
        ("[A-C]", "[xy]").prop_map(|(name, value)| json!({"name": name, "value": value})),
        0..4,
    );
    let port =
        (53..55, prop::option::of("UDP|TCP")).prop_map(|(number, protocol)| match protocol {
            Some(protocol) => json!({"containerPort": number, "protocol": protocol}),
            None => json!({"containerPort": number}),
        });
    let container = ("[ab]", env, vec(port, 0..3), vec("[xy]", 0..3)).prop_map(
        |(name, env, ports, args)| json!({"name": name, "image": "i", "env": env, "ports": ports, "args": args}),
    );
    (vec(container, 0..3), btree_map("a|b/c|\\$patch", "[xy]", 0..3), vec("[xy]", 0..3)).prop_map(
        |(containers, selector, finalizers)| {
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "finalizers": finalizers},
                "spec": {"template": {"spec": {"containers": containers, "nodeSelector": selector}}}})
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn a_captured_drop_in_gives_the_edited_object(declared in any_deployment(), edited in any_deployment()) {
        let captured = capture(&[(declared.clone(), edited.clone())], &[]);
        let written = captured.documents.iter().flat_map(|document| documents(&yaml::write(document))).collect();
        prop_assert_eq!(&overlay(vec![declared], written).unwrap()[0].value, &edited);
    }
}
