//! Which objects version 0.1 must not learn of. It knows no charts and no releases, so after an OS
//! rollback it would prune theirs.

use super::resolve::Desired;
use crate::model::{Addon, Memory};
use crate::object::Manifest;

pub(super) fn is_to_be_hidden(addon: &Addon, manifest: &Manifest) -> bool {
    addon.release.is_some() || manifest.directive("chart").is_some()
}

/// Brings [`Memory::hidden`] up to date. What a chart or a release has dropped stays as it was.
pub(super) fn update_hidden(memory: &mut Memory, desired: &Desired) {
    for addon in desired.addons.values() {
        for (id, manifest) in addon.owned() {
            if !is_to_be_hidden(addon, manifest) {
                memory.hidden.remove(id);
            } else if !memory.hidden.contains(id) {
                memory.hidden.insert(id.clone());
            }
        }
    }
    // A release's addon may be unreadable, or may have dropped what it had as a loose file.
    for (id, tracked) in memory.objects.in_scope(&desired.scope) {
        let owner = desired.addons.get(&tracked.owner);
        if owner.is_some_and(|addon| addon.release.is_some()) && !desired.owners.contains_key(id) {
            memory.hidden.insert(id.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::{World, config_map};

    fn hidden(world: &mut World) -> Vec<String> {
        let desired = world.desired();
        update_hidden(&mut world.state.memory, &desired);
        let ids = world.state.memory.hidden.iter();
        ids.map(|id| id.name().to_owned()).collect()
    }

    #[test]
    fn an_object_is_hidden_until_a_loose_file_declares_it() {
        let plain = config_map("plain", "1");
        let loose = config_map("rendered", "1");
        let mut rendered = loose.clone();
        rendered["metadata"]["annotations"]["manifestd.io/chart"] = "default/web".into();

        let mut world = World::new();
        world.applied("web.yaml", &[plain.clone(), rendered]);
        assert_eq!(hidden(&mut world), ["rendered"]);
        world.file("web.yaml", std::slice::from_ref(&plain));
        assert_eq!(hidden(&mut world), ["rendered"]);
        world.file("web.yaml", &[plain, loose.clone()]);
        assert!(hidden(&mut world).is_empty());

        world.file("web.yaml", std::slice::from_ref(&loose));
        world.addons.get_mut("web.yaml").unwrap().release = Some("site".into());
        assert_eq!(hidden(&mut world), ["plain", "rendered"]);
        world.file("other.yaml", &[loose]).file("web.yaml", &[]);
        world.addons.get_mut("web.yaml").unwrap().release = Some("site".into());
        assert_eq!(hidden(&mut world), ["plain"]);
    }
}
