//! Files like those that k3s stages at each start: the same names and images, and defaults that are not ours.

use serde_json::{Value, json};

use super::old_deployer::OldDeployer;
use crate::support::fixtures::{crd, with};
use crate::support::{Node, eventually};

pub(super) const COREDNS_IMAGE: &str = "rancher/mirrored-coredns-coredns:1.12.3";

const COREFILE: &str = "\
.:53 {
    errors
    health
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
      pods insecure
      fallthrough in-addr.arpa ip6.arpa
    }
    hosts /etc/coredns/NodeHosts {
      ttl 60
      reload 15s
      fallthrough
    }
    prometheus :9153
    forward . /etc/resolv.conf
    cache 30
    loop
    reload
    loadbalance
}
";

pub(super) fn stage(k3s: &OldDeployer) {
    k3s.declare("coredns.yaml", &coredns())
        .declare("local-storage.yaml", &local_storage())
        .declare(
            "metrics-server/metrics-server-deployment.yaml",
            &metrics_server(),
        )
        .declare(
            "metrics-server/resource-reader.yaml",
            &rights(
                "system:metrics-server",
                "system:metrics-server",
                "metrics-server",
            ),
        )
        .declare(
            "runtimes.yaml",
            &[with(
                object("node.k8s.io/v1", "RuntimeClass", "crun"),
                json!({"handler": "crun"}),
            )],
        )
        .declare(
            "ccm.yaml",
            &rights(
                "k3s-cloud-controller-manager",
                "k3s-cloud-controller-manager",
                "default",
            ),
        )
        .declare(
            "traefik.yaml",
            &[helm(
                "HelmChart",
                "traefik",
                json!({"chart": "https://%{KUBERNETES_API}%/t.tgz"}),
            )],
        );
}

/// Defines the kinds of the Helm controller.
pub(super) fn define_helm(node: &Node) {
    for kind in ["HelmChart", "HelmChartConfig"] {
        let plural = format!("{}s", kind.to_lowercase());
        let name = format!("{plural}.helm.cattle.io");
        node.create(&with(
            crd(kind),
            json!({"metadata": {"name": name}, "spec": {"group": "helm.cattle.io"}}),
        ));
        let path = format!("/apis/helm.cattle.io/v1/{plural}");
        eventually("the kind is served", || {
            node.request("GET", &path, "application/json", &Value::Null)
                .0
                == 200
        });
    }
}

pub(super) fn helm(kind: &str, name: &str, spec: Value) -> Value {
    system("helm.cattle.io/v1", kind, name, json!({"spec": spec}))
}

pub(super) fn coredns() -> Vec<Value> {
    let probe = |path: &str, port: u16| json!({"httpGet": {"path": path, "port": port}, "timeoutSeconds": 1});
    let ports = |key: &str| {
        [
            ("dns", 53, "UDP"),
            ("dns-tcp", 53, "TCP"),
            ("metrics", 9153, "TCP"),
        ]
        .map(|(name, port, protocol)| json!({"name": name, key: port, "protocol": protocol}))
    };
    let container = json!({
        "name": "coredns", "image": COREDNS_IMAGE, "args": ["-conf", "/etc/coredns/Corefile"],
        "ports": ports("containerPort"),
        "resources": {"limits": {"memory": "170Mi"}, "requests": {"cpu": "100m", "memory": "70Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["all"]}},
        "livenessProbe": probe("/health", 8080), "readinessProbe": probe("/ready", 8181),
        "volumeMounts": [{"name": "config-volume", "mountPath": "/etc/coredns", "readOnly": true}],
    });
    let items = ["Corefile", "NodeHosts"].map(|key| json!({"key": key, "path": key}));
    let pod = json!({
        "serviceAccountName": "coredns", "dnsPolicy": "Default", "containers": [container],
        "volumes": [{"name": "config-volume", "configMap": {"name": "coredns", "items": items}}],
    });
    let service = json!({"selector": {"k8s-app": "kube-dns"}, "clusterIP": "10.43.0.10", "ports": ports("port")});
    let mut objects = vec![
        system("v1", "ServiceAccount", "coredns", json!({})),
        system(
            "v1",
            "ConfigMap",
            "coredns",
            json!({"data": {"Corefile": COREFILE}}),
        ),
        workload("coredns", json!({"k8s-app": "kube-dns"}), pod),
        system("v1", "Service", "kube-dns", json!({"spec": service})),
    ];
    objects.extend(rights("system:coredns", "system:coredns", "coredns"));
    objects
}

fn local_storage() -> Vec<Value> {
    let name = "local-path-provisioner";
    let account = "local-path-provisioner-service-account";
    let container = json!({
        "name": name, "image": "rancher/local-path-provisioner:v0.0.29",
        "command": [name, "start", "--config", "/etc/config/config.json"],
        "env": [{"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
        "volumeMounts": [{"name": "config-volume", "mountPath": "/etc/config/"}],
    });
    let pod = json!({
        "serviceAccountName": account, "containers": [container],
        "volumes": [{"name": "config-volume", "configMap": {"name": "local-path-config"}}],
    });
    let paths = json!({"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": ["/var/lib/rancher/k3s/storage"]}]});
    let data = json!({
        "config.json": paths.to_string(), "setup": "mkdir \"$VOL_DIR\"", "teardown": "rm -r \"$VOL_DIR\"",
        "helperPod.yaml": "image: rancher/mirrored-library-busybox:1.36.1",
    });
    let class = json!({
        "metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": "rancher.io/local-path", "volumeBindingMode": "WaitForFirstConsumer",
    });
    let mut objects = vec![
        system("v1", "ServiceAccount", account, json!({})),
        system(
            "v1",
            "ConfigMap",
            "local-path-config",
            json!({"data": data}),
        ),
        workload(name, json!({"app": name}), pod),
        with(
            object("storage.k8s.io/v1", "StorageClass", "local-path"),
            class,
        ),
    ];
    objects.extend(rights(
        "local-path-provisioner-role",
        "local-path-provisioner-bind",
        account,
    ));
    objects
}

fn metrics_server() -> Vec<Value> {
    let name = "metrics-server";
    let container = json!({
        "name": name, "image": "rancher/mirrored-metrics-server:v0.7.2", "args": ["--cert-dir=/tmp"],
        "securityContext": {"runAsUser": 1000}, "volumeMounts": [{"name": "tmp-dir", "mountPath": "/tmp"}],
    });
    let volumes = json!([{"name": "tmp-dir", "emptyDir": {}}]);
    let pod = json!({"serviceAccountName": name, "containers": [container], "volumes": volumes});
    vec![
        system("v1", "ServiceAccount", name, json!({})),
        workload(name, json!({"k8s-app": name}), pod),
    ]
}

fn workload(name: &str, labels: Value, pod: Value) -> Value {
    let master = json!({"key": "node-role.kubernetes.io/master", "operator": "Exists", "effect": "NoSchedule"});
    let pod = with(
        pod,
        json!({"priorityClassName": "system-node-critical", "tolerations": [master]}),
    );
    let spec = json!({
        "revisionHistoryLimit": 0, "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}},
        "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    system("apps/v1", "Deployment", name, json!({"spec": spec}))
}

fn rights(role: &str, binding: &str, account: &str) -> [Value; 2] {
    let rbac = |kind, name| object("rbac.authorization.k8s.io/v1", kind, name);
    let rules =
        json!([{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list", "watch"]}]);
    let bound = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": "kube-system"}],
    });
    [
        with(rbac("ClusterRole", role), json!({"rules": rules})),
        with(rbac("ClusterRoleBinding", binding), bound),
    ]
}

fn system(api_version: &str, kind: &str, name: &str, content: Value) -> Value {
    with(
        with(
            object(api_version, kind, name),
            json!({"metadata": {"namespace": "kube-system"}}),
        ),
        content,
    )
}

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}
