//! What names a release, and its index. No I/O.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use semver::{BuildMetadata, Prerelease};
use serde::{Deserialize, Serialize};

use crate::object::Hash;

/// The folder of a release that has the charts which `pack` has pulled.
pub(crate) const PULLED_CHARTS: &str = ".charts";

const LONGEST_WORD: usize = 63;

/// One version of a release, with one content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReleaseId {
    pub(crate) name: Arc<str>,
    pub(crate) version: ReleaseVersion,
    /// The hash of its index, and so of all its files.
    pub(crate) digest: Hash,
}

/// What a release holds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Index {
    pub(crate) id: ReleaseId,
    /// The hash of each file, by its relative path.
    pub(crate) files: BTreeMap<String, Hash>,
}

/// Numbers with dots, or a semantic version. `1.0` and `v1` are the same version.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct ReleaseVersion {
    text: String,
    /// The numbers without the zeros at their end.
    numbers: Vec<u64>,
    prerelease: Prerelease,
}

/// Checks the name of a release, which goes into file names, labels and commands.
pub(crate) fn parse_name(typed: &str) -> Result<Arc<str>, String> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    if typed.len() <= LONGEST_WORD
        && typed.starts_with(|first: char| first.is_ascii_alphanumeric())
        && typed.chars().all(is_allowed)
    {
        return Ok(typed.into());
    }
    Err(format!(
        "the name of a release has up to {LONGEST_WORD} letters, digits, dots, dashes and underscores, and starts \
         with a letter or a digit"
    ))
}

impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

impl ReleaseVersion {
    fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('v').unwrap_or(text);
        let (bare, build) = bare.split_once('+').unwrap_or((bare, ""));
        let (bare, prerelease) = bare.split_once('-').unwrap_or((bare, ""));
        if text.len() > LONGEST_WORD || text.ends_with(['-', '+']) {
            return None;
        }
        BuildMetadata::new(build).ok()?;
        let numbers = bare.split('.').map(|number| number.parse().ok());
        let mut numbers: Vec<u64> = numbers.collect::<Option<_>>()?;
        while numbers.last() == Some(&0) {
            numbers.pop();
        }
        Some(Self {
            text: text.into(),
            numbers,
            prerelease: Prerelease::new(prerelease).ok()?,
        })
    }
}

impl FromStr for ReleaseVersion {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or("a version is numbers with dots, such as 42 or 2026.12.1, or semver, such as 1.4.0-rc.1")
    }
}

impl TryFrom<String> for ReleaseVersion {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<ReleaseVersion> for String {
    fn from(version: ReleaseVersion) -> Self {
        version.text
    }
}

impl fmt::Display for ReleaseVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Ord for ReleaseVersion {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.numbers, &self.prerelease).cmp(&(&other.numbers, &other.prerelease))
    }
}

impl PartialOrd for ReleaseVersion {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ReleaseVersion {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ReleaseVersion {}

#[cfg(test)]
impl ReleaseId {
    pub(crate) fn example(version: u32) -> Self {
        Self {
            name: "site".into(),
            version: version.to_string().parse().unwrap(),
            digest: Hash::of_json(&version),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> ReleaseVersion {
        text.parse().unwrap()
    }

    #[test]
    fn versions_are_ordered_by_their_numbers() {
        let ascending = [
            "0",
            "1.0.0-rc.2",
            "1.0.0-rc.10",
            "1",
            "1.0.1",
            "1.9",
            "v1.10",
            "9",
            "10",
            "2026.01.05",
        ];
        for pair in ascending.windows(2) {
            assert!(version(pair[0]) < version(pair[1]), "{pair:?}");
        }
        assert_eq!(version("1"), version("v1.0.0+abc"));
        assert_eq!(version("v1.0").to_string(), "v1.0");
    }

    #[test]
    fn other_words_are_no_versions_or_names() {
        for text in [
            "", "latest", "1.", "1..2", "-1", "1-", "1+", "1 ", "1-a\"b", "1+\n",
        ] {
            assert!(text.parse::<ReleaseVersion>().is_err(), "{text:?}");
        }
        for text in ["", ".site", "-site", "a/b", "a b", "a\"b", &"a".repeat(64)] {
            assert!(parse_name(text).is_err(), "{text:?}");
        }
    }
}
