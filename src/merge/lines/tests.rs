//! diffy, an independent implementation, reads and applies the diffs.

use proptest::prelude::*;

use super::*;

fn unified(old: &str, new: &str) -> String {
    hunks(old, new, 3).iter().map(Hunk::to_string).collect()
}

fn patched(old: &str, new: &str) -> String {
    let patch = format!("--- old\n+++ new\n{}", unified(old, new));
    diffy::apply(old, &diffy::Patch::from_str(&patch).unwrap()).unwrap()
}

fn text_of(lines: &[String]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

#[test]
fn a_diff_has_the_customary_form() {
    let old = "a\n\nc\nd\ne\nf\ng\nh\ni\nj\nk";
    let new = "A\n\nc\nd\ne\nf\ng\nh\ni\nj\nk\nl\n";
    let expected = diffy::create_patch(old, new).to_string();
    assert_eq!(
        format!("--- original\n+++ modified\n{}", unified(old, new)),
        expected
    );
}

#[test]
fn long_texts_that_differ_throughout_have_a_correct_diff() {
    let mut random = fastrand::Rng::with_seed(1);
    for distinct_lines in [2, 50, 1_000_000] {
        let [old, new] = [1000, 1300].map(|length| {
            let lines = (0..length).map(|_| random.u32(..distinct_lines).to_string());
            text_of(&lines.collect::<Vec<_>>())
        });
        assert_eq!(patched(&old, &new), new);
        assert_eq!(patched(&new, &old), old);
    }
}

#[test]
fn many_edits_among_equal_lines_merge_in_place() {
    let with_edits = |offsets: &[usize]| {
        let line = |index: usize| {
            if offsets.contains(&(index % 10)) {
                format!("edit {index}")
            } else {
                "same".into()
            }
        };
        text_of(&(0..3000).map(line).collect::<Vec<_>>())
    };
    let merged = merge(
        &with_edits(&[]),
        &with_edits(&[2]),
        &with_edits(&[7]),
        Winner::Ours,
    );
    assert!(!merged.overlapped);
    assert!(merged.text == with_edits(&[2, 7]));
}

#[test]
fn a_long_insertion_does_not_hide_an_edit_behind_it() {
    let numbered = |name: &str| {
        (0..1000)
            .map(|index| format!("{name} {index}\n}}\n"))
            .collect::<String>()
    };
    let base = numbered("old");
    let ours = format!("{}{base}end\n", numbered("new"));
    let merged = merge(
        &base,
        &ours,
        &base.replace("old 500\n", "mine\n"),
        Winner::Ours,
    );
    assert!(!merged.overlapped);
    assert!(merged.text == ours.replace("old 500\n", "mine\n"));
}

const TEXT: &str = "([a-d]?\n){0,20}[a-d]?";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_diff_leads_from_the_old_text_to_the_new(old in TEXT, new in TEXT) {
        prop_assert_eq!(patched(&old, &new), new);
    }

    #[test]
    fn a_change_of_one_side_or_of_both_alike_arrives_whole(base in TEXT, changed in TEXT) {
        for [ours, theirs] in [[&changed, &base], [&base, &changed], [&changed, &changed]] {
            let merged = merge(&base, ours, theirs, Winner::Theirs);
            prop_assert_eq!(&merged.text, &changed);
            prop_assert!(!merged.overlapped);
        }
    }

    #[test]
    fn the_winner_matters_only_where_an_overlap_is_reported(base in TEXT, ours in TEXT, theirs in TEXT) {
        let [one, other] = [Winner::Ours, Winner::Theirs].map(|winner| merge(&base, &ours, &theirs, winner));
        prop_assert!(one.overlapped || one.text == other.text);
    }
}
