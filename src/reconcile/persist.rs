//! Stores what the node remembers.

use std::sync::Arc;

use super::execute::Executor;
use crate::plan::State;
use crate::store::{self, Intents, Store};

/// On a full disk a pass goes on from memory, and only what would displace something waits.
pub(super) async fn persist(
    store: &Store,
    state: &mut State,
    executor: &Executor,
) -> Result<(), store::Error> {
    let State {
        memory, unstored, ..
    } = state;
    unstored.retain(|unstored| {
        let mut heads = memory
            .addon(&unstored.addon)
            .into_iter()
            .flat_map(|addon| &addon.revisions);
        heads.any(|head| head.revision == unstored.revision)
    });
    let revisions = unstored.iter().map(|unstored| {
        (
            Arc::clone(&unstored.addon),
            unstored.revision,
            Arc::clone(&unstored.rendered),
        )
    });
    let intents = if executor.busy().is_empty() {
        Intents::Settled
    } else {
        Intents::Pending
    };
    store
        .commit(memory.clone(), revisions.collect(), intents)
        .await?;
    *unstored = Vec::new();
    Ok(())
}
