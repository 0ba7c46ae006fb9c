//! Three-way merges of one multi-line value.

use super::lines::{self, Winner};
use crate::{corefile, yaml};

pub(super) struct Merged {
    pub(super) text: String,
    /// The operator's change replaced part of the edit.
    pub(super) overrode_edit: bool,
    /// The edit kept out part of a bundle's change.
    pub(super) overrode_default: bool,
}

/// The operator's changes (`base` to `intent`) win where they overlap the edit, and the bundle's
/// (`intent` to `desired`) lose. `None` if the value must be decided as a whole.
pub(super) fn merge(
    key: &str,
    base: &str,
    intent: &str,
    desired: &str,
    live: &str,
) -> Option<Merged> {
    if !base.trim_end().contains('\n') {
        return None;
    }
    let with_operator = merge_once(key, base, intent, live, Winner::Ours)?;
    let with_bundle = merge_once(key, intent, desired, &with_operator.text, Winner::Theirs)?;
    let text = with_bundle.text;
    let is_broken = |parses: fn(&str) -> bool| !parses(&text) && parses(desired) && parses(live);
    if is_broken(is_json) || is_broken(is_yaml) {
        return None;
    }
    Some(Merged {
        text,
        overrode_edit: with_operator.overlapped,
        overrode_default: with_bundle.overlapped,
    })
}

/// `None` if the value is a Corefile that does not parse.
fn merge_once(
    key: &str,
    base: &str,
    ours: &str,
    theirs: &str,
    winner: Winner,
) -> Option<lines::Merged> {
    if base == ours {
        return Some(lines::Merged {
            text: theirs.into(),
            overlapped: false,
        });
    }
    if key != "Corefile" {
        return Some(lines::merge(base, ours, theirs, winner));
    }
    let merged = corefile::merge(base, ours, theirs, winner == Winner::Ours).ok()?;
    Some(lines::Merged {
        text: merged.text,
        overlapped: merged.overlapped,
    })
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Most prose reads as one YAML scalar, which says nothing.
fn is_yaml(text: &str) -> bool {
    let is_structured =
        |document: &yaml::Document| document.value.is_object() || document.value.is_array();
    yaml::read(text.as_bytes()).is_ok_and(|documents| documents.iter().all(is_structured))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str = "a\nb\nc\nd\ne\nf";

    #[test]
    fn distant_changes_both_arrive() {
        let merged = merge("k", BASE, BASE, "a\nb\nc\nd\ne\nF", "A\nb\nc\nd\ne\nf").unwrap();
        assert_eq!(
            (merged.text.as_str(), merged.overrode_default),
            ("A\nb\nc\nd\ne\nF", false)
        );
    }

    #[test]
    fn an_overlap_goes_to_the_operator_but_not_to_a_bundle() {
        let ours = "ours\nb\nc\nd\ne\nf";
        let live = "edit\nb\nc\nd\ne\nF";
        let bundle = merge("k", BASE, BASE, ours, live).unwrap();
        assert_eq!(
            (bundle.text.as_str(), bundle.overrode_default),
            (live, true)
        );
        let operator = merge("k", BASE, ours, ours, live).unwrap();
        assert_eq!(
            (operator.text.as_str(), operator.overrode_edit),
            ("ours\nb\nc\nd\ne\nF", true)
        );
    }

    #[test]
    fn a_merge_that_breaks_yaml_is_none() {
        let base = "top:\n  a: 1\n  b: 2\n  c: 3\n  d: 4\n";
        let ours = "top:\n- x\nnext:\n  b: 2\n  c: 3\n  d: 4\n";
        let live = "top:\n  a: &a 1\n  b: 2\n  c: 3\n  d: *a\n";
        assert!(merge("k", base, ours, ours, live).is_none());
    }
}
