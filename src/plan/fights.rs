//! Backs off when something keeps undoing what manifestd enforces.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::back_off::BackOff;
use crate::object::ObjectId;

const BACK_OFF: BackOff = BackOff {
    first: Duration::from_millis(250),
    longest: Duration::from_secs(30),
};
/// Edits of an enforced object that follow each other within this time are a fight.
const WINDOW: Duration = Duration::from_secs(10);
/// This many edits in a row may still be a person's, and are undone at once.
const FREE_ROUNDS: u32 = 3;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fights(HashMap<ObjectId, Fight>);

#[derive(Clone, Debug)]
struct Fight {
    addon: Arc<str>,
    rounds: u32,
    paused_until: Instant,
}

impl Fights {
    /// Notes that an edit of an enforced object has been undone.
    pub(crate) fn add_round(&mut self, id: &ObjectId, addon: &Arc<str>, now: Instant) {
        let ongoing = self
            .0
            .get(id)
            .filter(|fight| now < fight.paused_until + WINDOW);
        let rounds = ongoing.map_or(1, |fight| fight.rounds.saturating_add(1));
        let pause = rounds
            .checked_sub(FREE_ROUNDS)
            .map_or(Duration::ZERO, |extra| BACK_OFF.delay(extra));
        self.0.insert(
            id.clone(),
            Fight {
                addon: Arc::clone(addon),
                rounds,
                paused_until: now + pause,
            },
        );
    }

    /// Whether an enforced object is left to whatever fights back, for now.
    pub(crate) fn backs_off(&self, id: &ObjectId, now: Instant) -> bool {
        self.0.get(id).is_some_and(|fight| now < fight.paused_until)
    }

    /// The pauses that end after `since`, each with its addon.
    pub(crate) fn deadlines(&self, since: Instant) -> impl Iterator<Item = (&Arc<str>, Instant)> {
        let paused = self
            .0
            .values()
            .filter(move |fight| fight.rounds >= FREE_ROUNDS && since < fight.paused_until);
        paused.map(|fight| (&fight.addon, fight.paused_until))
    }

    pub(crate) fn forget_ended(&mut self, now: Instant) {
        self.0.retain(|_, fight| now < fight.paused_until + WINDOW);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fight_backs_off_only_after_the_free_rounds() {
        let (mut fights, now) = (Fights::default(), Instant::now());
        let id = ObjectId::new("", "ConfigMap", "default", "a");
        let backs_off = [(); 3].map(|()| {
            fights.add_round(&id, &"a".into(), now);
            fights.backs_off(&id, now)
        });
        assert_eq!(backs_off, [false, false, true]);
    }
}
