//! `addon.yaml`, and the choice among an addon's variants.

use std::fmt;

use semver::{Version, VersionReq};
use serde::{Deserialize, Deserializer};

use crate::model::names::split;
use crate::model::{Bundle, Facts};
use crate::settings::Settings;

use super::values;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Description {
    pub(super) version: Version,
    #[serde(default, rename = "description")]
    _summary: String,
    /// Whether it is on when neither `enable` nor `disable` names it.
    #[serde(default)]
    pub(super) enabled: Condition,
    /// What must hold even when `enable` names it.
    pub(super) requires: Option<Condition>,
    #[serde(default, deserialize_with = "range")]
    kubernetes: VersionReq,
    /// The distributions that install their own copy.
    #[serde(default)]
    pub(super) shipped_by: Vec<String>,
}

/// Takes `>=1.29 <1.31` as well as `>=1.29, <1.31`.
fn range<'de, D: Deserializer<'de>>(deserializer: D) -> Result<VersionReq, D::Error> {
    let text = String::deserialize(deserializer)?.replace(", ", ",");
    text.trim()
        .replace(" <", ",<")
        .replace(" >", ",>")
        .parse()
        .map_err(serde::de::Error::custom)
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "expected true, false or an expression over the settings"
)]
pub(super) enum Condition {
    Fixed(bool),
    Expression(String),
}

impl Default for Condition {
    fn default() -> Self {
        Self::Fixed(true)
    }
}

impl Condition {
    pub(super) fn holds(
        &self,
        settings: &Settings,
        facts: &Facts,
    ) -> Result<bool, minijinja::Error> {
        let text = match self {
            Self::Fixed(value) => return Ok(*value),
            Self::Expression(text) => text,
        };
        let value = values::environment()
            .compile_expression(text)?
            .eval(values::context(settings, facts))?;
        if value.is_undefined() {
            return Err(minijinja::Error::new(
                minijinja::ErrorKind::UndefinedError,
                format!("{self} is not a setting"),
            ));
        }
        Ok(value.is_true())
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(value) => write!(f, "`{value}`"),
            Self::Expression(text) => write!(f, "`{text}`"),
        }
    }
}

/// One `addon.yaml` and the templates beside it.
pub(super) struct Variant {
    folder: String,
    pub(super) description: Description,
}

impl Variant {
    pub(super) fn read(path: &str, text: &str) -> Result<Self, serde_yaml::Error> {
        Ok(Self {
            folder: split(path).0.into(),
            description: serde_yaml::from_str(text)?,
        })
    }

    pub(super) fn owns(&self, path: &str) -> bool {
        split(path).0 == self.folder && !is_description(path)
    }
}

pub(super) fn is_description(path: &str) -> bool {
    split(path).1 == "addon.yaml"
}

impl Bundle {
    /// A subfolder whose range fits comes before the top folder. With no cluster to ask, the
    /// variant for the newest Kubernetes is taken.
    pub(super) fn variant(&self, facts: &Facts) -> Result<Variant, String> {
        let descriptions = self.files.iter().filter(|(path, _)| is_description(path));
        let mut variants: Vec<_> = descriptions
            .filter_map(|(path, text)| Variant::read(path, text).ok())
            .collect();
        variants.sort_by_key(|variant| variant.folder.is_empty());
        let fitting = |version: &Version| {
            variants
                .iter()
                .position(|variant| variant.description.kubernetes.matches(version))
        };
        let index = match &facts.kubernetes {
            Some(version) => fitting(&Version::new(version.major, version.minor, version.patch)),
            None => (0..100)
                .rev()
                .find_map(|minor| fitting(&Version::new(1, minor, 0))),
        };
        let ranges: Vec<_> = variants
            .iter()
            .map(|variant| variant.description.kubernetes.to_string())
            .collect();
        index
            .and_then(|index| variants.into_iter().nth(index))
            .ok_or_else(|| format!("it needs Kubernetes {}", ranges.join(" or ")))
    }
}
