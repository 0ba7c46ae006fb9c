//! CoreDNS from an image that is not the bundle's.

use super::*;

#[test]
fn a_self_built_image_holds_its_deployment_and_corefile_and_nothing_else() {
    let digest = format!("registry.example/coredns@sha256:{}", "ab".repeat(32));
    for own in ["registry.example/coredns:v1.6.2-100", &digest] {
        let node = with_coredns();
        node.kubectl(&format!(
            "-n kube-system set image deploy/coredns coredns={own}"
        ));
        let before = (node.get(DEPLOYMENT), corefile(&node));
        let changes = [
            ("lameduck 5s", "lameduck 9s"),
            ("170Mi", "200Mi"),
            ("[list, watch]", "[get, list, watch]"),
        ];
        ship_coredns(&node, "1.1.0", "v1.14.7", &changes);

        node.run("apply").ok().says(NO_MIGRATION).says(own);
        node.assert_settled();
        node.lose_store().apply();
        assert_eq!((node.get(DEPLOYMENT), corefile(&node)), before);
        assert_eq!(
            node.field("clusterrole/system:coredns", "/rules/0/verbs/0"),
            "get"
        );
        assert_contains(node.warnings("coredns"), NO_MIGRATION);

        node.set("images.coredns", own).apply();
        assert_eq!(
            node.container(DEPLOYMENT, "coredns")["resources"]["limits"]["memory"],
            "200Mi"
        );
    }
}

#[test]
fn a_setting_still_reaches_a_self_built_image() {
    let node = with_coredns();
    node.kubectl(
        "-n kube-system set image deploy/coredns coredns=registry.example/coredns:v1.6.2-100",
    );
    node.set("dns.upstreams", ["192.0.2.53"]).apply();
    assert_contains(corefile(&node), "forward . 192.0.2.53\n");
}

#[test]
fn a_self_built_image_in_the_settings_is_applied_with_a_warning() {
    let node = with_coredns();
    node.set("images.coredns", "registry.example/coredns:v1.6.2-100");
    node.run("apply").ok().says(NO_MIGRATION);
    assert_eq!(image(&node), "registry.example/coredns:v1.6.2-100");
}

#[test]
fn a_mirror_of_a_release_upgrades() {
    let node = with_coredns();
    node.set("registry", "mirror.example:5000").apply();
    ship_upgrade(&node);
    node.apply();
    assert_eq!(image(&node), "mirror.example:5000/coredns/coredns:v1.14.7");
    assert_contains(corefile(&node), "lameduck 9s");
    assert_eq!(node.warnings("coredns"), "");
}

#[test]
fn an_image_edited_to_a_mirror_stays_while_the_rest_upgrades() {
    let node = with_coredns();
    node.kubectl("-n kube-system set image deploy/coredns coredns=mirror.example/coredns:1.13.2");
    ship_upgrade(&node);
    node.apply();
    assert_eq!(image(&node), "mirror.example/coredns:1.13.2");
    assert_contains(corefile(&node), "lameduck 9s");
    assert!(!node.warnings("coredns").contains(NO_MIGRATION));
}

#[test]
fn a_replica_count_survives_an_upgrade_whoever_set_it() {
    let node = with_coredns();
    node.kubectl("-n kube-system scale deploy/coredns --replicas 5");
    ship_upgrade(&node);
    node.apply();
    assert_eq!(
        (node.field(DEPLOYMENT, "/spec/replicas"), image(&node)),
        (json!(5), release("v1.14.7"))
    );

    ship(&node, "dns-autoscaler", "1.0.0", &[]);
    node.set("dns.autoscaler", true).apply();
    let scale = json!({"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {"replicas": 7},
        "metadata": {"name": "coredns", "namespace": "kube-system"}});
    let account = "system:serviceaccount:kube-system:dns-autoscaler";
    let path = "/apis/apps/v1/namespaces/kube-system/deployments/coredns/scale";
    node.kubectl_with(
        &format!("replace --as {account} --raw {path} -f -"),
        scale.to_string(),
    );
    ship_coredns(&node, "1.2.0", "v1.14.8", &[("replicas: 2", "replicas: 3")]);
    node.apply();
    assert_eq!(
        (node.field(DEPLOYMENT, "/spec/replicas"), image(&node)),
        (json!(7), release("v1.14.8"))
    );
}

#[test]
fn an_older_image_waits_for_a_corefile_that_suits_it() {
    let node = with_coredns();
    let original = corefile(&node);
    edit_corefile(
        &node,
        &original.replace("    errors\n", "    errors\n    multisocket\n"),
    );
    node.set("images.coredns", release("v1.11.3"))
        .run("apply")
        .ok()
        .says("does not have `multisocket`");
    assert_eq!(image(&node), release("v1.13.2"));
    edit_corefile(&node, &original);
    node.apply();
    assert_eq!(image(&node), release("v1.11.3"));
}

#[test]
fn an_image_in_the_settings_ends_a_hold() {
    let node = with_coredns();
    node.kubectl(
        "-n kube-system set image deploy/coredns coredns=registry.example/coredns:v1.6.2-100",
    );
    ship_upgrade(&node);
    node.apply();
    node.set("images.coredns", release("v1.14.1")).apply();
    assert_eq!(image(&node), release("v1.14.1"));
    assert_contains(corefile(&node), "lameduck 9s");
}
