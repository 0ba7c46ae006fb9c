//! An object that `adopt` takes over from a Helm release. What Helm has written to it is no edit.

use serde_json::Value;

#[derive(Clone, Debug)]
pub(crate) struct FromHelm {
    /// What Helm may have last written, oldest first. There are several after a failed upgrade, and
    /// none for an object that a release does not list, such as a CRD of `crds/`.
    pub(crate) written: Vec<Value>,
}

impl FromHelm {
    /// The merge base, which is the version that `live` resembles most.
    pub(super) fn base(&self, live: &Value) -> Option<&Value> {
        // Of equal ones this gives the last, and so the oldest.
        let newest_first = self.written.iter().rev();
        newest_first.max_by_key(|written| resemblance(written, live))
    }
}

/// How many of the values in `written` the live object has, less how many it lacks.
fn resemblance(written: &Value, live: &Value) -> i64 {
    match written {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| resemblance(value, &live[name]))
            .sum(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| resemblance(item, &live[index]))
            .sum(),
        _ if written == live => 1,
        _ => -1,
    }
}

/// `live` without Helm's entries in `managedFields`. Helm 3 owns even the defaults that the server
/// has filled in. Its manager is named after the program, as in `helm` or `helm_v3`.
pub(super) fn without_helm_as_owner(mut live: Value) -> Value {
    let entries = live.pointer_mut("/metadata/managedFields");
    if let Some(entries) = entries.and_then(Value::as_array_mut) {
        entries.retain(|entry| {
            let manager = entry["manager"].as_str().unwrap_or_default();
            !manager.contains("helm")
        });
    }
    live
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn after_a_failed_upgrade_the_base_is_what_reached_the_object() {
        let deployed = json!({"image": "web:1", "args": ["a", "b"], "replicas": 1});
        let failed = json!({"image": "web:2", "args": ["a"], "replicas": 1});
        let from_helm = FromHelm {
            written: vec![deployed.clone(), failed.clone()],
        };
        for (live, base) in [
            (
                json!({"image": "web:1", "args": ["a", "b"], "replicas": 5}),
                &deployed,
            ),
            (
                json!({"image": "web:2", "args": ["a"], "replicas": 5}),
                &failed,
            ),
            (
                json!({"image": "fix", "args": ["a", "b"], "replicas": 1}),
                &deployed,
            ),
        ] {
            assert_eq!(from_helm.base(&live), Some(base), "{live}");
        }
    }
}
