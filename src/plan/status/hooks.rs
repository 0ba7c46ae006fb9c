//! What an addon's hooks add to its status.

use crate::plan::draft::Outcomes;
use crate::plan::hooks::Sequence;
use crate::plan::outcome::Outcome;
use crate::plan::request::{ApplyMode, Operation};
use crate::plan::view::View;
use crate::report::{ObjectState, State};

/// The state and the message of an addon whose objects alone give it `state` and `message`.
pub(super) fn with_hooks(
    (state, message): (State, String),
    sequences: &[Sequence],
    view: View<'_>,
    outcomes: &Outcomes,
) -> (State, String) {
    // `prune` does not try to apply the addon, so the hooks of its change are no concern of it.
    let is_prune = view.request.operation == Operation::Prune;
    let unfinished: Vec<Outcome> = sequences
        .iter()
        .filter(|sequence| sequence.is_removed || !is_prune)
        .filter_map(|sequence| outcome(sequence, outcomes))
        .collect();

    let failed = unfinished
        .iter()
        .filter(|outcome| outcome.state == ObjectState::Failed);
    let mut failures: Vec<&str> = failed.map(|outcome| outcome.message.as_str()).collect();
    if !failures.is_empty() {
        failures.extend((state == State::Failed).then_some(message.as_str()));
        return (State::Failed, failures.join("\n"));
    }
    // A preview lists the hooks instead. While none runs, what the objects wait for says more.
    let is_running = sequences
        .iter()
        .any(|sequence| sequence.is_removed || sequence.run.running_hook().is_some());
    match (unfinished.first(), state) {
        _ if view.request.mode == ApplyMode::Preview => (state, message),
        (Some(outcome), State::Applied | State::Held) => (State::Pending, outcome.message.clone()),
        (Some(outcome), State::Pending) if is_running => (State::Pending, outcome.message.clone()),
        _ => (state, message),
    }
}

/// `outcomes` has the failures that could not be stored in the run.
fn outcome(sequence: &Sequence, outcomes: &Outcomes) -> Option<Outcome> {
    let failure = outcomes.get(&sequence.id());
    let failure = failure.filter(|outcome| outcome.state == ObjectState::Failed);
    failure.cloned().or_else(|| sequence.outcome())
}
