//! A file with an operator and its custom resource comes and goes. The operator must outlive the resource's finalizer.

use serde_json::{Value, json};

use crate::model::comparison::assert_terminating;
use crate::model::objects::FINALIZER;
use crate::model::pass::apply;
use crate::model::tally::Case;
use crate::model::walk::Walk;
use crate::support::fixtures::{crd, custom, deployment, with};
use crate::support::{Node, eventually};

const FILE: &str = "operator.yaml";
const RESOURCE: &str = "widget/managed";
/// What the operator needs in order to remove its finalizer.
const PARTS: [&str; 3] = ["deploy/operator", "sa/operator", "rolebinding/operator"];

#[derive(Clone, Copy, Debug)]
pub(super) enum Operator {
    Absent,
    Installed,
    /// The file is gone, and the finalizer holds the resource.
    Leaving,
    /// The file is back, and the finalizer still holds the old resource.
    Returning,
}

impl Operator {
    pub(super) fn new(node: &Node) -> Self {
        node.create(&crd("Widget"));
        Self::Absent
    }

    pub(super) fn step(&mut self, walk: &mut Walk) {
        let parts_before = uids_of_parts(&walk.node);
        *self = match self {
            Self::Absent => install(walk),
            Self::Installed => remove_file(walk),
            Self::Leaving if walk.rng().bool() => restore_file(walk),
            Self::Leaving => finish_leaving(walk),
            Self::Returning => finish_returning(walk),
        };
        walk.note(format!("the operator is {self:?}"));
        walk.model.awaits_operator = matches!(self, Self::Leaving | Self::Returning);
        walk.check();
        if walk.model.awaits_operator {
            assert_terminating(&walk.node.status(), "managed");
            assert!(!parts_before.contains(&Value::Null), "{parts_before:?}");
            assert_eq!(uids_of_parts(&walk.node), parts_before);
            walk.count(Case::OperatorOutlivesResource);
        }
    }
}

fn install(walk: &mut Walk) -> Operator {
    walk.node.declare(FILE, &objects());
    apply(walk);
    walk.set_finalizers(RESOURCE, json!([FINALIZER]));
    Operator::Installed
}

fn remove_file(walk: &mut Walk) -> Operator {
    walk.node.remove(FILE);
    apply(walk);
    Operator::Leaving
}

fn restore_file(walk: &mut Walk) -> Operator {
    walk.node.declare(FILE, &objects());
    apply(walk);
    Operator::Returning
}

fn finish_leaving(walk: &mut Walk) -> Operator {
    for part in PARTS {
        assert!(walk.node.exists(part), "{part} went before the resource");
    }
    walk.set_finalizers(RESOURCE, Value::Null);
    // The account may wait for the operator's pod, which the garbage collector removes.
    eventually("the operator is gone", || {
        apply(walk);
        !PARTS.iter().any(|part| walk.node.exists(part))
    });
    walk.count(Case::OperatorGoesLast);
    Operator::Absent
}

fn finish_returning(walk: &mut Walk) -> Operator {
    let old_uid = walk.node.uid(RESOURCE);
    walk.set_finalizers(RESOURCE, Value::Null);
    apply(walk);
    assert_ne!(walk.node.uid(RESOURCE), old_uid);
    walk.set_finalizers(RESOURCE, json!([FINALIZER]));
    walk.count(Case::ResourceReturns);
    Operator::Installed
}

fn uids_of_parts(node: &Node) -> [Value; 3] {
    PARTS.map(|part| node.field(part, "/metadata/uid"))
}

fn objects() -> [Value; 4] {
    let group = "rbac.authorization.k8s.io";
    let account =
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "operator"}});
    let binding = json!({
        "apiVersion": format!("{group}/v1"), "kind": "RoleBinding", "metadata": {"name": "operator"},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "edit"},
        "subjects": [{"kind": "ServiceAccount", "name": "operator", "namespace": "default"}],
    });
    let workload = with(
        deployment("operator", "operator:1"),
        json!({"spec": {"template": {"spec": {"serviceAccountName": "operator"}}}}),
    );
    [
        account,
        binding,
        workload,
        custom("Widget", "managed", json!({})),
    ]
}
