//! What goes wrong in a pass and is no object's fault.

use super::environment::Environment;
use super::publish::Unpublished;
use crate::store;

#[derive(Default)]
pub(super) struct Faults {
    pub(super) warnings: Vec<String>,
    pub(super) count: u64,
    pub(super) is_retried: bool,
    pub(super) has_lost_a_race: bool,
}

impl Faults {
    /// The pass is repeated after a while.
    pub(super) fn add_passing(&mut self, warning: String) {
        self.is_retried = true;
        self.add(warning);
    }

    fn add(&mut self, warning: String) {
        self.count += 1;
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub(super) fn of_records(&mut self, unpublished: Unpublished) {
        for error in unpublished.errors {
            self.has_lost_a_race |= error.is_conflict();
            if !error.is_conflict() {
                let warning = format!(
                    "the Addon records cannot be written, so other nodes do not learn of this \
                     node's changes, and a lost state directory could not be fully rebuilt: {error}"
                );
                self.is_retried |= error.is_passing();
                self.add(warning);
            }
        }
    }

    pub(super) fn of_store(&mut self, result: Result<(), store::Error>, environment: &Environment) {
        if let Err(error) = result {
            let directory = environment.settings.state_dir.display();
            self.add_passing(format!(
                "the store in {directory} cannot be written: {error}"
            ));
        }
    }
}
