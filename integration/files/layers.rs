//! `baseDirs` and `vars`: one directory for many machines.

use serde_json::json;

use super::{rendered, typed};
use crate::support::Node;

#[test]
fn a_later_file_wins_and_drop_ins_and_markers_add_up() {
    let node = Node::offline();
    node.set(
        "baseDirs",
        ["image", "absent", "managed"].map(|name| node.path(name)),
    );
    let put = |path: &str, name: &str, value: &str| node.put(&node.path(path), typed(name, value));
    for name in ["a", "b", "c", "d", "e", "held"] {
        put(&format!("image/{name}.yaml"), name, "image");
    }
    put("managed/b.yaml", "b", "managed");
    put("managed/c.yaml", "c", "managed");
    put("manifests/c.yaml", "c", "own");
    put("image/d.yaml.d/20.yaml", "d", "last-by-name");
    put("manifests/d.yaml.d/10.yaml", "d", "first-by-name");
    node.write("e.yaml", "# Not on this machine.\n")
        .put(&node.path("managed/held.yaml.skip"), "");
    assert_eq!(
        rendered(&node),
        ["a=image", "b=managed", "c=own", "d=last-by-name"]
    );
}

#[test]
fn removing_an_override_goes_back_to_the_base_file_in_place() {
    let node = Node::new();
    node.set("baseDirs", [node.path("image")])
        .put(&node.path("image/a.yaml"), typed("a", "image"));
    node.write("a.yaml", typed("a", "own"))
        .write("other.yaml", typed("other", "v"))
        .apply();
    let uid = node.uid("cm/a");
    node.remove("a.yaml").apply();
    assert_eq!(
        (node.field("cm/a", "/data/k"), node.uid("cm/a")),
        (json!("image"), uid)
    );
}

#[test]
fn a_var_stays_a_string_whatever_it_contains() {
    let hostile = "x\"\n---\nkind: Secret # %{SITE}%";
    let node = Node::offline();
    node.set(
        "vars",
        json!({"SITE": "north", "PORT": "8080", "ODD": hostile}),
    );
    node.write("a.yaml", typed("a-%{SITE}%", "\"%{PORT}%\""))
        .write("b.yaml", typed("b", "v"));
    node.write("b.yaml.d/10.yaml", typed("b", "\"%{ODD}%\""))
        .write("c.yaml", typed("c", "https://%{KUBERNETES_API}%/x"));
    assert_eq!(
        rendered(&node),
        [
            "a-north=8080",
            &format!("b={hostile}"),
            "c=https://%{KUBERNETES_API}%/x"
        ]
    );
}
