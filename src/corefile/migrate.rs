//! Rewrites retired syntax for a newer CoreDNS, and leaves all other bytes alone.

use semver::Version;

use super::identity::{addresses, forwarded_zone, is_server, main_block};
use super::parse;
use super::probe::Probe;
use super::retired::Retired;
use super::tree::{Block, INDENT, Node};
use crate::object::TextError as Error;

/// Makes `text` suit CoreDNS `version`, and adds the plugin of each of `probes` if it is missing.
pub(crate) fn migrate(text: &str, version: &Version, probes: &[Probe]) -> Result<String, Error> {
    let mut file = parse::corefile(text)?;
    let mut moved = Vec::new();
    for server in &mut file.nodes {
        moved.extend(split_off_proxies(server, version));
    }
    for server in moved {
        let taken =
            |other: &Node| is_server(other) && !addresses(other).is_disjoint(&addresses(&server));
        let has_no_braces = |other: &Node| {
            other
                .body
                .as_ref()
                .is_some_and(|body| body.close.is_empty())
        };
        if file
            .nodes
            .iter()
            .any(|other| taken(other) || has_no_braces(other))
        {
            let message = format!(
                "this `proxy` cannot move to a new block `{}`; change it to `forward` by hand",
                server.head()
            );
            return Err(Error::new(server.line, message));
        }
        file.insert(file.nodes.len(), server);
    }
    for block in file
        .nodes
        .iter_mut()
        .filter_map(|server| server.body.as_mut())
    {
        migrate_directives(block, version)?;
    }
    for probe in probes {
        add_plugin(&mut file, *probe);
    }
    Ok(file.to_string())
}

/// Older releases take one `forward` a block, so a `proxy` for a second zone gets its own block.
fn split_off_proxies(server: &mut Node, version: &Version) -> Vec<Node> {
    if !is_server(server) {
        return Vec::new();
    }
    let Some(address) = addresses(server).pop_first() else {
        return Vec::new();
    };
    let widest = server
        .children()
        .iter()
        .filter_map(forwarded_zone)
        .min_by_key(String::len);
    let is_second = |node: &Node| {
        Retired::directive(node, version) == Some(Retired::Proxy) && forwarded_zone(node) != widest
    };
    let proxies = server
        .body
        .as_mut()
        .map(|body| body.remove(is_second))
        .unwrap_or_default();
    let own_block = |mut proxy: Node| {
        let key = format!(
            "{}:{}",
            proxy.args().next().unwrap_or_default(),
            address.port
        );
        let line = proxy.line;
        proxy.reindent(INDENT);
        if let Some(zone) = proxy.words.get_mut(1) {
            zone.raw = ".".into();
        }
        // The zone goes on logging and caching as it did in the block that it leaves.
        let shared = server
            .children()
            .iter()
            .filter(|node| ["bind", "errors", "log", "cache", "loop"].contains(&node.name()));
        let mut directives: Vec<_> = shared
            .map(|node| Node::new(INDENT, node.words.iter().map(|word| &*word.raw)))
            .collect();
        directives.push(proxy);
        Node {
            line,
            ..Node::new("", [key.as_str()]).with_children(directives)
        }
    };
    proxies.into_iter().map(own_block).collect()
}

fn migrate_directives(block: &mut Block, version: &Version) -> Result<(), Error> {
    let mut transfers = Vec::new();
    for (index, directive) in block.nodes.iter_mut().enumerate() {
        match Retired::directive(directive, version) {
            Some(Retired::Proxy) => proxy_to_forward(directive),
            Some(retired) => return Err(Error::new(directive.line, retired.explain(directive))),
            None => {
                if let Some(transfer) = migrate_options(directive, version) {
                    transfers.push((index + 1, transfer));
                }
            }
        }
    }
    // The last goes in first, so that the other indexes stay right.
    for (index, transfer) in transfers.into_iter().rev() {
        block.insert(index, transfer);
    }
    Ok(())
}

fn proxy_to_forward(proxy: &mut Node) {
    proxy.rename("forward");
    let Some(options) = &mut proxy.body else {
        return;
    };
    for option in options
        .nodes
        .iter_mut()
        .filter(|option| option.name() == "protocol")
    {
        if option.args().any(|arg| arg == "force_tcp") {
            option.words.truncate(1);
            option.rename("force_tcp");
        }
    }
    options.remove(|option| {
        [
            "fail_timeout",
            "max_fails",
            "health_check",
            "spray",
            "protocol",
        ]
        .contains(&option.name())
            || option.texts().eq(["policy", "least_conn"])
    });
}

/// Returns the `transfer` directive that takes the place of `transfer to` options.
fn migrate_options(directive: &mut Node, version: &Version) -> Option<Node> {
    let plugin = directive.name().to_owned();
    let options = directive.body.as_mut()?;
    if plugin == "kubernetes" && *version >= Version::new(1, 4, 0) {
        for option in &mut options.nodes {
            if option.name() == "endpoint" {
                option.words.truncate(2);
            }
        }
    }
    let mut targets = options.remove(|option| Retired::option(&plugin, option, version).is_some());
    targets.retain(|option| option.name() == "transfer");
    if targets.is_empty() {
        return None;
    }
    for target in &mut targets {
        target.words.retain(|word| word.text() != "to");
        target.rename("to");
    }
    // The first argument of `file` is its path.
    let zones = directive
        .words
        .iter()
        .skip(if plugin == "file" { 2 } else { 1 })
        .map(|word| word.raw.as_str());
    let words = ["transfer"].into_iter().chain(zones);
    Some(Node::new(&directive.indent, words).with_children(targets))
}

fn add_plugin(file: &mut Block, probe: Probe) {
    if file
        .nodes
        .iter()
        .flat_map(Node::children)
        .any(|directive| directive.name() == probe.plugin)
    {
        return;
    }
    let Some(main) = main_block(file).and_then(|index| file.nodes.get_mut(index)) else {
        return;
    };
    let address = (probe.port != probe.default_port()).then(|| format!(":{}", probe.port));
    let directive = Node::new(
        &main.child_indent(),
        [probe.plugin].into_iter().chain(address.as_deref()),
    );
    let index = main
        .children()
        .iter()
        .rposition(|node| ["errors", "health"].contains(&node.name()))
        .map_or(0, |at| at + 1);
    if let Some(body) = &mut main.body {
        body.insert(index, directive);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: Version = Version::new(1, 14, 0);

    #[test]
    fn a_corefile_of_1_3_keeps_every_other_byte() {
        let old = "# ours\n.:53 {\n\thealth\n\tkubernetes cluster.local {\n\t\t# old\n\t\tupstream\n\t\tpods  insecure\n\t}\n\tproxy . 192.0.2.1 # isp\n\tcustom 1\n}";
        let new = old
            .replace("\t\tupstream\n", "")
            .replace("proxy", "forward")
            .replace("health\n", "health\n\tready\n");
        assert_eq!(
            migrate(
                old,
                &NEW,
                &[Probe {
                    plugin: "ready",
                    port: 8181
                }]
            )
            .unwrap(),
            new
        );
        assert_eq!(migrate(old, &Version::new(1, 3, 1), &[]).unwrap(), old);
    }

    #[test]
    fn proxy_options_are_dropped_and_a_second_zone_moves() {
        let old = ".:53 {\n    cache 30\n    proxy corp.example 192.0.2.2 {\n        protocol dns force_tcp\n        spray\n        policy least_conn\n    }\n    proxy . 192.0.2.1\n}\n";
        let new = ".:53 {\n    cache 30\n    forward . 192.0.2.1\n}\ncorp.example:53 {\n    cache 30\n    forward . 192.0.2.2 {\n        force_tcp\n    }\n}\n";
        assert_eq!(migrate(old, &NEW, &[]).unwrap(), new);
    }

    #[test]
    fn transfer_becomes_a_directive() {
        let old = ". {\n  kubernetes a.local {\n    endpoint one two\n    transfer to 192.0.2.9\n  }\n}\n";
        let new = ". {\n  kubernetes a.local {\n    endpoint one\n  }\n  transfer a.local {\n    to 192.0.2.9\n  }\n}\n";
        assert_eq!(migrate(old, &NEW, &[]).unwrap(), new);
    }

    #[test]
    fn federation_has_no_migration() {
        assert_eq!(
            migrate(". {\n  log\n  federation a {\n  }\n}\n", &NEW, &[])
                .unwrap_err()
                .line,
            3
        );
    }
}
