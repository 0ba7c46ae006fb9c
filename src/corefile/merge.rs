//! The three-way merge of Corefiles: by server block, then directive, then option.

use std::collections::{BTreeMap, HashMap};

use super::identity::{directive_key, option_key, server_key, serves_root};
use super::parse;
use super::tree::{Block, Node};
use crate::object::TextError as Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Merged {
    pub(crate) text: String,
    /// Whether both sides changed the same thing, so that one of them lost.
    pub(crate) overlapped: bool,
}

/// Carries what changed from `base` to `ours` into `theirs`, whose order, spacing and comments stay.
pub(crate) fn merge(
    base: &str,
    ours: &str,
    theirs: &str,
    ours_wins: bool,
) -> Result<Merged, Error> {
    if let Some(text) = pick(base, ours, theirs) {
        return Ok(Merged {
            text: text.into(),
            overlapped: false,
        });
    }
    let files = [
        parse::corefile(base)?,
        parse::corefile(ours)?,
        parse::corefile(theirs)?,
    ];
    let one_root = files
        .iter()
        .all(|file| file.nodes.iter().filter(|node| serves_root(node)).count() == 1);
    let mut merger = Merger {
        ours_wins,
        one_root,
        overlapped: false,
    };
    let [base, ours, theirs] = &files;
    let text = merger.block(base, ours, theirs, 0).to_string();
    Ok(Merged {
        text,
        overlapped: merger.overlapped,
    })
}

/// The side that changed, or `None` if both did and they differ.
fn pick<'a, T: PartialEq + ?Sized>(base: &T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == base || ours == theirs {
        Some(theirs)
    } else {
        (theirs == base).then_some(ours)
    }
}

/// Merges a comment. If both sides changed it, theirs stays, and that counts as no overlap.
fn comment(base: &str, ours: &str, theirs: &str) -> String {
    pick(base, ours, theirs).unwrap_or(theirs).into()
}

/// A node's identity, and how many earlier nodes of its block have the same one.
type Key = (String, usize);

struct Merger {
    ours_wins: bool,
    /// With one block for the root zone on every side, it is the same block even on another port.
    one_root: bool,
    overlapped: bool,
}

impl Merger {
    fn keyed<'a>(&self, block: &'a Block, depth: usize) -> Vec<(Key, &'a Node)> {
        let mut counts = BTreeMap::new();
        let keyed = |node: &'a Node| {
            let key = match depth {
                0 if self.one_root && serves_root(node) => String::new(),
                0 => server_key(node),
                1 => directive_key(node),
                _ => option_key(node),
            };
            let count = *counts
                .entry(key.clone())
                .and_modify(|count| *count += 1)
                .or_insert(0);
            ((key, count), node)
        };
        block.nodes.iter().map(keyed).collect()
    }

    fn block(&mut self, base: &Block, ours: &Block, theirs: &Block, depth: usize) -> Block {
        let in_base: HashMap<_, _> = self.keyed(base, depth).into_iter().collect();
        let our_nodes = self.keyed(ours, depth);
        let in_ours: HashMap<_, _> = our_nodes.iter().cloned().collect();

        let mut slots: Vec<(Key, Option<Node>)> = Vec::new();
        let mut comments = String::new();
        for (key, their) in self.keyed(theirs, depth) {
            let before = in_base.get(&key).copied();
            let mut node = self.node(before, in_ours.get(&key).copied(), Some(their), depth);
            match &mut node {
                Some(node) => node.above.insert_str(0, &std::mem::take(&mut comments)),
                None if before.is_some_and(|before| before.above != their.above) => {
                    comments += &their.above
                }
                None => {}
            }
            slots.push((key, node));
        }

        // A node that only we have goes after the node that precedes it on our side.
        let mut next = 0;
        for (key, our) in our_nodes {
            if let Some(index) = slots.iter().position(|(other, _)| *other == key) {
                next = index + 1;
            } else if let Some(mut node) =
                self.node(in_base.get(&key).copied(), Some(our), None, depth)
            {
                if let Some(sibling) = theirs.nodes.first() {
                    node.reindent(&sibling.indent);
                }
                slots.insert(next, (key, Some(node)));
                next += 1;
            }
        }

        let nodes = slots.into_iter().filter_map(|(_, node)| node).collect();
        let tail = comments + &comment(&base.tail, &ours.tail, &theirs.tail);
        let mut block = Block {
            open: theirs.open.clone(),
            nodes,
            tail,
            close: theirs.close.clone(),
        };
        if block.nodes != theirs.nodes || block.tail != theirs.tail {
            block.separate();
        }
        block
    }

    fn node(
        &mut self,
        base: Option<&Node>,
        ours: Option<&Node>,
        theirs: Option<&Node>,
        depth: usize,
    ) -> Option<Node> {
        let same = |a: Option<&Node>, b: Option<&Node>| match (a, b) {
            (Some(a), Some(b)) => a.means_the_same_as(b),
            (None, None) => true,
            _ => false,
        };
        if let (Some(base), Some(ours), Some(theirs)) = (base, ours, theirs)
            && let Some(node) = self.merge_in_parts(base, ours, theirs, depth)
        {
            return Some(node);
        }
        if same(base, ours) || same(ours, theirs) {
            return theirs.cloned();
        }
        let overlaps = !same(base, theirs);
        self.overlapped |= overlaps;
        if overlaps && !self.ours_wins {
            return theirs.cloned();
        }
        let mut node = ours?.clone();
        if let Some(theirs) = theirs {
            node.reindent(&theirs.indent);
            node.above.clone_from(&theirs.above);
        }
        Some(node)
    }

    /// Merges a node's arguments and its body separately. Returns `None` if both sides changed the
    /// arguments, because each side's options were written for its own.
    fn merge_in_parts(
        &mut self,
        base: &Node,
        ours: &Node,
        theirs: &Node,
        depth: usize,
    ) -> Option<Node> {
        if base.to_string() == ours.to_string() {
            return Some(theirs.clone());
        }
        let heads = [base, ours, theirs].map(|node| node.texts().collect::<Vec<_>>());
        let [base_head, our_head, their_head] = &heads;
        let words = if pick(base_head, our_head, their_head)? == their_head {
            &theirs.words
        } else {
            &ours.words
        };

        let empty = Node::new(&theirs.indent, [])
            .with_children(Vec::new())
            .body
            .unwrap_or_default();
        let [base_body, our_body, their_body] =
            [base, ours, theirs].map(|node| node.body.as_ref().unwrap_or(&empty));
        let body = self.block(base_body, our_body, their_body, depth + 1);
        let [base_braces, our_braces, their_braces] =
            [base, ours, theirs].map(|node| node.body.is_some());
        let has_braces = pick(&base_braces, &our_braces, &their_braces) == Some(&true);
        let has_body = has_braces || !body.nodes.is_empty() || !body.tail.is_empty();
        Some(Node {
            above: comment(&base.above, &ours.above, &theirs.above),
            words: words.clone(),
            body: has_body.then_some(body),
            end: if theirs.end.contains('\n') {
                comment(&base.end, &ours.end, &theirs.end)
            } else {
                theirs.end.clone()
            },
            ..theirs.clone()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str =
        ".:53 {\n    errors\n    forward . /etc/resolv.conf\n    cache 30\n    loop\n}\n";

    fn merged(ours: (&str, &str), theirs: (&str, &str), ours_wins: bool) -> Merged {
        merge(
            BASE,
            &BASE.replace(ours.0, ours.1),
            &BASE.replace(theirs.0, theirs.1),
            ours_wins,
        )
        .unwrap()
    }

    #[test]
    fn changes_to_neighbouring_lines_both_arrive() {
        let result = merged(
            ("cache 30", "cache 60"),
            ("cache 30\n", "cache 30 # ours\n    log\n"),
            false,
        );
        assert_eq!(
            result,
            Merged {
                text: BASE.replace("cache 30\n", "cache 60 # ours\n    log\n"),
                overlapped: false
            }
        );
    }

    #[test]
    fn a_new_option_joins_an_edited_directive() {
        let options = " {\n        max_concurrent 1000\n    }";
        let result = merged(
            (".conf", &format!(".conf{options}")),
            ("/etc/resolv.conf", "192.0.2.53"),
            false,
        );
        assert_eq!(
            result.text,
            BASE.replace("/etc/resolv.conf", &format!("192.0.2.53{options}"))
        );
    }

    #[test]
    fn an_overlap_goes_to_the_winner() {
        for (ours_wins, cache) in [(true, "cache 60"), (false, "cache 5")] {
            let result = merged(("30", "60"), ("30", "5"), ours_wins);
            assert_eq!(
                result,
                Merged {
                    text: BASE.replace("cache 30", cache),
                    overlapped: true
                }
            );
        }
    }

    #[test]
    fn what_they_removed_stays_removed() {
        let result = merged(("30", "60"), ("    cache 30\n", ""), false);
        assert_eq!(
            result,
            Merged {
                text: BASE.replace("    cache 30\n", ""),
                overlapped: true
            }
        );
    }

    #[test]
    fn their_comment_outlives_the_directive_below_it() {
        let result = merged(
            ("    loop\n", ""),
            ("    loop\n", "    # log\n    loop\n"),
            false,
        );
        assert_eq!(result.text, BASE.replace("loop", "# log"));
    }

    #[test]
    fn the_main_block_is_followed_to_another_port() {
        assert_eq!(
            merged(("30", "60"), (":53", ":5353"), true).text,
            BASE.replace("30", "60").replace(":53", ":5353")
        );
    }
}
