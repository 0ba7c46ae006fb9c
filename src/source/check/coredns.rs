//! What would keep CoreDNS from starting: a drop-in for its Corefile, or the ConfigMap `coredns-custom`.

use serde_json::Value;

use crate::corefile::{self, Finding, Mounted};
use crate::dns::{self, Container};
use crate::model::Rendered;
use crate::object::{Manifest, ObjectId, Problem};
use crate::source::fault::Field;
use crate::source::{file, sops};

/// Where the pods mount `coredns-custom`, from the Corefile's directory.
const CUSTOM_DIRECTORY: &str = "custom/";

pub(super) fn is_custom_config(object: &Manifest) -> bool {
    object.id == ObjectId::new("", "ConfigMap", "kube-system", "coredns-custom")
}

/// The faults in the Corefile of a bundled addon, whose drop-ins are in `directory`.
pub(super) fn drop_in_problems(directory: &str, rendered: &Rendered) -> Vec<Problem> {
    let objects: Vec<_> = rendered.objects.iter().map(Manifest::value).collect();
    if objects
        .iter()
        .any(|object| sops::has_ciphertext(&object["data"]["Corefile"]))
    {
        return Vec::new();
    }
    let mut findings = dns::faults(&objects);
    if let Some(coredns) = CoreDns::among(&Vec::from_iter(&rendered.objects)) {
        findings.extend(coredns.missing_plugins(&Mounted::new()));
    }
    let problem = |finding| Problem::of_file(directory, format!("the result's {finding}"));
    findings.into_iter().map(problem).collect()
}

/// The faults that `coredns-custom` adds to the Corefile. Of two `objects` with one identity, the first counts.
pub(super) fn custom_config_problems(objects: &[&Manifest]) -> Vec<Problem> {
    let Some(custom) = objects.iter().find(|object| is_custom_config(object)) else {
        return Vec::new();
    };
    let Some(coredns) = CoreDns::among(objects) else {
        return Vec::new();
    };
    let mut mounted = Mounted::new();
    for (key, value) in custom.value()["data"].as_object().into_iter().flatten() {
        if let Value::String(text) = value
            && !sops::has_ciphertext(value)
        {
            mounted.insert(format!("{CUSTOM_DIRECTORY}{key}"), text.clone());
        }
    }
    let without_custom = coredns.faults(&Mounted::new());
    let text = file::text_at(&custom.origin);
    let mut problems = Vec::new();
    for finding in coredns.faults(&mounted) {
        if without_custom.contains(&finding) {
            continue;
        }
        let key = finding
            .file
            .strip_prefix(CUSTOM_DIRECTORY)
            .unwrap_or_default();
        let fault = Field::named("data")
            .key(key)
            .fault(format!("CoreDNS would not come up with it: {finding}"));
        problems.push(fault.into_problem(Some(&custom.id), &custom.origin, text.as_deref()));
    }
    problems
}

struct CoreDns {
    corefile: String,
    container: Container,
    release: semver::Version,
}

impl CoreDns {
    /// `None` unless `objects` have a Corefile, and an image whose release is known.
    fn among(objects: &[&Manifest]) -> Option<Self> {
        let find = |group: &str, kind: &str| {
            let id = ObjectId::new(group, kind, "kube-system", "coredns");
            objects
                .iter()
                .find(|object| object.id == id)
                .map(|object| object.value())
        };
        let container = Container::of(&find("apps", "Deployment")?)?;
        Some(Self {
            corefile: find("", "ConfigMap")?["data"]["Corefile"].as_str()?.into(),
            release: container.release().ok()?,
            container,
        })
    }

    fn faults(&self, mounted: &Mounted) -> Vec<Finding> {
        let mut findings = corefile::check(&self.corefile, mounted, &self.release);
        findings.extend(self.missing_plugins(mounted));
        findings
    }

    /// Any image but the stock one may have been built with more plugins.
    fn missing_plugins(&self, mounted: &Mounted) -> Vec<Finding> {
        if !self.container.is_stock() {
            return Vec::new();
        }
        corefile::outside_plugins(&self.corefile, mounted, &self.release)
    }
}
