//! One object, once the planner has had all that it asked for.

use std::sync::Arc;

use crate::plan::change_set::{Answer, ObjectResult};
use crate::plan::draft::adds_admission_rule;
use crate::plan::object::{Subject, Write};
use crate::plan::outcome::{Failure, Outcome};

#[derive(Debug)]
pub(crate) enum Prepared {
    /// It needs no write.
    Settled(Box<ObjectResult>),
    Write(PlannedWrite),
}

#[derive(Debug)]
pub(crate) struct PlannedWrite {
    pub(crate) subject: Arc<Subject>,
    /// `None` if it could not be worked out: its kind is not served yet, or see `failure`.
    pub(crate) write: Option<Box<Write>>,
    /// Why it could not be prepared, or did not pass its dry run.
    pub(crate) failure: Option<Box<Failure>>,
    /// Another step of the plan may end `failure`, so the write is tried all the same.
    pub(crate) is_curable: bool,
    /// The last that a request showed of the object.
    pub(crate) answer: Option<Answer>,
}

impl Prepared {
    /// An object that is not tried, because its change is held back as a whole.
    pub(crate) fn held(subject: &Subject, outcome: Outcome) -> Self {
        Self::Settled(Box::new(ObjectResult {
            outcome,
            retry: None,
            ..ObjectResult::of(subject)
        }))
    }

    pub(crate) fn write(&self) -> Option<&PlannedWrite> {
        match self {
            Self::Settled(_) => None,
            Self::Write(planned) => Some(planned),
        }
    }
}

impl PlannedWrite {
    /// Whether it brings in a webhook or a policy, which must come after all other writes.
    pub(crate) fn adds_admission_rule(&self) -> bool {
        adds_admission_rule(&self.subject)
    }

    /// The result if nothing is written.
    pub(crate) fn result(&self) -> ObjectResult {
        ObjectResult {
            answer: self.answer.clone(),
            ..ObjectResult::of(&self.subject)
        }
    }
}
