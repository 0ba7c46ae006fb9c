//! Nulls, and maps and lists that become empty.

use serde_json::{Value, json};

use super::{assert_mentions, node_with, saved, widget_crd};
use crate::support::Node;
use crate::support::fixtures::{config_map, custom, documents, with, yaml};

const SPEC: &str = "
type: object
properties:
  values: {type: object, x-kubernetes-preserve-unknown-fields: true}
  optional: {type: string, nullable: true}
  size: {type: integer}
  auto: {type: object, properties: {heal: {type: boolean}}}
  tuning: {type: object, properties: {level: {type: integer, default: 1}}}
  tags: {type: object, additionalProperties: {type: string}}
  zones: {type: array, items: {type: string}, x-kubernetes-list-type: set}
";

fn node_with_widget(spec: &str) -> Node {
    let node = Node::new();
    node.declare("crd.yaml", &[widget_crd(&[("v1", SPEC)])]);
    apply_widget(&node, spec);
    node
}

fn apply_widget(node: &Node, spec: &str) {
    node.declare("app.yaml", &[custom("Widget", "app", yaml(spec))])
        .apply();
}

fn spec(node: &Node) -> Value {
    node.field("widget/app", "/spec")
}

#[test]
fn a_null_is_stored_as_kubectl_stores_it() {
    let widget = custom(
        "Widget",
        "app",
        yaml("{values: {limits: {cpu: null}, list: [{a: null}]}, optional: null}"),
    );
    let mut settings = config_map("app", json!({"empty": null}));
    settings["metadata"]["labels"] = json!({"empty": null});
    let node = node_with(&[
        widget_crd(&[("v1", SPEC)]),
        widget.clone(),
        settings.clone(),
    ]);

    let copies =
        [widget, settings].map(|object| with(object, json!({"metadata": {"name": "copy"}})));
    let file = node.path("copies.yaml");
    node.put(&file, documents(&copies));
    node.kubectl(&format!("apply --server-side -f {}", file.display()));
    assert_eq!(spec(&node), node.field("widget/copy", "/spec"));
    assert_eq!(spec(&node)["values"]["limits"], json!({"cpu": null}));
    for pointer in ["/data", "/metadata/labels/empty"] {
        assert_eq!(
            node.field("cm/app", pointer),
            node.field("cm/copy", pointer)
        );
    }
    assert_eq!(node.edits("app.yaml"), [""; 0]);
    node.assert_settled();
}

#[test]
fn a_null_comes_changes_and_goes_like_any_value() {
    let node = node_with_widget("{values: {a: 1}, size: null}");
    for values in [
        "{a: 1, cpu: null}",
        "{a: 1, cpu: {max: 2}}",
        "{a: 1, cpu: null}",
        "{a: 1, cpu: 2}",
        "{a: 1, cpu: null}",
        "{a: 1}",
    ] {
        apply_widget(&node, &format!("{{values: {values}, size: null}}"));
        assert_eq!(spec(&node), json!({"values": yaml(values)}));
        assert_eq!(node.edits("app.yaml"), [""; 0], "{values}");
    }
}

#[test]
fn an_edit_of_a_null_stays_and_a_new_null_displaces_an_edit() {
    let node = node_with_widget("values: {cpu: null, limits: {max: 1}}");
    node.patch(
        "widget/app",
        yaml("spec: {values: {cpu: 2, limits: {max: mine}}}"),
    );
    apply_widget(&node, "values: {cpu: null, limits: null}");
    assert_eq!(spec(&node), yaml("values: {cpu: 2, limits: null}"));
    assert_mentions(&saved(&node, "app.yaml"), &["mine"]);
    node.assert_settled();
}

#[test]
fn maps_and_lists_become_empty_beside_an_edit() {
    let full = "{size: 1, auto: {heal: true}, tuning: {level: 1}, tags: {a: b}, zones: [north], values: {deep: {a: 1}}}";
    let empty = "{size: 1, auto: {}, tuning: {}, tags: {}, zones: [], values: {deep: {}}}";
    let node = node_with_widget(full);
    node.patch("widget/app", yaml("spec: {size: 5}"));
    for declared in [empty, full, "{size: 1}"] {
        node.declare("app.yaml", &[custom("Widget", "app", yaml(declared))]);
        assert_eq!(node.json("plan")["changes"][0]["action"], "update");
        node.apply();
        let mut expected = with(yaml(declared), json!({"size": 5}));
        if declared == empty {
            expected["tuning"]["level"] = 1.into();
        }
        assert_eq!(spec(&node), expected);
        assert_eq!(node.edits("app.yaml"), ["spec.size"]);
        node.assert_settled();
    }
}
