//! A container's `env` with a name twice, which `kubectl create` accepts and server-side apply refuses.
//!
//! The last entry of a name counts, so the earlier ones are taken out. The container gets the same
//! values as it would from the list as written.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

/// Where the built-in kinds have their pod's spec.
const POD_SPECS: [&str; 4] = [
    "/spec",
    "/spec/template/spec",
    "/spec/jobTemplate/spec/template/spec",
    "/template/spec",
];

/// Leaves one entry for each name in the `env` of every container of a built-in object.
pub(super) fn fold_repeated_names(object: &mut Value) {
    for pod in POD_SPECS {
        for list in ["containers", "initContainers"] {
            let containers = object
                .pointer_mut(pod)
                .and_then(|pod| pod.get_mut(list)?.as_array_mut());
            for container in containers.into_iter().flatten() {
                if let Some(Value::Array(env)) = container.get_mut("env") {
                    fold(env);
                }
            }
        }
    }
}

fn fold(env: &mut Vec<Value>) {
    let mut unused = HashSet::new();
    for (earlier, later) in repeats(env) {
        if !redirect_references(env, earlier, later) {
            unused.insert(earlier);
        }
    }
    let entries = std::mem::take(env).into_iter().enumerate();
    *env = entries
        .filter(|(index, _)| !unused.contains(index))
        .map(|(_, entry)| entry)
        .collect();
}

/// The index of each entry whose name comes again, with the index at which it next does.
fn repeats(env: &[Value]) -> Vec<(usize, usize)> {
    let mut latest = HashMap::new();
    let mut repeats = Vec::new();
    for (index, entry) in env.iter().enumerate() {
        if let Some(name) = entry["name"].as_str()
            && let Some(earlier) = latest.insert(name, index)
        {
            repeats.push((earlier, index));
        }
    }
    repeats
}

/// The entries after `earlier`, up to `later`, may refer to it as `$(NAME)`. They get its value
/// instead. If that is known only when the container starts, the entry is renamed and they refer
/// to the new name. Answers whether the entry must stay for that reason.
fn redirect_references(env: &mut [Value], earlier: usize, later: usize) -> bool {
    let Some([entry, users @ ..]) = env.get_mut(earlier..=later) else {
        return false;
    };
    let name = entry["name"].as_str().unwrap_or_default();
    let reference = format!("$({name})");
    let new_name = format!("{name}_SHADOWED_{earlier}");
    let value = entry["value"].as_str().unwrap_or_default();
    let is_literal = entry["valueFrom"].is_null() && !value.contains('$');
    let replacement = if is_literal {
        value.to_owned()
    } else {
        format!("$({new_name})")
    };

    let mut is_used = false;
    for user in users {
        if let Some(Value::String(text)) = user.get_mut("value") {
            // `$$` is an escaped dollar sign, and starts no reference.
            let parts = text
                .split("$$")
                .map(|part| part.replace(&reference, &replacement));
            let redirected = parts.collect::<Vec<_>>().join("$$");
            is_used |= redirected != *text;
            *text = redirected;
        }
    }
    let must_stay = is_used && !is_literal;
    if must_stay {
        entry["name"] = new_name.into();
    }
    must_stay
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn folded(entries: &[&str]) -> Vec<String> {
        let entry = |text: &&str| {
            let (name, value) = text.split_once('=').unwrap();
            json!({"name": name, "value": value})
        };
        let mut env = entries.iter().map(entry).collect();
        fold(&mut env);
        let text = |entry: &Value| format!("{}={}", entry["name"], entry["value"]).replace('"', "");
        env.iter().map(text).collect()
    }

    #[test]
    fn the_last_entry_of_a_name_counts() {
        assert_eq!(folded(&["A=1", "B=2", "A=3", "A=4"]), ["B=2", "A=4"]);
    }

    #[test]
    fn references_keep_their_meaning() {
        assert_eq!(
            folded(&["A=1", "B=$(A) $$(A)", "A=$(A):2", "C=$(A)"]),
            ["B=1 $$(A)", "A=1:2", "C=$(A)"]
        );
        assert_eq!(
            folded(&["A=$(HOST)", "A=$(A):80"]),
            ["A_SHADOWED_0=$(HOST)", "A=$(A_SHADOWED_0):80"]
        );
    }
}
