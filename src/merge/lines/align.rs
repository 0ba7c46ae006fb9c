//! Which lines of two texts are the same line, in time that is nearly linear for any texts.
//!
//! A shortest diff takes quadratic time, and so do the diff libraries on texts that are rewritten,
//! shuffled or repetitive. Here the lines that occur once in each text are matched first, as in
//! patience diff. Between those, a search for the fewest edits looks only so far ahead.

use std::collections::HashMap;

/// The search takes time in proportion to the number of lines times the edits that it looks ahead.
/// It looks ahead as far as this product allows, within the two limits.
const EFFORT: usize = 3_000_000;
const LEAST_LOOKAHEAD: usize = 16;
const MOST_LOOKAHEAD: usize = 256;

/// A line's index in each of the two texts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub(super) old: usize,
    pub(super) new: usize,
}

/// The lines that `old` and `new` have in common, in order.
pub(super) fn common_lines(old: &[&str], new: &[&str]) -> Vec<Position> {
    // Numbers are quicker to compare than lines.
    let mut numbers = HashMap::new();
    let [old, new] = [old, new].map(|lines| -> Vec<usize> {
        let number = |line| {
            let next = numbers.len();
            *numbers.entry(line).or_insert(next)
        };
        lines.iter().map(number).collect()
    });

    let lookahead = (EFFORT / (old.len() + new.len() + 1)).clamp(LEAST_LOOKAHEAD, MOST_LOOKAHEAD);
    let mut common = Vec::new();
    let mut start = Position::default();
    for anchor in longest_ascending(&unique_lines(&old, &new)) {
        align_gap(
            &old[..anchor.old],
            &new[..anchor.new],
            start,
            lookahead,
            &mut common,
        );
        common.push(anchor);
        start = anchor.advanced(1);
    }
    align_gap(&old, &new, start, lookahead, &mut common);
    common
}

impl Position {
    pub(super) fn advanced(self, lines: usize) -> Self {
        Self {
            old: self.old + lines,
            new: self.new + lines,
        }
    }
}

/// The lines that occur exactly once in each text, in their old order.
fn unique_lines(old: &[usize], new: &[usize]) -> Vec<Position> {
    #[derive(Clone, Copy)]
    enum Found {
        Never,
        Once(usize),
        Often,
    }
    let [in_old, in_new] = [old, new].map(|lines| {
        let mut found = vec![Found::Never; old.len() + new.len()];
        for (index, &line) in lines.iter().enumerate() {
            found[line] = match found[line] {
                Found::Never => Found::Once(index),
                Found::Once(_) | Found::Often => Found::Often,
            };
        }
        found
    });
    let unique = |&line: &usize| match (in_old[line], in_new[line]) {
        (Found::Once(old), Found::Once(new)) => Some(Position { old, new }),
        _ => None,
    };
    old.iter().filter_map(unique).collect()
}

/// The longest subsequence of `lines` that is in order in the new text too.
fn longest_ascending(lines: &[Position]) -> Vec<Position> {
    // For each length, the line that ends a subsequence of that length earliest.
    let mut ends: Vec<usize> = Vec::new();
    let mut predecessors = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let length = ends.partition_point(|&end| lines[end].new < line.new);
        predecessors.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let backwards = std::iter::successors(ends.last().copied(), |&index| predecessors[index]);
    let mut longest: Vec<_> = backwards.map(|index| lines[index]).collect();
    longest.reverse();
    longest
}

/// Adds to `common` the lines that `old` and `new` have in common from `start` on.
fn align_gap(
    old: &[usize],
    new: &[usize],
    mut start: Position,
    lookahead: usize,
    common: &mut Vec<Position>,
) {
    let suffix = equal_run(old[start.old..].iter().rev(), new[start.new..].iter().rev());
    let end = Position {
        old: old.len() - suffix,
        new: new.len() - suffix,
    };
    while start.old < end.old && start.new < end.new {
        let search = Search::run(
            &old[start.old..end.old],
            &new[start.new..end.new],
            lookahead,
        );
        let in_text = |position: Position| Position {
            old: start.old + position.old,
            new: start.new + position.new,
        };
        common.extend(search.common_lines().into_iter().map(in_text));
        start = in_text(search.best);
    }
    common.extend((0..suffix).map(|lines| end.advanced(lines)));
}

fn equal_run<'a>(
    old: impl Iterator<Item = &'a usize>,
    new: impl Iterator<Item = &'a usize>,
) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).count()
}

/// Ukkonen's search for the fewest removed, added and replaced lines, cut off after a number of edits.
///
/// A diagonal holds the positions whose old and new index differ by the same amount.
struct Search {
    /// The lengths of the two texts.
    end: Position,
    /// The diagonal on which both indices are equal.
    middle: usize,
    /// For each number of edits and each diagonal, the furthest old index that they reach.
    rows: Vec<Vec<Option<usize>>>,
    /// The furthest position that any row reaches.
    best: Position,
}

/// The edit that leads to a diagonal from the row before.
struct Step {
    from_diagonal: usize,
    to: Position,
}

impl Search {
    fn run(old: &[usize], new: &[usize], lookahead: usize) -> Self {
        let most_edits = lookahead.min(old.len().max(new.len()));
        let mut search = Self {
            end: Position {
                old: old.len(),
                new: new.len(),
            },
            middle: most_edits + 1,
            rows: Vec::new(),
            best: Position::default(),
        };
        for edits in 0..=most_edits {
            // One unused diagonal on either side gives each used one two neighbours.
            let mut row = vec![None; 2 * search.middle + 1];
            let reachable = row.iter_mut().enumerate().skip(search.middle - edits);
            for (diagonal, furthest) in reachable.take(2 * edits + 1) {
                let Some(Step { to, .. }) = search.step(edits, diagonal) else {
                    continue;
                };
                let reached = to.advanced(equal_run(old[to.old..].iter(), new[to.new..].iter()));
                *furthest = Some(reached.old);
                if reached.old + reached.new > search.best.old + search.best.new {
                    search.best = reached;
                }
            }
            search.rows.push(row);
            if search.best == search.end {
                break;
            }
        }
        search
    }

    /// The last of `edits` edits, on the way that gets furthest on `diagonal`.
    fn step(&self, edits: usize, diagonal: usize) -> Option<Step> {
        let Some(before) = edits.checked_sub(1) else {
            return Some(Step {
                from_diagonal: diagonal,
                to: Position::default(),
            });
        };
        let row = &self.rows[before];
        let mut best: Option<Step> = None;
        // A line is removed, added or replaced.
        for (from_diagonal, old_lines) in [(diagonal - 1, 1), (diagonal + 1, 0), (diagonal, 1)] {
            let Some(from) = row[from_diagonal] else {
                continue;
            };
            let to = self.position(diagonal, from + old_lines);
            let is_inside = to.old <= self.end.old && to.new <= self.end.new;
            if is_inside && best.as_ref().is_none_or(|best| to.old > best.to.old) {
                best = Some(Step { from_diagonal, to });
            }
        }
        best
    }

    fn position(&self, diagonal: usize, old: usize) -> Position {
        Position {
            old,
            new: old + self.middle - diagonal,
        }
    }

    /// The equal lines on the way to the best position.
    fn common_lines(&self) -> Vec<Position> {
        let mut diagonal = self.middle + self.best.old - self.best.new;
        let mut rows = self.rows.iter();
        let last_row = rows.position(|row| row[diagonal] == Some(self.best.old));
        let mut common = Vec::new();
        for edits in (0..=last_row.unwrap_or_default()).rev() {
            if let Some(step) = self.step(edits, diagonal)
                && let Some(reached) = self.rows[edits][diagonal]
            {
                let run = (step.to.old..reached).rev();
                common.extend(run.map(|old| self.position(diagonal, old)));
                diagonal = step.from_diagonal;
            }
        }
        common.reverse();
        common
    }
}
