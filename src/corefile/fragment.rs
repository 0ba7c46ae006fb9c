//! Corefile drop-ins: [`apply_fragment`], and its reverse [`fragment_between`].

use std::collections::BTreeSet;

use super::identity::{directive_key, forwarded_zone, is_snippet, main_block, server_key};
use super::tree::{Block, Node};
use super::{parse, plugins};
use crate::object::TextError as Error;

/// Merges `fragment` into `text`. A directive replaces those of its name, others are added, and
/// `-name` removes one. Lines outside any server block go to the main block.
pub(crate) fn apply_fragment(text: &str, fragment: &str) -> Result<String, Error> {
    let mut file = parse::corefile(text).map_err(|error| {
        Error::new(
            1,
            format!("the Corefile that this changes cannot be read: {error}"),
        )
    })?;
    let (outer, mut bare): (Vec<_>, Vec<_>) = parse::lines(fragment)?
        .nodes
        .into_iter()
        .partition(belongs_at_the_top);
    if let Some(first) = bare.first() {
        let missing = Error::new(
            first.line,
            "the Corefile has no server block; put this line inside `.:53 { }`",
        );
        let main = main_block(&file)
            .and_then(|index| file.nodes.get_mut(index))
            .ok_or(missing)?;
        let indent = main.child_indent();
        for node in &mut bare {
            node.reindent(&indent);
        }
        apply_directives(main, bare)?;
    }
    for node in outer {
        apply_server(&mut file, node)?;
    }
    Ok(file.to_string())
}

/// Tells `example.org { … }` from a directive with options, such as `cache 30 { … }`.
fn belongs_at_the_top(node: &Node) -> bool {
    let name = node.name().trim_start_matches('-');
    if name == "import" {
        return node.args().any(|pattern| pattern.ends_with(".server"));
    }
    let holds_directives = node
        .children()
        .iter()
        .any(|child| plugins::is_known(child.name()));
    name.contains(['.', ':', '(']) || (holds_directives && !plugins::is_known(name))
}

/// The node that `-name args` removes, which is `name args`.
fn removal(node: &Node) -> Option<Node> {
    let mut target = node.clone();
    target.rename(node.name().strip_prefix('-')?);
    Some(target)
}

fn apply_server(file: &mut Block, mut node: Node) -> Result<(), Error> {
    if let Some(target) = removal(&node) {
        if file
            .remove(|server| server_key(server) == server_key(&target))
            .is_empty()
        {
            return Err(Error::new(
                node.line,
                format!("the Corefile has no `{}` to remove", target.head()),
            ));
        }
        return Ok(());
    }
    if node.body.is_none() && node.name() != "import" {
        let message = format!(
            "`{}` is not a directive; for a server block, add `{{ … }}` after a space",
            node.name()
        );
        return Err(Error::new(node.line, message));
    }
    if let Some(server) = file
        .nodes
        .iter_mut()
        .find(|server| server_key(server) == server_key(&node))
    {
        return apply_directives(server, node.body.map(|body| body.nodes).unwrap_or_default());
    }
    if let Some(body) = &mut node.body {
        body.remove(|directive| directive.name().starts_with('-'));
    }
    // A snippet must be defined before it is imported.
    let index = if is_snippet(&node) {
        0
    } else {
        file.nodes.len()
    };
    file.insert(index, node);
    Ok(())
}

fn apply_directives(server: &mut Node, directives: Vec<Node>) -> Result<(), Error> {
    let Some(block) = &mut server.body else {
        return Ok(());
    };
    let mut seen = BTreeSet::new();
    let mut previous = None;
    for mut directive in directives {
        if let Some(target) = removal(&directive) {
            remove_directive(block, &target)?;
            previous = None;
            continue;
        }
        let key = directive_key(&directive);
        let same = |node: &Node| directive_key(node) == key;
        let replaced = if seen.insert(key.clone()) {
            block.nodes.iter().position(same)
        } else {
            None
        };
        if let Some(old) = replaced.and_then(|index| block.nodes.get_mut(index)) {
            let above = std::mem::take(&mut old.above);
            if directive.above.is_empty() {
                directive.above = above;
            }
            block.remove(same);
        }
        let index = replaced.unwrap_or_else(|| place(block, &directive, previous));
        block.insert(index, directive);
        previous = Some(index);
    }
    Ok(())
}

/// A new directive follows the one that it follows in the fragment, or goes last. But the first
/// `forward` that matches takes a query, so a narrower one goes before a wider one.
fn place(block: &Block, directive: &Node, previous: Option<usize>) -> usize {
    let wanted = previous.map_or(block.nodes.len(), |index| index + 1);
    let Some(zone) = forwarded_zone(directive) else {
        return wanted;
    };
    let wider = |node: &Node| {
        forwarded_zone(node)
            .is_some_and(|other| other.is_empty() || zone.ends_with(&format!(".{other}")))
    };
    block
        .nodes
        .iter()
        .position(wider)
        .map_or(wanted, |index| index.min(wanted))
}

fn remove_directive(block: &mut Block, target: &Node) -> Result<(), Error> {
    let name = target.name();
    let removed = match target.args().next() {
        None => block.remove(|node| node.name() == name),
        Some(_) => block.remove(|node| directive_key(node) == directive_key(target)),
    };
    // A real plugin that is gone already is what was asked for. Anything else is a typo.
    if removed.is_empty() && !plugins::is_known(name) {
        let hint = plugins::misspelt(name)
            .map(|plugin| format!(" (did you mean `-{plugin}`?)"))
            .unwrap_or_default();
        return Err(Error::new(
            target.line,
            format!("the Corefile has no `{name}` to remove{hint}"),
        ));
    }
    Ok(())
}

/// The fragment that turns `from` into `to`, byte for byte, if there is one.
pub(crate) fn fragment_between(from: &str, to: &str) -> Option<String> {
    let old = parse::corefile(from).ok()?;
    let new = parse::corefile(to).ok()?;
    [false, true]
        .into_iter()
        .map(|anchored| changed_servers(&old, &new, anchored).to_string())
        .find(|fragment| apply_fragment(from, fragment).is_ok_and(|text| text == to))
}

fn changed_servers(old: &Block, new: &Block, anchored: bool) -> Block {
    let mut nodes = removals(&old.nodes, &new.nodes, server_key);
    for server in &new.nodes {
        match old
            .nodes
            .iter()
            .find(|before| server_key(before) == server_key(server))
        {
            None => nodes.push(server.clone()),
            Some(before) if before.to_string() == server.to_string() => {}
            Some(before) => {
                let changed = changed_directives(before.children(), server.children(), anchored);
                nodes.push(Node::new("", server.texts()).with_children(changed));
            }
        }
    }
    Block {
        nodes,
        ..Block::default()
    }
}

/// With `anchored`, a new directive comes with the one before it, which gives it its place.
fn changed_directives(old: &[Node], new: &[Node], anchored: bool) -> Vec<Node> {
    let text_of = |nodes: &[Node], key: &str| -> String {
        nodes
            .iter()
            .filter(|node| directive_key(node) == key)
            .map(Node::to_string)
            .collect()
    };
    let mut nodes = removals(old, new, directive_key);
    for (index, directive) in new.iter().enumerate() {
        let key = directive_key(directive);
        let is_anchor = || {
            new.get(index + 1)
                .is_some_and(|next| text_of(old, &directive_key(next)).is_empty())
        };
        if text_of(old, &key) != text_of(new, &key) || (anchored && is_anchor()) {
            nodes.push(directive.clone());
        }
    }
    nodes
}

fn removals(old: &[Node], new: &[Node], key: fn(&Node) -> String) -> Vec<Node> {
    let kept: BTreeSet<_> = new.iter().map(key).collect();
    let remove = |node: &Node| {
        let mut line = Node {
            words: node.words.clone(),
            ..Node::new(&node.indent, [])
        };
        if key(node) == node.name() {
            line.words.truncate(1);
        }
        line.rename(&format!("-{}", node.name()));
        line
    };
    old.iter()
        .filter(|node| !kept.contains(&key(node)))
        .map(remove)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str =
        ".:53 {\n    errors\n    forward . /etc/resolv.conf\n    cache 30\n    loop\n}\n";

    #[test]
    fn lines_replace_add_and_remove_in_the_main_block() {
        let text = apply_fragment(BASE, "cache 60 {\n    prefetch 5\n}\n-loop\nlog").unwrap();
        let cache = "    cache 60 {\n        prefetch 5\n    }\n";
        assert_eq!(
            text,
            format!(".:53 {{\n    errors\n    forward . /etc/resolv.conf\n{cache}    log\n}}\n")
        );
    }

    #[test]
    fn forward_is_replaced_by_zone_and_the_narrower_comes_first() {
        let text = apply_fragment(
            BASE,
            "forward . 192.0.2.1\nforward corp.example 192.0.2.2\n",
        )
        .unwrap();
        let forwards = "forward corp.example 192.0.2.2\n    forward . 192.0.2.1";
        assert_eq!(text, BASE.replace("forward . /etc/resolv.conf", forwards));
    }

    #[test]
    fn a_block_is_found_however_its_zone_is_spelled() {
        let text =
            apply_fragment(BASE, "dns://. {\n    cache 5\n}\nlan {\n    whoami\n}\n").unwrap();
        assert_eq!(text, BASE.replace("30", "5") + "lan {\n    whoami\n}\n");
        assert_eq!(
            apply_fragment(&text, "-LAN.:53").unwrap(),
            BASE.replace("30", "5")
        );
    }

    #[test]
    fn rewrites_of_two_fragments_add_up() {
        let text = apply_fragment(
            &apply_fragment(BASE, "rewrite name a b").unwrap(),
            "rewrite name c d",
        )
        .unwrap();
        assert_eq!(text.matches("rewrite").count(), 2);
        assert_eq!(apply_fragment(&text, "-rewrite").unwrap(), BASE);
    }

    #[test]
    fn a_misspelt_removal_is_an_error() {
        let error = apply_fragment(BASE, "log\n-lopo\n").unwrap_err();
        assert_eq!(
            error.to_string(),
            "line 2: the Corefile has no `lopo` to remove (did you mean `-loop`?)"
        );
    }

    #[test]
    fn edits_become_the_smallest_fragment() {
        let between = |from, to| fragment_between(BASE, &BASE.replace(from, to));
        assert_eq!(
            between("30\n    loop", "60").unwrap(),
            ".:53 {\n    -loop\n    cache 60\n}\n"
        );
        assert_eq!(
            between("errors\n", "errors\n    log\n").unwrap(),
            ".:53 {\n    errors\n    log\n}\n"
        );
        assert_eq!(between("cache 30\n    loop", "loop\n    cache 30"), None);
    }
}
