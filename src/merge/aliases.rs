//! Fields that have two names. The server fills in either from the other, so an apply that changes
//! or removes only one of them can be undone at once.

use super::change::Change;
use super::place::Place;
use super::walk::Walk;

/// Each field's name, and its deprecated alias. Where the two differ, the server goes by the name.
const ALIASES: [(&str, &str); 1] = [("serviceAccountName", "serviceAccount")];

impl Walk<'_> {
    /// Clears the server's copy of each child of `parent` that this merge has changed.
    pub(super) fn clear_aliases(&mut self, parent: &Place<'_>, children: &[Place<'_>]) {
        if self.versions.schema.is_custom() || parent.shape.is_collection() {
            return;
        }
        let find = |name| {
            let mut children = children.iter();
            children.find(|child| child.path.name() == name && child.live.is_some())
        };
        for (name, alias) in ALIASES {
            if let (Some(field), Some(alias)) = (find(name), find(alias)) {
                self.clear_copy(field, alias);
            }
        }
    }

    fn clear_copy(&mut self, field: &Place<'_>, alias: &Place<'_>) {
        if let Some(change) = self.change_at(field) {
            if change.to.is_none() && alias.desired.is_none() {
                self.claim(alias);
            }
            return;
        }
        if field.desired.is_some() {
            return;
        }
        // We declare at most the alias, so the field is its copy unless a person has set it.
        let is_copy = field.live == alias.base || field.live == alias.desired;
        let is_edited = !is_copy && self.is_added(field);
        let must_go = self
            .change_at(alias)
            .is_some_and(|change| !is_edited || (change.to.is_some() && self.wins(alias)));
        if is_copy || must_go {
            self.merged.kept.retain(|edit| edit.path != field.path);
        }
        if must_go && is_edited {
            self.remove(field);
        } else if must_go {
            self.claim(field);
        }
    }

    fn change_at(&self, place: &Place<'_>) -> Option<&Change> {
        let mut changes = self.merged.changes.iter();
        changes.find(|change| change.path == place.path)
    }
}
