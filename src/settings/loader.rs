//! Reads the layers of settings: `config.yaml`, `config.yaml.d/*.yaml`, `MANIFESTD_*` variables, flags.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use clap::ValueHint::{DirPath, FilePath};
use serde_yaml::Value;

use super::keys::{ALIASES, Given, KEYS, SECTIONS};
use super::{Settings, values};
use crate::suggest::{nearest, within};

const CONFIG: &str = "/etc/manifestd/config.yaml";

/// Of k3s, rke2, k0s, kubeadm, MicroShift and MicroK8s. `~/.kube` may point at any cluster, so it is not here.
const ADMIN_KUBECONFIGS: [&str; 6] = [
    "/etc/rancher/k3s/k3s.yaml",
    "/etc/rancher/rke2/rke2.yaml",
    "/var/lib/k0s/pki/admin.conf",
    "/etc/kubernetes/admin.conf",
    "/var/lib/microshift/resources/kubeadmin/kubeconfig",
    "/var/snap/microk8s/current/credentials/client.config",
];

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Settings")]
pub(crate) struct Flags {
    /// The settings file [default: /etc/manifestd/config.yaml]
    #[arg(long, global = true, value_name = "FILE", value_hint = FilePath)]
    pub(crate) config: Option<PathBuf>,
    /// The directory of manifests [default: /var/lib/manifests]
    #[arg(long, global = true, value_name = "DIR", value_hint = DirPath)]
    pub(crate) dir: Option<String>,
    /// Where manifestd keeps its state [default: /var/lib/manifestd]
    #[arg(long, global = true, value_name = "DIR", value_hint = DirPath)]
    pub(crate) state_dir: Option<String>,
    /// How to reach the cluster [default: $KUBECONFIG, else the distribution's admin file]
    #[arg(long, global = true, value_name = "FILE", value_hint = FilePath)]
    pub(crate) kubeconfig: Option<String>,
    /// Take the bundled addons from this directory
    #[arg(long, global = true, value_name = "DIR", value_hint = DirPath)]
    pub(crate) bundle_dir: Option<String>,
    /// This node's name [default: the host name]
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) node_name: Option<String>,
    /// Turn bundled addons on
    #[arg(long, global = true, value_name = "ADDON,…", value_delimiter = ',')]
    pub(crate) enable: Vec<String>,
    /// Turn bundled addons off, which removes their objects
    #[arg(long, global = true, value_name = "ADDON,…", value_delimiter = ',')]
    pub(crate) disable: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub(crate) struct Error {
    /// A file with its line, a variable or a flag.
    place: String,
    message: String,
}

/// Holds the flags and the environment, so that the files can be read again at any time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loader {
    flags: Flags,
    environment: BTreeMap<String, String>,
}

/// One setting as one layer gives it.
struct Entry {
    key: String,
    value: Value,
    place: String,
}

impl Loader {
    pub(crate) fn new(
        flags: Flags,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        Self {
            flags,
            environment: environment
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .collect(),
        }
    }

    pub(crate) fn load(&self) -> Result<Settings, Error> {
        let mut settings = Settings {
            kubeconfigs: self.default_kubeconfigs(),
            ..Settings::default()
        };
        let config = self.config();
        let fragments = self
            .fragments()
            .map_err(|error| unreadable(&self.fragment_dir(), &error))?;
        let main = (self.named_config().is_some() || !is_absent(&config)).then_some(&config);
        for file in main.into_iter().chain(&fragments) {
            let bytes = std::fs::read(file).map_err(|error| unreadable(file, &error))?;
            let entries = file_entries(file, &encoding_rs::UTF_8.decode(&bytes).0)?;
            apply(&mut settings, &entries, config.parent().unwrap_or(&config))?;
        }
        apply(&mut settings, &self.variable_entries()?, Path::new(""))?;
        apply(&mut settings, &self.flag_entries(), Path::new(""))?;
        if settings.node_name.is_empty() {
            settings.node_name = host_name()?;
        }
        if settings.dns.stub_domains.contains_key(&settings.dns.domain) {
            let message = format!("{} is the cluster's own domain", settings.dns.domain);
            return Err(Error {
                place: "the setting `dns.stubDomains`".into(),
                message,
            });
        }
        Ok(settings)
    }

    /// What to watch for changes: the settings file, its `.d` directory and the files in that. They need not exist.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        [self.config(), self.fragment_dir()]
            .into_iter()
            .chain(self.fragments().unwrap_or_default())
            .collect()
    }

    /// `config.yaml.d`, beside the settings file.
    pub(crate) fn fragment_dir(&self) -> PathBuf {
        self.config().with_added_extension("d")
    }

    fn config(&self) -> PathBuf {
        let path = self.named_config().unwrap_or_else(|| CONFIG.into());
        std::path::absolute(&path).unwrap_or(path)
    }

    fn named_config(&self) -> Option<PathBuf> {
        self.flags
            .config
            .clone()
            .or_else(|| self.environment.get("MANIFESTD_CONFIG").map(PathBuf::from))
    }

    fn fragments(&self) -> io::Result<Vec<PathBuf>> {
        let dir = self.fragment_dir();
        if is_absent(&dir) {
            return Ok(Vec::new());
        }
        let mut paths = dir
            .read_dir()?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| {
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase();
            !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml"))
        });
        paths.sort();
        Ok(paths)
    }

    fn default_kubeconfigs(&self) -> Vec<PathBuf> {
        match self.environment.get("KUBECONFIG") {
            Some(paths) => std::env::split_paths(paths)
                .filter_map(|path| std::path::absolute(path).ok())
                .collect(),
            None => ADMIN_KUBECONFIGS.map(PathBuf::from).into(),
        }
    }

    fn variable_entries(&self) -> Result<Vec<Entry>, Error> {
        let mut entries = Vec::new();
        for (place, text) in &self.environment {
            let Some(name) = place.strip_prefix("MANIFESTD_") else {
                continue;
            };
            let fail = |message| Error {
                place: place.clone(),
                message,
            };
            let Some((key, ..)) = KEYS.iter().find(|(_, variable, _)| *variable == name) else {
                // Others use the prefix too (a Service named manifestd does), so only a near miss is an error.
                let variables = KEYS.iter().map(|(_, variable, _)| *variable);
                match within(2, name, nearest(name, variables)) {
                    Some(meant) => {
                        return Err(fail(format!(
                            "unknown variable (did you mean MANIFESTD_{meant}?)"
                        )));
                    }
                    None => continue,
                }
            };
            // `[::1]:53` opens with a bracket too, but does not end with one.
            let value = if text.starts_with(['[', '{']) && text.ends_with([']', '}']) {
                serde_yaml::from_str(text).map_err(|error| fail(error.to_string()))?
            } else {
                text.as_str().into()
            };
            entries.push(Entry {
                key: (*key).into(),
                value,
                place: place.clone(),
            });
        }
        Ok(entries)
    }

    fn flag_entries(&self) -> Vec<Entry> {
        let Flags {
            config: _,
            dir,
            state_dir,
            kubeconfig,
            bundle_dir,
            node_name,
            enable,
            disable,
        } = &self.flags;
        let given = [
            ("dir", "--dir", dir.clone()),
            ("stateDir", "--state-dir", state_dir.clone()),
            ("kubeconfig", "--kubeconfig", kubeconfig.clone()),
            ("bundleDir", "--bundle-dir", bundle_dir.clone()),
            ("nodeName", "--node-name", node_name.clone()),
            (
                "enable",
                "--enable",
                Some(enable.join(",")).filter(|names| !names.is_empty()),
            ),
            (
                "disable",
                "--disable",
                Some(disable.join(",")).filter(|names| !names.is_empty()),
            ),
        ];
        let entry = |(key, flag, text): (&str, &str, Option<String>)| {
            Some(Entry {
                key: key.into(),
                value: text?.into(),
                place: flag.into(),
            })
        };
        given.into_iter().filter_map(entry).collect()
    }
}

/// Applies one layer. A key without a value says nothing.
fn apply(settings: &mut Settings, entries: &[Entry], base: &Path) -> Result<(), Error> {
    let mut seen = BTreeMap::new();
    for Entry {
        key: spelling,
        value,
        place,
    } in entries
    {
        let fail = |message| Error {
            place: place.clone(),
            message,
        };
        let key = ALIASES
            .iter()
            .find(|(alias, _)| alias == spelling)
            .map_or(spelling.as_str(), |(_, key)| key);
        let (.., set) = KEYS
            .iter()
            .find(|(name, ..)| *name == key)
            .ok_or_else(|| fail(unknown_key(key)))?;
        // `--dir "$UNSET"` must not fall back on the real directory.
        if value.as_str().is_some_and(|text| text.trim().is_empty()) && place.starts_with("--") {
            return Err(fail("needs a value".into()));
        }
        if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) {
            continue;
        }
        if let Some((other, _)) = seen.insert(key, (spelling, value)) {
            return Err(fail(format!(
                "{other} and {spelling} are one setting; keep one of them"
            )));
        }
        set(settings, &Given { value, base })
            .map_err(|message| fail(format!("{spelling}: {message}")))?;
        let names = |key| {
            seen.get(key)
                .and_then(|(_, value)| values::list(value, values::name).ok())
        };
        if let (Some(enable), Some(disable)) = (names("enable"), names("disable"))
            && let Some(name) = enable.iter().find(|name| disable.contains(name))
        {
            return Err(fail(format!(
                "{name} is in both enable and disable; keep one of them"
            )));
        }
    }
    Ok(())
}

fn unknown_key(key: &str) -> String {
    fn leaf(key: &str) -> &str {
        key.rsplit('.').next().unwrap_or(key)
    }
    // By its last part, which also finds a key that was indented too much or too little.
    let spellings = || {
        KEYS.iter()
            .map(|(name, ..)| (*name, *name))
            .chain(ALIASES)
            .chain(SECTIONS.map(|s| (s, s)))
    };
    let meant = nearest(leaf(key), spellings().map(|(spelling, _)| leaf(spelling)))
        .and_then(|found| spellings().find(|(spelling, _)| leaf(spelling) == found));
    let hint = meant
        .map(|(_, name)| format!(" (did you mean {name:?}?)"))
        .unwrap_or_default();
    format!("unknown setting {key:?}{hint}")
}

fn file_entries(file: &Path, text: &str) -> Result<Vec<Entry>, Error> {
    let place = |line: Option<usize>| {
        format!(
            "{}{}",
            file.display(),
            line.map(|n| format!(":{n}")).unwrap_or_default()
        )
    };
    let document: Value = serde_yaml::from_str(text).map_err(|error| Error {
        place: place(error.location().map(|at| at.line())),
        message: error.to_string(),
    })?;
    let children = |value: &Value, section: Option<&str>| {
        let line = section.and_then(|section| line_of(text, section));
        let fail = |message: &str| Error {
            place: place(line),
            message: message.into(),
        };
        if !value.is_null() && !value.is_mapping() {
            return Err(fail(&format!(
                "{} must be lines of the form `key: value`",
                section.unwrap_or("settings")
            )));
        }
        let entry = |(key, value): (&Value, &Value)| {
            let key = values::text(key).map_err(|_| fail("a key must be a word"))?;
            let key = section.map_or(key.clone(), |section| format!("{section}.{key}"));
            Ok(Entry {
                place: place(line_of(text, &key).or(line)),
                key,
                value: value.clone(),
            })
        };
        value
            .as_mapping()
            .into_iter()
            .flatten()
            .map(entry)
            .collect::<Result<Vec<_>, _>>()
    };
    let mut entries = Vec::new();
    for entry in children(&document, None)? {
        if SECTIONS.contains(&entry.key.as_str()) {
            entries.extend(children(&entry.value, Some(&entry.key))?);
        } else {
            entries.push(entry);
        }
    }
    Ok(entries)
}

/// serde_yaml keeps no positions, so this looks for each part of `key` at the start of a line.
fn line_of(text: &str, key: &str) -> Option<usize> {
    let mut lines = text.lines().zip(1..);
    let mut find = |part: &str| {
        let opens = |line: &str| {
            line.trim_start()
                .strip_prefix(part)
                .is_some_and(|rest| rest.starts_with(':'))
        };
        lines
            .find(|(line, _)| opens(line))
            .map(|(_, number)| number)
    };
    key.split('.').try_fold(0, |_, part| find(part))
}

/// A dangling link is not absent: to ignore it would quietly bring back the defaults.
fn is_absent(path: &Path) -> bool {
    path.symlink_metadata()
        .is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    let message = match error.kind() {
        ErrorKind::PermissionDenied => {
            "no permission to read the settings; run this with sudo".into()
        }
        _ => format!("cannot read the settings: {error}"),
    };
    Error {
        place: path.display().to_string(),
        message,
    }
}

fn host_name() -> Result<String, Error> {
    let name = nix::unistd::gethostname().map_err(|error| error.to_string());
    name.and_then(|name| values::node_name(&name.to_string_lossy().to_lowercase()))
        .map_err(|message| Error {
            place: "the host name".into(),
            message: format!("{message}; set nodeName"),
        })
}
