//! Reading `status.conditions`.

use serde_json::Value;

pub(super) fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let conditions = object["status"]["conditions"].as_array()?;
    conditions
        .iter()
        .find(|condition| condition["type"] == name)
}

/// The condition of that type, if its status is `True`.
pub(crate) fn true_condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    condition(object, name).filter(|condition| condition["status"] == "True")
}

/// `what`, followed by the condition's reason and message.
pub(crate) fn explain(what: &str, condition: &Value) -> String {
    let mut parts = vec![what];
    for field in ["reason", "message"] {
        parts.extend(condition[field].as_str());
    }
    parts.retain(|part| !part.is_empty());
    parts.join(": ")
}
