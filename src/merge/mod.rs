//! Desired + last applied + live → what to send, keep and save. [`merge`] is the way in. No I/O.
//!
//! Server-side apply reverts whatever it is sent, and nobody owns a field that someone removed.
//! So an edited field is left out of the apply, and the [`Ledger`] on the object remembers what we
//! declared: a field that we declared and no longer own has been edited.

mod change;
mod declared;
mod edited;
mod ledger;
mod order;
mod owners;
mod rivals;
#[cfg(test)]
mod tests;
mod text;
mod undeclared;

use serde_json::Value;

pub(crate) use change::Change;
pub(crate) use edited::with_edits;
pub(crate) use ledger::{Ledger, leaves};
pub(crate) use owners::Owners;

use crate::object::{ObjectId, Path, Schema, Shape, Step};

/// Everything that is known of one object. All values are cleaned ([`crate::object::clean`]).
pub(crate) struct Versions<'a> {
    pub(crate) id: &'a ObjectId,
    pub(crate) schema: &'a Schema,
    pub(crate) desired: &'a Value,
    /// What we last applied, unless it was lost with the store.
    pub(crate) base: Option<&'a Value>,
    pub(crate) live: &'a Value,
    /// What the server makes of `base` (else of `desired`), if it has been asked.
    pub(crate) normal: Option<&'a Value>,
    pub(crate) owners: &'a Owners,
    /// The paths that we declared last time.
    pub(crate) ledger: &'a Ledger,
    pub(crate) authority: Authority<'a>,
    /// Values to put in place of whatever is there, as an edit: a migrated Corefile.
    pub(crate) rewrites: &'a [(Path, Value)],
}

/// Who wins a field that both sides have changed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Authority<'a> {
    /// The edit: our changes are defaults, or it cannot be told which is newer.
    Defaults,
    /// We do, where this differs from the base. It is the object as the operator's changes alone
    /// would make it, which is the desired object unless the bundle changed too.
    Operator(&'a Value),
    /// A file meets an object that existed before it: its fields win, and others stay.
    Takeover,
    /// We do everywhere, and what people added goes.
    Overrule,
}

/// A field where the live object differs from the desired one, by someone's doing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Edit {
    pub(crate) path: Path,
    pub(crate) declared: Option<Value>,
    pub(crate) live: Option<Value>,
    /// The values are the names of a list's items, which someone put in another order.
    pub(crate) is_order: bool,
    /// Our side changed the field too, and the edit won.
    pub(crate) contested: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Merged {
    /// The body of the apply, without our marks.
    pub(crate) send: Value,
    /// Paths in `send` whose value is someone's edit, though we will own it.
    pub(crate) carried: Vec<Path>,
    /// Paths to take from their owners first, because an apply removes only what is ours alone.
    pub(crate) claims: Vec<Path>,
    pub(crate) changes: Vec<Change>,
    pub(crate) kept: Vec<Edit>,
    pub(crate) displaced: Vec<Edit>,
}

pub(crate) fn merge(versions: &Versions<'_>) -> Merged {
    let intent = match versions.authority {
        Authority::Operator(intent) if versions.base.is_some() => Some(intent),
        _ => versions.base,
    };
    let root = Place {
        path: Path::default(),
        shape: versions.schema.root(),
        desired: Some(versions.desired),
        base: versions.base,
        intent,
        live: Some(versions.live),
        normal: versions.normal,
    };
    let mut walk = Walk {
        versions,
        merged: Merged::default(),
        left_to_others: 0,
    };
    let send = walk.declared(&root, versions.desired).unwrap_or_default();
    Merged {
        send,
        ..walk.merged
    }
}

/// One path, with the value that each version has there.
struct Place<'a> {
    path: Path,
    shape: Shape<'a>,
    desired: Option<&'a Value>,
    base: Option<&'a Value>,
    intent: Option<&'a Value>,
    live: Option<&'a Value>,
    normal: Option<&'a Value>,
}

impl<'a> Place<'a> {
    /// The desired children in their order, then those that only the live object has.
    fn children(&self) -> Vec<Self> {
        let parts = |value: Option<&'a Value>| {
            value
                .and_then(|value| self.shape.children(value))
                .unwrap_or_default()
        };
        let (desired, live) = (parts(self.desired), parts(self.live));
        let index = |parts: Vec<(Step, &'a Value)>| {
            parts
                .into_iter()
                .collect::<std::collections::BTreeMap<_, _>>()
        };
        let (ours, theirs) = (index(desired.clone()), index(live.clone()));
        let [base, intent, normal] =
            [self.base, self.intent, self.normal].map(|value| index(parts(value)));
        let place = |step: &Step, desired: Option<&'a Value>| Self {
            path: self.path.join(step),
            shape: self.shape.child(step),
            desired,
            base: base.get(step).copied(),
            intent: intent.get(step).copied(),
            live: theirs.get(step).copied(),
            normal: normal.get(step).copied(),
        };
        let declared = desired.iter().map(|(step, value)| place(step, Some(value)));
        let others = live
            .iter()
            .filter(|(step, _)| !ours.contains_key(step))
            .map(|(step, _)| place(step, None));
        declared.chain(others).collect()
    }

    fn step(&self) -> Option<&Step> {
        self.path.steps().last()
    }

    fn is_item(&self) -> bool {
        matches!(self.step(), Some(Step::Item(_)))
    }

    /// Whether the live value is what the server makes of `value`.
    fn live_is(&self, value: Option<&Value>) -> bool {
        match (value, self.live) {
            (Some(value), Some(live)) => self.shape.same(value, live),
            (value, live) => value == live,
        }
    }

    fn edit(&self) -> Edit {
        let (declared, live) = (self.desired.cloned(), self.live.cloned());
        Edit {
            path: self.path.clone(),
            declared,
            live,
            is_order: false,
            contested: false,
        }
    }
}

struct Walk<'a> {
    versions: &'a Versions<'a>,
    merged: Merged,
    /// How many undeclared values have stayed so far because someone owns them.
    left_to_others: usize,
}

impl Walk<'_> {
    /// Whether our value beats an edit here.
    fn wins(&self, place: &Place<'_>) -> bool {
        match self.versions.authority {
            Authority::Takeover | Authority::Overrule => true,
            Authority::Defaults | Authority::Operator(_) => match (place.intent, place.base) {
                (Some(intent), Some(base)) => {
                    !place.shape.same(intent, base) && !place.shape.same(base, intent)
                }
                (intent, base) => intent != base,
            },
        }
    }

    fn overrules(&self) -> bool {
        matches!(self.versions.authority, Authority::Overrule)
    }

    fn keep(&mut self, place: &Place<'_>) {
        let contested = self.versions.base.is_some() && place.desired != place.base;
        self.merged.kept.push(Edit {
            contested,
            ..place.edit()
        });
    }

    /// Sends someone's value as ours, since an apply would remove a field of ours that it left out.
    fn carry(&mut self, place: &Place<'_>, value: Value) -> Option<Value> {
        self.merged.carried.push(place.path.clone());
        Some(value)
    }

    fn change(&mut self, place: &Place<'_>, to: Option<&Value>) {
        self.merged.changes.push(Change {
            path: place.path.clone(),
            from: place.live.cloned(),
            to: to.cloned(),
        });
    }
}

/// Puts the parts of a map or list together again.
fn assemble(like: &Value, parts: Vec<(&Place<'_>, Value)>) -> Value {
    match like {
        Value::Array(_) => parts.into_iter().map(|(_, value)| value).collect(),
        _ => parts
            .into_iter()
            .map(|(place, value)| (place.path.name().to_owned(), value))
            .collect(),
    }
}
