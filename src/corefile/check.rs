//! Finds what a release of CoreDNS would refuse at its start.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::{IpAddr, SocketAddr};

use semver::Version;

use super::identity::{addresses, is_server, is_snippet};
use super::probe::Probe;
use super::retired::Retired;
use super::tree::Node;
use super::{parse, plugins};
use crate::object::TextError as Error;

/// The text of the files that a Corefile may import, by their path from the Corefile's directory.
pub(crate) type Mounted = BTreeMap<String, String>;

const DIRECTORY: &str = "/etc/coredns/";
const MAX_IMPORTS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    /// `Corefile`, or the path of a mounted file.
    pub(crate) file: String,
    pub(crate) error: Error,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.file, self.error)
    }
}

/// What `version` would refuse in `text` and its imports. A plugin that is not known passes, unless
/// it looks like a typo: the image may have been built with it.
pub(crate) fn check(text: &str, mounted: &Mounted, version: &Version) -> Vec<Finding> {
    let Expanded {
        servers,
        mut findings,
        ..
    } = Expanded::new(text, mounted);
    let mut served = BTreeSet::new();
    for (server, directives) in &servers {
        // The plugins `bind` and `view` let several blocks share a zone.
        let is_selective = directives
            .iter()
            .any(|directive| ["bind", "view"].contains(&directive.node.name()));
        if !is_selective
            && !addresses(&server.node)
                .into_iter()
                .all(|address| served.insert(address))
        {
            let message = format!(
                "an earlier block serves `{}` too; merge the two blocks",
                server.node.head()
            );
            findings.push(server.finding(Error::new(server.node.line, message)));
        }
        let mut used = BTreeSet::new();
        for directive in directives {
            let name = directive.node.name();
            if !used.insert(name) && plugins::is_once_a_block(name, version) {
                let message =
                    format!("`{name}` may appear only once in a server block; merge the two");
                findings.push(directive.finding(Error::new(directive.node.line, message)));
            }
            findings.extend(
                refusals(&directive.node, version)
                    .into_iter()
                    .map(|error| directive.finding(error)),
            );
        }
    }
    findings
}

/// The directives that only a build with plugins of its own would take.
pub(crate) fn outside_plugins(text: &str, mounted: &Mounted, version: &Version) -> Vec<Finding> {
    if *version > plugins::NEWEST_KNOWN {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (_, directives) in Expanded::new(text, mounted).servers {
        for directive in directives {
            let name = directive.node.name();
            let is_variable = name.contains("{$");
            if plugins::is_known(name) || plugins::misspelt(name).is_some() || is_variable {
                continue;
            }
            let message = format!(
                "CoreDNS {version} has no plugin `{name}`; remove it, or use an image built with it"
            );
            findings.push(directive.finding(Error::new(directive.node.line, message)));
        }
    }
    findings
}

/// Whether the plugin that `probe` calls is there, on the right port.
pub(crate) fn listens_on(text: &str, mounted: &Mounted, probe: Probe) -> bool {
    let answers = |node: &Node| match node.args().next() {
        None => probe.port == probe.default_port(),
        Some(address) => address.contains("{$") || address.ends_with(&format!(":{}", probe.port)),
    };
    let servers = Expanded::new(text, mounted).servers;
    servers
        .iter()
        .flat_map(|(_, directives)| directives)
        .any(|directive| directive.node.name() == probe.plugin && answers(&directive.node))
}

fn refusals(directive: &Node, version: &Version) -> Vec<Error> {
    let name = directive.name();
    let message = if let Some(retired) = Retired::directive(directive, version) {
        Some(retired.explain(directive))
    } else if let Some(plugin) = plugins::misspelt(name) {
        Some(format!(
            "there is no plugin `{name}` (did you mean `{plugin}`?)"
        ))
    } else if plugins::first_release(name).is_some_and(|first| version < first) {
        Some(format!(
            "CoreDNS {version} does not have `{name}` yet; remove it, or use a newer image"
        ))
    } else if name == "forward" {
        bad_upstream(directive, version)
    } else {
        None
    };
    let options = directive.children().iter().filter_map(|option| {
        let too_new = plugins::first_release_of_option(name, option.name())
            .is_some_and(|first| *version < first);
        let message = match Retired::option(name, option, version) {
            Some(retired) => retired.explain(option),
            None if too_new => format!(
                "CoreDNS {version} does not have `{}` yet; remove this line",
                option.name()
            ),
            None => return None,
        };
        Some(Error::new(option.line, message))
    });
    message
        .map(|message| Error::new(directive.line, message))
        .into_iter()
        .chain(options)
        .collect()
}

fn bad_upstream(forward: &Node, version: &Version) -> Option<String> {
    if forward.args().count() < 2 {
        return Some("`forward` needs a zone and an upstream, as in `forward . 192.0.2.53`".into());
    }
    let is_usable = |upstream: &str| {
        let address = upstream
            .split_once("://")
            .map_or(upstream, |(_, address)| address);
        // A path, an environment variable, or an address with its interface or TLS name.
        address.contains(['/', '{', '%'])
            || address.parse::<IpAddr>().is_ok()
            || address.parse::<SocketAddr>().is_ok()
    };
    if *version >= plugins::FORWARDS_TO_NAMES {
        return None;
    }
    let upstream = forward
        .args()
        .skip(1)
        .find(|upstream| !is_usable(upstream))?;
    Some(format!(
        "CoreDNS {version} cannot forward to `{upstream}`; give an IP address"
    ))
}

/// A node, and the file in which it is written.
#[derive(Clone)]
struct Located {
    file: String,
    node: Node,
}

impl Located {
    fn all(file: &str, nodes: &[Node]) -> Vec<Self> {
        nodes
            .iter()
            .map(|node| Self {
                file: file.into(),
                node: node.clone(),
            })
            .collect()
    }

    fn finding(&self, error: Error) -> Finding {
        Finding {
            file: self.file.clone(),
            error,
        }
    }
}

/// A Corefile with its imports put in their place.
struct Expanded<'a> {
    mounted: &'a Mounted,
    snippets: BTreeMap<String, Vec<Located>>,
    imports: usize,
    /// Each server block, with its directives.
    servers: Vec<(Located, Vec<Located>)>,
    findings: Vec<Finding>,
}

impl<'a> Expanded<'a> {
    fn new(text: &str, mounted: &'a Mounted) -> Self {
        let mut expanded = Self {
            mounted,
            snippets: BTreeMap::new(),
            imports: 0,
            servers: Vec::new(),
            findings: Vec::new(),
        };
        let file = parse::corefile(text).unwrap_or_else(|error| {
            expanded.findings.push(Finding {
                file: "Corefile".into(),
                error,
            });
            Default::default()
        });
        for top in expanded.expand(Located::all("Corefile", &file.nodes)) {
            if !is_server(&top.node) && !is_snippet(&top.node) {
                let message = format!(
                    "`{}` stands outside any server block; move it into one",
                    top.node.name()
                );
                expanded
                    .findings
                    .push(top.finding(Error::new(top.node.line, message)));
            } else if is_server(&top.node) {
                if let Some(last) = top.node.children().last().filter(|last| {
                    !last.end.contains('\n') && top.node.to_string().trim_end().ends_with('}')
                }) {
                    expanded.findings.push(top.finding(Error::new(
                        last.line,
                        "the } of a server block needs a line of its own",
                    )));
                }
                let directives = expanded.expand(Located::all(&top.file, top.node.children()));
                expanded.servers.push((top, directives));
            }
        }
        expanded
    }

    fn expand(&mut self, mut pending: Vec<Located>) -> Vec<Located> {
        let mut expanded = Vec::new();
        pending.reverse();
        while let Some(next) = pending.pop() {
            if next.node.name() == "import" {
                pending.extend(self.import(&next).into_iter().rev());
                continue;
            }
            if is_snippet(&next.node) {
                let name = next.node.name().trim_matches(['(', ')']);
                self.snippets
                    .insert(name.into(), Located::all(&next.file, next.node.children()));
            }
            expanded.push(next);
        }
        expanded
    }

    fn import(&mut self, import: &Located) -> Vec<Located> {
        self.imports += 1;
        if self.imports == MAX_IMPORTS {
            let error = Error::new(
                import.node.line,
                "this `import` leads back to itself; remove it",
            );
            self.findings.push(import.finding(error));
        }
        if self.imports >= MAX_IMPORTS {
            return Vec::new();
        }
        let Some(pattern) = import.node.args().next() else {
            return Vec::new();
        };
        if let Some(snippet) = self.snippets.get(pattern) {
            return snippet.clone();
        }
        let directory = import
            .file
            .rsplit_once('/')
            .map_or(String::new(), |(directory, _)| format!("{directory}/"));
        let pattern = pattern
            .strip_prefix(DIRECTORY)
            .map_or_else(|| directory + pattern, str::to_owned);
        let mut nodes = Vec::new();
        for (path, text) in self
            .mounted
            .iter()
            .filter(|(path, _)| glob_matches(&pattern, path))
        {
            match parse::lines(text) {
                Ok(file) => nodes.extend(Located::all(path, &file.nodes)),
                Err(error) => self.findings.push(Finding {
                    file: path.clone(),
                    error,
                }),
            }
        }
        nodes
    }
}

/// CoreDNS allows one `*` in a pattern.
fn glob_matches(pattern: &str, path: &str) -> bool {
    let Some((before, after)) = pattern.split_once('*') else {
        return pattern == path;
    };
    path.strip_prefix(before)
        .and_then(|rest| rest.strip_suffix(after))
        .is_some_and(|middle| !middle.contains('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn findings(text: &str, mounted: &[(&str, &str)], minor: u64) -> Vec<String> {
        let mounted = mounted
            .iter()
            .map(|(path, text)| (path.to_string(), text.to_string()))
            .collect();
        check(text, &mounted, &Version::new(1, minor, 0))
            .iter()
            .map(Finding::to_string)
            .collect()
    }

    #[test]
    fn what_is_refused_depends_on_the_release() {
        let text = ". {\n  ready\n  kubernetes {\n    upstream\n  }\n  homemade\n}\n";
        assert_eq!(findings(text, &[], 6), [""; 0]);
        assert_eq!(
            findings(text, &[], 7),
            ["Corefile line 4: `upstream` was retired in CoreDNS 1.7.0; remove this line"]
        );
        assert!(
            findings(text, &[], 3)[0]
                .starts_with("Corefile line 2: CoreDNS 1.3.0 does not have `ready` yet")
        );
    }

    #[test]
    fn a_directive_is_refused_until_the_very_release_that_brought_it() {
        for (directive, last_without, first_with) in [
            ("geoip db", "1.8.4", "1.8.5"),
            ("https", "1.13.2", "1.14.0"),
            ("grpc_server", "1.13.2", "1.14.0"),
            ("proxyproto", "1.14.2", "1.14.3"),
            ("forward . dns.example", "1.14.3", "1.14.4"),
            ("shed", "1.14.6", "1.14.7"),
        ] {
            let text = format!(". {{\n  {directive}\n}}\n");
            let count =
                |release: &str| check(&text, &Mounted::new(), &release.parse().unwrap()).len();
            assert_eq!(
                (count(last_without), count(first_with)),
                (1, 0),
                "{directive}"
            );
        }
    }

    #[test]
    fn a_plugin_of_no_known_release_is_an_outside_one() {
        let count = |patch| {
            let text = ". {\n  dnslkg\n  siit\n}\n";
            outside_plugins(text, &Mounted::new(), &Version::new(1, 14, patch)).len()
        };
        assert_eq!((count(7), count(8)), (2, 0));
    }

    #[test]
    fn imports_are_checked_in_their_place() {
        let text =
            ". {\n  hosts\n  import /etc/coredns/custom/*.override\n}\nimport custom/*.server\n";
        let mounted = [
            ("custom/a.override", "log\nhosts\n"),
            ("custom/b.server", ".:53 {\n}\n"),
            ("custom/c.txt", "}"),
        ];
        let found = findings(text, &mounted, 14);
        assert_eq!(found.len(), 2, "{found:?}");
        assert!(found[0].starts_with("custom/a.override line 2: `hosts` may appear only once"));
        assert!(found[1].starts_with("custom/b.server line 1: an earlier block serves"));
    }

    #[test]
    fn a_snippet_that_imports_itself_ends() {
        assert!(
            findings("(a) {\n  import a\n}\n. {\n  import a\n}\n", &[], 14)[0]
                .contains("leads back")
        );
    }

    #[test]
    fn a_probe_needs_its_plugin_on_its_port() {
        let listens = |text: &str| {
            listens_on(
                text,
                &Mounted::new(),
                Probe {
                    plugin: "ready",
                    port: 8181,
                },
            )
        };
        assert!(
            listens(". {\n  ready :8181\n}\n")
                && listens("(a) {\n  ready\n}\n. {\n  import a\n}\n")
        );
        assert!(!listens(". {\n  ready :9000\n}\n") && !listens(". {\n  health\n}\n"));
    }
}
