//! Checks that no modules import each other in a circle, at any level of the tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The parts of a module's path, such as `["plan", "prune", "fate"]`.
type Module = Vec<String>;

fn sources() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let relative = path.strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(name) = relative.strip_suffix(".rs") else {
            continue;
        };
        let module: Module = name
            .split('/')
            .filter(|part| *part != "mod")
            .map(String::from)
            .collect();
        let is_test = ["tests", "testing", "properties", "imports"]
            .contains(&module.last().unwrap().as_str());
        if !is_test {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = code
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            sources.insert(module, lines.collect::<Vec<_>>().join(" "));
        }
    }
    sources
}

/// Spreads `a::{b, c::d}` into `a::b` and `a::c::d`. Reading stops where the path ends.
fn spread(text: &str) -> Vec<Module> {
    let mut paths = Vec::new();
    let mut path: Module = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches([' ', ':']);
        let length = rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(rest.len());
        if length > 0 {
            path.push(rest[..length].into());
            rest = &rest[length..];
            if !rest.starts_with("::") {
                paths.push(path.clone());
                path.truncate(open.last().copied().unwrap_or(0));
            }
        } else {
            match rest.chars().next() {
                Some('{') => open.push(path.len()),
                Some('}') => path.truncate(open.pop().and(open.last().copied()).unwrap_or(0)),
                Some(',') => {}
                _ => return paths,
            }
            rest = &rest[1..];
        }
        if open.is_empty() && path.is_empty() {
            return paths;
        }
    }
}

/// What `module` names with `crate::` or `super::`, and what a `mod.rs` takes from its children.
fn imports(module: &Module, sources: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let code = &sources[module];
    let mut targets = BTreeSet::new();
    for (prefix, base) in [
        ("crate::", &module[..0]),
        ("super::", &module[..module.len() - 1]),
        ("use ", &module[..]),
    ] {
        for (at, _) in code.match_indices(prefix) {
            for path in spread(&code[at + prefix.len()..]) {
                let full = [base, &path].concat();
                let longest = (1..=full.len())
                    .rev()
                    .map(|length| &full[..length])
                    .find(|start| sources.contains_key(*start));
                targets.extend(
                    longest
                        .filter(|target| target != module)
                        .map(<[String]>::to_vec),
                );
            }
        }
    }
    targets
}

/// An import counts between the two modules in which its ends part: `a::b` to `a::c::d` is from `a::b` to `a::c`.
fn edges(sources: &BTreeMap<Module, String>) -> BTreeSet<(String, String)> {
    let mut edges = BTreeSet::new();
    for module in sources.keys() {
        for target in imports(module, sources) {
            let shared = module
                .iter()
                .zip(&target)
                .take_while(|(a, b)| a == b)
                .count();
            let name = |module: &Module| module[..module.len().min(shared + 1)].join("::");
            edges.insert((name(module), name(&target)));
        }
    }
    edges
}

/// The edges from whose end a chain of imports leads back to their start.
fn circles(edges: &BTreeSet<(String, String)>) -> Vec<&(String, String)> {
    let leads_back = |(start, end): &&(String, String)| {
        let mut reached = BTreeSet::from([end]);
        let mut to_visit = vec![end];
        while let Some(module) = to_visit.pop() {
            for (_, next) in edges.iter().filter(|(from, _)| from == module) {
                if reached.insert(next) {
                    to_visit.push(next);
                }
            }
        }
        reached.contains(start)
    };
    edges.iter().filter(leads_back).collect()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let edges = edges(&sources());
    assert!(edges.contains(&("reconcile".into(), "plan".into())));
    assert!(!edges.contains(&("plan".into(), "source".into())));
    assert!(circles(&edges).is_empty(), "{:?}", circles(&edges));
}

#[test]
fn a_circle_through_a_re_export_is_found() {
    let sources = [
        ("a", "pub(crate) use b::Thing;"),
        ("a/b", "use super::{Other, c::{self, D}};"),
        ("a/c", ""),
    ];
    let sources =
        sources.map(|(name, code)| (name.split('/').map(String::from).collect(), code.into()));
    assert_eq!(circles(&edges(&sources.into())).len(), 2);
}
