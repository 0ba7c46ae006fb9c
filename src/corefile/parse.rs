//! Reads text into a tree by the rules of CoreDNS's own reader: white space separates words, a brace
//! counts only as a word of its own, and `#` starts a comment.

use super::tree::{Block, Node, Word};
use crate::object::TextError as Error;

/// Real files nest three deep. The limit keeps recursion off the end of the stack.
const MAX_DEPTH: usize = 32;

/// Reads a whole Corefile.
pub(super) fn corefile(text: &str) -> Result<Block, Error> {
    let mut file = lines(text)?;
    // A file's last server needs no braces: everything after its zones belongs to it.
    if let Some(at) = file
        .nodes
        .iter()
        .position(|node| node.body.is_none() && node.name() != "import")
    {
        let nodes = file.nodes.split_off(at + 1);
        if let Some(server) = file.nodes.last_mut() {
            let open = std::mem::take(&mut server.end);
            let tail = std::mem::take(&mut file.tail);
            server.body = Some(Block {
                open,
                nodes,
                tail,
                close: String::new(),
            });
        }
    }
    Ok(file)
}

/// Reads text in which directives may stand outside a server block: a fragment or an import.
pub(super) fn lines(text: &str) -> Result<Block, Error> {
    let rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    let open = if rest.len() < text.len() {
        "\u{feff}"
    } else {
        ""
    };
    Reader { rest, line: 1 }.block(open.into(), 0)
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    rest: &'a str,
    line: u32,
}

impl<'a> Reader<'a> {
    fn block(&mut self, open: String, depth: usize) -> Result<Block, Error> {
        let mut block = Block {
            open,
            ..Block::default()
        };
        loop {
            let space = self.space();
            let (above, indent) = space.split_at(space.rfind('\n').map_or(0, |at| at + 1));
            match self.peek()? {
                None => {
                    return Ok(Block {
                        tail: space.into(),
                        ..block
                    });
                }
                Some("{") => {
                    return Err(Error::new(
                        self.line,
                        "this { has no name; put a zone or a directive before it",
                    ));
                }
                Some("}") if depth == 0 => {
                    return Err(Error::new(
                        self.line,
                        "this } has no matching {; remove it, or put a space before its {",
                    ));
                }
                Some("}") => {
                    self.word()?;
                    return Ok(Block {
                        tail: above.into(),
                        close: format!("{indent}}}"),
                        ..block
                    });
                }
                Some(_) => block.nodes.push(Node {
                    above: above.into(),
                    indent: indent.into(),
                    ..self.node(depth)?
                }),
            }
        }
    }

    fn node(&mut self, depth: usize) -> Result<Node, Error> {
        let mut node = Node {
            line: self.line,
            ..Node::default()
        };
        loop {
            let mut ahead = *self;
            let gap = ahead.space();
            // A list of zones goes on after a comma, also on the next line.
            let goes_on = !gap.contains('\n')
                || (depth == 0
                    && node
                        .words
                        .last()
                        .is_some_and(|word| word.raw.ends_with(',')));
            match ahead.word() {
                Ok(Some("{")) => {
                    *self = ahead;
                    node.body = Some(self.body(gap, depth + 1)?);
                    break;
                }
                Ok(Some(raw)) if goes_on && raw != "}" => node.words.push(Word {
                    gap: gap.into(),
                    raw: raw.into(),
                }),
                Err(error) => return Err(error),
                Ok(_) => break,
            }
            *self = ahead;
        }
        node.end = self.rest_of_line().into();
        Ok(node)
    }

    fn body(&mut self, gap: &str, depth: usize) -> Result<Block, Error> {
        let line = self.line;
        if depth > MAX_DEPTH {
            return Err(Error::new(
                line,
                format!("blocks nest more than {MAX_DEPTH} deep; close the earlier ones with }}"),
            ));
        }
        let open = format!("{gap}{{{}", self.rest_of_line());
        let body = self.block(open, depth)?;
        if body.close.is_empty() {
            return Err(Error::new(
                line,
                "this { is never closed; add a } on a line of its own",
            ));
        }
        Ok(body)
    }

    /// Takes white space and comments.
    fn space(&mut self) -> &'a str {
        let mut rest = self.rest.trim_start();
        while rest.starts_with('#') {
            rest = rest
                .split_once('\n')
                .map_or("", |(_, next)| next)
                .trim_start();
        }
        self.take(self.rest.len() - rest.len())
    }

    /// Takes what is left of the line, unless a word is among it.
    fn rest_of_line(&mut self) -> &'a str {
        let text = self
            .rest
            .trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
        if !text.is_empty() && !text.starts_with(['#', '\n']) {
            return "";
        }
        self.take(self.rest.find('\n').map_or(self.rest.len(), |at| at + 1))
    }

    fn peek(mut self) -> Result<Option<&'a str>, Error> {
        self.word()
    }

    fn word(&mut self) -> Result<Option<&'a str>, Error> {
        if !self.rest.starts_with('"') {
            let length = self
                .rest
                .find(|c: char| c.is_whitespace() || c == '#')
                .unwrap_or(self.rest.len());
            return Ok((length > 0).then(|| self.take(length)));
        }
        let mut escaped = false;
        for (at, c) in self.rest.char_indices().skip(1) {
            if c == '"' && !escaped {
                return Ok(Some(self.take(at + 1)));
            }
            escaped = c == '\\' && !escaped;
        }
        Err(Error::new(
            self.line,
            "this quotation is never closed; add the second \"",
        ))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        let line_breaks = u32::try_from(taken.matches('\n').count()).unwrap_or(u32::MAX);
        self.line = self.line.saturating_add(line_breaks);
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_as_coredns_reads_them() {
        let text = "a.org,\n  b.org:53\n{ # why\n  log . \"{remote} \\\"#\\\" }\" {$FORMAT}\n}\n";
        let file = corefile(text).unwrap();
        assert_eq!(file.to_string(), text);
        assert_eq!(file.nodes[0].head(), "a.org, b.org:53");
        let log = &file.nodes[0].children()[0];
        assert_eq!(
            log.args().collect::<Vec<_>>(),
            [".", r##"{remote} \"#\" }"##, "{$FORMAT}"]
        );
        assert_eq!(log.line, 4);
    }

    #[test]
    fn a_lone_server_needs_no_braces() {
        let file = corefile(".:53\nlog\ncache 30\n").unwrap();
        assert_eq!(
            file.nodes[0]
                .children()
                .iter()
                .map(Node::name)
                .collect::<Vec<_>>(),
            ["log", "cache"]
        );
    }

    #[test]
    fn errors_name_the_line() {
        for (text, line, cause) in [
            (". {\n  cache {\n}\n", 1, "never closed"),
            (".:53{\n  log\n}\n", 3, "no matching {"),
            (". {\n  log \"x\n}\n", 2, "quotation"),
            (&"a {\n".repeat(100_000), 33, "nest"),
        ] {
            let error = corefile(text).unwrap_err();
            assert_eq!(error.line, line);
            assert!(error.message.contains(cause), "{error}");
        }
    }
}
