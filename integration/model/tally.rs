//! How often each action, rule and check came up, which shows what a walk has in fact tested.

use std::collections::BTreeMap;
use std::fmt;

macro_rules! cases {
    ($($name:ident: $description:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Case {
            $($name,)*
        }

        const DESCRIPTIONS: &[(Case, &str)] = &[$((Case::$name, $description),)*];
    };
}

cases! {
    Add: "action: an object is declared",
    Change: "action: a file or the bundle changes a field",
    DropIn: "action: a drop-in changes a field",
    Remove: "action: objects are removed from a file",
    Move: "action: objects move to another file",
    Skip: "action: a marker is put",
    Unskip: "action: a marker is removed",
    Break: "action: a file breaks",
    Mend: "action: a file is mended",
    Edit: "action: a field is edited live",
    Delete: "action: an object is deleted live",
    AddFinalizer: "action: a finalizer is added",
    RemoveFinalizer: "action: a finalizer is removed",
    StoreLost: "action: the store is lost",
    DaemonStarts: "action: the daemon starts",
    Rollback: "action: an addon is rolled back",

    Created: "pass: creates",
    Updated: "pass: updates",
    Recreated: "pass: re-creates",
    Pruned: "pass: prunes",

    ChangeRollsOut: "edits: a change to an unedited field rolls out",
    EditIsNotRemoved: "edits: an edited field is not removed",
    EditBeatsUpgrade: "edits: an edit beats an upgrade",
    FileBeatsEdit: "edits: a change in a file beats an edit",
    EditWinsWithoutStore: "edits: an edit wins when the store is lost",
    TextStaysWithoutStore: "edits: an edited text stays whole when the store is lost",
    OrderUnknown: "edits: either may win, because the order may not be known",

    MarkerHoldsChange: "markers: a marker holds a change back",
    PushBeatsEditBeforeMarker: "markers: a push beats an edit from before the marker",
    EditUnderMarkerWins: "markers: an edit made under the marker wins",
    WaitFailsUnderMarker: "markers: `wait` fails while the top-level marker holds a change back",

    EditBeatsRollback: "rollbacks: an edit stays",
    HotFixReturns: "rollbacks: a displaced hot fix returns",
    RollbackHolds: "rollbacks: a later pass keeps the rollback",
    RollbackEnds: "rollbacks: a change of the input ends the rollback",
    RefusalHoldsAddon: "refusals: one refused object keeps its whole addon unwritten",

    DroppedObjectTerminates: "finalizers: an object that nothing declares is terminating",
    DeclaredObjectTerminates: "finalizers: a declared object waits until the old one has gone",
    OperatorOutlivesResource: "finalizers: an operator stays while its custom resource terminates",
    DroppedRbacWaitsForResource: "finalizers: another addon that drops RBAC waits for the resource too",
    OperatorGoesLast: "finalizers: an operator goes once its custom resource has gone",
    ResourceReturns: "finalizers: a custom resource that is declared again returns once it has gone",

    JobSucceeds: "Jobs: a success lets the dependent roll out",
    JobFails: "Jobs: a failure holds the dependent",
    JobOutcomeUnseen: "Jobs: an outcome that nobody saw holds nothing",
    SuccessOutlivesJob: "Jobs: a success that is gone does not run again",
    FailureOutlivesJob: "Jobs: a failure stays one after its TTL",
    DeletedJobRunsAgain: "Jobs: a failure that a person deletes runs again",
    ResetJobRunsAgain: "Jobs: a failure that is reset runs again",
    JobFileReturns: "Jobs: a file that returns finds all as it was",
    OutcomeWithoutStore: "Jobs: the outcome is known without the store",
    OutcomeOnSecondNode: "Jobs: the outcome is known on the second node",

    LaggingNodeWritesNothing: "second node: an older copy writes nothing",
    SecondNodeCatchesUp: "second node: catching up writes nothing",
    RevisionReachesSecondNodeFirst: "second node: it gets a revision first",
    LaggingNodeMeetsEdit: "second node: it gets a revision first, having missed one, and meets an edit",
    SecondNodesMarker: "second node: its marker holds on both",

    PlanEqualsApply: "check: `apply` does what `plan` said",
    SavedInHistory: "check: a value that goes is in `history`",
    TerminatingInStatus: "check: `status` shows a terminating object and its finalizer",
    SecondPassKeepsObjects: "check: a second pass writes no object",
    SecondPassWritesNothing: "check: a second pass writes no record either",
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tally(BTreeMap<Case, usize>);

impl Tally {
    pub(super) fn count(&mut self, case: Case) {
        *self.0.entry(case).or_default() += 1;
    }

    pub(super) fn times(&self, case: Case) -> usize {
        self.0.get(&case).copied().unwrap_or_default()
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (case, count) in &other.0 {
            *self.0.entry(*case).or_default() += count;
        }
    }

    /// The cases that never came up.
    pub(super) fn missed(&self) -> Vec<&'static str> {
        DESCRIPTIONS
            .iter()
            .filter(|(case, _)| !self.0.contains_key(case))
            .map(|(_, description)| *description)
            .collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (case, description) in DESCRIPTIONS {
            if let Some(count) = self.0.get(case) {
                writeln!(f, "{count:6} {description}")?;
            }
        }
        Ok(())
    }
}
