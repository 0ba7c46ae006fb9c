//! The table: every way that people edit an object.

use serde_json::{Value, json};

use super::objects::*;
use super::{Case, How, How::*};

/// A path inside the container `app`.
macro_rules! app {
    ($rest:literal) => {
        concat!("spec/template/spec/containers/app/", $rest)
    };
}

/// An edit of a [`workload`], whose other change is outside the pod template.
fn case(name: &'static str, how: How, edited: &'static str, value: Value) -> Case {
    Case {
        name,
        declared: workload,
        how,
        edited,
        value,
        other: "spec/minReadySeconds",
    }
}

impl Case {
    fn of(self, declared: fn(&str, u32) -> Value) -> Self {
        Self { declared, ..self }
    }

    fn beside(self, other: &'static str) -> Self {
        Self { other, ..self }
    }
}

pub(crate) fn cases() -> Vec<Case> {
    [verbs(), pod_templates(), metadata(), data(), other_kinds()]
        .into_iter()
        .flatten()
        .collect()
}

fn verbs() -> Vec<Case> {
    let grace = "spec/template/spec/terminationGracePeriodSeconds";
    let strategic = r#"patch @ -p '{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"mine:1"}]}}}}'"#;
    let merge = r#"patch @ --type merge -p '{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":99}}}}'"#;
    let json = r#"patch @ --type json -p '[{"op":"replace","path":"/spec/replicas","value":9}]'"#;
    let whole_file = |name, verb| {
        case(
            name,
            Resubmit(verb, "app:2", "mine:1"),
            app!("image"),
            json!("mine:1"),
        )
    };
    vec![
        case(
            "edit",
            Editor("s/memory: 102Mi/memory: 300Mi/"),
            app!("resources/limits/memory"),
            json!("300Mi"),
        ),
        case(
            "patch-strategic",
            Kubectl(strategic),
            app!("image"),
            json!("mine:1"),
        )
        .beside(app!("args")),
        case("patch-merge", Kubectl(merge), grace, json!(99)),
        case("patch-json", Kubectl(json), "spec/replicas", json!(9)),
        whole_file("apply", "apply"),
        whole_file("apply-server-side", "apply --server-side --force-conflicts"),
        whole_file("replace", "replace"),
        case(
            "scale",
            Kubectl("scale @ --replicas 7"),
            "spec/replicas",
            json!(7),
        ),
        case(
            "scale-to-zero",
            Kubectl("scale @ --replicas 0"),
            "spec/replicas",
            json!(0),
        ),
        case(
            "rollout-undo",
            Kubectl("rollout undo @"),
            app!("image"),
            json!("app:1"),
        ),
        // The value is a time, so only its key is compared.
        case(
            "rollout-restart",
            Kubectl("rollout restart @"),
            "spec/template/metadata/annotations/*",
            json!(["kubectl.kubernetes.io/restartedAt"]),
        )
        .beside(app!("image")),
    ]
}

fn pod_templates() -> Vec<Case> {
    let in_pod = |op: &str, path: &str, value: Value| {
        Patch(json!([{"op": op, "path": format!("/spec/template/spec/{path}"), "value": value}]))
    };
    let reorder = Patch(json!([{
        "op": "move", "from": "/spec/template/spec/containers/0/env/1", "path": "/spec/template/spec/containers/0/env/0",
    }]));
    let cases = vec![
        case(
            "set-image",
            Kubectl("set image @ app=mine:1"),
            app!("image"),
            json!("mine:1"),
        ),
        case(
            "env-added",
            Kubectl("set env @ -c app EXTRA=mine"),
            app!("env/EXTRA/value"),
            json!("mine"),
        )
        .of(growing_workload),
        case(
            "env-changed",
            Kubectl("set env @ -c app MODE=mine"),
            app!("env/MODE/value"),
            json!("mine"),
        ),
        case(
            "env-removed",
            Kubectl("set env @ -c app MODE-"),
            app!("env/MODE"),
            Value::Null,
        ),
        case(
            "env-reordered",
            reorder,
            app!("env/*"),
            json!(["MODE", "LEVEL"]),
        ),
        case(
            "set-resources",
            Kubectl("set resources @ -c app --limits memory=300Mi"),
            app!("resources/limits/memory"),
            json!("300Mi"),
        ),
        case(
            "container-added",
            in_pod(
                "add",
                "containers/-",
                json!({"name": "debug", "image": "mine:1"}),
            ),
            "spec/template/spec/containers/debug/image",
            json!("mine:1"),
        )
        .of(growing_workload),
        case(
            "container-removed",
            in_pod("remove", "containers/1", Value::Null),
            "spec/template/spec/containers/*",
            json!(["app"]),
        ),
        case(
            "toleration-added",
            in_pod(
                "add",
                "tolerations/-",
                json!({"key": "mine", "operator": "Exists"}),
            ),
            "spec/template/spec/tolerations/1/key",
            json!("mine"),
        ),
        case(
            "argument-appended",
            in_pod("add", "containers/0/args/-", json!("-v")),
            app!("args/1"),
            json!("-v"),
        ),
        // The server drops this field when it is false, and keeps the next.
        case(
            "true-to-absent",
            in_pod("replace", "hostPID", json!(false)),
            "spec/template/spec/hostPID",
            Value::Null,
        ),
        case(
            "true-to-false",
            in_pod("replace", "automountServiceAccountToken", json!(false)),
            "spec/template/spec/automountServiceAccountToken",
            json!(false),
        ),
    ];
    cases
        .into_iter()
        .map(|case| case.beside(app!("env/LEVEL/value")))
        .collect()
}

fn metadata() -> Vec<Case> {
    vec![
        case(
            "label-added",
            Kubectl("label @ team=mine"),
            "metadata/labels/team",
            json!("mine"),
        )
        .of(growing_workload),
        case(
            "label-removed",
            Kubectl("label @ tier-"),
            "metadata/labels/tier",
            Value::Null,
        ),
        case(
            "annotation-added",
            Kubectl("annotate @ contact=mine"),
            "metadata/annotations/contact",
            json!("mine"),
        )
        .of(growing_workload),
        case(
            "annotation-removed",
            Kubectl("annotate @ note-"),
            "metadata/annotations/note",
            Value::Null,
        ),
    ]
}

fn data() -> Vec<Case> {
    let set = |data: Value| Patch(json!({"data": data}));
    let password = Patch(json!({"stringData": {"password": "mine"}}));
    let cases = vec![
        case(
            "key-added",
            set(json!({"extra": "mine"})),
            "data/extra",
            json!("mine"),
        )
        .of(growing_settings),
        case(
            "key-changed",
            set(json!({"colour": "mine"})),
            "data/colour",
            json!("mine"),
        )
        .of(settings),
        case(
            "key-removed",
            set(json!({"colour": null})),
            "data/colour",
            Value::Null,
        )
        .of(settings),
        case(
            "distant-lines",
            Editor("s/^    one$/    mine/"),
            "data/text/0",
            json!("mine"),
        )
        .of(document),
        case("string-data", password, "data/password", json!("bWluZQ==")).of(secret),
    ];
    cases
        .into_iter()
        .map(|case| case.beside("data/release"))
        .collect()
}

fn other_kinds() -> Vec<Case> {
    let through_v1 = r#"patch horizontalpodautoscalers.v1.autoscaling other-version -p '{"spec":{"targetCPUUtilizationPercentage":90}}'"#;
    let append = Patch(json!([{"op": "add", "path": "/spec/colours/-", "value": "mine"}]));
    let resize = Patch(json!([{"op": "replace", "path": "/spec/parts/0/size", "value": 99}]));
    vec![
        case(
            "other-version",
            Kubectl(through_v1),
            "spec/metrics/0/resource/target/averageUtilization",
            json!(90),
        )
        .of(autoscaler)
        .beside("spec/maxReplicas"),
        case("custom-list", append, "spec/colours/1", json!("mine"))
            .of(widget)
            .beside("spec/release"),
        case(
            "custom-keyed-list",
            resize,
            "spec/parts/wheel/size",
            json!(99),
        )
        .of(widget)
        .beside("spec/parts/axle/size"),
    ]
}
