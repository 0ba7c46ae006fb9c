//! A chart's objects are those of its file's addon.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::web::*;
use crate::support::fixtures::{annotated, config_map, crd, documents, namespace, with};
use crate::support::{Node, eventually, run};

#[test]
fn an_upgrade_keeps_an_edit_and_a_rollback_goes_back() {
    let node = with_web(Node::with_controllers(), json!({})).applied();
    node.run("wait").ok();
    node.kubectl("set resources deploy/web --limits=memory=300Mi");

    write_chart(&node, "charts/web", "2.0.0");
    node.run("plan").says("web:2.0.0");
    assert_eq!(image(&node), "web:1.0.0");
    node.apply();
    assert_eq!(image(&node), "web:2.0.0");
    assert_eq!(
        node.container("deploy/web", "web")["resources"]["limits"]["memory"],
        "300Mi"
    );
    node.assert_settled_once_healthy();

    node.run("capture web.yaml").ok();
    node.run("render web.yaml").ok().says("300Mi");
    node.apply();
    assert_eq!(node.edits("web.yaml"), [""; 0]);
    without_helm(&node, "rollback web.yaml 1 --yes").ok();
    assert_eq!(image(&node), "web:1.0.0");

    node.remove("web.yaml").remove("web.yaml.d").apply();
    eventually("the objects are pruned", || {
        !node.exists("deploy/web") && !node.exists("cm/web")
    });
}

#[test]
fn the_daemon_follows_a_charts_files_and_boots_without_helm() {
    let node = with_web(Node::new(), json!({}));
    let daemon = node.start();
    eventually("the chart is applied", || node.exists("deploy/web"));
    let extra = "{{ define \"name\" }}extra{{ end }}";
    node.write("charts/web/templates/_names.tpl", extra);
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ include \"name\" . }}\n";
    node.write("charts/web/templates/extra.yaml", template);
    eventually("a new template is applied", || node.exists("cm/extra"));
    node.write(
        "charts/web/templates/_names.tpl",
        extra.replace("extra", "renamed"),
    );
    eventually("a changed helper is applied", || node.exists("cm/renamed"));
    node.apply();
    daemon.stop();

    node.delete("cm/web");
    node.write("charts/web/templates/extra.yaml~", "{{ an editor's backup");
    without_helm(&node, "apply").ok();
    assert!(node.exists("cm/web"));
}

#[test]
fn values_count_in_the_order_of_k3s() {
    let keys = ["a", "b", "c", "d", "e", "f", "g"];
    let from = |level: usize, name: &str| {
        let data: serde_json::Map<_, _> = keys[level..]
            .iter()
            .map(|key| (key.to_string(), name.into()))
            .collect();
        json!({"data": data})
    };
    let secret = |name: &str, level| {
        let data = json!({"values": from(level, name).to_string()});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
    };
    let node = with_web(Node::new(), json!({}));
    node.set("vars", json!({"SITE": "shop, a=b {c}"}));
    node.create(&secret("in-cluster", 2));
    let chart = helm_chart(json!({
        "valuesContent": from(0, "content").to_string(),
        "values": from(1, "values"),
        "valuesSecrets": [{"name": "in-cluster", "keys": ["values"]}],
        "set": {"data.g": "%{SITE}%", "replicas": 2},
        "jobImage": "klipper",
    }));
    let config = helm_config(json!({
        "valuesContent": from(3, "config content").to_string(),
        "values": from(4, "config values"),
        "valuesSecrets": [{"name": "in-file", "keys": ["values"]}],
    }));
    node.declare("web.yaml", &[chart])
        .declare("site.yaml", &[config, secret("in-file", 5)])
        .apply();
    let expected = json!({
        "a": "content", "b": "values", "c": "in-cluster", "d": "config content",
        "e": "config values", "f": "in-file", "g": "shop, a=b {c}", "greeting": "hello",
    });
    assert_eq!(node.get("cm/web")["data"], expected);
    assert_eq!(node.get("deploy/web")["spec"]["replicas"], 2);
    assert!(
        node.warnings("web.yaml")
            .contains("spec.jobImage has no effect")
    );
    node.assert_settled();

    // Helm would quote the value.
    node.write(
        "charts/web/templates/fail.yaml",
        "{{ fail .Values.data.c }}",
    );
    assert!(
        !node
            .run("apply")
            .exits(1)
            .says("fail.yaml")
            .text()
            .contains("in-cluster")
    );
    node.remove("charts/web/templates/fail.yaml");

    // Without the broken file's values the chart would fall back to its defaults.
    node.write("site.yaml", "");
    node.run("apply").exits(1).says("waits for site.yaml");
    assert_eq!(node.get("cm/web")["data"], expected);
}

#[test]
fn a_drop_in_patches_the_helm_chart_or_what_it_renders() {
    let node = with_web(Node::new(), json!({})).applied();
    let patch = config_map("web", json!({"site": "shop"}));
    node.declare("web.yaml.d/site.yaml", &[patch]);
    without_helm(&node, "apply").ok();
    assert_eq!(
        node.get("cm/web")["data"],
        json!({"greeting": "hello", "site": "shop"})
    );

    node.declare(
        "web.yaml.d/size.yaml",
        &[helm_chart(json!({"values": {"replicas": 3}}))],
    )
    .apply();
    assert_eq!(node.get("deploy/web")["spec"]["replicas"], 3);

    node.declare("web.yaml.d/site.yaml", &[config_map("wbe", json!({}))]);
    node.run("apply")
        .exits(1)
        .says("the nearest is ConfigMap default/web");
}

const FACTS: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  version: {{ .Capabilities.KubeVersion.Version }}
  widgets: "{{ .Capabilities.APIVersions.Has "example.com/v1/Widget" }}"
  removed: "{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"
  found: {{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid }}
"#;

#[test]
fn both_helms_see_the_real_cluster_and_upgrade_crds() {
    for helm in ["helm", "helm-3"] {
        let node = with_web(Node::new(), json!({}));
        let apply = || run(&mut command_with(&node, &[("helm", helm)], "apply")).ok();
        node.write("charts/web/templates/facts.yaml", FACTS);
        node.declare("charts/web/crds/widget.yaml", &[crd("Widget")]);
        node.declare(
            "web.yaml",
            &[helm_chart(
                json!({"targetNamespace": "shop", "createNamespace": true}),
            )],
        );
        apply();
        let version = node.kubectl("get --raw /version");
        let version: serde_json::Value = serde_json::from_str(&version).unwrap();
        let expected = json!({
            "version": version["gitVersion"], "widgets": "true", "removed": "false",
            "found": node.uid("ns/kube-system"),
        });
        assert_eq!(node.get("cm/shop/facts")["data"], expected, "{helm}");
        node.assert_settled();

        let changed = with(
            crd("Widget"),
            json!({"spec": {"names": {"shortNames": ["wd"]}}}),
        );
        node.declare("charts/web/crds/widget.yaml", &[changed]);
        apply();
        assert_eq!(
            node.field("crd/widgets.example.com", "/spec/names/shortNames"),
            json!(["wd"])
        );
    }
}

#[test]
fn an_api_that_is_down_counts_as_served_and_one_that_is_not_asked_for_runs_no_helm() {
    let node = with_web(Node::new(), json!({}));
    node.remove("charts/web/templates/secret.yaml");
    let asks = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: asks}\ndata:\n  has: \"{{ .Capabilities.APIVersions.Has \"down.example.com/v1\" }}\"\n";
    node.write("charts/web/templates/asks.yaml", asks).apply();
    assert_eq!(node.get("cm/asks")["data"]["has"], "false");

    node.create(&crd("Widget"));
    eventually("the CRD is served", || {
        node.try_kubectl("get widgets").code == 0
    });
    without_helm(&node, "apply").ok();

    node.create(&json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
        "metadata": {"name": "v1.down.example.com"},
        "spec": {
            "group": "down.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": "default", "name": "absent"}, "insecureSkipTLSVerify": true,
        },
    }));
    eventually("the chart sees the API", || {
        node.apply();
        node.get("cm/asks")["data"]["has"] == "true"
    });
    without_helm(&node, "apply").ok();
}

#[test]
fn an_archive_and_chart_content_are_charts_too() {
    let node = Node::new();
    let archive = |version| std::fs::read(node.path(&pack(&node, version))).unwrap();
    node.write("charts/web.tgz", archive("1.0.0"));
    node.declare(
        "apps/web.yaml",
        &[helm_chart(json!({"chart": "../charts/web.tgz"}))],
    )
    .apply();
    assert_eq!(image(&node), "web:1.0.0");
    assert_eq!(node.status()["ignored"], json!([]));

    let content = BASE64_STANDARD.encode(archive("2.0.0"));
    node.declare(
        "apps/web.yaml",
        &[helm_chart(json!({"chartContent": content}))],
    )
    .apply();
    assert_eq!(image(&node), "web:2.0.0");

    node.declare(
        "apps/web.yaml",
        &[helm_chart(
            json!({"chartContent": content[..content.len() / 8 * 4]}),
        )],
    );
    node.run("apply")
        .exits(1)
        .says("the chart cannot be unpacked");
    assert_eq!(image(&node), "web:2.0.0");
}

#[test]
fn charts_share_a_namespace_and_yield_it_to_a_file() {
    let node = with_web(Node::new(), json!({}));
    let web = helm_chart(json!({"targetNamespace": "shop", "createNamespace": true}));
    let other = with(web.clone(), json!({"metadata": {"name": "other"}}));
    let other = annotated(other, "manifestd.io/depends-on", "web.yaml");
    node.declare("web.yaml", &[web])
        .declare("other.yaml", &[other]);
    node.run("apply");
    assert!(node.exists("deploy/shop/web") && !node.exists("deploy/shop/other"));
    node.set_all_ready();
    node.apply();
    assert!(node.exists("deploy/shop/other"));
    assert_eq!(node.warnings("web.yaml") + &node.warnings("other.yaml"), "");

    let labelled = with(
        namespace("shop"),
        json!({"metadata": {"labels": {"team": "a"}}}),
    );
    node.declare("shop.yaml", &[labelled]).apply();
    assert_eq!(node.get("ns/shop")["metadata"]["labels"]["team"], "a");
    node.assert_settled();
}

#[test]
fn a_fault_comes_with_its_file_and_line_and_changes_nothing() {
    let node = with_web(Node::new(), json!({})).applied();
    let head = "# The shop.\napiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: web}\nspec:\n  chart: ./charts/web\n";
    node.write(
        "charts/web/templates/check.yaml",
        "{{ if .Values.bad }}{{ fail \"bad is set\" }}{{ end }}",
    );
    node.write(
        "charts/web/values.schema.json",
        r#"{"properties": {"replicas": {"type": "integer"}}}"#,
    );
    for (rest, place, words) in [
        (
            "  valuesContent: |\n    a: 1\n    b: c: d\n",
            "web.yaml:9",
            "spec.valuesContent is not valid YAML",
        ),
        (
            "targetNamespace: shop\n",
            "web.yaml:7",
            "check its indentation",
        ),
        (
            "  set: {image.tag: 1.10}\n",
            "web.yaml:7",
            "put it in quotes",
        ),
        (
            "  valuesContent: |\n    replicas 2\n",
            "web.yaml:7",
            "is a colon missing?",
        ),
        ("  values: {bad: true}\n", "web.yaml:2", "bad is set"),
        ("  values: {replicas: many}\n", "web.yaml:2", "replicas"),
        (
            "  valueContent: x\n",
            "web.yaml:7",
            "did you mean \"valuesContent\"",
        ),
    ] {
        node.write("web.yaml", format!("{head}{rest}"));
        let audit = node.audit();
        let message = node.json("apply").to_string();
        assert!(
            message.contains(place) && message.contains(&words.replace('"', "\\\"")),
            "{message}"
        );
        assert!(audit.object_writes().is_empty());
    }
    node.write("web.yaml", head).remove("charts");
    node.run("apply")
        .exits(1)
        .says("there is no chart at charts/web");
    assert!(node.exists("deploy/web"));
}

#[test]
fn a_missing_or_hanging_helm_holds_up_no_other_addon() {
    let node = with_web(Node::new(), json!({}));
    node.declare("plain.yaml", &[config_map("plain", json!({}))]);
    without_helm(&node, "apply")
        .exits(1)
        .says("helm is not on the PATH");
    assert!(node.exists("cm/plain"));

    // It hangs until the test is over, and its directory gone.
    let script = format!(
        "#!/bin/sh\nwhile [ -e {} ]; do /bin/sleep 1; done\n",
        node.path("script").display()
    );
    node.put(&node.path("script"), script);
    run(Command::new("sh")
        .args(["-ec", "install -D script hanging/helm"])
        .current_dir(node.path("")))
    .ok();
    let mut daemon =
        crate::support::Daemon::spawn(node.command("run").env("PATH", node.path("hanging")));
    daemon.wait_for_socket(&node.state_dir());
    node.declare("later.yaml", &[config_map("later", json!({}))]);
    eventually("another file is applied", || node.exists("cm/later"));
    // Until that pass has ended, `status` does the work itself, with the real Helm.
    eventually("the daemon says what the chart waits for", || {
        node.addon("web.yaml")["message"] == "Helm has not rendered its chart yet"
    });
    node.remove("../script");
}

#[test]
fn a_directory_with_a_chart_yaml_is_never_manifests() {
    let node = Node::new();
    node.write(
        "shop/templates/a.yaml",
        documents(&[config_map("a", json!({}))]),
    )
    .apply();
    node.write(
        "shop/Chart.yaml",
        "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    )
    .apply();
    let status = node.status();
    assert_eq!(status["ignored"][0]["path"], "shop");
    assert!(
        status["orphaned"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("shop is a chart"),
        "{status}"
    );
    assert!(node.exists("cm/a"));
}

#[test]
fn a_template_reads_a_dot_file_and_only_pure_tests_are_left_out() {
    let node = with_web(Node::new(), json!({}));
    node.write("charts/web/files/.htaccess", "Deny");
    let template = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: NAME, annotations: {helm.sh/hook: "EVENTS"}}
data: {rules: {{ .Files.Get "files/.htaccess" }}}
"#;
    for (name, events) in [("hook", "post-install,test"), ("test", "test")] {
        let text = template.replace("NAME", name).replace("EVENTS", events);
        node.write(&format!("charts/web/templates/{name}.yaml"), text);
    }
    node.apply();
    assert_eq!(node.get("cm/hook")["data"]["rules"], "Deny");
    assert!(!node.exists("cm/test"));
}

#[test]
fn an_object_that_may_have_moved_into_a_failing_chart_is_not_pruned() {
    let node = with_web(Node::new(), json!({}));
    node.declare("moved.yaml", &[config_map("moved", json!({}))])
        .apply();
    let uid = node.uid("cm/moved");
    node.remove("moved.yaml");
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: moved}\n";
    node.write(
        "charts/web/templates/moved.yaml",
        format!("{template}{{{{ slip"),
    );
    node.run("apply").exits(1);
    node.write("charts/web/templates/moved.yaml", template)
        .apply();
    assert_eq!(node.uid("cm/moved"), uid);
}
