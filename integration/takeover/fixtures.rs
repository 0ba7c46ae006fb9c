//! A small chart, the real Helm, and k3s's kinds.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::fixtures::{annotated, crd, documents, with};
use crate::support::{Node, Output, run, tool, words};

const VALUES: &str = "{image: 'shop:1', colour: red, lastLine: last, hasOptions: true, port: 80}";

/// The server fills in defaults for most of these objects, and writes the CPU limit as `500m`.
const OBJECTS: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, labels: {tier: front}}
spec:
  replicas: 1
  selector: {matchLabels: {app: shop}}
  template:
    metadata:
      labels: {app: shop}
      {{- if .Values.rollsAlways }}
      annotations: {revision: "{{ .Release.Revision }}"}
      {{- end }}
    spec:
      containers:
        - name: shop
          image: {{ .Values.image }}
          envFrom: [{configMapRef: {name: shop}}, {secretRef: {name: shop}}]
          ports: [{containerPort: 80}]
          readinessProbe: {httpGet: {port: 80}}
          resources: {limits: {cpu: 0.5, memory: 100Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {selector: {app: shop}, ports: [{port: {{ .Values.port }}}]}
---
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData: {password: "static"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data:
  colour: {{ .Values.colour }}
  text: "first\n2\n3\n4\n5\n{{ .Values.lastLine }}\n"
  {{- if .Values.hasOptions }}
  option: "on"
---
apiVersion: v1
kind: ConfigMap
metadata: {name: options}
  {{- end }}
"#;

/// Puts the chart `shop` at `charts/shop` beside the node's directory.
pub(crate) fn write_chart(node: &Node) {
    let definition = documents(&[crd("Basket")]);
    for (file, content) in [
        ("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"),
        ("values.yaml", VALUES),
        ("templates/objects.yaml", OBJECTS),
        ("crds/basket.yaml", &definition),
    ] {
        node.put(&node.path("charts/shop").join(file), content);
    }
}

/// Declares that chart in `shop.yaml`, with the namespace `default` as its target.
pub(crate) fn declare_chart(node: &Node, values: Value) {
    node.put(&node.path("values.json"), values.to_string());
    let out = Helm::new(node, "helm")
        .run("template shop charts/shop --include-crds -f values.json")
        .ok()
        .stdout;
    use serde::Deserialize;
    let objects: Vec<Value> = serde_yaml::Deserializer::from_str(&out)
        .map(|d| Value::deserialize(d).unwrap())
        .filter(|v| !v.is_null())
        .map(|o| {
            annotated(
                annotated(o, "manifestd.io/chart", "default/shop"),
                "manifestd.io/chart-namespace",
                "default",
            )
        })
        .collect();
    node.declare("shop.yaml", &objects);
}

/// One of the real Helm programs, for a node's cluster.
pub(crate) struct Helm<'a> {
    node: &'a Node,
    program: &'a str,
}

impl<'a> Helm<'a> {
    /// `program` is `helm` or `helm-3`.
    pub(crate) fn new(node: &'a Node, program: &'a str) -> Self {
        Self { node, program }
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(tool(self.program));
        command
            .env_clear()
            .env("HOME", self.node.path("helm-home"))
            .env("KUBECONFIG", self.node.kubeconfig())
            .current_dir(self.node.path(""))
            .args(words(arguments));
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Output {
        run(&mut self.command(arguments))
    }
}

/// The names of the Secrets in which Helm stores its releases.
pub(crate) fn release_secrets(node: &Node) -> Vec<String> {
    let names = node.kubectl("get secrets --all-namespaces --selector owner=helm --output name");
    names
        .lines()
        .map(|name| name.replace("secret/", ""))
        .collect()
}

pub(crate) fn helm_chart(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "helm.cattle.io/v1", "kind": "HelmChart",
        "metadata": {"name": name, "namespace": "default"}, "spec": spec,
    })
}

/// Defines `HelmChart` or `HelmChartConfig`.
pub(crate) fn helm_chart_definition(kind: &str) -> Value {
    let name = format!("{}s.helm.cattle.io", kind.to_lowercase());
    with(
        crd(kind),
        json!({"metadata": {"name": name}, "spec": {"group": "helm.cattle.io"}}),
    )
}
