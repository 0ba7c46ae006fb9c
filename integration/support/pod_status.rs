//! The status that kubelet would report for a pod, given what its images do.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// What a container does. A word anywhere in its image chooses one, as in `web:crashing` or `failing-migration:1`.
///
/// With none of the words, a container runs if its pod restarts always, and succeeds otherwise, as in a Job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Behaviour {
    /// `running`: is ready, and never ends.
    Running,
    /// `never-ready`: runs, and fails its readiness probe.
    NeverReady,
    /// `succeeding`: exits with 0.
    Succeeding,
    /// `failing`: exits with 1. A Job waits 10 seconds and more between pods, so give it `backoffLimit: 0`.
    Failing,
    /// `crashing`: is killed as `OOMKilled`, and so is in `CrashLoopBackOff` if its pod restarts it.
    Crashing,
    /// `unpullable`: is in `ImagePullBackOff`.
    Unpullable,
    /// `unschedulable`: its pod fits on no node.
    Unschedulable,
    /// Stays in `ContainerCreating`.
    Held,
}

const WORDS: [(&str, Behaviour); 7] = [
    ("running", Behaviour::Running),
    ("never-ready", Behaviour::NeverReady),
    ("succeeding", Behaviour::Succeeding),
    ("failing", Behaviour::Failing),
    ("crashing", Behaviour::Crashing),
    ("unpullable", Behaviour::Unpullable),
    ("unschedulable", Behaviour::Unschedulable),
];

/// More than a Job's default `backoffLimit`.
const RESTARTS: u32 = 7;

struct Container<'a> {
    spec: &'a Value,
    behaviour: Behaviour,
    restart_policy: &'a str,
}

/// A merge patch for the pod's status. It gives the pod no address, so that nothing tries to connect to it.
pub(super) fn pod_status(pod: &Value, overrides: &BTreeMap<String, Behaviour>) -> Value {
    // With one fixed time, the same behaviour always gives the same status.
    let time = &pod["metadata"]["creationTimestamp"];
    let init = containers(pod, "initContainers", overrides);
    let main = containers(pod, "containers", overrides);
    let mut all = init.iter().chain(&main);
    if all.any(|container| container.behaviour == Behaviour::Unschedulable) {
        let message = "0/1 nodes are available: 1 Insufficient memory.";
        let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        return json!({
            "phase": "Pending", "conditions": [condition], "initContainerStatuses": null, "containerStatuses": null,
        });
    }

    let init_statuses: Vec<_> = init.iter().map(|init| init.status(time)).collect();
    let is_initialized = init_statuses
        .iter()
        .all(|status| status["ready"] == true || has_succeeded(status));
    let statuses: Vec<_> = main
        .iter()
        .map(|container| {
            if is_initialized {
                container.status(time)
            } else {
                container.with_state(json!({"waiting": {"reason": "PodInitializing"}}))
            }
        })
        .collect();
    let is_ready = statuses.iter().all(|status| status["ready"] == true);
    let condition = |name: &str, holds: bool| {
        let status = if holds { "True" } else { "False" };
        json!({"type": name, "status": status, "lastTransitionTime": time})
    };
    json!({
        "phase": phase(&init_statuses, &statuses),
        "startTime": time,
        "conditions": [
            condition("PodScheduled", true),
            condition("Initialized", is_initialized),
            condition("ContainersReady", is_ready),
            condition("Ready", is_ready),
        ],
        "initContainerStatuses": init_statuses,
        "containerStatuses": statuses,
    })
}

fn containers<'a>(
    pod: &'a Value,
    list: &str,
    overrides: &BTreeMap<String, Behaviour>,
) -> Vec<Container<'a>> {
    let default_policy = match pod["spec"]["restartPolicy"].as_str().unwrap() {
        "Always" if list == "initContainers" => "OnFailure",
        policy => policy,
    };
    let container = |spec: &'a Value| {
        let image = spec["image"].as_str().unwrap();
        let restart_policy = spec["restartPolicy"].as_str().unwrap_or(default_policy);
        let behaviour = if let Some(behaviour) = overrides.get(image) {
            *behaviour
        } else if let Some((_, behaviour)) = WORDS.iter().find(|(word, _)| image.contains(word)) {
            *behaviour
        } else if restart_policy == "Always" {
            Behaviour::Running
        } else {
            Behaviour::Succeeding
        };
        Container {
            spec,
            behaviour,
            restart_policy,
        }
    };
    let specs = pod["spec"][list].as_array();
    specs.into_iter().flatten().map(container).collect()
}

impl Container<'_> {
    fn status(&self, time: &Value) -> Value {
        match self.behaviour {
            Behaviour::Running | Behaviour::NeverReady => {
                let mut status = self.with_state(json!({"running": {"startedAt": time}}));
                status["started"] = true.into();
                status["ready"] = (self.behaviour == Behaviour::Running).into();
                status
            }
            Behaviour::Succeeding => self.exited(0, "Completed", time),
            Behaviour::Failing => self.exited(1, "Error", time),
            Behaviour::Crashing => self.exited(137, "OOMKilled", time),
            Behaviour::Unpullable => {
                let message = format!("Back-off pulling image {}", self.spec["image"]);
                self.with_state(
                    json!({"waiting": {"reason": "ImagePullBackOff", "message": message}}),
                )
            }
            Behaviour::Held | Behaviour::Unschedulable => {
                self.with_state(json!({"waiting": {"reason": "ContainerCreating"}}))
            }
        }
    }

    fn exited(&self, code: u8, reason: &str, time: &Value) -> Value {
        let terminated = json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": time, "finishedAt": time}});
        let restarts =
            self.restart_policy == "Always" || (self.restart_policy == "OnFailure" && code != 0);
        if !restarts {
            return self.with_state(terminated);
        }
        let message = format!(
            "back-off 5m0s restarting failed container={}",
            self.spec["name"].as_str().unwrap()
        );
        let mut status =
            self.with_state(json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}}));
        status["lastState"] = terminated;
        status["restartCount"] = RESTARTS.into();
        status
    }

    fn with_state(&self, state: Value) -> Value {
        json!({
            "name": self.spec["name"], "image": self.spec["image"], "imageID": "", "state": state,
            "ready": false, "started": false, "restartCount": 0,
        })
    }
}

fn phase(init_statuses: &[Value], statuses: &[Value]) -> &'static str {
    let has_ended = |status: &Value| status["state"]["terminated"].is_object();
    let has_failed = |status: &Value| has_ended(status) && !has_succeeded(status);
    let has_never_run =
        |status: &Value| status["state"]["waiting"].is_object() && status["restartCount"] == 0;
    if statuses.iter().all(has_succeeded) {
        "Succeeded"
    } else if statuses.iter().all(has_ended) || init_statuses.iter().any(has_failed) {
        "Failed"
    } else if statuses.iter().any(has_never_run) {
        "Pending"
    } else {
        "Running"
    }
}

fn has_succeeded(status: &Value) -> bool {
    status["state"]["terminated"]["exitCode"] == 0
}
