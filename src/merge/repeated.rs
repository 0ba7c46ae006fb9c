//! Items of a live list that share a key, such as two `env` entries of one name.
//!
//! The server gives them one owner together, and an apply that names the key replaces them all.
//! So they are one value, which is either left out of the apply or saved whole.

use serde_json::Value;

use super::place::Place;
use super::walk::Walk;

impl Walk<'_> {
    /// What to send for a declared item whose key the live list has several times.
    pub(super) fn repeated(&mut self, place: &Place<'_>, desired: &Value) -> Option<Value> {
        if self.versions.owners.we_own(&place.path) {
            // A person's write would have taken the key from us, so a webhook repeats it.
            if place.base != place.desired {
                self.change(place, Some(desired));
            }
            return Some(desired.clone());
        }
        if place.live_is(Some(desired)) && !self.overrules() {
            // Sending the item would restart the pods for nothing.
            return None;
        }
        if self.wins(place) || self.is_ours(place) {
            return Some(self.overwrite(place, desired));
        }
        self.keep(place);
        None
    }
}
