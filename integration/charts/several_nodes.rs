//! Nodes that have one chart agree on its generated values.

use serde_json::json;

use super::web::*;
use crate::support::{Node, eventually};

#[test]
fn a_second_node_stores_the_live_values_and_follows_new_ones() {
    let values = json!({"secret": "random"});
    let first = with_web(Node::new(), values.clone()).applied();
    let second = with_web(Node::on(first.cluster(), "second"), values);
    let audit = first.audit();
    second.apply();
    assert!(audit.object_writes().is_empty());

    first.run("reset web.yaml --regenerate --yes").ok();
    let data = first.get("secret/web")["data"].clone();
    let audit = first.audit();
    second.apply();
    assert!(audit.object_writes().is_empty());
    assert_eq!(second.addon("web.yaml")["state"], "applied");

    first.delete("secret/web");
    without_helm(&second, "apply").ok();
    assert_eq!(first.get("secret/web")["data"], data);
}

#[test]
fn nodes_that_start_together_write_one_password() {
    let values = json!({"secret": "random"});
    let first = with_web(Node::new(), values.clone());
    let second = with_web(Node::on(first.cluster(), "second"), values);
    let audit = first.audit();
    let _daemons = [first.start(), second.start()];
    eventually("both have applied the chart", || {
        [&first, &second]
            .iter()
            .all(|node| node.addon("web.yaml")["state"] == "applied")
    });
    let writes = audit.object_writes();
    assert_eq!(
        writes
            .iter()
            .filter(|write| write.uri.contains("/secrets"))
            .count(),
        1,
        "{writes:#?}"
    );
}

#[test]
fn a_node_that_lags_does_not_bring_old_values_back_when_it_renders_again() {
    let first = with_web(Node::new(), json!({"secret": "random"})).applied();
    let second = with_web(
        Node::on(first.cluster(), "second"),
        json!({"secret": "random"}),
    )
    .applied();
    set_values(&first, json!({"secret": "random", "replicas": 5}));
    first.run("reset web.yaml --regenerate --yes").ok();
    second.lose_store().run("apply");
    assert_eq!(second.addon("web.yaml")["state"], "superseded");
    assert_eq!(first.get("deploy/web")["spec"]["replicas"], 5);

    let audit = first.audit();
    set_values(&second, json!({"secret": "random", "replicas": 5})).apply();
    assert_eq!(second.addon("web.yaml")["state"], "applied");
    assert!(audit.object_writes().is_empty());
}

#[test]
fn a_node_that_was_away_does_not_bring_back_the_values_of_before() {
    let values = json!({"secret": "random"});
    let first = with_web(Node::new(), values.clone()).applied();
    let second = with_web(Node::on(first.cluster(), "second"), values).applied();
    second.run("reset web.yaml --regenerate --yes").ok();
    first.run("forget second --yes").ok();
    let audit = first.audit();
    first.apply();
    assert_eq!(audit.object_writes(), []);
}
