//! Finds the one object that a drop-in is for.

use serde_json::Value;

use super::target::Target;
use crate::model::is_hook;
use crate::object::ObjectId;

/// Where a ConfigMap keeps its Corefile.
pub(super) const COREFILE: &str = "/data/Corefile";

/// How a drop-in names its object. A part that it leaves out matches anything, but only one object
/// may match.
#[derive(Clone, Debug)]
pub(super) struct Selector {
    pub(super) group: Option<String>,
    pub(super) kind: String,
    pub(super) namespace: Option<String>,
    pub(super) name: String,
}

/// An object's place in the list, and its identity on a cluster.
type Found = (usize, ObjectId);

impl Selector {
    pub(super) fn find(&self, objects: &[Target]) -> Result<Found, String> {
        let named = |object: &Value| {
            object["kind"] == *self.kind && object["metadata"]["name"] == *self.name
        };
        let mut matches: Vec<_> = identify(objects, named)
            .filter(|(_, id)| self.matches(id))
            .collect();
        if matches.len() > 1 && matches.iter().any(|(_, id)| id.namespace() == "default") {
            matches.retain(|(_, id)| id.namespace() == "default");
        }
        // A Helm hook may share its name with an ordinary object, and the drop-in is for the latter.
        let ordinary = |(index, _): &Found| {
            objects
                .get(*index)
                .is_some_and(|object| !is_hook(&object.value))
        };
        if matches.iter().any(ordinary) {
            matches.retain(ordinary);
        }
        // If an object is declared twice, its last declaration counts.
        matches.reverse();
        matches.dedup_by(|a, b| a.1 == b.1);
        match matches.as_slice() {
            [] => Err(self.no_match(objects)),
            [found] => Ok(found.clone()),
            [(_, a), (_, b), ..] if a.group() != b.group() => Err(format!(
                "{a} is in both the API groups {:?} and {:?}; give the drop-in an apiVersion",
                b.group(),
                a.group()
            )),
            [(_, a), (_, b), ..] => Err(format!(
                "both {b} and {a} match; give the drop-in a namespace"
            )),
        }
    }

    fn matches(&self, id: &ObjectId) -> bool {
        self.group.as_ref().is_none_or(|group| group == id.group())
            && self
                .namespace
                .as_ref()
                .is_none_or(|namespace| id.namespace().is_empty() || namespace == id.namespace())
    }

    fn no_match(&self, objects: &[Target]) -> String {
        let wanted = ObjectId::new(
            "",
            &self.kind,
            self.namespace.as_deref().unwrap_or_default(),
            &self.name,
        );
        let alike = |a: &str, b: &str| {
            strsim::normalized_damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase())
        };
        let score = |id: &ObjectId| {
            alike(id.kind(), &self.kind)
                + alike(id.name(), &self.name)
                + alike(id.namespace(), wanted.namespace()) / 4.0
        };
        let hint = match identify(objects, |_| true)
            .max_by(|(_, a), (_, b)| score(a).total_cmp(&score(b)))
        {
            None => "it has no objects".into(),
            Some((index, id)) if self.group.as_ref().is_some_and(|group| group != id.group()) => {
                let api_version = objects
                    .get(index)
                    .and_then(|object| object.value["apiVersion"].as_str());
                format!(
                    "the nearest is {id} with apiVersion {}",
                    api_version.unwrap_or_default()
                )
            }
            Some((_, id)) => format!("the nearest is {id}"),
        };
        format!("the addon has no {wanted}; {hint}")
    }
}

/// The ConfigMap that a `.corefile` drop-in is for.
pub(super) fn corefile(objects: &[Target]) -> Result<Found, String> {
    let mut matches = identify(objects, has_corefile);
    match (matches.next(), matches.next()) {
        (Some(found), None) => Ok(found),
        (None, _) => Err("the addon has no ConfigMap with the key Corefile".into()),
        (Some((_, a)), Some((_, b))) => Err(format!(
            "both {a} and {b} have a Corefile; use a YAML drop-in, which names its object"
        )),
    }
}

pub(super) fn has_corefile(object: &Value) -> bool {
    object["kind"] == "ConfigMap" && object.pointer(COREFILE).is_some_and(Value::is_string)
}

fn identify(objects: &[Target], wanted: impl Fn(&Value) -> bool) -> impl Iterator<Item = Found> {
    objects
        .iter()
        .enumerate()
        .filter(move |(_, object)| wanted(&object.value))
        .filter_map(|(index, object)| {
            let id = ObjectId::of(&object.value)?;
            Some((index, id.scoped_offline()))
        })
}
