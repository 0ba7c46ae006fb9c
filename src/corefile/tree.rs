//! A Corefile as a tree that holds every byte, so that printing it gives the text back.

use std::fmt;

/// A whole file, or what stands between two braces.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Block {
    /// The opening brace, with the space before it and the rest of its line.
    pub(super) open: String,
    pub(super) nodes: Vec<Node>,
    /// Comments and blank lines after the last node.
    pub(super) tail: String,
    /// The closing brace, with its indentation.
    pub(super) close: String,
}

/// A server block, a directive or an option: some words, and perhaps a block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Node {
    /// Comments and blank lines before it.
    pub(super) above: String,
    pub(super) indent: String,
    pub(super) words: Vec<Word>,
    pub(super) body: Option<Block>,
    /// The rest of its last line.
    pub(super) end: String,
    /// Its line, counted from 1. It is 0 for a node that was not read from text.
    pub(super) line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Word {
    /// The space before it; empty for a node's first word.
    pub(super) gap: String,
    pub(super) raw: String,
}

pub(super) const INDENT: &str = "    ";

impl Word {
    pub(super) fn text(&self) -> &str {
        self.raw
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            .unwrap_or(&self.raw)
    }
}

impl Node {
    pub(super) fn new<'a>(indent: &str, words: impl IntoIterator<Item = &'a str>) -> Self {
        let mut words: Vec<_> = words
            .into_iter()
            .map(|raw| Word {
                gap: " ".into(),
                raw: raw.into(),
            })
            .collect();
        if let Some(first) = words.first_mut() {
            first.gap.clear();
        }
        Self {
            indent: indent.into(),
            words,
            end: "\n".into(),
            ..Self::default()
        }
    }

    pub(super) fn with_children(mut self, nodes: Vec<Node>) -> Self {
        let close = format!("{}}}", self.indent);
        self.body = Some(Block {
            open: " {\n".into(),
            nodes,
            tail: String::new(),
            close,
        });
        self
    }

    pub(super) fn name(&self) -> &str {
        self.words.first().map_or("", Word::text)
    }

    pub(super) fn rename(&mut self, name: &str) {
        if let Some(word) = self.words.first_mut() {
            word.raw = name.into();
        }
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(Word::text)
    }

    pub(super) fn args(&self) -> impl Iterator<Item = &str> {
        self.texts().skip(1)
    }

    /// Its words on one line, for messages.
    pub(super) fn head(&self) -> String {
        self.texts().collect::<Vec<_>>().join(" ")
    }

    pub(super) fn children(&self) -> &[Node] {
        self.body.as_ref().map_or(&[], |body| &body.nodes)
    }

    /// The indentation that a new child should have.
    pub(super) fn child_indent(&self) -> String {
        self.children().first().map_or_else(
            || format!("{}{INDENT}", self.indent),
            |child| child.indent.clone(),
        )
    }

    /// Whether CoreDNS reads both alike, whatever their comments and spacing.
    pub(super) fn means_the_same_as(&self, other: &Self) -> bool {
        self.texts().eq(other.texts())
            && self.children().len() == other.children().len()
            && self
                .children()
                .iter()
                .zip(other.children())
                .all(|(a, b)| a.means_the_same_as(b))
    }

    /// Moves the node sideways, with its comments and everything inside it.
    pub(super) fn reindent(&mut self, indent: &str) {
        let old = self.indent.clone();
        self.shift(&old, indent);
    }

    fn shift(&mut self, old: &str, new: &str) {
        let shifted = |line: &str| format!("{new}{}", line.strip_prefix(old).unwrap_or(line));
        let lines = |text: &str| -> String {
            text.split_inclusive('\n')
                .map(|line| {
                    if line.trim().is_empty() {
                        line.into()
                    } else {
                        shifted(line)
                    }
                })
                .collect()
        };
        self.above = lines(&self.above);
        self.indent = shifted(&self.indent);
        if let Some(body) = &mut self.body {
            for child in &mut body.nodes {
                child.shift(old, new);
            }
            body.tail = lines(&body.tail);
            body.close = lines(&body.close);
        }
    }
}

impl Block {
    /// Ends each node's line. Nodes that were moved or added could otherwise run together.
    pub(super) fn separate(&mut self) {
        let ends_the_file = self.close.is_empty() && self.tail.is_empty();
        let count = self.nodes.len().saturating_sub(usize::from(ends_the_file));
        for node in self.nodes.iter_mut().take(count) {
            end_line(&mut node.end);
        }
        if self.open.contains('{') {
            end_line(&mut self.open);
        }
    }

    pub(super) fn insert(&mut self, index: usize, mut node: Node) {
        end_line(&mut node.end);
        self.nodes.insert(index.min(self.nodes.len()), node);
        self.separate();
    }

    /// Removes the nodes that `unwanted` picks. The comments above them stay.
    pub(super) fn remove(&mut self, unwanted: impl Fn(&Node) -> bool) -> Vec<Node> {
        let mut removed = Vec::new();
        let mut comments = String::new();
        for mut node in std::mem::take(&mut self.nodes) {
            comments += &std::mem::take(&mut node.above);
            if unwanted(&node) {
                removed.push(node);
            } else {
                self.nodes.push(Node {
                    above: std::mem::take(&mut comments),
                    ..node
                });
            }
        }
        self.tail.insert_str(0, &comments);
        if !removed.is_empty() {
            self.separate();
        }
        removed
    }
}

fn end_line(text: &mut String) {
    if !text.ends_with('\n') {
        text.push('\n');
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.above, self.indent)?;
        for word in &self.words {
            write!(f, "{}{}", word.gap, word.raw)?;
        }
        if let Some(body) = &self.body {
            body.fmt(f)?;
        }
        f.write_str(&self.end)
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.open)?;
        for node in &self.nodes {
            node.fmt(f)?;
        }
        write!(f, "{}{}", self.tail, self.close)
    }
}
