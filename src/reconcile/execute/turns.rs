//! Keeps the units of a plan in step, so that one file's CRD is there before another file's resource.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use tokio::sync::watch;

use crate::plan::Stage;

#[derive(Default)]
pub(super) struct Turns {
    /// How many units are at each stage.
    units: Mutex<BTreeMap<Stage, usize>>,
    earliest: watch::Sender<Option<Stage>>,
}

/// One unit's place. Dropping it lets the others go on.
pub(super) struct Turn<'a> {
    turns: &'a Turns,
    stage: Stage,
}

impl Turns {
    pub(super) fn join(&self) -> Turn<'_> {
        self.update(None, Some(Stage::Definitions));
        Turn {
            turns: self,
            stage: Stage::Definitions,
        }
    }

    fn update(&self, from: Option<Stage>, to: Option<Stage>) {
        let mut units = self.units.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(count) = from.and_then(|stage| units.get_mut(&stage)) {
            *count -= 1;
        }
        if let Some(stage) = to {
            *units.entry(stage).or_default() += 1;
        }
        units.retain(|_, count| *count > 0);
        let earliest = units.keys().next().copied();
        self.earliest
            .send_if_modified(|known| std::mem::replace(known, earliest) != earliest);
    }
}

impl Turn<'_> {
    /// Waits until no unit is at an earlier stage, or until `stalled` says that they are stuck.
    pub(super) async fn advance(&mut self, stage: Stage, stalled: impl Future<Output = ()>) {
        self.turns.update(Some(self.stage), Some(stage));
        self.stage = stage;
        let mut earliest = self.turns.earliest.subscribe();
        let all_arrived = async {
            let _ = earliest.wait_for(|earliest| *earliest >= Some(stage)).await;
        };
        tokio::select! {
            () = all_arrived => {}
            () = stalled => {}
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.update(Some(self.stage), None);
    }
}
