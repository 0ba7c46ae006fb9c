//! The three-way merge of texts, line by line.

use super::align::common_lines;

/// The side whose lines are taken where both sides have changed the same or adjacent lines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Winner {
    Ours,
    Theirs,
}

pub(crate) struct Merged {
    pub(crate) text: String,
    /// Whether the changes overlapped, so that one side lost some of its own.
    pub(crate) overlapped: bool,
}

pub(crate) fn merge(base: &str, ours: &str, theirs: &str, winner: Winner) -> Merged {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| Vec::from_iter(text.split('\n')));
    let in_ours = new_indices(&base, &ours);
    let in_theirs = new_indices(&base, &theirs);
    // The lines that neither side has changed divide the texts into chunks, and so does their end.
    let unchanged = (0..base.len()).filter_map(|line| {
        Some(Indices {
            base: line,
            ours: in_ours[line]?,
            theirs: in_theirs[line]?,
        })
    });
    let text_end = Indices {
        base: base.len(),
        ours: ours.len(),
        theirs: theirs.len(),
    };

    let mut lines: Vec<&str> = Vec::new();
    let mut overlapped = false;
    let mut start = Indices::default();
    for end in unchanged.chain([text_end]) {
        let base_chunk = &base[start.base..end.base];
        let our_chunk = &ours[start.ours..end.ours];
        let their_chunk = &theirs[start.theirs..end.theirs];
        let we_changed = our_chunk != base_chunk;
        let overlaps = we_changed && their_chunk != base_chunk && their_chunk != our_chunk;
        let takes_ours = if overlaps {
            winner == Winner::Ours
        } else {
            we_changed
        };
        lines.extend(if takes_ours { our_chunk } else { their_chunk });
        lines.extend(base.get(end.base));
        overlapped |= overlaps;
        start = Indices {
            base: end.base + 1,
            ours: end.ours + 1,
            theirs: end.theirs + 1,
        };
    }
    Merged {
        text: lines.join("\n"),
        overlapped,
    }
}

/// A line's index in each of the three texts.
#[derive(Default)]
struct Indices {
    base: usize,
    ours: usize,
    theirs: usize,
}

/// For each line of `old`, its index in `new` if it is still there.
fn new_indices(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let mut indices = vec![None; old.len()];
    for common in common_lines(old, new) {
        indices[common.old] = Some(common.new);
    }
    indices
}
