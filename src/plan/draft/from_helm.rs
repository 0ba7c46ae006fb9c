//! What a Helm release says about an object that `adopt` takes over.

use serde_json::Value;

use crate::model::Addon;
use crate::object::{Manifest, ObjectId};
use crate::plan::object::FromHelm;
use crate::plan::observed::{ChartName, HelmRelease};
use crate::plan::request::Operation;
use crate::plan::restarts::is_configuration;
use crate::plan::view::View;

const POD_ANNOTATIONS: &str = "/spec/template/metadata/annotations";

/// `None` unless the object is being adopted, and its chart has a Helm release.
pub(super) fn from_helm(
    addon: &Addon,
    id: &ObjectId,
    manifest: &Manifest,
    view: View<'_>,
) -> Option<FromHelm> {
    if *view.request.operation_on(&addon.name) != Operation::Adopt {
        return None;
    }
    let chart = ChartName::of(manifest)?;
    let release = view.observed.helm.release(&chart.release)?;
    let declared = content(manifest);
    let mut written: Vec<Value> = release.manifests_of(id).map(content).collect();
    if declared.pointer(POD_ANNOTATIONS).is_some() && !changes_configuration(addon, release) {
        for version in &mut written {
            spare_the_pods(version, &declared);
        }
    }
    Some(FromHelm { written })
}

/// The object without its namespace, as a merge takes it.
fn content(manifest: &Manifest) -> Value {
    serde_json::from_slice(manifest.json()).unwrap_or_default()
}

/// Whether the addon gives one of the release's ConfigMaps or Secrets other data.
fn changes_configuration(addon: &Addon, release: &HelmRelease) -> bool {
    let mut configuration = addon.owned().filter(|(id, _)| is_configuration(id));
    configuration.any(|(id, declared)| {
        let written = release.manifests_of(id).last();
        written.is_some_and(|written| content(written)["data"] != content(declared)["data"])
    })
}

/// Charts put checksums, random text and Helm's revision into the annotations of pods, so those may
/// differ though the chart and its values are the same. If nothing else in the pod template differs,
/// they are taken to have been written as declared. The live values then stay, as edits.
fn spare_the_pods(written: &mut Value, declared: &Value) {
    let mut spared = written.clone();
    let annotations = spared.pointer_mut(POD_ANNOTATIONS);
    for (key, value) in annotations
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        *value = declared["spec"]["template"]["metadata"]["annotations"][key].clone();
    }
    if spared["spec"]["template"] == declared["spec"]["template"] {
        *written = spared;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pod_annotations_are_spared_only_if_nothing_else_would_replace_the_pods() {
        let workload = |annotations: Value, image: &str| json!({"spec": {"template": {"metadata": {"annotations": annotations}, "spec": {"image": image}}}});
        let written = workload(json!({"revision": "7"}), "web:1");
        for (declared, is_spared) in [
            (workload(json!({"revision": "1"}), "web:1"), true),
            (workload(json!({"revision": "1"}), "web:2"), false),
            (workload(json!({"revision": "1", "a": "b"}), "web:1"), false),
            (workload(json!({}), "web:1"), false),
        ] {
            let mut base = written.clone();
            spare_the_pods(&mut base, &declared);
            assert_eq!(&base, if is_spared { &declared } else { &written });
        }
    }
}
