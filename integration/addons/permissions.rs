//! Each bundled program may make the requests that its source makes, as its addon's ServiceAccount.

use serde_json::Value;

use crate::support::eventually;

use super::*;

/// Verbs, then `RESOURCE[.GROUP][/SUBRESOURCE]`, then the namespace and the name if it has any.
type Requests = &'static [&'static str];

/// CoreDNS 1.14.7, `plugin/kubernetes/controller.go`. Releases before 1.11 also read Endpoints.
const COREDNS: Requests = &[
    "list,watch services",
    "list,watch pods",
    "list,watch namespaces",
    "list,watch endpoints",
    "list,watch endpointslices.discovery.k8s.io",
];

/// kubernetes/dns 1.26.7, `pkg/dns/dns.go`. It lists Nodes only for federations, which we never set.
const KUBE_DNS: Requests = &["list,watch services", "list,watch endpoints"];

/// node-cache finds its upstream in the environment, and its pod has no token.
const NODE_CACHE: Requests = &[];

/// cluster-proportional-autoscaler 1.9.0, `pkg/autoscaler/k8sclient/k8sclient.go`. It creates its
/// ConfigMap only with `--default-params`.
const AUTOSCALER: Requests = &[
    "list,watch nodes",
    "get configmaps kube-system dns-autoscaler",
    "get,update deployments.apps/scale kube-system coredns",
    "get,update deployments.apps/scale kube-system kube-dns",
];

const LOCAL_PATH_PROVISIONER: Requests = &[
    // v0.0.37, `main.go`: its configuration, and then the five lists of `/ready`.
    "get configmaps kube-system local-path-config",
    "list configmaps kube-system",
    "list pods kube-system",
    "list persistentvolumeclaims kube-system",
    "list persistentvolumes",
    "list storageclasses.storage.k8s.io",
    // `provisioner.go`: the helper pod.
    "get nodes",
    "create,get,delete pods kube-system",
    "get pods/log kube-system",
    // sig-storage-lib-external-provisioner 11.0.1, `controller/`, without leader election.
    "list,watch persistentvolumeclaims",
    "list,watch,create,patch,delete persistentvolumes",
    "list,watch storageclasses.storage.k8s.io",
    "create,patch events",
];

const METRICS_SERVER: Requests = &[
    // v0.9.0, `pkg/server/config.go`, and the kubelet's check of `/metrics/resource`.
    "list,watch nodes",
    "list,watch pods",
    "get nodes/metrics",
    // The delegated authentication and authorization of k8s.io/apiserver.
    "get,list,watch configmaps kube-system extension-apiserver-authentication",
    "create tokenreviews.authentication.k8s.io",
    "create subjectaccessreviews.authorization.k8s.io",
];

/// Traefik 3.7, `pkg/provider/kubernetes/ingress/client.go`.
const TRAEFIK: Requests = &[
    "list,watch ingresses.networking.k8s.io",
    "list,watch ingressclasses.networking.k8s.io",
    "update ingresses.networking.k8s.io/status",
    "list,watch services",
    "list,watch endpointslices.discovery.k8s.io",
    "list,watch secrets",
    "list,watch nodes",
];

fn requests_of(workload: &str) -> Requests {
    match workload {
        "coredns" => COREDNS,
        "kube-dns" => KUBE_DNS,
        "node-local-dns" => NODE_CACHE,
        "dns-autoscaler" => AUTOSCALER,
        "local-path-provisioner" => LOCAL_PATH_PROVISIONER,
        "metrics-server" => METRICS_SERVER,
        "traefik" => TRAEFIK,
        _ => panic!("list the requests that {workload} makes"),
    }
}

/// Whether the API server's authorizer lets the account make the request with each of its verbs.
fn is_allowed(node: &Node, account: &str, request: &str) -> bool {
    let mut words = request.split(' ');
    let verbs = words.next().unwrap();
    let resource = words.next().unwrap();
    let namespace = words.next();
    let name = words.next();
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    verbs.split(',').all(|verb| {
        let review = node.create(&json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
            "spec": {
                "user": format!("system:serviceaccount:kube-system:{account}"),
                "groups": ["system:authenticated", "system:serviceaccounts"],
                "resourceAttributes": {
                    "verb": verb, "group": group, "resource": resource, "subresource": subresource,
                    "namespace": namespace, "name": name,
                },
            },
        }));
        review["status"]["allowed"] == true
    })
}

#[test]
fn every_program_may_make_its_requests() {
    let node = Node::new().embedded();
    node.set("enable", ["traefik"])
        .set("dns.nodeLocal", true)
        .set("dns.autoscaler", true);
    for provider in ["coredns", "kube-dns"] {
        node.set("dns.provider", provider).apply();
        let rendered = node.json("render");
        let objects = rendered["items"].as_array().unwrap();
        let workloads: Vec<&Value> = objects
            .iter()
            .filter(|object| object["spec"]["template"].is_object())
            .collect();
        assert_eq!(workloads.len(), 6);
        for workload in workloads {
            let name = workload["metadata"]["name"].as_str().unwrap();
            let pod = &workload["spec"]["template"]["spec"];
            let account = pod["serviceAccountName"].as_str().unwrap();
            assert!(node.exists(&format!("sa/kube-system/{account}")));
            for request in requests_of(name) {
                eventually(&format!("{name} may {request}"), || {
                    is_allowed(&node, account, request)
                });
            }
            assert!(!is_allowed(&node, account, "update configmaps kube-system"));
            assert_eq!(
                is_allowed(&node, account, "list secrets"),
                name == "traefik"
            );
        }
    }
}
