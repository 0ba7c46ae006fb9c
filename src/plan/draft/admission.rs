//! What an addon has to do with admission: its webhooks and policies, and the Services behind them.

use crate::model::Addon;
use crate::object::ObjectId;
use crate::plan::object::Subject;

const GROUP: &str = "admissionregistration.k8s.io";

/// The names by which the server's refusals point to the addon's own objects.
#[derive(Debug, Default)]
pub(crate) struct Admission {
    /// The webhooks that a Service in the cluster answers.
    pub(crate) webhooks: Vec<String>,
    /// Each Service, as `NAME.NAMESPACE.svc`.
    pub(crate) hosts: Vec<String>,
    pub(crate) bindings: Vec<ParameterBinding>,
}

/// The binding of a policy that reads parameters from other objects.
#[derive(Debug)]
pub(crate) struct ParameterBinding {
    pub(crate) name: String,
    /// The name of the object with the parameters. `None` if a selector picks them.
    pub(crate) parameters: Option<String>,
}

impl Admission {
    pub(super) fn of(addon: &Addon) -> Self {
        let mut admission = Self::default();
        for (id, manifest) in addon.owned() {
            if id.group_kind() == "/Service" {
                admission
                    .hosts
                    .push(format!("{}.{}.svc", id.name(), id.namespace()));
            }
            if !is_admission_rule(id) {
                continue;
            }
            let rule = manifest.value();
            for webhook in rule["webhooks"].as_array().into_iter().flatten() {
                if webhook["clientConfig"]["service"].is_object() {
                    admission
                        .webhooks
                        .extend(webhook["name"].as_str().map(String::from));
                }
            }
            if let Some(reference) = rule.pointer("/spec/paramRef") {
                admission.bindings.push(ParameterBinding {
                    name: id.name().into(),
                    parameters: reference["name"].as_str().map(String::from),
                });
            }
        }
        admission
    }
}

/// A webhook configuration, a policy or a policy's binding.
pub(crate) fn is_admission_rule(id: &ObjectId) -> bool {
    id.group() == GROUP
}

/// A rule that is new could refuse, for good, the objects that were to be written before it.
pub(crate) fn adds_admission_rule(subject: &Subject) -> bool {
    is_admission_rule(&subject.id) && subject.is_change && subject.fingerprint.is_none()
}
