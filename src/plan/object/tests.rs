//! The decisions about one ConfigMap, case by case.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::model::{OVERWRITTEN, SavedObject, Tracked};
use crate::object::{MANAGER, Manifest, Origin, Provenance, Schema};
use crate::report::{Cause, Saved};

fn manifest(data: Value) -> Manifest {
    annotated(data, json!({}))
}

fn annotated(data: Value, annotations: Value) -> Manifest {
    let metadata = json!({"name": "app", "namespace": "default", "annotations": annotations});
    let object =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    Manifest::new(object, Origin::default(), Provenance::default()).unwrap()
}

/// An object, and all that a pass could fetch about it.
#[derive(Clone)]
struct Case {
    subject: Subject,
    /// `Null` if the object is absent.
    live: Value,
    history: Vec<Manifest>,
    saved: Vec<SavedObject>,
    immutable: Option<String>,
}

impl Case {
    /// A file that is new, and declares `a` and `b` as `v1`.
    fn new() -> Self {
        let manifest = manifest(json!({"a": "v1", "b": "v1"}));
        let subject = Subject {
            id: manifest.id.clone(),
            addon: "app.yaml".into(),
            revision: 1,
            manifest: manifest.clone(),
            tracked: None,
            fingerprint: None,
            is_absent: false,
            is_change: true,
            failed_before: false,
            causes: vec![Cause::File],
            author: Author::Operator,
            was_skipped: false,
            is_shared: false,
            bundle: None,
            sealed: false,
            is_amended: false,
            rewrites: Vec::new(),
            outside: Vec::new(),
            after: None,
            definition: None,
            undone_revisions: None,
            block: None,
            stays_deleted: None,
            intent: Intent::Apply,
            from_helm: None,
        };
        Self {
            subject,
            live: Value::Null,
            history: vec![manifest],
            saved: Vec::new(),
            immutable: None,
        }
    }

    fn applied() -> Self {
        Self::new().apply()
    }

    fn with(mut self, change: impl FnOnce(&mut Subject)) -> Self {
        change(&mut self.subject);
        self
    }

    fn declare(mut self, manifest: Manifest) -> Self {
        self.history.push(manifest.clone());
        self.subject.manifest = manifest;
        self.subject.is_change = true;
        self.subject.revision += 1;
        self
    }

    /// The file sets `a`, and leaves `b` as it was at first.
    fn change(self, a: &str) -> Self {
        self.declare(manifest(json!({"a": a, "b": "v1"})))
    }

    /// Someone sets a key with kubectl, and so takes it from us.
    fn edit(mut self, key: &str, value: &str) -> Self {
        let field = format!("f:{key}");
        self.live["data"][key] = value.into();
        let managers = &mut self.live["metadata"]["managedFields"];
        managers[0]["fieldsV1"]["f:data"]
            .as_object_mut()
            .unwrap()
            .remove(&field);
        managers[1]["fieldsV1"]["f:data"][field] = json!({});
        self.live["metadata"]["resourceVersion"] = format!("{key}={value}").into();
        self
    }

    /// Someone's own object has the name.
    fn found(mut self, annotations: Value) -> Self {
        let managers = json!([{"manager": "kubectl-create", "operation": "Update", "apiVersion": "v1", "fieldsV1": {"f:data": {"f:a": {}}}}]);
        let metadata = json!({"name": "app", "uid": "theirs", "annotations": annotations, "managedFields": managers});
        self.live = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "theirs"}});
        self
    }

    fn deleted(mut self) -> Self {
        self.live = Value::Null;
        self
    }

    fn without_store(mut self) -> Self {
        self.history.clear();
        self.subject.tracked = None;
        self
    }

    /// Answers each need, as a pass does.
    fn decide(&self) -> Decision {
        let mut fetched = Fetched {
            immutable: self.immutable.clone(),
            ..Fetched::default()
        };
        loop {
            match decide(&self.subject, &fetched) {
                Decision::Need(Need::Live) if self.live.is_null() => {
                    fetched.live = Some(Live::Absent)
                }
                Decision::Need(Need::Live) => {
                    fetched.live = Some(Live::Present(self.live.to_string().into()))
                }
                Decision::Need(Need::Schema) => fetched.schema = Some(Schema::default()),
                Decision::Need(Need::Normal(_)) => fetched.normal = Some(None),
                Decision::Need(Need::Saved) => fetched.saved = Some(self.saved.clone()),
                Decision::Need(Need::Base { hash, .. }) => {
                    let base = self.history.iter().find(|manifest| manifest.hash == hash);
                    fetched
                        .bases
                        .push((hash, base.map(|base| Arc::clone(base.json()))));
                }
                decision => return decision,
            }
        }
    }

    /// Carries the decision out as a server would: we own what we send, and others keep the rest.
    fn apply(mut self) -> Self {
        let write = match self.decide() {
            Decision::Write(write) => write,
            Decision::Settle(settled) => {
                return self.with(|subject| subject.tracked = Some(Arc::new(settled.tracked)));
            }
            other => panic!("{other:?}"),
        };
        let mut live: Value = serde_json::from_slice(&write.body).unwrap();
        let metadata = json!({"labels": live["metadata"]["labels"], "annotations": live["metadata"]["annotations"]});
        let ours = fields_of(&json!({"metadata": metadata, "data": live["data"]}));
        let mut theirs = json!({"f:data": {}});
        for (key, value) in self.live["data"].as_object().into_iter().flatten() {
            if live["data"][key].is_null() {
                live["data"][key] = value.clone();
                theirs["f:data"][format!("f:{key}")] = json!({});
            }
        }
        live["metadata"]["uid"] = "ours".into();
        live["metadata"]["resourceVersion"] = self.subject.revision.to_string().into();
        live["metadata"]["managedFields"] = json!([
            {"manager": MANAGER, "operation": "Apply", "apiVersion": "v1", "fieldsV1": ours},
            {"manager": "kubectl-edit", "operation": "Update", "apiVersion": "v1", "fieldsV1": theirs},
        ]);
        self.live = live;
        self.saved
            .extend(write.saved.map(|saved| self.stored(*saved)));
        self.subject.tracked = Some(Arc::new(Tracked {
            uid: Some("ours".into()),
            ..write.tracked
        }));
        self.subject.is_change = false;
        self
    }

    fn stored(&self, saved: Saved) -> SavedObject {
        assert_eq!(saved.reason, OVERWRITTEN);
        SavedObject {
            id: self.subject.id.clone(),
            revision: self.subject.revision,
            sealed: false,
            saved,
            metadata: None,
        }
    }

    /// The action with what it keeps and displaces, or the state in which the object is left.
    fn verdict(&self) -> String {
        let write = match self.decide() {
            Decision::Write(write) => write,
            Decision::Settle(settled) => return format!("{:?}", settled.outcome.state),
            Decision::Fail(_) => return "Fail".into(),
            Decision::Need(need) => panic!("{need:?}"),
        };
        let mut words = vec![format!("{:?}", write.change.action)];
        words.extend(
            write
                .change
                .kept
                .iter()
                .map(|edit| format!("keeps {}", edit.summary.path)),
        );
        words.extend(
            write
                .change
                .displaced
                .iter()
                .map(|edit| format!("displaces {}", edit.summary.path)),
        );
        assert!(
            write.change.displaced.is_empty() || write.saved.is_some(),
            "what is displaced is saved"
        );
        words.join(", ")
    }
}

fn fields_of(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    Value::Object(
        fields
            .map(|(name, inner)| (format!("f:{name}"), fields_of(inner)))
            .collect(),
    )
}

#[track_caller]
fn check<const N: usize>(cases: [(&str, Case, &str); N]) {
    for (name, case, verdict) in cases {
        assert_eq!(case.verdict(), verdict, "{name}");
    }
}

#[test]
fn an_absent_object_is_created_unless_something_stands_in_the_way() {
    let waiting = || {
        Case::applied()
            .deleted()
            .with(|subject| subject.stays_deleted = Some("not yet".into()))
    };
    let failed_mount = |subject: &mut Subject| {
        subject.block = Some(BlockReason::FailedMount {
            allows_first_creation: true,
        })
    };
    check([
        ("new", Case::new(), "Create"),
        ("deleted", Case::applied().deleted(), "Create"),
        ("deleted just now", waiting(), "Deleted"),
        (
            "deleted, and then changed in its file",
            waiting().change("v2"),
            "Create",
        ),
        (
            "deleted, and then upgraded",
            waiting()
                .change("v2")
                .with(|subject| subject.author = Author::Default),
            "Deleted",
        ),
        (
            "deleted, and then reset",
            waiting().with(|subject| subject.intent = Intent::Reset),
            "Create",
        ),
        (
            "waiting for an addon",
            Case::new().with(|subject| subject.block = Some(BlockReason::Dependency("db".into()))),
            "Pending",
        ),
        (
            "new after a failed mount",
            Case::new().with(failed_mount),
            "Create",
        ),
        (
            "deleted after a failed mount",
            Case::applied().deleted().with(failed_mount),
            "Pending",
        ),
    ]);
}

#[test]
fn a_persons_newest_word_wins() {
    let edited = || Case::applied().edit("a", "fix");
    let in_mode = |mode: &str, a: &str| {
        annotated(
            json!({"a": a, "b": "v1"}),
            json!({"manifestd.io/mode": mode}),
        )
    };
    let skipped = |subject: &mut Subject| subject.was_skipped = true;
    check([
        ("nothing changed", Case::applied(), "Applied"),
        ("only an edit", edited(), "Applied"),
        ("only a change", Case::applied().change("v2"), "Update"),
        (
            "another field changed",
            Case::applied().edit("b", "fix").change("v2"),
            "Update, keeps data.b",
        ),
        (
            "the file changed that field",
            edited().change("v2"),
            "Update, displaces data.a",
        ),
        (
            "the bundle changed it",
            edited()
                .change("v2")
                .with(|subject| subject.author = Author::Default),
            "Update, keeps data.a",
        ),
        (
            "the store is lost",
            edited().change("v2").without_store(),
            "Update, keeps data.a",
        ),
        (
            "edited under a marker",
            edited().change("v2").with(skipped),
            "Update, keeps data.a",
        ),
        (
            "seen before the marker",
            edited().apply().edit("b", "fix").change("v2").with(skipped),
            "Update, keeps data.b, displaces data.a",
        ),
        (
            "edited again under it",
            edited()
                .apply()
                .edit("a", "other")
                .change("v2")
                .with(skipped),
            "Update, keeps data.a",
        ),
        (
            "reset",
            edited().with(|subject| subject.intent = Intent::Reset),
            "Update, displaces data.a",
        ),
        (
            "enforced",
            edited().declare(in_mode("enforce", "v1")),
            "Update, displaces data.a",
        ),
        (
            "create-only",
            Case::applied().declare(in_mode("create-only", "v2")),
            "Applied",
        ),
        (
            "blocked",
            edited()
                .change("v2")
                .with(|subject| subject.block = Some(BlockReason::Fight)),
            "Pending",
        ),
    ]);
}

#[test]
fn someone_elses_object_is_written_only_on_a_persons_word() {
    let of_helm = || Case::new().found(json!({"meta.helm.sh/release-name": "app"}));
    let replaced = || Case::applied().found(json!({}));
    let adopt = |subject: &mut Subject| subject.intent = Intent::Adopt;
    let mut terminating = Case::applied().change("v2");
    terminating.live["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z".into();
    check([
        (
            "there before its file",
            Case::new().found(json!({})),
            "Update, displaces data.a",
        ),
        ("another deployer's", of_helm(), "Foreign"),
        (
            "adopted from that",
            of_helm().with(adopt),
            "Update, keeps data.a, keeps data.b",
        ),
        ("replaced", replaced(), "Replaced"),
        (
            "replaced, and then upgraded",
            replaced()
                .change("v2")
                .with(|subject| subject.author = Author::Default),
            "Replaced",
        ),
        (
            "replaced, and then changed in its file",
            replaced().change("v2"),
            "Update, displaces data.a",
        ),
        ("terminating", terminating, "Terminating"),
    ]);
}

#[test]
fn an_immutable_field_changes_only_where_recreation_is_allowed() {
    let refused = |annotations: Value| Case {
        immutable: Some("data".into()),
        ..Case::applied()
            .edit("b", "fix")
            .declare(annotated(json!({"a": "v2", "b": "v1"}), annotations))
    };
    assert_eq!(refused(json!({})).verdict(), "Fail");

    let Decision::Write(write) = refused(json!({"manifestd.io/recreate": "true"})).decide() else {
        panic!("it is not written");
    };
    let successor: Value = serde_json::from_slice(&write.body).unwrap();
    assert!(matches!(write.prelude, Prelude::Delete { .. }));
    assert_eq!(successor["data"], json!({"a": "v2", "b": "fix"}));
    assert_eq!(
        write.saved.unwrap().body.unwrap()["data"],
        json!({"a": "v1", "b": "fix"})
    );
    assert!(
        write.tracked.replacement.is_some(),
        "a kill must not lose the edit"
    );
}

#[test]
fn a_rollback_restores_the_edits_that_were_made_on_its_revision() {
    let fixed = || Case::applied().edit("a", "fix");
    let other_key = || manifest(json!({"a": "v1", "b": "v2"}));
    for (name, case, restored) in [
        (
            "displaced by the next revision",
            fixed().change("v2").apply(),
            "fix",
        ),
        (
            "displaced by a later one",
            fixed().declare(other_key()).apply().change("v3").apply(),
            "fix",
        ),
        (
            "made for a later revision",
            Case::applied()
                .change("v2")
                .apply()
                .edit("a", "fix")
                .change("v3")
                .apply(),
            "v1",
        ),
        (
            "edited again since",
            fixed().change("v2").apply().edit("a", "newer"),
            "newer",
        ),
    ] {
        let rollback = case.change("v1").with(|subject| {
            subject.author = Author::Default;
            subject.undone_revisions = Some(2..=2);
        });
        assert_eq!(rollback.apply().live["data"]["a"], restored, "{name}");
    }
}

#[test]
fn a_node_without_the_base_leaves_the_merge_to_one_that_has_it() {
    let on_a = Case::applied()
        .with(|subject| subject.is_shared = true)
        .edit("a", "fix")
        .change("v2");
    let on_b = on_a.clone().without_store().apply();
    assert_eq!(on_b.live["data"]["a"], "fix");

    let caught_up = Case {
        live: on_b.live,
        ..on_a
    };
    assert_eq!(caught_up.verdict(), "Update, displaces data.a");

    // A newer edit stays, and the one write only takes the note away.
    let edited_again = caught_up.edit("a", "newer");
    assert_eq!(edited_again.verdict(), "Update, keeps data.a");
    assert_eq!(edited_again.apply().verdict(), "Applied");
}

#[test]
fn a_base_of_version_0_1_is_found_under_the_hash_on_the_object() {
    // The store has been brought to the hash with nulls, which no revision of 0.1 has.
    let rehashed = Case::applied().with(|subject| {
        let tracked = Arc::make_mut(subject.tracked.as_mut().unwrap());
        tracked.mark = tracked.hash;
        tracked.hash = Some(manifest(json!({"a": "v1", "b": "v1", "c": null})).hash);
    });
    let mut case = rehashed.edit("a", "fix").change("v2");
    let with_base = Case::applied().edit("a", "fix").change("v2").verdict();
    assert_eq!(case.verdict(), with_base);
    case.history.clear();
    assert_ne!(case.verdict(), with_base);
}
