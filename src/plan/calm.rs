//! Which addons a pass may take by themselves, so that one change costs the same however many objects there are.
//!
//! An addon is calm if all is well with it, and it shares nothing with another. A change to the content of its
//! objects, in its file or in the cluster, can then concern no other addon. Any doubt means a whole pass.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::{Addon, Addons, Memory, Ownership, Stage};
use crate::model::{Input, Inputs, Rendered};
use crate::object::{Manifest, ObjectId};
use crate::report::{AddonStatus, Health, State};

/// Each with its objects.
pub(crate) type CalmAddons = BTreeMap<Arc<str>, Vec<ObjectId>>;

/// Those of `addons` that a pass has left calm. `is_advised` knows the objects that the rules of a bundled addon read.
pub(crate) fn calm_addons(
    addons: &Addons,
    statuses: &[AddonStatus],
    (owners, memory): (&Ownership, &Memory),
    is_advised: fn(&ObjectId) -> bool,
) -> CalmAddons {
    let strays = memory
        .objects
        .iter()
        .filter(|(id, it)| owners.get(id) != Some(&it.owner));
    let with_strays: HashSet<_> = strays.map(|(_, tracked)| &tracked.owner).collect();
    let stands_alone = |addon: &&Addon| {
        addon.bundle.is_none()
            && !with_strays.contains(&addon.name)
            && addon
                .objects()
                .all(|(slot, it)| slot.lost_to.is_none() && !is_advised(&slot.id) && is_plain(it))
    };
    let well = statuses.iter().filter(|it| {
        (it.state, it.health) == (State::Applied, Health::Healthy) && it.warnings.is_empty()
    });
    let calm = well
        .filter_map(|status| addons.get(status.name.as_str()))
        .filter(stands_alone);
    calm.map(|it| {
        (
            Arc::clone(&it.name),
            it.slots.iter().map(|slot| slot.id.clone()).collect(),
        )
    })
    .collect()
}

/// The addons whose objects differ between two scans in their content alone. `None` if anything else differs.
pub(crate) fn changed_in_content<'a>(before: &Inputs, now: &'a Inputs) -> Option<Vec<&'a str>> {
    let Inputs {
        addons,
        skips,
        ignored,
        unlisted,
        closed,
        catalogue_problem,
        roots,
    } = now;
    let is_alike = (skips, ignored, unlisted, closed)
        == (
            &before.skips,
            &before.ignored,
            &before.unlisted,
            &before.closed,
        )
        && (catalogue_problem, roots) == (&before.catalogue_problem, &before.roots)
        && addons.keys().eq(before.addons.keys());
    let changed = addons
        .iter()
        .zip(before.addons.values())
        .filter(|((_, now), before)| !now.is_same_as(before));
    let names = changed.map(|((name, now), before)| match (now, before) {
        (Input::File(now), Input::File(before)) if has_same_objects(before, now) => {
            Some(name.as_str())
        }
        _ => None,
    });
    is_alike.then(|| names.collect())?
}

fn has_same_objects(before: &Rendered, now: &Rendered) -> bool {
    fn names(rendered: &Rendered) -> impl Iterator<Item = (&ObjectId, &str)> {
        rendered
            .objects
            .iter()
            .map(|object| (&object.id, &*object.api_version))
    }
    names(before).eq(names(now)) && now.objects.iter().all(is_plain)
}

/// It waits for no other addon, and no other object lives in it.
fn is_plain(object: &Manifest) -> bool {
    object.directive("depends-on").is_none() && Stage::of(&object.id) != Stage::Definitions
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn file(metadata: Value, data: &str) -> Input {
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": data}});
        Input::File(
            Rendered::new(Vec::from_iter(Manifest::new(
                object,
                Default::default(),
                Default::default(),
            )))
            .into(),
        )
    }

    #[test]
    fn only_a_change_of_content_stays_within_its_addon() {
        let addons = ["a", "b"].map(|name| (name.to_owned(), file(json!({"name": name}), "old")));
        let before = Inputs {
            addons: addons.into(),
            ..Inputs::default()
        };
        let after = |name: &str, input: Input| {
            let mut now = before.clone();
            now.addons.insert(name.into(), input);
            changed_in_content(&before, &now).map(|names| names.concat())
        };
        assert_eq!(changed_in_content(&before, &before), Some(Vec::new()));
        assert_eq!(after("a", file(json!({"name": "a"}), "new")).unwrap(), "a");

        assert_eq!(
            after("a", file(json!({"name": "b"}), "old")),
            None,
            "another object"
        );
        assert_eq!(
            after("c", file(json!({"name": "c"}), "old")),
            None,
            "another file"
        );
        assert_eq!(after("a", Input::Unknown(Arc::default())), None, "a fault");
        let waiting = json!({"name": "a", "annotations": {"manifestd.io/depends-on": "b"}});
        assert_eq!(after("a", file(waiting, "old")), None, "a dependency");
        assert_eq!(
            changed_in_content(
                &before,
                &Inputs {
                    closed: vec!["apps".into()],
                    ..before.clone()
                }
            ),
            None
        );
    }
}
