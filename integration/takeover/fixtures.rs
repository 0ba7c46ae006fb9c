//! A small chart, the real Helm, and k3s's kinds.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::support::fixtures::{crd, documents, with};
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
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum | quote }}
      {{- if .Values.rollsAlways }}
        revision: "{{ .Release.Revision }}"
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

/// The chart reads its password back, and makes a new token each time.
const SECRET: &str = r#"
{{- $live := lookup "v1" "Secret" .Release.Namespace "shop" }}
apiVersion: v1
kind: Secret
metadata: {name: shop}
stringData:
  password: {{ if $live }}{{ b64dec $live.data.password | quote }}{{ else }}{{ randAlphaNum 16 | quote }}{{ end }}
  token: {{ randAlphaNum 16 | quote }}
"#;

/// Jobs end only beside the controllers, so a test must ask for these.
const HOOKS: &str = r#"
{{- if .Values.hasHooks }}
{{- range $name, $events := dict "migrate" "pre-install,pre-upgrade" "seed" "post-install" "drain" "pre-delete" }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: {{ $name }}, annotations: {helm.sh/hook: "{{ $events }}"}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: hook, image: "{{ $name }}:1"}]}}}
{{- end }}
{{- end }}
"#;

/// Puts the chart `shop` at `charts/shop` beside the node's directory.
pub(crate) fn write_chart(node: &Node) {
    let definition = documents(&[crd("Basket")]);
    for (file, content) in [
        ("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"),
        ("values.yaml", VALUES),
        ("templates/objects.yaml", OBJECTS),
        ("templates/secret.yaml", SECRET),
        ("templates/hooks.yaml", HOOKS),
        ("crds/basket.yaml", &definition),
    ] {
        node.put(&node.path("charts/shop").join(file), content);
    }
}

/// The `HelmChart` that has manifestd render that chart on any cluster. It has the archive in it.
pub(crate) fn rendered_chart(node: &Node, values: Value) -> Value {
    let archive = node.path("shop-1.0.0.tgz");
    // Two archives of one chart differ in their times.
    if !archive.exists() {
        Helm::new(node, "helm").run("package charts/shop").ok();
    }
    let content = BASE64_STANDARD.encode(std::fs::read(archive).unwrap());
    let annotations =
        json!({"manifestd.io/helm": "render", "helmcharts.helm.cattle.io/unmanaged": "true"});
    with(
        helm_chart("shop", json!({"chartContent": content, "values": values})),
        json!({"metadata": {"annotations": annotations}}),
    )
}

/// Declares that chart in `shop.yaml`, with the namespace `default` as its target.
pub(crate) fn declare_chart(node: &Node, values: Value) {
    node.declare("shop.yaml", &[rendered_chart(node, values)]);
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
