//! When the daemon's next pass is due, and which addons it must take.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::back_off::BackOff;
use crate::model::Scope;
use crate::plan::Trigger;

const RECONNECTING: BackOff = BackOff {
    first: Duration::from_millis(250),
    longest: Duration::from_secs(5),
};
const ESTABLISHING: BackOff = BackOff {
    first: Duration::from_millis(250),
    longest: Duration::from_secs(300),
};
const RACING: BackOff = BackOff {
    first: Duration::from_millis(25),
    longest: Duration::from_secs(5),
};
/// A session that breaks sooner than this counts as a failed attempt to connect.
const SHORT_SESSION: Duration = Duration::from_secs(10);

pub(super) struct Schedule {
    /// The addons that have changed since the last pass.
    changed: Scope,
    /// When a pass is wanted whatever has changed.
    wake: Option<Instant>,
    /// When a timer of each addon runs out.
    timers: HashMap<Arc<str>, Instant>,
    /// When to repeat a pass that could not read or write something, and over what.
    repeat: Option<(Instant, Scope)>,
    /// How many sessions in a row have failed, or not lasted.
    reconnects: u32,
    /// How many passes in a row have found a CRD not established.
    establishing: u32,
    /// How many passes in a row have lost a race for a write.
    lost_races: u32,
    /// No pass has applied all addons yet.
    is_starting: bool,
}

/// When the offered releases that have not passed their dry runs are tried again.
#[derive(Default)]
pub(super) struct OfferRetries {
    pub(super) retry_at: Option<Instant>,
    pub(super) attempts: u32,
}

impl OfferRetries {
    pub(super) fn reset(&mut self) {
        *self = Self::default();
    }
}

impl Schedule {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            changed: Scope::All,
            wake: Some(now),
            timers: HashMap::new(),
            repeat: None,
            reconnects: 0,
            establishing: 0,
            lost_races: 0,
            is_starting: true,
        }
    }

    pub(super) fn add(&mut self, changed: Scope) {
        self.changed.include(changed);
    }

    pub(super) fn wake_at(&mut self, at: Instant) {
        self.wake = Some(self.wake.map_or(at, |earlier| earlier.min(at)));
    }

    pub(super) fn wake_if_changed(&mut self, at: Instant) {
        if self.changed != Scope::none() {
            self.wake_at(at);
        }
    }

    /// `None` if nothing but a change will make a pass due.
    pub(super) fn next(&self) -> Option<Instant> {
        let repeat = self.repeat.as_ref().map(|(at, _)| *at);
        self.timers
            .values()
            .copied()
            .chain(self.wake)
            .chain(repeat)
            .min()
    }

    /// The addons that have changed, and those whose time has come.
    pub(super) fn take(&mut self, now: Instant) -> Scope {
        let mut due = std::mem::replace(&mut self.changed, Scope::none());
        due.add(
            self.timers
                .extract_if(|_, at| *at <= now)
                .map(|(addon, _)| addon),
        );
        if let Some((_, scope)) = self.repeat.take_if(|(at, _)| *at <= now) {
            due.include(scope);
        }
        self.wake = None;
        due
    }

    /// Replaces the timers of the addons in `scope`. Any other keeps its earliest, since a pass too many does no harm.
    pub(super) fn set_timers<'a>(
        &mut self,
        scope: &Scope,
        deadlines: impl Iterator<Item = (&'a Arc<str>, Instant)>,
    ) {
        self.timers.retain(|addon, _| !scope.covers(addon));
        for (addon, at) in deadlines {
            let known = self.timers.entry(Arc::clone(addon)).or_insert(at);
            *known = at.min(*known);
        }
    }

    pub(super) fn repeat_at(&mut self, at: Instant, scope: &Scope) {
        let (earliest, all) = self.repeat.get_or_insert((at, Scope::none()));
        *earliest = at.min(*earliest);
        all.include(scope.clone());
    }

    /// Looks again, less and less often, for as long as a CRD in `scope` is not served.
    pub(super) fn await_definition(&mut self, is_awaited: bool, scope: &Scope, now: Instant) {
        if is_awaited {
            self.repeat_at(now + ESTABLISHING.delay(self.establishing), scope);
            self.establishing = self.establishing.saturating_add(1);
        } else if scope.is_all() {
            self.establishing = 0;
        }
    }

    /// How long to wait before the pass that follows this one.
    pub(super) fn pause_after_race(&mut self, has_lost: bool) -> Duration {
        if !has_lost {
            self.lost_races = 0;
            return Duration::ZERO;
        }
        self.lost_races = self.lost_races.saturating_add(1);
        RACING.delay(self.lost_races - 1)
    }

    pub(super) fn trigger(&self) -> Trigger {
        if self.is_starting {
            Trigger::Start
        } else {
            Trigger::Event
        }
    }

    pub(super) fn finish_start(&mut self) {
        self.is_starting = false;
    }

    pub(super) fn end_session(&mut self, age: Duration, is_broken: bool) {
        self.reconnects = if is_broken && age < SHORT_SESSION {
            self.reconnects.saturating_add(1)
        } else {
            0
        };
    }

    pub(super) fn reconnect_delay(&self) -> Duration {
        RECONNECTING.delay(self.reconnects)
    }

    /// Nothing is due before the next attempt to connect.
    pub(super) fn lose_cluster(&mut self, now: Instant) {
        self.wake = Some(now + self.reconnect_delay());
        self.reconnects = self.reconnects.saturating_add(1);
        self.timers.clear();
        self.repeat = None;
    }
}
