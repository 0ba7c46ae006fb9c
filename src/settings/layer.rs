//! Applies one layer of settings: a file, the variables or the flags.

use std::collections::BTreeMap;
use std::path::Path;

use serde_yaml::Value;

use super::keys::{ALIASES, Given, KEYS, SECTIONS};
use super::types::Settings;
use super::values;
use crate::suggest::nearest;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub(crate) struct Error {
    /// A file with its line, a variable or a flag.
    place: String,
    message: String,
}

impl Error {
    pub(super) fn new(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            place: place.into(),
            message: message.into(),
        }
    }
}

/// One setting as one layer gives it.
pub(super) struct Entry {
    /// As it is written, which may be an alias.
    pub(super) key: String,
    pub(super) value: Value,
    pub(super) place: String,
}

/// A key without a value changes nothing. Relative paths start at `base`.
pub(super) fn apply(settings: &mut Settings, entries: &[Entry], base: &Path) -> Result<(), Error> {
    let mut seen = BTreeMap::new();
    for entry in entries {
        let fail = |message| Error::new(&entry.place, message);
        let value = &entry.value;
        let key = ALIASES
            .iter()
            .find(|(alias, _)| *alias == entry.key)
            .map_or(entry.key.as_str(), |(_, key)| key);
        let (.., set) = KEYS
            .iter()
            .find(|(name, ..)| *name == key)
            .ok_or_else(|| fail(unknown_key(key)))?;
        if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) {
            continue;
        }
        if let Some(other) = seen.insert(key, entry) {
            return Err(fail(format!(
                "{} and {} are one setting; keep one of them",
                other.key, entry.key
            )));
        }
        set(settings, &Given { value, base })
            .map_err(|message| fail(format!("{}: {message}", entry.key)))?;
        let names = |key| {
            seen.get(key)
                .and_then(|entry| values::list(&entry.value, values::name).ok())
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
    // Comparing only the last part also finds a key that was indented too much or too little.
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
