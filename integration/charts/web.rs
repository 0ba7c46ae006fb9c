//! The chart that most of these tests use, and ways to run manifestd with another Helm or none.

use std::os::unix::fs::symlink;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::support::fixtures::with;
use crate::support::{Node, Output, run, tool};

const DEPLOYMENT: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      {{- if .Values.secret }}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum | quote }}
      {{- end }}
    spec:
      containers:
      - name: web
        image: web:{{ .Chart.Version }}
        resources: {limits: {memory: 100Mi}}
"#;

const CONFIG_MAP: &str = "apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data: {{ toJson .Values.data }}
";

/// With `secret: lookup` it reads its password back, as many charts do. With `secret: random` it does not.
const SECRET: &str = r#"{{- if .Values.secret }}
{{- $password := .Values.password | default (randAlphaNum 16) }}
{{- $live := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
{{- if and $live (eq .Values.secret "lookup") (not .Values.password) }}
{{- $password = b64dec $live.data.password }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ quote $password }}
  url: "db://app:{{ $password }}@{{ .Values.host }}"
  key: {{ genPrivateKey "ed25519" | quote }}
{{- end }}
"#;

/// Writes version `version` of the chart into `directory`. Its image is `web:VERSION`.
pub(super) fn write_chart(node: &Node, directory: &str, version: &str) {
    for (name, text) in [
        (
            "Chart.yaml",
            &*format!("apiVersion: v2\nname: web\nversion: {version}\n"),
        ),
        (
            "values.yaml",
            "replicas: 1\nhost: db\ndata: {greeting: hello}\n",
        ),
        ("templates/deployment.yaml", DEPLOYMENT),
        ("templates/config.yaml", CONFIG_MAP),
        ("templates/secret.yaml", SECRET),
    ] {
        node.write(&format!("{directory}/{name}"), text);
    }
}

/// The `HelmChart` `default/web`, for `./charts/web` unless `spec` says otherwise.
pub(super) fn helm_chart(spec: Value) -> Value {
    let chart = json!({
        "apiVersion": "helm.cattle.io/v1",
        "kind": "HelmChart",
        "metadata": {"name": "web", "namespace": "default"},
        "spec": {"chart": "./charts/web"},
    });
    with(chart, json!({"spec": spec}))
}

pub(super) fn helm_config(spec: Value) -> Value {
    let metadata = json!({"name": "web", "namespace": "default"});
    json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChartConfig", "metadata": metadata, "spec": spec})
}

pub(super) fn set_values(node: &Node, values: Value) -> &Node {
    node.declare("web.yaml", &[helm_chart(json!({"values": values}))])
}

/// Gives the node version 1.0.0 of the chart, and `web.yaml` with these values.
pub(super) fn with_web(node: Node, values: Value) -> Node {
    write_chart(&node, "charts/web", "1.0.0");
    set_values(&node, values);
    node
}

pub(super) fn image(node: &Node) -> Value {
    node.container("deploy/web", "web")["image"].clone()
}

pub(super) fn secret_value(node: &Node, key: &str) -> String {
    let encoded = node.get("secret/web")["data"][key].clone();
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
}

/// A command that finds only these programs, each given as its name and the tool that stands for it.
pub(super) fn command_with(node: &Node, programs: &[(&str, &str)], arguments: &str) -> Command {
    let tools: Vec<&str> = programs.iter().map(|(_, tool)| *tool).collect();
    let bin = node.path(&format!("bin-{}", tools.join("-")));
    if std::fs::create_dir(&bin).is_ok() {
        for (name, real) in programs {
            symlink(tool(real), bin.join(name)).unwrap();
        }
    }
    let mut command = node.command(arguments);
    command.env("PATH", bin);
    command
}

pub(super) fn without_helm(node: &Node, arguments: &str) -> Output {
    run(&mut command_with(node, &[("sops", "sops")], arguments))
}

/// Helm itself, with a home of its own.
pub(super) fn helm(node: &Node) -> Command {
    let mut helm = Command::new(tool("helm"));
    helm.env_clear()
        .env("HOME", node.path("helm-home"))
        .current_dir(node.path(""));
    helm
}

/// Packs that version of the chart into the node's `packed/`, and gives the archive's name there.
pub(super) fn pack(node: &Node, version: &str) -> String {
    write_chart(node, "../source", version);
    run(helm(node).args(["package", "source", "--destination", "packed"])).ok();
    format!("packed/web-{version}.tgz")
}
