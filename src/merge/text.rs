//! Three-way merges of one multi-line value.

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
    let (text, overrode_edit) = merge_once(key, base, intent, live, true)?;
    let (text, overrode_default) = merge_once(key, intent, desired, &text, false)?;
    let is_broken = |parses: fn(&str) -> bool| parses(desired) && parses(live) && !parses(&text);
    (!is_broken(is_json) && !is_broken(is_yaml)).then_some(Merged {
        text,
        overrode_edit,
        overrode_default,
    })
}

/// The merged text, and whether the two changes overlapped.
fn merge_once(
    key: &str,
    base: &str,
    ours: &str,
    theirs: &str,
    ours_wins: bool,
) -> Option<(String, bool)> {
    if base == ours {
        Some((theirs.into(), false))
    } else if key == "Corefile" {
        corefile::merge(base, ours, theirs, ours_wins)
            .ok()
            .map(|merged| (merged.text, merged.overlapped))
    } else {
        Some(by_line(base, ours, theirs, ours_wins))
    }
}

fn by_line(base: &str, ours: &str, theirs: &str, ours_wins: bool) -> (String, bool) {
    // A marker longer than every line cannot be mistaken for one.
    let width = [base, ours, theirs]
        .iter()
        .flat_map(|text| text.lines())
        .map(str::len)
        .max()
        .unwrap_or(0)
        + 1;
    let [base, ours, theirs] = [base, ours, theirs].map(|text| format!("{text}\n"));
    let merged = diffy::MergeOptions::new()
        .set_conflict_style(diffy::ConflictStyle::Merge)
        .set_conflict_marker_length(width)
        .merge(&base, &ours, &theirs);
    let overlapped = merged.is_err();
    let (mut text, mut is_wanted) = (String::new(), true);
    for line in merged.unwrap_or_else(|marked| marked).split_inclusive('\n') {
        match line.as_bytes() {
            [marker, ..] if line.trim_end_matches(['\r', '\n']).len() >= width => {
                is_wanted = *marker == b'>' || (*marker == b'<') == ours_wins;
            }
            _ if is_wanted => text.push_str(line),
            _ => {}
        }
    }
    text.pop();
    (text, overlapped)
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
        let (ours, live) = ("ours\nb\nc\nd\ne\nf", "edit\nb\nc\nd\ne\nF");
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
        let (ours, live) = (
            "top:\n- x\nnext:\n  b: 2\n  c: 3\n  d: 4\n",
            "top:\n  a: &a 1\n  b: 2\n  c: 3\n  d: *a\n",
        );
        assert!(merge("k", base, ours, ours, live).is_none());
    }
}
