//! Why a pod does not run.

use serde_json::Value;

use super::condition::{condition, explain};
use crate::report::{Trouble, TroubleReason};

/// The message stays the same while the kubelet goes round its loop of trying and backing off, so
/// that one fault makes one Event and one line in the log.
pub(crate) fn pod_trouble(pod: &Value) -> Option<Trouble> {
    let (reason, message) = unschedulable(pod).or_else(|| {
        ["initContainerStatuses", "containerStatuses"]
            .into_iter()
            .filter_map(|field| pod["status"][field].as_array())
            .flatten()
            .find_map(container_trouble)
    })?;
    let pod = pod["metadata"]["name"].as_str().map(str::to_owned);
    Some(Trouble {
        reason,
        message,
        pod,
    })
}

fn unschedulable(pod: &Value) -> Option<(TroubleReason, String)> {
    let scheduled = condition(pod, "PodScheduled")?;
    if scheduled["status"] != "False" {
        return None;
    }
    Some((
        TroubleReason::Unschedulable,
        explain("a pod is not scheduled", scheduled),
    ))
}

fn container_trouble(container: &Value) -> Option<(TroubleReason, String)> {
    let name = container["name"].as_str().unwrap_or_default();
    let state = &container["state"];
    let waiting_for = state["waiting"]["reason"].as_str();
    match waiting_for {
        Some("ErrImagePull" | "ImagePullBackOff") => {
            let image = container["image"].as_str().unwrap_or("its image");
            let message = format!("container {name} cannot pull {image} (ImagePullBackOff)");
            return Some((TroubleReason::ImagePullBackOff, message));
        }
        Some("ContainerCreating" | "PodInitializing") => return None,
        Some("CrashLoopBackOff") | None => {}
        Some(_) => {
            let message = explain(&format!("container {name} is waiting"), &state["waiting"]);
            return Some((TroubleReason::ContainerWaiting, message));
        }
    }

    let last_exit = state
        .get("terminated")
        .unwrap_or(&container["lastState"]["terminated"]);
    let has_failed = last_exit["exitCode"].as_i64().is_some_and(|code| code != 0);
    let has_restarted = container["restartCount"]
        .as_u64()
        .is_some_and(|count| count > 0);
    let is_crashing = has_failed && has_restarted && container["ready"] != true;
    if is_crashing || waiting_for.is_some() {
        let message = format!("container {name} is in CrashLoopBackOff{}", exit(last_exit));
        Some((TroubleReason::CrashLoopBackOff, message))
    } else if has_failed && state.get("terminated").is_some() {
        let message = format!("container {name} has failed{}", exit(last_exit));
        Some((TroubleReason::ContainerFailed, message))
    } else {
        None
    }
}

/// Such as ` (OOMKilled, exit code 137)`, or nothing if the kubelet has not said.
fn exit(terminated: &Value) -> String {
    match (
        terminated["reason"].as_str(),
        terminated["exitCode"].as_i64(),
    ) {
        (Some(reason), Some(code)) => format!(" ({reason}, exit code {code})"),
        (Some(reason), None) => format!(" ({reason})"),
        (None, Some(code)) => format!(" (exit code {code})"),
        (None, None) => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn message(container: Value) -> Option<String> {
        let pod = json!({"status": {"containerStatuses": [container]}});
        pod_trouble(&pod).map(|trouble| trouble.message)
    }

    #[test]
    fn every_phase_of_a_crash_loop_reads_the_same() {
        let killed = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}});
        for state in [
            json!({"waiting": {"reason": "CrashLoopBackOff"}}),
            json!({"running": {}}),
            killed.clone(),
        ] {
            let container =
                json!({"name": "web", "restartCount": 3, "state": state, "lastState": killed});
            assert_eq!(
                message(container).unwrap(),
                "container web is in CrashLoopBackOff (OOMKilled, exit code 137)"
            );
        }
    }

    #[test]
    fn both_phases_of_a_failing_pull_read_the_same() {
        for reason in ["ErrImagePull", "ImagePullBackOff"] {
            let container =
                json!({"name": "web", "image": "web:9", "state": {"waiting": {"reason": reason}}});
            assert_eq!(
                message(container).unwrap(),
                "container web cannot pull web:9 (ImagePullBackOff)"
            );
        }
    }

    #[test]
    fn a_container_that_is_starting_or_has_recovered_is_no_trouble() {
        let crashed = json!({"terminated": {"exitCode": 1}});
        assert_eq!(
            message(json!({"state": {"waiting": {"reason": "ContainerCreating"}}})),
            None
        );
        assert_eq!(
            message(
                json!({"ready": true, "restartCount": 1, "state": {"running": {}}, "lastState": crashed})
            ),
            None
        );
        assert_eq!(
            message(
                json!({"restartCount": 1, "state": {"terminated": {"exitCode": 0}}, "lastState": crashed})
            ),
            None
        );
    }
}
