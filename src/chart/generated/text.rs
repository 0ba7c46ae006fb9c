//! Generated values inside a longer text, such as the password in a URL or in a configuration file.
//! The rest of such a text must still follow the chart and its values.

use std::collections::BTreeMap;

/// A generated value starts after one of these, and ends before one of [`ENDS`].
const STARTS: [char; 10] = [' ', '\t', '"', '\'', '=', ':', '/', '>', ',', '('];
const ENDS: [char; 11] = [' ', '\t', '\n', '"', '\'', '@', '<', ',', ';', ')', '&'];
/// The delimiters that also occur inside base64 and bcrypt hashes.
const IN_BASE64: [char; 2] = ['/', '='];

/// A shorter value could be found in another text by chance.
pub(super) const SHORTEST_REPLACED: usize = 6;

/// For each value of this run, the earlier one that takes its place wherever it occurs.
#[derive(Default)]
pub(super) struct Replacements(BTreeMap<String, String>);

/// The place of a generated value: what its line has before and after it.
struct Gap<'a> {
    before: &'a str,
    after: &'a str,
    /// How many lines above it look the same.
    rank: usize,
}

impl Replacements {
    pub(super) fn add(&mut self, fresh: &str, earlier: &str) {
        if fresh.len() >= SHORTEST_REPLACED {
            self.0.insert(fresh.into(), earlier.into());
        }
    }

    pub(super) fn get(&self, fresh: &str) -> Option<&str> {
        self.0.get(fresh).map(String::as_str)
    }

    fn apply(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (fresh, earlier) in &self.0 {
            text = text.replace(fresh, earlier);
        }
        text
    }
}

/// `fresh`, with the values of `earlier` wherever the two `samples` differ. A value that `earlier`
/// lacks may repeat one of another text, which the `replacements` have.
pub(super) fn keep(
    samples: [&str; 2],
    fresh: &str,
    earlier: &str,
    replacements: &mut Replacements,
) -> String {
    let whole = match earlier {
        "" => replacements.apply(fresh),
        _ => earlier.into(),
    };
    let [one, other] = samples.map(lines);
    if one.len() != other.len() {
        return whole;
    }
    let earlier_lines = lines(earlier);
    let fresh_lines = lines(fresh);
    let mut result: Vec<String> = fresh_lines.iter().map(ToString::to_string).collect();
    let mut taken = Vec::new();
    for (index, (line, other_line)) in one.iter().zip(&other).enumerate() {
        if line == other_line {
            continue;
        }
        let lines_above = one.split_at(index).0;
        let mut gap = Gap::between(line, other_line, lines_above);
        // Both samples may begin or end with the same delimiter by chance. The fresh text is a third.
        if gap.value_in(&fresh_lines).is_none()
            && fresh_lines.len() == one.len()
            && let Some(fresh_line) = fresh_lines.get(index)
        {
            gap = Gap::between(line, fresh_line, lines_above);
        }
        let Some((position, value)) = gap.value_in(&fresh_lines) else {
            if one.len() == 1 {
                return whole;
            }
            continue;
        };
        let is_free = |word: &&str| !taken.contains(word) && !samples[0].contains(word);
        let kept = gap.value_in(&earlier_lines).map(|(_, value)| value);
        let kept = kept.or_else(|| gap.value_in_changed(&earlier_lines));
        let kept = kept.or_else(|| words_like(value, earlier).find(is_free));
        let filling = match kept {
            Some(kept) => {
                replacements.add(value, kept);
                taken.push(kept);
                kept.into()
            }
            // Nothing of the one line can be told apart, so all of it counts as generated.
            None if one.len() == 1 && !earlier.is_empty() => return whole,
            None => replacements.apply(value),
        };
        if let Some(line) = result.get_mut(position) {
            *line = format!("{}{filling}{}", gap.before, gap.after);
        }
    }
    result.concat()
}

/// The words of `text` that the same generator may have made as `value`. They find a value of
/// which both sides have changed, such as under a renamed key.
fn words_like<'a>(value: &str, text: &'a str) -> impl Iterator<Item = &'a str> {
    let length = value.len();
    let is_delimiter = |c: char| STARTS.contains(&c) || ENDS.contains(&c);
    let plain_words = text.split(is_delimiter);
    let encoded_words = text
        .split(move |c| is_delimiter(c) && !IN_BASE64.contains(&c))
        // In `key=value` the value is at the end.
        .filter_map(move |word| {
            let (key, value) = word.split_at_checked(word.len().checked_sub(length)?)?;
            (key.is_empty() || key.ends_with(IN_BASE64)).then_some(value)
        });
    plain_words
        .chain(encoded_words)
        .filter(move |word| word.len() == length && length >= SHORTEST_REPLACED)
}

/// Each line with its line break. A PEM block counts as one line, since its length varies.
fn lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.split_inclusive('\n').next() {
        let last_line_starts = if is_pem(first) {
            rest.find("-----END ").unwrap_or(0)
        } else {
            0
        };
        let last_line = rest
            .split_at(last_line_starts)
            .1
            .split_inclusive('\n')
            .next();
        let (line, after) = rest.split_at(last_line_starts + last_line.map_or(0, str::len));
        lines.push(line);
        rest = after;
    }
    lines
}

pub(super) fn is_pem(line: &str) -> bool {
    line.trim_start().starts_with("-----BEGIN ")
}

impl<'a> Gap<'a> {
    fn between(one: &'a str, other: &str, lines_above: &[&str]) -> Self {
        let (before, after) = if is_pem(one) {
            (one.split_inclusive('\n').next().unwrap_or_default(), "")
        } else {
            // Two random values may begin or end alike, so the gap reaches to the next delimiter.
            let same_start = same_length(one.chars(), other.chars());
            let start = one
                .split_at(same_start)
                .0
                .rfind(STARTS)
                .map_or(0, |at| at + 1);
            let (before, rest) = one.split_at(start);
            let same_end = same_length(rest.chars().rev(), other.split_at(start).1.chars().rev());
            let end = rest.split_at(rest.len() - same_end).1;
            (before, end.split_at(end.find(ENDS).unwrap_or(end.len())).1)
        };
        let gap = Self {
            before,
            after,
            rank: 0,
        };
        let rank = lines_above
            .iter()
            .filter_map(|line| gap.value_of(line))
            .count();
        Self { rank, ..gap }
    }

    fn value_of<'b>(&self, line: &'b str) -> Option<&'b str> {
        line.strip_prefix(self.before)?.strip_suffix(self.after)
    }

    /// The position of the line that has this gap, and what fills it.
    fn value_in<'b>(&self, lines: &[&'b str]) -> Option<(usize, &'b str)> {
        let numbered = lines.iter().enumerate();
        let mut found =
            numbered.filter_map(|(position, line)| Some((position, self.value_of(line)?)));
        found.nth(self.rank)
    }

    /// Finds the value in a line of which one side has changed, such as the host of a URL.
    fn value_in_changed<'b>(&self, lines: &[&'b str]) -> Option<&'b str> {
        let by_start = |line: &&'b str| {
            let rest = line.trim_start().strip_prefix(self.before.trim_start())?;
            match self.after.chars().next() {
                Some(end) => rest.split(end).next(),
                None => Some(rest.trim_end_matches('\n')),
            }
        };
        let by_end = |line: &&'b str| {
            let start = self.before.chars().next_back()?;
            line.strip_suffix(self.after)?.rsplit(start).next()
        };
        let has_words = |text: &str| text.contains(char::is_alphanumeric);
        let mut found = None;
        if has_words(self.before) {
            found = lines.iter().filter_map(by_start).nth(self.rank);
        }
        if found.is_none() && has_words(self.after) {
            found = lines.iter().filter_map(by_end).nth(self.rank);
        }
        found
    }
}

/// How many bytes the two have in common before they first differ.
fn same_length(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    let same = one.zip(other).take_while(|(a, b)| a == b);
    same.map(|(a, _)| a.len_utf8()).sum()
}
