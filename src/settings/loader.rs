//! Reads the layers of settings: `config.yaml`, `config.yaml.d/*.yaml`, `MANIFESTD_*` variables, flags.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clap::ValueHint::{DirPath, FilePath};

use super::emptied::{self, Contents};
use super::file::{self, Content};
use super::keys::KEYS;
use super::layer::{self, Entry, Error};
use super::types::Settings;
use super::values;
use crate::suggest::{nearest, within};

const CONFIG: &str = "/etc/manifestd/config.yaml";

/// The admin files of k3s, rke2, k0s, kubeadm, MicroShift and MicroK8s. `~/.kube` may point at any cluster, so it is not here.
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
    /// The kubeconfig file [default: $KUBECONFIG, or the distribution's admin kubeconfig]
    #[arg(long, global = true, value_name = "FILE", value_hint = FilePath)]
    pub(crate) kubeconfig: Option<String>,
    /// Take the bundled addons from this directory
    #[arg(long, global = true, value_name = "DIR", value_hint = DirPath)]
    pub(crate) bundle_dir: Option<String>,
    /// This node's name [default: the host name]
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) node_name: Option<String>,
    /// Enable these bundled addons
    #[arg(long, global = true, value_name = "ADDON,…", value_delimiter = ',')]
    pub(crate) enable: Vec<String>,
    /// Disable these bundled addons, which deletes their objects
    #[arg(long, global = true, value_name = "ADDON,…", value_delimiter = ',')]
    pub(crate) disable: Vec<String>,
}

/// Holds the flags and the environment, so that the files can be read again at any time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Loader {
    flags: Flags,
    environment: BTreeMap<String, String>,
    /// What the last good load found in the files.
    last_contents: Arc<Mutex<Contents>>,
    records_each_load: bool,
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
            ..Self::default()
        }
    }

    /// For the daemon: every good load is followed by [`Self::record`].
    pub(crate) fn recording(self) -> Self {
        Self {
            records_each_load: true,
            ..self
        }
    }

    pub(crate) fn load(&self) -> Result<Settings, Error> {
        let mut settings = Settings {
            kubeconfigs: self.default_kubeconfigs(),
            ..Settings::default()
        };
        let contents = self.apply_files(&mut settings)?;
        layer::apply(&mut settings, &self.variable_entries()?, Path::new(""))?;
        layer::apply(&mut settings, &self.flag_entries()?, Path::new(""))?;
        if let Some(path) = contents
            .empty
            .iter()
            .find(|path| self.had_settings(path, &settings))
        {
            let message = "the file is empty, but it had settings before; restore them, or, if \
                you want no settings, delete the file or put a comment in it";
            return Err(Error::new(path.display().to_string(), message));
        }
        if settings.node_name.is_empty() {
            settings.node_name = host_name()?;
        }
        if settings.dns.stub_domains.contains_key(&settings.dns.domain) {
            let message = format!("{} is the cluster's own domain", settings.dns.domain);
            return Err(Error::new("the setting `dns.stubDomains`", message));
        }
        *self.last_contents() = contents;
        if self.records_each_load {
            self.record(&settings);
        }
        Ok(settings)
    }

    /// Notes in the state directory which files had settings at the last load, so that a later run refuses one
    /// that has become empty.
    pub(crate) fn record(&self, settings: &Settings) {
        for directory in self.record_directories(settings) {
            // A full disk must not stop the settings from loading, and the store reports it anyway.
            let _ = self.last_contents().record(&directory);
        }
    }

    fn had_settings(&self, path: &Path, settings: &Settings) -> bool {
        let is_recorded = |directory: &PathBuf| emptied::recorded(directory).contains(path);
        self.last_contents().with_settings.contains(path)
            || self.record_directories(settings).iter().any(is_recorded)
    }

    /// The emptied file may be the one that named `stateDir`, so the directory that systemd gives the service has a
    /// record too.
    fn record_directories(&self, settings: &Settings) -> Vec<PathBuf> {
        let of_service = self
            .environment
            .get("STATE_DIRECTORY")
            .and_then(|paths| std::env::split_paths(paths).next());
        std::iter::once(settings.state_dir.clone())
            .chain(of_service)
            .collect()
    }

    fn last_contents(&self) -> MutexGuard<'_, Contents> {
        self.last_contents
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn apply_files(&self, settings: &mut Settings) -> Result<Contents, Error> {
        let config = self.config();
        let mut paths = self
            .fragments()
            .map_err(|error| unreadable(&self.fragment_dir(), &error))?;
        if self.named_config().is_some() || !is_absent(&config) {
            paths.insert(0, config.clone());
        }
        let mut contents = Contents::default();
        for path in paths {
            let bytes = std::fs::read(&path).map_err(|error| unreadable(&path, &error))?;
            match file::apply(settings, &path, &bytes, config.parent().unwrap_or(&config))? {
                Content::Empty => contents.empty.insert(path),
                Content::OnlyComments => contents.with_only_comments.insert(path),
                Content::Settings => contents.with_settings.insert(path),
            };
        }
        Ok(contents)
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
            let fail = |message| Error::new(place, message);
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

    fn flag_entries(&self) -> Result<Vec<Entry>, Error> {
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
        let mut entries = Vec::new();
        for (key, flag, text) in given {
            let Some(text) = text else { continue };
            // `--dir "$UNSET"` must not fall back on the real directory.
            if text.trim().is_empty() {
                return Err(Error::new(flag, "needs a value"));
            }
            entries.push(Entry {
                key: key.into(),
                value: text.into(),
                place: flag.into(),
            });
        }
        Ok(entries)
    }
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
    Error::new(path.display().to_string(), message)
}

fn host_name() -> Result<String, Error> {
    let name = nix::unistd::gethostname().map_err(|error| error.to_string());
    name.and_then(|name| values::node_name(&name.to_string_lossy().to_lowercase()))
        .map_err(|message| Error::new("the host name", format!("{message}; set nodeName")))
}
