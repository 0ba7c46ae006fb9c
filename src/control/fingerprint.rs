//! Whether a command and the daemon mean the same settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::settings::Settings;

/// The settings that bear on a command's result, by their keys in the settings file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub(super) fn of(settings: &Settings) -> Self {
        let dns = &settings.dns;
        // A shell has $KUBECONFIG and a service does not, so only the file that is chosen counts.
        let kubeconfig = settings.kubeconfigs.iter().find(|path| path.exists());
        let values: &[(&str, &dyn std::fmt::Debug)] = &[
            ("dir", &resolved(&settings.dir)),
            (
                "baseDirs",
                &settings.base_dirs.iter().map(resolved).collect::<Vec<_>>(),
            ),
            ("kubeconfig", &kubeconfig.map(resolved)),
            ("nodeName", &settings.node_name),
            ("bundleDir", &settings.bundle_dir.as_ref().map(resolved)),
            ("enable", &settings.enable),
            ("disable", &settings.disable),
            ("upgrades", &settings.upgrades),
            ("rollback", &settings.rollback),
            ("rolloutTimeout", &settings.rollout_timeout),
            ("pruneAfter", &settings.prune_after),
            ("recreateAfter", &settings.recreate_after),
            ("registry", &settings.registry),
            ("images", &settings.images),
            ("vars", &settings.vars),
            ("strictVars", &settings.strict_vars),
            ("restartOnChange", &settings.restart_on_change),
            (
                "sops.ageKeyFile",
                &settings.sops_age_key_file.as_ref().map(resolved),
            ),
            ("releases.trustedKeys", &settings.releases.trusted_keys),
            ("releases.only", &settings.releases.only),
            ("--release", &settings.releases.previewed),
            ("dns.provider", &dns.provider),
            ("dns.domain", &dns.domain),
            ("dns.clusterIP", &dns.cluster_ip),
            ("dns.upstreams", &dns.upstreams),
            ("dns.stubDomains", &dns.stub_domains),
            ("dns.reverseCIDRs", &dns.reverse_cidrs),
            ("dns.hosts", &dns.hosts),
            ("dns.nodeLocal", &dns.node_local),
            ("dns.autoscaler", &dns.autoscaler),
        ];
        Self(
            values
                .iter()
                .map(|(key, value)| ((*key).to_owned(), format!("{value:?}")))
                .collect(),
        )
    }

    /// A daemon of an earlier release knows fewer settings, and only those that both know are compared.
    pub(super) fn differences<'a>(&'a self, other: &Self) -> Vec<&'a str> {
        self.0
            .iter()
            .filter(|(key, value)| other.0.get(*key).is_some_and(|theirs| theirs != *value))
            .map(|(key, _)| key.as_str())
            .collect()
    }
}

fn resolved(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    path.canonicalize()
        .unwrap_or_else(|_| path.components().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differences(a: &Settings, b: &Settings) -> String {
        Fingerprint::of(a)
            .differences(&Fingerprint::of(b))
            .join(" ")
    }

    #[test]
    fn a_difference_is_named_as_in_the_settings_file() {
        let mut other = Settings {
            disable: vec!["coredns".into()],
            ..Settings::default()
        };
        other.dns.cluster_ip = "10.43.0.53".parse().ok();
        assert_eq!(
            differences(&Settings::default(), &other),
            "disable dns.clusterIP"
        );
    }

    #[test]
    fn two_ways_to_the_same_files_are_no_difference() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        std::fs::write(at("admin.conf"), "").unwrap();
        std::os::unix::fs::symlink(at("admin.conf"), at("link")).unwrap();
        let daemon = Settings {
            dir: at("new"),
            kubeconfigs: vec![at("k3s.yaml"), at("admin.conf")],
            ..Settings::default()
        };
        let shell = Settings {
            dir: at("new/"),
            kubeconfigs: vec![at("link")],
            ..Settings::default()
        };
        assert_eq!(differences(&daemon, &shell), "");
    }

    #[test]
    fn every_setting_is_compared_unless_only_the_daemon_uses_it() {
        let settings = serde_json::to_value(Settings::default()).unwrap();
        let count = |value: &serde_json::Value| value.as_object().unwrap().len();
        let not_compared = ["stateDir", "resync", "metrics.listen"];
        let all = count(&settings) - 2 + count(&settings["dns"]) + count(&settings["releases"]);
        assert_eq!(
            Fingerprint::of(&Settings::default()).0.len() + not_compared.len(),
            all
        );
    }
}
