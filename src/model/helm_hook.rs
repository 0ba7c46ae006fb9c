//! The annotation `helm.sh/hook`, which ties an object to moments in the life of a Helm release.

use serde_json::Value;

use crate::object::{Origin, Problem};

pub(super) const ANNOTATION: &str = "helm.sh/hook";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

/// Of two names for one event, the first is the current one.
const EVENTS: [(&str, HookEvent); 11] = [
    ("pre-install", HookEvent::PreInstall),
    ("post-install", HookEvent::PostInstall),
    ("pre-upgrade", HookEvent::PreUpgrade),
    ("post-upgrade", HookEvent::PostUpgrade),
    ("pre-rollback", HookEvent::PreRollback),
    ("post-rollback", HookEvent::PostRollback),
    ("pre-delete", HookEvent::PreDelete),
    ("post-delete", HookEvent::PostDelete),
    ("test", HookEvent::Test),
    ("test-success", HookEvent::Test),
    ("test-failure", HookEvent::Test),
];

impl HookEvent {
    /// Like Helm, this ignores letter case and surrounding spaces.
    fn parse(word: &str) -> Option<Self> {
        let known = EVENTS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        known.map(|(_, event)| *event)
    }

    fn name(self) -> &'static str {
        let known = EVENTS.iter().find(|(_, event)| *event == self);
        known.map_or("", |(name, _)| name)
    }

    fn is_install_or_upgrade(self) -> bool {
        matches!(
            self,
            Self::PreInstall | Self::PostInstall | Self::PreUpgrade | Self::PostUpgrade
        )
    }
}

/// The events at which Helm would create an object. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HelmHook {
    events: Vec<HookEvent>,
}

impl HelmHook {
    /// `None` for an object whose annotations name no known event.
    pub(crate) fn of(object: &Value) -> Option<Self> {
        let list = object["metadata"]["annotations"][ANNOTATION].as_str()?;
        let events: Vec<_> = list.split(',').filter_map(HookEvent::parse).collect();
        if events.is_empty() {
            return None;
        }
        Some(Self { events })
    }

    pub(crate) fn runs_on_install_or_upgrade(&self) -> bool {
        self.events
            .iter()
            .any(|event| event.is_install_or_upgrade())
    }
}

/// The warning for an object that must never be applied, because it is only a delete, rollback or test hook.
pub(crate) fn left_out_hook(object: &Value, origin: &Origin) -> Option<String> {
    let hook = HelmHook::of(object)?;
    if hook.runs_on_install_or_upgrade() {
        return None;
    }
    let metadata = &object["metadata"];
    let name = metadata["name"]
        .as_str()
        .or(metadata["generateName"].as_str());
    let events: Vec<_> = hook.events.iter().map(|event| event.name()).collect();
    let message = format!(
        "{} {} is left out, because it is only a Helm hook for {}",
        object["kind"].as_str().unwrap_or_default().escape_debug(),
        name.unwrap_or_default().escape_debug(),
        events.join(", ")
    );
    Some(Problem::at(origin, message).to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_hook_that_no_install_or_upgrade_runs_is_left_out() {
        for (events, is_left_out) in [
            ("pre-delete", true),
            (" Post-Delete ,pre-rollback,", true),
            ("test-success", true),
            ("post-rollback,misspelt", true),
            ("pre-delete, pre-upgrade", false),
            ("post-install", false),
            ("crd-install", false),
            ("", false),
        ] {
            let job = json!({"kind": "Job", "metadata": {"annotations": {ANNOTATION: events}}});
            let warning = left_out_hook(&job, &Origin::default());
            assert_eq!(warning.is_some(), is_left_out, "{events}");
        }
    }
}
