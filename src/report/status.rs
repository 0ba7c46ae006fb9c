//! The answers of `status` and `diff`.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ObjectName, Trouble};
use crate::object::is_transient_annotation;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Status {
    pub(crate) node: String,
    /// Why the cluster is away. The rest is then what the store last knew.
    pub(crate) unreachable: Option<String>,
    /// About the node as a whole: a failed mount, a damaged store.
    pub(crate) warnings: Vec<String>,
    #[serde(default)]
    pub(crate) releases: Vec<ReleaseStatus>,
    pub(crate) addons: Vec<AddonStatus>,
    pub(crate) orphaned: Vec<Orphan>,
    pub(crate) ignored: Vec<Ignored>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReleaseStatus {
    pub(crate) name: String,
    /// The version in force, or empty if none is.
    pub(crate) version: String,
    /// The digest of that version.
    pub(crate) digest: String,
    /// One of `applied`, `pending`, `failed` and `held`.
    pub(crate) state: State,
    /// The health of the version in force.
    pub(crate) health: Health,
    pub(crate) message: String,
    /// The version in its file, if that is not the one in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) offered: Option<String>,
    /// The versions that a rollback can go to, the most recent first.
    pub(crate) kept: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AddonStatus {
    pub(crate) name: String,
    pub(crate) source: SourceKind,
    /// A bundled addon's version, or the start of a file's hash.
    pub(crate) version: String,
    /// This node's newest revision; 0 before the first.
    pub(crate) revision: u32,
    pub(crate) state: State,
    pub(crate) health: Health,
    /// Why it is not applied or not healthy, with the next step; else empty.
    pub(crate) message: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) objects: Vec<ObjectStatus>,
    /// The marker at the top of the directory keeps a change to this addon from being applied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) held_back: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SourceKind {
    Bundle,
    #[default]
    File,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Applied,
    /// What is on disk is not yet in the cluster.
    #[default]
    Pending,
    Failed,
    Skipped,
    Disabled,
    Foreign,
    Superseded,
    /// A newer bundle waits for `upgrade`, or a rollback holds.
    Held,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Health {
    Healthy,
    Unhealthy,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ObjectStatus {
    pub(crate) api_version: String,
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    pub(crate) state: ObjectState,
    pub(crate) health: Health,
    pub(crate) message: String,
    /// What keeps the object from becoming healthy, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cause: Option<Trouble>,
    pub(crate) edits: Vec<EditSummary>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ObjectState {
    Applied,
    #[default]
    Pending,
    Failed,
    /// Someone deleted it, and it has not come back.
    Deleted,
    Terminating,
    /// Another deployer's.
    Foreign,
    /// Deleted and made anew by someone.
    Replaced,
    /// Another addon declares it too, and owns it.
    Duplicate,
    /// Left as it is, for the reason in the message.
    Held,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EditSummary {
    /// As people write it: `spec.template.spec.containers[coredns].image`.
    pub(crate) path: String,
    /// Empty where the server does not record it, as for a removed field.
    pub(crate) manager: String,
    /// RFC 3339.
    pub(crate) time: Option<String>,
}

impl EditSummary {
    /// Whether it only records something that happened once, as `kubectl rollout restart` does.
    /// Such an edit stays like any other, but there is nothing to keep or to drop.
    pub(crate) fn is_transient(&self) -> bool {
        let Some((_, key)) = self.path.split_once("metadata.annotations") else {
            return false;
        };
        is_transient_annotation(key.trim_matches(['.', '[', '"', ']']))
    }
}

/// A field with two values. `None` means that the field is absent on that side.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    #[serde(flatten)]
    pub(crate) summary: EditSummary,
    pub(crate) declared: Option<Value>,
    pub(crate) live: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Orphan {
    pub(crate) addon: String,
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    pub(crate) reason: String,
}

/// A file or directory that is not used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ignored {
    pub(crate) path: String,
    /// The cause in words, for people.
    pub(crate) reason: String,
    /// The cause as data, for decisions. JSON has only the words.
    #[serde(skip)]
    pub(crate) cause: Option<IgnoreReason>,
}

impl Ignored {
    pub(crate) fn new(path: &str, cause: IgnoreReason) -> Self {
        Self {
            path: path.into(),
            reason: cause.to_string(),
            cause: Some(cause),
        }
    }

    /// Whether the file was plainly meant to have an effect, so that `check` fails on it.
    pub(crate) fn is_mistake(&self) -> bool {
        self.cause.as_ref().is_some_and(IgnoreReason::is_mistake)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum IgnoreReason {
    NotAManifest,
    NotADropIn,
    UnprintableName,
    SymlinkLoop,
    /// A later directory has a file of the same name.
    Replaced {
        by: PathBuf,
    },
    /// The setting `releases.only` is on.
    NotInRelease,
    NestedRelease,
    /// Another file has the same release, in a version that is no lower.
    OtherRelease {
        file: String,
    },
    /// A release file with this fault, which a newer one makes needless.
    FaultyRelease(String),
    BaseOrComponent,
    NotInKustomization,
    /// A directory with a `Chart.yaml`.
    UnnamedChart,
    StrayCorefile,
    /// Such as `web.yaml.skipped`, with which someone meant to hold the addon `web.yaml`.
    MisspeltMarker {
        addon: String,
    },
    /// A marker among drop-ins or inside a kustomization.
    MarkerInsideAddon {
        addon: String,
    },
    MarkerWithoutAddon {
        nearest: String,
    },
    /// Such as `web.d` beside `web.yaml`.
    MisnamedDropInDirectory {
        meant: String,
    },
    DropInsWithoutAddon {
        nearest: Option<String>,
    },
    NestedDropIn {
        directory: String,
    },
}

impl IgnoreReason {
    fn is_mistake(&self) -> bool {
        matches!(
            self,
            Self::StrayCorefile
                | Self::MisspeltMarker { .. }
                | Self::MarkerInsideAddon { .. }
                | Self::MisnamedDropInDirectory { .. }
                | Self::DropInsWithoutAddon { .. }
                | Self::NestedDropIn { .. }
        )
    }
}

impl fmt::Display for IgnoreReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAManifest => f.write_str("its name does not end in .yaml, .yml or .json"),
            Self::NotADropIn => {
                f.write_str("its name does not end in .yaml, .yml, .json or .corefile")
            }
            Self::UnprintableName => f.write_str("its name is not printable UTF-8; rename it"),
            Self::SymlinkLoop => {
                f.write_str("this symlink leads to a directory above it, which is read only once")
            }
            Self::Replaced { by } => write!(f, "{} replaces it", by.display()),
            Self::NotInRelease => {
                f.write_str("it is in no release, and the setting releases.only is on")
            }
            Self::NestedRelease => {
                f.write_str("a release is not read from a subdirectory; move it to the top level")
            }
            Self::OtherRelease { file } => {
                write!(f, "{file} has the same release, and takes precedence")
            }
            Self::FaultyRelease(fault) => f.write_str(fault),
            Self::BaseOrComponent => f.write_str(
                "it is a base or component, applied through the kustomizations that use it",
            ),
            Self::NotInKustomization => {
                f.write_str("it is inside a kustomization that does not name it")
            }
            Self::UnnamedChart => f.write_str("it is a Helm chart, and no HelmChart names it"),
            Self::StrayCorefile => {
                f.write_str("a Corefile fragment is a drop-in; move it into coredns.yaml.d/")
            }
            Self::MisspeltMarker { addon } => {
                write!(
                    f,
                    "this is not a marker; to skip the addon, name it {addon}.skip"
                )
            }
            Self::MarkerInsideAddon { addon } => {
                write!(
                    f,
                    "a marker skips a whole addon, not a part of one; name it {addon}.skip"
                )
            }
            Self::MarkerWithoutAddon { nearest } => {
                write!(f, "no addon has this name; did you mean {nearest}.skip?")
            }
            Self::MisnamedDropInDirectory { meant } => {
                write!(f, "this is not applied; for drop-ins, rename it to {meant}")
            }
            Self::DropInsWithoutAddon { nearest: None } => {
                f.write_str("these drop-ins have no addon")
            }
            Self::DropInsWithoutAddon {
                nearest: Some(nearest),
            } => write!(f, "these drop-ins have no addon; did you mean {nearest}?"),
            Self::NestedDropIn { directory } => {
                write!(f, "drop-ins must be directly in {directory}; move it there")
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Diff {
    pub(crate) objects: Vec<EditedObject>,
    pub(crate) failures: Vec<super::Note>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EditedObject {
    pub(crate) addon: String,
    #[serde(flatten)]
    pub(crate) object: ObjectName,
    pub(crate) edits: Vec<Edit>,
}

/// What `capture` turns into drop-ins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Captured {
    pub(crate) source: SourceKind,
    /// Each edited object as declared, and the same with its edits.
    pub(crate) objects: Vec<(Value, Value)>,
    /// Edited objects whose values must not be written out.
    pub(crate) secrets: Vec<ObjectName>,
}

impl AddonStatus {
    /// Why the addon is unhealthy, without the counts of pods that change from moment to moment.
    /// Each change of this text costs a write to the `Addon` record.
    pub(crate) fn lasting_trouble(&self) -> String {
        if self.health != Health::Unhealthy {
            return String::new();
        }
        let unready: Vec<String> = self
            .objects
            .iter()
            .filter(|object| object.health == Health::Unhealthy)
            .map(|object| match &object.cause {
                Some(cause) => format!("{} ({cause})", object.object),
                None => object.object.to_string(),
            })
            .collect();
        if unready.is_empty() {
            return self.message.clone();
        }
        format!("not ready: {}", unready.join(", "))
    }

    /// What is known to keep the addon from becoming healthy. A rollout that is under way has no
    /// such cause, and neither has a restart, of which the workload's own addon tells.
    pub(crate) fn known_cause(&self, is_restarting: bool) -> Option<String> {
        let causes: Vec<String> = self
            .objects
            .iter()
            .filter_map(|object| {
                let cause = object.cause.as_ref()?;
                Some(format!("{}: {cause}", object.object))
            })
            .collect();
        if !causes.is_empty() {
            return Some(causes.join("; "));
        }
        let is_about_the_whole = self.health == Health::Unhealthy
            && self.state == State::Applied
            && self
                .objects
                .iter()
                .all(|object| object.health != Health::Unhealthy);
        (is_about_the_whole && !is_restarting).then(|| self.message.clone())
    }

    pub(crate) fn edits(&self) -> usize {
        self.objects.iter().map(|object| object.edits.len()).sum()
    }
}

impl Edit {
    /// Its values are secret, and are not shown.
    pub(crate) fn is_hidden(&self) -> bool {
        [&self.declared, &self.live]
            .into_iter()
            .flatten()
            .any(|value| value == super::HIDDEN)
    }
}
