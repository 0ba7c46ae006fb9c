//! One step of the walk: people act, `plan` says what will happen, `apply` does just that, and then nothing more.

use serde_json::{Value, json};

use super::Walk;
use super::actions::Chooser;
use super::promises::{Effects, Memory};

impl Walk {
    pub(super) fn step(&mut self) {
        let (loses_store, restarts) = (self.rng().u8(..12) == 0, self.rng().u8(..12) == 0);
        if (loses_store || restarts)
            && let Some(daemon) = self.daemon.take()
        {
            self.note("the daemon stops");
            daemon.stop();
        }
        if loses_store {
            self.node.lose_store();
            self.store_is(Memory::Lost);
        }
        self.pause_daemon();
        (0..self.rng().u8(1..=6)).for_each(|_| self.act(Chooser::content));
        if self.rng().u8(..3) == 0 {
            self.act(Chooser::layout);
        }
        self.write_files();
        self.resume_daemon();
        if restarts && self.rng().bool() {
            self.note("the daemon starts");
            self.daemon = Some(self.node.start());
        }

        // A running daemon would be quicker than any plan.
        let plan = self.daemon.is_none().then(|| self.plan());
        let done = self.apply();
        let effects = self.check();
        if let Some(plan) = plan {
            assert_eq!(
                done["changes"], plan["changes"],
                "apply (left) did not do what plan said"
            );
            assert_eq!(
                done["moves"], plan["moves"],
                "apply (left) did not move what plan said"
            );
            assert_lists(&plan, &effects);
        }

        let audit = self.node.audit();
        assert_eq!(
            self.apply()["changes"],
            json!([]),
            "a second pass has changes"
        );
        audit.assert_no_writes();
    }

    fn plan(&self) -> Value {
        let audit = self.node.audit();
        let plan = self.node.json("plan");
        audit.assert_no_writes();
        plan
    }

    fn apply(&self) -> Value {
        let fails = self
            .model
            .broken
            .keys()
            .any(|addon| !self.model.skipped.contains(addon));
        self.node.run("apply -o json").exits(fails.into()).json()
    }
}

/// The plan has each of the model's actions, and beyond them only updates that change no value.
fn assert_lists(plan: &Value, effects: &Effects) {
    let changes = plan["changes"].as_array().unwrap();
    let expected = |change: &Value| {
        effects
            .actions
            .iter()
            .any(|(id, action)| change["name"] == id.name() && change["action"] == *action)
    };
    let is_order = |field: &Value| field["path"].as_str().unwrap().ends_with(".env");
    let harmless = |change: &Value| {
        change["action"] == "update" && change["fields"].as_array().unwrap().iter().all(is_order)
    };
    let listed = changes.iter().filter(|change| expected(change)).count();
    assert!(
        listed == effects.actions.len()
            && changes
                .iter()
                .all(|change| expected(change) || harmless(change)),
        "the cluster saw {:?}, but the plan was {plan:#}",
        effects.actions
    );
}
