//! A stand-in for kubelet and the scheduler, which runs nothing and only writes each pod's status.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::api::Api;
use super::pod_status::{Behaviour, pod_status};
use super::watch::{Seen, Watch};

const PODS: &str = "/api/v1/pods";

/// Stops when it is dropped.
pub(super) struct Kubelet {
    reporter: Arc<Mutex<Reporter>>,
    _pods: Watch,
}

struct Reporter {
    api: Api,
    /// By image. These take the place of what the image's name says.
    overrides: BTreeMap<String, Behaviour>,
}

impl Kubelet {
    pub(super) fn start(url: &str) -> Self {
        let reporter = Arc::new(Mutex::new(Reporter {
            api: Api::new(url),
            overrides: BTreeMap::new(),
        }));
        let shared = Arc::clone(&reporter);
        let pods = Watch::start(url, PODS, move |seen| {
            if let Seen::Object(pod) = seen {
                shared.lock().unwrap().report(pod);
            }
        });
        Self {
            reporter,
            _pods: pods,
        }
    }

    /// Applies to present and future pods. With `None`, the image's name decides again.
    pub(super) fn set_behaviour(&self, image: &str, behaviour: Option<Behaviour>) {
        let mut reporter = self.reporter.lock().unwrap();
        match behaviour {
            Some(behaviour) => reporter.overrides.insert(image.to_owned(), behaviour),
            None => reporter.overrides.remove(image),
        };
        let (_, pods) = reporter.api.get(PODS);
        for pod in pods["items"].as_array().unwrap() {
            reporter.report(pod);
        }
    }
}

impl Reporter {
    fn report(&self, pod: &Value) {
        let metadata = &pod["metadata"];
        let path = format!(
            "/api/v1/namespaces/{}/pods/{}",
            metadata["namespace"].as_str().unwrap(),
            metadata["name"].as_str().unwrap()
        );
        if metadata["deletionTimestamp"].is_string() {
            // The server waits for kubelet only if the pod names a node.
            if metadata["deletionGracePeriodSeconds"] != 0 {
                let options =
                    json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
                self.send("DELETE", &path, "application/json", &options);
            }
            return;
        }
        if pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed" {
            return;
        }
        // A patch that changes nothing causes no event, so this does not loop.
        let patch = json!({
            "metadata": {"resourceVersion": metadata["resourceVersion"]},
            "status": pod_status(pod, &self.overrides),
        });
        let path = format!("{path}/status?fieldManager=kubelet");
        self.send("PATCH", &path, "application/merge-patch+json", &patch);
    }

    /// A pod that has changed or gone, or a server that comes back, brings another event. So nothing is retried.
    fn send(&self, method: &str, path: &str, content_type: &str, body: &Value) {
        let (status, reply) = self
            .api
            .send(method, path, ("content-type", content_type), body);
        assert!(!matches!(status, 400 | 422), "{method} {path}: {reply}");
    }
}
