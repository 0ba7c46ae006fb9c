//! Helm hooks, in charts and in files such as `helm template` prints.

mod changes;
mod charts;
mod failures;
mod nodes;
mod removal;
mod unfinished;

use serde_json::{Value, json};

use crate::support::fixtures::{annotated, deployment, job, with};
use crate::support::{Audit, Node};

fn hook(object: Value, events: &str) -> Value {
    annotated(object, "helm.sh/hook", events)
}

fn weighing(hook: Value, weight: &str) -> Value {
    annotated(hook, "helm.sh/hook-weight", weight)
}

fn deleted_on(hook: Value, policies: &str) -> Value {
    annotated(hook, "helm.sh/hook-delete-policy", policies)
}

/// A Job whose image is `NAME:1`, and which is gone as soon as it has ended.
fn job_hook(name: &str, events: &str) -> Value {
    let ttl = json!({"spec": {"ttlSecondsAfterFinished": 0}});
    hook(with(job(name, &format!("{name}:1")), ttl), events)
}

/// The Deployment `web` at this version, with a hook before and after each install and upgrade.
fn shop(version: u32) -> Vec<Value> {
    vec![
        deployment("web", &format!("web:{version}")),
        job_hook("migrate", "pre-install,pre-upgrade"),
        job_hook("notify", "post-install,post-upgrade"),
    ]
}

fn of_chart(objects: &[Value], chart: &str) -> Vec<Value> {
    let mark = |object: &Value| {
        annotated(
            object.clone(),
            "manifestd.io/chart",
            &format!("kube-system/{chart}"),
        )
    };
    objects.iter().map(mark).collect()
}

/// The names of the objects that manifestd has applied, in order, other than its own.
fn applied(audit: &Audit) -> Vec<String> {
    let writes = audit.object_writes().into_iter();
    let applies = writes
        .filter(|write| write.uri.contains("force=true") && !write.name.contains("manifestd"));
    applies.map(|write| write.name).collect()
}

/// Runs a command that must succeed, and gives what it has applied.
#[track_caller]
fn applied_by(node: &Node, command: &str) -> Vec<String> {
    let audit = node.audit();
    node.run(command).ok();
    applied(&audit)
}

/// The hooks that a command lists, each as `EVENT NAME`.
fn listed(node: &Node, command: &str) -> Vec<String> {
    let plan = node.json(command);
    let hooks = plan["hooks"].as_array().into_iter().flatten();
    hooks
        .map(|hook| {
            format!(
                "{} {}",
                hook["event"].as_str().unwrap(),
                hook["name"].as_str().unwrap()
            )
        })
        .collect()
}

fn image(node: &Node) -> Value {
    node.container("deploy/web", "web")["image"].clone()
}

/// How many Secrets hold a run.
fn runs(node: &Node) -> usize {
    let secrets = node.list("secrets");
    secrets
        .iter()
        .filter(|secret| secret["type"] == "manifestd.io/hooks")
        .count()
}
