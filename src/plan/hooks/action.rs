//! What to do about one hook, given the live object of its name.

use serde_json::{Value, json};

use super::work::{HookWork, PlacedHook};
use crate::health;
use crate::model::{DeletePolicy, HookEvent, is_hook};
use crate::object::{Hash, MANAGER, ObjectId};
use crate::plan::marks;

/// On a hook's object: which run has created it.
const RUN: &str = "manifestd.io/hook-run";

/// The server's limit for a name that also serves as a label, less the suffix that it adds.
const LONGEST_PREFIX: usize = 58;

#[derive(Debug, PartialEq)]
pub(crate) enum HookAction {
    Create,
    /// The object of an earlier run is in the way.
    Delete,
    Wait,
    Succeed,
    /// With the reason.
    Fail(String),
}

impl HookWork {
    /// Unique to one hook in one phase of one run, and the same on every node.
    fn token(&self, hook: &PlacedHook) -> String {
        let run = &self.run;
        let hash = Hash::of_json(&(&run.uid, run.number, run.event(), hook.position));
        hash.to_string().chars().take(16).collect()
    }

    /// The identity of the hook's object. We choose the suffix of a `generateName` ourselves, so that
    /// the object is found again after a kill.
    pub(crate) fn id_of(&self, hook: &PlacedHook) -> ObjectId {
        // Another node may have rendered the hook that is under way with another name.
        if let Some(current) = &self.run.current
            && current.uid.is_some()
            && self
                .of_phase()
                .find(|other| !self.has_succeeded(other))
                .map(|next| next.position)
                == Some(hook.position)
        {
            return current.id.clone();
        }
        let id = &hook.id;
        let Some(prefix) = &hook.hook.name_prefix else {
            return id.clone();
        };
        let token = self.token(hook);
        let name = prefix
            .chars()
            .take(LONGEST_PREFIX)
            .chain(token.chars().take(5));
        ObjectId::new(
            id.group(),
            id.kind(),
            id.namespace(),
            &String::from_iter(name),
        )
    }

    /// Whether this run has created `live`.
    pub(crate) fn has_created(&self, hook: &PlacedHook, live: &Value) -> bool {
        let metadata = &live["metadata"];
        // The token changes if the hook's file is renamed while it runs.
        let started = self
            .run
            .current
            .as_ref()
            .and_then(|current| current.uid.as_deref());
        metadata["annotations"][RUN] == self.token(hook)
            || started.is_some_and(|uid| metadata["uid"] == uid)
    }

    pub(crate) fn action(&self, hook: &PlacedHook, live: Option<&Value>) -> HookAction {
        let current = self.run.current.as_ref();
        match live {
            Some(live) if self.has_created(hook, live) => progress(&hook.id, live),
            _ if current.is_some_and(|current| current.uid.is_some()) => {
                HookAction::Fail("it was deleted before it had finished".into())
            }
            None => HookAction::Create,
            Some(live) if live["metadata"]["deletionTimestamp"].is_string() => HookAction::Wait,
            Some(_) if hook.is_kept => HookAction::Succeed,
            // An earlier hook is ours, or one that Helm has left before the chart was adopted.
            Some(live) if is_ours(live) || is_hook(live) => HookAction::Delete,
            Some(_) if hook.hook.policies.contains(&DeletePolicy::BeforeCreation) => {
                HookAction::Delete
            }
            Some(_) => HookAction::Fail(
                "an object of that name exists, and its delete policy lacks before-hook-creation"
                    .into(),
            ),
        }
    }

    /// The request that creates the hook's object. A Job gets its TTL only once its outcome is
    /// stored, or it could be gone before anyone has seen how it ended.
    pub(crate) fn body(&self, hook: &PlacedHook) -> Value {
        let id = self.id_of(hook);
        let mut object = hook.hook.manifest.value();
        if hook.ttl_patch().is_some()
            && let Some(spec) = object["spec"].as_object_mut()
        {
            spec.remove("ttlSecondsAfterFinished");
        }
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("namespace");
            metadata.insert("name".into(), id.name().into());
        }
        // Every hook has annotations.
        object["metadata"]["annotations"][RUN] = self.token(hook).into();
        marks::address(&mut object, &id, None);
        object
    }

    /// Whether the hook's policy deletes `live`, now that its phase has ended.
    pub(crate) fn deletes(&self, hook: &PlacedHook, live: &Value) -> bool {
        let policy = if self.has_succeeded(hook) {
            DeletePolicy::Succeeded
        } else {
            DeletePolicy::Failed
        };
        let is_applied = live["metadata"]["labels"][marks::MANAGED] == "true";
        hook.hook.policies.contains(&policy) && !hook.is_kept && !is_applied
    }

    /// `what` is the rest of a sentence about the hook.
    pub(crate) fn failure_message(&self, hook: &PlacedHook, what: &str) -> String {
        let run = &self.run;
        let (addon, id) = (&run.addon, &hook.id);
        let event = run.event().unwrap_or(run.post);
        let remedy = match event {
            HookEvent::PreDelete | HookEvent::PostDelete => format!("prune {addon}"),
            _ => format!("reset {addon} {}/{}", id.kind().to_lowercase(), id.name()),
        };
        format!(
            "the {event} hook {} {what}; `manifestd {remedy} --yes` runs it again",
            self.id_of(hook)
        )
    }
}

impl PlacedHook {
    /// The merge patch that gives a Job the TTL that it declares.
    pub(crate) fn ttl_patch(&self) -> Option<Value> {
        let job = self.hook.manifest.value();
        let ttl = job["spec"].get("ttlSecondsAfterFinished")?;
        (self.id.group_kind() == "batch/Job")
            .then(|| json!({"spec": {"ttlSecondsAfterFinished": ttl}}))
    }
}

/// Like Helm, this waits only for a Job or a Pod.
fn progress(id: &ObjectId, live: &Value) -> HookAction {
    match (id.group_kind(), live["status"]["phase"].as_str()) {
        ("batch/Job", _) => match health::true_condition(live, "Failed") {
            Some(failed) => HookAction::Fail(health::explain("", failed)),
            None if health::true_condition(live, "Complete").is_some() => HookAction::Succeed,
            None => HookAction::Wait,
        },
        ("/Pod", Some("Succeeded")) => HookAction::Succeed,
        ("/Pod", Some("Failed")) => {
            let reason = live["status"]["reason"].as_str();
            HookAction::Fail(reason.unwrap_or("its phase is Failed").into())
        }
        ("/Pod", _) => HookAction::Wait,
        _ => HookAction::Succeed,
    }
}

pub(crate) fn has_ended(id: &ObjectId, live: &Value) -> bool {
    progress(id, live) != HookAction::Wait
}

/// Whether we have created the object, as a hook or in version 0.1.
fn is_ours(live: &Value) -> bool {
    let metadata = &live["metadata"];
    metadata["annotations"][RUN].is_string() || metadata["labels"][marks::MANAGED] == "true"
}

/// Whether an object that a hook replaces may have anything that no file declares.
pub(crate) fn is_worth_saving(live: &Value) -> bool {
    let mut entries = live["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    !is_ours(live)
        || entries.any(|entry| entry["manager"] != MANAGER && entry["subresource"] != "status")
}

/// What is wrong with the newest of a hook's pods.
pub(crate) fn pod_reason(pods: &[Value]) -> Option<String> {
    let newest = pods
        .iter()
        .max_by_key(|pod| pod["metadata"]["creationTimestamp"].as_str())?;
    let trouble = health::pod_trouble(newest)?;
    Some(match trouble.pod {
        Some(pod) => format!("in pod {pod}, {}", trouble.message),
        None => trouble.message,
    })
}
