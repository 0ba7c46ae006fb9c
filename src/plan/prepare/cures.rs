//! Whether another step of the plan could end a refusal, so that the dry run proves nothing.

use std::collections::HashSet;

use super::prepared::{PlannedWrite, Prepared};
use crate::object::{ObjectId, is_built_in};
use crate::plan::draft::{UnitDraft, is_admission_rule};
use crate::plan::outcome::{Failure, FailureKind};
use crate::plan::prune::allocations;

/// Sets [`PlannedWrite::is_curable`] on each failed write that the rest of the plan may cure.
pub(crate) fn find_cures(draft: &UnitDraft, prepared: &mut [Prepared]) {
    let writes = prepared.iter().filter_map(Prepared::write);
    let change = Change {
        draft,
        writes: writes.filter(|planned| planned.subject.is_change).collect(),
    };
    let verdicts: Vec<bool> = prepared
        .iter()
        .map(|object| {
            object
                .write()
                .is_some_and(|planned| change.may_cure(planned))
        })
        .collect();
    for (object, is_curable) in prepared.iter_mut().zip(verdicts) {
        if let Prepared::Write(planned) = object {
            planned.is_curable |= is_curable;
        }
    }
}

struct Change<'a> {
    draft: &'a UnitDraft,
    writes: Vec<&'a PlannedWrite>,
}

impl Change<'_> {
    fn may_cure(&self, refused: &PlannedWrite) -> bool {
        let Some(failure) = refused.failure.as_deref() else {
            return false;
        };
        let id = &refused.subject.id;
        // The dependency that a previewed unit waits for may bring a kind, or mend a webhook.
        let is_waiting = self.draft.waits.is_some();
        match failure.kind {
            _ if refused.subject.definition.is_some() => true,
            _ if self.draft.has_pre_hooks() && a_hook_may_cure(id, failure) => true,
            FailureKind::NoNamespace => self.draft.surroundings.writes_namespace(id.namespace()),
            FailureKind::KindNotServed => {
                !is_built_in(id.group()) && (is_waiting || self.installs_an_operator())
            }
            FailureKind::Passing if is_waiting => true,
            _ if failure.is_from_admission() => self.changes_admission(id, failure),
            _ if failure.is_already_allocated() => {
                self.frees_an_allocation(refused, &mut HashSet::new())
            }
            FailureKind::Forbidden => {
                self.touches_what_is_named(id, failure)
                    || self.others(id).any(|other| lifts(other, id, failure))
            }
            FailureKind::Passing | FailureKind::Immutable | FailureKind::Invalid => false,
        }
    }

    fn others(&self, refused: &ObjectId) -> impl Iterator<Item = &PlannedWrite> {
        self.writes
            .iter()
            .copied()
            .filter(move |other| other.subject.id != *refused)
    }

    fn installs_an_operator(&self) -> bool {
        let mut changed = self.writes.iter().map(|planned| &planned.subject.id);
        self.draft.may_install_definitions
            && changed.any(|id| id.group() == "apps" || id.kind() == "HelmChart")
    }

    /// Whether the change touches the rule that has refused, what answers for it, or what it reads.
    fn changes_admission(&self, refused: &ObjectId, failure: &Failure) -> bool {
        let admission = &self.draft.admission;
        let mut own_names = admission.webhooks.iter().chain(&admission.hosts);
        let is_own_webhook = own_names.any(|name| failure.mentions(name));
        // Anything in the change may be what mends the addon's own webhook.
        if is_own_webhook && failure.kind == FailureKind::Passing {
            return true;
        }
        let is_parameter = |id: &ObjectId| {
            let mut bindings = admission
                .bindings
                .iter()
                .filter(|binding| failure.mentions(&binding.name));
            bindings.any(|binding| {
                binding
                    .parameters
                    .as_ref()
                    .is_none_or(|name| name == id.name())
            })
        };
        let has_a_say = |other: &PlannedWrite| {
            let id = &other.subject.id;
            // A validating rule that is new can only refuse more.
            let may_relax =
                other.subject.fingerprint.is_some() || id.kind().starts_with("Mutating");
            // Policy engines keep their rules in custom resources, and name the one that refuses.
            let is_named_policy = !is_built_in(id.group())
                && id.name() != refused.name()
                && failure.mentions(id.name());
            (is_admission_rule(id) && may_relax)
                || (is_own_webhook && id.group() == "apps")
                || is_namespace_of(id, refused)
                || is_parameter(id)
                || is_named_policy
        };
        self.others(refused).any(has_a_say) || self.touches_what_is_named(refused, failure)
    }

    /// Whether another Service of the change gives up a port or an address that this one asks for,
    /// and can itself be written. Two that swap their ports would wait for each other for ever.
    fn frees_an_allocation(&self, refused: &PlannedWrite, waiting: &mut HashSet<ObjectId>) -> bool {
        let id = &refused.subject.id;
        if !waiting.insert(id.clone()) {
            return false;
        }
        self.others(id)
            .filter(|other| gives_up_an_allocation(other, refused))
            .any(|other| match &other.failure {
                Some(failure) if failure.is_already_allocated() && !other.is_curable => {
                    self.frees_an_allocation(other, waiting)
                }
                _ => true,
            })
    }

    /// Whether the server misses, or objects to, something that the plan writes or deletes.
    fn touches_what_is_named(&self, refused: &ObjectId, failure: &Failure) -> bool {
        let words = failure.words.to_lowercase().replace(' ', "");
        self.draft.surroundings.touched.iter().any(|other| {
            let kind = if other.kind() == "ResourceQuota" {
                "quota".into()
            } else {
                other.kind().to_lowercase()
            };
            // The words always name the refused object, whose own kind proves nothing.
            let is_another = other.kind() != refused.kind() || other.name() != refused.name();
            is_another && words.contains(&kind) && failure.mentions(other.name())
        })
    }
}

/// A hook can change anything in the cluster: a CRD, a webhook's certificate, or an object that
/// must be made anew. It cannot make an invalid object of a built-in kind valid.
fn a_hook_may_cure(id: &ObjectId, failure: &Failure) -> bool {
    match failure.kind {
        _ if failure.is_from_admission() || failure.is_already_allocated() => true,
        FailureKind::NoNamespace | FailureKind::Forbidden | FailureKind::Immutable => true,
        FailureKind::Invalid | FailureKind::KindNotServed => !is_built_in(id.group()),
        FailureKind::Passing => false,
    }
}

fn gives_up_an_allocation(other: &PlannedWrite, refused: &PlannedWrite) -> bool {
    if other.subject.id.group_kind() != refused.subject.id.group_kind() {
        return false;
    }
    let manifest = refused.subject.manifest.value();
    let wanted = allocations(&manifest);
    let fields = other.write.iter().flat_map(|write| &write.change.fields);
    let mut given_up = fields
        .filter_map(|field| field.from.as_ref())
        .map(ToString::to_string);
    given_up.any(|old| {
        wanted
            .iter()
            .any(|allocation| old.contains(&allocation.to_string()))
    })
}

/// Whether `other` may lift a prohibition, though the server does not name it.
fn lifts(other: &PlannedWrite, refused: &ObjectId, failure: &Failure) -> bool {
    let id = &other.subject.id;
    let is_neighbour = id.namespace() == refused.namespace();
    if failure.exceeds_quota() {
        // Only an object that exists can come to use less, and only by a change to its spec.
        let may_use_less = other.subject.fingerprint.is_some()
            && other
                .write
                .as_ref()
                .is_some_and(|write| write.changes_field(&["spec"]));
        let is_alike = id.group_kind() == refused.group_kind()
            || (refused.kind() == "Pod" && id.group() == "apps");
        return is_neighbour && is_alike && may_use_less;
    }
    is_namespace_of(id, refused)
        || (is_neighbour && id.kind() == "LimitRange")
        || (id.group() == "rbac.authorization.k8s.io" && failure.words.contains(" cannot "))
}

/// The labels of a Namespace choose the rules that hold in it.
fn is_namespace_of(id: &ObjectId, object: &ObjectId) -> bool {
    id.group_kind() == "/Namespace" && id.name() == object.namespace()
}
