//! What a CoreDNS Deployment runs: which release, and behind which probes.

use semver::Version;
use serde_json::Value;

use crate::corefile::Probe;
use crate::object::ImageName;

/// The container `coredns` of a Deployment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Container {
    pub(crate) image: String,
    pub(crate) probes: Vec<Probe>,
}

impl Container {
    pub(crate) fn of(deployment: &Value) -> Option<Self> {
        let container = named(
            &deployment["spec"]["template"]["spec"]["containers"],
            "coredns",
        )?;
        let probe = |kind: &str| {
            let request = &container[kind]["httpGet"];
            let plugin = ["health", "ready"]
                .into_iter()
                .find(|plugin| request["path"] == format!("/{plugin}"))?;
            let port = match request["port"].as_str() {
                Some(name) => &named(&container["ports"], name)?["containerPort"],
                None => &request["port"],
            };
            Some(Probe {
                plugin,
                port: port.as_u64()?.try_into().ok()?,
            })
        };
        let probes = ["livenessProbe", "readinessProbe", "startupProbe"]
            .into_iter()
            .filter_map(probe)
            .collect();
        Some(Self {
            image: container["image"].as_str()?.into(),
            probes,
        })
    }

    /// Whether the image has the name of the project's own, and so has no other plugins.
    pub(crate) fn is_stock(&self) -> bool {
        let repository = ImageName::parse(&self.image).repository;
        repository.ends_with("coredns/coredns") || repository.ends_with("mirrored-coredns-coredns")
    }

    /// The release, whichever registry mirrors it. The error says why it cannot be told.
    pub(crate) fn release(&self) -> Result<Version, String> {
        let image = &self.image;
        let tag = ImageName::parse(image).tag.ok_or_else(|| {
            format!("the image {image} has no tag, so its CoreDNS version is unknown")
        })?;
        Version::parse(tag.trim_start_matches('v'))
            .ok()
            .filter(|version| {
                version.major == 1 && version.pre.is_empty() && version.build.is_empty()
            })
            .ok_or_else(|| format!("the tag of the image {image} is not that of a CoreDNS release"))
    }
}

fn named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    list.as_array()?.iter().find(|item| item["name"] == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_known_by_its_tag() {
        let release = |image: &str| {
            Container {
                image: image.into(),
                probes: Vec::new(),
            }
            .release()
            .ok()
        };
        for image in [
            "mirror.example:5000/coredns:v1.11.3",
            "rancher/mirrored-coredns-coredns:1.11.3",
            "coredns:1.11.3@sha256:ab",
        ] {
            assert_eq!(release(image), Some(Version::new(1, 11, 3)), "{image}");
        }
        for image in [
            "coredns:v1.6.2-100",
            "mirror.example:5000/coredns@sha256:ab",
            "coredns:latest",
            "coredns:2024.1.0",
        ] {
            assert_eq!(release(image), None, "{image}");
        }
    }
}
