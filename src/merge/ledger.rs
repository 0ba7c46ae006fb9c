//! The annotation `manifestd.io/fields`: digests of the paths last declared, never their values.

use std::collections::BTreeSet;
use std::fmt;

use base64::prelude::{BASE64_STANDARD_NO_PAD as BASE64, Engine as _};
use serde_json::Value;

use crate::object::{Digest, Path, Shape, Step};

/// The lists in which order has a meaning.
pub(super) const ORDERED: [&str; 3] = ["containers", "env", "initContainers"];

/// The fields that name an object. The server gives them no owner.
const IDENTITY: [&[&str]; 4] = [
    &["apiVersion"],
    &["kind"],
    &["metadata", "name"],
    &["metadata", "namespace"],
];

/// The annotation is written as `1:DECLARED:CARRIED:ORDER`, each part six-byte digests in base64.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ledger {
    declared: BTreeSet<Digest>,
    /// Paths that we own, but whose value is someone's edit.
    carried: BTreeSet<Digest>,
    /// Each pair of neighbours in an ordered list.
    order: BTreeSet<Digest>,
}

impl Ledger {
    pub(crate) fn of(root: Shape<'_>, object: &Value, carried: &[Path]) -> Self {
        let mut ledger = Self {
            carried: carried.iter().map(Path::digest).collect(),
            ..Self::default()
        };
        visit(root, &Path::default(), object, &mut |path, parts| {
            if parts.is_empty() {
                ledger.declared.insert(path.digest());
            } else if ORDERED.contains(&path.name()) {
                for [(early, _), (late, _)] in parts.array_windows() {
                    ledger.order.insert(pair(path, early, late));
                }
            }
        });
        for field in IDENTITY {
            ledger.declared.remove(&Path::of(field).digest());
        }
        ledger
    }

    pub(crate) fn carrying(mut self, digests: &[Digest]) -> Self {
        self.carried.extend(digests);
        self
    }

    pub(crate) fn parse(annotation: &str) -> Option<Self> {
        let mut parts = annotation.strip_prefix("1:")?.split(':').map(|part| {
            let bytes = BASE64.decode(part).ok()?;
            let (digests, []) = bytes.as_chunks() else {
                return None;
            };
            Some(digests.iter().copied().map(Digest::from_bytes).collect())
        });
        Some(Self {
            declared: parts.next()??,
            carried: parts.next()??,
            order: parts.next()??,
        })
    }

    pub(crate) fn declares(&self, path: &Path) -> bool {
        self.declared.contains(&path.digest())
    }

    /// Whether we declared any of the leaves of `value`, which is at `path`.
    pub(super) fn declares_any(
        &self,
        shape: Shape<'_>,
        path: &Path,
        value: Option<&Value>,
    ) -> bool {
        value.is_some_and(|value| {
            leaves(shape, path, value)
                .iter()
                .any(|leaf| self.declares(leaf))
        })
    }

    /// Whether `path` is, or is inside, an edit that we own.
    pub(crate) fn carries(&self, path: &Path) -> bool {
        !self.carried.is_empty()
            && path
                .with_parents()
                .any(|path| self.carried.contains(&path.digest()))
    }

    /// Whether we declared `early` right before `late`.
    pub(super) fn declares_order(&self, list: &Path, early: &Step, late: &Step) -> bool {
        self.order.contains(&pair(list, early, late))
    }

    /// Whether every declared path is among `owned`, and none carries an edit.
    pub(super) fn is_within(&self, owned: &BTreeSet<Digest>) -> bool {
        self.carried.is_empty() && self.declared.is_subset(owned)
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("1")?;
        for digests in [&self.declared, &self.carried, &self.order] {
            let bytes: Vec<u8> = digests
                .iter()
                .flat_map(|digest| digest.to_bytes())
                .collect();
            write!(f, ":{}", BASE64.encode(bytes))?;
        }
        Ok(())
    }
}

/// The paths at or below `path` that would get an owner.
pub(crate) fn leaves(shape: Shape<'_>, path: &Path, value: &Value) -> Vec<Path> {
    let mut leaves = Vec::new();
    visit(shape, path, value, &mut |path, parts| {
        if parts.is_empty() {
            leaves.push(path.clone());
        }
    });
    leaves
}

type Parts<'a> = [(Step, &'a Value)];

/// Calls `found` with each path and its parts. An empty collection declares nothing.
fn visit(shape: Shape<'_>, path: &Path, value: &Value, found: &mut dyn FnMut(&Path, &Parts<'_>)) {
    let parts = shape.children(value);
    if shape.is_collection() && parts.as_ref().is_some_and(Vec::is_empty) {
        return;
    }
    let parts = parts.unwrap_or_default();
    found(path, &parts);
    for (step, part) in &parts {
        visit(shape.child(step), &path.join(step), part, found);
    }
}

fn pair(list: &Path, early: &Step, late: &Step) -> Digest {
    list.join(early).join(late).digest()
}
